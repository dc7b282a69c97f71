"""Reads the runner's events, and says in Harbor's terms why a run failed and what it used."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from harbor.agents.installed import base as errors
from harbor.models.agent.context import AgentContext

type Event = dict[str, Any]
type ErrorClass = type[errors.NonZeroAgentExitCodeError]

# By `agent_settled.failure`. Harbor has no error for the other classes.
ERRORS: dict[str, ErrorClass] = {
    "context_overflow": errors.ContextWindowExceededError,
    "authentication": errors.AgentAuthenticationError,
    "usage_limit": errors.ApiUsageLimitError,
    "rate_limit": errors.ApiRateLimitError,
    "model_not_found": errors.ModelNotFoundError,
    "unsupported_parameters": errors.UnsupportedModelParametersError,
    "safety_refusal": errors.AgentSafetyRefusalError,
    "network": errors.NetworkConnectionError,
    "connection_closed": errors.ApiConnectionClosedError,
    "stalled": errors.ApiResponseStalledError,
    "server_error": errors.ApiInternalServerError,
    "overloaded": errors.ApiOverloadedError,
    "unknown_api_error": errors.UnknownApiError,
    "unparsed_call": errors.UnknownApiError,
}


def events_of(kind: str, lines: Iterable[str]) -> Iterator[Event]:
    for line in lines:
        if line.startswith(f'{{"type":"{kind}"'):
            # A kill can tear the line.
            with suppress(json.JSONDecodeError):
                yield json.loads(line)


def find_settled(lines: Iterable[str]) -> Event | None:
    return next(events_of("agent_settled", lines), None)


def error_class(settled: Event) -> ErrorClass:
    return ERRORS.get(settled.get("failure") or "", errors.NonZeroAgentExitCodeError)


def use_totals(context: AgentContext, totals: Event) -> None:
    """The runner also counts what the session has no entry for: experiments, and summaries that were cut short."""
    context.n_input_tokens = context.n_cache_tokens = context.n_output_tokens = context.cost_usd = None
    _add_usage(context, totals["tokens"], totals["cost"] if totals["costKnown"] else 0)


def add_experiments(context: AgentContext, lines: Iterable[str]) -> None:
    """For a run that was killed before it gave its totals, of which Harbor has counted the session."""
    for event in events_of("intervention", lines):
        if event["kind"] == "diagnosis":
            _add_usage(context, event["usage"], event["usage"]["cost"]["total"])


def _add_usage(context: AgentContext, tokens: Event, cost: float) -> None:
    prompt = tokens["input"] + tokens["cacheRead"] + tokens["cacheWrite"]
    context.n_input_tokens = (context.n_input_tokens or 0) + prompt
    context.n_cache_tokens = (context.n_cache_tokens or 0) + tokens["cacheRead"]
    context.n_output_tokens = (context.n_output_tokens or 0) + tokens["output"]
    # To Harbor, None is unknown and 0 is free.
    context.cost_usd = (context.cost_usd or 0) + cost or None
