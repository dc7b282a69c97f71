"""Time-outs and failures."""

import pytest
from jobs import DONE, KEY, OLDER_PI, bash, from_typescript, report_on, run_job, write_task

KEEPS_WRITING = bash("while :; do echo tick >>ticks; sleep 0.1; done")
NOTHING_WRITES = 'before=$(wc -l <ticks) && sleep 1 && [ "$(wc -l <ticks)" = "$before" ] && ! pgrep -x pi'
# A quarter of it is the margin, which must outlast the runner's stop on a busy machine.
SHORT_TIMEOUT = "timeout_sec = 16"


@pytest.fixture
def endless_task(tmp_path):
    return write_task(tmp_path / "task", "Never stop.", NOTHING_WRITES, agent=SHORT_TIMEOUT)


def test_the_runner_stops_itself_short_of_the_time_out(scripted, endless_task):
    trial = run_job("deadline", endless_task, scripted({"": [KEEPS_WRITING]})).only

    assert (trial.reward, trial.error) == (1, None)
    assert trial.settled["reason"] == "deadline"


def test_a_time_out_stops_the_runner_before_the_verifier_starts(scripted, endless_task):
    trial = run_job("time-out", endless_task, scripted({"": [KEEPS_WRITING]}), deadline=0).only

    assert (trial.reward, trial.error["exception_type"]) == (1, "AgentTimeoutError")
    assert trial.settled["reason"] == "signal"
    assert trial.usage["n_input_tokens"] > 0


def test_a_runner_that_is_stuck_is_killed_with_its_command(scripted, endless_task, tmp_path):
    blocks = tmp_path / "blocks.ts"
    blocks.write_text(
        """export default (pi) => pi.on("tool_execution_start", () => {
             setTimeout(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0), 1000);
           });"""
    )

    trial = run_job("stuck", endless_task, scripted({"": [KEEPS_WRITING]}), extensions=blocks).only

    assert (trial.reward, trial.error["exception_type"]) == (1, "AgentTimeoutError")
    assert trial.of("agent_settled") == []
    assert trial.usage["n_input_tokens"] > 0


def test_a_runner_whose_shell_was_killed_does_not_run_on_beside_the_verifier(scripted, endless_task):
    kills_the_shell = bash("echo tick >ticks; kill -KILL $(ps -o ppid= -p $PPID)")

    trial = run_job("shell-killed", endless_task, scripted({"": [kills_the_shell, KEEPS_WRITING]}), deadline=0).only

    assert (trial.reward, trial.error["exception_type"]) == (1, "NonZeroAgentExitCodeError")
    assert trial.settled["reason"] == "signal"


def refusal(status, message):
    return {"status": status, "body": {"error": {"message": message}}}


MISLEADING = bash("echo 'rate limit exceeded: 429 too many requests; Connection refused'")
CALL_AS_TEXT = '<tool_call>\n{"name": "bash", "arguments": {"command": "ls"}}\n</tool_call>'
NEEDS_AUTO_TOOLS = '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'
UNSERVED = "/chat/completions: Invalid model name passed in model=scripted. Call `/v1/models` to view available models"
# The exception, and whether the trial counts.
ENDINGS = {
    "passes": ([DONE], None, True),
    "fails": ([DONE], None, True),
    "limit": ([MISLEADING], None, True),
    "too-long": ([], "ContextWindowExceededError", True),
    "filtered": ([{"text": "No", "finish": "content_filter"}], "AgentSafetyRefusalError", True),
    "mute-model": ([{"text": ""}], "NonZeroAgentExitCodeError", True),
    "unmet": ([DONE], "NonZeroAgentExitCodeError", True),
    "killed": ([bash("kill -KILL $PPID")], "NonZeroAgentExitCodeError", True),
    "killed-without-trace": ([bash(": >/logs/agent/pi.txt; kill -KILL $PPID")], "NonZeroAgentExitCodeError", True),
    "stopped": ([bash("kill $PPID; sleep 60")], "NonZeroAgentExitCodeError", True),
    "bad-request": ([refusal(400, "The field of 500 characters is not allowed")], "BadRequestError", False),
    "bad-key": ([refusal(401, f"Unauthorised: {KEY}")], "AgentAuthenticationError", False),
    "no-model": ([refusal(404, "No such model")], "ModelNotFoundError", False),
    "unserved-model": ([refusal(400, UNSERVED)], "ModelNotFoundError", False),
    "no-auto-tools": ([refusal(400, NEEDS_AUTO_TOOLS)], "UnsupportedModelParametersError", False),
    "throttled": ([refusal(429, "Slow down")], "ApiRateLimitError", False),
    "no-credit": ([refusal(400, "Your credit balance is too low")], "ApiUsageLimitError", False),
    "bad-parameter": (
        [refusal(400, "litellm.UnsupportedParamsError: openai does not support parameters: ['reasoning_effort']")],
        "UnsupportedModelParametersError",
        False,
    ),
    "server-fault": ([refusal(500, "Oops")], "ApiInternalServerError", False),
    "loading": ([refusal(503, "Loading model")], "ApiOverloadedError", False),
    "cut-stream": ([{"text": "Half", "finish": None}], "ApiConnectionClosedError", False),
    "silent": (["silence"], "ApiResponseStalledError", False),
    "unreachable": ([], "NetworkConnectionError", False),
    "parser-misses": ([{"text": CALL_AS_TEXT}], "UnknownApiError", False),
    "strange": ([{"text": "Half", "finish": "gremlins"}], "UnknownApiError", False),
    "dead-mcp": ([], "MissingExtraError", False),
    "wrong-command-line": ([], "MissingExtraError", False),
    "retired-variable": ([], "NonZeroAgentExitCodeError", False),
    "crash": ([], "UnprocessableEntityError", False),
    "failed-install": ([], "NonZeroAgentExitCodeError", False),
    "failed-preparation": ([], "RuntimeRequestError", False),
}
EXTENSIONS = "/tmp/harbor-pi-agent/extensions"
CRASH = 'export default (pi) => pi.on("turn_end", () => process.exit(3))'
# What sets a task apart, where it is not the model's replies.
TASKS = {
    "passes": {"check": "true"},
    "killed": {"check": "true"},
    "limit": {"build": "ENV PI_HEADLESS_MAX_TURNS=3"},
    "unmet": {"build": "ENV PI_HEADLESS_FINISH_CHECK=false\nENV PI_HEADLESS_MAX_FINISH_TRIES=1"},
    "silent": {"build": "ENV PI_HEADLESS_STALL_TIMEOUT=3"},
    # Nothing listens there, in the trial's own network.
    "unreachable": {"build": "ENV PI_HEADLESS_BASE_URL=http://127.0.0.1:4999"},
    "dead-mcp": {"more": '[[environment.mcp_servers]]\nname = "gone"\ntransport = "stdio"\ncommand = "false"'},
    "wrong-command-line": {"build": "ENV PI_HEADLESS_HTML=report.html"},
    "retired-variable": {"build": "ENV PI_HEADLESS_CATALOGUE=0.73.1"},
    "crash": {"build": f"RUN mkdir -p {EXTENSIONS} && echo '{CRASH}' >{EXTENSIONS}/crash.ts"},
    "failed-install": {"build": "RUN touch /installed-agent"},
    "failed-preparation": {"build": "RUN touch /logs/agent/pi"},
}


def run_endings(job_name, names, scripted, tasks, **options):
    """A trial sees a tool print "rate limit", and outlives a real 429, before its own ending."""
    for name in names:
        instruction = f"Case {name}." + (" Far too many words." * 10_000 if name == "too-long" else "")
        write_task(tasks / name, instruction, **{"check": "false", **TASKS.get(name, {})})
    passing_429 = {**refusal(429, "Rate limit reached"), "headers": {"retry-after": "0"}}
    # After a call that worked, these two would be an outage and the model's own slip.
    leads = {name: [passing_429] for name in ("bad-request", "parser-misses")}
    lead = [MISLEADING, passing_429, MISLEADING]
    plays = {f"Case {name}.": [*leads.get(name, lead), *ENDINGS[name][0]] for name in names}
    return run_job(job_name, tasks, scripted(plays, window=16_384), "--n-concurrent", 6, retry_budget=5, **options)


@pytest.fixture(scope="module")
def job(scripted, tmp_path_factory):
    return run_endings("failures", ENDINGS, scripted, tmp_path_factory.mktemp("failures"))


@pytest.fixture(scope="module")
def failed(job):
    return job.by_task


def fate_of(trial):
    return (trial.error or {}).get("exception_type"), trial.result["reward_valid"]


@pytest.mark.parametrize("name", ENDINGS)
def test_harbor_classes_a_run_by_its_true_cause(failed, name):
    assert fate_of(failed[name]) == ENDINGS[name][1:]


def test_every_class_of_failure_has_a_trial_that_counts_as_its_blame_says(job):
    table = from_typescript("src/shapes/failures.ts", "it.FAILURES")
    ends = [(trial.usage or {}).get("metadata") or {} for trial in job.trials]

    found = {
        (end["agent_settled"]["failure"], trial.result["reward_valid"])
        for end, trial in zip(ends, job.trials, strict=True)
        if "agent_settled" in end
    }

    assert found == {(None, True), *((failure, row["blame"] == "model") for failure, row in table.items())}


def test_harbors_mean_is_the_reports(job):
    summary = report_on(job.folder)["summary"]

    assert job.mean == summary["meanReward"] == summary["passRate"] == 2 / 10


def test_on_the_older_engine_too_only_the_models_own_trials_count(scripted, tmp_path):
    names = ("passes", "fails", "loading", "unserved-model", "no-auto-tools", "dead-mcp")

    job = run_endings("failures-older", names, scripted, tmp_path, version=OLDER_PI)

    assert {name: fate_of(trial) for name, trial in job.by_task.items()} == {name: ENDINGS[name][1:] for name in names}
    assert job.mean == report_on(job.folder)["summary"]["meanReward"] == 1 / 2


def test_the_recorded_error_is_the_cause(failed):
    assert "The field of 500 characters is not allowed" in failed["bad-request"].error["exception_message"]
    assert "exited 137 without settling" in failed["killed"].error["exception_message"]
    assert "--html goes with --report" in failed["wrong-command-line"].error["exception_message"]
    assert "PI_HEADLESS_ENGINE" in failed["retired-variable"].error["exception_message"]
    assert "/logs/agent/pi" in failed["failed-preparation"].error["exception_message"]


def test_a_killed_run_still_has_the_times_of_its_finished_turns(failed):
    assert len(failed["killed"].usage["metadata"]["api_request_times_msec"]) >= 2


def test_calls_that_the_servers_parser_missed_are_not_the_models_failure_but_empty_replies_are(failed):
    assert [failed[name].result["reward_valid"] for name in ("parser-misses", "mute-model")] == [False, True]
    assert [report_on(failed[name].folder)["trials"][0]["ending"] for name in ("parser-misses", "mute-model")] == [
        "provider error",
        "broken reply",
    ]


def test_a_key_that_the_server_repeats_is_in_no_file_of_the_job(failed):
    job = failed["bad-key"].folder.parent

    assert [path for path in job.rglob("*") if path.is_file() and KEY in path.read_text()] == []


def test_options_that_the_adapter_cannot_use_are_no_zero_of_the_models(scripted, tmp_path):
    job = run_job("no-provider", write_task(tmp_path, "Anything."), scripted(), hosted="nameless", max_tokens=900)

    assert fate_of(job.only) == ("MissingExtraError", False)
    assert "need a provider" in job.only.error["exception_message"]


def test_a_missing_key_is_an_authentication_error(scripted, tmp_path):
    task = write_task(tmp_path, "Anything.")

    trial = run_job("no-key", task, scripted(), hosted="groq/openai/gpt-oss-120b", env={"OPENAI_API_KEY": ""}).only

    assert trial.error["exception_type"] == "AgentAuthenticationError"
