"""Harbor does not tell an agent its time-out, so it is worked out from the same two files, by the same rule."""

import math
from pathlib import Path

from harbor.models.task.config import TaskConfig
from harbor.models.trial.config import TrialConfig

# The runner stops within 2 s. The rest is for a remote environment to start the command and report its end.
MARGIN_SEC = 10
# A short time-out gives up no more than this share of itself.
LARGEST_MARGIN_SHARE = 0.25


def agent_timeout(trial_dir: Path, task_dir: Path, step: int) -> float | None:
    trial = TrialConfig.model_validate_json((trial_dir / "config.json").read_bytes())
    task = TaskConfig.model_validate_toml((task_dir / "task.toml").read_text(encoding="utf-8"))
    of_step = task.steps[step].agent.timeout_sec if task.steps else None
    base = trial.agent.override_timeout_sec or (task.agent.timeout_sec if of_step is None else of_step)
    if base is None:
        return None
    multiplier = trial.timeout_multiplier if trial.agent_timeout_multiplier is None else trial.agent_timeout_multiplier
    return min(base, trial.agent.max_timeout_sec or math.inf) * multiplier


def deadline_within(timeout: float, spent: float) -> float:
    """Never 0, which would turn the deadline off."""
    return max(timeout - min(MARGIN_SEC, timeout * LARGEST_MARGIN_SHARE) - spent, 1.0)
