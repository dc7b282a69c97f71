"""Reads the runner's last event, `agent_settled`, and names a failure in Harbor's terms."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from harbor.agents.installed import base as errors

type Settled = dict[str, Any]
type ErrorClass = type[errors.NonZeroAgentExitCodeError]

# Tried in order on the cause of a provider error. Harbor's own patterns know other agents' wordings.
_PROVIDER_ERRORS: list[tuple[str, ErrorClass]] = [
    (r"insufficient_quota|exceeded your current quota|\b402\b", errors.ApiUsageLimitError),
    (r"\b40[13]\b", errors.AgentAuthenticationError),
    (r"\b404\b", errors.ModelNotFoundError),
    (r"\b429\b", errors.ApiRateLimitError),
    (r"\b500\b", errors.ApiInternalServerError),
    (r"\b(50[234]|529)\b", errors.ApiOverloadedError),
]


def find_settled(lines: Iterable[str]) -> Settled | None:
    for line in lines:
        if line.startswith('{"type":"agent_settled"'):
            # A kill can tear the line.
            with suppress(json.JSONDecodeError):
                settled: Settled = json.loads(line)
                return settled
    return None


def error_class(settled: Settled) -> ErrorClass:
    if settled["reason"] == "context_overflow":
        return errors.ContextWindowExceededError
    for pattern, error in _PROVIDER_ERRORS:
        if re.search(pattern, settled["cause"]):
            return error
    return errors.NonZeroAgentExitCodeError
