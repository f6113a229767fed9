"""The commands and the Python in the manual's pages on profiling really run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["getting-started", "moving-from-rocprof", "counters", "debugging"])
def test_page(page, tmp_path):
    blocks = re.findall(
        r"^```(sh|python)\n(.*?)^```", (REPOSITORY / "docs" / f"{page}.md").read_text(), re.M | re.S
    )
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    assert blocks
    for language, text in blocks:
        (tmp_path / "block").write_text(text)
        command = ["sh", "-e", "block"] if language == "sh" else [sys.executable, "block"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, text + done.stderr
