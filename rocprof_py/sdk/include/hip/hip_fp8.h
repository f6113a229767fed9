// 8-bit floats, alone and in packs of two and four. They are for storage: convert them to compute.
#pragma once

#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <rocprof/fp8.h>

typedef unsigned char __hip_fp8_storage_t;
typedef unsigned short __hip_fp8x2_storage_t;
typedef unsigned __hip_fp8x4_storage_t;

// `Working` holds every value of `One` exactly, and `Pair` is what the raw pair `Two` stands for.
#define __ROCPROF_TO_FP8(one, two, One, Two, Number, Pair, Working)                                         \
  __ROCPROF_BOTH __hip_fp8_storage_t __hip_cvt_##one##_to_fp8(One value, __hip_saturation_t saturation,     \
                                                              __hip_fp8_interpretation_t kind) {            \
    return __rocprof::Fp8Format(kind).pack(Working(Number(value)), Working(0), saturation);                 \
  }                                                                                                         \
  __ROCPROF_BOTH __hip_fp8x2_storage_t __hip_cvt_##two##_to_fp8x2(Two given, __hip_saturation_t saturation, \
                                                                  __hip_fp8_interpretation_t kind) {        \
    const Pair pair(given);                                                                                 \
    return __rocprof::Fp8Format(kind).pack(Working(pair.x), Working(pair.y), saturation);                   \
  }

__ROCPROF_TO_FP8(float, float2, float, float2, float, float2, float)
__ROCPROF_TO_FP8(double, double2, double, double2, double, double2, double)
__ROCPROF_TO_FP8(halfraw, halfraw2, __half_raw, __half2_raw, __half, __half2, float)
__ROCPROF_TO_FP8(bfloat16raw, bfloat16raw2, __hip_bfloat16_raw, __hip_bfloat162_raw, __hip_bfloat16,
                 __hip_bfloat162, float)

__ROCPROF_BOTH __half_raw __hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t bits, __hip_fp8_interpretation_t kind) {
  return __half(__rocprof::Fp8Format(kind).unpack<0>(bits));
}

__ROCPROF_BOTH __half2_raw __hip_cvt_fp8x2_to_halfraw2(__hip_fp8x2_storage_t bits,
                                                       __hip_fp8_interpretation_t kind) {
  return __float22half2_rn(__rocprof::Fp8Format(kind).unpack_pair<float2>(bits));
}

namespace __rocprof {

// The types saturate.
template <__hip_fp8_interpretation_t Kind, class Storage> struct Fp8Bits {
  Storage __x;
  static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE;
  static constexpr __hip_fp8_interpretation_t __default_interpret = Kind;
  static constexpr unsigned __wm = Fp8Format(Kind).fraction_bits(), __we = 7 - __wm;

 protected:
  template <class T> static __ROCPROF_BOTH unsigned pack(T low, T high) {
    return Fp8Format(Kind).pack(low, high, true);
  }
  template <class Pair> static __ROCPROF_BOTH unsigned pack(Pair pair) { return pack<float>(pair.x, pair.y); }
  template <bool Upper> __ROCPROF_BOTH float2 unpack() const {
    return Fp8Format(Kind).unpack_pair<float2, Upper>(__x);
  }
};

template <__hip_fp8_interpretation_t Kind> struct Fp8 : Fp8Bits<Kind, __hip_fp8_storage_t> {
  Fp8() = default;
  __ROCPROF_BOTH Fp8(double value) { this->__x = this->pack(value, 0.0); }
  __ROCPROF_BOTH Fp8(float value) { this->__x = this->pack(value, 0.0f); }
  __ROCPROF_BOTH Fp8(__half value) : Fp8(float(value)) {}
  __ROCPROF_BOTH Fp8(__hip_bfloat16 value) : Fp8(float(value)) {}

  __ROCPROF_BOTH operator float() const { return Fp8Format(Kind).unpack<0>(this->__x); }
  __ROCPROF_BOTH operator double() const { return operator float(); }
  __ROCPROF_BOTH operator __half() const { return operator float(); }
  __ROCPROF_BOTH operator __hip_bfloat16() const { return operator float(); }
  __ROCPROF_BOTH operator bool() const { return operator float() != 0; }

#define __ROCPROF_FP8_INTEGER(T)                     \
  __ROCPROF_BOTH Fp8(T value) : Fp8(float(value)) {} \
  __ROCPROF_BOTH operator T() const { return saturated_integer<T>(operator float()); }
#define __ROCPROF_FP8_INTEGERS(T) __ROCPROF_FP8_INTEGER(signed T) __ROCPROF_FP8_INTEGER(unsigned T)
  __ROCPROF_FP8_INTEGER(char) __ROCPROF_FP8_INTEGERS(char) __ROCPROF_FP8_INTEGERS(short)
  __ROCPROF_FP8_INTEGERS(int) __ROCPROF_FP8_INTEGERS(long) __ROCPROF_FP8_INTEGERS(long long)
};

template <__hip_fp8_interpretation_t Kind> struct Fp8x2 : Fp8Bits<Kind, __hip_fp8x2_storage_t> {
  Fp8x2() = default;
  __ROCPROF_BOTH Fp8x2(double2 pair) { this->__x = this->pack(pair.x, pair.y); }
  __ROCPROF_BOTH Fp8x2(float2 pair) { this->__x = this->pack(pair); }
  __ROCPROF_BOTH Fp8x2(__half2 pair) { this->__x = this->pack(pair); }
  __ROCPROF_BOTH Fp8x2(__hip_bfloat162 pair) { this->__x = this->pack(pair); }

  __ROCPROF_BOTH operator float2() const { return this->template unpack<false>(); }
  __ROCPROF_BOTH operator __half2() const { return __float22half2_rn(operator float2()); }
};

template <__hip_fp8_interpretation_t Kind> struct Fp8x4 : Fp8Bits<Kind, __hip_fp8x4_storage_t> {
  Fp8x4() = default;
  __ROCPROF_BOTH Fp8x4(double4 all) { this->__x = this->pack(all.x, all.y) | this->pack(all.z, all.w) << 16; }
  __ROCPROF_BOTH Fp8x4(float4 all) { this->__x = this->pack(all.x, all.y) | this->pack(all.z, all.w) << 16; }
  __ROCPROF_BOTH Fp8x4(__half2 low, __half2 high) { this->__x = this->pack(low) | this->pack(high) << 16; }
  __ROCPROF_BOTH Fp8x4(__hip_bfloat162 low, __hip_bfloat162 high) {
    this->__x = this->pack(low) | this->pack(high) << 16;
  }

  __ROCPROF_BOTH operator float4() const {
    const float2 low = this->template unpack<false>(), high = this->template unpack<true>();
    return float4(low.x, low.y, high.x, high.y);
  }
};

}  // namespace __rocprof

// Structs and not aliases, so that kernels have the names that they have with ROCm.
#define __ROCPROF_FP8_TYPES(name, kind)                                       \
  struct __hip_fp8_##name : __rocprof::Fp8<kind> { using Fp8::Fp8; };         \
  struct __hip_fp8x2_##name : __rocprof::Fp8x2<kind> { using Fp8x2::Fp8x2; }; \
  struct __hip_fp8x4_##name : __rocprof::Fp8x4<kind> { using Fp8x4::Fp8x4; };

__ROCPROF_FP8_TYPES(e4m3, __HIP_E4M3)
__ROCPROF_FP8_TYPES(e5m2, __HIP_E5M2)
__ROCPROF_FP8_TYPES(e4m3_fnuz, __HIP_E4M3_FNUZ)
__ROCPROF_FP8_TYPES(e5m2_fnuz, __HIP_E5M2_FNUZ)
