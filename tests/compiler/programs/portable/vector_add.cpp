#include <hip/hip_runtime.h>

#include <vector>

template <class T> __global__ void vector_add(const T* a, const T* b, T* c, size_t n) {
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}

int main() {
  const size_t n = 10007, bytes = n * sizeof(float);
  std::vector<float> host(n);
  for (size_t i = 0; i < n; ++i) host[i] = i;
  float *a, *c;
  hipMalloc(&a, bytes);
  hipMalloc(&c, bytes);
  hipMemcpy(a, host.data(), bytes, hipMemcpyHostToDevice);
  vector_add<<<(n + 255) / 256, 256>>>(a, a, c, n);
  hipMemcpy(host.data(), c, bytes, hipMemcpyDeviceToHost);
  double sum = 0;
  for (float value : host) sum += value;
  printf("sum %.0f, %s\n", sum, hipGetErrorName(hipGetLastError()));
}
