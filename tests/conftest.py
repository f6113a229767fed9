import compileall
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.tools import ROOT

# Set before any test imports the package, and inherited by every program that a test starts.
os.environ["ROCPROF_PY_CACHE"] = str(ROOT / ".test-cache")
# NumPy's idle BLAS threads spin for a tenth of a second in each of them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Where PYTHONDONTWRITEBYTECODE is set, as in many containers, each program that a test starts would compile
# the package anew.
compileall.compile_dir(ROOT / "rocprof_py", quiet=1)

# `max_examples` is a percentage here: tests/fuzzing.py scales each fuzzer's own number by it.
settings.register_profile(
    "repeatable",
    max_examples=100,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "fuzz", settings.get_profile("repeatable"), max_examples=5000, derandomize=False, print_blob=True
)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def corpus():
    """The directory of files from real profiler runs, which is not part of the repository."""
    path = os.environ.get("ROCPROF_PY_CORPUS")
    if not path:
        pytest.skip("set ROCPROF_PY_CORPUS to a directory of real profiler output")
    if not (ROOT / path / "expected.csv").is_file():
        pytest.fail(f"ROCPROF_PY_CORPUS is {path}, which has no expected.csv")
    return ROOT / path
