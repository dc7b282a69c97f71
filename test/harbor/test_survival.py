"""The log task at a threshold of 15,000 tokens. The model is scripted: a reward shows that the run survived."""

import shutil

import pytest
from harbor.utils.trajectory_validator import TrajectoryValidator
from jobs import FIXTURES, OLDER_PI, STOCK_PI, TASKS, counted, run_job

LOG_TASK = TASKS / "log-dates"
THRESHOLD = 15_000
FIVE_TRIALS = ("--n-attempts", 5, "--n-concurrent", 2)
PRICES = {"price_input": 3, "price_cache_read": 0.3, "price_output": 15}
# For the jobs that are set beside stock pi's. The others run on the newer engine.
AS_STOCK = {"version": OLDER_PI, **PRICES}


@pytest.fixture
def server(scripted):
    return scripted(real_tokenizer=True)


def cost_of(requests):
    prompt, cached, output = counted(requests)
    cost = (prompt - cached) * PRICES["price_input"] + cached * PRICES["price_cache_read"]
    return pytest.approx((cost + output * PRICES["price_output"]) / 1e6)


def assert_totals_match(trials, requests):
    assert tuple(map(sum, zip(*(trial.tokens for trial in trials), strict=True))) == counted(requests)
    assert sum(trial.usage["cost_usd"] for trial in trials) == cost_of(requests)


def cuts_in_valid_trajectory(trial, kind):
    validator = TrajectoryValidator()
    assert validator.validate(trial.folder / "agent/trajectory.json"), validator.get_errors()
    totals = trial.trajectory["final_metrics"]
    assert tuple(totals[f"total_{name}_tokens"] for name in ("prompt", "cached", "completion")) == trial.tokens
    system_steps = [step for step in trial.trajectory["steps"][1:] if step["source"] == "system"]
    return [step for step in system_steps if step["extra"]["context_management"]["type"] == kind]


def test_stock_pi_solves_the_task_when_nothing_compacts(server):
    job = run_job("stock-plain", LOG_TASK, server, agent="pi", image=STOCK_PI, skip_install=True)

    assert job.rewards == [1]
    assert max(request["promptTokens"] for request in server.requests()) > 4 * THRESHOLD


def test_stock_pi_dies_of_the_compacting_extension_in_every_trial(server):
    image = {**STOCK_PI, "/app/.pi/extensions/compact.ts": FIXTURES / "compact.ts"}
    job = run_job("stock-compact", LOG_TASK, server, *FIVE_TRIALS, agent="pi", image=image, skip_install=True)

    assert job.rewards == [0] * 5
    for trial in job.trials:
        assert trial.error is None
        assert (len(trial.of("compaction_start")), len(trial.of("compaction_end"))) == (1, 0)


def test_pi_headless_survives_the_same_extension_in_every_trial(server):
    job = run_job("headless-compact", LOG_TASK, server, *FIVE_TRIALS, extensions=FIXTURES / "compact.ts", **AS_STOCK)

    assert job.rewards == [1] * 5
    requests = server.requests()
    assert any(request["isSummary"] for request in requests)
    assert_totals_match(job.trials, requests)
    for trial in job.trials:
        compactions = cuts_in_valid_trajectory(trial, "compaction")
        assert len(compactions) == len(trial.of("compaction_start")) == len(trial.of("compaction_end")) > 1
        assert "scripted model has done" in compactions[0]["observation"]["results"][0]["content"]


def test_summaries_that_were_cut_off_are_counted_and_their_digests_shown(scripted):
    server = scripted(summary={"text": "The model was in the middle of", "finish": "length"}, real_tokenizer=True)

    trial = run_job("headless-digest", LOG_TASK, server, extensions=FIXTURES / "compact.ts", **PRICES).only

    assert trial.reward == 1
    assert_totals_match([trial], server.requests())
    methods = [step["extra"]["details"]["method"] for step in cuts_in_valid_trajectory(trial, "compaction")]
    assert methods == ["digest"] * len(trial.of("compaction_end"))
    assert len(methods) > 1


def test_pruning_finishes_every_trial_with_its_peaks_capped(server):
    job = run_job("headless-prune", LOG_TASK, server, *FIVE_TRIALS, compact_at_tokens=THRESHOLD, **AS_STOCK)

    assert job.rewards == [1] * 5
    requests = server.requests()
    assert max(request["promptTokens"] for request in requests) <= THRESHOLD * 1.05
    assert not any(request["isSummary"] for request in requests)
    assert_totals_match(job.trials, requests)
    for trial in job.trials:
        assert len(cuts_in_valid_trajectory(trial, "pruning")) == len(trial.of("context_pruned")) > 1


def test_eight_concurrent_trials_keep_their_logs_and_totals_apart(server, tmp_path):
    tickets = {f"log-dates-{files}": f"Ticket {files} of the batch." for files in range(10, 18)}
    for name, ticket in tickets.items():
        task = shutil.copytree(LOG_TASK, tmp_path / name)
        (task / "instruction.md").write_text(f"{ticket} {(LOG_TASK / 'instruction.md').read_text()}")
        dockerfile = task / "environment/Dockerfile"
        dockerfile.write_text(dockerfile.read_text().replace("files=24", f"files={name[-2:]}"))

    job = run_job("concurrent", tmp_path, server, "--n-concurrent", 8, compact_at_tokens=THRESHOLD, **PRICES)

    assert job.rewards == [1] * 8
    spans = [trial.result["agent_execution"] for trial in job.trials]
    assert max(span["started_at"] for span in spans) < min(span["finished_at"] for span in spans)
    assert len({trial.tokens for trial in job.trials}) == 8
    for trial in job.trials:
        assert_totals_match([trial], server.requests(tickets[trial.task]))
        own = server.requests(tickets[trial.task])
        assert {request["headers"]["x-session-id"] for request in own} == {f"{trial.folder.name}__agent"}
        assert len(trial.usage["metadata"]["api_request_times_msec"]) == len(own)
        logs = "".join(path.read_text() for path in (trial.folder / "agent").rglob("*") if path.is_file())
        assert [ticket for ticket in tickets.values() if ticket in logs] == [tickets[trial.task]]


def test_the_three_tasks_pass_in_a_small_window_that_nobody_declared(scripted):
    job = run_job("three-tasks", TASKS, scripted(window=16_384, real_tokenizer=True))

    rewards = {name: trial.reward for name, trial in job.by_task.items()}
    assert rewards == {"live-server": 1, "log-dates": 1, "long-build": 1}


def test_the_verifiers_fail_an_agent_that_does_nothing(scripted):
    idle = scripted({"": [{"text": "Done."}]})

    assert run_job("idle", TASKS, idle).rewards == [0, 0, 0]
