#include <hip/hip_runtime.h>

extern "C" void report(const float *device_value);
extern __device__ float energy(float speed);

__global__ void total(float *sum) { atomicAdd(sum, energy(std::min(threadIdx.x, 9u))); }

int main() {
  float *sum;
  if (hipMalloc(&sum, sizeof *sum) != hipSuccess || hipMemset(sum, 0, sizeof *sum) != hipSuccess) return 1;
  total<<<1, 4>>>(sum);
  report(sum);
}
