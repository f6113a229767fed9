// An ordinary HIP program: `rocprof-py --stats examples/saxpy.hip`.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#define CHECK(call)                                                          \
  if (hipError_t error = (call); error != hipSuccess) {                      \
    std::fprintf(stderr, "line %d: %s\n", __LINE__, hipGetErrorString(error)); \
    return 1;                                                                \
  }

__global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

int main() {
  const int n = 1 << 20, threads = 256;
  const size_t bytes = n * sizeof(float);
  std::vector<float> host(n, 1);
  float *x, *y;
  CHECK(hipMalloc(&x, bytes));
  CHECK(hipMalloc(&y, bytes));
  CHECK(hipMemcpy(x, host.data(), bytes, hipMemcpyHostToDevice));
  CHECK(hipMemcpy(y, host.data(), bytes, hipMemcpyHostToDevice));

  saxpy<<<n / threads, threads>>>(2, x, y, n);
  CHECK(hipGetLastError());

  CHECK(hipMemcpy(host.data(), y, bytes, hipMemcpyDeviceToHost));
  CHECK(hipFree(x));
  CHECK(hipFree(y));
  const bool right = std::count(host.begin(), host.end(), 3.0f) == n;
  std::puts(right ? "every element is 3" : "wrong result");
  return !right;
}
