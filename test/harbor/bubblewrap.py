"""A Harbor environment that needs no container engine.

Each trial gets a root folder, processes and a network of its own. The host's /usr, read-only, stands in for the
Dockerfile's base image, unless that is a bare Debian. The only way out is one port that leads to the model on the
host's loopback.
"""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import debian
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities
from harbor.environments.options import EnvironmentOptions

# Off PATH, as in a slim image. A test that wants one mounts it into /usr/local/bin.
LEFT_OUT = {"node", "nodejs", "npm", "npx", "stdbuf", "apt-get", "dnf", "yum", "apk"}
# Enough for root to own the trial's files and processes, and too little to remount anything.
CAPABILITIES = "-all,+chown,+dac_override,+fowner,+kill,+setuid,+setgid"
IS_ROOT = os.geteuid() == 0


class BubblewrapOptions(EnvironmentOptions):
    model_port: int
    # In bytes. It stands in for a slow link with a time limit, as E2B's SDK has.
    largest_upload: int | None = None


class Bubblewrap(BaseEnvironment):
    options_model = BubblewrapOptions

    @staticmethod
    def type():
        return "bubblewrap"

    @property
    def capabilities(self):
        # For a task with no network, Harbor asks for an allowlist that holds the model's address.
        return EnvironmentCapabilities(
            disable_internet=True, network_allowlist=True, network_allowlist_ipv4_addresses=True
        )

    def _validate_definition(self):
        self._dockerfile = (self.environment_dir / "Dockerfile").read_text()

    async def start(self, force_build):
        self._folder = Path(tempfile.mkdtemp(prefix="harbor-trial-"))
        self._root = self._folder / "root"
        self._workdir = "/"
        self._variables = {"PATH": "/usr/local/bin:/bin"}
        self._daemons = []
        self._lay_out_root()
        await self._start_namespaces()
        await self._forward_model_port()
        await self._follow_dockerfile()

    async def stop(self, delete):
        for daemon in self._daemons:
            os.killpg(daemon.pid, signal.SIGKILL)
            await daemon.wait()
        shutil.rmtree(self._folder)

    def _lay_out_root(self):
        (self._root / "local/bin").mkdir(parents=True)
        for name in ("tmp", "logs/agent", "logs/verifier", "logs/artifacts"):
            (self._root / name).mkdir(parents=True)
            (self._root / name).chmod(0o1777)
        is_debian = f"FROM {debian.IMAGE}" in self._dockerfile
        self._base = debian.DEBIAN_ROOT if is_debian else Path("/")
        if is_debian:
            subprocess.run(
                ["cp", "-a", *(it for it in self._base.iterdir() if it.name != "usr"), self._root], check=True
            )
        else:
            self._borrow_the_hosts_programs()

    def _borrow_the_hosts_programs(self):
        for name in ("bin", "etc", "root"):
            (self._root / name).mkdir()
        for name in ("lib", "lib64"):
            (self._root / name).symlink_to(f"usr/{name}")
        for program in Path("/usr/bin").iterdir():
            if program.name not in LEFT_OUT:
                (self._root / "bin" / program.name).symlink_to(program)
        (self._root / "etc/passwd").write_text("root:x:0:0::/root:/bin/bash\n")
        (self._root / "etc/hosts").write_text("127.0.0.1 localhost\n")

    async def _start_daemon(self, *command, **options):
        daemon = await asyncio.create_subprocess_exec(*command, start_new_session=True, **options)
        self._daemons.append(daemon)
        return daemon

    async def _start_namespaces(self):
        mounts = [part for mount in self._host_mounts for part in ("--ro-bind", mount["source"], mount["target"])]
        daemon = await self._start_daemon(
            *("bwrap", "--die-with-parent", "--unshare-pid", "--unshare-net", "--json-status-fd", "1"),
            *(() if IS_ROOT else ("--unshare-user", "--uid", "0", "--gid", "0")),
            *("--bind", self._root, "/", "--ro-bind", self._base / "usr", "/usr"),
            *("--bind", self._root / "local", "/usr/local", "--proc", "/proc", "--dev", "/dev"),
            *("--ro-bind-try", self._base / "etc/alternatives", "/etc/alternatives"),
            *mounts,
            *("/usr/bin/sh", "-c", "echo ready >&2; exec /usr/bin/sleep infinity"),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        if (line := await daemon.stderr.readline()) != b"ready\n":
            raise RuntimeError(f"bubblewrap did not start: {line.decode()}")
        pid = json.loads(await daemon.stdout.readline())["child-pid"]
        as_owner = () if IS_ROOT else ("--user", "--preserve-credentials")
        self._enter = (shutil.which("nsenter"), "--target", str(pid), *as_owner, "--net")

    async def _forward_model_port(self):
        """A socket file is the one thing that both networks can see."""
        port, socket = self.options.model_port, self._folder / "model.sock"
        outside = ("socat", "-dd", f"UNIX-LISTEN:{socket},fork", f"TCP:127.0.0.1:{port}")
        inside = (*self._enter, "socat", "-dd", f"TCP4-LISTEN:{port},bind=127.0.0.1,fork", f"UNIX-CONNECT:{socket}")
        for number, command in enumerate((outside, inside)):
            log = self._folder / f"socat-{number}.log"
            with log.open("w") as stderr:
                daemon = await self._start_daemon(*command, stderr=stderr)
            while "listening on" not in log.read_text():
                if daemon.returncode is not None:
                    raise RuntimeError(f"socat did not start: {log.read_text()}")
                await asyncio.sleep(0.02)

    async def _follow_dockerfile(self):
        for line in self._dockerfile.splitlines():
            match line.split(maxsplit=1):
                case [] | ["FROM" | "#", _]:
                    pass
                case ["WORKDIR", folder]:
                    self._on_host(folder).mkdir(parents=True, exist_ok=True)
                    self._workdir = folder
                case ["ENV", setting]:
                    self._variables.update([setting.split("=", 1)])
                case ["COPY", paths]:
                    source, target = paths.split()
                    await self.upload_file(self.environment_dir / source, target)
                case ["RUN", command]:
                    if (result := await self.exec(command)).return_code != 0:
                        raise RuntimeError(f"{line}: {result.stderr}")
                case _:
                    raise ValueError(f"This environment cannot follow: {line}")

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        """As with `docker exec`, cancelling the call does not stop the command."""
        user = self._resolve_user(user)
        uid = 0 if user in (None, "root") else int(user)
        process = await asyncio.create_subprocess_exec(
            *(*self._enter, "--mount", "--pid", "--root", "/usr/bin/setpriv", f"--bounding-set={CAPABILITIES}"),
            *((f"--reuid={uid}", f"--regid={uid}", "--clear-groups") if uid else ()),
            *("/usr/bin/env", f"--chdir={cwd or self._workdir}", "bash", "-c", command),
            env={**self._variables, "HOME": "/" if uid else "/root", **(self._merge_env(env) or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        output = await asyncio.wait_for(process.communicate(), timeout_sec)
        stdout, stderr = (stream.decode(errors="replace") for stream in output)
        return ExecResult(stdout=stdout, stderr=stderr, return_code=process.returncode)

    def _on_host(self, path):
        return self._root / str(path).lstrip("/")

    async def upload_file(self, source_path, target_path):
        if self.options.largest_upload and Path(source_path).stat().st_size > self.options.largest_upload:
            raise TimeoutError("The write operation timed out")
        shutil.copy(source_path, self._on_host(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._on_host(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._on_host(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._on_host(source_dir), target_dir, dirs_exist_ok=True)
