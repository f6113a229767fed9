"""A what-if against the kernel that really lacks the cost."""

import numpy as np
import pytest

from validation.machine import Machine, find_kernel

SOURCE = """
#define KERNEL extern "C" __global__ void
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)
KERNEL every(float* y, int step) { y[ITEM * step] += 1; }
KERNEL rows(float* y, int pitch) { y[ITEM / 64 * pitch + ITEM % 64] += 1; }
KERNEL banks(float* y, int step) {
  __shared__ float tile[4096];
  tile[threadIdx.x] = y[ITEM];
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < 256; ++i) sum += tile[threadIdx.x % 64 * step + i];
  y[ITEM] = sum;
}
KERNEL count(int* y, int bins) { atomicAdd(y + ITEM % bins, 1); }
"""


@pytest.fixture(scope="module")
def machine():
    return Machine(hotspots=True)


def shares(machine, name, groups, *arguments):
    kernel = find_kernel(machine.compile(SOURCE), name)
    launch = machine.describe(kernel, groups, 256, *arguments)
    return {one.removed: one.time_share for one in machine.gcd.what_ifs(kernel, launch, warm=False)}


@pytest.mark.parametrize(
    ("removed", "name", "groups", "flawed", "fixed"),
    [
        ("strides", "every", 4096, 8, 1),
        ("strides", "every", 60_000, 4, 1),  # So large that only its start is rehearsed.
        ("pitch", "rows", 1024, 16384, 16384 + 64),
        ("conflicts", "banks", 440, 32, 33),
    ],
)
def test_it_takes_as_long_as_the_fixed_kernel_and_writes_nothing(
    machine, removed, name, groups, flawed, fixed
):
    y = machine.zeros(68 << 20, np.float32)

    found = shares(machine, name, groups, y, flawed)

    assert not y[: 1 << 20].any()
    assert removed not in shares(machine, name, groups, y, fixed) or removed == "pitch"
    kernel = find_kernel(machine.compile(SOURCE), name)
    before, after = (machine.launch(kernel, groups, 256, y, value).duration_ns for value in (flawed, fixed))
    assert after < 0.8 * before
    assert 1 - found[removed] == pytest.approx(1 - after / before, rel=0.2)


def test_only_atomics_that_share_words_gain_from_reducing_first(machine):
    y = machine.zeros(1 << 18, np.int32)

    shared, apart = (shares(machine, "count", 1024, y, bins)["contention"] for bins in (3, 1 << 18))

    assert shared < 0.1
    assert apart == pytest.approx(1, abs=0.02)
