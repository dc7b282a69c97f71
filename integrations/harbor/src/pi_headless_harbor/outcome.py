"""Reads the runner's last event, `agent_settled`, and names a failure in Harbor's terms."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from harbor.agents.installed import base as errors

type Settled = dict[str, Any]
type ErrorClass = type[errors.NonZeroAgentExitCodeError]

# Providers send these under several statuses, and Harbor collects their wordings.
_TOLD_BY_WORDING = (errors.ApiUsageLimitError, errors.AgentSafetyRefusalError, errors.UnsupportedModelParametersError)
_FIRST_WORDINGS: list[tuple[str, ErrorClass]] = [
    (r"insufficient_quota|exceeded your current quota", errors.ApiUsageLimitError),
    (r"API key not valid", errors.AgentAuthenticationError),
    *(
        (known.pattern, known.exception)
        for known in errors.BaseInstalledAgent.ERROR_PATTERNS
        if known.exception in _TOLD_BY_WORDING
    ),
]

# Where the SDKs put it: OpenAI's and Anthropic's, Mistral's, Google's.
_STATUS = re.compile(r'(?:^|^Mistral API error \(|"code\\?": ?)([45]\d\d)\b')
_BY_STATUS: dict[int, ErrorClass] = {
    401: errors.AgentAuthenticationError,
    402: errors.ApiUsageLimitError,
    403: errors.AgentAuthenticationError,
    404: errors.ModelNotFoundError,
    408: errors.NetworkConnectionError,
    429: errors.ApiRateLimitError,
    500: errors.ApiInternalServerError,
}

_WITHOUT_STATUS: list[tuple[str, ErrorClass]] = [
    (r"^cannot connect to", errors.NetworkConnectionError),
    (r"^the provider refused to answer", errors.AgentSafetyRefusalError),
    (r"^the server sent nothing", errors.ApiResponseStalledError),
    (r"^the stream ended|^terminated|^Connection error", errors.ApiConnectionClosedError),
    (r"rate.?limit|^Throttling error", errors.ApiRateLimitError),
    (r"overloaded|^Service unavailable", errors.ApiOverloadedError),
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
    cause: str = settled["cause"]
    match settled["reason"]:
        case "context_overflow":
            return errors.ContextWindowExceededError
        case "provider_error" | "setup_error" if cause.startswith("No API key"):
            return errors.AgentAuthenticationError
        case "provider_error":
            return (
                _by_wording(cause, _FIRST_WORDINGS)
                or _by_status(cause)
                or _by_wording(cause, _WITHOUT_STATUS)
                or errors.UnknownApiError
            )
    return errors.NonZeroAgentExitCodeError


def _by_wording(cause: str, wordings: list[tuple[str, ErrorClass]]) -> ErrorClass | None:
    return next((error for pattern, error in wordings if re.search(pattern, cause, re.IGNORECASE)), None)


def _by_status(cause: str) -> ErrorClass | None:
    found = _STATUS.search(cause)
    if not found:
        return None
    status = int(found[1])
    return _BY_STATUS.get(status, errors.ApiOverloadedError if status > 500 else errors.NonZeroAgentExitCodeError)
