"""Our own messages. They go to standard error, which leaves standard output to the program or the result."""

from __future__ import annotations

import contextlib
import re
import sys

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Control characters, and the bytes of a file's name that are no text, could drive the terminal."""
    return _CONTROL.sub(" ", text)


def say(text: str, prefix: str = "rocprof-py: ") -> None:
    lines = map(printable, text.expandtabs().split("\n"))
    with contextlib.suppress(OSError):
        print(prefix + "\n".join(lines), file=sys.stderr, flush=True)
