"""Reads a JSON document of any size and layout in bounded memory, its long arrays a block at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from rocprof_py.errors import RocprofError
from rocprof_py.formats.io.input_file import BLOCK_BYTES, MAX_RECORD_BYTES, Source
from rocprof_py.trace import columns

START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[{\]])')
MAX_PARTS = 500_000
"""Values within one record, where real ones have a few thousand. Elsewhere only arrays and objects count."""

_SPACE = re.compile(rb"[\s,]*")
_BETWEEN = re.compile(rb"\}\s*,\s*(?=\{)")
_CLOSE = re.compile(rb"\}(?=\s*\])")
_NEXT_RECORD = re.compile(r'[}\n]\s*,?\s*(?=\{\s*")|\}\s*(?=\]\s*(?:,\s*"|\}\s*$|$))')
"""Where to go on after damage. A brace before a bare quote cannot lie within a string."""
_GAP = re.compile(r"[\s,]*")
_SEARCHED_BYTES = 1 << 16
_SCANNER = json.JSONDecoder(strict=False, parse_int=len, parse_float=len)
"""Only finds where a value ends."""
_DECODE_ERRORS = (msgspec.DecodeError, UnicodeError)


def has(source: Source, pattern: bytes) -> bool:
    """Whether the file is JSON, with this regular expression near its start."""
    return bool(START.match(source.head) and re.search(pattern, source.head))


class Ended(Exception):
    """The document stops before it is complete."""


class Block(NamedTuple):
    records: list[Any]
    text: bytes
    """A JSON array of the same records."""


class JsonStream:
    def __init__(self, source: Source) -> None:
        columns.reuse_freed_memory(4 * BLOCK_BYTES)
        self.source = source
        self._blocks = source.blocks()
        self._buffer = bytearray()
        self._position = 0
        self._bytes_before = 0
        self._exhausted = False

    def peek(self) -> bytes:
        """The first byte of what comes next, past white space and commas."""
        while True:
            gap = _SPACE.match(self._buffer, self._position)
            assert gap is not None
            self._position = gap.end()
            if self._position < len(self._buffer):
                return bytes(self._buffer[self._position : self._position + 1])
            if not self._fill():
                raise Ended

    def members(self) -> Iterator[str]:
        """The keys of the object that comes next. The caller must consume each one's value."""
        self._expect(b"{")
        while self.peek() != b"}":
            key = self.value(str)
            self._expect(b":")
            yield key
        self._position += 1

    def elements(self) -> Iterator[None]:
        """Once for each element of the array that comes next, which the caller must consume."""
        self._expect(b"[")
        while self.peek() != b"]":
            yield
        self._position += 1

    def value(self, kind: Any) -> Any:
        """The next value, whole."""
        text = self._value_text()
        try:
            return msgspec.json.decode(self.source.valid_text(text), type=kind, strict=False)
        except _DECODE_ERRORS as error:
            raise self._malformed(str(error)) from error

    def skip(self) -> None:
        if self.peek() == b"[":
            for _ in self.records(msgspec.Raw):
                pass
        else:
            self._value_text()

    def records(self, kind: Any) -> Iterator[Block]:
        """The elements of the array that comes next. Those that are damaged are skipped and counted."""
        decoder = msgspec.json.Decoder(list[kind], strict=False)
        self._expect(b"[")
        while self.peek() != b"]":
            if len(self._buffer) - self._position < BLOCK_BYTES // 2:
                self._fill()
            yield self._at_a_guess(decoder) or self._one_by_one(decoder)
        self._position += 1

    def _at_a_guess(self, decoder: msgspec.json.Decoder[Any]) -> Block | None:
        """Cut the buffer where a record seems to end. If the text up to there decodes, one did."""
        for end in self._likely_ends():
            text = b"".join((b"[", memoryview(self._buffer)[self._position : end], b"]"))
            try:
                records = decoder.decode(text)
            except _DECODE_ERRORS:
                continue
            self._position = end
            return Block(records, text)
        return None

    def _likely_ends(self) -> Iterator[int]:
        buffer, start = self._buffer, self._position
        gaps = list(_BETWEEN.finditer(buffer, max(start, len(buffer) - _SEARCHED_BYTES // 8)))
        if not gaps or buffer.find(b"[{", gaps[0].start()) >= 0:
            gaps = list(_BETWEEN.finditer(buffer, max(start, len(buffer) - _SEARCHED_BYTES)))
        # Objects nested in a record seldom start with the same key as the records do.
        opening = buffer[start : start + 100].partition(b":")[0]
        for gap in [gap for gap in gaps if buffer.startswith(opening, gap.end())][-1:] or gaps[-1:]:
            yield gap.start() + 1
        if close := _CLOSE.search(buffer, start):
            yield close.end()

    def _one_by_one(self, decoder: msgspec.json.Decoder[Any]) -> Block:
        text = self._buffer[self._position :].decode("latin-1")  # One character per byte.
        records, kept = [], []
        start = 0
        while start < len(text) and text[start] != "]":
            try:
                end = _SCANNER.raw_decode(text, start)[1]
            except json.JSONDecodeError as error:
                following = (
                    None
                    if self._is_unfinished(error)
                    else _NEXT_RECORD.search(text, max(start, error.pos - 1))
                )
                # An error takes the longer to make, the further into the text it is.
                if start > _SEARCHED_BYTES // 4 or (following is None and (start or self._fill_more(b"[{,"))):
                    break
                self.source.skipped(line=self._line(start))
                start = following.end() if following else len(text)
                continue
            piece = self.source.valid_text(text[start:end].encode("latin-1"))
            try:
                records += decoder.decode(b"[%b]" % piece)
                kept.append(piece)
            except _DECODE_ERRORS:
                self.source.skipped(line=self._line(start))
            gap = _GAP.match(text, end)
            assert gap is not None
            start = gap.end()
        self._position += start
        return Block(records, b"[%b]" % b",".join(kept))

    def _value_text(self) -> bytes:
        self.peek()
        size = 4096
        while True:
            text = self._buffer[self._position : self._position + size].decode("latin-1")
            is_all = self._position + size >= len(self._buffer)
            try:
                end = _SCANNER.raw_decode(text)[1]
                if end < len(text) or (is_all and self._exhausted):
                    self._position += end
                    return bytes(self._buffer[self._position - end : self._position])
            except json.JSONDecodeError as error:
                if not self._is_unfinished(error):
                    raise self._malformed(error.msg.lower(), error.pos) from error
                if is_all and self._exhausted:
                    raise Ended from error
            if is_all:
                self._fill_more()
            size *= 8

    @staticmethod
    def _is_unfinished(error: json.JSONDecodeError) -> bool:
        return error.msg.startswith("Unterminated") or error.pos > len(error.doc) - 12

    def _fill_more(self, parts: bytes = b"[{") -> bool:
        """Double what is buffered, for a record that does not end within it. `parts` start its values."""
        held = len(self._buffer) - self._position
        if held > MAX_RECORD_BYTES:
            raise self.source.too_long(self._line())
        while len(self._buffer) - self._position < 2 * held and self._fill():
            pass
        if sum(self._buffer.count(mark, self._position) for mark in parts) > MAX_PARTS:
            message = f"a record has more than the limit of {MAX_PARTS:,} values"
            raise self.source.error(message, line=self._line())
        return len(self._buffer) - self._position > held

    def _fill(self) -> bool:
        block = next(self._blocks, None)
        if block is None:
            self._exhausted = True
            return False
        self._bytes_before += self._position
        del self._buffer[: self._position]
        self._buffer += block
        self._position = 0
        return True

    def _expect(self, token: bytes) -> None:
        if self.peek() != token:
            raise self._malformed(f"expected {token.decode()}")
        self._position += 1

    def _line(self, ahead: int = 0) -> int | None:
        """Counting lines would slow every read, so the file is read again, and only for the first damage."""
        if self.source.has_skipped:
            return None
        remaining, line = self._bytes_before + self._position + ahead, 1
        for block in self.source.blocks():
            line += block.count(b"\n", 0, remaining)
            if (remaining := remaining - len(block)) <= 0:
                break
        return line

    def _malformed(self, reason: str, ahead: int = 0) -> RocprofError:
        return self.source.error(
            f"this is not a usable trace: its JSON is malformed ({reason})", line=self._line(ahead)
        )
