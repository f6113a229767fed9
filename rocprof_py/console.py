"""Our own messages. They go to standard error, which leaves standard output to the program or the result."""

from __future__ import annotations

import contextlib
import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str, prefix: str = "rocprof-py: ") -> None:
    """Control characters, as in a file's name, could drive the terminal, and become spaces."""
    with contextlib.suppress(OSError):
        print(prefix + _CONTROL.sub(" ", text), file=sys.stderr, flush=True)
