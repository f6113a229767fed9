// Seven-point stencils on nx x ny x nz doubles, x fastest.
#define ARGUMENTS double* f, const double* u, int nx, int ny, int nz, double cx, double cy, double cz, double c0

template <bool STREAMING> __device__ void one_point(ARGUMENTS) {
  int i = threadIdx.x + blockIdx.x * blockDim.x, j = blockIdx.y, k = blockIdx.z;
  if (i == 0 || i >= nx - 1 || j == 0 || j >= ny - 1 || k == 0 || k >= nz - 1) return;
  const int plane = nx * ny;
  const size_t at = i + nx * j + plane * k;
  double value = c0 * u[at] + cx * (u[at - 1] + u[at + 1]) + cy * (u[at - nx] + u[at + nx]) + cz * (u[at - plane] + u[at + plane]);
  if (STREAMING) __builtin_nontemporal_store(value, f + at);
  else f[at] = value;
}

extern "C" __global__ void lap7(ARGUMENTS) { one_point<false>(f, u, nx, ny, nz, cx, cy, cz, c0); }
extern "C" __global__ void lap7_nt(ARGUMENTS) { one_point<true>(f, u, nx, ny, nz, cx, cy, cz, c0); }

// A thread owns M rows, and loads in ascending order of address.
template <int M> __device__ void ordered(ARGUMENTS) {
  int i = threadIdx.x + blockIdx.x * blockDim.x, j = M * blockIdx.y, k = blockIdx.z;
  if (i == 0 || i >= nx - 1 || k == 0 || k >= nz - 1) return;
  const int plane = nx * ny;
  const size_t at = i + nx * j + plane * k;
  double sums[M] = {};
  for (int n = 0; n < M; n++) sums[n] += cz * u[at - plane + n * nx];
  if (j > 0) sums[0] += cy * u[at - nx];
  for (int n = 0; n < M; n++) {
    sums[n] += cx * u[at - 1 + n * nx];
    double centre = u[at + n * nx];
    sums[n] += c0 * centre;
    sums[n] += cx * u[at + 1 + n * nx];
    if (n > 0) sums[n - 1] += cy * centre;
    if (n < M - 1) sums[n + 1] += cy * centre;
  }
  if (j < ny - M) sums[M - 1] += cy * u[at + M * nx];
  for (int n = 0; n < M; n++) sums[n] += cz * u[at + plane + n * nx];
  for (int n = 0; n < M; n++)
    if (j + n > 0 && j + n < ny - 1) f[at + n * nx] = sums[n];
}

#define ORDERED(name, M, bound) \
  extern "C" __global__ void __launch_bounds__(bound) name(ARGUMENTS) { ordered<M>(f, u, nx, ny, nz, cx, cy, cz, c0); }

ORDERED(m1, 1, 1024)
ORDERED(m2, 2, 1024)
ORDERED(m4, 4, 1024)
ORDERED(m8, 8, 1024)
ORDERED(m16, 16, 1024)
ORDERED(m16_lb256, 16, 256)
