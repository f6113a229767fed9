"""A kernel with its launch configuration, which extensions can read while the kernel is compiled."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rocprof_py.gcd import Shape
from rocprof_py.hip.errors import BadState
from rocprof_py.hip.streams import StreamLike


@dataclass(eq=False)
class Launch:
    dispatcher: Any
    griddim: Shape
    blockdim: Shape
    stream: StreamLike
    sharedmem: int

    @property
    def args(self) -> tuple[Any, ...] | None:
        """The arguments, while this thread is launching it."""
        launch, arguments = _under_way.get()
        return arguments if launch is self else None

    def __call__(self, *arguments: Any) -> None:
        token = _under_way.set((self, arguments))
        try:
            kernel = self.dispatcher._variant(self)
            kernel._launch(self.griddim, self.blockdim, self.stream, self.sharedmem, *arguments)
        finally:
            _under_way.reset(token)


_under_way = contextvars.ContextVar[tuple[Launch | None, tuple[Any, ...]]]("launch", default=(None, ()))


def current_launch_config() -> Launch | None:
    return _under_way.get()[0]


def ensure_current_launch_config() -> Launch:
    if (launch := current_launch_config()) is None:
        remedy = "It is there only while a launch compiles its kernel."
        raise BadState("this thread has no launch configuration", remedy=remedy)
    return launch


@contextlib.contextmanager
def capture_compile_config(dispatcher: Any) -> Iterator[dict[str, Launch | None]]:
    """A dictionary whose "config" becomes the launch that makes a kernel compile, if one does."""
    capture: dict[str, Launch | None] = {"config": None}
    dispatcher._captures[id(capture)] = capture
    try:
        yield capture
    finally:
        del dispatcher._captures[id(capture)]
