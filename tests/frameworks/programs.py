"""Programs in CuPy, JAX and tinygrad, each run in a process of its own."""

import textwrap
from pathlib import Path

import pytest

from tests.tools import ROOT

COMPARING = """
def compare(expressions, ours, theirs, to_host, tolerance=1e-9):
    "Prints each expression that has the same value in both scopes."
    for text in expressions:
        found, expected = to_host(eval(text, ours)), eval(text, theirs)
        np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=text)
        print(text)
"""


@pytest.fixture(autouse=True)
def own_caches(monkeypatch):
    """And the stand-ins, whatever this machine has."""
    # Not in the tests' own cache, all of whose code objects must be whole: most of CuPy's lack a byte.
    monkeypatch.setenv("CUPY_CACHE_DIR", str(ROOT / ".venv-frameworks" / "cupy-cache"))
    monkeypatch.setenv("CACHELEVEL", "0")
    monkeypatch.setenv("ROCPROF_PY_LIBRARIES", "stand-in")
    for name in ("DEV", "JAX_PLATFORMS", "XLA_FLAGS"):
        monkeypatch.delenv(name, raising=False)


def program(body):
    Path("app.py").write_text("import numpy as np\n" + COMPARING + textwrap.dedent(body))
    return "app.py"
