"""For each finding, a program that has the flaw and one that does not, each in a roctx range of its own."""

import sys
import time

import numpy as np

from rocprof_py import hip, roctx
from rocprof_py.runtime import api

SOURCE = r"""
#define KERNEL extern "C" __global__ void
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
__device__ float churn(float x, int steps) {
  for (int i = 0; i < steps; ++i) x = x * x + 0.1f;
  return x;
}
KERNEL transposed(float* y) { y[ID % 1024 * 1024 + ID / 1024] = 1; }
KERNEL contiguous(float* y) { y[ID] = 1; }

template <int WIDTH> __device__ void sum_rows(float* y) {
  __shared__ float tile[64][WIDTH];
  for (int i = 0; i < 32; ++i) tile[threadIdx.x % 64][i] = y[ID];
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < 32; ++i) sum += tile[(threadIdx.x + 1) % 64][i];
  y[ID] = sum;
}
KERNEL unpadded(float* y) { sum_rows<32>(y); }
KERNEL padded(float* y) { sum_rows<33>(y); }

KERNEL one_lane_in_8(float* y) { if (ID % 8 == 0) y[ID] = churn(y[ID], 400); }
KERNEL one_wave_in_8(float* y) { if (ID / 64 % 8 == 0) y[ID] = churn(y[ID], 400); }

KERNEL chase(float* y) {
  unsigned at = ID;
  for (int i = 0; i < 16; ++i) at = (at + 65536 + (y[at] > 5)) % (1 << 20);
  y[ID] = at == 1u << 30;
}

KERNEL indexed_array(float* y) {
  float table[100];
  for (int i = 0; i < 100; ++i) table[i] = y[ID] + i;
  y[ID] = table[(unsigned)y[ID] % 100];
}
KERNEL no_array(float* y) { y[ID] += (unsigned)y[ID] % 100; }
KERNEL busy(float* y) { y[ID] = churn(y[ID], 2000); }
"""
N = 1 << 20
y = hip.to_device(np.zeros(N, np.float32))
kernels = {}


def launch(name, blocks=1024, array=y, times=1, then=None, **options):
    kernel = kernels.setdefault(name, hip.RawKernel(SOURCE, name))
    for _ in range(times):
        kernel((blocks,), (256,), (array,), **options)
        if then:
            then()


def copy_in(host):
    y.copy_to_device(host)
    launch("contiguous")


def pipeline(streams):
    length = N // 8
    for index in range(8):
        chunk, stream = slice(index * length, (index + 1) * length), streams[index % len(streams)]
        y[chunk].copy_to_device(pinned[chunk], stream)
        launch("busy", 256, y[chunk], stream=stream)


def touch(prefetch):
    managed = hip.managed_array(N, np.float32)
    managed[:] = 0
    if prefetch:
        api.mem_prefetch_async(managed.ctypes.data, managed.nbytes, 0, None)
    launch("contiguous", 4096, managed)


pinned = hip.pinned_array(N, np.float32)
pinned[:] = 0
streams = [hip.stream() for _ in range(4)]
PROGRAMS = {
    "uncoalesced access": (lambda: launch("transposed", 4096), lambda: launch("contiguous", 4096)),
    "bank conflicts": (lambda: launch("unpadded"), lambda: launch("padded")),
    "divergence": (lambda: launch("one_lane_in_8"), lambda: launch("one_wave_in_8")),
    "low occupancy": (lambda: launch("chase", shared_mem=65536), lambda: launch("chase")),
    "spills": (lambda: launch("indexed_array", 256), lambda: launch("no_array", 256)),
    "pageable copies": (lambda: copy_in(np.zeros(N, np.float32)), lambda: copy_in(pinned)),
    "exposed copies": (lambda: pipeline(streams[:1]), lambda: pipeline(streams)),
    "needless synchronisation": (
        lambda: launch("contiguous", times=20, then=hip.synchronize),
        lambda: launch("contiguous", times=20),
    ),
    "page migration": (lambda: touch(prefetch=False), lambda: touch(prefetch=True)),
    "launch-bound": (lambda: launch("contiguous", 4, times=256), lambda: launch("contiguous", 1024)),
    "host-bound": (
        lambda: launch("contiguous", times=5, then=lambda: time.sleep(0.02)),
        lambda: (launch("contiguous"), time.sleep(0.02)),
    ),
}

launch("contiguous")
for kind in sys.argv[1:]:
    for label, program in zip(("flawed", "fixed"), PROGRAMS[kind], strict=True):
        hip.synchronize()
        with roctx.range(f"{label} {kind}"):
            program()
            hip.synchronize()
