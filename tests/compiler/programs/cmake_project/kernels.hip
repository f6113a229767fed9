#include <hip/hip_runtime.h>

__global__ void fill(float* out) { out[threadIdx.x] = expf(threadIdx.x); }

void launch_fill(float* out) { fill<<<1, 4>>>(out); }
