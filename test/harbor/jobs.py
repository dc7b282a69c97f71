"""Runs `harbor run` as a user would, and reads what it leaves."""

import json
import multiprocessing
import multiprocessing.forkserver
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
JOBS = ROOT / ".cache/harbor-tests/jobs"
BUILT = ROOT / "dist/pi-headless.cjs"
TASKS = HERE / "tasks"
FIXTURES = HERE / "fixtures"
NODE = Path(shutil.which("node")).resolve()
ADAPTER = "pi_headless_harbor:PiHeadless"
KEY = "sk-scripted-0123456789"

WITH_NODE = {"/usr/local/bin/node": NODE}
# What Harbor's own command for pi needs, apart from pi.
FOR_STOCK_COMMAND = {**WITH_NODE, "/usr/local/bin/stdbuf": "/usr/bin/stdbuf"}
STOCK_PI = {
    **FOR_STOCK_COMMAND,
    "/usr/local/bin/pi": FIXTURES / "stock-pi",
    "/opt/pi/node_modules": ROOT / "node_modules",
}

_PINNED = json.loads((ROOT / "package.json").read_text())["devDependencies"]
OLDER_PI, NEWER_PI = (_PINNED[f"@{scope}/pi-coding-agent"] for scope in ("mariozechner", "earendil-works"))

# Without these two, Harbor reports usage to its makers and LiteLLM downloads a price list.
HARBOR_ENV = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
PLAIN_OUTPUT = {"COLUMNS": "400", "TYPER_STANDARD_TRACEBACK": "1"}
JOB_TIMEOUT_SEC = 900


def from_typescript(path, expression):
    """The value of an expression over the exports, `it`, of one of the project's modules."""
    source = f"import * as it from './{path}'; console.log(JSON.stringify({expression}))"
    return json.loads(subprocess.check_output([NODE, "--import", "tsx", "--input-type=module", "-e", source], cwd=ROOT))


def report_on(folder):
    return json.loads(subprocess.check_output([NODE, BUILT, "--report", "--mode", "json", folder]))["jobs"][0]


def bash(command):
    return {"calls": [{"name": "bash", "args": {"command": command}}]}


DONE = {"text": "Done."}


@dataclass
class Server:
    url: str

    @property
    def port(self):
        return self.url.rpartition(":")[2]

    def requests(self, phrase=""):
        with urllib.request.urlopen(f"{self.url}/requests") as response:
            return [request for request in json.load(response) if phrase in json.dumps(request["body"])]


def counted(requests):
    """Input, cached and output tokens, as the server counted them."""
    names = ("promptTokens", "cachedTokens", "completionTokens")
    return tuple(sum(request[name] for request in requests) for name in names)


class Trial:
    def __init__(self, folder):
        self.folder = folder
        self.result = json.loads((folder / "result.json").read_text())
        self.task = self.result["task_name"]
        self.usage = self.result["agent_result"]
        self.error = self.result["exception_info"]
        self.reward = (self.result["verifier_result"] or {"rewards": {}})["rewards"].get("reward")

    def __repr__(self):
        return f"{self.folder}: reward {self.reward}, error {self.error}"

    def read(self, path):
        return (self.folder / path).read_text()

    @property
    def tokens(self):
        return tokens_of(self.usage)

    @property
    def settled(self):
        return self.usage["metadata"]["agent_settled"]

    @property
    def events(self):
        return [json.loads(line) for line in self.read("agent/pi.txt").split("\n") if line.startswith("{")]

    def of(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @property
    def trajectory(self):
        return json.loads(self.read("agent/trajectory.json"))


def tokens_of(usage):
    return usage["n_input_tokens"], usage["n_cache_tokens"], usage["n_output_tokens"]


# Importing LiteLLM is two thirds of a small job's CPU. So each job is forked from one process that has done that.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["litellm"])


def _become_harbor(args, env, log, uid):
    os.environ.update(env)
    with log.open("w") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    if uid is not None:
        os.chown(log.parent, uid, uid)
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)
    sys.argv = ["harbor", *args]
    # A forked process leaves without running its exit handlers, which would remove these files.
    tempfile.tempdir = env["TMPDIR"]
    runpy.run_path(shutil.which("harbor"), run_name="__main__")


def harbor(*args, env=None, uid=None):
    """The host's own keys, endpoints and cache are kept out."""
    paths = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{HERE}:{os.environ['PYTHONPATH']}"}
    with mock.patch.dict(os.environ, {**paths, **PLAIN_OUTPUT, **HARBOR_ENV}, clear=True):
        multiprocessing.forkserver.ensure_running()
    with tempfile.TemporaryDirectory() as home:
        log = Path(home, "output")
        own = {"HOME": home, "TMPDIR": home, **(env or {})}
        process = _FORKS.Process(target=_become_harbor, args=([*map(str, args)], own, log, uid))
        process.start()
        try:
            process.join(JOB_TIMEOUT_SEC)
        finally:
            process.kill()
            process.join()
        return subprocess.CompletedProcess(args, process.exitcode, log.read_text())


@dataclass
class Job:
    output: str
    trials: list

    @property
    def folder(self):
        return self.trials[0].folder.parent

    @property
    def mean(self):
        """Harbor's own figure."""
        (scores,) = json.loads((self.folder / "result.json").read_text())["stats"]["evals"].values()
        return scores["metrics"][0]["mean"]

    @property
    def only(self):
        (trial,) = self.trials
        return trial

    @property
    def rewards(self):
        return [trial.reward for trial in self.trials]

    @property
    def by_task(self):
        return {trial.task: trial for trial in self.trials}


def run_job(name, tasks, server, *flags, agent=ADAPTER, hosted=None, image=WITH_NODE, env=None, uid=None, **options):
    """`options` become --ak, and `image` maps paths in the trial to files of the host.

    `hosted` names a provider's model, in place of the server as a custom endpoint. Harbor runs as `uid`.
    """
    shutil.rmtree(JOBS / name, ignore_errors=True)
    if uid is not None:
        (JOBS / name).mkdir(parents=True)
        os.chown(JOBS / name, uid, uid)
    endpoint = ("--base-url", f"{server.url}/v1", "--api-format", "openai_chat_completions")
    mounts = [{"type": "bind", "source": str(source), "target": target} for target, source in image.items()]
    done = harbor(
        *("run", "--path", tasks, "--agent", agent, "--jobs-dir", JOBS, "--job-name", name, "--quiet"),
        *(("--model", hosted) if hosted else ("--model", "openai/scripted", *endpoint)),
        *(() if "--env" in flags else ("--env", "bubblewrap:Bubblewrap", "--ek", f"model_port={server.port}")),
        *("--mounts", json.dumps(mounts)),
        *(part for key, value in options.items() for part in ("--ak", f"{key}={value}")),
        *flags,
        # As a mirror of Node, the scripted server has nothing.
        env={"OPENAI_API_KEY": KEY, "NODEJS_ORG_MIRROR": server.url, **(env or {})},
        uid=uid,
    )
    assert done.returncode == 0, done.stdout
    return Job(done.stdout, [Trial(result.parent) for result in sorted((JOBS / name).glob("*/result.json"))])


def write_task(folder, instruction, check="true", agent="timeout_sec = 300", more="", build="", base="node:22"):
    """A task whose reward is 1 where the shell command `check` succeeds. `build` ends its Dockerfile."""
    files = {
        "instruction.md": instruction,
        "task.toml": f'schema_version = "1.0"\n[agent]\n{agent}\n{more}\n',
        "environment/Dockerfile": f"FROM {base}\nWORKDIR /app\nRUN chmod 777 /app\n{build}",
        "tests/test.sh": f"#!/bin/bash\nif {check}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt\n",
    }
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder
