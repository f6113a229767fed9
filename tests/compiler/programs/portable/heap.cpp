#include <hip/hip_runtime.h>

__global__ void use_heap(int* sum) {
  volatile int* block = (int*)malloc(threadIdx.x % 2 ? 16 : 5000);
  block[3] = threadIdx.x;
  __syncthreads();
  atomicAdd(sum, block[3]);
  free((void*)block);
}

int main() {
  int* sum;
  hipMallocManaged(&sum, sizeof *sum);
  *sum = 0;
  use_heap<<<1, 64>>>(sum);
  hipDeviceSynchronize();
  printf("%d\n", *sum);
}
