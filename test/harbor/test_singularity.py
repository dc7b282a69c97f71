"""The three tasks in Harbor's own Singularity environment, on the real Apptainer.

The image is a skeleton that borrows the host's programs read-only, since no registry may be needed.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from jobs import DONE, NODE, ROOT, TASKS, bash, counted, run_job

APPTAINER = ROOT / ".cache/harbor/apptainer"
BORROWED = {
    **{str(folder): folder for folder in Path("/usr").iterdir() if folder.is_dir() and folder.name != "local"},
    "/etc/alternatives": "/etc/alternatives",
    # Harbor's bootstrap looks here for a Python with FastAPI, and otherwise downloads one.
    "/opt/harbor-server": Path(sys.prefix).resolve(),
    "/usr/local/bin/node": NODE,
}

# Apptainer is made for ordinary users. It gives root no --fakeroot unless /etc/subuid lists it.
ORDINARY_USER = 65534 if os.geteuid() == 0 else None


@pytest.fixture
def tmp_path():
    """pytest's own is closed to other users."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture
def staging():
    """For Harbor's uploads. fakeroot takes a file for a folder that once had its inode, and tmpfs reuses none."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        Path(folder).chmod(0o1777)
        yield folder


def build_image(folder, env):
    root = folder / "root"
    for name in ("app", "root", "tmp", "usr/local/bin", "etc"):
        (root / name).mkdir(parents=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/bash\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    # Harbor becomes root with su.
    (root / "etc/pam.d").mkdir()
    (root / "etc/pam.d/su").write_text(
        "".join(f"{it} sufficient pam_permit.so\n" for it in ("auth", "account", "session"))
    )
    # Harbor demands the suffix. A folder needs no /dev/fuse, which an ordinary user may lack.
    build = ["singularity", "--silent", "build", "--sandbox", folder / "image.sif", root]
    subprocess.run(build, env={**env, "HOME": folder}, check=True)
    for path in (folder / "image.sif", *(folder / "image.sif").rglob("*")):
        os.lchown(path, ORDINARY_USER or -1, ORDINARY_USER or -1)
    return folder / "image.sif"


def for_singularity(task, image):
    """It builds no Dockerfile, and runs files/setup.sh in its place."""
    files = shutil.copytree(task / "environment", task / "files").rename(task / "environment/files")
    steps = [line.split(maxsplit=1) for line in (files / "Dockerfile").read_text().splitlines()]
    commands = {"COPY": "cp $HARBOR_STAGING/{}\n", "RUN": "{}\n"}
    (files / "setup.sh").write_text("".join(commands.get(word, "").format(rest) for word, rest in steps))
    with (task / "task.toml").open("a") as config:
        config.write(f'\n[environment]\ndocker_image = "{image}"\n')


def test_the_three_tasks_pass_with_the_servers_totals(scripted, tmp_path, staging):
    subprocess.run(["bash", ROOT / "scripts/conda.sh", APPTAINER, "apptainer"], check=True)
    env = {"PATH": f"{APPTAINER / 'bin'}:{os.environ['PATH']}"}
    image = build_image(tmp_path, env)
    tasks = shutil.copytree(TASKS, tmp_path / "tasks")
    # A container shares the host's network.
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    for path in (tasks / "live-server").rglob("*.*"):
        path.write_text(path.read_text().replace("8080", str(port)))
    for task in tasks.iterdir():
        for_singularity(task, image)
    start = bash(f"node server.cjs & curl -s --retry 20 --retry-delay 1 --retry-connrefused 127.0.0.1:{port}/ping")
    server = scripted({"/app/server.cjs": [start, bash("ps -ww -o args= -C timeout"), DONE]}, window=16_384)
    env["TMPDIR"] = staging
    env["APPTAINER_BIND"] = ",".join(f"{source}:{target}:ro" for target, source in BORROWED.items())

    job = run_job("singularity", tasks, server, "--env", "singularity", image={}, env=env, uid=ORDINARY_USER)

    assert [(trial.reward, trial.error) for trial in job.trials] == [(1, None)] * 3
    # Without a limit of its own, the run would be cut off after 600 s.
    assert server.requests("timeout --signal=TERM 2592000 ")
    logs = job.by_task["log-dates"]
    assert logs.result["config"]["environment"]["type"] == "singularity"
    assert logs.of("context_pruned")
    answered = [request for request in server.requests("one FATAL line") if not request["overflowed"]]
    assert logs.tokens == counted(answered)
