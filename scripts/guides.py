"""Runs the commands whose output the manual shows, and writes what they print into its pages.

A block of commands is followed by `<!-- prints: A | B -->` and a block of text. That holds what a terminal
would show, from each line that begins with A or with B to the end of its paragraph. Commands that read a
measured trace run only if ROCPROF_PY_CORPUS is set, since the repository does not hold it.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.tools import LOOPBACK

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
PAGES_WITH_OUTPUT = [page for page in PAGES if "\n<!-- prints: " in page.read_text()]
EXACT_PAGES = [
    ROOT / "docs" / f"{name}.md" for name in ("guide/pytorch", "guide/debugging", "pytorch", "cuda", "report")
]
"""Their output has no figure of the model's."""
_MEASURED = {
    "qwen.json.gz": "kineto/qwen-mi300/Qwen_Qwen1.5-0.5B-Chat__1016005.json.gz",
    "vcopy": "compute/vcopy-mi200",
}
_BLOCKS = re.compile(r"(```sh\n([^`]*)```\n\n<!-- prints: (.*) -->\n```text\n)(?s:.*?)^```", re.MULTILINE)


def environment() -> dict[str, str]:
    """In which a page's commands are those beside this Python, and ranks stay on this machine."""
    return os.environ | LOOPBACK | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def renewed(page: str) -> str:
    with tempfile.TemporaryDirectory() as directory:
        for name in ("examples", "sample_traces"):
            Path(directory, name).symlink_to(ROOT / name)
        if corpus := os.environ.get("ROCPROF_PY_CORPUS"):
            for name, place in _MEASURED.items():
                Path(directory, name).symlink_to(ROOT / corpus / place)

        def with_output(found: re.Match[str]) -> str:
            if not corpus and _MEASURED.keys() & found[2].split():
                return found[0]
            command = ["sh", "-e", "-c", found[2]]
            printed = subprocess.check_output(
                command, cwd=directory, env=environment(), stderr=subprocess.STDOUT, text=True
            )
            printed = re.sub(r"\S*/examples/", "examples/", printed)
            printed = re.sub(r" +$", "", printed, flags=re.MULTILINE)
            beginnings = "|".join(map(re.escape, found[3].split(" | ")))
            chosen = re.findall(rf"^(?:{beginnings}).*(?:\n.+)*", printed, re.MULTILINE)
            return found[1] + "\n\n".join(chosen) + "\n```"

        return _BLOCKS.sub(with_output, page)


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or PAGES_WITH_OUTPUT:
        path.write_text(renewed(path.read_text()))
