"""What `--ak replay` takes from an earlier trial's folder."""

import json
from pathlib import Path
from typing import Any

from pi_headless_harbor.engines import NEWER, OLDER

# The runner takes its options from the session. The adapter acts on these itself, and would override or miss them.
ADAPTERS_OWN = ("deadline", "max_turns")


def recorded_session(trial: Path) -> Path:
    """The newest, as in a report."""
    if (trial / "steps").is_dir():
        raise ValueError(f"{trial} has several steps, and only a trial of one can be replayed")
    sessions = list(trial.glob("agent/pi/sessions/*.jsonl"))
    if not sessions:
        raise ValueError(f"{trial} is not a trial's folder with a session in agent/pi/sessions")
    return max(sessions, key=lambda session: session.stat().st_mtime)


def replayable_trial(trial: Path) -> Path:
    recorded_session(trial.expanduser())
    return trial.expanduser()


def recorded_engine(trial: Path) -> str:
    """Only the newer pi saves system messages. A trial that was killed has nothing else that tells."""
    with recorded_session(trial).open("rb") as lines:
        return NEWER if any(b'"message":{"role":"system"' in line for line in lines) else OLDER


def recorded_options(trial: Path) -> dict[str, Any]:
    try:
        kwargs = json.loads((trial / "config.json").read_bytes())["agent"]["kwargs"]
    except (OSError, ValueError, LookupError):
        return {}
    return {name: kwargs[name] for name in ADAPTERS_OWN if name in kwargs}
