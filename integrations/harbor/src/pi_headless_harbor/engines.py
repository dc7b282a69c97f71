"""Which of the runner's two pis a job gets."""

import re

from harbor.agents.installed.pi import _PI_PACKAGE_RENAME_VERSION
from packaging.version import InvalidVersion, Version

# As --engine names them.
OLDER = "0.73.1"
NEWER = "latest"

# What follows pi's version in the runner's own.
OWN_VERSION_MARK = "+headless"


def engine_named(name: str) -> str:
    """The engine that a value of --engine stands for."""
    if name != OLDER and not re.fullmatch(r"latest|1(\.(\d+|x)){1,2}", name):
        raise ValueError(f"the engine must be {OLDER}, latest or a 1.x version, and not {name}")
    return OLDER if name == OLDER else NEWER


def engine_of_version(version: str) -> str:
    """The engine from the package that Harbor would install. It takes what is no version for a tag of the newer."""
    try:
        return OLDER if Version(version) < _PI_PACKAGE_RENAME_VERSION else NEWER
    except InvalidVersion:
        return NEWER
