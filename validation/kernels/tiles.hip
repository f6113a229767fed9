// Kernels whose speed hangs on how they lay tiles over memory or LDS.
#define KERNEL extern "C" __global__ void

template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

KERNEL transpose_read(double* out, const double* in, int n) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  if (x < n && y < n) out[x * n + y] = in[y * n + x];
}

KERNEL transpose_write(double* out, const double* in, int n) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  if (x < n && y < n) out[y * n + x] = in[x * n + y];
}

KERNEL transpose_tiled(double* out, const double* in, int n) {
  __shared__ double tile[32][33];
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  if (x < n && y < n) tile[threadIdx.y][threadIdx.x] = in[y * n + x];
  __syncthreads();
  x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
  if (x < n && y < n) out[y * n + x] = tile[threadIdx.x][threadIdx.y];
}

#ifdef RADIUS
__constant__ float weights[2 * RADIUS + 1];

// `first` is the first interior point, and `step` the distance between neighbours along the axis.
template <int AXIS> __device__ void difference(float* out, const float* in, int first, int pitch, int plane, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= n || y >= n) return;
  const size_t at = first + x + pitch * y + size_t(plane) * blockIdx.z;
  const int step = AXIS == 0 ? 1 : AXIS == 1 ? pitch : plane;
  float sum = 0;
  for (int r = -RADIUS; r <= RADIUS; r++) sum += weights[r + RADIUS] * in[at + r * step];
  out[at] = sum;
}

#define DIFFERENCE(name, axis, bound)                                                                             \
  KERNEL __launch_bounds__(bound) name(float* __restrict__ out, const float* __restrict__ in, int first, int pitch, \
                                       int plane, int n) {                                                        \
    difference<axis>(out, in, first, pitch, plane, n);                                                            \
  }

DIFFERENCE(fd_x, 0, 256)
DIFFERENCE(fd_y, 1, 256)
DIFFERENCE(fd_z, 2, 512)
#endif

template <int WORDS> __device__ void timed_reads(long* cycles, unsigned* sums, int stride) {
  using Item = Vector<unsigned, WORDS>;
  constexpr int SIZE = 63 * 128 + 4;
  __shared__ __attribute__((aligned(16))) unsigned table[SIZE];
  for (int i = threadIdx.x; i < SIZE; i += 64) table[i] = i;
  __syncthreads();
  Item values[64], sum = 0;
  long begin = clock64();
#pragma unroll
  for (Item& value : values) {
    value = *reinterpret_cast<Item*>(table + stride / 4 * threadIdx.x);
    asm volatile("" ::: "memory");
  }
  __syncthreads();
  cycles[blockIdx.x] = clock64() - begin;
#pragma unroll
  for (Item value : values) sum += value;
  *reinterpret_cast<Item*>(sums + 4 * threadIdx.x) = sum;
}

#define TIMED_READS(name, words) \
  KERNEL __launch_bounds__(64) name(long* cycles, unsigned* sums, int stride) { timed_reads<words>(cycles, sums, stride); }

TIMED_READS(lds_stride_b32, 1)
TIMED_READS(lds_stride_b64, 2)
TIMED_READS(lds_stride_b128, 4)

#ifdef __gfx942__
// C = A times B transposed, on n x n matrices of bf16, over `steps` slices of 64 along the inner dimension.
template <int PITCH, bool SWIZZLED> __device__ void gemm(const short* a, const short* b, short* c, int n, int steps) {
  extern __shared__ __attribute__((aligned(16))) short tiles[];
  const int lane = threadIdx.x % 64, wave = threadIdx.x / 64;
  const int corners[2] = {int(blockIdx.x / 32 * 128), int(blockIdx.x % 32 * 128)}, own[2] = {wave / 2 * 64, wave % 2 * 64};
  auto place = [&](int side, int row, int column) {
    return tiles + (side * 128 + row) * PITCH + (SWIZZLED ? column ^ row % 8 * 8 : column);
  };
  Vector<float, 4> sums[4][4] = {};
  for (int step = 0; step < steps; step++) {
    __syncthreads();
#pragma unroll
    for (int trip = 0; trip < 8; trip++) {
      int side = trip / 4, row = trip % 4 * 32 + threadIdx.x / 8, column = threadIdx.x % 8 * 8;
      const short* from = (side ? b : a) + (corners[side] + row) * n + step * 64 + column;
      *reinterpret_cast<Vector<short, 8>*>(place(side, row, column)) = *reinterpret_cast<const Vector<short, 8>*>(from);
    }
    __syncthreads();
    Vector<short, 4> parts[2][4][4];
#pragma unroll
    for (int part = 0; part < 32; part++) {
      int side = part / 16, m = part / 4 % 4, k = part % 4;
      parts[side][m][k] =
          *reinterpret_cast<Vector<short, 4>*>(place(side, own[side] + 16 * m + lane % 16, 16 * k + lane / 16 * 4));
    }
#pragma unroll
    for (int product = 0; product < 64; product++) {
      int m = product / 16, j = product / 4 % 4, k = product % 4;
      sums[m][j] = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(parts[0][m][k], parts[1][j][k], sums[m][j], 0, 0, 0);
    }
  }
#pragma unroll
  for (int item = 0; item < 64; item++) {
    int m = item / 16, j = item / 4 % 4, row = corners[0] + own[0] + 16 * m + lane / 16 * 4 + item % 4;
    c[row * n + corners[1] + own[1] + 16 * j + lane % 16] = __builtin_bit_cast(short, __bf16(sums[m][j][item % 4]));
  }
}

#define GEMM(name, ...)                                                                     \
  KERNEL __launch_bounds__(256) name(const short* a, const short* b, short* c, int n, int steps) { \
    gemm<__VA_ARGS__>(a, b, c, n, steps);                                                   \
  }

GEMM(gemm_plain, 64, false)
GEMM(gemm_padded, 72, false)
GEMM(gemm_swizzled, 64, true)
#endif
