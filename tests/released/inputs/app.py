"""The program behind the stored samples. Its lines are in them, so it is never edited."""

import numpy as np
from mpi4py import MPI

from rocprof_py import hip, roctx

SOURCE = """
extern "C" __global__ void add(float* y) { y[blockIdx.x * 64 + threadIdx.x] += 1; }
"""
add, world = hip.RawKernel(SOURCE, "add"), MPI.COMM_WORLD
y = hip.to_device(np.zeros(512, np.float32))
with roctx.range("step"):
    add((4,), (64,), (y,))
    add((8,), (64,), (y,))
values = y.copy_to_host()
roctx.mark("done")
if world.rank == 0:
    world.Send(values, dest=1, tag=7)
else:
    world.Recv(values, source=0, tag=7)
world.Barrier()
