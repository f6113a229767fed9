// Kernels that measure a cache's rate or latency.
#define KERNEL extern "C" __global__ void

template <class T> __device__ void strided(T* data, int stride, int trips, int zero) {
  const T* p = data + threadIdx.x % 64 * stride;
  T sum = 0;
#pragma nounroll
  for (int trip = 0; trip < trips; trip++) {
    p += zero;
    for (int j = 0; j < 32; j += 8) sum += p[j] * p[j + 4];
  }
  if (sum == 123) *data = sum;
}

KERNEL l1_stride_f32(float* data, int stride, int trips, int zero) { strided(data, stride, trips, zero); }
KERNEL l1_stride_f64(double* data, int stride, int trips, int zero) { strided(data, stride, trips, zero); }

using Link = const __attribute__((address_space(1))) size_t*;

KERNEL chase(size_t* first, size_t loads) {
  size_t at = first[threadIdx.x];
#pragma nounroll
  for (size_t n = 0; n < loads; n += 32) {
#pragma unroll
    for (int j = 0; j < 32; j++) at = *Link(at);
  }
  if (!at) *first = 0;
}

KERNEL l2_sweep(double* __restrict__ out, const double* __restrict__ data, int runs) {
  double sum = 0;
  for (int n = 0; n < 32; n++) {
    int x = 2048 * (runs * n + blockIdx.x % runs) + threadIdx.x;
    sum += data[x] * data[x + 1024];
  }
  if (sum == 123) *out = sum;
}

template <int WORDS, int SHIFT> __device__ void sum_buffer(float* data, int rounds) {
  float sum = 0;
  for (int round = 0; round < rounds; round++) {
#pragma unroll 32
    for (int i = 0; i < WORDS; i += 256) sum += data[(i + threadIdx.x + SHIFT * round) % WORDS];
  }
  if (sum == 123) *data = sum;
}

KERNEL peak_cache_l1(float* data, int rounds) { sum_buffer<L1_WORDS, 1>(data, rounds); }
KERNEL peak_cache_l2(float* data, int rounds) { sum_buffer<L2_WORDS, 0>(data, rounds); }

KERNEL peak_cache_mall(float* data, unsigned words, int count) {
  float sum = 0;
  unsigned first = blockIdx.x * 2654435761u >> 8 << 8;
#pragma unroll 32
  for (int i = 0; i < count; i += 256) sum += data[(first + i + threadIdx.x) & words - 1];
  if (sum == 123) *data = sum;
}
