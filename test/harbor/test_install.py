"""Installing into images with no network, npm or stdbuf."""

import os
import subprocess

import pytest
from jobs import BUILT, DONE, NODE, bash, report_on, run_job, write_task
from mirror import mirror

VERSION = subprocess.check_output([NODE, BUILT, "--engine", "latest", "--version"], text=True).strip()
NODE_OFF_PATH = {"/opt/node": NODE}


@pytest.fixture
def server(scripted):
    return scripted({"": [bash("touch done"), DONE]})


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "task", "Make the file.", "[ -f done ]")


@pytest.fixture
def program(tmp_path):
    def write(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    return write


def test_node_binary_serves_an_image_without_node_and_stays_off_its_path(server, tmp_path):
    lacks_tools = " && ".join(f"! command -v {name}" for name in ("node", "npm", "stdbuf"))
    no_network = '[environment]\nnetwork_mode = "no-network"'
    task = write_task(tmp_path, "Make the file.", f"[ -f done ] && {lacks_tools}", more=no_network)
    slow_link = ("--ek", f"largest_upload={NODE.stat().st_size // 2}")

    trial = run_job("node-binary", task, server, *slow_link, image={}, node_binary=NODE).only

    assert trial.reward == 1
    assert (trial.result["agent_info"]["name"], trial.result["agent_info"]["version"]) == ("pi-headless", VERSION)


def test_a_node_binary_that_does_not_run_there_is_named(server, task, tmp_path):
    (tmp_path / "node").write_bytes(b"\xcf\xfa\xed\xfe" + bytes(100))

    trial = run_job("node-binary-foreign", task, server, node_binary=tmp_path / "node").only

    assert "built for the image's processor and C library" in trial.error["exception_message"]


def test_alpines_package_manager_supplies_node(server, task, program):
    stand_in = program("apk", '[ "$*" = "add --no-cache nodejs" ] && ln -s /opt/node /usr/local/bin/node')
    musl = program("ldd", "echo 'musl libc (x86_64)' >&2; exit 1")
    image = {**NODE_OFF_PATH, "/usr/local/bin/apk": stand_in, "/usr/local/bin/ldd": musl}

    job = run_job("node-from-apk", task, server, image=image)

    assert job.rewards == [1]
    assert "the image has musl" in job.output


def test_a_node_that_is_too_slow_to_upload_gives_way_to_the_next(server, task, program, tmp_path):
    limit = BUILT.stat().st_size
    (tmp_path / "large").write_bytes(os.urandom(limit + 1))
    image = {**NODE_OFF_PATH, "/usr/local/bin/apk": program("apk", "ln -s /opt/node /usr/local/bin/node")}

    with mirror(tmp_path / "large") as (url, _):
        setting = {"image": image, "env": {"NODEJS_ORG_MIRROR": url}, "node_binary": tmp_path / "large"}
        job = run_job("slow-upload", task, server, "--ek", f"largest_upload={limit}", **setting)

    assert job.rewards == [1]
    assert "Taking another Node than node_binary: it could not be uploaded (TimeoutError" in job.output
    assert "not uploading the official build: it could not be uploaded (TimeoutError" in job.output


def test_nvm_supplies_node_where_the_images_own_is_too_old_and_the_host_cannot_download(server, task, program):
    pretend = """Object.defineProperty(process.versions, "node", { value: "18.19.0" });"""
    nvm = program("nvm.sh", "PATH=$HOME/.nvm/bin:$PATH; nvm() { ln -sf /opt/node ~/.nvm/bin/node; }; npm() { :; }")
    stand_ins = {
        "/usr/local/bin/node": program("node", f"""exec /opt/node -e '{pretend}'"$2" """),
        "/usr/local/bin/curl": program("curl", "echo 'mkdir -p ~/.nvm/bin; cp /opt/nvm.sh ~/.nvm'"),
        "/opt/nvm.sh": nvm,
    }

    trial = run_job("node-from-nvm", task, server, image={**NODE_OFF_PATH, **stand_ins}).only

    assert trial.reward == 1
    assert "nvm install" in trial.read("trial.log")


def test_with_neither_node_nor_a_network_the_error_says_what_to_do(server, task, program):
    offline = program("curl", "echo 'curl: (6) Could not resolve host' >&2; exit 6")

    trial = run_job("node-missing", task, server, image={"/usr/local/bin/curl": offline}).only

    assert trial.error["exception_type"] == "NetworkConnectionError"
    assert not trial.result["reward_valid"]
    cause = report_on(trial.folder)["trials"][0]["cause"]
    assert "--ak node_binary=FILE" in cause
    assert "the site answered 404" in cause


def test_another_bundle_is_uploaded_and_must_be_the_version_asked_for(server, task, tmp_path):
    (tmp_path / "other.cjs").write_text('console.log("0.73.1+headless.9.9.9")')

    trial = run_job("other-bundle", task, server, bundle=tmp_path / "other.cjs", version=VERSION).only

    assert "the file is 0.73.1+headless.9.9.9" in trial.error["exception_message"]


def test_skip_install_runs_the_copy_in_the_image(server, task):
    image = {"/usr/local/bin/node": NODE, "/usr/local/bin/pi-headless": BUILT}

    assert run_job("skip-install", task, server, image=image, skip_install=True).rewards == [1]
