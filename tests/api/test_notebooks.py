import os
import sys
from pathlib import Path

import pytest

from tests.command import REPOSITORY
from tests.tools import need_package

SHOWN = {"tour": "application/vnd.plotly.v1+json", "transpose": "stores with a stride of 4 KiB between lanes"}


@pytest.mark.parametrize("name", SHOWN)
def test_the_notebook_runs_and_shows_its_results(name, tmp_path, monkeypatch):
    need_package("nbclient")
    need_package("ipykernel")
    import nbclient
    import nbformat

    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    path = REPOSITORY / "notebooks" / f"{name}.ipynb"
    notebook = nbformat.read(path, as_version=4)

    nbclient.execute(notebook, cwd=str(path.parent), timeout=300)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert SHOWN[name] in str(outputs) and "Simulated" in str(outputs)
