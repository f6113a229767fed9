"""vectorize and guvectorize, on the GPU and on the CPU."""

import math

import numba as nb
import numpy as np

SQRT_2PI = np.float32((2 * math.pi) ** 0.5)


@nb.cuda.jit(device=True, inline=True)
def square(x):
    return x * x


@nb.vectorize(["float32(float32, float32, float32)"], target="cuda")
def gaussian(x, mean, sigma):
    return math.exp(-0.5 * square((x - mean) / sigma)) / (sigma * SQRT_2PI)


@nb.vectorize([nb.float32(nb.float32)])
def standard_gaussian(x):
    return math.exp(-0.5 * x**2) / SQRT_2PI


def moving_mean(values, width, out):
    for i in range(len(values)):
        window = values[max(i - width + 1, 0) : i + 1]
        out[i] = window.sum() / len(window)


x = np.linspace(-3, 3, 500, dtype=np.float32)
np.testing.assert_allclose(gaussian(x, 0.0, 1), standard_gaussian(x), rtol=1e-6)

signature = [(nb.float32[:], nb.int64, nb.float32[:])]
on_gpu, on_cpu = (nb.guvectorize(signature, "(n),()->(n)", target=t)(moving_mean) for t in ("cuda", "cpu"))
rows = x.reshape(20, 25)
np.testing.assert_allclose(on_gpu(nb.cuda.to_device(rows), 3).copy_to_host(), on_cpu(rows, 3), atol=1e-6)
