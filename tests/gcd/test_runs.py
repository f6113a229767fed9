"""Dispatches under way: several at once, their pauses, and what they demand of the device."""

import dataclasses
import gc
import os
import weakref

import numpy as np
import pytest

from rocprof_py import gcd
from rocprof_py.errors import GpuFault
from rocprof_py.gcd import Pause
from rocprof_py.gcd import run as runs
from rocprof_py.targets import load_device
from validation.machine import Machine

SOURCE = r"""
#define KERNEL extern "C" __global__ void
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)
#define SEES(flag) __hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM)

KERNEL copy(double* to, const double* from) { to[ITEM] = from[ITEM]; }
KERNEL spill(int* out, int n) {
  volatile int own[40];
  own[n] = n + ITEM;
  for (int trip = 0; trip < 300; trip++) own[39] = trip;
  out[ITEM] = own[n];
}
KERNEL fmas(float* out, float x) {
  float sum = ITEM;
#pragma unroll
  for (int n = 0; n < 1024; n++) sum = sum * x + 1;
  if (sum == 0.5f) *out = sum;
}
__device__ __noinline__ int depth(int n) {
  volatile int pad[16];
  pad[n & 15] = 1;
  return n ? depth(n - 1) + pad[n & 15] : 0;
}
KERNEL recurse(int* out, int n) { out[ITEM] = depth(n); }
KERNEL where(unsigned* out) { out[ITEM / 64] = __builtin_amdgcn_s_getreg(31 << 11 | 4); }

KERNEL spins(int* flag, int* out) { while (!SEES(flag)) {} *out = 7; }
KERNEL sleeps(int* flag, int* out) { while (!SEES(flag)) __builtin_amdgcn_s_sleep(1); *out = 7; }
KERNEL locks(int* flag, int* out) { while (!atomicCAS(flag, 1, 1)) {} *out = 7; }
KERNEL fences(int* flag, int* out) { while (!*flag) __threadfence(); *out = 7; }
KERNEL reports(volatile int* flag, volatile int* out) { while (!*flag) *out = 1; *out = 7; }
KERNEL scans(volatile int* flag, int* out) { for (int n = 0; !flag[n]; n = (n + 1) % 5) {} *out = 7; }
KERNEL leads(int* flag, int* out) {
  if (threadIdx.x == 0) while (!SEES(flag)) {}
  __syncthreads();
  *out = 7;
}
KERNEL relays(int* flag, int* out) {
  __shared__ volatile int seen;
  do {
    __syncthreads();
    if (threadIdx.x == 0) seen = SEES(flag);
    __syncthreads();
  } while (!seen);
  *out = 7;
}
KERNEL counts(int* flag, int* out) { for (long n = 0; !SEES(flag) && n < 1l << 40; n++) {} *out = 7; }
KERNEL counts_in_lds(int* flag, int* out) {
  __shared__ int n;
  while (!SEES(flag)) atomicAdd(&n, 1);
  *out = 7 + (n == -5);
}
KERNEL follower_counts(int* flag, int* out) {
  __shared__ volatile int seen;
  for (long n = 0; threadIdx.x < 64 || n < 1l << 40; n += __builtin_amdgcn_readfirstlane(threadIdx.x) / 64) {
    __syncthreads();
    if (threadIdx.x == 0) seen = SEES(flag);
    __syncthreads();
    if (seen) break;
  }
  *out = 7;
}
KERNEL times_out(int* flag, int* out) {
  for (long start = wall_clock64(); !SEES(flag) && wall_clock64() - start < 25000000;) {}
  *out = 7;
}
KERNEL tallies(int* flag, int* out) { for (int n = 0; n < 20000; n++) atomicAdd(out, 1); }
KERNEL follows(int* volatile* pointer) { while (!*pointer) {} **pointer = 7; }
"""


def loaded(*arguments, **options):
    machine = Machine(*arguments, **options)
    return machine, machine.compile(SOURCE).kernels


def finish(run):
    while isinstance(outcome := run.advance(), Pause):
        pass
    return outcome


def next_wait(run):
    while (outcome := run.advance()) is Pause.SLICE:
        pass
    return outcome


def interleaved(started):
    outcomes, slices = dict.fromkeys(started), 0
    while unfinished := [run for run in started if not isinstance(outcomes[run], gcd.DispatchResult)]:
        outcomes |= {run: run.advance() for run in unfinished}
        slices += 1
    assert slices > 3
    return list(outcomes.values())


@pytest.fixture
def short_slices(monkeypatch):
    monkeypatch.setattr(runs, "_FIRST_SLICE_NS", 1)
    monkeypatch.setattr(runs, "_LONGEST_SLICE_NS", 1)


def test_two_devices_run_interleaved_as_they_do_alone(short_slices):
    large = load_device("mi250x")
    small = dataclasses.replace(
        large,
        architecture=dataclasses.replace(large.architecture, l2_channels=12),
        chip=dataclasses.replace(large.chip, compute_units=20, l2_bytes=3 << 20, memory_clock_mhz=400),
    )
    n = 1 << 20

    def start(device):
        machine, kernels = loaded(device)
        to, source = machine.zeros(n), machine.array(np.arange(float(n)))
        return machine.start(kernels["copy"], n // 256, 256, to, source), to

    (first, one), (second, other) = start(large), start(small)
    together, alone = interleaved([first, second]), [finish(start(device)[0]) for device in (large, small)]
    assert together == alone
    assert one.tolist() == other.tolist() == list(range(n))
    assert [len(result.counters["TCC_HIT"]) for result in together] == [32, 12]
    assert together[1].duration_ns > 3 * together[0].duration_ns


def test_runs_of_one_kernel_have_their_own_arguments_scratch_and_counts(short_slices):
    machine, kernels = loaded()
    outs = [machine.zeros(40 * 64, np.int32) for _ in range(6)]
    results = interleaved([machine.start(kernels["spill"], 40, 64, out, n) for n, out in enumerate(outs)])
    assert [out.tolist() for out in outs] == [list(range(n, n + 40 * 64)) for n in range(6)]
    alone = machine.launch(kernels["spill"], 40, 64, outs[0], 0)
    assert {result.counters["SQ_INSTS"] for result in results} == {alone.counters["SQ_INSTS"]}


STUCK = ["spins", "sleeps", "locks", "fences", "reports", "scans", "leads", "relays"]


@pytest.mark.parametrize("name", [*STUCK, "counts", "counts_in_lds", "follower_counts", "times_out"])
def test_a_kernel_that_waits_pauses_at_the_same_moment_and_then_goes_on(name):
    moments = set()
    for tier in "01":
        machine, kernels = loaded(tier=tier)
        flag, out = machine.zeros(8, np.int32), machine.zeros(1, np.int32)
        run = machine.start(kernels[name], 3, 128, flag, out)
        assert next_wait(run) in (Pause.POLLING, Pause.STUCK)
        moments.add(run.elapsed_ns)
        assert next_wait(run) is (Pause.STUCK if name in STUCK else Pause.POLLING)
        assert run.progress == (0, 3)
        waited = run.elapsed_ns
        flag[0] = 1
        assert waited < finish(run).duration_ns < 2 * waited
        assert out[0] == 7
    assert len(moments) == 1


def test_a_kernel_that_changes_memory_is_not_waiting():
    machine, kernels = loaded()
    out = machine.zeros(1, np.int32)
    assert isinstance(next_wait(machine.start(kernels["tallies"], 1, 1, 0, out)), gcd.DispatchResult)
    assert out[0] == 20000


def test_workgroups_that_do_not_fit_cannot_save_those_that_wait():
    machine, kernels = loaded()
    with pytest.raises(GpuFault, match="nothing is going to change: 0 of 500 workgroups"):
        machine.launch(kernels["leads"], 500, 1024, machine.zeros(1, np.int32), machine.zeros(1, np.int32))


def test_a_run_reaches_memory_that_came_after_its_start():
    machine, kernels = loaded()
    pointer, own = machine.zeros(1, np.uint64), np.zeros(1, np.int32)
    run = machine.start(kernels["follows"], 1, 1, pointer)
    assert next_wait(run) is Pause.STUCK
    pointer[0] = machine.memory.register(own.ctypes.data, 4).address
    finish(run)
    assert own[0] == 7


def test_an_abandoned_run_leaves_nothing_behind():
    machine, kernels = loaded()
    flag, out = machine.zeros(1, np.int32), machine.zeros(64, np.int32)
    expected = machine.launch(kernels["spill"], 1, 64, out, 3)
    run = machine.start(kernels["spins"], 3, 128, flag, out)
    next_wait(run)
    run.abandon()
    assert machine.launch(kernels["spill"], 1, 64, out, 3) == expected
    with pytest.raises(RuntimeError, match="over"):
        run.advance()


def test_the_limit_on_the_stack_applies():
    machine, kernels = loaded()
    out = machine.zeros(64, np.int32)
    launch = machine.describe(kernels["recurse"], 1, 64, out, 300)
    with pytest.raises(GpuFault, match="private memory"):
        machine.gcd.dispatch(kernels["recurse"], launch)
    machine.gcd.dispatch(kernels["recurse"], launch, limits=gcd.Limits(stack_bytes=65536))
    assert set(out) == {300}


def test_demands_are_what_the_hardware_would_have_to_give():
    machine, kernels = loaded()
    n, out = 1 << 21, machine.zeros(1 << 21)
    local = machine.launch(kernels["copy"], n // 256, 256, out, machine.zeros(n))
    assert local.demands["hbm"] == pytest.approx(16 * n / local.duration_ns / 1499, rel=0.01)
    assert local.demands["dispatcher"] == pytest.approx(
        n / 256 * (2.02 + 3 * 0.43) / 1.7 / local.duration_ns, rel=0.01
    )
    assert local.demands["address"] == pytest.approx(
        2 * n / 64 * 16 / 110 / 1.7 / local.duration_ns, rel=0.01
    )
    assert set(local.demands) == {"slots", "valu", "scalar", "address", "dispatcher", "l2", "hbm"}
    assert local.resident_share == 0

    pinned, peer = machine.zeros(n, kind=gcd.MemoryKind.PINNED), machine.zeros(n, device=2)
    remote = machine.launch(kernels["copy"], n // 256, 256, peer, pinned)
    assert remote.demands["from_host"] == pytest.approx(8 * n / remote.duration_ns / 26, rel=0.02)
    assert remote.demands["to_peer:2"] == pytest.approx(8 * n / remote.duration_ns / 38, rel=0.02)
    assert not {"to_host", "from_peer:2"} & set(remote.demands)

    full, tenth = (machine.launch(kernels["fmas"], groups, 256, out, 0.5) for groups in (880, 88))
    assert (full.resident_share, tenth.resident_share) == (1, 0.1)
    assert full.demands["valu"] == pytest.approx(8 * 1024 * 4 * 1.07 / 1.7 / full.duration_ns, rel=0.02)
    assert 0.8 < full.demands["slots"] < 1
    assert 0.05 < tenth.demands["slots"] < 0.1


def test_a_wave_and_the_debugger_agree_on_where_it_is():
    machine, kernels = loaded()
    out = machine.zeros(600, np.uint32)
    machine.launch(kernels["where"], 200, 192, out)
    places = [(word >> 13 & 7, word >> 8 & 15, word >> 4 & 3, word & 15) for word in out.tolist()]
    assert places[:4] == [(0, 0, 0, 0), (0, 0, 1, 0), (0, 0, 2, 0), (1, 0, 0, 0)]
    assert places[330:333] == [(0, 0, 3, 0), (0, 0, 0, 1), (0, 0, 1, 1)]
    run = machine.start(kernels["spins"], 200, 192, machine.zeros(1, np.int32), out)
    waves = run.explain(next_wait(run)).halt.waves
    assert [(wave.shader_engine, wave.compute_unit, wave.simd, wave.slot) for wave in waves] == places


def test_an_unloaded_module_takes_its_memory_and_programs_along():
    machine, kernels = loaded()
    out, kernel = machine.zeros(64), kernels["copy"]
    machine.launch(kernel, 1, 64, out, out)
    program = weakref.ref(machine.gcd.program(kernel))
    machine.gcd.unload(kernel.module)
    gc.collect()
    assert program() is None
    assert machine.memory.find(kernel.module.base) is None
    with pytest.raises(GpuFault, match="unloaded"):
        machine.launch(kernel, 1, 64, out, out)


def test_a_gcd_takes_its_threads_along():
    gc.collect()
    before = set(os.listdir("/proc/self/task"))
    machine, kernels = loaded(threads=3)
    machine.launch(kernels["copy"], 4096, 256, machine.zeros(1 << 20), machine.zeros(1 << 20))
    helpers = set(os.listdir("/proc/self/task")) - before
    del machine, kernels
    gc.collect()
    assert len(helpers) == 2
    assert not helpers & set(os.listdir("/proc/self/task"))
