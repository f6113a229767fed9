// Lloyd's algorithm for points in eight dimensions.
#include "common.h"

constexpr int POINTS = 1 << 16, DIMS = 8, K = 16, ROUNDS = 10;

__global__ void assign(const float* points, const float* centres, int* labels) {
  float own[DIMS], nearest = 1e30f;
  for (int d = 0; d < DIMS; ++d) own[d] = points[d * POINTS + ID];
  int label = 0;
  for (int k = 0; k < K; ++k) {
    float distance = 0;
    for (int d = 0; d < DIMS; ++d) distance += (own[d] - centres[k * DIMS + d]) * (own[d] - centres[k * DIMS + d]);
    if (distance < nearest) nearest = distance, label = k;
  }
  labels[ID] = label;
}

// Each cluster has its sums, and then its size.
template <bool IN_LDS> __global__ void accumulate(const float* points, const int* labels, float* sums) {
  __shared__ float partial[K * (DIMS + 1)];
  const bool has_slot = IN_LDS && threadIdx.x < K * (DIMS + 1);
  if (has_slot) partial[threadIdx.x] = 0;
  __syncthreads();
  for (int d = 0; d <= DIMS; ++d) {
    const int slot = labels[ID] * (DIMS + 1) + d;
    const float value = d < DIMS ? points[d * POINTS + ID] : 1;
    if (IN_LDS) atomicAdd(partial + slot, value);
    else unsafeAtomicAdd(sums + slot, value);
  }
  __syncthreads();
  if (has_slot) unsafeAtomicAdd(sums + threadIdx.x, partial[threadIdx.x]);
}

__global__ void recentre(const float* sums, float* centres) {
  const float* own = sums + ID / DIMS * (DIMS + 1);
  centres[ID] = own[ID % DIMS] / fmaxf(own[DIMS], 1);
}

int main(int count, char** words) {
  Arguments fixed{count, words};
  std::vector<float> host(DIMS * POINTS), means(K * DIMS), totals(K * (DIMS + 1));
  for (float& x : host) x = drand48();
  for (float& x : means) x = drand48();
  float *points = zeros<float>(host.size()), *centres = zeros<float>(means.size());
  float* sums = zeros<float>(totals.size());
  int* labels = nullptr;
  hipMemcpy(points, host.data(), host.size() * 4, hipMemcpyHostToDevice);
  hipMemcpy(centres, means.data(), means.size() * 4, hipMemcpyHostToDevice);
  for (int round = 0; round < ROUNDS; ++round) {
    if (!fixed("keep") || !round) hipMalloc(&labels, POINTS * 4);
    hipMemsetAsync(sums, 0, totals.size() * 4);
    assign<<<POINTS / 256, 256>>>(points, centres, labels);
    (fixed("lds") ? accumulate<true> : accumulate<false>)<<<POINTS / 512, 512>>>(points, labels, sums);
    if (fixed("on-device")) recentre<<<1, K * DIMS>>>(sums, centres);
    else {
      hipMemcpy(totals.data(), sums, totals.size() * 4, hipMemcpyDeviceToHost);
      for (int at = 0; at < K * DIMS; ++at)
        means[at] = totals[at / DIMS * (DIMS + 1) + at % DIMS] / fmaxf(totals[at / DIMS * (DIMS + 1) + DIMS], 1);
      hipMemcpy(centres, means.data(), means.size() * 4, hipMemcpyHostToDevice);
    }
    if (!fixed("keep") || round == ROUNDS - 1) hipFree(labels);
  }
  hipMemcpy(means.data(), centres, means.size() * 4, hipMemcpyDeviceToHost);
  printf("the first centre begins at %g\n", means[0]);
}
