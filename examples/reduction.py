"""Sums a vector three ways.

The divergent kernel keeps every wave busy with ever fewer lanes. The sequential one keeps its active threads
together, so that whole waves fall idle. The last sums within each wave by shuffles, and needs no barrier.
"""

import argparse

import numpy as np

from rocprof_py import hip

THREADS = 256
ALL_LANES = -1


@hip.jit(device=True)
def load(values):
    i = hip.grid(1)
    return values[i] if i < values.size else np.float32(0)


@hip.jit
def sum_divergent(values, sums):
    partial = hip.shared.array(THREADS, np.float32)
    thread = hip.threadIdx.x
    partial[thread] = load(values)
    step = 1
    while step < THREADS:
        hip.syncthreads()
        if thread % (2 * step) == 0:
            partial[thread] += partial[thread + step]
        step *= 2
    if thread == 0:
        sums[hip.blockIdx.x] = partial[0]


@hip.jit
def sum_sequential(values, sums):
    partial = hip.shared.array(THREADS, np.float32)
    thread = hip.threadIdx.x
    partial[thread] = load(values)
    half = THREADS // 2
    while half > 0:
        hip.syncthreads()
        if thread < half:
            partial[thread] += partial[thread + half]
        half //= 2
    if thread == 0:
        sums[hip.blockIdx.x] = partial[0]


@hip.jit
def sum_shuffled(values, sums):
    total = load(values)
    offset = hip.warpsize // 2
    while offset > 0:
        total += hip.shfl_down_sync(ALL_LANES, total, offset)
        offset //= 2
    if hip.laneid == 0:
        sums[hip.grid(1) // hip.warpsize] = total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1 << 20, help="elements")
    size = parser.parse_args().size

    vector = np.random.default_rng(0).random(size, np.float32)
    values = hip.to_device(vector)
    blocks = -(-size // THREADS)
    for kernel, sums_per_block in ((sum_divergent, 1), (sum_sequential, 1), (sum_shuffled, THREADS // 64)):
        sums = hip.device_array(blocks * sums_per_block, np.float32)
        kernel[blocks, THREADS](values, sums)
        np.testing.assert_allclose(sums.copy_to_host().sum(dtype=float), vector.sum(dtype=float), rtol=1e-6)
        print(f"{kernel.__name__} matches NumPy")


if __name__ == "__main__":
    main()
