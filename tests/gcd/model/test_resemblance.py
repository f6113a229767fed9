"""Rows of launches that resemble each other, against modelling every one. A small device keeps them short."""

import dataclasses
import tomllib

import numpy as np
import pytest

from rocprof_py import resources
from rocprof_py.gcd import resemblance
from rocprof_py.targets import load_device
from validation.machine import Machine

EXACT = tomllib.loads((resources.COUNTERS / "fidelity.toml").read_text())["exact"]
ITEMS, TABLE, LAUNCHES, ODD_ONE = 1 << 14, 1 << 17, 30, 24
SOURCE = """
extern "C" __global__ void walk(const unsigned* table, unsigned* places, unsigned mask, int steps) {
  __shared__ unsigned others[256];
  unsigned item = blockIdx.x * 256 + threadIdx.x, place = places[item];
  for (int step = 0; step < steps; step++) {
    others[threadIdx.x] = place + table[place & mask] + item;
    __syncthreads();
    place = others[255 - threadIdx.x];
    for (int round = 0; round < 48; round++) place = place * 69069 ^ place >> 9;
    __syncthreads();
  }
  places[item] = place;
}
"""


@pytest.fixture(autouse=True)
def _at_once(monkeypatch):
    monkeypatch.setattr(resemblance, "LEAST_MODELLED", 1)
    monkeypatch.setattr(resemblance, "LEAST_EFFORT", 1)


def walks(name="mi250x", upset=None, launches=LAUNCHES, steps=12, **options):
    """Each launch's gathers follow from the last one's, so none repeats."""
    large = load_device(name)
    machine = Machine(
        dataclasses.replace(large, chip=dataclasses.replace(large.chip, compute_units=8)), **options
    )
    kernel, numbers = machine.compile(SOURCE).kernels["walk"], np.random.default_rng(0)
    table, places = (machine.array(numbers.integers(0, 2**32, size, np.uint32)) for size in (TABLE, ITEMS))
    results = []
    for launch in range(launches):
        is_odd = launch == ODD_ONE
        if is_odd and upset == "caches":
            machine.empty_caches()
        mask = TABLE // 2 - 1 if is_odd and upset == "lines" else TABLE - 1
        count = steps + (is_odd and upset == "work")
        results.append(machine.launch(kernel, ITEMS // 256, 256, table, places, mask, count, warm=True))
    return results, places.tobytes()


@pytest.mark.parametrize(("device", "upset"), [("mi250x", "work"), ("mi250x", "caches"), ("mi300x", "lines")])
def test_like_launches_are_left_out_and_an_odd_one_is_modelled(device, upset):
    (whole, expected), (short, found) = (
        walks(device, upset, extrapolate=on, threads=3) for on in (False, True)
    )

    assert found == expected
    left_out = [result.extrapolated for result in short]
    assert not any(left_out[:10]) and sum(left_out) >= 8 and not left_out[ODD_ONE]
    for ours, theirs in zip(short, whole, strict=True):
        assert [sum(ours.counters[name]) for name in EXACT] == [sum(theirs.counters[name]) for name in EXACT]
        assert ours.duration_ns == pytest.approx(theirs.duration_ns, rel=0.02)
        for name in ("TCC_READ", "TCC_WRITE"):
            assert sum(ours.counters[name]) == pytest.approx(sum(theirs.counters[name]), rel=0.02)
    assert short[:10] == whole[:10]


def test_threads_make_no_difference():
    one, several = (walks(launches=16, threads=threads) for threads in (1, 3))
    assert one == several and any(result.extrapolated for result in one[0])


@pytest.mark.parametrize("tape_bytes", [40_000, 3_000_000, 1 << 28])
def test_a_tape_of_any_length_plays_what_the_model_would_have_seen(tape_bytes, monkeypatch):
    """Waves this long are under way when a short one runs out."""
    monkeypatch.setattr(resemblance, "TAPE_BYTES", tape_bytes)
    assert walks(launches=3, steps=40, threads=3) == walks(launches=3, steps=40, extrapolate=False)
