"""Adds two vectors twice: with a kernel in Python, and with one in HIP C++."""

import numpy as np

from rocprof_py import hip

N = 1_000_000
THREADS = 256


@hip.jit
def add_python(a, b, c):
    i = hip.grid(1)
    if i < c.size:
        c[i] = a[i] + b[i]


add_hip = hip.RawKernel(
    r"""
__global__ void add_hip(const float* a, const float* b, float* c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}
""",
    "add_hip",
)


def main():
    host_a, host_b = np.random.default_rng(0).random((2, N), np.float32)
    a, b = hip.to_device(host_a), hip.to_device(host_b)
    from_python, from_hip = hip.device_array_like(a), hip.device_array_like(a)
    blocks = -(-N // THREADS)

    add_python[blocks, THREADS](a, b, from_python)
    add_hip((blocks,), (THREADS,), (a, b, from_hip, N))

    np.testing.assert_array_equal(from_python.copy_to_host(), host_a + host_b)
    np.testing.assert_array_equal(from_hip.copy_to_host(), host_a + host_b)
    print("both sums match NumPy")


if __name__ == "__main__":
    main()
