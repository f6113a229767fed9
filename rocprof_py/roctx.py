"""Marks and ranges on the timeline, as with AMD's roctx library. `--roctx-trace` records them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from rocprof_py.runtime.host import markers

__all__ = ["mark", "pause", "pop", "push", "range", "resume", "start", "stop"]


def mark(message: str) -> None:
    """Mark an instant."""
    markers.mark(str(message))


def push(message: str) -> int:
    """Open a nested range on this thread, and return its depth, from 0."""
    return markers.push(str(message))


def pop() -> int:
    """Close this thread's innermost range, and return its depth, or -1 if none is open."""
    return markers.pop()


@contextlib.contextmanager
def range(message: str) -> Iterator[None]:
    """A nested range around a `with` block or, as a decorator, around each call of a function."""
    push(message)
    try:
        yield
    finally:
        pop()


def start(message: str) -> int:
    """Open a range that may overlap others and end on any thread, and return the id for `stop`."""
    return markers.start(str(message))


def stop(range_id: int) -> None:
    """Close a range that `start` opened."""
    markers.stop(range_id)


def pause() -> None:
    """Record nothing until `resume`, as after `roctracer_stop()`."""
    markers.set_tracing(False)


def resume() -> None:
    """Record again, or for the first time under `--trace-start off`, as after `roctracer_start()`."""
    markers.set_tracing(True)
