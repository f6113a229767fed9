"""vectorize, guvectorize, reduce and the random number generators."""

import math

import numpy as np
import pytest

from rocprof_py import hip
from rocprof_py.errors import RocprofError
from tests.tools import need_package


@hip.vectorize(["int32(int32, int32)", "float32(float32, float32)", "float64(float64, float64)"])
def add(a, b):
    return a + b


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (np.arange(300, dtype=np.float32), 2.0),
        (np.arange(6, dtype=np.int32).reshape(2, 1, 3), np.arange(4, dtype=np.int32)[:, None]),
        (np.arange(5), np.ones(5, np.float32)),
        (np.zeros((0, 3)), 1.0),
        (np.float32(1), np.float32(2)),
    ],
)
def test_vectorize_broadcasts_and_picks_types_as_numpy_does(a, b):
    np.testing.assert_array_equal(add(a, b), a + b, strict=True)


def test_results_stay_on_the_device_if_an_input_was_there():
    device, out = hip.to_device(np.arange(4.0)), hip.device_array(8)

    assert add(device, 1).copy_to_host().tolist() == [1, 2, 3, 4]
    add(device, device, out=out[::2])
    assert out[::2].copy_to_host().tolist() == [0, 2, 4, 6]
    assert add.reduce(device) == 6


def test_vectorize_without_signatures_infers_the_result():
    x = np.linspace(0, 1, 5, dtype=np.float32)

    np.testing.assert_allclose(hip.vectorize(lambda v: math.sqrt(v))(x), np.sqrt(x), strict=True)


def test_an_input_that_fits_no_signature_is_refused():
    with pytest.raises(RocprofError, match=r"no signature of add takes \(complex128, float64\)"):
        add(np.ones(2, complex), np.ones(2))


def test_guvectorize_loops_over_the_outer_axes():
    @hip.guvectorize(["void(f8[:, :], f8[:], f8, f8[:], f8[:])"], "(m,n),(n),()->(m),()")
    def multiply(matrix, vector, factor, product, total):
        for i in range(matrix.shape[0]):
            product[i] = 0
            for j in range(vector.size):
                product[i] += factor * matrix[i, j] * vector[j]
        total[0] = product.sum()

    matrices, vector = np.arange(120.0).reshape(2, 5, 3, 4), np.arange(4.0)
    product, total = multiply(matrices, vector, 2)

    np.testing.assert_array_equal(product, 2 * matrices @ vector)
    np.testing.assert_array_equal(total, product.sum(axis=-1))
    with pytest.raises(RocprofError, match="does not fit the layout"):
        multiply(matrices, np.ones(5), 2)


smallest, total = hip.reduce(lambda a, b: min(a, b)), hip.reduce(lambda a, b: a + b)


@pytest.mark.parametrize("size", [0, 1, 255, 257, 300_001])
def test_reduce(size):
    values = np.random.default_rng(size).integers(5, 1 << 40, size)

    assert total(values, init=7) == values.sum() + 7
    assert smallest(hip.to_device(values), init=1 << 50) == values.min(initial=1 << 50)


def test_random_streams_are_numbas():
    need_package("numba")
    from numba.cuda import random as theirs

    expected = np.empty(70, theirs.xoroshiro128p_dtype)
    theirs.init_xoroshiro128p_states_cpu(expected, np.uint64(42), np.uint64(5))
    states = hip.random.create_xoroshiro128p_states(70, seed=42, subsequence_start=5)
    np.testing.assert_array_equal(states.copy_to_host(), expected)

    @hip.jit
    def draw(states, out):
        i = hip.grid(1)
        out[i, 0] = hip.random.xoroshiro128p_uniform_float64(states, i)
        out[i, 1] = hip.random.xoroshiro128p_normal_float32(states, i)

    out = np.zeros((70, 2))
    draw[1, 70](states, out)

    assert out[:, 0].tolist() == [theirs.xoroshiro128p_uniform_float64(expected, i) for i in range(70)]
    normal = [theirs.xoroshiro128p_normal_float32(expected, i) for i in range(70)]
    np.testing.assert_allclose(out[:, 1], normal, rtol=1e-5, atol=1e-6)
