"""The line on a terminal that says how far long work has come."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from rocprof_py.console import printable

QUIET_SECONDS = 1.0
"""Work that ends sooner shows nothing."""
REDRAW_SECONDS = 0.1
# Drawn after the cursor, which stays where it was, and without wrapping.
_DRAW = "\x1b7\x1b[?7lrocprof-py: {}\x1b[K\x1b[?7h\x1b8"
_ERASE = "\x1b[K"
_LONGEST_LABEL = 48


def is_terminal() -> bool:
    """Whether standard error is one that can erase a line. Windows's own console sets no `TERM`."""
    return os.isatty(2) and os.environ.get("TERM", "dumb" if os.name == "nt" else "") != "dumb"


def draw(text: str) -> None:
    _write(_DRAW.format(printable(text)))


def erase() -> None:
    _write(_ERASE)


def _write(text: str) -> None:
    with contextlib.suppress(OSError):
        if is_terminal() and not _is_in_background():
            os.write(2, text.encode(errors="replace"))


def _is_in_background() -> bool:
    """Then the cursor is at the user's prompt."""
    with contextlib.suppress(OSError, AttributeError):
        return os.tcgetpgrp(2) != os.getpgrp()
    return False


def span(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def time_left(seconds: float, share_done: float) -> str:
    """The end of a line, for work of which a share has taken so long."""
    return f", about {span(seconds * (1 - share_done) / share_done)} left" if share_done else ""


@dataclass
class _Task:
    label: str
    total: float
    done: float = 0
    began: float = field(default_factory=lambda: time.monotonic())
    drawn: float = 0.0
    pid: int = field(default_factory=os.getpid)


_tasks: list[_Task] = []
"""Those under way on the main thread. Each is one unit of the work of that before it."""


def _is_shown() -> bool:
    """Not for a worker, whose work its owner counts."""
    is_forked = bool(_tasks) and _tasks[0].pid != os.getpid()
    return threading.current_thread() is threading.main_thread() and not is_forked


@contextlib.contextmanager
def task(label: str, total: float) -> Iterator[None]:
    """Show how much of a total has been reached, once the `with` block has taken a while."""
    if not _is_shown():
        yield
        return
    _tasks.append(_Task(label[:_LONGEST_LABEL], max(total, 1)))
    try:
        yield
    finally:
        if _tasks.pop().drawn:
            erase()


def advance(amount: float = 1) -> None:
    """More of the innermost task is done."""
    if _tasks and _is_shown():
        reach(_tasks[-1].done + amount)


def reach(done: float, total: float = 0) -> None:
    """So much of the innermost task is done. Its `total` may have turned out to be another."""
    if not (_tasks and _is_shown()):
        return
    first, last, now = _tasks[0], _tasks[-1], time.monotonic()
    last.done, last.total = done, total or last.total
    if now - first.began > QUIET_SECONDS and now - first.drawn > REDRAW_SECONDS:
        first.drawn, share = now, 0.0
        for one in reversed(_tasks):
            share = min((one.done + share) / one.total, 0.99)
        draw(f"{first.label}: {share:.0%}{time_left(now - first.began, share)}")
