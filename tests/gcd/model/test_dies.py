"""What a chip of several dies does: its rotation, its L2s, its Infinity Cache and its power cap."""

import dataclasses
import random

import numpy as np
import pytest

from rocprof_py.errors import GpuFault
from rocprof_py.targets import load_device
from tests.fuzzing import seeds
from validation.machine import Machine

SOURCE = r"""
#define KERNEL extern "C" __global__ void
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)
KERNEL copy(double* to, const double* from) { to[ITEM] = from[ITEM]; }
KERNEL read(double* never, const double* from) { asm volatile("" ::"v"(from[ITEM])); }
KERNEL read_round(const double* from, int groups) {
  asm volatile("" ::"v"(from[blockIdx.x % groups * 256 + threadIdx.x]));
}
KERNEL read_sparsely(double* never, const double* from) { asm volatile("" ::"v"(from[ITEM / 256 * 256])); }
KERNEL read_past_l1(const volatile double* from) { from[16 * ITEM]; }
KERNEL multiply(double x, int trips) {
  double __attribute__((ext_vector_type(4))) sums = 0;
  for (int trip = 0; trip < trips; trip++) sums = __builtin_amdgcn_mfma_f64_16x16x4f64(x, x, sums, 0, 0, 0);
  asm volatile("" ::"v"(sums));
}
KERNEL wait_on_one_die(volatile int* flag) { while (blockIdx.x % 8 == 0 && !*flag) {} }
KERNEL note_die(int* dies) { dies[blockIdx.x] = __builtin_amdgcn_s_getreg(20 | 3 << 11); }
KERNEL work(double x, int trips, int period) {
  if (blockIdx.x % period) return;
  for (int trip = 0; trip < trips; trip++)
    asm volatile(".rept 100\n v_fma_f64 %0, %0, %0, %0\n .endr" : "+v"(x));
}
"""
MIB = 1 << 20
CACHE = 8 * MIB


class Package(Machine):
    """An MI300X with a small Infinity Cache."""

    def __init__(self, name="mi300x", model=(), **options):
        device = load_device(name)
        chip = dataclasses.replace(device.chip, infinity_cache_bytes=CACHE)
        super().__init__(dataclasses.replace(device, chip=chip, model=device.model | dict(model)), **options)
        self.kernels = self.compile(SOURCE).kernels

    def run(self, name, to, source, warm=True):
        return self.launch(self.kernels[name], len(source) // 256, 256, to, source, warm=warm)

    def missed(self, source, name="read", warm=True):
        """The share of an array that a sweep over it takes from HBM."""
        result = self.run(name, source, source, warm)
        rate = self.device.chip.memory_gb_per_s * self.device.model["hbm_efficiency_share"]
        return pytest.approx(
            result.demands.get("hbm", 0) * result.duration_ns * rate / source.nbytes, abs=0.02
        )


@pytest.mark.parametrize(("name", "dies"), [("mi300x", 8), ("mi300a", 6), ("mi300x:cpx", 1)])
def test_workgroups_go_to_the_dies_in_rotation(name, dies):
    package = Package(name)
    seen = package.zeros(3000, np.int32)
    package.launch(package.kernels["note_die"], len(seen), 1024, seen)
    assert seen.tolist() == [group % dies for group in range(len(seen))]


def test_the_rotation_takes_no_notice_of_load():
    package = Package()
    one_die, all_dies = (package.launch(package.kernels["work"], 304 * n, 256, 0.0, 40, n) for n in (8, 7))
    # 304 workgroups work in each: on the 38 compute units of one die, or on all 304.
    alone_ns = 4000 * 4 / 2.1
    assert one_die.duration_ns == pytest.approx(8 * alone_ns, rel=0.1)
    assert all_dies.duration_ns < 3 * alone_ns


@pytest.mark.parametrize(("groups", "dies"), [(64, 1), (68, 2), (63, 8)])
def test_a_line_is_fetched_once_by_each_die_that_reads_it(groups, dies):
    package = Package()
    result = package.launch(
        package.kernels["read_round"], 16 * groups, 256, package.zeros(256 * groups), groups
    )
    arguments = 8
    assert sum(result.counters["TCC_EA0_RDREQ"]) == 16 * groups * dies + arguments


def test_the_infinity_cache_outlasts_the_l2_and_counters_cannot_see_it():
    package = Package()
    a, b = package.zeros(MIB // 4), package.zeros(MIB // 4)
    first, again = (package.run("copy", b, a) for _ in range(2))
    assert again.duration_ns < first.duration_ns
    for name in ("TCC_EA0_RDREQ", "TCC_EA0_WRREQ", "TCC_HIT", "TCC_MISS"):
        assert again.counters[name] == first.counters[name]
    assert (package.missed(a), package.missed(b, warm=False), package.missed(b)) == (0, 0, 0)
    package.gcd.forget(a.ctypes.data, a.nbytes // 2)
    assert (package.missed(a), package.missed(a)) == (0.5, 0)


def test_the_infinity_cache_loses_what_was_used_longest_ago():
    package = Package()
    a, b, c = (package.zeros(3 * MIB // 8) for _ in range(3))
    assert [package.missed(array) for array in (a, b, a, c, a)] == [1, 1, 0, 1, 0]
    assert package.missed(b).expected >= 1 / 3
    larger = package.zeros(3 * CACHE // 8)
    assert (package.missed(larger), package.missed(larger), package.missed(a)) == (1, 1, 1)


def test_a_few_lines_of_an_array_do_not_warm_the_rest():
    package = Package()
    a = package.zeros(MIB // 4)
    assert (package.missed(a, "read_sparsely"), package.missed(a)) == (1 / 16, 15 / 16)
    assert (package.missed(a, "read_sparsely"), package.missed(a)) == (0, 0)


@seeds(2)
def test_reuse_and_threads_change_nothing(seed):
    outcomes, chooser = [], random.Random(seed)
    sizes = [chooser.choice((1, 2, 3)) * MIB // 8 for _ in range(5)]
    loop = [(chooser.choice(("copy", "read")), *chooser.sample(range(5), 2)) for _ in range(4)]
    for options in ({"reuse": False, "threads": 1}, {"threads": 2}):
        package = Package(**options)
        arrays = [package.zeros(size) for size in sizes]
        results = [
            package.run(name, arrays[to], arrays[source][: sizes[to]]) for name, to, source in loop * 4
        ]
        outcomes.append(
            [(result.duration_ns, result.demands, result.counters["TCC_HIT"]) for result in results]
        )
    assert outcomes[0] == outcomes[1]
    assert all(last is before for last, before in zip(results[-4:], results[-8:], strict=False))


def test_the_power_cap_holds_once_the_boost_is_spent():
    package = Package(model={"boost_ms": 0.1, "alu_power": 2.0})

    def work(groups, warm=True):
        return package.launch(package.kernels["work"], groups, 256, 0.0, 200, 1, warm=warm).duration_ns

    busy_ns = 20_000 * 4 / 2.1
    durations = [work(304) for _ in range(4)]
    # Each trip of the loop also has a taken branch of 20 cycles, and three scalar instructions.
    assert durations[:2] == pytest.approx([busy_ns + 200 * 32 / 2.1 + 2000] * 2, rel=0.03)
    assert durations[1] < durations[2] < durations[3] == pytest.approx(2 * busy_ns, rel=0.02)
    assert work(304, warm=False) == pytest.approx(durations[0], abs=1000)
    # A tenth of the device draws a fifth of the cap, and so earns back a part of the boost.
    assert work(30) == pytest.approx(durations[1], abs=200)
    assert durations[0] < work(304) < durations[3]


def test_a_matrix_instruction_that_holds_the_vector_alu_pays_once():
    package = Package(model={"boost_ms": 0, "alu_power": 4.0})
    result = package.launch(package.kernels["multiply"], 304, 256, 0.0, 100, warm=True)
    assert result.duration_ns == pytest.approx(4 * 100 * 32 / 2.1, rel=0.02)


def test_a_load_past_the_l1_fetches_a_whole_line_too():
    package = Package()
    counters = package.launch(package.kernels["read_past_l1"], 8, 256, package.zeros(16 * 2048)).counters
    assert sum(counters["TCC_BUBBLE"]) == 2048


def test_a_die_that_waits_for_ever_is_a_deadlock_though_workgroups_queue_for_it():
    package = Package()
    with pytest.raises(GpuFault, match=r"nothing is going to change: 700 of 800"):
        package.launch(package.kernels["wait_on_one_die"], 8 * 100, 1024, package.zeros(1))
