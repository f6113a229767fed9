#include <hip/hip_runtime.h>
#include <roctx.h>

constexpr int WIDTH = 64, TILE = 16;

__global__ void transpose(float* out, const float* in) {
  __shared__ float tile[TILE][TILE + 1];
  tile[hipThreadIdx_y][hipThreadIdx_x] = in[(blockIdx.y * TILE + threadIdx.y) * WIDTH + blockIdx.x * TILE + threadIdx.x];
  __syncthreads();
  out[(blockIdx.x * TILE + threadIdx.y) * WIDTH + blockIdx.y * TILE + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

int main() {
  float *in, *out;
  hipMallocManaged(&in, WIDTH * WIDTH * sizeof(float));
  hipHostMalloc(&out, WIDTH * WIDTH * sizeof(float));
  for (int i = 0; i < WIDTH * WIDTH; ++i) in[i] = i;
  roctxRangePush("transposing");
  hipLaunchKernelGGL(transpose, dim3(WIDTH / TILE, WIDTH / TILE), dim3(TILE, TILE), 0, 0, out, in);
  hipDeviceSynchronize();
  roctxRangePop();
  int right = 0;
  for (int i = 0; i < WIDTH * WIDTH; ++i) right += out[i] == i % WIDTH * WIDTH + i / WIDTH;
  printf("%d right\n", right);
}
