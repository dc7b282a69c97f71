"""A job gets the pi that Harbor's own agent would have installed, and the model gets the same requests."""

import re
from pathlib import Path

import pytest
from jobs import DONE, FIXTURES, NEWER_PI, OLDER_PI, STOCK_PI, bash, from_typescript, run_job, write_task
from pi_headless_harbor import PiHeadless

PACKAGES = {OLDER_PI: "@mariozechner", NEWER_PI: "@earendil-works"}
DOCS_PARAGRAPH = {OLDER_PI: r"\n\nPi documentation .*(\n- .*)+", NEWER_PI: r"(?s)\n\n<docs>\n.*?</docs>"}


def call(name, **args):
    return {"calls": [{"name": name, "args": args}]}


HEALTHY = [
    {"thinking": "First the file.", "text": "I begin.", **call("write", path="a.txt", content="one\nnaïve\n")},
    call("edit", path="a.txt", edits=[{"oldText": "one", "newText": "two"}]),
    call("read", path="a.txt"),
    bash("cat a.txt missing"),
    DONE,
]


def stock_image(engine):
    if engine == OLDER_PI:
        return STOCK_PI
    node = Path(from_typescript("bench/runners.ts", "(it.install(), it.NODE)"))
    return {**STOCK_PI, "/usr/local/bin/pi": FIXTURES / "stock-pi-newer", "/opt/node24": node.parents[1]}


@pytest.mark.parametrize(("engine", "asked"), [(OLDER_PI, {"version": OLDER_PI}), (NEWER_PI, {})])
def test_the_adapter_sends_what_harbors_own_agent_sends_with_the_real_pi(scripted, tmp_path, engine, asked):
    """pi's prompt says where its own docs are. Ours does so only where PI_PACKAGE_DIR says that the image has them."""
    skill = tmp_path / "skills/tally/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: tally\ndescription: Counts sheep by the dozen\n---\nCount.\n")
    package = f"/opt/pi/node_modules/{PACKAGES[engine]}/pi-coding-agent"
    tasks = {"with-docs": f'[environment.env]\nPI_PACKAGE_DIR = "{package}"', "plain": ""}
    for name, more in tasks.items():
        rules = "RUN echo Be brief. >AGENTS.md\n"
        write_task(tmp_path / "tasks" / name, f"Case {name}.", "grep -q two a.txt", more=more, build=rules)

    def run(job_name, **options):
        server = scripted({f"Case {name}.": HEALTHY for name in tasks})
        options |= {"image": stock_image(engine), "thinking": "high", "max_turns": 20}
        # The scripted server numbers its calls, so the order of the trials counts.
        flags = ("--skill", skill.parent, "--n-concurrent", 1)
        job = run_job(f"{job_name}-{engine}", tmp_path / "tasks", server, *flags, **options)
        assert job.rewards == [1, 1]
        return job, {name: [request["body"] for request in server.requests(f"Case {name}.")] for name in tasks}

    _, stock = run("requests-stock", agent="pi", skip_install=True)
    job, ours = run("requests-ours", **asked)

    assert [trial.settled["engine"] for trial in job.trials] == [engine] * 2
    assert "in its place" not in job.output
    assert len(stock["with-docs"]) == len(HEALTHY)
    assert ours["with-docs"] == stock["with-docs"]
    for body in stock["plain"]:
        body["messages"][0]["content"] = re.sub(DOCS_PARAGRAPH[engine], "", body["messages"][0]["content"])
    assert ours["plain"] == stock["plain"]


def test_a_version_that_the_file_does_not_hold_warns_and_takes_the_engine_of_its_package(scripted, tmp_path):
    job = run_job("other-version", write_task(tmp_path, "Anything."), scripted({"": [DONE]}), version="0.70.2")

    assert job.only.settled["engine"] == OLDER_PI
    assert job.only.result["agent_info"]["version"].startswith(f"{OLDER_PI}+headless")
    assert f"does not hold pi 0.70.2, and runs pi {OLDER_PI} in its place" in job.output


@pytest.mark.parametrize(
    ("options", "engine"),
    [
        ({}, "latest"),
        ({"version": "latest"}, "latest"),
        ({"version": "next"}, "latest"),
        ({"version": "0.74.0"}, "latest"),
        ({"version": "1.10.0"}, "latest"),
        ({"version": "0.73.1"}, "0.73.1"),
        ({"version": "0.73.1+headless.0.1.0"}, "0.73.1"),
        ({"engine": "0.73.1"}, "0.73.1"),
        ({"engine": "1.10.0", "version": "latest"}, "latest"),
        ({"extra_env": {"PI_HEADLESS_ENGINE": "0.73.1"}}, "0.73.1"),
    ],
)
def test_each_way_to_name_a_pi(tmp_path, options, engine):
    assert f" --engine {engine} " in PiHeadless(logs_dir=tmp_path, **options).get_version_command()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"version": "0.73.1", "engine": "latest"}, "must name the same pi"),
        ({"engine": "0.80.0"}, "not 0.80.0"),
        ({"catalogue": "0.73.1"}, "Unknown option 'catalogue'"),
    ],
)
def test_an_engine_that_cannot_be_had_is_refused(tmp_path, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        PiHeadless(logs_dir=tmp_path, **options)
