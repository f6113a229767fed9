// Converts the doubles of the file `in` in every way, on the host and in a kernel, into the file `out`.
#include <hip/hip_fp8.h>

enum { WAYS = 22, BACK = 8 };

template <class One, class Two, class Four>
__host__ __device__ void convert(int i, int n, const double* in, unsigned char* bits, float* back) {
  const auto kind = One::__default_interpret;
  const double d = in[i];
  const float f = d;
  const __half h = f;
  const __hip_bfloat16 b = f;
  const int ways[WAYS] = {
      __hip_cvt_double_to_fp8(d, __HIP_NOSAT, kind), __hip_cvt_double2_to_fp8x2({1, d}, __HIP_NOSAT, kind) >> 8,
      One(d).__x, Two(double2(d, 1)).__x, int(Four(double4(1, 2, d, 3)).__x >> 16),
      __hip_cvt_float_to_fp8(f, __HIP_NOSAT, kind), __hip_cvt_float2_to_fp8x2({1, f}, __HIP_NOSAT, kind) >> 8,
      One(f).__x, Two(float2(f, 1)).__x, int(Four(float4(1, 2, 3, f)).__x >> 24),
      __hip_cvt_halfraw_to_fp8(h, __HIP_NOSAT, kind),
      __hip_cvt_halfraw2_to_fp8x2(__half2(1, h), __HIP_NOSAT, kind) >> 8,
      One(h).__x, Two(__half2(h, 1)).__x, int(Four(__half2(1, 2), __half2(h, 3)).__x >> 16),
      __hip_cvt_bfloat16raw_to_fp8(b, __HIP_NOSAT, kind),
      __hip_cvt_bfloat16raw2_to_fp8x2(__hip_bfloat162(1, b), __HIP_NOSAT, kind) >> 8,
      One(b).__x, Two(__hip_bfloat162(b, 1)).__x, int(Four(__hip_bfloat162(1, b), __hip_bfloat162(2, 3)).__x >> 8),
      One(i - 300).__x, One(1ull << i % 64).__x};
  for (int way = 0; way < WAYS; way++) bits[way * n + i] = ways[way];
  if (i >= 256) return;
  One one;
  Two two;
  Four four;
  one.__x = i, two.__x = i << 8, four.__x = i << 16;
  const float values[BACK] = {one, (float)(double)one, __half(one), __hip_bfloat16(one), float2(two).y,
                              __half2(__hip_cvt_fp8x2_to_halfraw2(two.__x, kind)).y, float4(four).z,
                              float((signed char)one + 1000 * (unsigned char)one)};
  for (int way = 0; way < BACK; way++) back[way * 256 + i] = values[way];
}

template <class... Types> __global__ void kernel(int n, const double* in, unsigned char* bits, float* back) {
  if (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n) convert<Types...>(i, n, in, bits, back);
}

template <class... Types> void both(int n, const double* in, FILE* out) {
  for (bool on_host : {true, false}) {
    unsigned char* bits;
    float* back;
    hipMallocManaged(&bits, WAYS * n), hipMallocManaged(&back, BACK * 256 * sizeof(float));
    for (int i = 0; on_host && i < n; i++) convert<Types...>(i, n, in, bits, back);
    if (!on_host) kernel<Types...><<<n / 256 + 1, 256>>>(n, in, bits, back);
    hipDeviceSynchronize();
    fwrite(bits, WAYS, n, out), fwrite(back, sizeof(float), BACK * 256, out);
  }
}

static_assert(sizeof(__hip_fp8_e4m3) == 1 && sizeof(__hip_fp8x2_e5m2) == 2 && alignof(__hip_fp8x4_e4m3_fnuz) == 4);
static_assert(std::is_trivial<__hip_fp8_e5m2_fnuz>::value && __hip_fp8_e5m2_fnuz::__we == 5);

int main() {
  double* in;
  hipMallocManaged(&in, 8 << 20);
  const int n = fread(in, sizeof *in, 1 << 20, fopen("in", "rb"));
  FILE* out = fopen("out", "wb");
  both<__hip_fp8_e4m3, __hip_fp8x2_e4m3, __hip_fp8x4_e4m3>(n, in, out);
  both<__hip_fp8_e5m2, __hip_fp8x2_e5m2, __hip_fp8x4_e5m2>(n, in, out);
  both<__hip_fp8_e4m3_fnuz, __hip_fp8x2_e4m3_fnuz, __hip_fp8x4_e4m3_fnuz>(n, in, out);
  both<__hip_fp8_e5m2_fnuz, __hip_fp8x2_e5m2_fnuz, __hip_fp8x4_e5m2_fnuz>(n, in, out);
}
