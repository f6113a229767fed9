"""Triton's tutorials in small: a vector sum, a softmax, and an autotuned matrix product."""

import numpy as np
import triton
import triton.language as tl

from rocprof_py import hip


@triton.jit
def add(x, y, out, n, scale, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    tl.store(out + offsets, scale * tl.load(x + offsets, mask) + tl.load(y + offsets, mask), mask)


@triton.jit
def softmax(x, out, stride, columns, BLOCK: tl.constexpr):
    offsets, mask = tl.program_id(0) * stride + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < columns
    row = tl.load(x + offsets, mask, other=-float("inf"))
    numerator = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + offsets, numerator / tl.sum(numerator, axis=0), mask)


# One block of 128 leaves all but one compute unit idle, so it has to lose.
@triton.autotune(
    [triton.Config({"BLOCK": size}, num_warps=2) for size in (128, 32)], ["n"], reset_to_zero=["c"]
)
@triton.jit
def matmul(a, b, c, n, BLOCK: tl.constexpr):
    rows, columns = (
        tl.program_id(0) * BLOCK + tl.arange(0, BLOCK),
        tl.program_id(1) * BLOCK + tl.arange(0, BLOCK),
    )
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for k in range(0, n, 16):
        inner = k + tl.arange(0, 16)
        total = tl.dot(
            tl.load(a + rows[:, None] * n + inner), tl.load(b + inner[:, None] * n + columns), total
        )
    place = c + rows[:, None] * n + columns
    tl.store(place, tl.load(place) + total)


rng = np.random.default_rng(0)
host = rng.random((30, 333), np.float32)
x, out = hip.to_device(host), hip.device_array_like(host)
add[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, x, out, x.numel(), 2.0, BLOCK=1024)
np.testing.assert_allclose(out.copy_to_host(), 3 * host, rtol=1e-6)

softmax[(len(x),)](x, out, x.stride(0), x.shape[1], BLOCK=triton.next_power_of_2(x.shape[1]))
np.testing.assert_allclose(out.copy_to_host(), np.exp(host) / np.exp(host).sum(1, keepdims=True), rtol=1e-5)

a, b = rng.integers(-4, 5, (2, 128, 128)).astype(np.float16)
c = hip.to_device(np.zeros((128, 128), np.float32))
matmul[lambda meta: (128 // meta["BLOCK"],) * 2](hip.to_device(a), hip.to_device(b), c, 128)
np.testing.assert_array_equal(c.copy_to_host(), a.astype(np.float32) @ b)
assert matmul.best_config.kwargs == {"BLOCK": 32}
