"""A product of matrices of 8-bit floats, which NumPy holds as bytes."""

import numpy as np
import triton
import triton.language as tl

from rocprof_py import hip

# The bits of 0, 1, 2, 3 and -1 in E4M3 FNUZ.
VALUES, BITS = np.float32([0, 1, 2, 3, -1]), np.uint8([0, 0x40, 0x48, 0x4C, 0xC0])


@triton.jit
def product(a, b, c):
    outer, inner = tl.arange(0, 32), tl.arange(0, 64)
    left, right = tl.load(a + outer[:, None] * 64 + inner), tl.load(b + inner[:, None] * 32 + outer)
    tl.store(c + outer[:, None] * 32 + outer, tl.dot(left, right))


rng = np.random.default_rng(0)
a, b = rng.integers(5, size=(32, 64)), rng.integers(5, size=(64, 32))
c = hip.device_array((32, 32), np.float32)
product[(1,)](*(triton.reinterpret(hip.to_device(BITS[x]), tl.float8e4b8) for x in (a, b)), c, num_warps=1)
np.testing.assert_array_equal(c.copy_to_host(), VALUES[a] @ VALUES[b])
