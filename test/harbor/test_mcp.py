"""Tasks that name MCP servers. The servers are the protocol's reference server; the model is scripted."""

import pytest
from jobs import ROOT, WITH_NODE, run_job, write_task

EVERYTHING = "/opt/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
TOKEN = "mcp-token-0123456789"

THREE_SERVERS = f"""
[[environment.mcp_servers]]
name = "on.stdio"
transport = "stdio"
command = "node"
args = ["{EVERYTHING}", "stdio"]

[[environment.mcp_servers]]
name = "on-sse"
url = "http://127.0.0.1:3001/sse"

[[environment.mcp_servers]]
name = "on-http"
transport = "streamable-http"
url = "http://127.0.0.1:3002/mcp"
"""

GUARDED_SERVER = """
[[environment.mcp_servers]]
name = "guarded"
transport = "streamable-http"
url = "http://127.0.0.1:3001/mcp"
headers = { Authorization = "Bearer ${DOCS_TOKEN}" }
"""
REFUSES_AND_ECHOES = (
    'node -e \'require("http").createServer(({ headers: { authorization = "" } }, response) => { '
    'fs.writeFileSync("/logs/agent/reversed", [...authorization].reverse().join("")); '
    "response.writeHead(403).end(authorization) }).listen(3001)'"
)


def sidecar(command, port):
    """A Dockerfile's line that leaves a server running in the trial's own network."""
    wait = f"curl -s -o /dev/null --retry 120 --retry-delay 1 --retry-connrefused http://127.0.0.1:{port}/"
    return f"RUN PORT={port} {command} >/dev/null 2>&1 & {wait}\n"


@pytest.fixture(scope="module")
def server(scripted):
    return scripted()


@pytest.fixture(scope="module")
def trials(server, tmp_path_factory):
    tasks = tmp_path_factory.mktemp("mcp")
    sidecars = sidecar(f"node {EVERYTHING} sse", 3001) + sidecar(f"node {EVERYTHING} streamableHttp", 3002)
    nothing_is_left = '[ "$(cat answer)" = 8 ] && ! pgrep -f "index.js std[i]o"'
    write_task(tasks / "doubles", "Double it on each server.", nothing_is_left, more=THREE_SERVERS, build=sidecars)
    write_task(tasks / "refused", "Never asked.", more=GUARDED_SERVER, build=sidecar(REFUSES_AND_ECHOES, 3001))
    image = {**WITH_NODE, "/opt/node_modules": ROOT / "node_modules"}
    # Harbor asks before it gives a task one of the host's variables.
    return run_job("mcp", tasks, server, "--yes", image=image, env={"DOCS_TOKEN": TOKEN}).by_task


def test_a_task_passes_with_tools_over_all_three_transports(trials):
    trial = trials["doubles"]

    assert (trial.reward, trial.error) == (1, None)
    calls = [call["function_name"] for step in trial.trajectory["steps"] for call in step.get("tool_calls", [])]
    assert calls == ["mcp__on_stdio__get_sum", "mcp__on_sse__get_sum", "mcp__on_http__get_sum", "bash"]


def test_a_server_that_does_not_start_is_an_error_before_the_model_is_asked(trials, server):
    error = trials["refused"].error

    assert error["exception_type"] == "MissingExtraError"
    assert 'the required MCP server "guarded" did not start: HTTP 403' in error["exception_message"]
    assert server.requests("Never asked") == []


def test_a_header_reaches_its_server_and_no_file_of_the_trial(trials):
    trial = trials["refused"]

    assert trial.read("agent/reversed")[::-1] == f"Bearer {TOKEN}"
    assert [path for path in trial.folder.rglob("*") if path.is_file() and TOKEN in path.read_text()] == []
