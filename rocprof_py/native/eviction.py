"""Keeping the compile cache within its size, by removing the entries that were used longest ago.

An entry is whatever shares a digest in the directory of its kind: content, checksum, lock and any directory.
A process that relies on an entry's path holds a shared lock on one byte of the usage file, and the entry is
removed only under an exclusive lock on that byte. So nothing is removed where the file system has no locks.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rocprof_py.errors import RocprofError

LIMIT_VARIABLE = "ROCPROF_PY_CACHE_MB"
_DEFAULT_LIMIT_MB = 2000
_KEPT_SHARE = 0.8
"""Of the limit, so that many writes pass before the next survey."""
_EVICTED_LAST = "rocm"
"""The programs that users have linked find their libraries in these."""
_DIGEST = re.compile(r"[0-9a-f]{32}(?![^.])")
_TOTAL = struct.Struct("<q")
_TOTALS_BYTE = 0


class _Entry(NamedTuple):
    is_linked_against: bool
    used_ns: int
    size_bytes: int
    paths: list[Path]


def limit_bytes() -> int:
    text = os.environ.get(LIMIT_VARIABLE, "").strip() or str(_DEFAULT_LIMIT_MB)
    if not re.fullmatch(r"[0-9]{1,12}", text):
        remedy = f"Give a whole number of megabytes, such as {_DEFAULT_LIMIT_MB}."
        raise RocprofError(f"{LIMIT_VARIABLE} cannot be {text!r}", remedy=remedy)
    return int(text) * 10**6


class Usage:
    """The file with the cache's size so far. Locks belong to this object, and last until it is closed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._descriptor = os.open(root / "rocprof-py.usage", os.O_RDWR | os.O_CREAT, 0o600)

    def close(self) -> None:
        os.close(self._descriptor)

    def hold(self, path: Path) -> None:
        """Keep the entry that a path belongs to."""
        self._lock(self._byte(path), "F_RDLCK", wait=True)

    def add(self, path: Path | None) -> None:
        """Count a new entry, or with None all of them afresh, and make room if they are too many."""
        limit = limit_bytes()
        if not self._lock(_TOTALS_BYTE, "F_WRLCK", wait=True):
            return
        try:
            stored = os.pread(self._descriptor, _TOTAL.size, 0)
            total = (
                _TOTAL.unpack(stored)[0] + _entry_bytes(path) if path and len(stored) == _TOTAL.size else -1
            )
            if not 0 <= total <= limit:
                total = self._evict(int(limit * _KEPT_SHARE))
            os.pwrite(self._descriptor, _TOTAL.pack(total), 0)
        finally:  # Closing would not do, if another thread has forked meanwhile.
            self._lock(_TOTALS_BYTE, "F_UNLCK", wait=False)

    def _evict(self, most_bytes: int) -> int:
        entries = sorted(_survey(self._root))
        total = sum(entry.size_bytes for entry in entries)
        # Through this object, the locks that it holds itself would not stand in the way.
        with contextlib.closing(Usage(self._root)) as remover:
            for entry in entries:
                byte = self._byte(entry.paths[0])
                if total > most_bytes and remover._lock(byte, "F_WRLCK", wait=False):
                    for path in entry.paths:
                        with contextlib.suppress(OSError):
                            shutil.rmtree(path) if path.is_dir() else path.unlink()
                    remover._lock(byte, "F_UNLCK", wait=False)
                    total -= entry.size_bytes
        return total

    def _byte(self, path: Path) -> int:
        return 1 + int(path.relative_to(self._root).parts[1][:15], 16)

    def _lock(self, byte: int, kind: str, wait: bool) -> bool:
        import fcntl

        request = struct.pack("hhqqi4x", getattr(fcntl, kind), os.SEEK_SET, byte, 1, 0)
        try:
            fcntl.fcntl(self._descriptor, fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK, request)
        except OSError:
            return False
        return True


def _survey(root: Path) -> Iterator[_Entry]:
    groups = defaultdict(list)
    for path in root.glob("*/*"):
        if match := _DIGEST.match(path.name):
            groups[path.parent.name, match[0]].append(path)
    for (kind, digest), paths in groups.items():
        files = [pair for path in paths for pair in _tree(path)]
        # The cache may have been pointed at a directory that holds other things too.
        if any(name.endswith(".sum") or name == f"{digest}.lock" for name, _ in files):
            used_ns = max(status.st_mtime_ns for _, status in files)
            yield _Entry(kind == _EVICTED_LAST, used_ns, sum(_size(status) for _, status in files), paths)


def _entry_bytes(path: Path) -> int:
    parts = (path.with_name(path.name + suffix) for suffix in ("", ".sum", ".d"))
    return sum(_size(status) for part in parts for _, status in _tree(part))


def _tree(path: Path) -> Iterator[tuple[str, os.stat_result]]:
    """The name and status of a file, or of everything in a directory."""
    for member in [path, *path.rglob("*")] if path.is_dir() else [path]:
        with contextlib.suppress(OSError):
            yield member.name, member.lstat()


def _size(status: os.stat_result) -> int:
    return max(status.st_size, 512 * status.st_blocks)
