"""A first program to profile: `rocprof-py --stats --hip-trace examples/app.py`."""

import numpy as np

from rocprof_py import hip, roctx

N = 1 << 20
THREADS = 256
STEPS = 4


@hip.jit
def saxpy(a, x, y):
    i = hip.grid(1)
    if i < y.size:
        y[i] += a * x[i]


@hip.jit
def block_sums(values, sums):
    partial = hip.shared.array(THREADS, np.float32)
    thread = hip.threadIdx.x
    total = np.float32(0)
    for i in range(hip.grid(1), values.size, hip.gridsize(1)):
        total += values[i]
    partial[thread] = total
    half = THREADS // 2
    while half > 0:
        hip.syncthreads()
        if thread < half:
            partial[thread] += partial[thread + half]
        half //= 2
    if thread == 0:
        sums[hip.blockIdx.x] = partial[0]


def main():
    host_x = np.linspace(0, 1, N, dtype=np.float32)
    with roctx.range("set up"):
        x = hip.to_device(host_x)
        y = hip.to_device(np.ones(N, np.float32))
        sums = hip.device_array(440, np.float32)

    for step in range(STEPS):
        with roctx.range(f"step {step}"):
            saxpy[N // THREADS, THREADS](np.float32(2), x, y)
    block_sums[sums.size, THREADS](y, sums)

    total = sums.copy_to_host().sum(dtype=np.float64)
    np.testing.assert_allclose(total, (1 + STEPS * 2 * host_x).sum(dtype=np.float64), rtol=1e-5)
    print(f"sum of y: {total:,.0f}, as NumPy has it")


if __name__ == "__main__":
    main()
