"""Reads the runner's events, and says in Harbor's terms why a run failed and what it used."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from harbor.agents.installed import base as errors
from harbor.models.agent.context import AgentContext

type Event = dict[str, Any]
type ErrorClass = type[errors.NonZeroAgentExitCodeError]


# Harbor looks up its policy by an exception's name, and an unknown name counts as the model's zero. Where it has no
# error for a failure, these borrow the nearest name that has the right policy.
class BadRequestError(errors.ApiError):
    """The server refused a request for good."""


class MissingExtraError(errors.NonZeroAgentExitCodeError):
    """The job's options, the task's configuration or the image is wrong."""


class UnprocessableEntityError(errors.NonZeroAgentExitCodeError):
    """A bug in the runner or in an extension."""


class RuntimeRequestError(errors.NonZeroAgentExitCodeError):
    """The environment failed before the runner was started."""


# By `agent_settled.blame`. A run that was stopped by a signal has none, and counts.
ERRORS_BY_BLAME: dict[str | None, ErrorClass] = {
    None: errors.NonZeroAgentExitCodeError,
    "model": errors.NonZeroAgentExitCodeError,
    "server": BadRequestError,
    "setup": MissingExtraError,
    "runner": UnprocessableEntityError,
}

# By `agent_settled.failure`, where Harbor has an error that says more.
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
}


def events_of(lines: Iterable[str], *kinds: str) -> Iterator[Event]:
    starts = tuple(f'{{"type":"{kind}"' for kind in kinds)
    for line in lines:
        if line.startswith(starts):
            # A kill can tear the line.
            with suppress(json.JSONDecodeError):
                yield json.loads(line)


def find_settled(lines: Iterable[str]) -> Event | None:
    return next(events_of(lines, "agent_settled"), None)


def error_class(settled: Event) -> ErrorClass:
    general = errors.UnknownApiError if settled["retryable"] else ERRORS_BY_BLAME[settled["blame"]]
    return ERRORS.get(settled["failure"], general)


def request_times_msec(session: Iterable[str]) -> list[float]:
    entries = (entry for entry in events_of(session, "custom") if entry["customType"] == "turn_time")
    return [round(seconds * 1000, 3) for entry in entries for seconds in entry["data"]["requestSeconds"]]


def use_totals(context: AgentContext, totals: Event) -> None:
    """The runner also counts what the session has no entry for: experiments, and summaries that were cut short."""
    context.n_input_tokens = context.n_cache_tokens = context.n_output_tokens = context.cost_usd = None
    _add_usage(context, totals["tokens"], totals["cost"] if totals["costKnown"] else 0)


def add_unsaved_usage(context: AgentContext, lines: Iterable[str]) -> None:
    """For a run that was killed before it gave its totals, of which Harbor has counted the session."""
    for event in events_of(lines, "intervention", "child_event"):
        inner = event.get("event", event)
        spender = inner["message"] if inner["type"] == "message_end" else inner
        if spender.get("role") == "assistant" or spender.get("kind") == "diagnosis":
            _add_usage(context, spender["usage"], spender["usage"]["cost"]["total"])


def _add_usage(context: AgentContext, tokens: Event, cost: float) -> None:
    prompt = tokens["input"] + tokens["cacheRead"] + tokens["cacheWrite"]
    context.n_input_tokens = (context.n_input_tokens or 0) + prompt
    context.n_cache_tokens = (context.n_cache_tokens or 0) + tokens["cacheRead"]
    context.n_output_tokens = (context.n_output_tokens or 0) + tokens["output"]
    # To Harbor, None is unknown and 0 is free.
    context.cost_usd = (context.cost_usd or 0) + cost or None
