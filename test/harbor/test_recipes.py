"""Runs the commands of docs/recipes as they stand there, with real Harbor and a scripted model, and checks the output
that the recipes show. Only the benchmark, the environment and the model are swapped. Each command's whole output is
left in .cache/harbor-tests/recipes."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from harbor.agents.installed.pi import PiOptions
from jobs import BUILT, DONE, HARBOR_ENV, HERE, JOBS, KEY, NODE, ROOT, TASKS, bash, harbor, write_task
from pi_headless_harbor.options import PiHeadlessOptions
from solvers import NOTE, NOTE_INSTRUCTION
from terminus import terminus_model

WORK = JOBS.parent / "recipes"
# These install the project or serve a real model, which other suites do.
SET_UP = ("npm ci", "llama-server", "vllm")
SPENT = {"status": 429, "body": {"error": {"message": "You exceeded your current quota", "code": "insufficient_quota"}}}
PLAYS = {
    "Sum the column": [SPENT, DONE],
    "Make npm test pass": [bash("echo 2 >total.txt"), DONE, bash("echo 3 >total.txt"), {"text": "The total is now 3."}],
}
ONE_FAILED_TEST = """printf '%s\\n' 'PASSED test_sum.py::test_input_is_kept' 'PASSED test_sum.py::test_no_stray_files' \
  "FAILED test_sum.py::test_total - AssertionError: assert '' == '42'" \
  '==== 1 failed, 2 passed in 0.02s ====' >&2; false"""


def blocks_of(recipe):
    """Each block of commands, with the output that follows it."""
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / f"docs/recipes/{recipe}.md").read_text(), re.S | re.M)
    for (kind, text), (next_kind, output) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if kind == "sh" and not text.startswith(SET_UP):
            yield text, output if next_kind == "text" else ""


def shape_of(text):
    """Without what differs from run to run: the names of trials and scratch files, times, counts of tokens."""
    text = text.replace(str(WORK), "/home/you")
    text = re.sub(r"__\w{7}\b|/\S*/pi-\w{6}/|\d[\d,.]*(k|M|ms|s)\b|\d+m\d+s|\d+,\d{3}|\$\d[\d.]*", "_", text)
    return [" ".join(line.split()) for line in text.splitlines() if line.strip() not in ("", "...")]


class Reader:
    """Follows recipes in one folder."""

    def __init__(self, server, terminus):
        self.server, self.terminus = server, terminus
        shutil.rmtree(WORK, ignore_errors=True)
        for name in ("log-dates", "long-build"):
            shutil.copytree(TASKS / name, WORK / "tasks" / name)
        write_task(WORK / "tasks/find-code", NOTE_INSTRUCTION, "grep -qx 7731 /app/code", build=NOTE)
        write_task(WORK / "tasks/sum-column", "Sum the column.", ONE_FAILED_TEST)
        model = {"id": "model", "contextWindow": 200_000, "cost": dict(input=3, output=15, cacheRead=0.3, cacheWrite=0)}
        provider = {"baseUrl": f"{server.url}/v1", "api": "openai-completions", "apiKey": KEY, "models": [model]}
        (WORK / ".pi/agent").mkdir(parents=True)
        (WORK / ".pi/agent/models.json").write_text(json.dumps({"providers": {"scripted": provider}}))
        (WORK / "package.json").write_text(json.dumps({"scripts": {"test": "grep -qx 3 total.txt"}}))
        (WORK / "bin").mkdir()
        (WORK / "bin/pi-headless").symlink_to(BUILT)

    def run(self, commands):
        port = self.terminus.server_port if "terminus-2" in commands else self.server.port
        mounts = json.dumps([{"type": "bind", "source": str(NODE), "target": "/usr/local/bin/node"}])
        here = f"--path tasks --quiet --env bubblewrap:Bubblewrap --ek model_port={port} --mounts {shlex.quote(mounts)}"
        for shown, used in {
            "-d terminal-bench@2.0": here,
            "-a terminus-2": "-a terminus-2 --ak record_terminal_session=false",
            "MODEL_HOST:8000": f"127.0.0.1:{port}",
            "anthropic/claude-sonnet-5-6": "scripted/model",
        }.items():
            commands = commands.replace(shown, used)
        commands = re.sub(r"(jobs/\S+__)\w+", lambda name: str(min(WORK.glob(f"{name[1]}*"))), commands)
        env = {
            **HARBOR_ENV,
            "PATH": f"{WORK}/bin:{os.environ['PATH']}",
            "PYTHONPATH": f"{HERE}:{os.environ['PYTHONPATH']}",
            "HOME": str(WORK),
            "KEY": KEY,
            "OPENAI_API_KEY": KEY,
            "PI_OFFLINE": "1",
            # In a new home npm asks its registry for an update, and prints a notice if the answer comes in time.
            "npm_config_update_notifier": "false",
        }
        script = f"set -eo pipefail; exec 2>&1\n{commands}"
        done = subprocess.run(["bash", "-c", script], cwd=WORK, env=env, capture_output=True, text=True, timeout=1800)
        assert done.returncode == 0, f"{commands}\n{done.stdout}"
        return done.stdout

    def follow(self, recipe):
        missing = []
        for number, (commands, shown) in enumerate(blocks_of(recipe), start=1):
            output = self.run(commands)
            (WORK / f"{recipe}-{number}.txt").write_text(output)
            missing += [line for line in shape_of(shown) if line not in shape_of(output)]
        return missing


@pytest.fixture(scope="module")
def reader(scripted):
    with terminus_model() as terminus:
        yield Reader(scripted(PLAYS), terminus)


def test_the_recipes_for_harbor_each_go_on_from_the_one_before(reader):
    missing = {recipe: reader.follow(recipe) for recipe in ("benchmark", "compare", "low-score", "training-data")}

    assert not any(missing.values()), missing
    assert (WORK / "report.html").exists()
    assert "The code is" not in (WORK / "low-score-3.txt").read_text()


def test_the_overnight_job_completes_and_costs_nothing_when_it_is_run_again(reader):
    assert reader.follow("overnight") == []

    requests = len(reader.server.requests())
    (command, _), *_ = blocks_of("overnight")
    assert "The total is now 3." in reader.run(command)
    assert len(reader.server.requests()) == requests


MANUAL = "\n".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])


def test_the_manual_names_each_option_of_the_adapter_and_no_other():
    page = (ROOT / "docs/harbor.md").read_text()
    rows = re.findall(r"^\| (`.+?) \|", page[page.index("## Options") : page.index("## Node")], re.M)
    named = {*re.findall(r"--ak '?(\w+)=", MANUAL), *re.findall(r"`(\w+)`", " ".join(rows))} - {"name"}
    flags = {flag.replace("-", "_") for flag in re.findall(r"--(?:no-)?([a-z-]+)", MANUAL)}
    # Harbor takes `thinking` for its `reasoning_effort`.
    options = {*PiHeadlessOptions.model_fields, "thinking"}

    assert named - options == set()
    assert options - named - flags <= set(PiOptions.model_fields)


def test_harbor_has_the_flags_that_the_manual_gives_it():
    known = set(re.findall(r"--[a-z-]+", harbor("run", "--help").stdout))

    assert set(json.loads((HERE / "fixtures/harbor-flags.json").read_text())) - known == set()
