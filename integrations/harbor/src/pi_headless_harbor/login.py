"""Gives commands the variables of the image's login shell, which Terminus 2 runs them in.

They go into a file that BASH_ENV names. So each command's bash reads them, and the runner itself stays as the job set
it up, whatever proxy or NODE_OPTIONS a profile sets.
"""

import shlex
import uuid
from pathlib import Path

from harbor.agents.installed.base import BaseInstalledAgent
from harbor.environments.base import BaseEnvironment

from pi_headless_harbor.install import FOLDER

SCRIPT = Path(__file__).with_name("login.sh")
# conda and nvm take a second or two.
PATIENCE_SEC = 15


async def read_login_environment(agent: BaseInstalledAgent, environment: BaseEnvironment, kept: set[str]) -> str | None:
    """Returns the file, or None where there is nothing to add. The variables in `kept` keep their values."""
    folder = f"{FOLDER}/login-{uuid.uuid4().hex}"
    await agent.exec_as_root(environment, f"mkdir -p {folder} && chmod 1777 {folder}")
    arguments = (f"{folder}/env.sh", str(PATIENCE_SEC), *sorted(kept))
    result = await environment.exec(shlex.join(["bash", "-c", SCRIPT.read_text(), "login", *arguments]))
    if result.return_code != 0:
        agent.logger.warning(
            "The image's login shell failed or took over %d s, so commands run without its variables. "
            "Mend its profile, or pass --ak login_env=false.",
            PATIENCE_SEC,
        )
        return None
    _, found, names = (result.stdout or "").rpartition("changed: ")
    if found:
        agent.logger.debug("From the image's login shell, commands get: %s", names.strip())
    return arguments[0] if found else None
