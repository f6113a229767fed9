"""A per-user cache of build products that many processes can fill at once.

An entry is named by a hash of everything that went into it, and appears by rename, so a reader sees all
of it or none. Its own checksum is stored beside it, and a damaged entry is built again. The
checksum's time of change is the entry's last use, by which `eviction` keeps the cache within its size.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from rocprof_py.errors import RocprofError
from rocprof_py.native.eviction import Usage

ENVIRONMENT_VARIABLE = "ROCPROF_PY_CACHE"

Key = Iterable[str | bytes]


def directory() -> Path:
    """The cache's root: `$ROCPROF_PY_CACHE`, else the user's cache directory, else a temporary one."""
    return _first_writable(os.environ.get(ENVIRONMENT_VARIABLE), os.environ.get("XDG_CACHE_HOME"))


@functools.cache
def _first_writable(chosen: str | None, xdg: str | None) -> Path:
    if chosen:
        candidates = [Path(chosen).absolute()]
    else:
        home = Path(xdg or os.path.expanduser("~/.cache"))
        candidates = [home / "rocprof-py", Path(tempfile.gettempdir()) / f"rocprof-py-{os.getuid()}"]
    for path in candidates:
        with contextlib.suppress(OSError):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Entries are executed, so a directory that another user put in our way is never used.
            if os.access(path, os.W_OK) and (chosen or path.stat().st_uid == os.getuid()):
                return path
    raise RocprofError(
        "the compile cache is not writable",
        path=candidates[0],
        remedy=f"Set {ENVIRONMENT_VARIABLE} to a directory that you can write to.",
    )


def digest(key: Key) -> str:
    """A short hash of the parts of a key, which keeps their boundaries."""
    state = hashlib.sha256()
    for part in key:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()[:32]


@functools.cache
def tree_digest(root: Path, *patterns: str) -> str:
    """A hash of the files under `root` that match the patterns, for keys that depend on our own sources."""
    files = sorted(path for pattern in patterns for path in root.rglob(pattern) if path.is_file())
    return digest(part for path in files for part in (str(path.relative_to(root)), path.read_bytes()))


def entry(kind: str, key: Key, suffix: str = "") -> Path:
    """Where the entry for a key is, or would be. It is not evicted for as long as this process lives."""
    path = directory() / kind / (digest(key) + suffix)
    with _explaining(path):
        _held_by_this_process(directory()).hold(path)
    return path


@functools.cache
def _held_by_this_process(root: Path) -> Usage:
    return Usage(root)


@contextlib.contextmanager
def workspace(kind: str, key: Key) -> Iterator[Path]:
    """A directory for another program's own cache, which counts as one entry."""
    path = fetch_file(kind, key, "", bytes).with_suffix(".d")
    yield path
    with _explaining(path), contextlib.closing(Usage(directory())) as usage:
        usage.add(None)


def read(path: Path) -> bytes | None:
    """An entry's content, or None if it is absent or damaged."""
    try:
        data = path.read_bytes()
        if _checksum_path(path).read_bytes() != digest([data]).encode():
            return None
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(_checksum_path(path))  # and not the entry's own, which make may be watching
    return data


def fetch(kind: str, key: Key, build: Callable[[], bytes]) -> bytes:
    """The content for a key, from the cache or else from `build`."""
    return _ensure(directory() / kind / digest(key), build)


def fetch_file(kind: str, key: Key, suffix: str, build: Callable[[], bytes]) -> Path:
    """As `fetch`, for content that has to be a file, such as a shared library or a program."""
    path = entry(kind, key, suffix)
    _ensure(path, build)
    return path


def write(path: Path, data: bytes) -> None:
    """Store an entry, replacing what was there."""
    with _explaining(path), contextlib.closing(Usage(directory())) as usage:
        usage.hold(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        for target, content in ((path, data), (_checksum_path(path), digest([data]).encode())):
            with tempfile.TemporaryDirectory(prefix=f"{path.name[:64]}.", dir=path.parent) as scratch:
                draft = Path(scratch, "entry")
                draft.write_bytes(content)
                draft.chmod(0o700)
                draft.replace(target)
        usage.add(path)


def _ensure(path: Path, build: Callable[[], bytes]) -> bytes:
    if (data := read(path)) is None:
        with _lock(path):
            if (data := read(path)) is None:
                data = build()
                write(path, data)
    return data


@contextlib.contextmanager
def _lock(path: Path) -> Iterator[None]:
    """Let one process build while the others wait. Without locks (some network file systems) all build."""
    import fcntl

    with _explaining(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        handle = path.with_name(path.name + ".lock").open("w")
    with handle:
        with contextlib.suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RocprofError(
            f"cannot write to the compile cache: {error.strerror}",
            path=path.parent,
            remedy=f"Free some space, or set {ENVIRONMENT_VARIABLE} to another directory.",
        ) from error


def _checksum_path(path: Path) -> Path:
    return path.with_name(path.name + ".sum")
