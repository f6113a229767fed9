"""A call works or fails: HIP's errors, the effects of settings, and giving modules back."""

import ctypes
import gc
import re
import weakref
from pathlib import Path

import numpy as np
import pytest

from rocprof_py import hip
from rocprof_py.compiler import compile_hip
from rocprof_py.frameworks.triton import Utilities
from rocprof_py.runtime import api
from rocprof_py.runtime.hip.devices import platform
from rocprof_py.runtime.host import calls
from tests.command import hipcc

PROGRAMS = Path(__file__).with_name("programs")
ONE = (1, 1, 1)
WAITER = """
extern "C" __global__ void wait_and_add(volatile int* cells) {
  while (!cells[0]) {}
  cells[1] += 1;
}
"""


def live_allocations():
    return len(platform(calls.current()).hsa.memory.allocations())


def test_bad_arguments_get_hips_errors_and_settings_can_be_read_back(rocprof):
    outcome = rocprof("--gcds", "2", PROGRAMS / "answers.hip")

    assert re.fullmatch(r"\d+ rows\n", outcome.out), outcome.out
    assert "hipMemAdvise prefers the host, but" in outcome.err


@pytest.mark.parametrize("build", [hipcc, Path], ids=["hipcc", "source"])
def test_the_limits_of_stack_and_heap_apply(rocprof, build):
    assert rocprof(build(PROGRAMS / "limits.hip")).out == f"{400 * 401 // 2} 1\n"


def test_a_module_goes_once_its_kernel_has_run():
    cells = (ctypes.c_int * 2).from_address(address := api.host_malloc(8))
    module = api.module_load(compile_hip(WAITER))
    api.launch(module.functions["wait_and_add"], ONE, ONE, address.to_bytes(8, "little"))
    code, before = weakref.ref(module.code), live_allocations()

    api.module_unload(module)
    while_waiting = live_allocations()
    cells[0] = 1
    api.device_synchronize()
    api.mem_get_info()
    del module
    gc.collect()

    assert (cells[1], while_waiting, live_allocations(), code()) == (1, before, before - 1, None)


def python_kernel(step):
    @hip.jit
    def add(values):
        values[0] += step

    return add[1, 1]


def raw_kernel(step):
    kernel = hip.RawKernel(f"__global__ void add(long* values) {{ *values += {step}; }}", "add")
    return lambda values: kernel(1, 1, (values,))


@pytest.mark.parametrize("make", [python_kernel, raw_kernel])
def test_the_module_of_a_dropped_kernel_goes_when_the_next_is_loaded(make):
    values, counts = hip.to_device(np.zeros(1, np.int64)), []

    for step in (1, 2, 3):
        gc.collect()
        make(step)(values)
        counts.append(live_allocations())

    assert (values.copy_to_host()[0], counts) == (6, [counts[0]] * 3)


def test_triton_gives_a_module_back():
    utilities, image = Utilities(), compile_hip(WAITER)
    counts = []

    for _ in range(3):
        utilities.unload_module(utilities.load_binary("wait_and_add", image, 0, 0)[0])
        counts.append(live_allocations())

    assert counts == [counts[0]] * 3


def test_the_architecture_is_the_devices():
    device = hip.get_current_device()

    assert (type(device).arch, device.arch, device.WARP_SIZE) == ("gfx90a", "gfx90a", 64)
