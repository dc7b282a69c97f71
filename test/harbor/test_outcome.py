"""What the adapter makes of the runner's events, without a job."""

import json
import re

import pytest
from harbor.models.agent.context import AgentContext
from harbor.models.trial.error_policy import ERROR_POLICIES
from jobs import ROOT, from_typescript, tokens_of
from pi_headless_harbor import PiHeadless
from pi_headless_harbor.outcome import error_class

TOKENS = {"input": 100, "cacheRead": 20, "cacheWrite": 3, "output": 7}
USAGE = {**TOKENS, "cost": {"total": 0.25}}
REPLY = {"type": "message_end", "message": {"role": "assistant", "usage": USAGE}}
DIAGNOSIS = {"type": "intervention", "kind": "diagnosis", "requests": 2, "usage": USAGE}


def documented_endings():
    """Each class of failure in the manual's table, with the rest of its row."""
    rows = re.findall(r"^\| (`.+) \| `(\w+Error)` \| (.+) \|$", (ROOT / "docs/harbor.md").read_text(), re.MULTILINE)
    return {name: (error, fate) for names, error, fate in rows for name in re.findall(r"`(\w+)`", names)}


@pytest.mark.parametrize("failure", from_typescript("src/shapes/failures.ts", "Object.keys(it.FAILURES)"))
def test_the_manual_agrees_with_the_adapter_and_with_harbors_policy(failure):
    error = error_class({"failure": failure, "cause": "429 rate limit: Your credit balance is too low"}).__name__
    policy = ERROR_POLICIES[error]

    fates = {"retried": policy.should_retry, "graded": policy.should_grade, "counted": policy.has_valid_reward}
    assert documented_endings()[failure] == (error, ", ".join(fate for fate in fates if fates[fate]) or "dropped")


@pytest.fixture
def usage_of(tmp_path):
    def read(*events, torn=""):
        lines = [json.dumps(event, separators=(",", ":")) for event in events]
        (tmp_path / "pi.txt").write_text("\n".join([*lines, torn]))
        context = AgentContext()
        PiHeadless(logs_dir=tmp_path, model_name="openai/scripted").populate_context_post_run(context)
        return tokens_of(context.model_dump()), context.cost_usd

    return read


def settled(**totals):
    return {"type": "agent_settled", "totals": {"tokens": TOKENS, **totals}}


@pytest.mark.parametrize("cost", [0, 0.25])
def test_a_cost_that_is_unknown_in_whole_or_in_part_is_not_reported(usage_of, cost):
    assert usage_of(REPLY, settled(cost=cost, costKnown=False)) == ((123, 20, 7), None)


def test_the_totals_already_hold_the_experiments(usage_of):
    assert usage_of(DIAGNOSIS, settled(cost=0.25, costKnown=True)) == ((123, 20, 7), 0.25)


def test_the_experiments_of_a_killed_run_are_added_to_its_replies(usage_of):
    nudge = {"type": "intervention", "kind": "nudge"}

    assert usage_of(REPLY, DIAGNOSIS, nudge, torn='{"type":"intervention","ki') == ((246, 40, 14), 0.5)
