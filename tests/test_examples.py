"""Each example checks its own result against NumPy."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
ARGUMENTS = {
    "app": [],
    "vector_add": [],
    "streams": [],
    "transpose": ["--size", "100"],
    "reduction": ["--size", "5000"],
    "matmul": ["--size", "50"],
    "jacobi": ["--size", "50", "--iterations", "5"],
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_the_example_matches_numpy(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, *ARGUMENTS[name]])

    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")

    assert "NumPy" in capsys.readouterr().out


def test_the_code_in_the_manual_runs(tmp_path):
    page = (EXAMPLES.parent / "docs" / "kernels.md").read_text()
    script = tmp_path / "manual.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))

    assert runpy.run_path(str(script))["y"][-1] == 3
