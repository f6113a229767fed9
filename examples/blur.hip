// Blurs the columns of an image, in two launches that differ only in how many workgroups a row has.
//
// A row needs 15. On a chip of 8 dies, a 16th that does nothing puts each workgroup on the die of the one above it.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <vector>

constexpr int WIDTH = 1920, HEIGHT = 1080, TAPS = 9, THREADS = 128;

template <int GROUPS_PER_ROW>
__global__ void blur(const float* in, float* out) {
  int x = blockIdx.x * THREADS + threadIdx.x, y = blockIdx.y;
  if (x >= WIDTH) return;
  float sum = 0;
  for (int tap = 0; tap < TAPS; tap++) sum += in[(y + tap) * WIDTH + x];
  out[y * WIDTH + x] = sum / TAPS;
}

// Each pixel holds the number of its row, so the mean of nine is that of the fifth.
template <int GROUPS_PER_ROW>
int wrong_pixels() {
  std::vector<float> image((HEIGHT + TAPS - 1) * WIDTH);
  for (size_t pixel = 0; pixel < image.size(); pixel++) image[pixel] = pixel / WIDTH;
  float *in, *out;
  hipMalloc(&in, image.size() * sizeof(float));
  hipMalloc(&out, HEIGHT * WIDTH * sizeof(float));
  hipMemcpy(in, image.data(), image.size() * sizeof(float), hipMemcpyHostToDevice);
  blur<GROUPS_PER_ROW><<<dim3(GROUPS_PER_ROW, HEIGHT), THREADS>>>(in, out);
  hipMemcpy(image.data(), out, HEIGHT * WIDTH * sizeof(float), hipMemcpyDeviceToHost);
  hipFree(in);
  hipFree(out);
  int wrong = 0;
  for (int pixel = 0; pixel < HEIGHT * WIDTH; pixel++) wrong += image[pixel] != pixel / WIDTH + TAPS / 2;
  return wrong;
}

int main() {
  int wrong = wrong_pixels<15>() + wrong_pixels<16>();
  printf("%d wrong pixels\n", wrong);
  return wrong != 0;
}
