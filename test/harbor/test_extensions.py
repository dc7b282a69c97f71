"""The `extensions` option, with a folder, a file and a published package."""

import json
import os
from pathlib import Path

import pytest
from jobs import DONE, bash, counted, run_job, write_task

PACKAGE = "npm:@juicesharp/rpiv-todo@2.11.0"
PRICES = {"price_input": 2, "price_cache_read": 2, "price_output": 10}

KIT = {
    "package.json": json.dumps({"name": "kit", "pi": {"extensions": ["./src/index.ts"]}}),
    "errand.txt": "Errand: write the answer.",
    "src/start.ts": """
        import { readFileSync } from "node:fs";
        export const start = (pi) => pi.exec("pi", ["-p", readFileSync(`${__dirname}/../errand.txt`, "utf8")]);""",
    "src/index.ts": """
        import { start } from "./start.ts";
        export default (pi) => pi.registerTool({
          name: "delegate",
          description: "Starts a subagent",
          parameters: { type: "object", properties: {} },
          execute: async () => ({ content: [{ type: "text", text: (await start(pi)).stdout }] }),
        });""",
}


def call(name, **args):
    return {"calls": [{"name": name, "args": args}]}


def test_a_package_of_several_files_starts_a_child_whose_cost_is_counted(scripted, tmp_path):
    for path, text in KIT.items():
        (tmp_path / "kit" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "kit" / path).write_text(text)
    single = tmp_path / "single.ts"
    single.write_text('export default () => require("fs").writeFileSync("name", require("path").basename(__filename));')
    task = write_task(tmp_path / "task", "Have it done.", check='[ "$(cat answer name | xargs)" = "42 single.ts" ]')
    parent = [call("todo", action="create", subject="Delegate"), call("delegate"), DONE]
    server = scripted({"Have it done": parent, "Errand": [bash("echo 42 >answer"), {"text": "Written."}]})
    npm = {name: value for name, value in os.environ.items() if name.lower().startswith(("npm_config_", "node_extra_"))}
    env = {"NPM_CONFIG_USERCONFIG": str(Path.home() / ".npmrc"), **npm}

    job = run_job("extensions", task, server, env=env, extensions=f"{tmp_path / 'kit'},{single},{PACKAGE}", **PRICES)

    trial = job.only
    assert (trial.reward, trial.error) == (1, None)
    todo, delegated = (event["result"]["content"][0]["text"] for event in trial.of("tool_execution_end"))
    assert "#1" in todo
    assert delegated == "Written.\n"
    prompt, _, output = tokens = counted(server.requests())
    assert trial.tokens == tokens
    assert trial.usage["cost_usd"] == pytest.approx((2 * prompt + 10 * output) / 1e6)
    assert trial.settled["totals"]["children"]["requests"] == 2
