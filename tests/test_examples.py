"""Each example checks its own result against NumPy."""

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
