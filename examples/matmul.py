"""Multiplies two matrices, straight from global memory and through tiles in LDS."""

import argparse

import numpy as np

from rocprof_py import hip

TILE = 16


@hip.jit
def matmul_naive(a, b, c):
    column, row = hip.grid(2)
    if row < c.shape[0] and column < c.shape[1]:
        total = np.float32(0)  # A plain 0.0 is a float64, and would make the whole sum one.
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, column]
        c[row, column] = total


@hip.jit
def matmul_tiled(a, b, c):
    tile_a = hip.shared.array((TILE, TILE), np.float32)
    tile_b = hip.shared.array((TILE, TILE), np.float32)
    column, row = hip.grid(2)
    tx, ty = hip.threadIdx.x, hip.threadIdx.y
    total = zero = np.float32(0)
    for start in range(0, a.shape[1], TILE):
        tile_a[ty, tx] = a[row, start + tx] if row < a.shape[0] and start + tx < a.shape[1] else zero
        tile_b[ty, tx] = b[start + ty, column] if start + ty < b.shape[0] and column < b.shape[1] else zero
        hip.syncthreads()
        for k in range(TILE):
            total += tile_a[ty, k] * tile_b[k, tx]
        hip.syncthreads()
    if row < c.shape[0] and column < c.shape[1]:
        c[row, column] = total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=512, help="rows and columns")
    size = parser.parse_args().size

    host_a, host_b = np.random.default_rng(0).random((2, size, size), np.float32)
    a, b = hip.to_device(host_a), hip.to_device(host_b)
    tiles = -(-size // TILE)
    for kernel in (matmul_naive, matmul_tiled):
        c = hip.device_array_like(a)
        kernel[(tiles, tiles), (TILE, TILE)](a, b, c)
        np.testing.assert_allclose(c.copy_to_host(), host_a @ host_b, rtol=1e-4)
        print(f"{kernel.__name__} matches NumPy")


if __name__ == "__main__":
    main()
