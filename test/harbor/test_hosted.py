"""Models of pi's own catalogue. An extension points the provider at the scripted server."""

import pytest
from jobs import DONE, KEY, bash, counted, run_job, write_task

# Its row in pi 0.73.1's catalogue.
KNOWN, KNOWN_WINDOW, KNOWN_PRICES = "groq/llama-3.3-70b-versatile", 131_072, (0.59, 0.79)


@pytest.fixture
def run(scripted, tmp_path):
    def run_hosted(name, model, **options):
        server = scripted({"": [bash("true"), DONE]})
        redirect = tmp_path / "redirect.ts"
        redirect.write_text(f'export default (pi) => pi.registerProvider("groq", {{ baseUrl: "{server.url}/v1" }});')
        task = write_task(tmp_path / "task", "Do little.")
        job = run_job(name, task, server, hosted=model, env={"GROQ_API_KEY": KEY}, extensions=redirect, **options)
        assert job.only.error is None
        return job, server.requests()

    return run_hosted


def test_a_catalogue_model_keeps_its_window_and_prices_where_only_the_reply_limit_is_given(run):
    job, requests = run("hosted-known", KNOWN, max_tokens=900)

    prompt, cached, output = counted(requests)
    assert job.only.usage["cost_usd"] == pytest.approx(
        ((prompt - cached) * KNOWN_PRICES[0] + output * KNOWN_PRICES[1]) / 1e6
    )
    assert job.only.of("context_status")[-1]["window"] == KNOWN_WINDOW
    assert (requests[0]["maxTokens"], requests[0]["headers"]["authorization"]) == (900, f"Bearer {KEY}")
    assert "Assumed" not in job.output


def test_a_model_newer_than_the_catalogue_runs_with_a_warning_and_no_made_up_cost(run):
    # Part of a known id, which pi alone would take for that model.
    job, requests = run("hosted-new", "groq/llama-3.3")

    assert {request["body"]["model"] for request in requests} == {"llama-3.3"}
    assert "groq/llama-3.3 is not in pi's catalogue. Assumed: a window of 128,000 tokens" in job.output
    assert "a reply limit of 16,384 tokens" in job.output
    assert (job.only.of("context_status")[-1]["window"], requests[0]["maxTokens"]) == (128_000, 16_384)
    assert job.only.usage["cost_usd"] is None


def test_what_is_stated_about_a_new_model_is_used_and_not_warned_of(run):
    facts = {"context_window": 500_000, "max_tokens": 40_000, "price_input": 2, "price_output": 10}
    job, requests = run("hosted-described", "groq/llama-9", **facts)

    prompt, _, output = counted(requests)
    assert job.only.usage["cost_usd"] == pytest.approx((prompt * 2 + output * 10) / 1e6)
    assert (job.only.of("context_status")[-1]["window"], requests[0]["maxTokens"]) == (500_000, 40_000)
    assert "Assumed: no thinking level (thinking); that it takes images." in job.output
