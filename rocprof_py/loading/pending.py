"""Runs whose files are not written yet.

While a run lasts, a hidden note lies where its files will be. Whoever is to write them holds a lock on it,
and adds a line once the program has ended. A reader waits for a note with that line, and warns of any other.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from rocprof_py.console import say

SUFFIX = ".rocprof-py-pending"
NAME = re.compile(rf"\..*{re.escape(SUFFIX)}")
ENDED = "ended"
_REACTION_SECONDS = 0.2
"""How long the process that watches a profiler may take to notice that it was killed."""
_LONGEST_NOTE = 1 << 14


class Note(NamedTuple):
    path: Path
    descriptor: int

    def add(self, line: str) -> None:
        with contextlib.suppress(OSError):
            os.write(self.descriptor, os.fsencode(f"{line}\n"))


@contextlib.contextmanager
def announced(base: Path) -> Iterator[Note | None]:
    """Leave a note for this name, unless a run that is still going has one."""
    path = base.absolute().with_name(f".{base.name}{SUFFIX}")
    with contextlib.ExitStack() as stack:
        note = None
        with contextlib.suppress(OSError):
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o666)
            stack.callback(os.close, descriptor)
            if _lock(descriptor, exclusive=True, wait=False):
                os.truncate(descriptor, 0)
                stack.callback(withdraw, path)
                note = Note(path, descriptor)
        yield note


def withdraw(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def notes_in(directory: str) -> list[Path]:
    """`directory` is a glob."""
    return [Path(path) for path in sorted(glob.glob(os.path.join(directory, f".*{SUFFIX}")))]


def run_name(note: Path) -> str:
    return note.name[1:].removesuffix(SUFFIX)


def wait_for_ended(notes: Iterable[Path]) -> None:
    for note in notes:
        if _lines(note)[-1:] == [ENDED]:
            with contextlib.suppress(OSError), note.open("rb") as file:
                if not _lock(file.fileno(), exclusive=False, wait=False):
                    say(f"waiting for the files of {note.with_name(run_name(note))} to be written")
                    _lock(file.fileno(), exclusive=False, wait=True)


def settle(notes: list[Path]) -> list[str]:
    """Wait for the runs that have ended, and return a warning for each of the others."""
    if notes:
        time.sleep(_REACTION_SECONDS)
    wait_for_ended(notes)
    return [
        f"the run {note.with_name(run_name(note))} has not written its files, so any of that name are older. "
        f"If it was killed, convert it on its own machine with `{lines[0]}`, or delete {note}"
        for note in notes
        if (lines := _lines(note))
    ]


def _lines(note: Path) -> list[str]:
    with contextlib.suppress(OSError):
        if note.is_file():
            with note.open(errors="replace") as file:
                return file.read(_LONGEST_NOTE).splitlines()
    return []


def _lock(descriptor: int, *, exclusive: bool, wait: bool) -> bool:
    """False if another process stands in the way, which none does where there are no locks."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(
                descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | (0 if wait else fcntl.LOCK_NB)
            )
        except OSError as error:
            return not isinstance(error, BlockingIOError)
    return True
