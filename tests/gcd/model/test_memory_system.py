"""Channels, banks, partial writes, contended swaps and the launch rate, against hand arithmetic."""

import dataclasses

import numpy as np
import pytest

from rocprof_py import gcd
from rocprof_py.targets import load_device
from validation.machine import Machine

SOURCE = """
#define KERNEL extern "C" __global__ void
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)
KERNEL read_rows(float* data, size_t pitch) {
  if (data[ITEM / 64 * pitch + ITEM % 64] == 1) *data = 0;
}
KERNEL store(float* data, size_t stride) { data[ITEM * stride] = 1; }
KERNEL add(double* sums, int apart, double term) {
  if (threadIdx.x == 0) atomicAdd(sums + blockIdx.x * apart, term);
}
KERNEL count(int* counts, int size) { atomicAdd(counts + ITEM % size, 1); }
KERNEL nothing() {}
KERNEL square(float* data, int trips) {
  float value = data[ITEM];
  for (int trip = 0; trip < 64 * trips; trip++) value = value * value + 1;
  data[ITEM] = value;
}
KERNEL blur(double* to, const double* from, int pitch) {
  to[ITEM] = from[ITEM] + from[ITEM + pitch] + from[ITEM + 2 * pitch];
}
"""


def launch(name, groups, threads, *arguments, kind=gcd.MemoryKind.DEVICE, **model):
    """An argument in a list is an array of so many floats."""
    device = load_device()
    machine = Machine(dataclasses.replace(device, model={**device.model, **model}))
    values = [
        machine.zeros(each[0], np.float32, kind) if isinstance(each, list) else each for each in arguments
    ]
    return machine.launch(machine.compile(SOURCE).kernels[name], groups, threads, *values)


def read_rows(pitch, rows=4096, **model):
    return launch("read_rows", rows // 4, 256, [rows * pitch], pitch, **model)


@pytest.mark.parametrize(("pitch_bytes", "channels"), [(4096, 32), (32768, 8), (65536, 4), (65536 + 256, 32)])
def test_rows_a_large_power_of_two_apart_crowd_a_few_channels(pitch_bytes, channels):
    reads = np.array(read_rows(pitch_bytes // 4).counters["TCC_EA_RDREQ"])
    assert np.count_nonzero(reads > 16) == channels


def test_four_channels_give_an_eighth_of_the_bandwidth():
    longer, shorter = (read_rows(16384, rows, hbm_bank_cycles=0).duration_ns for rows in (16384, 8192))
    assert 8192 * 256 / (longer - shorter) == pytest.approx(1500 / 8, rel=0.05)


def test_a_bank_opens_one_row_after_another():
    """Each row of the array is in a row of its own, in the 32 banks of four channels."""
    longer, shorter = (read_rows(16384, rows, hbm_bank_cycles=3400).duration_ns for rows in (16384, 8192))
    assert 1 <= (longer - shorter) / (8192 / (4 * 32) * 2000) < 1.5


def test_a_partial_write_costs_a_read_too():
    def each_ns(stride):
        first, second = (launch("store", n // 256, 256, [n * stride], stride) for n in (1 << 18, 1 << 19))
        return (second.duration_ns - first.duration_ns) / (1 << 18)

    # One word in 64 bytes takes two bursts. Two words there are taken to fill them, and need one.
    assert each_ns(16) >= 2 * 64 / 1500
    assert 2 * each_ns(8) == pytest.approx(64 / 1500, rel=0.1)


def test_each_swap_that_succeeds_makes_the_waiting_ones_fail():
    waves = 2000
    same, spread, unchanged = (
        launch("add", waves, 64, [2 * waves], apart, term) for apart, term in ((0, 1.0), (1, 1.0), (0, 0.0))
    )
    # With n waves left, a success takes their n attempts of 2 cycles, or else a round trip.
    assert same.duration_ns == pytest.approx(sum(max(2 * n, 375) for n in range(waves)) / 1.7, rel=0.05)
    for name in ("TCC_ATOMIC", "TCP_TCC_ATOMIC_WITH_RET_REQ"):
        assert sum(same.counters[name]) == pytest.approx(waves * (waves + 1) / 2, rel=0.05)
    assert sum(spread.counters["TCC_ATOMIC"]) == sum(unchanged.counters["TCC_ATOMIC"]) == waves
    assert max(spread.duration_ns, unchanged.duration_ns) < same.duration_ns / 100
    assert same.regime == "contended swaps"


@pytest.mark.parametrize(("threads", "waves_per_ns"), [(64, 0.83), (1024, 3.2)])
def test_waves_are_launched_at_the_measured_rates(threads, waves_per_ns):
    groups = 100_000 * 64 // threads
    assert 100_000 / launch("nothing", groups, threads).duration_ns == pytest.approx(waves_per_ns, rel=0.06)


@pytest.mark.parametrize(
    ("regime", "arguments"),
    [
        ("tiny", ("store", 1, 64, [64], 1)),
        ("launch-bound", ("nothing", 50_000, 64)),
        ("streaming", ("store", 16384, 256, [4 << 22], 4)),
        ("strided", ("read_rows", 4096, 256, [1 << 28], 16384)),
        ("scattered", ("store", 1024, 256, [33 << 18], 33)),
        ("stencil", ("blur", 16384, 256, [1 << 23], [1 << 24], 1 << 16)),
        ("atomic", ("count", 4096, 256, [64], 3)),
        ("compute-bound", ("square", 3520, 256, [1 << 20], 8)),
        ("latency-bound", ("square", 1, 64, [64], 256)),
    ],
)
def test_a_kernel_is_put_in_its_regime(regime, arguments):
    assert launch(*arguments).regime == regime


def test_a_kernel_on_pinned_memory_is_in_a_regime_of_its_own():
    assert launch("store", 1024, 256, [1 << 18], 1, kind=gcd.MemoryKind.PINNED).regime == "host memory"
