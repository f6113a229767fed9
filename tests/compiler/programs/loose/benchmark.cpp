// One kernel template for many types, as in the usual throughput benchmarks.
#include <hip/hip_ext.h>
#include <hip/hip_fp16.h>
#include <hip/hip_cooperative_groups.h>
using namespace cooperative_groups;
typedef __half2 half2;

template <class T> __device__ T from_int(int i) { return static_cast<T>(i); }
template <> __device__ half2 from_int(int i) { return __half2half2(__int2half_rd(i)); }
template <> __device__ float2 from_int(int i) { return make_float2(i, i); }

template <class T> __device__ T sum(thread_group group, T *scratch, T value) {
  scratch[group.thread_rank()] = value;
  group.sync();
  for (unsigned i = 1; i < group.size(); ++i) value += scratch[(group.thread_rank() + i) % group.size()];
  return value;
}

template <class T, unsigned Tile> __global__ void mix(T seed, int *right) {
  __shared__ T scratch[64];
  scratch[threadIdx.x] = {};
  T x = seed + threadIdx.x % 2;
#pragma unroll 2
  for (int i = 0; i < 2; ++i) x = x * x + seed;
  thread_block_tile<Tile> tile = tiled_partition<Tile>(this_thread_block());
  atomicAdd(right, sum(tile, scratch + threadIdx.x / Tile * Tile, x) == from_int<T>(Tile / 2 * (5 + 26)));
}

template <class T> struct Benchmark {
  void run(T seed, int *right) {
    if (!right) throw std::runtime_error("no memory");
    hipExtLaunchKernelGGL(HIP_KERNEL_NAME(mix<T, 4>), dim3(1), dim3(64), 0, 0, nullptr, nullptr, 0, seed, right);
    void *arguments[] = {&seed, &right};
    hipLaunchCooperativeKernel(mix<T, 16>, dim3(1), dim3(64), arguments, 0, hipStreamDefault);
  }
};

int main() {
#ifdef __x86_64__
  unsigned a = 0, b, c, d;
  __asm__ volatile("cpuid" : "+a"(a), "=b"(b), "=c"(c), "=d"(d));
#endif
  int *right;
  hipHostMalloc(&right, sizeof(ulonglong4), hipHostMallocNonCoherent);
  *right = 0;
  Benchmark<short>().run(1, right);
  Benchmark<double>().run(1, right);
  Benchmark<float2>().run(float2{1, 1}, right);
  Benchmark<half2>().run(half2(1.0f), right);
  hipDeviceSynchronize();
  if (*right == 4 * 2 * 64) puts("PASSED");
}
