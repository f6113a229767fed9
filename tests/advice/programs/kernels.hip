// Kernels with one fault each. The first argument chooses one, and `fix` runs it without the fault.
#include "common.h"

constexpr int N = 1 << 20;

// Atomics

template <bool FIXED> __global__ void total(const double* x, double* sum) {
  double value = x[ID];
  if (!FIXED) return void(atomicAdd(sum, value));
  __shared__ double partial[4];
  for (int distance = 32; distance; distance /= 2) value += __shfl_down(value, distance);
  if (threadIdx.x % 64 == 0) partial[threadIdx.x / 64] = value;
  __syncthreads();
  if (threadIdx.x == 0) unsafeAtomicAdd(sum, partial[0] + partial[1] + partial[2] + partial[3]);
}

template <bool FIXED> __global__ void histogram(const unsigned* keys, unsigned* counts) {
  __shared__ unsigned own[16];
  if (FIXED && threadIdx.x < 16) own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = ID; i < N; i += gridDim.x * blockDim.x) atomicAdd((FIXED ? own : counts) + keys[i] % 16, 1);
  __syncthreads();
  if (FIXED && threadIdx.x < 16) atomicAdd(counts + threadIdx.x, own[threadIdx.x]);
}

// Few lanes share a word, so the loop of swaps is all that is wrong.
template <bool FIXED> __global__ void deposit(const float* charge, float* cells) {
  float* cell = cells + ID / 8;
  FIXED ? unsafeAtomicAdd(cell, charge[ID]) : atomicAdd(cell, charge[ID]);
}

// Access patterns

struct Particle {
  float x, y, z, vx, vy, vz, mass, charge;
};
__global__ void weigh_structures(const Particle* particles, float* weight) {
  weight[ID] = 9.8f * particles[ID].mass;
}
__global__ void weigh_arrays(const float* mass, float* weight) { weight[ID] = 9.8f * mass[ID]; }

template <int STEP> __global__ void real_parts(const double* x, double* y) { y[ID] = 2 * x[ID * STEP]; }

constexpr int WIDTH = 1000;
template <bool FIXED> __global__ void blur(const float* in, float* out) {
  int along = ID + 1, across = blockIdx.y + 1;
  int at = FIXED ? across * WIDTH + along : along * WIDTH + across;
  if (along < WIDTH - 1) out[at] = in[at - 1] + in[at + 1] + in[at - WIDTH] + in[at + WIDTH];
}

template <bool FIXED> __global__ void chunk_sums(const float* x, float* sums) {
  constexpr int CHUNK = 50;
  float sum = 0;
#pragma nounroll
  for (int i = 0; i < CHUNK; ++i) sum += x[FIXED ? i * gridDim.x * blockDim.x + ID : ID * CHUNK + i];
  sums[ID] = sum;
}

// A wave for each row, of which it uses the first `width` columns.
__global__ void row_sums(const float* x, float* sums, int pitch, int width) {
  float sum = 0;
  for (int column = threadIdx.x % 64; column < width; column += 64) sum += x[size_t(ID / 64) * pitch + column];
  sums[ID] = sum;
}

// Neighbouring workgroups take neighbouring rows, so the whole GPU moves down one strip of columns at a time.
__global__ void copy_strips(const float* x, float* y, int pitch) {
  size_t at = size_t(ID / 64) * pitch + blockIdx.y * 64 + threadIdx.x % 64;
  y[at] = x[at];
}

template <int PITCH> __global__ void tile_sums(float* y) {
  __shared__ float tile[64][PITCH];
  for (int i = threadIdx.x; i < 64 * 64; i += 256) tile[i / 64][i % 64] = y[ID] + i;
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < 64; ++i) sum += tile[threadIdx.x % 64][i] * (i + threadIdx.x);
  y[ID] = sum;
}

template <int LIMIT> __global__ __launch_bounds__(LIMIT) void relax(float* y, int sweeps) {
  constexpr int COUNT = 150;
  float line[COUNT];
#pragma unroll
  for (int i = 0; i < COUNT; ++i) line[i] = y[ID] + i;
  for (int sweep = 0; sweep < sweeps; ++sweep)
#pragma unroll
    for (int i = 0; i < COUNT; ++i) line[i] = line[i] * line[(i + 11) % COUNT] + 0.5f;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < COUNT; ++i) sum += line[i];
  y[ID] = sum;
}

template <bool FIXED> __global__ void look_up(float* y) {
  float first = y[ID], table[40];
  for (int i = 0; i < 40; ++i) table[i] = first * i;
  unsigned index = (unsigned(first) + threadIdx.x) % 40;
  y[ID] = FIXED ? first * index : table[index];
}

// Arithmetic

template <bool FIXED> __global__ void logistic(float* y) {
  float x = y[ID];
  for (int i = 0; i < 100; ++i) {
    if (FIXED) x = 3.7f * x * (1.1f - x);
    else x = 3.7 * x * (1.1 - x);
  }
  y[ID] = x;
}

template <bool FIXED> __global__ void damp(float* y, float mass) {
  float x = y[ID], inverse = 1 / mass;
  for (int i = 0; i < 60; ++i) x = (FIXED ? x * inverse : x / mass) + 1;
  y[ID] = x;
}

template <bool FIXED> __global__ void fraction(float* y) {
  float x = y[ID];
  for (int i = 0; i < 60; ++i) x = FIXED ? (x + 2) * __builtin_amdgcn_rcpf(x + 1) : (x + 2) / (x + 1);
  y[ID] = x;
}

template <bool FIXED> __global__ void waves(float* y) {
  float x = y[ID], sum = 0;
  for (int i = 0; i < 16; ++i) {
    if (FIXED) sum += __sinf(x + i);
    else sum += sinf(x + i);
  }
  y[ID] = sum;
}

template <bool FIXED> __global__ void gamma_curve(float* y) {
  float x = y[ID] + 0.5f;
  for (int i = 0; i < 8; ++i) {
    if (FIXED) x = __expf(0.45f * __logf(x));
    else x = powf(x, 0.45f);
  }
  y[ID] = x;
}

template <int RUN> __global__ void either(float* y) {
  if (ID / RUN % 3 == 0) y[ID] = churn(y[ID], 600);
}

// Parallelism

__global__ void smooth(float* y, int steps) { y[ID] = churn(y[ID], steps); }

__global__ void scale(const float* x, float* y) {
  for (int i = ID; i < N; i += gridDim.x * blockDim.x) y[i] = 2 * x[i];
}

// The first tasks are 40 times as long as the others. The fix deals them out over all workgroups.
template <bool FIXED> __global__ void uneven(float* y) {
  for (int i = 0; i < 16; ++i) {
    int task = FIXED ? i * gridDim.x + blockIdx.x : blockIdx.x * 16 + i;
    y[ID] = churn(y[ID], task < 440 ? 2000 : 50);
  }
}

__global__ void chase(const unsigned* next, unsigned* ends) {
  unsigned at = ID;
  for (int i = 0; i < 16; ++i) at = (at + 65536 + next[at]) % N;
  ends[ID] = at;
}

template <class T> __global__ void copy_one(const T* from, T* to) { to[ID] = from[ID]; }

__global__ void fill_ones(double* x) { x[ID] = 1.1; }
__global__ void fill_keys(unsigned* x) {
  for (int i = ID; i < N; i += gridDim.x * blockDim.x) x[i] = i * 2654435761u >> 20;
}

#define EITHER(kernel, flawed, fixed) (fix ? kernel<fixed> : kernel<flawed>)
#define RUN(name, ...) \
  if (has(name)) { \
    Timed timed; \
    for (int round = 0; round < 8; ++round) __VA_ARGS__; \
  }

int main(int count, char** words) {
  Arguments has{count, words};
  const bool fix = has("fix");
  float *x, *y;
  hipMalloc(&x, 512 << 20), hipMalloc(&y, 64 << 20);
  smooth<<<1, 64>>>(y, 1);
  double* ones = (double*)x;
  unsigned* keys = (unsigned*)x + N;
  if (has("total") || has("deposit")) fill_ones<<<N / 8 / 256, 256>>>(ones);
  if (has("histogram")) fill_keys<<<N / 4096, 1024>>>(keys);

  RUN("total", EITHER(total, false, true)<<<N / 8 / 256, 256>>>(ones, (double*)y))
  RUN("histogram", EITHER(histogram, false, true)<<<440, 256>>>(keys, (unsigned*)y))
  RUN("deposit", EITHER(deposit, false, true)<<<N / 4 / 256, 256>>>((float*)ones, y))
  RUN("structures", fix ? weigh_arrays<<<4 * N / 1024, 1024>>>(x, y)
                        : weigh_structures<<<4 * N / 1024, 1024>>>((Particle*)x, y))
  RUN("interleaved", EITHER(real_parts, 2, 1)<<<2 * N / 256, 256>>>((double*)x, (double*)y))
  RUN("transposed", EITHER(blur, false, true)<<<dim3(4, WIDTH - 2), 256>>>(x, y))
  RUN("chunks", EITHER(chunk_sums, false, true)<<<440, 256>>>(x, y))
  RUN("pitch", row_sums<<<1760, 256>>>(x, y, fix ? 16384 + 64 : 16384, 512))
  RUN("strips", copy_strips<<<dim3(220, 32), 1024>>>(x, x + 64 * N, fix ? 16384 + 64 : 16384))
  RUN("tile", EITHER(tile_sums, 64, 65)<<<880, 256>>>(y))
  RUN("bounds", EITHER(relax, 1024, 256)<<<330, 256>>>(y, 8))
  RUN("table", EITHER(look_up, false, true)<<<N / 4 / 256, 256>>>(y))
  RUN("literals", EITHER(logistic, false, true)<<<N / 256, 256>>>(y))
  RUN("divisor", EITHER(damp, false, true)<<<N / 256, 256>>>(y, 3))
  RUN("fraction", EITHER(fraction, false, true)<<<N / 256, 256>>>(y))
  RUN("sine", EITHER(waves, false, true)<<<N / 256, 256>>>(y))
  RUN("power", EITHER(gamma_curve, false, true)<<<N / 256, 256>>>(y))
  RUN("branches", EITHER(either, 1, 64)<<<N / 256, 256>>>(y))
  RUN("blocks", smooth<<<N / 4 / (fix ? 256 : 16), fix ? 256 : 16>>>(y, 400))
  RUN("grid", scale<<<fix ? N / 256 : 16, 256>>>(x, y))
  RUN("floats", fix ? copy_one<<<4 * N / 256, 256>>>((float4*)x, (float4*)y) : copy_one<<<16 * N / 256, 256>>>(x, y))
  RUN("singles", fix ? copy_one<<<N / 64, 64>>>((float4*)x, (float4*)y) : copy_one<<<4 * N / 64, 64>>>(x, y))
  RUN("remainder", smooth<<<fix ? 120 * 16 : 120, fix ? 64 : 1024>>>(y, 4000))
  RUN("uneven", EITHER(uneven, false, true)<<<440, 256>>>(y))
  RUN("lds", chase<<<N / 4 / 256, 256, fix ? 0 : 65536>>>((unsigned*)x, (unsigned*)y))
  return hipDeviceSynchronize();
}
