"""Managed pages go back to the host that touches them. Each of 2 MiB takes 20 us plus its bytes at 8 GB/s."""

import contextlib
import ctypes
import sqlite3
import struct
from pathlib import Path

import numpy as np
import pytest

import rocprof_py as rp
from rocprof_py.compiler import compile_hip
from rocprof_py.gcd import host_touches
from rocprof_py.runtime import api as rt
from rocprof_py.runtime.host import calls
from tests.command import script

SOURCE = 'extern "C" __global__ void add(int* y) { y[(blockIdx.x * 64 + threadIdx.x) * 64] += 1; }'
PAGE = 2 << 20
PAGE_NS = 20_000 + PAGE // 8
IN, OUT = "PageFaultHostToDevice", "PageFaultDeviceToHost"


@pytest.fixture
def runtime(monkeypatch):
    monkeypatch.setenv("ROCPROF_PY_GCDS", "2")
    calls.restart()
    yield
    calls.restart()


def managed(size):
    return np.frombuffer((ctypes.c_char * size).from_address(rt.malloc_managed(size)), np.int32)


def add(array, wait=True):
    module = rt.module_load(compile_hip(SOURCE, architecture=rt.device_model().architecture))
    grid = (array.size // 64 // 64, 1, 1)
    rt.launch(module.functions["add"], grid, (64, 1, 1), struct.pack("Q", array.ctypes.data))
    if wait:
        rt.device_synchronize()


def moves(trace):
    found = trace.migrations.sort_values("begin_ns")
    return list(zip(found["name"], found["bytes"], strict=True))


@pytest.mark.parametrize("touch", [lambda y: int(y[0]), lambda y: y.fill(1)], ids=["read", "write"])
def test_a_touched_page_comes_back_and_the_next_kernel_pays_again(runtime, touch):
    with rp.profile() as run:
        y = managed(2 * PAGE + 16384)
        add(y)
        touch(y[PAGE // 4 + 64 :][:1])
        touch(y[-4096:][:1])
        add(y)
        add(y)

    assert moves(run.trace) == [(IN, y.nbytes), (OUT, PAGE + 16384), (IN, PAGE + 16384)]
    back = run.trace.migrations.query("direction == 'DtoH'")
    assert list(back["end_ns"] - back["begin_ns"]) == [PAGE_NS + 20_000 + 16384 // 8]
    assert (y[::64] == 3).all()


def test_the_host_waits_for_its_pages(runtime):
    with rt.paused():
        y, start, stop = managed(2 * PAGE), rt.event_create(), rt.event_create()

        def gap_ns(count):
            add(y)
            rt.event_record(start)
            y[:count].sum()
            rt.event_record(stop)
            return 1e6 * rt.event_elapsed_time(start, stop, waits=True)

        assert gap_ns(y.size) - gap_ns(0) == pytest.approx(2 * PAGE_NS, abs=1)


def test_copies_and_prefetches_are_not_touches(runtime):
    with rp.profile() as run:
        y, plain = managed(PAGE), np.ones(PAGE // 4, np.int32)
        rt.memcpy(y.ctypes.data, plain.ctypes.data, PAGE)
        add(y)
        rt.memcpy(plain.ctypes.data, y.ctypes.data + 4096, 8)
        add(y)
        rt.mem_prefetch_async(y.ctypes.data, PAGE, -1)
        rt.device_synchronize()
        assert (y[0], plain[0]) == (3, 2)
        rt.mem_prefetch_async(y.ctypes.data, PAGE, 0)
        add(y)

    assert moves(run.trace) == [("PrefetchDeviceToHost", PAGE), ("PrefetchHostToDevice", PAGE)]


def test_a_touch_beside_a_queued_kernel_moves_only_its_own_allocation(runtime):
    with rp.profile() as run:
        first, second = managed(16384), managed(32768)
        add(first), add(second)
        add(first, wait=False)
        second[0] = 5
        rt.device_synchronize()
        add(first)

    assert moves(run.trace) == [(IN, 16384), (IN, 32768), (OUT, 32768)]


def test_a_gpu_takes_from_another_only_what_it_touches(runtime):
    with rp.profile() as run:
        arrays = managed(16384), managed(32768)
        for gpu, array in (*enumerate(arrays), *enumerate(arrays), (1, arrays[0])):
            rt.set_device(gpu)
            add(array)
        assert arrays[0][0] == 3
        rt.device_synchronize()

    assert moves(run.trace) == [(IN, 16384), (IN, 32768), (IN, 16384), (OUT, 16384)]
    assert list(run.trace.migrations.sort_values("begin_ns")["device"]) == [0, 1, 1, 1]


def test_freed_managed_memory_is_zeroed_for_its_next_use(runtime):
    y = managed(PAGE)
    add(y)
    rt.free(y.ctypes.data)

    assert rt.malloc(PAGE) == y.ctypes.data
    assert not y.any()
    add(y)
    assert y.sum() == PAGE // 256


def test_nothing_moves_where_memory_is_one(runtime, monkeypatch):
    monkeypatch.setenv("ROCPROF_PY_DEVICE", "mi300a")
    with rp.profile() as run:
        y = managed(PAGE)
        for _ in range(2):
            add(y)
            y += 1

    assert (moves(run.trace), y[0]) == ([], 4)


def test_memory_that_cannot_be_watched_works_and_says_so(runtime, monkeypatch):
    monkeypatch.setattr(host_touches, "_PAGEMAP", "/proc/self/missing")
    with rp.profile() as run:
        y = managed(PAGE)
        for _ in range(2):
            add(y)
            y += 1

    assert (moves(run.trace), y[0]) == ([(IN, PAGE)], 4)
    assert "touches of some managed memory are not seen" in str(run.trace.warnings)


def test_system_calls_threads_forks_and_callbacks(rocprof):
    program, timelines = Path(__file__).with_name("programs") / "turns.hip", []
    for _ in range(2):
        assert "91 6 6\n" in rocprof("--hip-trace", "--host-time", "none", program).out
        trace = rp.load("results.db")
        timelines.append(list(trace.migrations["end_ns"] - trace.migrations["begin_ns"].min()))

    pages = [(IN, 3), (OUT, 2), (IN, 2), (OUT, 3), (IN, 3), (OUT, 1), (IN, 1), (OUT, 3)]
    assert moves(trace) == [(name, count * PAGE) for name, count in pages]
    assert timelines[0] == timelines[1]


@pytest.mark.parametrize(
    "turn", ["y *= 2", 'kernels["twice"]((4096,), (256,), (y,))'], ids=["host", "device"]
)
def test_taking_turns_is_a_finding(rocprof, turn):
    body = f"""
        from rocprof_py.runtime import api
        y = hip.managed_array(1 << 20, np.float32)
        api.mem_prefetch_async(y.ctypes.data, y.nbytes, 0)
        for _ in range(4):
            kernels["add"]((4096,), (256,), (y,))
            hip.synchronize()
            {turn}
        hip.synchronize()
        print(y.min(), y.max())
    """
    assert "30.0 30.0" in rocprof("--hip-trace", "--host-time", "none", script(body)).out

    trace = rp.load("results.db")
    assert ("page migration" in trace.findings().to_string()) is (turn == "y *= 2")


def test_what_ifs_run_on_a_copy_of_managed_memory(rocprof):
    body = """
        y = hip.managed_array(1 << 16, np.float32)
        y[:] = 5
        kernels["add"]((256,), (256,), (y,))
        hip.synchronize()
        open("sums", "a").write(f"{y.sum()} ")
    """
    rocprof("tune", "-o", "tuned.csv", script(body))

    assert set(Path("sums").read_text().split()) == {f"{6 << 16}.0"}
    with contextlib.closing(sqlite3.connect("tuned.db")) as database:
        assert ("nothing",) in database.execute("SELECT removed FROM rocprof_py_what_ifs").fetchall()
