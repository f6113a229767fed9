"""The cases that each measure one part of a device."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from rocprof_py.gcd import MemoryKind
from validation import programs
from validation.families import MIB, cus, family, kernel_in, launcher, may_be_cached, numbers
from validation.machine import Machine
from validation.observation import Observation, continued

_PEAK_GROUPS_PER_CU = 128
_L2_SWEEP_WORDS = 1 << 18


@family("vcopy")
def _vcopy(machine: Machine, launch: str) -> Observation:
    kernel, arrays = kernel_in(machine, "streaming", "vcopy"), [machine.zeros(MIB) for _ in range(3)]
    for _ in range(1 + (launch != "first")):
        result = machine.launch(kernel, 4096, 256, *arrays, MIB, 0)
    return Observation.of(result, kernel)


@family("memset")
def _memset(machine: Machine) -> Observation:
    launch, words = launcher(machine, "streaming", "fill"), machine.zeros(8 * MIB)
    return continued(lambda n: launch(n // 256, 256, words, 0, n), 4 * MIB, 8 * MIB, 32 * MIB)


def _lds_for(groups_per_cu: int) -> int:
    return 65536 // (groups_per_cu + 1) + 512


@family("stream-init", "stream-read", "stream-scale", "stream-3pt")
def _stream(machine: Machine, kernel: str, shape: str) -> Observation:
    threads, groups_per_cu = numbers(shape)
    launch, lds = launcher(machine, "streaming", kernel), _lds_for(groups_per_cu)
    size = min(threads * groups_per_cu * 32768, 3 * MIB)
    a, b, useful = (
        machine.zeros(2 * size),
        machine.zeros(2 * size),
        8 if kernel in ("stream_init", "stream_read") else 16,
    )
    return continued(
        lambda n: launch(n // threads, threads, a, b, n, 0, lds=lds, bytes=useful * n),
        size,
        2 * size,
        1 << 28,
    )


@family("peak-hbm")
def _peak_hbm(machine: Machine) -> Observation:
    launch, a, b = launcher(machine, "streaming", "copy"), machine.zeros(6 * MIB), machine.zeros(6 * MIB)
    return continued(lambda n: launch(n, 256, a, b, bytes=16 * 256 * n), 12288, 24576, 20480 * cus(machine))


@family("small-scale")
def _small_scale(machine: Machine, count: str, block: str) -> Observation:
    """Launches follow each other with the arrays swapped, and no counters are collected."""
    (full,), (threads,) = numbers(count), numbers(block)
    kernel, most = kernel_in(machine, "streaming", "small_scale"), 4 * MIB
    a, b = machine.zeros(min(full, most)), machine.zeros(min(full, most))

    def run(n: int) -> Observation:
        for to, source in ((b, a), (a, b)):
            result = machine.launch(kernel, n // threads + 1, threads, to, source, n, warm=True)
        return Observation.of(result, kernel, bytes=16 * n)

    return run(full) if full <= most else continued(run, most // 2, most, full)


@family("fabric-read")
def _fabric_read(machine: Machine, place: str) -> Observation:
    kinds = {"device": MemoryKind.DEVICE, "host-coherent": MemoryKind.PINNED}
    data = machine.zeros(16 * MIB, np.uint32, kinds.get(place, MemoryKind.PINNED_NONCOHERENT))
    launch = launcher(machine, "streaming", "fabric_read")
    return continued(lambda n: launch(4096, 1024, data, n, 1), 8 * MIB, 16 * MIB, 10 << 30)


@family("fabric-atomic")
def _fabric_atomic(machine: Machine) -> Observation:
    launch, data = (
        launcher(machine, "streaming", "fabric_atomic"),
        machine.zeros(2 * MIB, np.uint32, MemoryKind.PINNED),
    )
    return continued(lambda n: launch(1024, 1024, data, n, 1), MIB, 2 * MIB, 107_374_182)


@family("copy-peer")
def _copy_peer(machine: Machine, engine: str, links: str) -> Observation:
    peer = {"4link": 1, "2link": 6, "1link": 2}[links]
    if engine == "sdma":
        return programs.copy_to_peer(machine, peer)
    ours, theirs = machine.zeros(2 * MIB), machine.zeros(2 * MIB, device=peer)
    return launcher(machine, "streaming", "copy")(8192, 256, ours, theirs, bytes=16 * MIB)


@family("mix")
def _mix(machine: Machine, type_: str, steps: str) -> Observation:
    launch = launcher(machine, "mix", "mix", f"-DTYPE={type_}", f"-DSTEPS={steps[1:]}", "-fno-slp-vectorize")
    data = machine.zeros(4096 * 2048)
    seed = {"f32": 1.0, "f64": 1.0, "i32": 1, "f32x2": 0x3F800000_3F800000, "f16x2": 0x3C00_3C00}[type_]
    groups = 16 * cus(machine)
    return continued(lambda n: launch(n, 256, seed, data), groups, 2 * groups, 16384)


@family("issue-vmov", "issue-smov", "issue-snop")
def _issue(machine: Machine, kernel: str) -> Observation:
    launch = launcher(machine, "compute", kernel)
    return continued(lambda n: launch(n, 1024), 8 * cus(machine), 16 * cus(machine), MIB)


@family("instmix")
def _instmix(machine: Machine) -> Observation:
    return launcher(machine, "compute", "instmix")(1, 64)


@family("peak-fma")
def _peak_fma(machine: Machine, type_: str) -> Observation:
    launch, groups = launcher(machine, "compute", f"peak_fma_{type_}"), 16 * cus(machine)
    data, threads = machine.zeros(4 * groups * 256), groups * 256
    elements = 512 * MIB * 8 // int(type_[1:])
    return continued(
        lambda n: launch(groups, 256, data, n, flops=2048 * n), 2 * threads, 4 * threads, elements
    )


@family("peak-mfma")
def _peak_mfma(machine: Machine, type_: str) -> Observation:
    launch, groups = launcher(machine, "compute", f"peak_mfma_{type_}"), 8 * cus(machine)
    out, flops = machine.zeros(1), 4 * groups * {"f16": 16384, "f32": 4096, "f64": 2048, "i8": 32768}[type_]
    return continued(
        lambda n: launch(groups, 256, out, n, flops=flops * n), 16, 48, 2000 * _PEAK_GROUPS_PER_CU // 8
    )


@family("peak-lds")
def _peak_lds(machine: Machine) -> Observation:
    launch, groups, out = launcher(machine, "compute", "peak_lds"), 8 * cus(machine), machine.zeros(1)
    full = 2000 * _PEAK_GROUPS_PER_CU // 8
    return continued(lambda n: launch(groups, 256, out, n, bytes=4 * 256 * groups * n), 256, 768, full)


@family("lds-conflict")
def _lds_conflict(machine: Machine, threads: str) -> Observation:
    return launcher(machine, "compute", "lds_conflict")(1, int(threads[1:]), machine.zeros(1), 0)


@family("occ-vgpr", "occ-full")
def _occupancy(machine: Machine, kernel: str) -> Observation:
    launch, out, steps = launcher(machine, "compute", kernel), machine.zeros(1), 10
    groups = 16 * cus(machine)
    return continued(lambda n: launch(n, 256, out, steps, 1.5), groups, 2 * groups, MIB * 100 / steps)


def _cache_launcher(machine: Machine, kernel: str) -> Callable[..., Observation]:
    return launcher(
        machine,
        "caches",
        kernel,
        f"-DL1_WORDS={machine.device.chip.l1_bytes // 4}",
        f"-DL2_WORDS={_L2_SWEEP_WORDS}",
    )


@family("l1-stride")
def _l1_stride(machine: Machine, type_: str, stride: str) -> Observation:
    launch, data = _cache_launcher(machine, f"l1_stride_{type_}"), machine.zeros(8192)
    useful = 1024 * int(type_[1:])
    return continued(
        lambda n: launch(1, 1024, data, int(stride[1:]), n, 0, bytes=useful * n), 64, 256, 147_456
    )


@family("chase")
def _chase(machine: Machine, size: str) -> Observation:
    lines, words = round(float(size.removesuffix("KiB")) * 8), 16
    data, first = machine.zeros((lines, words), np.uint64), machine.zeros(1, np.uint64)
    # Where the caches can hold a lap, the words of a line come round once before the timed laps begin.
    untimed = lines * words if lines < 1 << 17 else lines if may_be_cached(machine, 128 * lines) else 1 << 17
    loads = 32 * math.ceil(max(untimed, 16384) / 32)
    timed = loads if lines < 1 << 17 else 1 << 17
    order, visit = np.random.default_rng(0).permutation(lines), np.arange(loads + timed + 1)
    places = order[visit % lines] * words + visit // lines % words
    data.reshape(-1)[places[:-1]] = data.ctypes.data + 8 * places[1:]
    first[0] = data.ctypes.data + 8 * places[0]
    launch = _cache_launcher(machine, "chase")
    return continued(lambda n: launch(1, 1, first, n, loads=n), loads, loads + timed, 1e9)


@family("l2-sweep")
def _l2_sweep(machine: Machine, size: str) -> Observation:
    runs = int(size[1:])
    launch, data, groups = (
        _cache_launcher(machine, "l2_sweep"),
        machine.zeros(runs * 65536),
        6 * cus(machine),
    )
    return continued(
        lambda n: launch(n, 1024, data, data, runs, bytes=n * MIB / 2), groups, 2 * groups, 200_000
    )


@family("peak-cache")
def _peak_cache(machine: Machine, level: str) -> Observation:
    """The buffer for the L2 is an eighth of the measured one's size, and is summed once."""
    if level == "mall":
        return _peak_infinity_cache(machine)
    words, rounds = (machine.device.chip.l1_bytes // 4, 100) if level == "l1" else (_L2_SWEEP_WORDS, 1)
    launch, data = _cache_launcher(machine, f"peak_cache_{level}"), machine.zeros(words, np.float32)
    groups, full = 8 * cus(machine), _PEAK_GROUPS_PER_CU * cus(machine)
    return continued(
        lambda n: launch(n, 256, data, rounds, bytes=4 * words * rounds * n), groups, 2 * groups, full
    )


def _peak_infinity_cache(machine: Machine) -> Observation:
    """Every workgroup sums all 64 MiB. They soon drift apart, so here each begins at a place of its own."""
    launch, words, groups = _cache_launcher(machine, "peak_cache_mall"), 16 * MIB, 8 * cus(machine)
    data = machine.zeros(words, np.float32)
    return continued(
        lambda n: launch(groups, 256, data, words, n, bytes=4 * n * groups), 16384, 32768, 16 * words
    )


@family("one-store", "one-load", "one-atomic", "one-flat-lds-store", "one-stack-store")
def _single(machine: Machine, kernel: str) -> Observation:
    return launcher(machine, "single", kernel)(1, 1, machine.zeros(1, np.int32), 0)


@family("wrap-read", "wrap-scale", "wrap-write")
def _wrap(machine: Machine, kernel: str, count: str, block: str) -> Observation:
    (length,), (threads,), arrays = numbers(count), numbers(block), 1 + (kernel == "wrap_scale")
    name = kernel.replace("wrap", "stream").replace("write", "init")
    launch = launcher(machine, "streaming", name, f"-DWRAP={length}")
    a, b, lap = machine.zeros(length), machine.zeros(length), 3 * MIB
    first = max(min(2 * length, length + lap), lap) if may_be_cached(machine, 8 * arrays * length) else lap
    return continued(
        lambda n: launch(n // threads, threads, a, b, n, 0, lds=_lds_for(2), bytes=8 * arrays * n),
        first,
        first + max(min(first, 8 * MIB), lap),
        1 << 30,
    )


@family("fma-sweep")
def _fma_sweep(machine: Machine, count: str) -> Observation:
    """It was measured long after any boost had run out."""
    (steps,), groups, device = numbers(count), 2432, machine.device
    machine = Machine(dataclasses.replace(device, model={**device.model, "boost_ms": 0}), threads=1)
    kernel = kernel_in(machine, "streaming", "fma_sweep", f"-DSTEPS={steps}")
    a, b = (machine.zeros(1024000 * groups, np.float32) for _ in range(2))

    def run(walk: int) -> Observation:
        machine.empty_caches()
        result = machine.launch(kernel, groups, 256, a, b, walk, warm=True)
        return Observation.of(result, kernel, bytes=8 * 256 * groups * walk)

    walk = 8 if steps > 100 else 16
    return continued(run, walk, 2 * walk, 4000)


@family("lds-stride")
def _lds_stride(machine: Machine, width: str, stride: str) -> Observation:
    groups = 4 * cus(machine)
    cycles = machine.zeros(groups, np.int64)
    launch = launcher(machine, "tiles", f"lds_stride_{width}")
    observation = launch(groups, 64, cycles, machine.zeros(256, np.uint32), *numbers(stride))
    observation.facts["timed_cycles"] = cycles.mean()
    return observation


@family("atomic-wave")
def _atomic_wave(machine: Machine, count: str) -> Observation:
    launch, word = launcher(machine, "small", "atomic_wave"), machine.zeros(1)
    return continued(lambda k: launch(2048, 256, word, k), 2, 4, *numbers(count))


@family("atomic-lane")
def _atomic_lane(machine: Machine, count: str) -> Observation:
    launch, word, (threads,) = launcher(machine, "small", "atomic_lane"), machine.zeros(1), numbers(count)
    return continued(lambda k: launch(threads // 256, 256, word, 1, k), 4, 8, 1024)


@family("atomic-random")
def _atomic_random(machine: Machine, count: str) -> Observation:
    (words,) = numbers(count)
    return launcher(machine, "small", "atomic_random")(256, 256, machine.zeros(words), words, 128)


@family("diverge")
def _diverge(machine: Machine, count: str) -> Observation:
    (full,), fill = numbers(count), 2048 * cus(machine)
    launch, data = launcher(machine, "small", "diverge"), machine.zeros(2 * fill, np.float32)

    def run(n: int) -> Observation:
        return launch(n // 256, 256, data, n, 32, 1024)

    observation = run(full) if full < fill else continued(run, fill // 2, fill, full)
    observation.amounts["ns"] += programs.copy_to_device_ns(machine, 4 * full, pinned=False)
    return observation
