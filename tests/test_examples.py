"""Each example checks its own result against NumPy."""

import runpy
import sys
from pathlib import Path

import pytest

from rocprof_py import hip
from rocprof_py.runtime.host import calls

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


@pytest.mark.parametrize(("name", "device"), [("reduction", "mi300x"), ("transpose", "mi100")])
def test_it_does_on_other_devices_too(name, device, monkeypatch, capsys):
    monkeypatch.setenv("ROCPROF_PY_DEVICE", device)
    calls.restart()
    try:
        test_the_example_matches_numpy(name, monkeypatch, capsys)
        assert device.upper().encode() in hip.get_current_device().name
    finally:
        calls.restart()
