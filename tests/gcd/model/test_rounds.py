"""Shader engines and the memory system work side by side, and hear from each other two rounds later."""

import dataclasses

import numpy as np
import pytest

from rocprof_py.gcd import run
from rocprof_py.targets import load_device
from validation.machine import Machine

ITEMS = 1 << 16
SOURCE = r"""
#define KERNEL(name) extern "C" __global__ void name(const int* __restrict__ keys, int* __restrict__ out)
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(gathers) {
  int sum = 0;
  for (int n = 0; n < 2 + blockIdx.x % 20; n++) sum += keys[keys[(ITEM + 999 * n) % 65536]];
  out[ITEM] = sum;
}
KERNEL(streams_scalars) {
  int sum = ITEM;
  for (int n = 0; n < 48; n++) sum = 3 * sum + keys[(blockIdx.x * 160 + n * 16) % 65536];
  out[ITEM] = sum;
}
KERNEL(takes_tickets) {
  for (int ticket; (ticket = atomicAdd(out, 1)) < 150000;)
    out[1 + ticket % 65535] = keys[ticket % 65536] + ITEM;
}
KERNEL(chases_scalars) {
  int at = 0;
  for (int n = 1; n <= out[1]; n++) at = keys[at] + 32 * n;
  out[0] = at;
}
KERNEL(drops_scalars) {
  asm volatile(".rept 15\n s_load_dword s20, %0, 0 glc\n .endr" ::"s"(keys + blockIdx.x * 32) : "s20");
}
"""


def launched(name, device, groups, size, **options):
    machine = Machine(device, reuse=False, **options)
    keys = machine.array(np.random.default_rng(1).integers(0, ITEMS, ITEMS, np.int32))
    out = machine.zeros(ITEMS, np.int32)
    return machine.launch(machine.compile(SOURCE).kernels[name], groups, size, keys, out), bytes(out)


@pytest.mark.parametrize("device", ["mi250x", "mi300x"])
@pytest.mark.parametrize("name", ["gathers", "streams_scalars", "takes_tickets"])
def test_neither_threads_nor_pauses_change_anything(name, device, monkeypatch):
    alone = launched(name, device, ITEMS // 128, 128, threads=1)
    monkeypatch.setattr(run, "_LONGEST_SLICE_NS", 1)
    assert launched(name, device, ITEMS // 128, 128, threads=2) == alone
    assert launched(name, device, ITEMS // 128, 128, threads=11) == alone


def test_a_scalar_load_that_misses_waits_for_the_memory():
    machine, durations = Machine(), []
    kernel, model = machine.compile(SOURCE).kernels["chases_scalars"], machine.device.model
    for trips in (500, 1500):
        arrays = machine.zeros(ITEMS, np.int32), machine.array(np.array([0, trips], np.int32))
        durations.append(machine.launch(kernel, 1, 64, *arrays).duration_ns)

    # Each trip reads a new line, nearly always from an open row, and has a few instructions and a branch.
    latency = model["scalar_hit_cycles"] + model["l2_hit_cycles"] + model["hbm_cycles"]
    assert (durations[1] - durations[0]) * 1.7 / 1000 == pytest.approx(latency, abs=60)


def test_waves_that_end_before_their_scalar_loads_lose_none():
    large = load_device()
    small = dataclasses.replace(large, chip=dataclasses.replace(large.chip, compute_units=8))
    counters = launched("drops_scalars", small, 64, 1024)[0].counters

    lookups = sum(sum(counters[f"SQC_DCACHE_{kind}"]) for kind in ("HITS", "MISSES", "MISSES_DUPLICATE"))
    assert lookups == sum(counters["SQ_INSTS_SMEM"]) >= 64 * 16 * 15
    assert sum(counters["TCC_READ"]) == sum(counters["SQC_DCACHE_MISSES"]) >= 64 * 16 * 15
