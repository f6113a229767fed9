"""The kernels for Numba's CUDA simulator.

Run with a kernel's name and size, it prints the CPU seconds taken.
"""

import sys
import time

from numba import cuda, float32

from benchmarks.engine.workloads import WORKLOADS


def saxpy(x, _, y, n):
    i = cuda.grid(1)
    if i < n:
        y[i] += 2.5 * x[i]


def stencil(u, _, out, n):
    x, y = cuda.grid(2)
    i = y * n + x
    if 0 < x < n - 1 and 0 < y < n - 1:
        out[i] = 4 * u[i] - u[i - 1] - u[i + 1] - u[i - n] - u[i + n]


def matmul(a, b, c, n):
    tile_a = cuda.shared.array((16, 16), float32)
    tile_b = cuda.shared.array((16, 16), float32)
    (x, y), tx, ty, total = cuda.grid(2), cuda.threadIdx.x, cuda.threadIdx.y, 0.0
    for t in range(0, n, 16):
        tile_a[ty, tx], tile_b[ty, tx] = a[y * n + t + tx], b[(t + ty) * n + x]
        cuda.syncthreads()
        for k in range(16):
            total += tile_a[ty, k] * tile_b[k, tx]
        cuda.syncthreads()
    c[y * n + x] = total


def reduction(x, _, sums, n):
    partial, t = cuda.shared.array(256, float32), cuda.threadIdx.x
    partial[t] = x[cuda.grid(1)]
    for rest in (128, 64, 32, 16, 8, 4, 2, 1):
        cuda.syncthreads()
        if t < rest:
            partial[t] += partial[t + rest]
    if t == 0:
        sums[cuda.blockIdx.x] = partial[0]


def gather(x, indices, y, n):
    i = cuda.grid(1)
    y[i] = x[indices[i]]


def division(a, b, out, n):
    i = cuda.grid(1)
    x = a[i]
    for _ in range(8):
        x = b[i] / (1 + x)
    out[i] = x


if __name__ == "__main__":
    workload, size = WORKLOADS[sys.argv[1]], int(sys.argv[2])
    launch = cuda.jit(globals()[workload.name])[workload.groups(size), workload.workgroup]
    arrays, started = workload.arrays(size), time.process_time()
    launch(*arrays, size)
    print(time.process_time() - started)
