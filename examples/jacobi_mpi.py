"""The solver of jacobi.py on several ranks, each with a band of rows and its own GPU.

    mpiexec -n 4 rocprof-py --stats --hip-trace --mpi-trace examples/jacobi_mpi.py

Halos go straight from device arrays to MPI, and the exchange overlaps the Laplacian of the interior.
"""

import argparse
import math

import jacobi
import numpy as np
from mpi4py import MPI

from rocprof_py import hip, roctx


def solve(world, host_rhs, h, iterations, repeats):
    """This rank's rows of the solution, and the whole domain's last residual norm."""
    (rows, size), n, threads = host_rhs.shape, host_rhs.size, jacobi.NORM_THREADS
    rhs, u, halo = map(hip.to_device, (host_rhs, np.zeros_like(host_rhs), np.zeros(2 * size + 2 * rows)))
    au, res = hip.device_array_like(u), hip.device_array_like(u)
    sums, total = hip.device_array(threads), hip.device_array(1)
    below = world.rank - 1 if world.rank else MPI.PROC_NULL
    above = world.rank + 1 if world.rank + 1 < world.size else MPI.PROC_NULL
    tiles, norm = (math.ceil((size - 2) / 16), math.ceil((rows - 2) / 16)), math.nan
    for _ in range(iterations):
        with roctx.range("iteration"):
            requests = [
                world.Irecv(halo[:size], below),
                world.Irecv(halo[size : 2 * size], above),
                world.Isend(u[0], below),
                world.Isend(u[rows - 1], above),
            ]
            for _ in range(repeats):
                jacobi.local_laplacian(tiles, (16, 16), (size - 2, rows - 2, size, h, h, u, au))
            MPI.Request.Waitall(requests)
            jacobi.halo_laplacian(
                math.ceil(2 * (size + rows) / 512), 512, (size, rows, size, h, h, u, halo, au)
            )
            jacobi.jacobi_iteration(math.ceil(n / 512), 512, (n, h, h, rhs, au, res, u))
            jacobi.norm1(threads, threads, (n, h, h, res, sums))
            jacobi.norm2(1, threads, (threads, sums, total))
            squares = total.copy_to_host()
            world.Allreduce(MPI.IN_PLACE, squares)
            norm = math.sqrt(squares[0])
    return u.copy_to_host(), norm


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--size", type=int, default=512, help="points along each side, at least 3 for each rank"
    )
    parser.add_argument("--iterations", type=int, default=10)
    parser.add_argument("--slow-rank", type=int, help="make this rank a straggler, by repeating a kernel")
    arguments = parser.parse_args()

    world, h = MPI.COMM_WORLD, 1 / (arguments.size + 1)
    rhs = jacobi.right_hand_side(arguments.size, h)
    band = np.array_split(np.arange(arguments.size), world.size)[world.rank]
    repeats = 30 if world.rank == arguments.slow_rank else 1
    u, norm = solve(world, rhs[band], h, arguments.iterations, repeats)

    expected, _ = jacobi.solve_with_numpy(rhs, h, arguments.iterations)
    np.testing.assert_allclose(u, expected[band], atol=1e-12)
    if world.rank == 0:
        print(f"residual after {arguments.iterations} iterations: {norm / rhs.size:.6f}")


if __name__ == "__main__":
    main()
