"""Puts the runner into a trial's environment, with a Node to run it. Neither is added to the task's PATH."""

import asyncio
import functools
import gzip
import shlex
import shutil
import tempfile
import threading
from pathlib import Path

from harbor.agents.installed.base import BaseInstalledAgent
from harbor.agents.installed.node_install import nvm_node_install_snippet
from harbor.environments.base import BaseEnvironment

from pi_headless_harbor.node_download import ChecksumError, NodeUnavailableError, official_node

PACKAGED_BUNDLE = Path(__file__).with_name("pi-headless.cjs")
FOLDER = "/installed-agent/pi-headless"
LAUNCHER = f"{FOLDER}/pi-headless"
BUNDLE = f"{FOLDER}/pi-headless.cjs"
UPLOADED_NODE = f"{FOLDER}/node"
OLDEST_NODE = "20.3"

_PRINT_PATH_IF_USABLE = shlex.quote(
    "const rank = (version) => version.split('.')[0] * 1000 + Number(version.split('.')[1]);"
    f"if (rank(process.versions.node) < rank('{OLDEST_NODE}')) throw 'Node ' + process.version + ' is too old';"
    "console.log(process.execPath)"
)
_compressing = threading.Lock()


def setup_error(advice: str, details: object = "", kind: type[RuntimeError] = RuntimeError) -> RuntimeError:
    """--report shows the first line of an error that starts this way."""
    return kind(f"pi-headless: {advice}\n{details}".rstrip())


async def install_runner(
    agent: BaseInstalledAgent, environment: BaseEnvironment, bundle: Path, node_binary: Path | None, mirror: str | None
) -> None:
    if not bundle.is_file():
        raise setup_error(f"{bundle} is missing, as after an editable install. Pass --ak bundle=FILE.")
    await agent.exec_as_root(environment, f"mkdir -p {FOLDER} && chmod 755 {FOLDER}")
    await environment.upload_file(bundle, BUNDLE)
    node = await _given_node(agent, environment, node_binary) if node_binary else None
    node = node or await _find_node(environment) or await _supply_node(agent, environment, mirror)
    launcher = shlex.quote(f'#!/bin/sh\nexec {shlex.quote(node)} {BUNDLE} "$@"\n')
    await agent.exec_as_root(environment, f"printf %s {launcher} >{LAUNCHER} && chmod 755 {BUNDLE} {LAUNCHER}")


@functools.cache
def _compressed(binary: Path) -> tempfile.TemporaryDirectory[str]:
    """A folder with node.gz, which is removed as Harbor exits. A higher level takes far longer, and saves little."""
    folder = tempfile.TemporaryDirectory(prefix="pi-headless-")
    with binary.open("rb") as source, gzip.open(Path(folder.name, "node.gz"), "wb", compresslevel=1) as target:
        shutil.copyfileobj(source, target)
    return folder


def _compress_once(binary: Path) -> Path:
    with _compressing:
        return Path(_compressed(binary).name, "node.gz")


async def _upload_node(agent: BaseInstalledAgent, environment: BaseEnvironment, binary: Path) -> str | None:
    """Returns why it does not run there, or None if it does."""
    try:
        # Node is over 100 MB, and some environments give an upload only a minute.
        if (await environment.exec("command -v gzip", user="root")).return_code == 0:
            await environment.upload_file(await asyncio.to_thread(_compress_once, binary), f"{UPLOADED_NODE}.gz")
            await agent.exec_as_root(environment, f"gzip -df {UPLOADED_NODE}.gz")
        else:
            await environment.upload_file(binary, UPLOADED_NODE)
    except Exception as error:
        await environment.exec(f"rm -f {UPLOADED_NODE} {UPLOADED_NODE}.gz", user="root")
        why = " ".join(f"{type(error).__name__}: {error}".split())
        raise NodeUnavailableError(f"it could not be uploaded ({why})") from error
    await agent.exec_as_root(environment, f"chmod 755 {UPLOADED_NODE}")
    result = await environment.exec(f"{UPLOADED_NODE} -e {_PRINT_PATH_IF_USABLE}")
    return None if result.return_code == 0 else result.stderr or result.stdout or f"exit {result.return_code}"


async def _given_node(agent: BaseInstalledAgent, environment: BaseEnvironment, binary: Path) -> str | None:
    try:
        fault = await _upload_node(agent, environment, binary)
    except NodeUnavailableError as error:
        agent.logger.warning("Taking another Node than node_binary: %s. Put that one in the image.", error)
        return None
    if fault:
        needs = f"Node {OLDEST_NODE} or newer, built for the image's processor and C library"
        raise setup_error(f"node_binary {binary} must be {needs}.", fault)
    return UPLOADED_NODE


async def _find_node(environment: BaseEnvironment) -> str | None:
    probe = f"node -e {_PRINT_PATH_IF_USABLE} 2>/dev/null"
    result = await environment.exec(f"{probe} || {{ . ~/.nvm/nvm.sh && {probe}; }}")
    return result.stdout.strip().splitlines()[-1] if result.return_code == 0 and result.stdout else None


async def _supply_node(agent: BaseInstalledAgent, environment: BaseEnvironment, mirror: str | None) -> str:
    try:
        return await _official_node(agent, environment, mirror)
    except ChecksumError as error:
        raise setup_error(
            f"Node was refused: {error}. Check NODEJS_ORG_MIRROR, or pass --ak node_binary=FILE."
        ) from None
    except NodeUnavailableError as error:
        agent.logger.warning("Installing Node in the image, and not uploading the official build: %s.", error)
        return await _install_node(agent, environment, why_not_official=str(error))


async def _official_node(agent: BaseInstalledAgent, environment: BaseEnvironment, mirror: str | None) -> str:
    if "musl" in ((await environment.exec("ldd --version 2>&1")).stdout or ""):
        raise NodeUnavailableError("it needs glibc, and the image has musl")
    machine = (await agent.exec_as_root(environment, "uname -m")).stdout.split()[-1]
    if fault := await _upload_node(agent, environment, await official_node(machine, mirror)):
        await agent.exec_as_root(environment, f"rm {UPLOADED_NODE}")
        raise NodeUnavailableError(f"it does not run in the image ({' '.join(fault.split())})")
    return UPLOADED_NODE


async def _install_node(agent: BaseInstalledAgent, environment: BaseEnvironment, why_not_official: str) -> str:
    advice = (
        f"Node could not be installed. Set NODEJS_ORG_MIRROR, pass --ak node_binary=FILE, or use an image with Node "
        f"{OLDEST_NODE} or newer. As for the official build, {why_not_official}."
    )
    try:
        # nvm's builds need glibc, so Alpine gets its own.
        if (await environment.exec("command -v apk", user="root")).return_code == 0:
            await agent.exec_as_root(environment, "apk add --no-cache nodejs")
        else:
            await agent.ensure_system_dependencies(environment, ("curl",))
            await agent.exec_as_agent(environment, nvm_node_install_snippet())
    except RuntimeError as error:
        # The class is kept, since Harbor retries by it.
        raise setup_error(advice, error, type(error)) from error
    if node := await _find_node(environment):
        return node
    raise setup_error(advice, "The Node that was installed is too old or does not run.")
