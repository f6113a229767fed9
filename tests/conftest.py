import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    """The directory of files from real profiler runs, which is not part of the repository."""
    path = os.environ.get("ROCPROF_PY_CORPUS")
    if not path:
        pytest.skip("set ROCPROF_PY_CORPUS to a directory of real profiler output")
    return Path(path)
