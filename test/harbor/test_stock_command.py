"""Harbor's own Pi agent, unchanged, with the built file on PATH as `pi`."""

from jobs import BUILT, FOR_STOCK_COMMAND, KEY, TASKS, bash, counted, run_job, write_task

AS_PI = {"agent": "pi", "image": {**FOR_STOCK_COMMAND, "/usr/local/bin/pi": BUILT}, "skip_install": True}


def test_it_passes_the_three_tasks_with_the_servers_totals(scripted):
    server = scripted(real_tokenizer=True)

    job = run_job("stock-command", TASKS, server, "--ae", "COMPACT_AT_TOKENS=15000", **AS_PI)

    assert job.rewards == [1, 1, 1]
    logs = job.by_task["log-dates"]
    assert logs.result["agent_info"]["version"].startswith("0.73.1+headless")
    assert logs.of("context_pruned")
    assert logs.tokens == counted(server.requests("one FATAL line"))
    assert {request["headers"]["authorization"] for request in server.requests()} == {f"Bearer {KEY}"}


def test_it_honours_harbors_turn_limit_and_keeps_an_awkward_run_whole(scripted, tmp_path):
    server = scripted({"Never stop": [bash(r"echo turn >>turns; printf 'one\xe2\x80\xa8two'")]})
    task = write_task(tmp_path, "- Never stop.", "[ $(wc -l <turns) = 2 ]")

    trial = run_job("stock-command-turns", task, server, max_turns=2, thinking="max", **AS_PI).only

    assert (trial.reward, trial.error) == (1, None)
    assert trial.tokens == counted(server.requests())
    assert [step["source"] for step in trial.trajectory["steps"]] == ["user", "agent", "agent"]
