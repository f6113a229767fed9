"""Appending to the tables of a spool. `native/rows.c` writes the rows that fit the windows as they are."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import os
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rocprof_py.errors import RocprofError
from rocprof_py.native import cache
from rocprof_py.recording import native, spool

_COMMITTED = b"\1"


class _File(ctypes.Structure):
    """`limit` is the size that it can reach before its window has to move, and `end` that place's address."""

    _fields_ = (("end", ctypes.c_void_p), ("size", ctypes.c_int64), ("limit", ctypes.c_int64))


class _Table(ctypes.Structure):
    _fields_ = (
        *(("rows", _File), ("texts", _File)),
        *(("row_bytes", ctypes.c_int64), ("field_count", ctypes.c_int64), ("codes", ctypes.c_char_p)),
    )


@functools.cache
def _appender() -> Any:
    build = functools.partial(native.build_library, '#include "rows.c"', "librocprof_py_rows.so", alone=True)
    library = ctypes.PyDLL(str(cache.fetch_file("runtime", ["rows", native.digest()], ".so", build)))
    return ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(("rocprof_py_appender", library))


class _AppendFile:
    """A file that grows through a moving window of memory."""

    def __init__(self, path: Path, state: _File) -> None:
        self._path, self._state = path, state
        self._window: mmap.mmap | bytearray = bytearray()

    def append(self, data: bytes) -> None:
        state = self._state
        while data:
            if state.size == state.limit:
                self._move_window()
            part, data = data[: state.limit - state.size], data[state.limit - state.size :]
            self.overwrite(state.size, part)
            state.size += len(part)

    def overwrite(self, offset: int, data: bytes) -> None:
        if (begin := offset - (self._state.limit - spool.WINDOW_BYTES)) >= 0:
            self._window[begin : begin + len(data)] = data
            return
        # Its directory goes when a notebook's block ends, even if a kernel of the block is still waiting.
        with contextlib.suppress(FileNotFoundError), self._path.open("rb+", buffering=0) as file:
            os.pwrite(file.fileno(), data, offset)

    def _move_window(self) -> None:
        state, size = self._state, spool.WINDOW_BYTES
        try:
            with self._path.open("ab+") as file:
                # Reserving the blocks turns a full disk into an error here, instead of SIGBUS later.
                os.posix_fallocate(file.fileno(), state.size, size)
                # A file that has filled a window is a busy one, and is spared a fault for each page.
                flags = mmap.MAP_SHARED | (mmap.MAP_POPULATE if state.size else 0)
                self._window = mmap.mmap(file.fileno(), size, flags, offset=state.size)
        except OSError as error:
            raise RocprofError(
                f"cannot record the profile: {error.strerror}",
                path=self._path.parent,
                remedy="Free some space, or name another directory for raw data with -d.",
            ) from error
        state.end = ctypes.addressof(ctypes.c_char.from_buffer(self._window)) + size
        state.limit += size


class TableWriter:
    """Appends rows to one table. The caller keeps threads apart."""

    def __init__(self, directory: Path, table: str) -> None:
        codes = "".join(code for _, code in spool.fields(table))
        self._table, self._pack = table, struct.Struct(f"<{codes[:-1]}").pack
        self._state = _Table(
            row_bytes=struct.calcsize(f"<{codes}"), field_count=len(codes) - 2, codes=codes.encode()
        )
        self._rows = _AppendFile(directory / f"{table}.rows", self._state.rows)
        self._texts = _AppendFile(directory / f"{table}.text", self._state.texts)
        self.append: Callable[..., int] = _appender()((ctypes.addressof(self._state), self._append))
        """As `_append`, with no keywords."""

    def _append(self, values: tuple[float, ...], text: bytes = b"") -> int:
        """Returns the row's place, for `correct`."""
        place: int = self._state.rows.size
        self._texts.append(text)
        self._rows.append(self._pack(*values, self._state.texts.size))
        self._rows.append(_COMMITTED)
        return place

    def correct(self, place: int, field: str, data: bytes) -> None:
        """Overwrite a committed row, from a field on."""
        self._rows.overwrite(place + spool.offset(self._table, field), data)
