"""Runs the commands of docs/tuning.md, and writes what they print into it.

A block of commands is followed by `<!-- prints: A | B -->` and a block of text, which holds the paragraphs of
the output that begin with A or with B.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "tuning.md"
_BLOCKS = re.compile(r"(```sh\n([^`]*)```\n\n<!-- prints: (.*) -->\n```text\n)(?s:.*?)^```", re.MULTILINE)


def renewed(page: str) -> str:
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "examples").symlink_to(PAGE.parents[1] / "examples")

        def with_output(found: re.Match[str]) -> str:
            command = ["sh", "-e", "-c", found[2]]
            printed = subprocess.check_output(command, cwd=directory, env=environment, text=True)
            paragraphs = re.sub(r" +$", "", printed, flags=re.MULTILINE).strip().split("\n\n")
            chosen = [text for text in paragraphs if text.startswith(tuple(found[3].split(" | ")))]
            return found[1] + "\n\n".join(chosen) + "\n```"

        return _BLOCKS.sub(with_output, page)


if __name__ == "__main__":
    PAGE.write_text(renewed(PAGE.read_text()))
