// Heat spreads over a plate until it settles. docs/guide/tuning.md finds this program's two faults, and
// -DREDUCE and -DTEST_EVERY=30 fix them.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <utility>
#include <vector>

#ifndef TEST_EVERY
#define TEST_EVERY 1
#endif

constexpr int WIDTH = 1024, HEIGHT = 256, CELLS = WIDTH * HEIGHT, THREADS = 1024, MAX_STEPS = 30;

// The arrays have a cold row above the plate and one below it.
__global__ void diffuse(const float* old, float* next) {
  const int at = WIDTH + blockIdx.x * THREADS + threadIdx.x;
  next[at] = 0.2f * (old[at] + old[at - 1] + old[at + 1] + old[at - WIDTH] + old[at + WIDTH]);
}

__global__ void total_change(const float* old, const float* next, float* total) {
  const int at = WIDTH + blockIdx.x * THREADS + threadIdx.x;
  float change = fabsf(next[at] - old[at]);
#ifndef REDUCE
  unsafeAtomicAdd(total, change);
#else
  __shared__ float of_wave[THREADS / 64];
  for (int step = 32; step > 0; step /= 2) change += __shfl_down(change, step);
  if (threadIdx.x % 64 == 0) of_wave[threadIdx.x / 64] = change;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int wave = 1; wave < THREADS / 64; ++wave) change += of_wave[wave];
    unsafeAtomicAdd(total, change);
  }
#endif
}

float* on_device(const std::vector<float>& values) {
  float* array;
  hipMalloc(&array, values.size() * sizeof(float));
  hipMemcpy(array, values.data(), values.size() * sizeof(float), hipMemcpyHostToDevice);
  return array;
}

int main() {
  std::vector<float> plate(CELLS + 2 * WIDTH);
  for (int at = WIDTH; at < WIDTH + CELLS; ++at) plate[at] = at % WIDTH < WIDTH / 2;
  float *old = on_device(plate), *next = on_device(plate), *totals = on_device(std::vector<float>(MAX_STEPS));

  float change = 1;
  for (int step = 0; step < MAX_STEPS && change >= 1; ++step) {
    diffuse<<<CELLS / THREADS, THREADS>>>(old, next);
    total_change<<<CELLS / THREADS, THREADS>>>(old, next, totals + step);
    if ((step + 1) % TEST_EVERY == 0) hipMemcpy(&change, totals + step, sizeof(float), hipMemcpyDeviceToHost);
    std::swap(old, next);
  }
  printf("the last step changed the plate by %.1f\n", change);
  for (float* array : {old, next, totals}) hipFree(array);
}
