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


FAILURES = from_typescript("src/shapes/failures.ts", "it.FAILURES")


def documented_endings():
    """Each class of failure in the manual's table, with the rest of its row."""
    rows = re.findall(r"^\| (`.+) \| `(\w+Error)` \| (.+) \|$", (ROOT / "docs/harbor.md").read_text(), re.MULTILINE)
    return {name: (error, fate) for names, error, fate in rows for name in re.findall(r"`(\w+)`", names)}


def error_for(failure):
    cause = "429 rate limit: Your credit balance is too low"
    return error_class({"failure": failure, **FAILURES[failure], "cause": cause}).__name__


@pytest.mark.parametrize("failure", FAILURES)
def test_harbors_policy_agrees_with_the_runners_blame(failure):
    policy, row = ERROR_POLICIES[error_for(failure)], FAILURES[failure]

    assert (policy.has_valid_reward, policy.should_retry) == (row["blame"] == "model", row["retryable"])
    assert policy.should_grade or not policy.has_valid_reward


@pytest.mark.parametrize("failure", FAILURES)
def test_the_manual_agrees_with_the_adapter_and_with_harbors_policy(failure):
    policy = ERROR_POLICIES[error_for(failure)]

    fates = (policy.has_valid_reward, policy.should_retry, policy.should_grade)
    assert documented_endings()[failure] == (error_for(failure), " | ".join("yes" if fate else "no" for fate in fates))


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


def test_so_are_the_replies_and_experiments_of_its_children(usage_of):
    result = {"type": "message_end", "message": {"role": "toolResult"}}
    events = ({"type": "child_event", "child": "process 7", "event": event} for event in (REPLY, result, DIAGNOSIS))

    assert usage_of(REPLY, *events) == ((369, 60, 21), 0.75)
