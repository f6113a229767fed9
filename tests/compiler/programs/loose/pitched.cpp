// Pitched memory, asynchronous allocation and a launch that times itself.
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>
#include <sys/time.h>
#include <chrono>

struct Grid { char *data; size_t pitch; __device__ double &operator()(int y, int x) const { return ((double *)(data + y * pitch))[x]; } };

__global__ void smooth(Grid in, double *out, const int width) {
  dim3 t = threadIdx;
  out[t.y * width + t.x] = (in(t.y, t.x ? t.x - 1 : 0) + in(t.y, t.x)) / 2;
}

int main() {
  double host[5][7], *out;
  for (int i = 0; i < 35; ++i) host[i / 7][i % 7] = i;
  Grid grid;
  hipMallocPitch((void **)&grid.data, &grid.pitch, sizeof host[0], 5);
  hipMemcpy2D(grid.data, grid.pitch, host, sizeof host[0], sizeof host[0], 5, hipMemcpyHostToDevice);
  hipMallocAsync(&out, sizeof host, 0);
  hipEvent_t start, stop;
  hipEventCreate(&start), hipEventCreate(&stop);
  auto before = std::chrono::high_resolution_clock::now();
  hipExtLaunchKernelGGL(smooth, dim3(1), dim3(7, 5), 0, 0, start, stop, 0, grid, out, 7);
  hipMemcpyDtoH(host, out, sizeof host);
  std::chrono::duration<float, std::milli> waited = std::chrono::high_resolution_clock::now() - before;
  float milliseconds;
  hipEventElapsedTime(&milliseconds, start, stop);
  hipFreeAsync(out, 0);
  if (host[4][0] == 28 && host[4][6] == 33.5 && 0 < milliseconds && milliseconds < waited.count()) puts("PASSED");
}
