"""The runtime in this process, with host time standing still. Expected times come from the device file."""

import ctypes
import pickle
import struct
import threading

import numpy as np
import pytest

from rocprof_py.compiler import compile_hip
from rocprof_py.recording.ranks import Job, find_job
from rocprof_py.runtime import api as rt
from rocprof_py.runtime.hip import captures, graphs
from rocprof_py.runtime.host import calls
from rocprof_py.runtime.host.visibility import visible_gcds
from rocprof_py.targets import load_device

SOURCE = """
extern "C" __global__ void spin(float* y, int n) {
  float x = 0;
  for (int i = 0; i < n; i++) x = x * 0.5f + 1;
  y[threadIdx.x] = x;
}
extern "C" __global__ void shape(unsigned* y) { y[0] = gridDim.x, y[1] = gridDim.z, y[2] = blockDim.y; }
extern "C" __global__ void touch(float* y) { y[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
"""
MIB = 1 << 20
PINNED_MIB_MS = (8000 + MIB / 26) / 1e6


@pytest.fixture(autouse=True)
def fresh_runtime(monkeypatch):
    monkeypatch.setenv("ROCPROF_PY_GCDS", "2")
    calls.restart()
    with rt.paused():
        yield
    calls.restart()


def function(name):
    return rt.module_get_function(rt.module_load(compile_hip(SOURCE)), name)


def view(address, count, dtype=np.uint8):
    rt.device_synchronize()
    return np.frombuffer((ctypes.c_char * count * np.dtype(dtype).itemsize).from_address(address), dtype)


def elapsed_ms(work):
    """Between two events on the null stream, which waits for every blocking stream."""
    start, stop = rt.event_create(), rt.event_create()
    rt.event_record(start)
    work()
    rt.event_record(stop)
    return rt.event_elapsed_time(start, stop, waits=True)


def status_of(call, *arguments):
    with pytest.raises(rt.HipError) as caught:
        call(*arguments)
    return pickle.loads(pickle.dumps(caught.value)).status


@pytest.mark.parametrize("size", [1, 7, 8, 4099, 70_001])
def test_memsets_and_device_copies_touch_exactly_their_bytes(size):
    first, second = rt.malloc(size + 8), rt.malloc(size + 8)

    rt.memset(first + 3, 0xAB, size)
    rt.memcpy(second + 5, first + 3, size)

    assert view(first, size + 8).tolist() == [0] * 3 + [0xAB] * size + [0] * 5
    assert view(second, size + 8).tolist() == [0] * 5 + [0xAB] * size + [0] * 3


def test_pitched_copies():
    source, result = np.arange(60, dtype=np.uint8).reshape(6, 10), np.zeros((6, 4), np.uint8)
    first, second = rt.malloc(6 * 32), rt.malloc(6 * 64)

    rt.memcpy_2d(first, 32, source.ctypes.data + 2, 10, 4, 6)
    rt.memcpy_2d(second, 64, first, 32, 4, 6)
    rt.memcpy_2d(result.ctypes.data, 4, second, 64, 4, 6)

    assert (result == source[:, 2:6]).all()


def test_hidden_arguments():
    result = rt.malloc(12)

    rt.launch(function("shape"), (5, 1, 3), (2, 7, 1), struct.pack("Q", result))

    assert view(result, 3, np.uint32).tolist() == [5, 3, 7]


def test_copies_overlap_in_opposite_directions_and_queue_in_one():
    pinned, device = rt.host_malloc(MIB), rt.malloc(MIB)
    first, second = rt.stream_create(), rt.stream_create()

    def copy(*other):
        rt.memcpy_async(device, pinned, MIB, first)
        rt.memcpy_async(*other, MIB, second)

    assert elapsed_ms(lambda: copy(pinned, device)) == pytest.approx(PINNED_MIB_MS, abs=0.008)
    assert elapsed_ms(lambda: copy(device, pinned)) == pytest.approx(2 * PINNED_MIB_MS, abs=0.008)


def test_a_pageable_copy_is_slower_and_holds_the_host():
    pageable, pinned, device, stream = (
        np.zeros(MIB, np.uint8),
        rt.host_malloc(MIB),
        rt.malloc(MIB),
        rt.stream_create(),
    )

    rt.memcpy_async(device, pageable.ctypes.data, MIB, stream)
    assert rt.stream_query(stream)
    rt.memcpy_async(device, pinned, MIB, stream)
    assert not rt.stream_query(stream)

    rt.device_synchronize()
    assert elapsed_ms(lambda: rt.memcpy(device, pageable.ctypes.data, MIB)) > MIB / 8 / 1e6
    rt.host_register(pageable.ctypes.data, MIB)
    assert elapsed_ms(lambda: rt.memcpy(device, pageable.ctypes.data, MIB)) < PINNED_MIB_MS + 0.02


@pytest.mark.parametrize(("flags", "ordered"), [(0, True), (1, False)])
def test_the_null_stream_waits_for_blocking_streams_only(flags, ordered):
    pinned, device, stream = rt.host_malloc(MIB), rt.malloc(MIB), rt.stream_create(flags)

    assert (elapsed_ms(lambda: rt.memcpy_async(device, pinned, MIB, stream)) > PINNED_MIB_MS) == ordered


def test_small_kernels_overlap_unless_an_event_orders_them():
    spin, arguments = function("spin"), struct.pack("Qi", rt.malloc(256), 20_000)
    first, second, event = rt.stream_create(), rt.stream_create(), rt.event_create()

    def run(streams, wait=False):
        for stream in streams:
            if wait:
                rt.stream_wait_event(stream, event)
            rt.launch(spin, (1, 1, 1), (64, 1, 1), arguments, stream=stream)
            rt.event_record(event, stream)

    run([first])
    rt.device_synchronize()
    alone = elapsed_ms(lambda: run([first]))

    assert elapsed_ms(lambda: run([first, second])) == pytest.approx(alone, rel=0.1)
    assert elapsed_ms(lambda: run([first, second], wait=True)) == pytest.approx(2 * alone, rel=0.1)


def test_managed_memory_migrates_on_first_touch_unless_prefetched():
    touch, size = function("touch"), MIB // 4

    def kernel_ms(address):
        rt.device_synchronize()
        return elapsed_ms(
            lambda: rt.launch(touch, (size // 1024, 1, 1), (256, 1, 1), struct.pack("Q", address))
        )

    kernel_ms(rt.malloc(size))
    resident, touched, prefetched = (
        kernel_ms(rt.malloc(size)),
        rt.malloc_managed(size),
        rt.malloc_managed(size),
    )
    rt.mem_prefetch_async(prefetched, size, 0)

    assert kernel_ms(touched) > resident + size / 8 / 1e6
    assert [kernel_ms(touched), kernel_ms(prefetched)] == pytest.approx([resident] * 2, abs=0.001)


def test_a_kernel_and_another_gpus_copy_share_a_link(monkeypatch):
    """GPUs 0 and 2 have one link. The kernel takes it at 38 GB/s, and the copy at 42."""
    monkeypatch.setenv("ROCPROF_PY_GCDS", "4")
    size, streams, arrays = 16 * MIB, {}, {}
    for gpu in (2, 0):
        rt.set_device(gpu)
        streams[gpu], arrays[gpu] = rt.stream_create(), rt.malloc(size)
    touch = function("touch")

    def both():
        rt.launch(touch, (size // 1024, 1, 1), (256, 1, 1), struct.pack("Q", arrays[2]), stream=streams[0])
        rt.memcpy_async(arrays[0], arrays[2], size, streams[2])
        rt.set_device(2)
        rt.event_record(done := rt.event_create(), streams[2])
        rt.set_device(0)
        rt.stream_wait_event(streams[0], done)

    elapsed_ms(both)

    assert elapsed_ms(both) == pytest.approx((size / 38 + size / 42) / 1e6, rel=0.06)


def test_a_captured_graph_runs_only_when_launched():
    address, stream = rt.malloc(256), rt.stream_create()
    captures.begin_capture(stream)
    rt.launch(function("touch"), (1, 1, 1), (64, 1, 1), struct.pack("Q", address), stream=stream)
    executable = graphs.ExecutableGraph(captures.end_capture(stream))

    for _ in range(3):
        graphs.graph_launch(executable, stream)

    assert (view(address, 64, np.float32) == 3).all()


@pytest.mark.parametrize(
    ("blocks", "threads", "shared", "status"),
    [
        ((1, 1, 1), (1025, 1, 1), 0, "hipErrorInvalidConfiguration"),
        ((1, 1, 1), (32, 32, 2), 0, "hipErrorInvalidConfiguration"),
        ((0, 1, 1), (64, 1, 1), 0, "hipErrorInvalidConfiguration"),
        ((1 << 26, 1, 1), (64, 1, 1), 0, "hipErrorInvalidConfiguration"),
        ((1, 1, 1), (64, 1, 1), 65537, "hipErrorInvalidValue"),
    ],
)
def test_bad_launches(blocks, threads, shared, status):
    assert status_of(rt.launch, function("touch"), blocks, threads, b"", shared) == status


def test_memory_errors():
    address, host_array = rt.malloc(40 << 30), np.zeros(64, np.uint8)

    assert status_of(rt.malloc, 40 << 30) == "hipErrorOutOfMemory"
    assert (
        status_of(rt.memcpy, address + (40 << 30) - 8, host_array.ctypes.data, 64) == "hipErrorInvalidValue"
    )
    rt.set_device(1)
    assert rt.mem_get_info()[0] == rt.mem_get_info()[1]
    rt.free(address)
    assert status_of(rt.free, address) == "hipErrorInvalidValue"
    assert status_of(rt.memcpy, host_array.ctypes.data, address, 64) == "hipErrorInvalidValue"
    assert status_of(rt.set_device, 2) == "hipErrorInvalidDevice"


def test_each_thread_has_its_device_and_its_clock():
    pinned, ends = rt.host_malloc(64 * MIB), {}
    barrier = threading.Barrier(2)

    def work(device):
        rt.set_device(device)
        address = rt.malloc(64 * MIB)
        barrier.wait()
        rt.memcpy(address, pinned, 64 * MIB)
        with calls.call() as caller:
            ends[rt.get_device()] = caller.now

    threads = [threading.Thread(target=work, args=(device,)) for device in (0, 1)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert ends[0] == ends[1]  # so the two copies ran side by side


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, ([0], [0])),
        ({"ROCR_VISIBLE_DEVICES": "5"}, ([5], [0])),
        ({"HIP_VISIBLE_DEVICES": "2,0"}, ([0, 1, 2], [2, 0])),
        ({"HIP_VISIBLE_DEVICES": ""}, ([0], [])),
        (
            {"ROCPROF_PY_GCDS": "8", "ROCR_VISIBLE_DEVICES": "6,7,9,1", "HIP_VISIBLE_DEVICES": "1,-1,0"},
            ([6, 7], [1]),
        ),
    ],
)
def test_visible_devices(environment, expected):
    assert visible_gcds(environment, load_device()) == expected


@pytest.mark.parametrize(
    ("environment", "job"),
    [
        ({"OMPI_COMM_WORLD_RANK": "3", "OMPI_COMM_WORLD_SIZE": "8", "SLURM_PROCID": "0"}, Job(3, 8)),
        ({"PMI_RANK": "1", "PMI_SIZE": "2"}, Job(1, 2)),
        ({"MV2_COMM_WORLD_RANK": "2", "MV2_COMM_WORLD_SIZE": "4"}, Job(2, 4)),
        ({"PALS_RANKID": "7"}, Job(7, None)),
        ({"SLURM_PROCID": "5", "SLURM_NTASKS": "16", "SLURM_STEP_NUM_TASKS": "8"}, Job(5, 8)),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "16", "ENVIRONMENT": "BATCH"}, None),
    ],
)
def test_launchers(environment, job):
    assert find_job(environment) == job
