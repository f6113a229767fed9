#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>
#include <numeric>
#include <vector>
namespace cg = cooperative_groups;

template <typename T, int Threads> __global__ void in_lds(const T *in, T *out, int n) {
  extern __shared__ unsigned char raw[];
  volatile T *partial = reinterpret_cast<T *>(raw);
  T sum = 0;
  for (int i = blockIdx.x * Threads + threadIdx.x; i < n; i += gridDim.x * Threads) sum += __ldg(in + i);
  partial[threadIdx.x] = sum;
#pragma unroll
  for (int half = Threads / 2; half; half >>= 1) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (!threadIdx.x) atomicAdd(out, partial[0]);
}

__global__ void by_shuffles(const double *in, double *out) {
  double sum = in[blockIdx.x * blockDim.x + threadIdx.x];
  for (int offset = warpSize / 2; offset; offset /= 2) sum += __shfl_down(sum, offset);
  if (threadIdx.x % warpSize == 0) unsafeAtomicAdd(out, sum);
}

__global__ void by_groups(const double *in, double *out) {
  cg::grid_group grid = cg::this_grid();
  cg::thread_block_tile<16> tile = cg::tiled_partition<16>(cg::this_thread_block());
  double sum = in[grid.thread_rank()];
  for (int offset = tile.size() / 2; offset; offset /= 2) sum += tile.shfl_xor(sum, offset);
  if (tile.thread_rank() == 3) {
    cg::coalesced_group active = cg::coalesced_threads();
    if (active.size() == 4 && active.shfl(tile.meta_group_rank(), 1) % 4 == 1) atomicAdd(out + 1, sum);
  }
  grid.sync();
  if (grid.thread_rank() == 0) out[0] = out[1];
}

int main() {
  const int n = 4096;
  std::vector<double> host(n);
  std::iota(host.begin(), host.end(), 1);
  double *in, *out, sums[3];
  hipMalloc(&in, n * 8), hipMalloc(&out, 32), hipMemset(out, 0, 32);
  hipMemcpy(in, host.data(), n * 8, hipMemcpyHostToDevice);
  hipLaunchKernelGGL(HIP_KERNEL_NAME(in_lds<double, 128>), 8, 128, 128 * 8, 0, in, out, n);
  by_shuffles<<<n / 256, 256>>>(in, out + 1);
  double *last = out + 2;
  void *arguments[] = {&in, &last};
  hipLaunchCooperativeKernel(by_groups, dim3(n / 256), dim3(256), arguments, 0, 0);
  hipMemcpy(sums, out, sizeof sums, hipMemcpyDeviceToHost);
  if (std::count(sums, sums + 3, n * (n + 1) / 2) == 3) printf("PASSED\n");
}
