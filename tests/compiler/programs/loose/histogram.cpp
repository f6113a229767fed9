// Atomics, bit tricks, and variables that live on the device.
#include <hip/hip_runtime.h>

__device__ unsigned finished = 0, bins[16];
__managed__ int largest;
static __device__ unsigned long long seen;

__global__ void histogram(const uchar4 *data) {
  __shared__ unsigned local[16];
  if (threadIdx.x < 16) local[threadIdx.x] = 0;
  __syncthreads();
  uchar4 v = data[blockIdx.x * blockDim.x + threadIdx.x];
  for (unsigned byte : {v.x, v.y, v.z, v.w}) atomicAdd(&local[__bitextract_u32(byte, 4, 4)], 1);
  atomicOr(&seen, 1ull << __popc(v.x));
  atomicMax(&largest, __ffs(v.x) + __clz(v.y));
  if (__syncthreads_or(v.w == 255) | 1 && threadIdx.x < 16) atomicAdd(bins + threadIdx.x, local[threadIdx.x]);
  __threadfence();
  if (threadIdx.x == 0) atomicInc(&finished, 100);
}

int main() {
  unsigned char *data;
  hipMalloc(&data, 4096);
  for (int i = 0; i < 4096; ++i) data[i] = i;
  histogram<<<4, 256>>>((uchar4 *)data);
  unsigned counts[16], blocks;
  unsigned long long bits;
  void *address;
  hipMemcpyFromSymbol(counts, HIP_SYMBOL(bins), sizeof counts);
  hipMemcpyFromSymbol(&bits, seen, sizeof bits);
  hipGetSymbolAddress(&address, finished);
  hipMemcpy(&blocks, address, 4, hipMemcpyDeviceToHost);
  if (counts[0] == 256 && counts[15] == 256 && blocks == 4 && bits == 127 && largest == 32) puts("PASSED");
  else printf("%u %u %llu %d\n", counts[0], blocks, bits, largest);
}
