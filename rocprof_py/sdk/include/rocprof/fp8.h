// The four kinds of 8-bit float, to and from their bits.
#pragma once

#include <rocprof/traits.h>

enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };

// Every kind works everywhere here. As in ROCm, these tell which of them the hardware converts.
#if defined(__gfx942__) && defined(__HIP_DEVICE_COMPILE__)
#define HIP_FP8_CVT_FAST_PATH 1
#define HIP_FP8_TYPE_OCP 0
#else
#define HIP_FP8_CVT_FAST_PATH 0
#define HIP_FP8_TYPE_OCP 1
#endif
#define HIP_FP8_TYPE_FNUZ 1

namespace __rocprof {

// The FNUZ kinds have no infinity and no negative zero, whose bits are their only NaN.
struct Fp8Format {
  bool fnuz, wide;  // `wide` is E5M2.

  __ROCPROF_BOTH constexpr Fp8Format(__hip_fp8_interpretation_t kind)
      : fnuz(kind == __HIP_E4M3_FNUZ || kind == __HIP_E5M2_FNUZ),
        wide(kind == __HIP_E5M2 || kind == __HIP_E5M2_FNUZ) {}

  __ROCPROF_BOTH constexpr int fraction_bits() const { return wide ? 2 : 3; }
  __ROCPROF_BOTH constexpr int bias() const { return (wide ? 15 : 7) + fnuz; }
  // The bits of the largest number. The next are what overflows: an infinity for OCP E5M2, and otherwise NaN.
  __ROCPROF_BOTH constexpr unsigned largest() const { return fnuz ? 0x7f : wide ? 0x7b : 0x7e; }

  // From the bits of a wider format, to nearest even. Saturation leaves infinities and NaNs as they are.
  template <int FractionBits, class Bits> __ROCPROF_BOTH unsigned narrow(Bits given, bool saturate) const {
    constexpr int sign_bit = 8 * sizeof(Bits) - 1, special = (1 << (sign_bit - FractionBits)) - 1;
    const Bits one = Bits(1) << FractionBits, fraction = given & (one - 1);
    const int field = int(given >> FractionBits) & special, exponent = field - special / 2 + bias();
    const int lost = FractionBits - fraction_bits() + (exponent < 1 ? 1 - exponent : 0);
    unsigned bits = 0;
    if (lost <= FractionBits + 1) {
      const Bits whole = one | fraction, under_half = (Bits(1) << (lost - 1)) - 1;
      bits = (whole + under_half + (whole >> lost & 1)) >> lost;
      bits += (exponent < 1 ? 0 : exponent - 1) << fraction_bits();
    }
    if (bits > largest()) bits = largest() + !(saturate && field != special);
    if (field == special && fraction) bits = fnuz ? 0x80 : 0x7f;
    return fnuz && !bits ? 0 : bits | unsigned(given >> sign_bit) << 7;
  }

  __ROCPROF_BOTH float widen(unsigned bits) const {
    const unsigned size = bits & 0x7f, sign = bits >> 7 << 31, field = size >> fraction_bits();
    if (fnuz ? bits == 0x80 : size > largest())
      return bit_cast<float>(sign | (wide && size == largest() + 1 ? 0x7f800000u : 0x7fc00000u));
    const unsigned exponent = field ? field : 1, steps = size - ((exponent - 1) << fraction_bits());
    return steps * bit_cast<float>(sign | (127 + exponent - bias() - fraction_bits()) << 23);
  }

#if HIP_FP8_CVT_FAST_PATH
  __ROCPROF_DEVICE float limited(float value, bool saturate) const {
    const float most = widen(largest());
    return saturate && __builtin_isfinite(value) ? __builtin_amdgcn_fmed3f(value, -most, most) : value;
  }
#endif

  // Two numbers in 16 bits, the first in the lower byte.
  __ROCPROF_BOTH unsigned pack(float low, float high, bool saturate) const {
#if HIP_FP8_CVT_FAST_PATH
    if (fnuz) {
      low = limited(low, saturate), high = limited(high, saturate);
      return (unsigned short)(wide ? __builtin_amdgcn_cvt_pk_bf8_f32(low, high, 0, false)
                                   : __builtin_amdgcn_cvt_pk_fp8_f32(low, high, 0, false));
    }
#endif
    return narrow<23>(bit_cast<unsigned>(low), saturate) | narrow<23>(bit_cast<unsigned>(high), saturate) << 8;
  }

  // Going by way of a float would round twice.
  __ROCPROF_BOTH unsigned pack(double low, double high, bool saturate) const {
    typedef unsigned long long Bits;
    return narrow<52>(bit_cast<Bits>(low), saturate) | narrow<52>(bit_cast<Bits>(high), saturate) << 8;
  }

  template <int Byte> __ROCPROF_BOTH float unpack(unsigned bits) const {
#if HIP_FP8_CVT_FAST_PATH
    if (fnuz) return wide ? __builtin_amdgcn_cvt_f32_bf8(bits, Byte) : __builtin_amdgcn_cvt_f32_fp8(bits, Byte);
#endif
    return widen(bits >> 8 * Byte & 0xff);
  }

  // Pair is float2. `Upper` takes the upper 16 bits.
  template <class Pair, bool Upper = false> __ROCPROF_BOTH Pair unpack_pair(unsigned bits) const {
#if HIP_FP8_CVT_FAST_PATH
    if (fnuz) {
      const auto both =
          wide ? __builtin_amdgcn_cvt_pk_f32_bf8(bits, Upper) : __builtin_amdgcn_cvt_pk_f32_fp8(bits, Upper);
      return Pair(both[0], both[1]);
    }
#endif
    return Pair(unpack<2 * Upper>(bits), unpack<2 * Upper + 1>(bits));
  }
};

// Toward zero and within the type's range, with 0 for NaN.
template <class T> __ROCPROF_BOTH T saturated_integer(float value) {
  constexpr bool is_signed = T(-1) < T(0);
  constexpr T most = T(~0ull >> (64 - 8 * sizeof(T) + is_signed)), least = is_signed ? -most - 1 : 0;
  return value >= float(most) ? most : value <= float(least) ? least : value == value ? T(value) : 0;
}

}  // namespace __rocprof
