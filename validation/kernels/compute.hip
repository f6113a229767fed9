// Kernels that are bound by issue, by an ALU or by LDS.
#define KERNEL extern "C" __global__ void
#define THOUSAND(instruction) asm volatile(".rept 1000\n" instruction "\n.endr")

KERNEL issue_vmov() { THOUSAND("v_mov_b32 v0, v1"); }
KERNEL issue_smov() { THOUSAND("s_mov_b32 s0, s1"); }
KERNEL issue_snop() { THOUSAND("s_nop 0"); }

#ifdef __gfx90a__
KERNEL instmix() {
  asm volatile(R"(
    v_add_u32 v0, v1, v2
    v_cmp_eq_i64 vcc, v[0:1], v[2:3]
    v_cvt_f16_f32 v0, v1
    .irp operation, add, mul
      v_\operation\()_f16 v0, v1, v2
      v_\operation\()_f32 v0, v1, v2
      v_\operation\()_f64 v[0:1], v[0:1], v[2:3]
    .endr
    v_sqrt_f16 v0, v1
    v_sqrt_f32 v0, v1
    v_sqrt_f64 v[0:1], v[2:3]
    v_fma_f16 v0, v1, v2, v3
    v_fma_f32 v0, v1, v2, v3
    v_fma_f64 v[0:1], v[0:1], v[2:3], v[2:3]
    v_min_f64 v[0:1], v[0:1], v[2:3]
    v_mfma_f64_4x4x4f64 v[4:5], v[0:1], v[2:3], 0
    v_mfma_f32_16x16x4f32 v[4:7], v0, v1, 0
    v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], 0
    v_mfma_f32_16x16x8bf16 v[4:7], v0, v1, 0
    v_mfma_i32_16x16x16i8 v[4:7], v0, v1, 0
    s_add_i32 s0, s0, 1
    ds_read_b32 v0, v1
    s_branch 0
  )" ::: "v7", "s0", "vcc");
}
#endif

template <class T> __device__ void fma_chains(T* data, size_t n) {
  size_t first = threadIdx.x + size_t(blockIdx.x) * blockDim.x;
  T x = 0;
  for (size_t i = first; i < n; i += size_t(gridDim.x) * blockDim.x) {
    T element = data[i];
    for (int step = 0; step < 1024; step++) x = element * x + 1;
  }
  data[first] = x;
}

KERNEL peak_fma_f32(float* data, size_t n) { fma_chains(data, n); }
KERNEL peak_fma_f64(double* data, size_t n) { fma_chains(data, n); }

template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

#define PEAK_MFMA(name, Operand, Sum, instruction)                                       \
  KERNEL name(float* out, int steps) {                                                   \
    Operand operand = threadIdx.x;                                                       \
    Sum sum = 0;                                                                         \
    for (int step = 0; step < steps; step++) sum = instruction(operand, operand, sum, 0, 0, 0); \
    if (sum[0] == -1) *out = sum[1];                                                     \
  }

using Halves = Vector<_Float16, 4>;
using Floats = Vector<float, 16>;
using Doubles = Vector<double, 4>;
PEAK_MFMA(peak_mfma_f16, Halves, Floats, __builtin_amdgcn_mfma_f32_32x32x8f16)
PEAK_MFMA(peak_mfma_f32, float, Floats, __builtin_amdgcn_mfma_f32_32x32x2f32)
#ifndef __gfx908__
PEAK_MFMA(peak_mfma_f64, double, Doubles, __builtin_amdgcn_mfma_f64_16x16x4f64)
#endif
#ifdef __gfx942__
using Integers = Vector<int, 16>;
PEAK_MFMA(peak_mfma_i8, long, Integers, __builtin_amdgcn_mfma_i32_32x32x16_i8)
#endif

KERNEL peak_lds(int* out, int steps) {
  __shared__ unsigned char table[64];
  if (threadIdx.x == 0)
    for (int j = 0; j < 64; j++) table[j] = (j + 1) % 64;
  __syncthreads();
  int x = threadIdx.x;
#pragma unroll 16
  for (int step = 0; step < steps; step++) x = table[x];
  if (x == 200) *out = x;
}

KERNEL lds_conflict(int* out, int never) {
  __shared__ int words[8192];
  if (never) words[never + threadIdx.x] = never;
  __syncthreads();
  int word = words[32 * threadIdx.x];
  if (word == 12345 + never) *out = word;
}

// The last registers that these two name give them the resources of the measured kernels.
extern "C" __global__ void __launch_bounds__(256) occ_vgpr(double* out, int steps) {
  asm volatile("" ::: "v121", "s63");
  double values[16];
  for (int j = 0; j < 16; j++) values[j] = 1 + 0.01 * (threadIdx.x + j);
#pragma nounroll
  for (int step = 0; step < steps; step++) {
    double result = sin(pow(__shfl(values[1], step), values[2])) + 2;
    for (int j = 0; j < 15; j++) values[j] = values[j + 1];
    values[15] = result;
  }
  if (values[0] == -1) *out = 0;
}

extern "C" __global__ void __attribute__((amdgpu_waves_per_eu(8))) occ_full(double* out, int steps, double x) {
  asm volatile("" ::: "v63", "s71");
#pragma nounroll
  for (int step = 0; step < steps; step++) x = sin(pow(x, x)) + 2;
  if (x == -1) *out = x;
}
