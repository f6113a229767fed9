"""Huge grids of which a part differs, against modelling all of them. A small device keeps them short."""

import dataclasses
import tomllib

import pytest

from benchmarks.engine import uneven
from rocprof_py import resources
from rocprof_py.gcd import extrapolation
from rocprof_py.targets import load_device

EXACT = tomllib.loads((resources.COUNTERS / "fidelity.toml").read_text())["exact"]


@pytest.mark.parametrize(
    ("grid", "axis", "part", "how"),
    [
        ((9000,), 0, (0.75, 1), uneven.GATHERS),
        ((9000,), 0, (0, 0.1), uneven.GATHERS),
        ((9000,), 0, (0.42, 0.47), uneven.COMPUTES),
        ((1500, 6), 0, (0.4, 0.6), uneven.GATHERS),
        ((20, 15, 30), 2, (0.8, 1), uneven.SCATTERS_READS),
    ],
)
def test_the_whole_grid_is_sampled_and_exact_counters_are_counted(grid, axis, part, how, monkeypatch):
    monkeypatch.setattr(extrapolation, "LEAST_INSTRUCTIONS", 1 << 21)
    large = load_device()
    device = dataclasses.replace(
        large, chip=dataclasses.replace(large.chip, compute_units=8, l2_bytes=1 << 19)
    )
    whole, short, threaded = (
        uneven.launcher(grid, axis, part, how, rounds=1, device=device, **options)()
        for options in ({"extrapolate": False}, {"threads": 1}, {"threads": 3})
    )
    assert (whole.extrapolated, short.extrapolated) == (False, True)
    assert short == threaded
    assert [sum(short.counters[name]) for name in EXACT] == [sum(whole.counters[name]) for name in EXACT]
    assert short.duration_ns == pytest.approx(whole.duration_ns, rel=0.05)
    # Latencies follow the occupancy, which drifts for longer than a window.
    tolerances = dict.fromkeys(("TCC_EA_RDREQ", "TCC_EA_WRREQ", "TCP_TOTAL_CACHE_ACCESSES"), 0.02)
    for name, tolerance in (tolerances | {"SQ_ACCUM_PREV_HIRES:SQ_INST_LEVEL_VMEM": 0.15}).items():
        assert sum(short.counters[name]) == pytest.approx(sum(whole.counters[name]), rel=tolerance)
