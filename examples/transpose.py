"""Transposes a matrix three ways.

The naive kernel stores with a whole row between neighbouring lanes. The tiled ones turn a tile around in LDS,
so that loads and stores are both contiguous. Reading a column of the tile hits one LDS bank 32 times, unless
the tile has a column of padding.
"""

import argparse

import numpy as np

from rocprof_py import hip

TILE = 32


@hip.jit
def transpose_naive(source, target):
    x, y = hip.grid(2)
    if y < source.shape[0] and x < source.shape[1]:
        target[x, y] = source[y, x]


@hip.jit(device=True)
def through_tile(source, target, tile):
    tx, ty = hip.threadIdx.x, hip.threadIdx.y
    left, top = hip.blockIdx.x * TILE, hip.blockIdx.y * TILE
    if top + ty < source.shape[0] and left + tx < source.shape[1]:
        tile[ty, tx] = source[top + ty, left + tx]
    hip.syncthreads()
    if left + ty < target.shape[0] and top + tx < target.shape[1]:
        target[left + ty, top + tx] = tile[tx, ty]


@hip.jit
def transpose_tiled(source, target):
    through_tile(source, target, hip.shared.array((TILE, TILE), np.float32))


@hip.jit
def transpose_padded(source, target):
    through_tile(source, target, hip.shared.array((TILE, TILE + 1), np.float32))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2048, help="rows and columns")
    size = parser.parse_args().size

    matrix = np.random.default_rng(0).random((size, size), np.float32)
    source = hip.to_device(matrix)
    tiles = -(-size // TILE)
    for kernel in (transpose_naive, transpose_tiled, transpose_padded):
        target = hip.device_array_like(source)
        kernel[(tiles, tiles), (TILE, TILE)](source, target)
        np.testing.assert_array_equal(target.copy_to_host(), matrix.T)
        print(f"{kernel.__name__} matches NumPy")


if __name__ == "__main__":
    main()
