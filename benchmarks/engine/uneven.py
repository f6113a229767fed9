"""Huge grids of which a part differs from the rest, for the error of extrapolation."""

import functools

import numpy as np

from validation.machine import Machine

SOURCE = r"""
enum { GATHERS, SCATTERS_READS, MISSES, COMPUTES };
// Workgroups from `first` to `end` along `axis` do otherwise than the rest.
extern "C" __global__ void uneven(float* out, const float* table, int axis, int first, int end, int how,
                                  int rounds) {
  unsigned group = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  unsigned item = group * 256 + threadIdx.x;
  int along = axis == 0 ? blockIdx.x : axis == 1 ? blockIdx.y : blockIdx.z;
  bool differs = along >= first && along < end;
  unsigned mask = (1 << 26) - 1, scattered = item * 2654435761u >> 6;
  float x = item;
  for (int round = 0; round < (differs && how == COMPUTES ? 3 * rounds : rounds); round++)
#pragma unroll
    for (int n = 0; n < 64; n++) x = x * 0.999f + 1;
  if (how == GATHERS && differs) x += table[scattered];
  if (how == SCATTERS_READS) x += table[differs ? scattered : item & mask];
  if (how == MISSES) x += table[item & (differs ? mask : 0xFFFF)];
  out[item & 0xFFFFF] = x;
}
"""
GATHERS, SCATTERS_READS, MISSES, COMPUTES = range(4)

# Grid, axis, the part along it, and how it differs
CASES = {
    "The last quarter also gathers": ((120_000,), 0, (0.75, 1), GATHERS),
    "The first tenth also gathers": ((120_000,), 0, (0, 0.1), GATHERS),
    "3% in the middle also gather": ((120_000,), 0, (0.41, 0.44), GATHERS),
    "The middle third computes three times as long": ((120_000,), 0, (1 / 3, 2 / 3), COMPUTES),
    "The last quarter of each short row gathers": ((400, 300), 0, (0.75, 1), GATHERS),
    "The first fifth of each long row gathers": ((12_000, 10), 0, (0, 0.2), GATHERS),
    "The middle rows of each plane gather": ((50, 48, 50), 1, (0.4, 0.6), GATHERS),
    "The last planes scatter the same reads": ((50, 48, 50), 2, (0.8, 1), SCATTERS_READS),
    "The middle third misses the L2 with the same reads": ((120_000,), 0, (1 / 3, 2 / 3), MISSES),
}


def launcher(grid, axis, part, how, rounds=9, **options):
    machine = Machine(**options)
    kernel = machine.compile(SOURCE).kernels["uneven"]
    arrays = machine.zeros(1 << 20, np.float32), machine.zeros(1 << 26, np.float32)
    bounds = (round(share * grid[axis]) for share in part)
    return functools.partial(machine.launch, kernel, grid, 256, *arrays, axis, *bounds, how, rounds)
