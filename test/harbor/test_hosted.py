"""Models of pi's own providers. An extension points the provider at the scripted server."""

import pytest
from jobs import DONE, KEY, NEWER_PI, OLDER_PI, bash, counted, report_on, run_job, write_task

# Its row in pi 1.11.0's catalogue, where it is Groq's default.
KNOWN, KNOWN_WINDOW, KNOWN_PRICES = "groq/openai/gpt-oss-120b", 131_072, (0.33, 0.17, 0.71)


@pytest.fixture
def run(scripted, tmp_path):
    def run_hosted(name, model, provider="groq", key="GROQ_API_KEY", **options):
        server = scripted({"": [bash("true"), DONE]})
        redirect = tmp_path / "redirect.ts"
        redirect.write_text(
            f'export default (pi) => pi.registerProvider("{provider}", {{baseUrl: "{server.url}/v1"}});'
        )
        task = write_task(tmp_path / "task", "Do little.")
        env = {key: KEY, "OPENAI_API_KEY": "another vendor's"}
        job = run_job(name, task, server, hosted=model, env=env, extensions=redirect, **options)
        assert job.only.error is None
        requests = server.requests()
        assert {request["headers"]["authorization"] for request in requests} == {f"Bearer {KEY}"}
        assert {request["headers"]["x-session-id"] for request in requests} == {f"{job.only.folder.name}__agent"}
        return job, requests

    return run_hosted


def cost_of(requests, fresh_price, cached_price, output_price):
    prompt, cached, output = counted(requests)
    return pytest.approx(((prompt - cached) * fresh_price + cached * cached_price + output * output_price) / 1e6)


def test_a_catalogue_model_keeps_its_window_and_prices_where_only_the_reply_limit_is_given(run):
    job, requests = run("hosted-known", KNOWN, max_tokens=900)

    assert job.only.usage["cost_usd"] == cost_of(requests, *KNOWN_PRICES)
    assert (job.only.of("context_status")[-1]["window"], requests[0]["maxTokens"]) == (KNOWN_WINDOW, 900)
    assert "Assumed" not in job.output


@pytest.mark.parametrize(("engine", "reply_limit"), [(OLDER_PI, 32_000), (NEWER_PI, 65_536)])
def test_a_model_newer_than_the_catalogue_gets_the_runners_assumptions_and_no_made_up_cost(run, engine, reply_limit):
    # Part of a known id, which pi alone would take for that model.
    job, requests = run(f"hosted-new-{engine}", "groq/openai/gpt-oss:high", version=engine)

    assert {(it["body"]["model"], it["body"]["reasoning_effort"]) for it in requests} == {("openai/gpt-oss", "high")}
    assert "is not in pi's catalogue. Assumed: the window of the provider's default model" in job.output
    assert requests[0]["maxTokens"] == reply_limit
    assert job.only.usage["cost_usd"] is None
    (row,) = report_on(job.only.folder)["trials"]
    assert (row["window"], row["windowAssumed"]) == (KNOWN_WINDOW, True)


def test_what_is_stated_about_a_new_model_is_used_at_a_provider_that_pi_names_otherwise(run):
    facts = {"context_window": 500_000, "max_tokens": 40_000, "price_input": 2, "price_output": 10}

    job, requests = run("hosted-described", "nvidia_nim/meta/llama-9", "nvidia", "NVIDIA_NIM_API_KEY", **facts)

    assert job.only.usage["cost_usd"] == cost_of(requests, 2, 2, 10)
    assert (job.only.of("context_status")[-1]["window"], requests[0]["maxTokens"]) == (500_000, 40_000)
    assert "Assumed" not in job.output


def test_a_catalogue_model_gets_the_session_header_but_not_at_the_cost_of_the_images_own_settings(scripted, tmp_path):
    server = scripted({"": [DONE]})
    redirect = tmp_path / "redirect.ts"
    redirect.write_text(f'export default (pi) => pi.registerProvider("groq", {{baseUrl: "{server.url}/v1"}});')
    write_task(tmp_path / "tasks/bare", "Case bare.")
    rules = "RUN mkdir -p ~/.pi/agent && echo Count sheep. >~/.pi/agent/AGENTS.md"
    write_task(tmp_path / "tasks/own", "Case own.", build=rules)
    options = {"env": {"GROQ_API_KEY": KEY}, "extensions": redirect, "session_id_headers": "X-Route"}

    job = run_job("hosted-headers", tmp_path / "tasks", server, hosted=KNOWN, **options)

    (bare,), (own,) = server.requests("Case bare."), server.requests("Case own.")
    assert bare["headers"]["x-route"] == f"{job.by_task['bare'].folder.name}__agent"
    assert server.requests("Count sheep.") == [own]
    assert "session_id_headers are not sent" in job.by_task["own"].read("trial.log")
