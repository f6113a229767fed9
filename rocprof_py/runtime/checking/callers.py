"""The line of the program that made a call. Native frames are looked up only if a finding needs them."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
import sysconfig
from pathlib import Path

from rocprof_py.gcd import SourceLine
from rocprof_py.gcd.inspection.source_lines import SourceMap, is_users
from rocprof_py.native import cache
from rocprof_py.runtime.host import ending

Caller = SourceLine | tuple[int, ...]
"""A Python line, or native addresses from the innermost outwards."""

_MOST_FRAMES = 128
_NOT_THE_PROGRAM = (str(Path(__file__).parents[2]) + os.sep, sysconfig.get_path("stdlib"), "<frozen")
_FIXED_ADDRESSES = b"\2\0"
"""The type of an ELF file that is not position-independent."""
_libc = ctypes.CDLL(None)


def current(pc: int = 0) -> Caller:
    """`pc` is that of an instruction which a signal has interrupted."""
    if ending.interrupted is not None:
        frames = (ctypes.c_uint64 * _MOST_FRAMES)()
        returns = frames[: _libc.backtrace(frames, _MOST_FRAMES)]
        return tuple(address - (address != pc) for address in returns)
    frame = sys._getframe(1)
    while frame.f_back and (
        (path := frame.f_code.co_filename).startswith(_NOT_THE_PROGRAM) or "-packages/" in path
    ):
        frame = frame.f_back
    return SourceLine(frame.f_code.co_filename, frame.f_lineno)


@functools.cache
def place_of(caller: Caller) -> SourceLine | str:
    """Without line tables, a file and an offset."""
    if isinstance(caller, SourceLine):
        return caller
    mappings, fallback = _mappings(), ""
    for address in caller:
        for span, base, path in mappings:
            if address in span:
                with contextlib.suppress(OSError):
                    lines, is_fixed = _lines(path)
                    offset = address if is_fixed else address - base
                    if (place := lines.line(offset)) and is_users(place):
                        return place
                    fallback = fallback or f"{Path(path).name}+{offset:#x} (build with -g for the line)"
                    if not place and lines.covers(offset):  # Its caller's line would mislead.
                        return f"{Path(path).name}+{offset:#x} (optimised code, with no line)"
    return fallback or "an unknown place"


def _mappings() -> list[tuple[range, int, str]]:
    """The code of the program and of its own libraries, each with the address that its file begins at."""
    found: list[tuple[range, int, str]] = []
    bases: dict[str, int] = {}
    theirs = ("/usr/lib", "/lib", sys.base_prefix + "/lib", str(cache.directory()))
    program = os.readlink("/proc/self/exe")
    for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
        span, permissions, _, _, _, path = [*line.split(maxsplit=5), ""][:6]
        begin, end = (int(bound, 16) for bound in span.split("-"))
        bases.setdefault(path, begin)
        if "x" in permissions and path.startswith("/") and (path == program or not path.startswith(theirs)):
            found.append((range(begin, end), bases[path], path))
    return found


@functools.cache
def _lines(path: str) -> tuple[SourceMap, bool]:
    data = Path(path).read_bytes()
    return SourceMap(data, exact=True), data[16:18] == _FIXED_ADDRESSES
