// Kernels that pass over memory once. A branch on `never` keeps work alive and does not execute.
#define KERNEL extern "C" __global__ void

__device__ inline size_t item() { return threadIdx.x + size_t(blockIdx.x) * blockDim.x; }

KERNEL vcopy(double* a, double* b, double* c, int n, int unused) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i];
}

KERNEL fill(unsigned long* to, unsigned long pattern, size_t words) {
  if (item() < words) to[item()] = pattern;
}

KERNEL copy(const double* from, double* to) { to[item()] = from[item()]; }

KERNEL small_scale(double* a, const double* b, size_t n) {
  if (item() < n) a[item()] = 0.25 * b[item()];
}

// The dynamic LDS limits how many workgroups share a compute unit. With WRAP, they go round so many elements.
template <class Body> __device__ void stream(double* a, const double* b, size_t n, bool never, Body body) {
  extern __shared__ double ballast[];
  size_t i = item();
  if (i >= n) return;
  if (never) ballast[threadIdx.x] = b[threadIdx.x];
#ifdef WRAP
  body(int(i) % WRAP);
#else
  body(i);
#endif
  if (never) a[i] = ballast[i];
}

KERNEL stream_init(double* a, const double* __restrict__ b, size_t n, bool never) {
  stream(a, b, n, never, [&](size_t i) { a[i] = 0.23; });
}

KERNEL stream_read(double* a, const double* __restrict__ b, size_t n, bool never) {
  stream(a, b, n, never, [&](size_t i) {
    if (b[i] == 123.0) a[i] = 0;
  });
}

KERNEL stream_scale(double* a, const double* __restrict__ b, size_t n, bool never) {
  stream(a, b, n, never, [&](size_t i) { a[i] = 1.2 * b[i]; });
}

KERNEL stream_3pt(double* a, const double* __restrict__ b, size_t n, bool never) {
  stream(a, b, n, never, [&](size_t i) {
    if (i > 0 && i < n - 1) a[i] = 0.5 * b[i - 1] - b[i] + 0.5 * b[i + 1];
  });
}

KERNEL fabric_read(unsigned* data, size_t n, unsigned never) {
  unsigned sum = 0;
  for (size_t i = item(); i < n; i += size_t(gridDim.x) * blockDim.x) sum += data[i];
  if (sum == never) data[0] = sum;
}

KERNEL fabric_atomic(unsigned* data, size_t n, unsigned addend) {
  for (size_t i = item(); i < n; i += size_t(gridDim.x) * blockDim.x) atomicAdd(data + i, addend);
}

#ifdef STEPS
KERNEL fma_sweep(float* __restrict__ as, const float* __restrict__ bs, int walk) {
  const size_t first = 1024000 * size_t(blockIdx.x) + threadIdx.x;
  float sum = 0;
#pragma nounroll
  for (int n = 0; n < walk; n += 2) {
    float a = as[first + 256 * n], b = bs[first + 256 * n];
    float v = a - b, w = as[first + 256 * n + 256] - bs[first + 256 * n + 256];
    for (int step = 0; step < STEPS; step++) v = v * a - b, w = w * a - b;
    sum += v + w;
  }
  if (threadIdx.x == 0) as[first] = sum;
}
#endif
