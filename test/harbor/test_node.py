"""Images with no Node: the host downloads the official build, and uploads it."""

import asyncio
import multiprocessing
from datetime import datetime

import debian
import pytest
from jobs import DONE, report_on, run_job, write_task
from mirror import ARCHIVE, BUILD, CHECKSUMS, mirror
from pi_headless_harbor import node_download

NO_NETWORK = '[environment]\nnetwork_mode = "no-network"'
# Whatever changed since the image was built, outside the folders of the task, of Harbor and of the agent.
OWN_FOLDERS = r"/\(app\|logs\|tests\|tmp\|installed-agent\)"
CHANGES = f"find / -xdev -mindepth 1 -regex '{OWN_FOLDERS}' -prune -o -cnewer /built -print"


def debian_task(folder, uid):
    saw = f'[ "$(cat seen)" = {uid} ]'
    nothing_changed = f'[ -z "$({CHANGES} | tee /logs/verifier/changes)" ]'
    check = f"grep -q bookworm /etc/os-release && {saw} && {nothing_changed}"
    agent = f"timeout_sec = 300\nuser = {uid}"
    return write_task(folder, "Look around.", check, agent, NO_NETWORK, "RUN touch /built\n", debian.IMAGE)


def set_up_seconds(trial):
    began, ended = (datetime.fromisoformat(trial.result["agent_setup"][end]) for end in ("started_at", "finished_at"))
    return (ended - began).total_seconds()


@pytest.mark.skipif(not debian.CAN_BOOTSTRAP, reason="needs debootstrap, and root to run it")
def test_eight_trials_in_a_bare_debian_download_node_once_and_a_later_job_not_at_all(scripted, tmp_path):
    debian.bootstrap()
    for number in range(8):
        debian_task(tmp_path / f"tasks/{number}", uid=1234 * (number % 2))
    server = scripted()

    with mirror() as (url, asked):
        host = {"HOME": str(tmp_path), "NODEJS_ORG_MIRROR": f"{url}/"}
        cold = run_job("debian-cold", tmp_path / "tasks", server, "--n-concurrent", 8, image={}, env=host)
        warm = run_job("debian-warm", tmp_path / "tasks/1", server, image={}, env=host)

    assert [(trial.reward, trial.error) for trial in cold.trials + warm.trials] == [(1, None)] * 9
    assert asked == [CHECKSUMS, ARCHIVE]
    spans = [trial.result["agent_setup"] for trial in cold.trials]
    assert max(span["started_at"] for span in spans) < min(span["finished_at"] for span in spans)
    print(f"set-up from a warm cache: {set_up_seconds(warm.only):.1f} s")


def test_a_wrong_checksum_is_refused_with_advice_that_the_report_shows(scripted, tmp_path):
    server = scripted({"": [DONE]})

    with mirror(checksum="f" * 64) as (url, _):
        host = {"HOME": str(tmp_path), "NODEJS_ORG_MIRROR": url}
        trial = run_job("wrong-checksum", write_task(tmp_path / "task", "Anything."), server, image={}, env=host).only

    row = report_on(trial.folder)["trials"][0]
    assert row["ending"] == "runner error"
    assert "does not have the checksum that SHASUMS256.txt lists. Check NODEJS_ORG_MIRROR" in row["cause"]
    assert [path.name for path in (tmp_path / ".cache/harbor/pi-headless").iterdir() if path.stat().st_size] == []
    assert "nvm install" not in trial.read("trial.log")
    assert server.requests() == []


@pytest.fixture
def small_node(tmp_path, monkeypatch):
    monkeypatch.setattr(node_download, "CACHE", tmp_path / "cache")
    (tmp_path / "node").write_text("a whole Node")
    return tmp_path / "node"


def get_node(url):
    machine = "x86_64" if BUILD.endswith("x64") else "aarch64"
    return asyncio.run(node_download.official_node(machine, url))


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_several_jobs_on_one_host_download_it_once(small_node):
    with mirror(small_node) as (url, asked), multiprocessing.get_context("fork").Pool(4) as jobs:
        assert {node.read_text() for node in jobs.map(get_node, [url] * 4)} == {"a whole Node"}

    assert asked == [CHECKSUMS, ARCHIVE]


def test_a_copy_that_was_damaged_in_the_cache_is_downloaded_again(small_node):
    with mirror(small_node) as (url, _):
        get_node(url).write_text("a who")

        assert get_node(url).read_text() == "a whole Node"


def test_a_mirrors_password_is_not_in_the_error(small_node):
    with mirror(small_node) as (url, _), pytest.raises(node_download.NodeUnavailableError, match="404") as raised:
        get_node(url.replace("//", "//user:hunter2@") + "/elsewhere")

    assert "hunter2" not in str(raised.value)


def test_each_processor_gets_its_own_build(small_node):
    with mirror(small_node) as (url, _), pytest.raises(node_download.NodeUnavailableError, match=r"linux-s390x\.tar"):
        asyncio.run(node_download.official_node("s390x", url))
    with pytest.raises(node_download.NodeUnavailableError, match="no official build for the processor mips"):
        asyncio.run(node_download.official_node("mips", url))
