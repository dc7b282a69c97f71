"""Four ways to reach the deadline. Only where the server is healthy is the trial the model's to lose."""

import pytest
from harbor.models.trial.error_policy import ERROR_POLICIES
from jobs import bash, report_on, run_job, write_task

WORKS = bash("date +%N")
PLAYS = {
    "outage": [WORKS, {"status": 503, "body": {"error": {"message": "Loading model"}}}],
    "silence": [WORKS, "silence"],
    "slow": [{**WORKS, "afterSeconds": 4}],
    "thinker": [WORKS, "thinks for ever"],
}


@pytest.fixture(scope="module")
def server(scripted):
    return scripted({f"Case {name}.": replies for name, replies in PLAYS.items()})


@pytest.fixture(scope="module")
def trials(server, tmp_path_factory):
    """The budgets for retries and silence are the defaults, which outlast the time-out."""
    tasks = tmp_path_factory.mktemp("blame")
    for name in PLAYS:
        write_task(tasks / name, f"Case {name}.", "false", agent="timeout_sec = 40")
    return run_job("blame", tasks, server, "--n-concurrent", 4, time_notice=True).by_task


@pytest.mark.parametrize(("name", "error"), [("outage", "ApiOverloadedError"), ("silence", "ApiResponseStalledError")])
def test_a_server_that_fails_until_the_deadline_gets_the_blame(trials, name, error):
    trial = trials[name]

    assert trial.error["exception_type"] == error
    assert "the deadline of" in trial.error["exception_message"]
    assert trial.settled["totals"]["lostSeconds"] > 3
    assert (ERROR_POLICIES[error].should_retry, trial.result["reward_valid"]) == (True, False)
    assert report_on(trial.folder)["summary"]["notTheModels"] == {"provider error": 1}


@pytest.mark.parametrize("name", ["slow", "thinker"])
def test_a_model_that_uses_up_its_time_is_graded(trials, name):
    trial = trials[name]

    assert (trial.reward, trial.error, trial.result["reward_valid"]) == (0, None, True)
    assert (trial.settled["outcome"], trial.settled["reason"]) == ("limit", "deadline")
    assert trial.settled["totals"]["lostSeconds"] == 0


def test_the_time_notice_follows_the_trials_own_deadline(trials):
    notices = [event["secondsLeft"] for event in trials["slow"].of("intervention") if event["kind"] == "time_notice"]

    assert 30 >= notices[0] > notices[1]
