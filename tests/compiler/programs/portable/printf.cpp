#include <hip/hip_runtime.h>

__global__ void report(double x) {
  for (unsigned speaker = 1; speaker < blockDim.x; speaker += 65) {
    if (threadIdx.x == speaker) printf("thread %u says %s\n", speaker, speaker == 1 ? "hello" : "a longer greeting");
    __syncthreads();
  }
  if (threadIdx.x == 0) {
    printf("[%5d] [%-5d] [%05x] [%hhd] [%lld] [%c] [%%] [%*d]\n", -42, 7, 255, 200, -(1ll << 40), 'z', 4, 9);
    printf("[%f] [%.2e] [%g] [%8.3f] [%.3s] and enough text to need a second packet of the hostcall\n", x, x, 1e-5, 2.5f, "abcdef");
  }
}

int main() {
  printf("before\n");
  report<<<1, 128>>>(1234.5);
  hipDeviceSynchronize();
  printf("after\n");
}
