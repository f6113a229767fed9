"""Kernels that Numba's own CUDA simulator can run too. Saves their results to the file given."""

import math
import sys

import numpy as np
from numba import cuda, float32, int32

TILE = 4


@cuda.jit
def matmul(a, b, c):
    tile_a = cuda.shared.array((TILE, TILE), float32)
    tile_b = cuda.shared.array(shape=(TILE, TILE), dtype=float32)
    x, y = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for i in range(cuda.gridDim.x):
        tile_a[ty, tx] = tile_b[ty, tx] = 0
        if y < a.shape[0] and tx + i * TILE < a.shape[1]:
            tile_a[ty, tx] = a[y, tx + i * TILE]
        if x < b.shape[1] and ty + i * TILE < b.shape[0]:
            tile_b[ty, tx] = b[ty + i * TILE, x]
        cuda.syncthreads()
        for j in range(TILE):
            total += tile_a[ty, j] * tile_b[j, tx]
        cuda.syncthreads()
    if y < c.shape[0] and x < c.shape[1]:
        c[y, x] = total


@cuda.jit
def histogram(values, bins, extremes):
    local = cuda.shared.array(8, int32)
    if cuda.threadIdx.x < 8:
        local[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(local, int(values[i] * 8), 1)
        cuda.atomic.max(extremes, 0, values[i])
        cuda.atomic.min(extremes, 1, values[i])
    if cuda.syncthreads_count(True) == cuda.blockDim.x and cuda.threadIdx.x < 8:
        cuda.atomic.add(bins, cuda.threadIdx.x, local[cuda.threadIdx.x])


@cuda.jit
def scan(values):
    t, offset = cuda.threadIdx.x, 1
    while offset < len(values):
        lower = values[t - offset] if t >= offset else 0
        cuda.syncthreads()
        values[t] += lower
        cuda.syncthreads()
        offset *= 2


@cuda.jit(device=True)
def normal_cdf(d):
    return 0.5 * (1 + math.erf(d / math.sqrt(2)))


@cuda.jit
def options(prices, years, out):
    i = cuda.grid(1)
    spread = 0.3 * math.sqrt(years[i])
    d = (math.log(prices[i] / 0.5) + 0.065 * years[i]) / spread
    out[i] = prices[i] * normal_cdf(d) - 0.5 * math.exp(-0.02 * years[i]) * normal_cdf(d - spread)


@cuda.jit
def collatz_and_sort(rows, steps):
    i = cuda.grid(1)
    n, own = i + 1, cuda.local.array(6, int32)
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps[-1 - i] += 1
    for j, value in enumerate(rows[i]):
        while j > 0 and own[j - 1] > value:
            own[j] = own[j - 1]
            j -= 1
        own[j] = value
    for j in range(5, -1, -1):
        rows[i][j] = own[j] % -7


@cuda.jit
def fourier(signal, spectrum):
    k = cuda.grid(1)
    for n in range(signal.size):
        angle = -2 * math.pi * k * n / signal.size
        spectrum[k] += signal[n] * complex(math.cos(angle), math.sin(angle))


rng = np.random.default_rng(0)
uniform = rng.random(200)
launches = {
    "matmul": (matmul[(2, 2), (TILE, TILE)], *rng.integers(0, 9, (3, 7, 7)).astype(np.float32)),
    "histogram": (histogram[2, 16], uniform, np.zeros(8, np.int32), np.array([0.0, 1.0])),
    "scan": (scan[1, 21], rng.integers(-9, 9, 21)),
    "options": (options[2, 8], uniform[:16].copy(), uniform[16:32] + 1, np.zeros(16)),
    "collatz": (collatz_and_sort[3, 9], rng.integers(-50, 50, (27, 6), np.int32), np.zeros(27, np.uint8)),
    "fourier": (fourier[1, 12], uniform[:12].copy(), np.zeros(12, complex)),
}
results = {}
for name, (kernel, *arrays) in launches.items():
    kernel(*arrays)
    results |= {f"{name}{position}": array for position, array in enumerate(arrays)}
np.savez(sys.argv[1], **results)
