// Launches whose configuration is pushed and popped in each of the orders that C++ allows.
#include <hip/hip_runtime.h>
#include <roctracer/roctracer_ext.h>

#include <cstdio>

__global__ void add(int* total, int step) { atomicAdd(total, step); }

static int launching(int* total) {
  add<<<5, 1>>>(total, 1);
  return 10;
}

int main() {
  int* total;
  hipMalloc(&total, sizeof *total);
  hipMemset(total, 0, sizeof *total);
  for (int blocks = 1; blocks < 4; blocks++) add<<<blocks, 1>>>(total, 1);
  add<<<4, 1>>>(total, launching(total));
  roctracer_stop();
  add<<<6, 1>>>(total, 100);
  roctracer_start();
  add<<<7, 1>>>(total, 1000);
  dim3 grid, block;
  size_t shared;
  void* stream;
  const int missing = __hipPopCallConfiguration(&grid, &block, &shared, &stream) == hipErrorMissingConfiguration;
  int sum;
  hipMemcpy(&sum, total, sizeof sum, hipMemcpyDeviceToHost);
  printf("%d %d\n", sum, missing);
}
