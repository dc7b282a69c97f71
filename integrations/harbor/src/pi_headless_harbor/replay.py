"""What `--ak replay` takes from an earlier trial's folder."""

import json
from pathlib import Path

from pi_headless_harbor.engines import engine_of_version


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


def recorded_engine(trial: Path) -> str | None:
    """None where Harbor recorded no version, as for a trial that was killed."""
    try:
        return engine_of_version(json.loads((trial / "result.json").read_bytes())["agent_info"]["version"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
