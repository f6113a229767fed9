// Turns a batch of photographs upright and corrects their gamma.
#include "common.h"

constexpr int SIDE = 1024, PIXELS = SIDE * SIDE, PHOTOS = 6;

__global__ void turn_directly(const float* in, float* out) { out[ID % SIDE * SIDE + ID / SIDE] = in[ID]; }

__global__ void turn_by_tiles(const float* in, float* out) {
  __shared__ float tile[64][65];
  const int lane = threadIdx.x % 64, x = blockIdx.x % (SIDE / 64) * 64, y = blockIdx.x / (SIDE / 64) * 64;
  for (int row = threadIdx.x / 64; row < 64; row += 16) tile[row][lane] = in[(y + row) * SIDE + x + lane];
  __syncthreads();
  for (int row = threadIdx.x / 64; row < 64; row += 16) out[(x + row) * SIDE + y + lane] = tile[lane][row];
}

template <bool FAST> __global__ void correct_gamma(const float* in, float* out, float gamma) {
  out[ID] = FAST ? __builtin_amdgcn_exp2f(gamma * __log2f(in[ID])) : powf(in[ID], gamma);
}

int main(int count, char** words) {
  Arguments fixed{count, words};
  float *album = host_array<float>(PHOTOS * PIXELS, fixed("pin")), *photo = zeros<float>(PIXELS), *upright;
  for (int at = 0; at < PHOTOS * PIXELS; ++at) album[at] = (at % 251 + 1) / 256.0f;
  for (int number = 0; number < PHOTOS; ++number) {
    if (!fixed("keep") || !number) hipMalloc(&upright, PIXELS * 4);
    hipMemcpy(photo, album + number * PIXELS, PIXELS * 4, hipMemcpyHostToDevice);
    if (fixed("tiles")) turn_by_tiles<<<PIXELS / 4096, 1024>>>(photo, upright);
    else turn_directly<<<PIXELS / 256, 256>>>(photo, upright);
    (fixed("fast") ? correct_gamma<true> : correct_gamma<false>)<<<PIXELS / 256, 256>>>(upright, photo, 0.45f);
    hipMemcpy(album + number * PIXELS, photo, PIXELS * 4, hipMemcpyDeviceToHost);
    if (!fixed("keep") || number == PHOTOS - 1) hipFree(upright);
  }
  printf("the first pixel is %g\n", album[0]);
}
