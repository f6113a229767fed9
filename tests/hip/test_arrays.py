"""Device arrays, streams and events."""

import gc
from types import SimpleNamespace

import numpy as np
import pytest

from rocprof_py import hip
from rocprof_py.errors import GpuFault, RocprofError

INDICES = [
    np.s_[1],
    np.s_[1:3],
    np.s_[:, 2],
    np.s_[..., ::2],
    np.s_[::-1, 1:4, ::-3],
    np.s_[2, 1:, None, -1],
    np.s_[3:3],
    np.s_[-1, 0, 2],
]


@hip.jit
def increment(a):
    a[hip.grid(1)] += 1


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("index", INDICES, ids=str)
def test_views_read_and_write_as_numpys_do(index, order):
    host = np.arange(120, dtype=np.int16).reshape(4, 5, 6).copy(order)
    device = hip.to_device(host)

    np.testing.assert_array_equal(device[index], host[index], strict=True)
    for value in (0, 7, -host[index]):
        device[index] = host[index] = value
        np.testing.assert_array_equal(device.copy_to_host(), host)


def test_reshapes_transposes_and_reinterpretations_share_memory():
    device = hip.to_device(np.zeros((2, 3), np.float32))

    device.reshape(3, -1)[2, 0] = 1
    device.T[0, 1] = 2
    device.ravel().view(np.uint32)[0] = 0x40400000

    assert device.copy_to_host().tolist() == [[3, 0, 0], [2, 1, 0]]


def test_copies_between_device_arrays_of_different_layouts():
    host = np.arange(12.0).reshape(3, 4)
    target = hip.device_array((3, 4), order="F")

    target.copy_to_device(hip.to_device(host))

    np.testing.assert_array_equal(target.copy_to_host(np.zeros((3, 4))), host)


def test_the_cuda_array_interface_goes_both_ways():
    device = hip.to_device(np.arange(8, dtype=np.int32))

    class Foreign:
        __cuda_array_interface__ = device[::2].__cuda_array_interface__

    increment[1, 4](Foreign())

    assert Foreign.__cuda_array_interface__["strides"] == (8,)
    assert device.copy_to_host().tolist() == [1, 1, 3, 3, 5, 5, 7, 7]


@pytest.mark.parametrize("allocate", [hip.managed_array, hip.mapped_array, hip.pinned_array])
def test_kernels_work_on_special_host_arrays_and_on_what_numpy_makes_of_them(allocate):
    array = allocate(4, np.int32)
    array[:] = 1
    derived = array * 5

    increment[1, 4](array)
    increment[1, 4](derived)

    assert (array.tolist(), derived.tolist()) == ([2] * 4, [6] * 4)


def test_a_mapped_array_is_reachable_only_inside_its_block():
    host = np.zeros(4, np.int32)

    with hip.mapped(host) as device:
        increment[1, 4](device)

    assert host.tolist() == [1] * 4
    with pytest.raises(GpuFault):
        increment[1, 4](device)


def test_memory_is_freed_once_its_last_view_goes():
    gc.collect()
    context = hip.current_context()
    before = context.get_memory_info().free

    view = hip.device_array(1 << 30, np.uint8)[10:20]
    assert context.get_memory_info().free <= before - (1 << 30)
    del view
    assert context.get_memory_info().free == before


def test_a_device_has_the_figures_of_an_mi250x_under_numbas_names():
    device = hip.get_current_device()

    assert (device.MULTIPROCESSOR_COUNT, device.WARP_SIZE, device.MAX_BLOCK_DIM_Y) == (110, 64, 1024)
    assert (device.MAX_SHARED_MEMORY_PER_BLOCK, device.compute_capability) == (65536, (9, 0))
    assert not hasattr(device, "TENSOR_CORES")


def test_an_event_orders_two_streams():
    source, device = hip.pinned_array(1 << 23), hip.device_array(1 << 23)
    first, second = hip.stream(), hip.stream()
    start, copied, after = hip.event(), hip.event(), hip.event()

    start.record(first)
    device.copy_to_device(source, first)
    copied.record(first)
    copied.wait(second)
    after.record(second)
    second.synchronize()

    assert after.query()
    assert start.elapsed_time(after) >= start.elapsed_time(copied) > source.nbytes / 36e9 * 1e3


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda a: a.copy_to_host(np.zeros(5)), "same type and shape"),
        (lambda a: a.copy_to_device(np.zeros((2, 3), np.float32)), "same type and shape"),
        (lambda a: a.copy_to_host([0] * 6), "writable NumPy array"),
        (lambda a: a[[0, 1]], "only integers and slices"),
        (lambda a: a[:, :2].reshape(4), "without a copy"),
        (lambda a: hip.device_array(2.5), "is not a shape"),
        (lambda a: hip.device_array(-1), "is not a shape"),
        (lambda a: hip.device_array(1 << 40), "hipErrorOutOfMemory"),
        (lambda a: hip.to_device(np.array([None])), "no type for"),
        (
            lambda a: hip.from_cuda_array_interface({"shape": (2,), "typestr": "<f4", "data": (0, False)}),
            "null pointer",
        ),
        (lambda a: hip.select_device(99), "no device 99"),
    ],
)
def test_misuse_is_explained(action, message):
    with pytest.raises(RocprofError, match=message):
        action(hip.device_array((2, 3)))


def test_a_foreign_array_is_awaited_on_its_stream_and_has_no_mask():
    @hip.jit
    def slowly(a):
        hip.nanosleep(100_000)
        a[0] = 7

    stream = hip.stream()
    array = hip.device_array(1, stream=stream)
    slowly[1, 1, stream](array)
    described = array.__cuda_array_interface__

    assert hip.from_cuda_array_interface(described).stream.handle == stream.handle
    assert stream.query()
    with pytest.raises(RocprofError, match="masked"):
        hip.from_cuda_array_interface({**described, "mask": array})


def test_a_foreign_array_keeps_the_type_that_its_interface_cannot_express():
    padded = np.dtype([("flag", "i1"), ("x", "f8")], align=True)
    ours = hip.device_array(2, padded)
    theirs = SimpleNamespace(__cuda_array_interface__=ours.__cuda_array_interface__, dtype=padded)

    assert hip.as_cuda_array(theirs).dtype.names == ("flag", "x")
