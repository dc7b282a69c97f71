"""Turns the file of `--rollout` into Harbor's `rollout_details`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from logging import Logger
from pathlib import Path
from typing import Any

from harbor.models.agent.rollout_detail import RolloutDetail

type Entry = dict[str, Any]


def json_lines(path: Path) -> Iterator[Entry]:
    """A run that was killed may have left no file, or half a line. An error here would end the whole job."""
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            with suppress(json.JSONDecodeError):
                yield json.loads(line)


def rollout_details(path: Path, stretches: list[list[Entry]], logger: Logger) -> list[RolloutDetail] | None:
    """One segment for each stretch's replies, or none at all where a reply lacks its tokens."""
    turns: dict[int, Entry] = {}
    previous: list[int] = []
    for line in json_lines(path):
        prompt = previous[: line["shared"]] + line["promptIds"]
        previous = prompt + line["completionIds"]
        turns[line["timestamp"]] = {**line, "promptIds": prompt}
    if any(reply["timestamp"] not in turns for replies in stretches for reply in replies):
        logger.warning("rollout_details are left out, since %s lacks a reply. Run the trial again.", path)
        return None
    segments = [[turns[reply["timestamp"]] for reply in replies] for replies in stretches if replies]
    return [
        RolloutDetail(
            prompt_token_ids=[turn["promptIds"] for turn in segment],
            completion_token_ids=[turn["completionIds"] for turn in segment],
            logprobs=[turn["logprobs"] for turn in segment],
        )
        for segment in segments
    ]
