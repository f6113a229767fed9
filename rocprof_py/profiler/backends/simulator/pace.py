"""What the profiler says while the program runs, from the spools of all its processes."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path

from rocprof_py import meter
from rocprof_py.console import say
from rocprof_py.errors import RocprofError
from rocprof_py.recording import spool

_FIRST_SECONDS, _LONGEST_GAP_SECONDS = 5.0, 120.0


def _dispatches(directory: Path) -> int:
    tables = (spool.read_table(writer.directory, "dispatches") for writer in spool.processes(directory))
    return sum(len(table.rows) for table in tables)


def heartbeat(directory: Path) -> None:
    say(f"count({_dispatches(directory)}) dispatches so far")


class Pace:
    """For a terminal: a line of its own now and then, less and less often.

    The time left is known once a pass has ended, since the next repeats it, or if dispatches have a limit.
    """

    def __init__(self, passes: int, limit: int | None) -> None:
        self._passes_left, self._limit = passes, limit
        self._began = self._pass_began = time.monotonic()
        self._pass_seconds, self._due, self._told = 0.0, self._began + _FIRST_SECONDS, 0

    def end_pass(self) -> None:
        now = time.monotonic()
        self._pass_seconds, self._pass_began, self._told = now - self._pass_began, now, 0
        self._passes_left -= 1

    def outlook(self) -> str:
        """The end of the line that announces a pass."""
        seconds = self._passes_left * self._pass_seconds
        return f" (about {meter.span(seconds)} left)" if seconds > meter.QUIET_SECONDS else ""

    def tell(self, directory: Path) -> None:
        """Nothing is said while no dispatch ends, as when the program waits for its user."""
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + min(now - self._began, _LONGEST_GAP_SECONDS)
        count, seconds = 0, now - self._pass_began
        with contextlib.suppress(RocprofError, OSError):  # Whoever reads the spool reports its damage.
            count = _dispatches(directory)
        if count > self._told:
            self._told = count
            meter.erase()
            say(
                f"{count:,} dispatch{'es' * (count > 1)} in {meter.span(seconds)}{self._left(count, seconds)}"
            )

    def _left(self, count: int, seconds: float) -> str:
        if self._pass_seconds:
            left = max(self._pass_seconds, seconds) * self._passes_left - seconds
            return f", about {meter.span(left)} left" * (left > 0)
        if self._limit and count < self._limit:
            return f"{meter.time_left(seconds, count / (self._limit * self._passes_left))} to the limit"
        return ""
