"""An MI300A, whose host and GPU share one memory, beside an MI300X, whose do not."""

import struct

import numpy as np
import pytest

import rocprof_py as rp
from rocprof_py import hip
from rocprof_py.compiler import compile_hip
from rocprof_py.gcd.command_processor.costs import copy_work
from rocprof_py.runtime import api as rt
from rocprof_py.runtime.host import calls
from rocprof_py.targets import load_device

SOURCE = 'extern "C" __global__ void touch(float* y) { y[blockIdx.x * blockDim.x + threadIdx.x] += 1; }'
BYTES = 4 << 20


@pytest.fixture(params=["mi300a", "mi300x"])
def is_apu(request, monkeypatch):
    monkeypatch.setenv("ROCPROF_PY_DEVICE", request.param)
    monkeypatch.setenv("HSA_XNACK", "1")
    calls.restart()
    yield request.param == "mi300a"
    calls.restart()


def touch_ns(address):
    module = rt.module_load(compile_hip(SOURCE, architecture=rt.device_model().architecture))
    before = rt.kernel_time_ns()
    rt.launch(module.functions["touch"], (BYTES // 1024, 1, 1), (256, 1, 1), struct.pack("Q", address))
    return rt.kernel_time_ns() - before


def test_all_memory_is_as_near_as_the_devices_own(is_apu):
    plain = np.zeros(BYTES // 4 + 32, np.float32)
    aligned = plain.ctypes.data + -plain.ctypes.data % 128
    own_ns = touch_ns(rt.malloc(BYTES))

    ratios = [touch_ns(at) / own_ns for at in (rt.host_malloc(BYTES), rt.malloc_managed(BYTES), aligned)]

    assert plain.sum() == BYTES // 4
    assert all(0.8 < ratio < 1.25 if is_apu else ratio > 3 for ratio in ratios), ratios


def test_a_prefetch_has_nothing_to_move_and_host_memory_takes_the_devices(is_apu):
    with rp.profile() as profile:
        rt.host_malloc(BYTES)
        rt.mem_prefetch_async(rt.malloc_managed(BYTES), BYTES, 0)
    free, total = rt.mem_get_info()

    assert list(profile.trace.migrations["bytes"]) == ([] if is_apu else [BYTES])
    assert (total - free, hip.get_current_device().INTEGRATED) == (2 * BYTES * is_apu, is_apu)


def test_a_copy_from_the_host_also_reads_hbm():
    def hbm_gb_per_s(name):
        device = load_device(name)
        work = copy_work(device, 0, None, 0, 1 << 30, 10.0)
        return dict(work.shares)[0, "hbm"] * 5324.8 * device.model["hbm_efficiency_share"]

    assert (hbm_gb_per_s("mi300a"), hbm_gb_per_s("mi300x")) == pytest.approx((20, 10), rel=0.01)


def test_pinning_is_advised_only_where_there_is_a_link(is_apu):
    with rp.profile() as run:
        hip.to_device(np.zeros(BYTES, np.uint8))
        hip.synchronize()
    assert ("pageable" in run.trace.findings().to_string()) is not is_apu
