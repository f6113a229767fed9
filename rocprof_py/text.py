"""Text as editors and shells save it, made into UTF-8 with line feeds."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator


def as_utf8(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Without a byte order mark, which has to be whole in the first piece. Other bytes pass as they are."""
    rest = iter(pieces)
    first = next(rest, b"")
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        decoder = codecs.getincrementaldecoder("utf-16")("replace")
        yield decoder.decode(first).encode()
        yield from (decoder.decode(piece).encode() for piece in rest)
    else:
        yield first.removeprefix(codecs.BOM_UTF8)
        yield from rest


def with_line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
