"""What happens when the profiler is killed, as mpiexec does to every rank once one has failed.

A shell outlives it. That ends the program, and then runs this module to write the files.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from rocprof_py.console import say
from rocprof_py.errors import RocprofError
from rocprof_py.loading import pending
from rocprof_py.profiler.backends.simulator import raw
from rocprof_py.profiler.backends.simulator.raw import RawRun
from rocprof_py.profiler.destination import Destination
from rocprof_py.recording import spool

# Each line of its input is the program's pid, or empty if none runs. Its arguments are a note and a command.
_WATCH = f"""
while read line; do [ "$line" = done ] && exit; pid=$line; done
[ -z "$pid" ] || kill -9 "$pid" 2>/dev/null
[ -z "$1" ] || echo {pending.ENDED} >>"$1"
shift
exec "$@"
"""


class Watch(contextlib.ExitStack):
    """The waiting shell, and the note that tells readers of the files to come."""

    def __init__(self, run: RawRun, destination: Destination | None) -> None:
        super().__init__()
        self._note = self._shell = None
        if destination:
            self._note = self.enter_context(pending.announced(destination.own_name(run.job)))
            if self._note:
                output = f"{os.path.abspath(destination.base)}.csv"
                self._note.add(shlex.join(["rocprof-py", "-o", output, os.fspath(run.directory)]))
        note = os.fspath(self._note.path) if self._note else ""
        task = {
            "directory": os.fspath(run.directory),
            "keep": run.options.data_directory is not None,
            "destination": destination and dataclasses.asdict(destination),
            "note": note,
        }
        command = [sys.executable, "-P", "-m", __name__, json.dumps(task)]
        with contextlib.suppress(OSError):
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _WATCH, "rocprof-py", note, *command],
                bufsize=0,
                stdin=subprocess.PIPE,
                pass_fds=[self._note.descriptor] if self._note else [],
                start_new_session=True,
                env=os.environ
                | {"TERM": "dumb"},  # It works behind the user's prompt, and shows no progress.
            )
            self.callback(self._shell.communicate, b"done\n")

    def running(self, pid: int | None) -> None:
        if self._shell and self._shell.stdin:
            with contextlib.suppress(OSError):
                self._shell.stdin.write(f"{pid or ''}\n".encode())

    def ended(self) -> None:
        if self._note:
            self._note.add(pending.ENDED)


def _rescue(directory: str, keep: bool, destination: dict[str, object] | None, note: str) -> None:
    for passed in Path(directory).glob("pass*"):
        _end_writers(passed)
    if destination and raw.is_raw_directory(directory):
        Destination(**destination).write(RawRun.load(Path(directory)))  # type: ignore[arg-type]
    if not keep:
        shutil.rmtree(directory, ignore_errors=True)
    if note:
        pending.withdraw(Path(note))


def _end_writers(directory: Path) -> None:
    """The program may have started the processes that use the GPU. A pid alone could be another's by now."""
    mark = os.fsencode(f"{spool.ENVIRONMENT_VARIABLE}={directory}")
    for writer in spool.processes(directory):
        with contextlib.suppress(OSError):
            if mark in Path(f"/proc/{writer.pid}/environ").read_bytes().split(b"\0"):
                os.kill(writer.pid, signal.SIGKILL)


if __name__ == "__main__":
    try:
        _rescue(**json.loads(sys.argv[1]))
    except RocprofError as error:
        say(f"error: {error}")
        sys.exit(1)
