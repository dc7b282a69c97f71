"""Uploads pi extensions under their own names: files, folders, and npm packages that the host fetches."""

import asyncio
import json
import shutil
import tempfile
from pathlib import Path

from harbor.agents.installed.base import BaseInstalledAgent
from harbor.environments.base import BaseEnvironment

from pi_headless_harbor.install import FOLDER, setup_error
from pi_headless_harbor.node_download import BUILDS

NPM = "npm:"
# pi supplies the peers. An install script would run on the host, and build for it.
NPM_FLAGS = ("--legacy-peer-deps", "--ignore-scripts", "--no-audit", "--no-fund", "--no-bin-links", "--os=linux")
_PRINT_PLATFORM = "uname -m; if ls /lib/ld-musl-* >/dev/null 2>&1; then echo musl; else echo glibc; fi"

# By the arguments of `npm install`. Each folder is removed as Harbor exits.
_fetched: dict[tuple[str, ...], asyncio.Task[tempfile.TemporaryDirectory[str]]] = {}


def extension_source(source: str | Path) -> str:
    """Checks an entry of the option, before the job starts."""
    text = str(source).strip()
    if text.startswith(NPM):
        if not text.removeprefix(NPM) or text.startswith(f"{NPM}-"):
            raise ValueError(f"{text} names no package")
        if not shutil.which("npm"):
            raise ValueError(f"{text} needs npm on the host")
        return text
    if not text or not (path := Path(text).expanduser()).exists():
        raise ValueError(f"{text!r} is not a file, a folder or npm:PACKAGE")
    return str(path.absolute())


async def upload_extensions(agent: BaseInstalledAgent, environment: BaseEnvironment, sources: list[str]) -> list[str]:
    """Returns their paths in the environment."""
    paths = []
    for number, source in enumerate(sources):
        folder = f"{FOLDER}/extensions/{number}"
        await agent.exec_as_root(environment, f"mkdir -p {folder}")
        if source.startswith(NPM):
            project = await _fetch_once(source.removeprefix(NPM), environment)
            (name,) = json.loads((project / "package.json").read_text())["dependencies"]
            await environment.upload_dir(project, folder)
            paths.append(f"{folder}/node_modules/{name}")
        else:
            path = Path(source)
            paths.append(f"{folder}/{path.resolve().name if path.is_dir() else path.name}")
            await (environment.upload_dir if path.is_dir() else environment.upload_file)(path.resolve(), paths[-1])
    if paths:
        await agent.exec_as_root(environment, f"chmod -R a+rX {FOLDER}/extensions")
    return paths


async def _fetch_once(spec: str, environment: BaseEnvironment) -> Path:
    """The trials of a job share one install, and so one version."""
    machine, libc = ((await environment.exec(_PRINT_PLATFORM)).stdout or "").split()[-2:]
    arguments = (spec, f"--cpu={BUILDS.get(machine, machine)}", f"--libc={libc}")
    if arguments not in _fetched:
        _fetched[arguments] = asyncio.create_task(_fetch(arguments))
    # One trial's time-out must not end the install for the others.
    return Path((await asyncio.shield(_fetched[arguments])).name)


async def _fetch(arguments: tuple[str, ...]) -> tempfile.TemporaryDirectory[str]:
    project = tempfile.TemporaryDirectory(prefix="pi-headless-")
    npm = await asyncio.create_subprocess_exec(
        *("npm", "install", "--prefix", project.name, "--no-package-lock", *NPM_FLAGS, *arguments),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    _, errors = await npm.communicate()
    if npm.returncode:
        # A later trial tries again.
        del _fetched[arguments]
        raise setup_error(f"The host could not fetch npm:{arguments[0]}.", errors.decode(errors="replace"))
    # It names the host's registry, whose address may hold a password.
    Path(project.name, "node_modules/.package-lock.json").unlink(missing_ok=True)
    return project
