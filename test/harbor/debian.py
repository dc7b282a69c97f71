"""A real minimal Debian, as most of Terminal-Bench's images are: no Node and no curl."""

import os
import shutil
import subprocess
from pathlib import Path

IMAGE = "debian:bookworm-slim"
DEBIAN_ROOT = Path(__file__).parents[2] / ".cache/harbor/debian"
CAN_BOOTSTRAP = os.geteuid() == 0 and shutil.which("debootstrap") is not None


def bootstrap():
    if DEBIAN_ROOT.exists():
        return
    partial = DEBIAN_ROOT.with_suffix(".partial")
    subprocess.run(["rm", "-rf", "--one-file-system", partial], check=True)
    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", partial], check=True)
    for unused in ("dev", "var/cache/apt", "var/lib/apt/lists"):
        shutil.rmtree(partial / unused)
    partial.rename(DEBIAN_ROOT)
