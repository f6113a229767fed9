"""Text as editors and shells save it, made into UTF-8 with line feeds, and as a command line has it."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterable, Iterator, Sequence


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


def program_name(command: Sequence[str]) -> str:
    """What people call the program of a command line: its file, or the script that Python is given."""
    files = [os.fsencode(os.path.basename(word)).decode(errors="replace") for word in command] or [""]
    scripts = (name for name in files if name.endswith(".py") and files[0].startswith("python"))
    return next(scripts, files[0])
