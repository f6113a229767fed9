// The everyday kernels, each beside the same loops on the host, whose results they have to match.
// For each that is named, or for all, it prints its grid and the CPU seconds of the loops, of the first launch and
// of the median later one. With SHUFFLES set, it makes that many launches and changes the indices before each.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <ctime>
#include <vector>

using std::max, std::min;

#define GLOBAL
#define BODY(name) __host__ __device__ inline void name(Data d, int column, int row)
#define KERNEL(name) __global__ void name(Data d)
#define SHARED __shared__
#include "everyday.h"

template <void Body(Data, int, int)> __global__ void each(Data d) {
  Body(d, blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y);
}

template <void Body(Data, int, int), int COLUMNS, int ROWS> void loops(Data d) {
  for (int row = 0; row < ROWS; row++)
    for (int column = 0; column < COLUMNS; column++) Body(d, column, row);
}

// Where the kernel's order would suit a CPU badly, the loops have their own.
void stride_loops(Data d) {
  for (int at = 0; at < d.n; at++) d.y[at] = d.x[at] * d.x[at] + 1;
}

void product_loops(Data d) {
  for (int row = 0; row < ORDER; row++) {
    float sums[ORDER] = {};
    for (int k = 0; k < ORDER; k++)
      for (int column = 0; column < ORDER; column++) sums[column] += d.x[row * ORDER + k] * d.x[(ORDER + k) * ORDER + column];
    std::copy_n(sums, ORDER, d.y + row * ORDER);
  }
}

void histogram_loops(Data d) {
  for (int at = 0; at < N / 4; at++) d.y[d.index[at] % 1024] += 1;
}

// On an MI200 this is a loop of compare-and-swaps.
__global__ void scattered_sum(Data d) {
  const int at = blockIdx.x * THREADS + threadIdx.x;
  atomicAdd(d.y + d.index[at] % 65536, d.x[at]);
}

void scattered_loops(Data d) {
  for (int at = 0; at < N / 4; at++) d.y[d.index[at] % 65536] += d.x[at];
}

__global__ void matrix_cores(Data d) {
  using Four = float __attribute__((ext_vector_type(4)));
  const int lane = threadIdx.x % 16, part = threadIdx.x / 16, row = blockIdx.y * 16, column = blockIdx.x * 16 + lane;
  Four sums = {};
  for (int k = part; k < d.side / 4; k += 4)
    sums = __builtin_amdgcn_mfma_f32_16x16x4f32(d.x[(row + lane) * ORDER + k], d.x[(ORDER + k) * ORDER + column], sums, 0, 0, 0);
  for (int n = 0; n < 4; n++) d.y[(row + 4 * part + n) * ORDER + column] = sums[n];
}

__global__ void shuffle_sum(Data d) {
  float sum = 0;
  for (int at = threadIdx.x; at < THREADS; at += 64) sum += d.x[blockIdx.x * THREADS + at];
  for (int distance = 32; distance; distance /= 2) sum += __shfl_down(sum, distance);
  if (threadIdx.x == 0) d.y[blockIdx.x] = sum;
}

void sum_loops(Data d) {
  for (int group = 0; group < N / THREADS; group++) {
    float sum = 0;
    for (int at = 0; at < THREADS; at++) sum += d.x[group * THREADS + at];
    d.y[group] = sum;
  }
}

constexpr int LAUNCHES = 10;

struct Case {
  const char* name;
  void (*kernel)(Data), (*native)(Data);
  dim3 groups, threads;
};

#define LINE(name, count) {#name, each<name>, loops<name, count, 1>, count / THREADS, THREADS}
#define PLANE(name, side, across, down) {#name, each<name>, loops<name, side, side>, {side / across, side / down}, {across, down}}

const Case CASES[] = {
    LINE(saxpy, N), PLANE(early_return, SIDE, 64, 4), PLANE(clamped, SIDE, 16, 16), PLANE(wrapped, SIDE, 32, 8),
    PLANE(transpose, SIDE, 16, 16), PLANE(wide_index, SIDE, 256, 1), LINE(gather, N / 4),
    LINE(sparse_rows, N / 16), PLANE(escape_time, 512, 16, 16), LINE(search, N / 4), LINE(maths, N), LINE(doubles, N),
    LINE(hashing, N), LINE(pairs, 8192), LINE(private_array, N / 32),
    {"grid_stride", each<grid_stride>, stride_loops, N / 32 / THREADS, THREADS},
    {"product", each<product>, product_loops, {ORDER / TILE, ORDER / TILE}, {TILE, TILE}},
    {"histogram", histogram, histogram_loops, N / 4 / THREADS, THREADS},
    {"scattered_sum", scattered_sum, scattered_loops, N / 4 / THREADS, THREADS},
    {"tiled_product", tiled_product, product_loops, {ORDER / TILE, ORDER / TILE}, {TILE, TILE}},
    {"matrix_cores", matrix_cores, product_loops, {ORDER / 16, ORDER / 16}, 64},
    {"tree_sum", tree_sum, sum_loops, N / THREADS, THREADS},
    {"shuffle_sum", shuffle_sum, sum_loops, N / THREADS, 64},
};

template <class Work> double median_seconds(int count, Work work) {
  std::vector<std::clock_t> times;
  for (int round = 0; round < count; round++) {
    const std::clock_t start = std::clock();
    work();
    times.push_back(std::clock() - start);
  }
  std::sort(times.begin(), times.end());
  return double(times[count / 2]) / CLOCKS_PER_SEC;
}

int main(int count, char** names) {
  std::vector<float> x(N), y(N), theirs(N);
  std::vector<int> index(N);
  for (int at = 0; at < N; at++) index[at] = rand() % N, x[at] = float(rand() % 1024) / 1024;
  Data host = {x.data(), index.data(), y.data(), N, SIDE}, device = host;
  hipMalloc(&device.x, 4 * N), hipMalloc(&device.index, 4 * N), hipMalloc(&device.y, 4 * N);
  hipMemcpy((void*)device.x, host.x, 4 * N, hipMemcpyDefault), hipMemcpy((void*)device.index, host.index, 4 * N, hipMemcpyDefault);

  for (const Case& each : CASES) {
    if (count > 1 && std::find(names + 1, names + count, std::string(each.name)) == names + count) continue;
    std::fill(y.begin(), y.end(), 0), hipMemcpy(device.y, host.y, 4 * N, hipMemcpyDefault);
    auto launch = [&] { hipLaunchKernel((void*)each.kernel, each.groups, each.threads, std::array<void*, 1>{&device}.data(), 0, 0), hipDeviceSynchronize(); };
    if (const char* shuffles = getenv("SHUFFLES")) {
      for (int round = 0; round < atoi(shuffles); round++) {
        std::rotate(index.begin(), index.begin() + rand() % N, index.end());
        hipMemcpy((void*)device.index, host.index, 4 * N, hipMemcpyDefault), launch();
      }
      continue;
    }
    const double native = median_seconds(LAUNCHES, [&] { each.native(host); });
    const double first = median_seconds(1, launch), later = median_seconds(LAUNCHES - 1, launch);
    hipMemcpy(theirs.data(), device.y, 4 * N, hipMemcpyDefault);
    int differing = 0;  // Rounding may move a point across the edge of the escape set.
    for (int at = 0; at < N; at++) differing += !(fabsf(y[at] - theirs[at]) <= 1e-3f * (1 + fabsf(y[at])));
    if (differing > (each.native == loops<escape_time, 512, 512>) * 500) return printf("%s is wrong\n", each.name), 1;
    printf("%s %u %u %u %u %g %g %g\n", each.name, each.groups.x, each.groups.y, each.threads.x, each.threads.y, native, first, later);
  }
}
