"""Our options, and those that the adapter inherits from Harbor's Pi agent."""

import os
import re
import shlex

import pytest
from jobs import (
    ADAPTER,
    DONE,
    KEY,
    NEWER_PI,
    OLDER_PI,
    TASKS,
    bash,
    counted,
    from_typescript,
    harbor,
    run_job,
    tokens_of,
    write_task,
)

NOT_ABOUT_A_RUN = {"report", "html", "all-trials", "turns", "show-request", "samples", "min-reward", "summaries"}
# Harbor names the endpoint and its API with options of its own, from which the adapter writes a models.json.
# Its name for --rollout is collect_rollout_details.
HARBORS_OWN = {"base-url", "model-api", "rollout"}
# A trial's environment is always fresh.
ALWAYS_IN_A_REPLAY = {"replay-in-place"}
# These need a path on the host, and have tests of their own.
NO_PLAIN_FLAG = {"output_schema", "replay", "replay_turns"}


def own_options():
    """Every option of the built file's table, as `name: value label`, which is empty for a switch."""
    labels = "Object.entries(it.OWN_OPTIONS).map(([key, { type }]) => [it.flagName(key), type.label])"
    listed = from_typescript("src/config/options.ts", labels)
    left_out = NOT_ABOUT_A_RUN | HARBORS_OWN | ALWAYS_IN_A_REPLAY
    return {flag.replace("-", "_"): label for flag, label in listed if flag not in left_out}


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


@pytest.mark.parametrize("switches", [True, False])
def test_every_run_option_is_an_agent_option_that_reaches_the_runner(scripted, tmp_path, switches):
    samples = {"N": 50_000, "SECONDS": 99.5, "PERCENT": 70, "merged|all|none": "all", "": switches}
    samples |= {
        "DOLLARS": 0.0004,
        "COMMAND": "ls",
        "FILE": "answer.txt",
        "JSON": '{"seed": 7}',
        f"{OLDER_PI}|{NEWER_PI}|latest": "latest" if switches else OLDER_PI,
    }
    options = {name: samples[label] for name, label in own_options().items() if name not in NO_PLAIN_FLAG}
    prices = {"price_input": 0.001, "price_output": 0.001}
    server = scripted({"Make the file": [bash("touch done"), DONE]})
    task = write_task(tmp_path, "- Make the file.", "[ -f done ]")

    trial = run_job(f"all-options-{'on' if switches else 'off'}", task, server, **options, **prices).only

    assert (trial.reward, trial.error) == (1, None)
    assert len(options) >= 20
    command = re.search(r"--engine \S+ --print .*", trial.read("trial.log"))[0]
    for name, value in options.items():
        flag = name.replace("_", "-")
        assert {True: f"--{flag} ", False: f"--no-{flag} "}.get(value, f"--{flag} {shlex.quote(str(value))}") in command
    assert trial.of("message_update")
    assert trial.of("context_status")[-1]["window"] == 50_000


def test_bad_options_are_refused_together_before_the_job_starts(tmp_path):
    options = ["compact_at_token=1", "retry_budget=-1", "node_binary=/no/such/node", "session_id_headers=a:b"]
    flags = [part for option in options for part in ("--ak", option)]
    local = ("--env", "bubblewrap:Bubblewrap", "--ek", "model_port=1", "--jobs-dir", tmp_path)

    done = harbor("run", "--path", TASKS, "--agent", ADAPTER, "--model", "openai/scripted", *local, *flags)

    assert done.returncode != 0
    for complaint in ("Unknown option 'compact_at_token'", "retry_budget: ", "/no/such/node is not a file"):
        assert complaint in done.stdout
    assert "Invalid HTTP header name" in done.stdout
    assert not list(tmp_path.glob("*/*/result.json"))


def test_thinking_skills_max_turns_and_the_reply_limit_reach_the_model(scripted, tmp_path):
    skill = tmp_path / "skills/tally/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: tally\ndescription: Counts sheep by the dozen\n---\nCount.\n")
    server = scripted({"": [bash("echo turn >>turns")]})
    task = write_task(tmp_path / "task", "Never stop.", "[ $(wc -l <turns) = 3 ]")

    job = run_job("pi-options", task, server, "--skill", skill.parent, thinking="high", max_turns=3, max_tokens=777)

    assert (job.only.reward, job.only.error) == (1, None)
    assert job.only.settled["reason"] == "max_turns"
    first, _, _ = server.requests()
    assert (first["body"]["reasoning_effort"], first["maxTokens"]) == ("high", 777)
    assert "Counts sheep by the dozen" in text_of(first["body"]["messages"][0])
    assert "budget of 3 model turns" in text_of(first["body"]["messages"][0])
    assert first["headers"]["authorization"] == f"Bearer {KEY}"


def test_sampling_tools_prompts_and_compat_reach_the_model(scripted, tmp_path):
    server = scripted({"": [DONE]})
    options = {"sampling": '{"temperature":0,"seed":7}', "compat": '{"maxTokensField":"max_tokens"}'}
    options |= {"tools": "read,bash,grep", "exclude_tools": "grep"}
    options |= {"system_prompt": "You count sheep.", "append_system_prompt": "- It's `$(quoted)`."}
    options |= {"session_id_headers": '["Modal-Session-ID", "X-Route"]'}

    trial = run_job("request-options", write_task(tmp_path, "Count."), server, **options).only

    (headers,) = (request["headers"] for request in server.requests())
    assert headers["modal-session-id"] == headers["x-route"] == f"{trial.folder.name}__agent"
    assert "x-session-id" not in headers
    (body,) = (request["body"] for request in server.requests())
    assert (body["temperature"], body["seed"]) == (0, 7)
    assert "max_tokens" in body
    assert [tool["function"]["name"] for tool in body["tools"]] == ["read", "bash"]
    assert text_of(body["messages"][0]).startswith("You count sheep.\n\n<addendum>\n- It's `$(quoted)`.")


def test_a_job_meets_its_conditions_and_leaves_its_answer_for_the_verifier(scripted, tmp_path):
    schema = tmp_path / "schema.json"
    schema.write_text('{"type": "array"}')
    server = scripted({"": [DONE, bash("touch made"), {"text": "```json\n[3]\n```"}]})
    task = write_task(tmp_path / "task", "Count.", '[ "$(cat /app/answer.json)" = "[3]" ]')
    options = {"finish_check": "test -f made", "output_schema": schema, "output_last_message": "/app/answer.json"}

    trial = run_job("conditions", task, server, restartable=True, progress=True, **options).only

    assert (trial.reward, trial.error) == (1, None)
    assert [event["passed"] for event in trial.of("finish_condition")] == [False, False, True, True]
    assert trial.tokens == counted(server.requests())
    assert trial.trajectory["steps"][1]["message"] == "Count."


def test_the_highest_thinking_level_reaches_the_model(scripted, tmp_path):
    server = scripted({"": [DONE]})

    run_job("thinking-max", write_task(tmp_path, "Think."), server, thinking="max", session_id_headers="[]")

    assert "x-session-id" not in server.requests()[0]["headers"]
    assert [request["body"]["reasoning_effort"] for request in server.requests()] == ["max"]


def test_any_instruction_arrives_word_for_word(scripted, tmp_path):
    instructions = {
        "dash": "- Start with a list.\n--model other",
        "at": '@alice wants this; it\'s `$(quoted)` "twice" \\ naïve 日本語',
        "separator": "One line\u2028and\u0085the next",
        "long": "Longer than one argument may be. " * 5_000 + "End.",
    }
    for name, instruction in instructions.items():
        write_task(tmp_path / name, instruction)
    server = scripted({"": [DONE]})

    job = run_job("instructions", tmp_path, server)

    assert {text_of(request["body"]["messages"][1]) for request in server.requests()} == set(instructions.values())
    assert {trial.task: trial.trajectory["steps"][1]["message"] for trial in job.trials} == instructions


def test_steps_resume_one_session_with_their_own_totals_and_deadlines(scripted, tmp_path):
    steps = '[[steps]]\nname = "first"\n[[steps]]\nname = "second"\n[steps.agent]\ntimeout_sec = 100'
    task = write_task(tmp_path, "", more=steps)
    (task / "instruction.md").unlink()
    for name in ("first", "second"):
        (task / "steps" / name).mkdir(parents=True)
        (task / "steps" / name / "instruction.md").write_text(f"Do the {name} step.")
    server = scripted({"": [bash("echo one"), DONE, {**bash("echo two"), "afterSeconds": 1}, DONE]})

    trial = run_job("resume", task, server, "--resume-trajectory", "--agent-timeout-multiplier", 2).only

    requests = server.requests()
    prompts = [text_of(message) for message in requests[-1]["body"]["messages"] if message["role"] == "user"]
    assert prompts == ["Do the first step.", "Do the second step."]
    totals = [tokens_of(step["agent_result"]) for step in trial.result["step_results"]]
    assert totals == [counted(requests[:2]), counted(requests[2:])]
    times = [step["agent_result"]["metadata"]["api_request_times_msec"] for step in trial.result["step_results"]]
    assert [len(of_step) for of_step in times] == [2, 2]
    assert times[1][0] >= 990
    first, second = map(float, re.findall(r"--deadline (\S+)", trial.read("trial.log")))
    assert 500 < first <= 590
    assert 100 < second <= 190


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a process as another user")
def test_the_agent_may_be_an_unprivileged_user(scripted, tmp_path):
    task = write_task(tmp_path, "Say who you are.", "[ $(cat uid) = 1234 ]", agent="timeout_sec = 300\nuser = 1234")

    assert run_job("unprivileged", task, scripted({"": [bash("id -u >uid"), DONE]}), max_turns=5).rewards == [1]
