"""Shows prunes and compactions in the ATIF trajectory, as system steps with `extra.context_management`."""

from typing import Any

from harbor.models.trajectories import Observation, ObservationResult, Trajectory

type Entry = dict[str, Any]
type NumberedEntries = list[tuple[int, Entry]]

_MARKER = "pi-headless-cut"


def mark_cuts(entries: NumberedEntries) -> NumberedEntries:
    """Adds a custom message for each cut: the one kind of entry that Harbor turns into a system step."""
    return [(line, marked) for line, entry in entries for marked in _with_marker(entry)]


def _with_marker(entry: Entry) -> list[Entry]:
    if entry.get("type") == "custom" and entry.get("customType") == "context_pruned":
        prune = entry["data"]
        text = f"Pruned the context from {prune['tokensBefore']} to {prune['tokensAfter']} tokens."
        return [_marker(entry, text, {"context_management": {"type": "pruning", "boundary": "truncate"}, **prune})]
    if entry.get("type") == "compaction":
        extra = {
            "context_management": {"type": "compaction", "boundary": "replace"},
            **{key: entry.get(key) for key in ("summary", "tokensBefore", "firstKeptEntryId", "details")},
        }
        marker = _marker(entry, f"Compacted the context at {entry['tokensBefore']} tokens.", extra)
        # Harbor makes the entry itself a model call, which carries the summary's usage. A digest may have made none.
        return [entry, marker] if (entry.get("usage") or {}).get("totalTokens") else [marker]
    return [entry]


def _marker(entry: Entry, text: str, extra: dict[str, Any]) -> Entry:
    return {**entry, "type": "custom_message", "customType": _MARKER, "content": text, "details": extra}


def describe_cuts(trajectory: Trajectory) -> None:
    """Gives the steps that came from `mark_cuts` the shape that ATIF prescribes."""
    for step in trajectory.steps:
        if step.extra and step.extra.get("custom_type") == _MARKER:
            step.extra = {"pi_event_id": step.extra["pi_event_id"], **step.extra["details"]}
            if summary := step.extra.pop("summary", None):
                step.observation = Observation(results=[ObservationResult(content=summary)])
