"""The report on real jobs: Harbor's own Terminus 2 beside ours, and the Harbor commands that the report prints."""

import json
import shlex
import subprocess

import pytest
from jobs import BUILT, DONE, JOBS, KEY, NODE, Server, Trial, bash, counted, harbor, report_on, run_job, write_task
from terminus import terminus_model


def report(*args):
    return subprocess.check_output([NODE, BUILT, "--report", *args], text=True)


def run_printed(command, *flags):
    program, *args = shlex.split(command)
    assert program == "harbor"
    done = harbor(*args, *flags, env={"OPENAI_API_KEY": KEY})
    assert done.returncode == 0, done.stdout


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    write_task(folder / "long", "Think hard, and make the file.", check="test -e /app/made")
    write_task(folder / "wrong", "Make another file.", check="test -e /app/another")
    return folder


@pytest.fixture(scope="module")
def terminus(tasks):
    with terminus_model() as model:
        # It summarises with 8,000 tokens left, and then goes on in a second file.
        limits = {"max_input_tokens": 10_000, "max_output_tokens": 4000}
        job = run_job(
            "terminus",
            tasks,
            Server(f"http://127.0.0.1:{model.server_port}"),
            agent="terminus-2",
            record_terminal_session="false",
            model_info=json.dumps(limits),
            trajectory_config=json.dumps({"linear_history": True}),
        )
    assert job.rewards == [1, 0], job.trials
    return job, model.requests


@pytest.fixture(scope="module")
def ours(tasks, scripted):
    server = scripted({"Think hard": [bash("touch made"), DONE], "another file": [bash("touch another"), DONE]})
    return run_job("beside-terminus", tasks, server), server.requests()


def test_terminus_is_compared_with_ours_and_both_have_the_servers_tokens(terminus, ours):
    whole = json.loads(report("--mode", "json", JOBS / "terminus", JOBS / "beside-terminus"))

    for job, (_, requests) in zip(whole["jobs"], (terminus, ours), strict=True):
        tokens = [trial["tokens"] for trial in job["trials"]]
        total, cached, output = (sum(each[kind] for each in tokens) for kind in ("total", "cacheRead", "output"))
        assert (total - output, cached, output) == counted(requests)
    (difference,) = whole["differences"]
    assert (difference["tasks"], difference["mean"]) == (2, 0.5)
    assert {"name": "agent", "a": "terminus-2", "b": "pi-headless"} in difference["settings"]
    summary = whole["jobs"][0]["summary"]
    assert (summary["graded"], summary["leftOut"], summary["failuresNotTheModels"]) == (2, 0, 0)


def test_a_trajectory_is_read_with_its_continuation_and_its_subagents(terminus):
    folder = terminus[0].by_task["long"].folder
    assert (folder / "agent/trajectory.cont-1.json").exists()
    assert len(list(folder.glob("agent/trajectory.summarization-*.json"))) == 3

    long, wrong = report_on(folder.parent)["trials"]
    figures = ("turns", "compactions", "toolCalls", "toolErrors", "retries", "costKnown", "warnings")
    assert [long[name] for name in figures] == [2, 1, 4, None, None, False, []]
    assert [wrong[name] for name in figures] == [2, 0, 4, None, None, False, []]
    told = report(folder, "--turns")
    assert "bash_command touch /app/made" in told
    assert "compaction: size unknown" in told


def test_the_printed_command_runs_just_the_trials_that_were_left_out(tasks, scripted):
    refusal = {"status": 401, "body": {"error": {"message": "Invalid API Key"}}}
    server = scripted({"Think hard": [refusal, bash("touch made"), DONE], "another file": [DONE]})
    before = run_job("rerun", tasks, server).by_task
    job = report_on(JOBS / "rerun")
    assert (job["summary"]["graded"], job["summary"]["leftOut"]) == (1, 1)

    run_printed(job["rerun"])

    job = report_on(JOBS / "rerun")
    assert (job["summary"]["graded"], job["summary"]["passed"], job["rerun"]) == (2, 1, None)
    assert not before["long"].folder.exists()
    assert Trial(before["wrong"].folder).result == before["wrong"].result


def test_the_printed_command_replays_a_trial_and_leaves_it_as_it_was(ours, tmp_path):
    trial = ours[0].by_task["long"]
    (row,) = report_on(trial.folder)["trials"]

    run_printed(row["commands"]["replay"].replace("replays/$RANDOM", str(tmp_path)))

    (replayed,) = report_on(tmp_path)["trials"]
    assert (replayed["reward"], replayed["replayedTurns"]) == (1, 2)
    assert Trial(trial.folder).result == trial.result
