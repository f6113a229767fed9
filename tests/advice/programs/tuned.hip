// Programs with nothing left to fix.
#include "common.h"

__global__ void triad(const float4* a, const float4* b, float4* c) { c[ID] = a[ID] + b[ID] * 3.0f; }
__global__ void iterate(float* y) { y[ID] = churn(y[ID], 1500); }

constexpr int WIDTH = 2048, HEIGHT = 1024;
__global__ void smooth(const float* in, float* out) {
  const int at = ID + WIDTH;
  out[at] = 0.25f * (in[at - 1] + in[at + 1] + in[at - WIDTH] + in[at + WIDTH]);
}

__global__ void sum_squares(const float4* x, int count, float* total) {
  __shared__ float of_wave[4];
  float sum = 0;
  for (int i = ID; i < count; i += gridDim.x * blockDim.x)
    sum += x[i].x * x[i].x + x[i].y * x[i].y + x[i].z * x[i].z + x[i].w * x[i].w;
  for (int step = 32; step; step /= 2) sum += __shfl_down(sum, step);
  if (threadIdx.x % 64 == 0) of_wave[threadIdx.x / 64] = sum;
  __syncthreads();
  if (!threadIdx.x) unsafeAtomicAdd(total, of_wave[0] + of_wave[1] + of_wave[2] + of_wave[3]);
}

int main(int count, char** words) {
  Arguments has{count, words};
  if (has("triad")) {
    constexpr int N = 1 << 20;
    float4 *a = zeros<float4>(N), *b = zeros<float4>(N), *c = zeros<float4>(N);
    std::vector<float4> host(N);
    hipMemcpy(a, host.data(), N * 16, hipMemcpyHostToDevice);
    for (int i = 0; i < 5; ++i) triad<<<N / 256, 256>>>(a, b, c);
    hipMemcpy(host.data(), c, N * 16, hipMemcpyDeviceToHost);
  }
  if (has("solver")) {
    float *u = zeros<float>(WIDTH * (HEIGHT + 2)), *v = zeros<float>(WIDTH * (HEIGHT + 2));
    float *total = zeros<float>(1), norm;
    for (int i = 1; i <= 40; ++i, std::swap(u, v)) {
      smooth<<<WIDTH * HEIGHT / 256, 256>>>(u, v);
      if (i % 20) continue;
      sum_squares<<<440, 256>>>((float4*)v, WIDTH * HEIGHT / 4, total);
      hipMemcpy(&norm, total, 4, hipMemcpyDeviceToHost);
    }
  }
  if (has("graph")) {
    float* y = zeros<float>(880 * 256);
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t ready;
    hipStreamCreate(&stream);
    hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
    for (int i = 0; i < 3; ++i) iterate<<<880, 256, 0, stream>>>(y);
    hipStreamEndCapture(stream, &graph);
    hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0);
    for (int i = 0; i < 6; ++i) hipGraphLaunch(ready, stream);
  }
  return hipDeviceSynchronize();
}
