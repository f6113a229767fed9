"""Writing files so that they appear whole or not at all, and together."""

from __future__ import annotations

import contextlib
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from rocprof_py.errors import RocprofError


class Stage:
    """Hands out temporary names, each beside the file that it will become."""

    def __init__(self, protected: Iterable[Path]) -> None:
        self.protected = {path.resolve() for path in protected}
        self.temporary: dict[Path, Path] = {}

    def __call__(self, path: Path) -> Path:
        self.temporary[path] = path.parent / f".rocprof-py-{secrets.token_hex(6)}.part"
        if self.protected and path.resolve() in self.protected:
            raise RocprofError(
                "the output would replace an input", path=path, remedy="Choose another name with -o."
            )
        if path.is_dir():
            raise RocprofError("this is a directory", path=path, remedy="Choose another name with -o.")
        path.parent.mkdir(parents=True, exist_ok=True)
        return self.temporary[path]

    @property
    def paths(self) -> list[Path]:
        return list(self.temporary)


@contextlib.contextmanager
def staged(protected: Iterable[Path] = ()) -> Iterator[Stage]:
    """Rename the staged files into place once all are written. A failure leaves earlier results alone."""
    stage = Stage(protected)
    try:
        yield stage
        for path, temporary in stage.temporary.items():
            os.replace(temporary, path)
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


def write_text(path: Path, text: str, protected: Iterable[Path] = ()) -> Path:
    with staged(protected) as stage:
        stage(path).write_bytes(text.encode(errors="replace"))
    return path
