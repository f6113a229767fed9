"""What the L2 keeps between dispatches, and that reuse survives it."""

import random

import numpy as np
import pytest

from rocprof_py import gcd
from tests.fuzzing import seeds
from validation.machine import Machine

SOURCE = r"""
#define KERNEL extern "C" __global__ void
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)
KERNEL copy(double* to, const double* from) { to[ITEM] = from[ITEM]; }
KERNEL read(double* never, const double* from) { asm volatile("" ::"v"(from[ITEM])); }
KERNEL stream(double* never, const double* from) {
  asm volatile("" ::"v"(__builtin_nontemporal_load(from + ITEM)));
}
KERNEL gather(double* to, const int* from) { to[ITEM] = to[from[ITEM]]; }
KERNEL wait_and_read(volatile double* flag, const volatile double* from) { while (!*flag) {} from[ITEM]; }
"""
MIB = 1 << 20
ARGUMENTS = 128
"""At most so many bytes of a launch's own are fetched every time."""


class Device(Machine):
    def __init__(self, **options):
        super().__init__(**options)
        self.kernels = self.compile(SOURCE).kernels

    def run(self, name, to, source, warm=True):
        return self.launch(self.kernels[name], len(source) // 256, 256, to, source, warm=warm)

    def fetched(self, source, name="read", warm=True):
        """The share of an array that a sweep over it has to fetch."""
        return share_fetched(self.run(name, source, source, warm), source)


def share_fetched(result, source):
    return pytest.approx(
        64 * sum(result.counters["TCC_EA_RDREQ"]) / source.nbytes, abs=2 * ARGUMENTS / source.nbytes
    )


def test_what_was_read_or_written_stays_until_a_cold_dispatch():
    device = Device()
    a, b = device.zeros(MIB // 8), device.zeros(MIB // 8)
    first, again = (device.run("copy", b, a) for _ in range(2))
    assert (share_fetched(first, a), device.fetched(a), device.fetched(b)) == (1, 0, 0)
    assert again.duration_ns < first.duration_ns
    assert again.demands["hbm"] * again.duration_ns == pytest.approx(
        MIB / 1499, rel=0.01
    )  # The stores alone.
    assert (device.fetched(a, warm=False), device.fetched(a), device.fetched(a)) == (1, 1, 0)


def test_a_cold_dispatch_is_the_same_after_warm_ones():
    results = []
    for warm_ones in (0, 2):
        device = Device(reuse=False)
        a, b = device.zeros(MIB // 8), device.zeros(MIB // 8)
        for _ in range(warm_ones):
            device.run("copy", b, a)
        results.append(device.run("copy", b, a, warm=False))
    assert results[0] == results[1]


@pytest.mark.parametrize("part", [1 / 8, 3 / 4])
def test_a_range_can_be_forgotten(part):
    device = Device()
    a = device.zeros(MIB // 4)
    device.fetched(a)
    device.gcd.forget(a.ctypes.data + 4096, int(part * a.nbytes))
    device.gcd.forget(np.zeros(1).ctypes.data, 1 << 40)
    assert device.fetched(a) == part


def test_a_large_sweep_displaces_everything_unless_it_streams():
    device = Device()
    small, large = device.zeros(MIB // 8), device.zeros(32 * MIB // 8)
    device.fetched(small)
    assert (device.fetched(large, "stream"), device.fetched(small, "stream"), device.fetched(small)) == (
        1,
        0,
        0,
    )
    assert (device.fetched(large), device.fetched(large), device.fetched(small)) == (1, 1, 1)


def test_only_the_devices_own_memory_stays():
    device = Device()
    on_host = device.zeros(MIB // 8, kind=gcd.MemoryKind.PINNED_NONCOHERENT)
    assert (device.fetched(on_host), device.fetched(on_host)) == (1, 1)


def test_a_run_sees_the_l2_as_it_was_at_its_start():
    device = Device()
    flag, a = device.zeros(1), device.zeros(4096)
    device.fetched(a)
    run = device.start(device.kernels["wait_and_read"], 16, 256, flag, a, warm=True)
    device.gcd.forget(a.ctypes.data, a.nbytes)
    flag[0] = 1
    while isinstance(result := run.advance(), gcd.Pause):
        pass
    assert share_fetched(result, a) == 0


@seeds(3)
def test_reuse_converges_and_changes_nothing(seed):
    pick = random.Random(seed)
    sizes = [pick.choice((1, 40, 500, 1200)) * 256 for _ in range(4)]
    loop = [(pick.choice(("copy", "copy", "read", "stream")), *pick.sample(range(4), 2)) for _ in range(4)]
    outcomes = []
    for options in ({"reuse": True, "threads": 1}, {"reuse": False, "threads": 2}):
        device, rounds = Device(**options), []
        arrays, indices = (
            [device.zeros(size) for size in sizes],
            device.array(np.arange(256, dtype=np.int32)[::-1]),
        )
        for _ in range(4):
            rounds.append(
                [device.run(name, arrays[to], arrays[source][: sizes[to]]) for name, to, source in loop]
            )
            device.run("gather", arrays[0], indices)
            device.gcd.forget(arrays[1].ctypes.data, 1000)
        outcomes.append(rounds)
    assert outcomes[0] == outcomes[1]
    assert all(earlier is later for earlier, later in zip(*outcomes[0][2:], strict=True))
