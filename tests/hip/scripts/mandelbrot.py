"""A CPU function called from a kernel, complex numbers, and a script that times itself."""

from timeit import default_timer as timer

import numpy as np
from numba import *  # noqa: F403
from numba import cuda


@jit(nopython=True)  # noqa: F405
def escape(x, y, limit):
    c, z = complex(x, y), 0.0j
    for i in range(limit):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag >= 4:
            return i
    return 255


escape_on_gpu = cuda.jit(uint32(f8, f8, uint32), device=True)(escape)  # noqa: F405


@cuda.jit((f8, f8, uint8[:, :], uint32))  # noqa: F405
def fractal(left, top, image, limit):
    start_x, start_y = cuda.grid(2)
    for x in range(start_x, image.shape[1], cuda.gridDim.x * cuda.blockDim.x):
        for y in range(start_y, image.shape[0], cuda.gridsize(2)[1]):
            point = left + x / 16, top + y / 16
            image[y, x] = escape(*point, limit) if x % 2 else escape_on_gpu(point[0], point[1], limit)


image = np.zeros((32, 48), dtype=np.uint8)
start = timer()
on_device = cuda.to_device(image)
fractal[(2, 2), (16, 4)](-2.0, -1.0, on_device, 20)
on_device.copy_to_host(image)
assert timer() > start
assert image.tolist() == [[escape(-2 + x / 16, -1 + y / 16, 20) for x in range(48)] for y in range(32)]
