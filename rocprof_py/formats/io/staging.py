"""Writing files so that they appear whole or not at all, and together."""

from __future__ import annotations

import contextlib
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from rocprof_py.console import say
from rocprof_py.errors import RocprofError
from rocprof_py.formats.io.ownership import Keep, free_name, nothing


class Stage:
    """Hands out temporary names, each beside the file that it will become."""

    def __init__(self, protected: Iterable[Path], keep: Keep) -> None:
        self.protected = {os.path.realpath(path) for path in protected}
        self.keep = keep
        self.temporary: dict[Path, Path] = {}
        self.notices: list[str] = []
        self.made: list[Path] = []

    def __call__(self, wanted: Path) -> Path:
        if self.protected and os.path.realpath(wanted) in self.protected:
            raise RocprofError(
                "the output would replace an input", path=wanted, remedy="Choose another name for it."
            )
        if wanted.name in ("", ".."):
            raise RocprofError("this is a directory", path=wanted, remedy="Choose another name with -o.")
        path = free_name(wanted, lambda name: self.keep(name) or os.path.realpath(name) in self.protected)
        if path != wanted:
            self.notices.append(
                f"{wanted} is not ours to replace, so it is kept and {path} is written instead"
            )
        self.temporary[path] = path.parent / f".rocprof-py-{secrets.token_hex(6)}.part"
        self.make_directory(path.parent)
        return self.temporary[path]

    def make_directory(self, directory: Path) -> None:
        """It is removed again if nothing is in it at the end."""
        self.made += reversed([above for above in (directory, *directory.parents) if not above.exists()])
        directory.mkdir(parents=True, exist_ok=True)

    @property
    def paths(self) -> list[Path]:
        return list(self.temporary)


@contextlib.contextmanager
def staged(protected: Iterable[Path] = (), keep: Keep = nothing) -> Iterator[Stage]:
    """Rename the staged files into place once all are written. A failure leaves earlier results alone.

    To ask for a `protected` name is an error. Other files that have to stay make us take another name.
    """
    stage = Stage(protected, keep)
    try:
        yield stage
        for path, temporary in stage.temporary.items():
            os.replace(temporary, path)
        for notice in stage.notices:
            say(notice)
    except (OSError, sqlite3.OperationalError) as error:
        raise RocprofError(
            f"cannot be written: {getattr(error, 'strerror', None) or error}",
            path=stage.paths[-1] if stage.paths else None,
            remedy="Check the directory's permissions and free space, or choose another with -o.",
        ) from error
    finally:
        for temporary in stage.temporary.values():
            with contextlib.suppress(OSError):
                temporary.unlink()
        for directory in reversed(stage.made):
            with contextlib.suppress(OSError):
                directory.rmdir()


def write_text(path: Path, text: str, protected: Iterable[Path] = ()) -> Path:
    with staged(protected) as stage:
        is_stream = os.path.exists(path) and (path.is_char_device() or path.is_fifo())
        (path if is_stream else stage(path)).write_bytes(text.encode(errors="replace"))
    return next(iter(stage.paths), path)
