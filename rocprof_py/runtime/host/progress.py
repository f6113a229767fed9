"""The progress line of a long run."""

from __future__ import annotations

import contextlib
import os
import time

from rocprof_py.runtime.host import threads

_QUIET_SECONDS = 2.0
_BRIEF_SECONDS = 0.001
_NAME_WIDTH = 32
# Drawn after the cursor, which stays where the program left it, and without wrapping.
_DRAW = "\x1b7\x1b[?7l{}\x1b[K\x1b[?7h\x1b8"
_ERASE = "\x1b[K"


class Progress:
    """Shows the running dispatch on standard error, and erases it before the program can print again."""

    def __init__(self) -> None:
        self._run_began = self._began = time.monotonic()
        self._last_seconds = 0.0
        self._label = ""
        self._visible = False

    def begin(self, index: int, kernel: str) -> None:
        self._began = time.monotonic()
        self._label = f"rocprof-py: simulating dispatch {index}, {kernel[:_NAME_WIDTH]}"
        if self._last_seconds > _BRIEF_SECONDS and self._began - self._run_began > _QUIET_SECONDS:
            self._draw(self._label)

    def update(self, finished: int, total: int) -> None:
        seconds = time.monotonic() - self._began
        if seconds > _QUIET_SECONDS / 2:
            left = f", about {seconds * (total - finished) / finished:.0f} s left" if finished else ""
            self._draw(f"{self._label}: {finished / total:.0%}{left}")

    def end(self) -> None:
        self._last_seconds = time.monotonic() - self._began
        if self._visible:
            self._visible = False
            _write(_ERASE)

    def _draw(self, text: str) -> None:
        if not threads.is_ours():  # Otherwise the program is running, and may print at any moment.
            self._visible = True
            _write(_DRAW.format(text))


def _write(text: str) -> None:
    with contextlib.suppress(OSError):
        os.write(2, text.encode(errors="replace"))
