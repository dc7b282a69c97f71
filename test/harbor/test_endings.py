"""Time-outs and failures."""

import pytest
from jobs import DONE, KEY, bash, report_on, run_job, write_task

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
FAILURES = {
    "bad-request": ([refusal(400, "The field of 500 characters is not allowed")], "NonZeroAgentExitCodeError"),
    "bad-key": ([refusal(401, f"Unauthorised: {KEY}")], "AgentAuthenticationError"),
    "no-model": ([refusal(404, "No such model")], "ModelNotFoundError"),
    "throttled": ([refusal(429, "Slow down")], "ApiRateLimitError"),
    "no-credit": ([refusal(400, "Your credit balance is too low")], "ApiUsageLimitError"),
    "bad-parameter": (
        [refusal(400, "litellm.UnsupportedParamsError: openai does not support parameters: ['reasoning_effort']")],
        "UnsupportedModelParametersError",
    ),
    "server-fault": ([refusal(500, "Oops")], "ApiInternalServerError"),
    "loading": ([refusal(503, "Loading model")], "ApiOverloadedError"),
    "cut-stream": ([{"text": "Half", "finish": None}], "ApiConnectionClosedError"),
    "filtered": ([{"text": "No", "finish": "content_filter"}], "AgentSafetyRefusalError"),
    "parser-misses": ([{"text": CALL_AS_TEXT}], "UnknownApiError"),
    "mute-model": ([{"text": ""}], "NonZeroAgentExitCodeError"),
    "killed": ([bash("pkill -KILL -x pi")], "NonZeroAgentExitCodeError"),
    "recovers": ([DONE], None),
    "too-long": ([], "ContextWindowExceededError"),
}


@pytest.fixture(scope="module")
def failed(scripted, tmp_path_factory):
    """One job in which every trial sees a tool print "rate limit", and outlives a real 429, before its own ending."""
    tasks = tmp_path_factory.mktemp("failures")
    for name in FAILURES:
        write_task(tasks / name, f"Case {name}." + (" Far too many words." * 10_000 if name == "too-long" else ""))
    passing_429 = {**refusal(429, "Rate limit reached"), "headers": {"retry-after": "0"}}
    plays = {f"Case {name}.": [MISLEADING, passing_429, MISLEADING, *end] for name, (end, _) in FAILURES.items()}
    return run_job("failures", tasks, scripted(plays, window=16_384), retry_budget=5).by_task


@pytest.mark.parametrize("name", FAILURES)
def test_harbor_classes_a_run_by_its_true_cause(failed, name):
    assert (failed[name].error or {}).get("exception_type") == FAILURES[name][1]


def test_the_recorded_error_is_the_cause(failed):
    assert "The field of 500 characters is not allowed" in failed["bad-request"].error["exception_message"]
    assert "exited 137 without settling" in failed["killed"].error["exception_message"]


def test_calls_that_the_servers_parser_missed_are_not_the_models_failure_but_empty_replies_are(failed):
    assert [failed[name].result["reward_valid"] for name in ("parser-misses", "mute-model")] == [False, True]
    assert [report_on(failed[name].folder)["trials"][0]["ending"] for name in ("parser-misses", "mute-model")] == [
        "provider error",
        "broken reply",
    ]


def test_a_key_that_the_server_repeats_is_in_no_file_of_the_job(failed):
    job = failed["bad-key"].folder.parent

    assert [path for path in job.rglob("*") if path.is_file() and KEY in path.read_text()] == []


def test_a_server_that_cannot_be_reached_is_a_network_error(scripted, tmp_path):
    closed_port = ("--base-url", "http://127.0.0.1:4999/v1")

    trial = run_job("unreachable", write_task(tmp_path, "Anything."), scripted(), *closed_port, retry_budget=1).only

    assert trial.error["exception_type"] == "NetworkConnectionError"


def test_a_server_that_falls_silent_is_a_stall(scripted, tmp_path):
    server = scripted({"": ["silence"]})

    trial = run_job("stalled", write_task(tmp_path, "Anything."), server, stall_timeout=1, retry_budget=0).only

    assert trial.error["exception_type"] == "ApiResponseStalledError"


def test_a_missing_key_is_an_authentication_error(scripted, tmp_path):
    task = write_task(tmp_path, "Anything.")

    trial = run_job("no-key", task, scripted(), hosted="groq/openai/gpt-oss-120b", env={"OPENAI_API_KEY": ""}).only

    assert trial.error["exception_type"] == "AgentAuthenticationError"
