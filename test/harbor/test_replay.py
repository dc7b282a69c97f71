"""Two jobs fail the same test, and only one of them because a note was pruned."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from jobs import ADAPTER, BUILT, NEWER_PI, OLDER_PI, TASKS, counted, harbor, run_job, write_task
from pi_headless_harbor.options import PiHeadlessOptions
from pi_headless_harbor.replay import recorded_engine
from solvers import NOTE, NOTE_INSTRUCTION


def report(*args):
    done = subprocess.run(["node", BUILT, "--report", *args], capture_output=True, text=True, check=True)
    return done.stdout


@pytest.mark.parametrize("engine", [OLDER_PI, NEWER_PI])
def test_signs_and_replays_tell_a_pruned_note_from_a_careless_model(scripted, tmp_path, engine):
    server = scripted()
    task = write_task(tmp_path, NOTE_INSTRUCTION, "grep -qx 7731 /app/code", build=NOTE)

    def run(name, model, **options):
        endpoint = ("--base-url", f"{server.url}/v1", "--api-format", "openai_chat_completions")
        return run_job(f"{name}-{model}-{engine}", task, server, *endpoint, hosted=f"openai/{model}", **options).only

    models = ("careful", "careless")
    failed = {model: run("pruned", model, version=engine, compact_at_tokens=8000) for model in models}
    jobs = json.loads(report("--mode", "json", *(trial.folder.parent for trial in failed.values())))["jobs"]

    assert [trial.reward for trial in failed.values()] == [0, 0]
    assert [job["summary"]["failuresByCuts"] for job in jobs] == [
        {"noCut": 0, "cut": 0, "cutWithSigns": 1},
        {"noCut": 0, "cut": 1, "cutWithSigns": 0},
    ]
    assert "sign: ran again what was cut from turn 1" in report(failed["careful"].folder, "--turns")
    assert "The code is" not in report(failed["careful"].folder, "--show-request", "10")

    for model, reward in zip(models, (1, 0), strict=True):
        earlier = len(server.requests())
        trial = run("replay", model, replay=failed[model].folder, replay_turns="first-cut", compact_at_tokens=0)

        assert (trial.reward, trial.error) == (reward, None)
        assert [event["kind"] for event in trial.of("replay")] == ["handed_over"]
        assert trial.of("agent_settled")[0]["engine"] == engine
        assert trial.tokens == counted(server.requests()[earlier:])
        assert "This job is a replay" in report(trial.folder.parent)


def test_a_folder_with_no_session_is_refused_before_the_job_starts(tmp_path):
    local = ("--env", "bubblewrap:Bubblewrap", "--ek", "model_port=1", "--jobs-dir", tmp_path)
    flags = ("--ak", f"replay={tmp_path}", "--ak", "replay_turns=soon")

    done = harbor("run", "--path", TASKS, "--agent", ADAPTER, "--model", "openai/scripted", *local, *flags)

    assert done.returncode != 0
    for complaint in ("is not a trial's folder", "replay_turns"):
        assert complaint in done.stdout


def test_a_replay_has_the_engine_and_the_limits_of_a_trial_that_was_killed(tmp_path):
    sessions = tmp_path / "agent/pi/sessions"
    sessions.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "fixtures/format-2/session.jsonl", sessions)
    (tmp_path / "config.json").write_text(json.dumps({"agent": {"kwargs": {"deadline": 60, "max_turns": 7}}}))

    options = PiHeadlessOptions(replay=tmp_path, max_turns=9)

    assert (recorded_engine(tmp_path), options.deadline, options.max_turns) == (OLDER_PI, 60, 9)
