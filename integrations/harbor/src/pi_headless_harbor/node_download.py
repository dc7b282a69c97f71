"""Gets the official Node for an image's processor, once, into a cache on the host."""

import asyncio
import hashlib
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import IO

import httpx
from filelock import AsyncFileLock
from harbor.constants import CACHE_DIR

# One release, so that all trials run alike and a warm cache needs no network. Harbor's own Pi agent takes Node 22 too.
NODE_VERSION = "v22.22.0"
OFFICIAL_SITE = "https://nodejs.org/dist"
CHECKSUMS = "SHASUMS256.txt"
CACHE = CACHE_DIR / "pi-headless"
SILENCE_TIMEOUT_SEC = 20

# By `uname -m`.
BUILDS = {"x86_64": "x64", "aarch64": "arm64", "armv7l": "armv7l", "ppc64le": "ppc64le", "s390x": "s390x"}

_under_way: dict[str, asyncio.Task[Path]] = {}


class NodeUnavailableError(Exception):
    """The official build cannot be had, but another way may still work."""


class ChecksumError(Exception):
    """The site served something other than what it lists."""


async def official_node(machine: str, mirror: str | None) -> Path:
    """The trials of a job share one attempt, so that they do not each wait in turn for a site that is down."""
    if machine not in BUILDS:
        raise NodeUnavailableError(f"there is no official build for the processor {machine}")
    name = f"node-{NODE_VERSION}-linux-{BUILDS[machine]}"
    if name not in _under_way:
        _under_way[name] = asyncio.create_task(_cached_node(name, mirror or OFFICIAL_SITE))
        _under_way[name].add_done_callback(lambda _: _under_way.pop(name))
    # One trial's time-out must not end the download for the others.
    return await asyncio.shield(_under_way[name])


async def _cached_node(name: str, site: str) -> Path:
    """The lock is for other jobs on this host."""
    node = CACHE / name
    try:
        CACHE.mkdir(parents=True, exist_ok=True)
        async with AsyncFileLock(CACHE / f"{name}.lock"):
            if not await asyncio.to_thread(_is_whole, node):
                with tempfile.TemporaryFile(dir=CACHE) as archive:
                    await _download(f"{site.rstrip('/')}/{NODE_VERSION}", f"{name}.tar.gz", archive)
                    await asyncio.to_thread(_unpack, archive, node)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, tarfile.TarError) as error:
        raise NodeUnavailableError(f"the host could not get it ({type(error).__name__}: {error})") from None
    return node


async def _download(folder: str, filename: str, archive: IO[bytes]) -> None:
    digest = hashlib.sha256()
    headers = {"Accept-Encoding": "identity"}
    async with httpx.AsyncClient(headers=headers, follow_redirects=True, timeout=SILENCE_TIMEOUT_SEC) as client:
        listing = _served(await client.get(f"{folder}/{CHECKSUMS}"), CHECKSUMS).text
        listed = [row[0] for row in map(str.split, listing.splitlines()) if row[1:] == [filename]]
        if not listed:
            raise NodeUnavailableError(f"the site's {CHECKSUMS} does not list {filename}")
        async with client.stream("GET", f"{folder}/{filename}") as response:
            # Some mirrors label the archive as gzip-encoded. The checksum is of the bytes as they are sent.
            async for chunk in _served(response, filename).aiter_raw():
                digest.update(chunk)
                archive.write(chunk)
    if digest.hexdigest() != listed[0]:
        raise ChecksumError(f"{filename} does not have the checksum that {CHECKSUMS} lists")


def _served(response: httpx.Response, filename: str) -> httpx.Response:
    """httpx's own error would quote the address, which may hold a mirror's password."""
    if not response.is_success:
        raise NodeUnavailableError(f"the site answered {response.status_code} for {NODE_VERSION}/{filename}")
    return response


def _unpack(archive: IO[bytes], node: Path) -> None:
    """The file appears whole or not at all, since another job may be uploading it."""
    archive.seek(0)
    partial = node.with_name(f"{node.name}.partial")
    with tarfile.open(fileobj=archive, mode="r|gz") as tar:
        member = next((entry for entry in tar if entry.name == f"{node.name}/bin/node" and entry.isfile()), None)
        if not (source := member and tar.extractfile(member)):
            raise NodeUnavailableError("the site's archive holds no bin/node")
        with partial.open("wb") as target:
            shutil.copyfileobj(source, target)
    _digest_file(node).write_bytes(_digest_of(partial))
    partial.replace(node)


def _is_whole(node: Path) -> bool:
    return node.is_file() and _digest_file(node).is_file() and _digest_file(node).read_bytes() == _digest_of(node)


def _digest_file(node: Path) -> Path:
    return node.with_name(f"{node.name}.sha256")


def _digest_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()
