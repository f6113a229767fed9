"""The progress line of a program that waits for the simulator."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from rocprof_py import meter
from rocprof_py.recording.ranks import find_job
from rocprof_py.runtime.host import threads

_QUIET_SECONDS = 2.0
_BRIEF_SECONDS, _STEADY_RATIO = 0.001, 10
"""A line would flicker if it stood for less than the first, or than so many times the gap that follows."""
_NAME_WIDTH = 32


class Progress:
    """Shows the running dispatch on standard error. It has to be told to `rest` before anything prints."""

    def __init__(self, submitted: Callable[[], int]) -> None:
        """`submitted` gives the number of the process's dispatches so far."""
        self.is_working = False
        """Whether a dispatch has begun or gone on since the last `rest`."""
        self._submitted = submitted
        job = find_job(os.environ)
        self._leads = job is None or job.rank == 0
        self._run_began = self._began = self._stretch_began = self._rested = time.monotonic()
        self._drawn = 0.0
        self._is_steady = False
        self._index, self._kernel, self._ended = 0, "", 0
        self._share, self._reached = 0.0, 0.0
        """Of the dispatch's workgroups that have ended, and since when. They end in rounds."""

    def begin(self, index: int, kernel: str) -> None:
        self._began, self._index, self._kernel = time.monotonic(), index, kernel
        self._ended += self.is_working
        self._share, self._reached = 0.0, self._began
        self._show(self._began)

    def update(self, finished: int, total: int) -> None:
        """With the dispatch's workgroups."""
        now = time.monotonic()
        if finished / total != self._share:
            self._share, self._reached = finished / total, now
        self._show(now)

    def rest(self) -> None:
        self.is_working, self._rested, self._ended = False, time.monotonic(), 0
        if self._drawn:
            self._drawn = 0.0
            meter.erase()

    def _show(self, now: float) -> None:
        if not self.is_working:
            last_seconds, gap = self._rested - self._stretch_began, now - self._rested
            self._is_steady = last_seconds > max(_BRIEF_SECONDS, _STEADY_RATIO * gap)
            self.is_working, self._stretch_began = True, now
        is_due = self._is_steady or now - self._stretch_began > meter.REDRAW_SECONDS
        is_due = (
            is_due and now - self._run_began > _QUIET_SECONDS and now - self._drawn > meter.REDRAW_SECONDS
        )
        # Beside a thread of ours the program is running, and may print at any moment.
        if is_due and self._leads and not threads.is_ours():
            self._drawn = now
            meter.draw(self._text(now))

    def _text(self, now: float) -> str:
        """The queued dispatches are taken to last as long as those before them."""
        queued, share = self._submitted() - self._index - 1, self._share
        text = f"simulating dispatch {self._index}, {self._kernel[:_NAME_WIDTH]}"
        text += f": {share:.0%}" * (now - self._began > meter.QUIET_SECONDS)
        text += f", {queued:,} more queued" * bool(queued)
        since, done = (self._stretch_began, self._ended + share) if queued else (self._began, share)
        if not done or now - since <= meter.QUIET_SECONDS:
            return text
        seconds = (self._reached - since) / done * (1 - share + queued) - (now - self._reached)
        return f"{text}, about {meter.span(seconds)} left"
