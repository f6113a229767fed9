// Half, bfloat16, vector types and HIP's complex numbers, after macros with short names.
#define N 8
#define M 8
#define K 8
#define A 8
#define B 8
#define C 8
#define X 8
#define Y 8
#define Z 8
#define W 8
#define H 8
#define U 8
#define V 8
#define GRID 8
#define SIZE 8
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_complex.h>
#include <hip/hip_fp16.h>
#include <hip/hip_math_constants.h>
#include <hip/hip_runtime.h>

// Programs from CUDA bring their own operators.
inline __host__ __device__ float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }

__global__ void mix(const half *in, float *out, half *total) {
  half2 pair = __hfma2(*(const half2 *)in, __float2half2_rn(2), __halves2half2(in[1], 0.5f));
  half sum = 0;
  sum += pair.x * pair.y;
  out[0] = __half2float(sum);
  out[1] = in[0] < in[1] ? (float)hsqrt(__hmul(in[1], in[1])) : 0;
  out[2] = __bfloat162float(__float2bfloat16(1.00390625f) + __hip_bfloat16(257));
  out[3] = hip_bfloat16(HIP_PI_F) * hip_bfloat16(2.0f);
  float4 v = {1, 2, 3, 4};
  v = 2 * v + make_float4(0, 0, 0, in[0]) / 2.f;
  out[4] = v.w + (float3{1, 2, 3} + float3{v.x, v.y, v.z}).z;
  out[5] = hipCabsf(hipCmulf(make_hipFloatComplex(3, 4), hipConjf(make_hipFloatComplex(0, 2))));
  out[6] = _Float16(0.1f) + __shfl(in[threadIdx.x], 1).operator float();
  atomicAdd(total, in[1]);
}

int main() {
  half *in;
  float *out;
  hipMallocManaged(&in, 8), hipMallocManaged(&out, 32);
  in[0] = __float2half(1.5f), in[1] = 3, in[2] = 0;
  mix<<<1, 2>>>(in, out, in + 2);
  hipDeviceSynchronize();
  const float expected[] = {39, 3, 256, 6.28125, 17.75, 10, 3.0999756f};
  for (int i = 0; i < 7; ++i)
    if (out[i] != expected[i]) return printf("%d is %.9g\n", i, out[i]);
  if (__half2float(in[2]) == 6) puts("PASSED");
}
