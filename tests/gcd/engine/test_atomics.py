"""Atomics that return nothing need not run in the model's order."""

import numpy as np
import pytest

from rocprof_py.gcd import run
from validation.machine import Machine

ITEMS, BINS = 1 << 17, 50
SOURCE = """
extern "C" __global__ void bin(const int* keys, %s* bins) {
  const int key = keys[blockIdx.x * 256 + threadIdx.x];
  %s;
}
"""


def binned(type_, statement, monkeypatch, **options):
    """The keys, the bins after each of three launches, their results, and how many were modelled."""
    machine, modelled = Machine(**options), []
    simulated = run.Run._simulated
    monkeypatch.setattr(run.Run, "_simulated", lambda *both: modelled.append(1) or simulated(*both))
    kernel = machine.compile(SOURCE % (type_, statement)).kernels["bin"]
    keys = machine.array(np.random.default_rng(0).integers(0, BINS, ITEMS, np.int32))
    bins, sums, results = machine.zeros(BINS + 1, {"int": np.int32, "float": np.float32}[type_]), [], []
    for _ in range(3):
        bins[:] = 0
        results.append(machine.launch(kernel, ITEMS // 256, 256, keys, bins))
        sums.append(bins[:BINS].copy())
    return keys, np.array(sums), results, len(modelled)


def test_threads_lose_no_integer_sum_and_later_launches_are_not_modelled(monkeypatch):
    keys, sums, results, modelled = binned("int", "atomicAdd(bins + key, 3)", monkeypatch, threads=4)

    np.testing.assert_array_equal(sums, [3 * np.bincount(keys)] * 3)
    assert modelled < 3
    assert results == binned("int", "atomicAdd(bins + key, 3)", monkeypatch, threads=1, reuse=False)[2]


def test_sums_of_floats_do_not_depend_on_threads(monkeypatch):
    statement = "unsafeAtomicAdd(bins + key, 1.f / (1 + threadIdx.x))"
    one, several = (binned("float", statement, monkeypatch, threads=threads) for threads in (1, 4))

    np.testing.assert_array_equal(one[1], several[1])
    assert several[1][-1] == pytest.approx(np.bincount(one[0], 1 / (1 + np.arange(ITEMS) % 256)), rel=1e-4)
