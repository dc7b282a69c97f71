"""Puts the runner into a trial's environment, with a Node to run it. Neither is added to the task's PATH."""

import shlex
from pathlib import Path

from harbor.agents.installed.base import BaseInstalledAgent
from harbor.agents.installed.node_install import nvm_node_install_snippet
from harbor.environments.base import BaseEnvironment

PACKAGED_BUNDLE = Path(__file__).with_name("pi-headless.cjs")
FOLDER = "/installed-agent/pi-headless"
LAUNCHER = f"{FOLDER}/pi-headless"
BUNDLE = f"{FOLDER}/pi-headless.cjs"
UPLOADED_NODE = f"{FOLDER}/node"
OLDEST_NODE = 20

_PRINT_PATH_IF_USABLE = shlex.quote(
    f"if (parseInt(process.versions.node) < {OLDEST_NODE}) throw 'Node ' + process.version + ' is too old';"
    "console.log(process.execPath)"
)


async def install_runner(
    agent: BaseInstalledAgent, environment: BaseEnvironment, bundle: Path, node_binary: Path | None
) -> None:
    await agent.exec_as_root(environment, f"mkdir -p {FOLDER}")
    await environment.upload_file(bundle, BUNDLE)
    if node_binary:
        node = await _upload_node(agent, environment, node_binary)
    else:
        node = await _find_node(environment) or await _install_node(agent, environment)
    launcher = shlex.quote(f'#!/bin/sh\nexec {shlex.quote(node)} {BUNDLE} "$@"\n')
    await agent.exec_as_root(environment, f"printf %s {launcher} >{LAUNCHER} && chmod 755 {FOLDER} {BUNDLE} {LAUNCHER}")


async def _upload_node(agent: BaseInstalledAgent, environment: BaseEnvironment, binary: Path) -> str:
    await environment.upload_file(binary, UPLOADED_NODE)
    await agent.exec_as_root(environment, f"chmod 755 {FOLDER} {UPLOADED_NODE}")
    result = await environment.exec(f"{UPLOADED_NODE} -e {_PRINT_PATH_IF_USABLE}")
    if result.return_code != 0:
        raise RuntimeError(
            f"node_binary {binary} must be Node {OLDEST_NODE} or newer, built for the image's processor and C library: "
            f"{result.stderr or result.stdout}"
        )
    return UPLOADED_NODE


async def _find_node(environment: BaseEnvironment) -> str | None:
    probe = f"node -e {_PRINT_PATH_IF_USABLE} 2>/dev/null"
    result = await environment.exec(f"{probe} || {{ . ~/.nvm/nvm.sh && {probe}; }}")
    return result.stdout.strip().splitlines()[-1] if result.return_code == 0 and result.stdout else None


async def _install_node(agent: BaseInstalledAgent, environment: BaseEnvironment) -> str:
    advice = f"Use an image with Node {OLDEST_NODE} or newer, or pass --ak node_binary=FILE"
    try:
        # nvm's builds need glibc, so Alpine gets its own.
        if (await environment.exec("command -v apk", user="root")).return_code == 0:
            await agent.exec_as_root(environment, "apk add --no-cache nodejs")
        else:
            await agent.ensure_system_dependencies(environment, ("curl",))
            await agent.exec_as_agent(environment, nvm_node_install_snippet())
    except RuntimeError as error:
        # The class is kept, since Harbor retries by it.
        raise type(error)(f"Node could not be installed. {advice}.\n{error}") from error
    if node := await _find_node(environment):
        return node
    raise RuntimeError(f"The Node that was installed is too old or does not run. {advice}.")
