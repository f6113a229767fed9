"""One input file: its bytes whatever wraps them, the limits on them, and what went wrong in reading."""

from __future__ import annotations

import contextlib
import tempfile
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

from rocprof_py.errors import RocprofError
from rocprof_py.text import as_utf8, with_line_feeds
from rocprof_py.trace.losses import Loss, Lost

BLOCK_BYTES = 1 << 20
HEAD_BYTES = 1 << 18
MAX_RECORD_BYTES = 64 << 20
"""For one line, JSON value, packet or database cell. The longest real ones are some 100 kB."""
MAX_EXPANSION = 200
"""Of compressed data beyond its first `FREE_EXPANSION_BYTES`. Real traces expand 5 to 50 times."""
FREE_EXPANSION_BYTES = 16 << 20
MAX_DAMAGED_RECORDS = 50_000
"""Each takes far longer than a sound one, and a file with more is not the profiler's any more."""

_GZIP = b"\x1f\x8b"
_GZIP_WINDOW = zlib.MAX_WBITS | 16


class Source:
    def __init__(self, path: Path, *, keep_args: bool = True) -> None:
        self.path = path
        self.keep_args = keep_args
        """Whether the text of API arguments is wanted. It is most of a large trace."""
        self.partial = False
        self.on_reaching: Callable[[int], None] = lambda position: None
        """Told how far into the file the reading has come."""
        self._problems: dict[tuple[Lost, str], tuple[int, int | None]] = {}

    def error(self, message: str, *, line: int | None = None, remedy: str | None = None) -> RocprofError:
        return RocprofError(message, path=self.path, line=line, remedy=remedy)

    def too_long(self, line: int | None = None) -> RocprofError:
        return self.error(f"a record is longer than the limit of {MAX_RECORD_BYTES >> 20} MB", line=line)

    def note(self, kind: Lost, problem: str, count: int = 1, line: int | None = None) -> None:
        """Count something that was dropped or repaired. `{}` in the sentence stands for the count."""
        if count:
            earlier, first_line = self._problems.get((kind, problem), (0, line))
            self._problems[kind, problem] = (earlier + count, first_line)
            if kind is Lost.DAMAGED_RECORDS and earlier + count > MAX_DAMAGED_RECORDS:
                raise self.error(
                    f"more than the limit of {MAX_DAMAGED_RECORDS:,} records are damaged: "
                    + problem.replace("{}", f"{earlier + count:,}"),
                    line=first_line,
                    remedy="Mend the file from there, or use the one that the profiler wrote.",
                )

    def skipped(self, count: int = 1, line: int | None = None) -> None:
        self.note(Lost.DAMAGED_RECORDS, "skipped {} damaged or incomplete record(s)", count, line)

    def cut_short(self) -> None:
        self.partial = True
        self.note(Lost.ENDS_EARLY, "the file ends early, and was read up to there")

    @property
    def has_skipped(self) -> bool:
        return any(kind is Lost.DAMAGED_RECORDS for kind, _ in self._problems)

    @property
    def losses(self) -> list[Loss]:
        return [
            kind(problem.replace("{}", f"{count:,}") + (f" (first at line {line})" if line else ""), count)
            for (kind, problem), (count, line) in self._problems.items()
        ]

    @cached_property
    def head(self) -> bytes:
        """The start of the content, for telling its format."""
        head = b""
        for block in self.blocks(HEAD_BYTES):
            head += block
            if len(head) >= HEAD_BYTES:
                break
        return head

    def blocks(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """The content in pieces: unzipped, with no byte order mark, and in UTF-8 if it was in UTF-16."""
        return as_utf8(self._unzipped(size))

    def text_blocks(self) -> Iterator[tuple[int, bytes]]:
        """Whole lines of valid UTF-8, many at a time, with the number of the first. Lines end in LF."""
        number, rest = 1, bytearray()
        for block in self.blocks():
            # A carriage return at the end may be the first half of a line's end.
            end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
            if end:
                lines = with_line_feeds(b"".join((rest, block[:end])))
                yield number, self.valid_text(lines)
                number += lines.count(b"\n")
                rest.clear()
            rest += block[end:]
            if len(rest) > MAX_RECORD_BYTES:
                raise self.too_long(number)
        if rest:
            yield number, self.valid_text(with_line_feeds(bytes(rest)))

    def valid_text(self, data: bytes) -> bytes:
        if data.isascii():
            return data
        repaired = data.decode(errors="replace").encode()
        if repaired != data:
            self.note(Lost.BAD_TEXT, "some text is not UTF-8, and its bad bytes were replaced")
        return repaired

    @contextlib.contextmanager
    def on_disk(self) -> Iterator[Path]:
        """The unzipped content as a file, for libraries that seek in it."""
        with self.path.open("rb") as file:
            zipped = file.read(2) == _GZIP
        if not zipped:
            yield self.path
            return
        with tempfile.TemporaryDirectory(prefix="rocprof-py-") as directory:
            with Path(directory, "unzipped").open("wb") as copy:
                copy.writelines(self._unzipped(BLOCK_BYTES))
            yield Path(copy.name)

    def _unzipped(self, size: int) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            is_zipped = file.peek(2).startswith(_GZIP)
            for block in self._inflated(file, size) if is_zipped else iter(lambda: file.read(size), b""):
                self.on_reaching(file.tell())
                yield block

    def _inflated(self, file: IO[bytes], size: int) -> Iterator[bytes]:
        inflater = zlib.decompressobj(_GZIP_WINDOW)
        produced = 0
        while True:
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            data = data or file.read(size // 4)
            if inflater.eof:
                if not data.strip(b"\0"):
                    return
                inflater = zlib.decompressobj(_GZIP_WINDOW)  # Concatenated gzip files are one.
            try:
                block = inflater.decompress(data, size)
            except zlib.error as error:
                raise self.error(
                    f"its gzip data is damaged ({error})", remedy="Copy the file again."
                ) from error
            if not block and not data:
                self.cut_short()
                return
            produced += len(block)
            if produced > FREE_EXPANSION_BYTES + MAX_EXPANSION * file.tell():
                raise self.error(
                    f"it expands more than {MAX_EXPANSION} times, the limit for gzip data",
                    remedy="If you trust the file, unzip it first.",
                )
            if block:
                yield block
