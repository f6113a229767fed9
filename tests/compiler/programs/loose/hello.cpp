// Includes nothing that it uses, casts nothing and checks nothing.
#include "hip/hip_runtime.h"
using namespace std;

__global__ void saxpy(int n, float a, float *__restrict__ x, float *__restrict__ y) {
  int i = hipBlockDim_x * hipBlockIdx_x + hipThreadIdx_x;
  if (i < n) y[i] = a * x[i] + max(y[i], 0) + min(i, 0u);
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1000;
  float host[n], *x, *y, *pinned;
  for (int i = 0; i < n; i++) host[i] = 0.25 * i;
  hipInit(0);
  hipMalloc(&x, sizeof(host));
  hipMalloc((void **)&y, sizeof(host));
  hipHostMalloc(&pinned, sizeof(host), hipHostMallocDefault);
  hipMemcpy(x, host, sizeof(host), hipMemcpyDeviceToHost);
  for (int i = 0; i < n; i++) y[i] = 0.5;
  dim3 blocks = {(unsigned)ceil(n / 256.0)};
  saxpy<<<blocks, 256, 0, hipStreamDefault>>>(n, 2, x, y);
  hipMemcpy(pinned, y, sizeof(host), hipMemcpyDefault);
  for (int i = 0; i < n; i++) assert(abs(pinned[i] - (0.5 * i + 0.5)) < 1e-6);
  if (abs(pinned[0]) != 0.5 || min(1.5, 2) != 1.5 || max(n, 3) != n) exit(1);
  hipFree(pinned);
  hipDeviceReset();
  puts("PASSED");
}
