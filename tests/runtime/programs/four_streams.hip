// Kernels and copies on four streams, with events between them, and a host that dawdles after the stream that it is told.
#include <hip/hip_runtime.h>
#include <unistd.h>

__global__ void scale(const float* from, float* to) { to[blockIdx.x * 256 + threadIdx.x] = 2 * from[blockIdx.x * 256 + threadIdx.x]; }
__global__ void spills(float* to, int step) {
  volatile float own[40];
  for (int i = 0; i < 40; i++) own[i] = i;
  to[blockIdx.x * 256 + threadIdx.x] = own[threadIdx.x * step % 40];
}

int main(int, char** words) {
  const size_t bytes = 4 << 20;
  float *arrays[8], *pinned;
  hipStream_t streams[4];
  hipEvent_t event;
  hipEventCreate(&event);
  hipHostMalloc(&pinned, bytes);
  for (auto& array : arrays) hipMalloc(&array, bytes);
  for (auto& stream : streams) hipStreamCreate(&stream);
  for (int round = 0; round < 3; round++) {
    for (int n = 0; n < 4; n++) {
      scale<<<bytes / 1024 >> n, 256, 0, streams[n]>>>(arrays[n], arrays[n + 4]);
      if (n == round) hipMemcpyAsync(arrays[n], pinned, bytes / 8, hipMemcpyHostToDevice, streams[n]);
      if (n == 1) spills<<<8 << round, 256, 0, streams[n]>>>(arrays[n], 3);
      if (n && n == words[1][0] - '0') usleep(250'000);
    }
    float* extra;
    hipMalloc(&extra, bytes);
    hipEventRecord(event, streams[round]);
    hipStreamWaitEvent(streams[3], event);
    scale<<<bytes / 1024, 256, 0, streams[3]>>>(arrays[round + 4], extra);
    if (round == 1) hipStreamSynchronize(streams[2]);
  }
  hipDeviceSynchronize();
}
