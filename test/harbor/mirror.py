"""A mirror of nodejs.org/dist on loopback. The Node that runs the tests stands in it under the official name."""

import hashlib
import io
import platform
import tarfile
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from jobs import NODE
from pi_headless_harbor.node_download import NODE_VERSION

BUILD = f"node-{NODE_VERSION}-linux-{ {'x86_64': 'x64', 'aarch64': 'arm64'}[platform.machine()] }"
ARCHIVE = f"/{NODE_VERSION}/{BUILD}.tar.gz"
CHECKSUMS = f"/{NODE_VERSION}/SHASUMS256.txt"


@cache
def archive_of(binary):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=0) as tar:
        tar.add(binary, f"{BUILD}/bin/node")
    return packed.getvalue()


@contextmanager
def mirror(binary=NODE, checksum=None):
    """Yields its address, and the list of the paths that were asked for."""
    archive, asked = archive_of(binary), []
    listed = {f"{BUILD}.tar.xz": "0" * 64, f"{BUILD}.tar.gz": checksum or hashlib.sha256(archive).hexdigest()}
    files = {ARCHIVE: archive, CHECKSUMS: "".join(f"{digest}  {name}\n" for name, digest in listed.items()).encode()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = files.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()
