"""The exceptions that rocprof-py raises on purpose. Anything else is a bug."""

from __future__ import annotations

import os


class RocprofError(Exception):
    """Bad input or a failed operation, with the place and the remedy where they are known."""

    def __init__(
        self,
        message: str,
        *,
        path: str | os.PathLike[str] | None = None,
        line: int | None = None,
        remedy: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.path = None if path is None else os.fspath(path)
        self.line = line
        self.remedy = remedy

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        text = f"{place}: {self.message}" if place else self.message
        return f"{text}\n{self.remedy}" if self.remedy else text


class CompileError(RocprofError):
    """A kernel or program that does not compile."""


class GpuFault(RocprofError):
    """A dispatch that stopped early: a bad memory access, a trap, or an instruction that cannot run."""
