"""Launches that their atomics steer are reused while those come to the same, and undone otherwise."""

import random

import numpy as np
import pytest

from rocprof_py import gcd
from rocprof_py.gcd import run
from tests.fuzzing import seeds
from tests.gcd.assembly import DEVICES
from validation.machine import Machine

ITEMS, BINS = 1 << 12, 1 << 13
SOURCE = r"""
#define KERNEL(name) extern "C" __global__ void name(const int* keys, int* values, int* bins, short* marks)
#define ITEM (blockIdx.x * 256 + threadIdx.x)
#define UPDATE marks[3 * ITEM] += 1, values[ITEM] *= -1

__device__ void add_by_swaps(unsigned long long* word, long value) {
  unsigned long long old = *word, assumed;
  do old = atomicCAS(word, assumed = old, old + value);
  while (old != assumed);
}

__device__ void add_by_swaps(float* word, float value) {
  for (float old = *word; !__hip_atomic_compare_exchange_strong(word, &old, old + value, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);) {}
}

KERNEL(adds) { UPDATE, add_by_swaps((float*)bins + keys[ITEM], abs(values[ITEM])); }
KERNEL(adds_keys) { add_by_swaps((float*)bins + ITEM, keys[ITEM]); }
KERNEL(adds_wide) { UPDATE, add_by_swaps((unsigned long long*)bins + keys[ITEM] / 2, abs(values[ITEM])); }
KERNEL(appends) {
  UPDATE;
  if (keys[ITEM] % 3) bins[1 + atomicAdd(bins, 1) % 5000] = ITEM;
}
KERNEL(inserts) {
  UPDATE;
  for (int at = keys[ITEM], tries = 0; tries < 4 && atomicCAS(bins + at, 0, ITEM + 1); tries++)
    at = (at + 97) % 8192;
}
KERNEL(blindly) { UPDATE, atomicCAS(bins + keys[ITEM] % 64, 0, values[ITEM]); }
KERNEL(searches) { for (int at = 0; ITEM == 256 && !atomicExch(bins + at, 0); at++) {} }
KERNEL(looks) { if (*(volatile int*)keys) atomicAdd(bins, 1); }
"""
STEERED = ("adds", "adds_wide", "appends", "inserts", "blindly")


class Loop:
    """Counts the launches that are modelled."""

    def __init__(self, monkeypatch, name, device="mi250x", **options):
        self.machine, self.modelled = Machine(device, **options), 0
        self.kernel = self.machine.compile(SOURCE).kernels[name]
        self.keys = self.machine.array(np.random.default_rng(0).integers(0, BINS, ITEMS, np.int32))
        self.values, self.bins = (
            self.machine.array(np.ones(ITEMS, np.int32)),
            self.machine.zeros(BINS, np.int32),
        )
        self.marks = self.machine.zeros(3 * ITEMS, np.int16)
        self._monkeypatch = monkeypatch

    @property
    def arrays(self):
        return self.keys, self.values, self.bins, self.marks

    def launch(self, warm=False):
        def count(*arguments):
            self.modelled += 1
            return simulated(*arguments)

        simulated = run.Run._simulated
        with self._monkeypatch.context() as patch:
            patch.setattr(run.Run, "_simulated", count)
            return self.machine.launch(self.kernel, ITEMS // 256, 256, *self.arrays, warm=warm)


@pytest.mark.parametrize("name", ["adds", "adds_wide"])
def test_a_loop_of_swaps_is_reused_while_its_sums_grow(name, monkeypatch):
    loop = Loop(monkeypatch, name)
    for value in range(1, 9):
        loop.values[:] = value
        loop.launch()

    sums, keys = (
        (loop.bins.view(np.float32), loop.keys)
        if name == "adds"
        else (loop.bins.view(np.int64), loop.keys // 2)
    )
    np.testing.assert_array_equal(sums, 36 * np.bincount(keys, minlength=len(sums)))
    assert loop.modelled == 2  # The first shows that the keys steer it.


@pytest.mark.parametrize("tier", ["0", "2"])
def test_a_launch_that_surprises_has_its_effects_once(tier, monkeypatch):
    loop = Loop(monkeypatch, "adds", tier=tier)
    for _ in range(3):
        loop.launch()
    loop.values[-1] = 0  # Its swap leaves the word as it is.
    loop.marks[1::3] = 7
    loop.launch()

    assert loop.modelled == 3
    expected = 4 * np.bincount(loop.keys, minlength=BINS) - (np.arange(BINS) == loop.keys[-1])
    np.testing.assert_array_equal(loop.bins.view(np.float32), expected)
    np.testing.assert_array_equal(loop.marks.reshape(-1, 3), [[4, 7, 0]] * ITEMS)
    np.testing.assert_array_equal(loop.values[:-1], 1)


def test_what_an_interrupted_launch_wrote_is_not_undone_with_the_next(monkeypatch):
    monkeypatch.setitem(globals(), "ITEMS", 1 << 17)  # More than one slice can take.
    loop = Loop(monkeypatch, "adds", tier="0")
    for _ in range(3):
        loop.launch()
    with monkeypatch.context() as patch:
        patch.setattr(run, "_FIRST_SLICE_NS", 1)
        interrupted = loop.machine.start(loop.kernel, ITEMS // 256, 256, *loop.arrays)
        assert interrupted.advance() is gcd.Pause.SLICE and interrupted.is_tentative
        interrupted.explain(KeyboardInterrupt())
    marks, sums = loop.marks[::3].copy(), loop.bins.view(np.float32).copy()
    assert set(marks) == {3, 4}

    loop.values[:], loop.values[-1], loop.modelled = 1, 0, 0
    loop.launch()

    assert loop.modelled == 1
    np.testing.assert_array_equal(loop.marks[::3], marks + 1)
    np.testing.assert_array_equal(
        loop.bins.view(np.float32), sums + np.bincount(loop.keys[:-1], minlength=BINS)
    )


@pytest.mark.parametrize(
    ("name", "resets", "modelled"), [("appends", True, 2), ("appends", False, 8), ("looks", True, 8)]
)
def test_tickets_repeat_only_from_the_same_count_and_polls_never(name, resets, modelled, monkeypatch):
    loop = Loop(monkeypatch, name)
    for _ in range(8):
        loop.bins[0] *= not resets
        loop.launch()
    assert loop.modelled == modelled


def test_outcomes_of_zero_are_counted(monkeypatch):
    loop, atomics = Loop(monkeypatch, "searches"), []
    for last in (5, 5, 5, 900, 50):
        loop.bins[last] = 1
        atomics.append(sum(loop.launch().counters["TCC_ATOMIC"]))
    assert atomics == [6, 6, 6, 901, 51]


def test_a_launch_that_is_undone_still_pays_for_its_pages(monkeypatch):
    loop, durations = Loop(monkeypatch, "adds_keys", xnack=True), []
    loop.keys = loop.machine.zeros(ITEMS, np.int32, gcd.MemoryKind.MANAGED)
    for last in (1, 1, 1, 0):
        loop.keys[:], loop.keys[-1] = 1, last
        loop.machine.memory.prefetch(loop.keys.ctypes.data, loop.keys.nbytes, None)
        durations.append(loop.launch().duration_ns)

    assert loop.modelled == 2
    assert min(durations) > loop.machine.device.copy.migration_fault_ns


@seeds(10)
def test_reuse_and_threads_change_nothing(seed, monkeypatch):
    def history(**options):
        pick = random.Random(seed)
        loop = Loop(monkeypatch, STEERED[seed % len(STEERED)], pick.choice([*DEVICES.values()]), **options)
        warm = pick.random() < 0.5
        for _ in range(12):
            if pick.random() < 0.8:
                loop.bins[:] = 0
            if pick.random() < 0.3:
                array, value = (
                    pick.choice((loop.values, loop.values, loop.bins, loop.keys)),
                    pick.randrange(3),
                )
                array[pick.randrange(ITEMS)] = value
            yield loop.launch(warm), [bytes(array) for array in (loop.values, loop.bins, loop.marks)]

    assert list(history(threads=3, tier="012"[seed % 3])) == list(history(reuse=False, threads=1, tier="0"))
