"""The shell commands that start and stop one run. They need only POSIX tools, as BusyBox has them."""

import shlex
from dataclasses import dataclass

# The runner stops within 2 s of SIGTERM. After this long it is stuck, and is killed.
GRACE_SEC = 5
# Enough for a stack trace.
LAST_LINES = 30
# Ends the output where the runner exited by itself before its first event, as after a wrong command line.
NEVER_BEGAN = "The run never began."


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
        # grep's 1 means that the file is there. The model may have deleted it, or killed the runner.
        unbegun = f"""grep -aq '{{"type":"' {log}; [ $? = 1 ] && [ $status -lt 128 ] && echo {NEVER_BEGAN}"""
        return (
            f"{shlex.join(['sh', '-c', become_runner, 'sh', *argv])} <{shlex.quote(stdin)} >{log} 2>&1; status=$?; "
            f"rm -f {self.folder}/pid; [ $status = 0 ] || {{ {last_words}; {unbegun}; }}; exit $status"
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
