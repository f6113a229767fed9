"""Solves Laplace's equation on a square by Jacobi iteration, with the five kernels of AMD's training solver.

Each iteration applies the Laplacian inside the domain and on its edge, updates the solution, and sums the
residual in two steps. The benchmark's own size is `--size 4096 --iterations 1000`.
"""

import argparse
import math

import numpy as np

from rocprof_py import hip, roctx

NORM_THREADS = 128

SOURCE = r"""
__device__ double laplacian(double centre, double west, double east, double south, double north,
                            double dx, double dy) {
  return (-west + 2 * centre - east) / (dx * dx) + (-south + 2 * centre - north) / (dy * dy);
}

__global__ void LocalLaplacianKernel(int nx, int ny, int stride, double dx, double dy,
                                     const double* __restrict__ U, double* __restrict__ AU) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < nx && j < ny) {
    const int id = (i + 1) + (j + 1) * stride;
    AU[id] = laplacian(U[id], U[id - 1], U[id + 1], U[id - stride], U[id + stride], dx, dy);
  }
}

// The halo holds the values just outside the domain: below, above, to the left and to the right.
__global__ void HaloLaplacianKernel(int nx, int ny, int stride, double dx, double dy,
                                    const double* __restrict__ U, const double* __restrict__ halo,
                                    double* __restrict__ AU) {
  const int n = blockIdx.x * blockDim.x + threadIdx.x;
  if (n >= 2 * nx + 2 * (ny - 2)) return;
  int i, j;
  if (n < nx) i = n, j = 0;
  else if (n < 2 * nx) i = n - nx, j = ny - 1;
  else if (n < 2 * nx + ny - 2) i = 0, j = n - 2 * nx + 1;
  else i = nx - 1, j = n - 2 * nx - (ny - 2) + 1;
  const int id = i + j * stride;
  const double south = j == 0 ? halo[i] : U[id - stride];
  const double north = j == ny - 1 ? halo[nx + i] : U[id + stride];
  const double west = i == 0 ? halo[2 * nx + j] : U[id - 1];
  const double east = i == nx - 1 ? halo[2 * nx + ny + j] : U[id + 1];
  AU[id] = laplacian(U[id], west, east, south, north, dx, dy);
}

__global__ void JacobiIterationKernel(int n, double dx, double dy, const double* __restrict__ RHS,
                                      const double* __restrict__ AU, double* __restrict__ RES,
                                      double* __restrict__ U) {
  const int id = blockIdx.x * blockDim.x + threadIdx.x;
  if (id < n) {
    const double residual = RHS[id] - AU[id];
    RES[id] = residual;
    U[id] += residual / (2 / (dx * dx) + 2 / (dy * dy));
  }
}

__device__ void sum_block(double* partial, double* result) {
  for (int half = NORM_THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) *result = partial[0];
}

__global__ void NormKernel1(int n, double dx, double dy, const double* __restrict__ RES,
                            double* __restrict__ sums) {
  __shared__ double partial[NORM_THREADS];
  partial[threadIdx.x] = 0;
  for (int id = blockIdx.x * blockDim.x + threadIdx.x; id < n; id += gridDim.x * blockDim.x)
    partial[threadIdx.x] += RES[id] * RES[id] * dx * dy;
  sum_block(partial, sums + blockIdx.x);
}

__global__ void NormKernel2(int n, const double* __restrict__ sums, double* __restrict__ total) {
  __shared__ double partial[NORM_THREADS];
  partial[threadIdx.x] = threadIdx.x < n ? sums[threadIdx.x] : 0;
  sum_block(partial, total);
}
"""
local_laplacian, halo_laplacian, jacobi_iteration, norm1, norm2 = (
    hip.RawKernel(SOURCE, name, options=(f"-DNORM_THREADS={NORM_THREADS}",))
    for name in (
        "LocalLaplacianKernel",
        "HaloLaplacianKernel",
        "JacobiIterationKernel",
        "NormKernel1",
        "NormKernel2",
    )
)


def right_hand_side(size, h):
    """The boundary values sin(πx) sin(πy) of the square [-1/2, 1/2]², moved to the right-hand side."""
    edge = np.sin(np.pi * (h * np.arange(1, size + 1) - 0.5)) / h**2
    rhs = np.zeros((size, size))
    rhs[0] -= edge
    rhs[-1] += edge
    rhs[:, 0] -= edge
    rhs[:, -1] += edge
    return rhs


def solve(host_rhs, h, iterations):
    """The solution, and the last iteration's residual."""
    size, n = len(host_rhs), host_rhs.size
    rhs, u, halo = map(hip.to_device, (host_rhs, np.zeros_like(host_rhs), np.zeros(4 * size)))
    au, res = hip.device_array_like(u), hip.device_array_like(u)
    sums, total = hip.device_array(NORM_THREADS), hip.device_array(1)
    tiles, residual = math.ceil((size - 2) / 16), math.nan
    for iteration in range(iterations):
        with roctx.range("iteration"):
            local_laplacian((tiles, tiles), (16, 16), (size - 2, size - 2, size, h, h, u, au))
            halo_laplacian(math.ceil(4 * size / 512), 512, (size, size, size, h, h, u, halo, au))
            jacobi_iteration(math.ceil(n / 512), 512, (n, h, h, rhs, au, res, u))
            norm1(NORM_THREADS, NORM_THREADS, (n, h, h, res, sums))
            norm2(1, NORM_THREADS, (NORM_THREADS, sums, total))
            residual = math.sqrt(total[0]) / n
        if iteration % 100 == 0:
            print(f"iteration {iteration}: residual {residual:.6f}")
    return u.copy_to_host(), residual


def solve_with_numpy(rhs, h, iterations):
    padded = np.zeros((len(rhs) + 2, len(rhs) + 2))
    u, res = padded[1:-1, 1:-1], rhs
    for _ in range(iterations):
        res = (
            rhs - (4 * u - padded[:-2, 1:-1] - padded[2:, 1:-1] - padded[1:-1, :-2] - padded[1:-1, 2:]) / h**2
        )
        u += res * (h**2 / 4)
    return u, h * np.linalg.norm(res) / rhs.size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=512, help="points along each side, at least 3")
    parser.add_argument("--iterations", type=int, default=10)
    parser.add_argument("--no-check", action="store_true", help="do not solve it again with NumPy")
    arguments = parser.parse_args()

    h = 1 / (arguments.size + 1)
    rhs = right_hand_side(arguments.size, h)
    u, residual = solve(rhs, h, arguments.iterations)
    print(f"residual after {arguments.iterations} iterations: {residual:.6f}")
    if not arguments.no_check:
        expected_u, expected_residual = solve_with_numpy(rhs, h, arguments.iterations)
        np.testing.assert_allclose(u, expected_u, atol=1e-12)
        np.testing.assert_allclose(residual, expected_residual, rtol=1e-9)
        print("the solution matches NumPy")


if __name__ == "__main__":
    main()
