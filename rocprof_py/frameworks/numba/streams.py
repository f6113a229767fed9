"""`cuda.external_stream`, which in Numba wraps any number."""

from __future__ import annotations

import functools

from rocprof_py import hip
from rocprof_py.hip.streams import Stream, resolve
from rocprof_py.runtime import api as runtime

_DEFAULT_STREAMS = (1, 2)
"""The handles of CUDA's legacy stream and of a thread's own. Both are the null stream here."""


class ExternalStream(Stream):
    """A handle that names no stream is an error where the stream is used."""

    def __init__(self, ptr: int) -> None:
        self._handle, self.external = ptr, True

    @property
    def handle(self) -> int:
        return self._handle

    @functools.cached_property
    def _queue(self) -> runtime.Stream | None:  # type: ignore[override]
        return None if self._handle in _DEFAULT_STREAMS else resolve(hip.external_stream(self._handle))

    def __repr__(self) -> str:
        return f"<external HIP stream {self._handle:#x}>"
