// Develops a batch of photographs: each layer of adjustments turns the picture and corrects its gamma.
#include "common.h"

constexpr int SIDE = 1024, PIXELS = SIDE * SIDE, PHOTOS = 6, LAYERS = 4;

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

__global__ void decode(const uchar4* bytes, float4* out) {
  const uchar4 b = bytes[ID];
  out[ID] = make_float4(b.x + 1, b.y + 1, b.z + 1, b.w + 1) * (1 / 256.0f);
}

__global__ void encode(const float4* in, uchar4* bytes) {
  const float4 f = in[ID] * 255.0f;
  bytes[ID] = make_uchar4(f.x, f.y, f.z, f.w);
}

struct Darkroom {
  hipStream_t stream;
  uchar4* bytes = zeros<uchar4>(PIXELS / 4);
  float *photo = zeros<float>(PIXELS), *turned = zeros<float>(PIXELS);
};

int main(int count, char** words) {
  Arguments fixed{count, words};
  auto* album = host_array<unsigned char>(PHOTOS * PIXELS, fixed("pin"));
  for (int at = 0; at < PHOTOS * PIXELS; ++at) album[at] = at % 251;
  Darkroom rooms[2];
  for (auto& room : rooms) hipStreamCreate(&room.stream);
  for (int number = 0; number < PHOTOS; ++number) {
    auto& [stream, bytes, photo, turned] = rooms[fixed("streams") ? number % 2 : 0];
    hipMemcpyAsync(bytes, album + number * PIXELS, PIXELS, hipMemcpyHostToDevice, stream);
    decode<<<PIXELS / 1024, 256, 0, stream>>>(bytes, (float4*)photo);
    for (int layer = 0; layer < LAYERS; ++layer) {
      if (fixed("tiles")) turn_by_tiles<<<PIXELS / 4096, 1024, 0, stream>>>(photo, turned);
      else turn_directly<<<PIXELS / 256, 256, 0, stream>>>(photo, turned);
      auto* correct = fixed("fast") ? correct_gamma<true> : correct_gamma<false>;
      correct<<<PIXELS / 256, 256, 0, stream>>>(turned, photo, 0.9f);
    }
    encode<<<PIXELS / 1024, 256, 0, stream>>>((float4*)photo, bytes);
    hipMemcpyAsync(album + number * PIXELS, bytes, PIXELS, hipMemcpyDeviceToHost, stream);
  }
  hipDeviceSynchronize();
  printf("the first pixel is %d\n", album[0]);
}
