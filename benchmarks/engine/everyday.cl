// The everyday kernels for Oclgrind, which runs only every `skip`th workgroup.
typedef struct { int x, y; } Place;

#define GLOBAL __global
#define SHARED __local
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
#define expf exp
#define logf log
#define sinf sin
#define sqrtf sqrt
#define unsafeAtomicAdd(place, one) atomic_inc((__global int*)(place))

#define PARAMETERS __global const float* x, __global const int* index, __global float* y, int across, int skip
#define d ((Data){x, index, y, N, SIDE})
#define threadIdx ((Place){get_local_id(0), get_local_id(1)})
#define blockIdx ((Place){get_group_id(0) * skip % across, get_group_id(0) * skip / across})
#define KERNEL(name) __kernel void name(PARAMETERS)
#define BODY(name)                                                                                              \
  static void name##_at(__global const float*, __global const int*, __global float*, int, int);                 \
  KERNEL(name) {                                                                                                \
    name##_at(x, index, y, blockIdx.x * get_local_size(0) + threadIdx.x, blockIdx.y * get_local_size(1) + threadIdx.y); \
  }                                                                                                             \
  static void name##_at(__global const float* x, __global const int* index, __global float* y, int column, int row)
#include "everyday.h"
