"""The shell commands that start and stop one run. They need only POSIX tools, as BusyBox has them."""

import shlex
from dataclasses import dataclass

# The runner stops within 2 s of SIGTERM. After this long it is stuck, and is killed.
GRACE_SEC = 5
# Enough for a stack trace.
LAST_LINES = 30


@dataclass(frozen=True)
class RemoteRun:
    folder: str
    """Holds this run's files, and is writable by the agent's user."""

    def start_command(self, argv: list[str], stdin: str, transcript: str) -> str:
        """Output goes straight to the file, so that it outlives the connection. A failure prints its last words."""
        # `stop` is looked for after the pid is written: a cancellation that comes first is seen by one side.
        become_runner = f'echo $$ >{self.folder}/pid && [ ! -e {self.folder}/stop ] && exec "$@"'
        log = shlex.quote(transcript)
        last_words = f"""grep -a -e '^[^{{]' -e '^{{"type":"agent_settled"' {log} | tail -n {LAST_LINES}"""
        return (
            f"{shlex.join(['sh', '-c', become_runner, 'sh', *argv])} <{shlex.quote(stdin)} >{log} 2>&1; status=$?; "
            f"rm -f {self.folder}/pid; [ $status = 0 ] || {last_words}; exit $status"
        )

    def stop_command(self) -> str:
        """Returns once the runner is gone. Its commands lead process groups of their own."""
        return f"""
            touch {self.folder}/stop
            pid=$(cat {self.folder}/pid) && kill -TERM "$pid" || exit 0
            for _ in $(seq {GRACE_SEC * 10}); do kill -0 "$pid" || exit 0; sleep 0.1; done
            children=$(grep -ls "^PPid:[[:space:]]*$pid$" /proc/[0-9]*/status | cut -d/ -f3)
            kill -KILL "$pid"
            for child in $children; do kill -KILL "-$child"; done
            exit 0
        """
