"""Time steps inside one kernel, with arrays that swap roles and a constant stencil."""

import numba.cuda as cuda
import numpy as np

STENCIL = np.array([0.25, 0.5, 0.25])


@cuda.jit
def diffuse(current, following, steps):
    i, grid = cuda.grid(1), cuda.cg.this_grid()
    weights = cuda.const.array_like(STENCIL)
    for _ in range(steps):
        if 0 < i < len(current) - 1:
            total = 0
            for weight, value in zip(weights, current[i - 1 : i + 2]):  # noqa: B905
                total += weight * value
            following[i] = total
        grid.sync()
        current, following = following, current


expected = np.zeros(700)
expected[256] = 1000
a, b = cuda.to_device(expected), cuda.to_device(np.zeros_like(expected))
diffuse.forall(len(a))(a, b, 10)
for _ in range(10):
    expected = np.convolve(expected, STENCIL, "same")
np.testing.assert_allclose(a.copy_to_host(), expected)
