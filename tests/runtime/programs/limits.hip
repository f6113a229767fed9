// A stack and a heap that need more than the defaults.
#include <dlfcn.h>

#include "check.h"

__device__ __noinline__ int triangle(int n) {
  volatile int frame[32];
  frame[n % 32] = n;
  return n ? triangle(n - 1) + frame[n % 32] : 0;
}
__global__ void recurse(int* result, int depth) { result[threadIdx.x] = triangle(depth); }
__global__ void allocate(int* result, size_t size) {
  char* block = (char*)malloc(size);
  if (block) ((volatile char*)block)[size - 1] = 1, free(block);
  *result = block != nullptr;
}

int main() {
  enum { STACK = 0, HEAP = 2 };  // HIP 5.2 declares neither these nor the call.
  auto set_limit = (hipError_t(*)(int, size_t))dlsym(RTLD_DEFAULT, "hipDeviceSetLimit");
  int* result;
  OK(hipHostMalloc((void**)&result, 3 * sizeof(int)));
  OK(set_limit(STACK, 100000));
  OK(set_limit(HEAP, 64 << 20));
  recurse<<<1, 2>>>(result, 400);
  allocate<<<1, 1>>>(result + 2, 50 << 20);
  OK(hipDeviceSynchronize());
  printf("%d %d\n", result[1], result[2]);
}
