from pathlib import Path

import pytest

import rocprof_py as rp
from sample_traces.regenerate import HERE, SAMPLES, regenerate


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_loads(name):
    trace = rp.load(HERE / name)

    assert len(trace.kernels)
    assert "Simulated: yes" in Path(HERE, name, "results.sysinfo.txt").read_text()


def test_regenerating_gives_the_same_events(tmp_path):
    regenerate("app", tmp_path)

    stored, fresh = rp.load(HERE / "app"), rp.load(tmp_path / "app")
    for table in ("kernels", "copies", "ranges"):
        assert getattr(fresh, table)["name"].tolist() == getattr(stored, table)["name"].tolist()
