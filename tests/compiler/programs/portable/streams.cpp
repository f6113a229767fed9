#include <hip/hip_runtime.h>

__constant__ int increments[2];

__global__ void add(int* values, int which) { values[blockIdx.x * blockDim.x + threadIdx.x] += increments[which]; }

int main() {
  const int n = 1 << 16, table[] = {10, 300};
  int *host, *device;
  hipHostMalloc(&host, n * sizeof(int));
  hipMalloc(&device, n * sizeof(int));
  hipMemcpyToSymbol(HIP_SYMBOL(increments), table, sizeof table);
  hipStream_t first, second;
  hipStreamCreate(&first);
  hipStreamCreateWithFlags(&second, hipStreamNonBlocking);
  hipEvent_t start, middle, stop;
  for (hipEvent_t* event : {&start, &middle, &stop}) hipEventCreate(event);

  hipEventRecord(start, first);
  hipMemsetAsync(device, 0, n * sizeof(int), first);
  add<<<n / 256, 256, 0, first>>>(device, 0);
  hipEventRecord(middle, first);
  hipStreamWaitEvent(second, middle, 0);
  add<<<n / 256, 256, 0, second>>>(device, 1);
  hipMemcpyAsync(host, device, n * sizeof(int), hipMemcpyDeviceToHost, second);
  hipEventRecord(stop, second);
  hipEventSynchronize(stop);

  float part, whole;
  hipEventElapsedTime(&part, start, middle);
  hipEventElapsedTime(&whole, start, stop);
  printf("%d %d, events %s\n", host[0], host[n - 1], 0 < part && part < whole ? "in order" : "out of order");
}
