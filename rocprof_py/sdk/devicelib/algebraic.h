// Roots, norms, remainders, and functions of a number's representation.
#pragma once

#include "pair.h"

namespace __rocprof {

INLINE float rsqrt(float x) {
  const bool denormal = x < 0x1p-126f;
  return __builtin_amdgcn_rsqf(denormal ? x * 0x1p24f : x) * (denormal ? 0x1p12f : 1);
}

INLINE double rsqrt(double x) {
  const double guess = __builtin_amdgcn_rsq(x), error = fma(-x * guess, guess, 1.0);
  return guess == 0 || !is_finite(guess) ? guess : fma(guess * error, fma(error, 0.375, 0.5), guess);
}

// The cube root of |x| / 8^power, for the power that brings it near 1.
GENERIC Pair<T> scaled_cube_root(T x, int* power) {
  *power = exponent(x) / 3;
  const T a = scale(abs(x), -3 * *power);
  T root = __builtin_amdgcn_exp2f(__builtin_amdgcn_logf(float(a)) * (1.0f / 3));
  const auto correction = [&] {
    const Pair<T> square = exact_product(root, root);
    return fma(-square.lo, root, fma(-square.hi, root, a)) * reciprocal(3 * square.hi);
  };
  if constexpr (!is_float<T>) root += correction();
  return ordered_sum(root, correction());
}

GENERIC T cbrt(T x) {
  int power;
  const T root = scaled_cube_root(x, &power).hi;
  return x == 0 || !is_finite(x) ? x : copysign(scale(root, power), x);
}

GENERIC T rcbrt(T x) {
  int power;
  const T root = inverse(scaled_cube_root(x, &power)).hi;
  return x == 0 || !is_finite(x) ? 1 / x : copysign(scale(root, -power), x);
}

// The length of a vector, or its reciprocal, without overflow or underflow on the way.
template <bool Reciprocal, class T, class... Rest> INLINE T length(T first, Rest... rest) {
  T largest = abs(first);
  ((largest = max(largest, abs(rest))), ...);
  const int power = exponent(largest);
  const auto square = [&](T x) { return exact_product(scale(x, -power), scale(x, -power)); };
  const Pair<T> root = sqrt((square(first) + ... + square(rest)));
  if (largest == INF<T>) return Reciprocal ? 0 : largest;
  if constexpr (Reciprocal) return root.hi == 0 ? INF<T> : scale(inverse(root).hi, -power);
  return scale(root.rounded(), power);
}

GENERIC T hypot(T x, T y) {
  const T large = max(abs(x), abs(y));
  const int power = exponent(large);
  const T a = scale(x, -power), b = scale(y, -power);
  return large == INF<T> ? large : scale(sqrt(fma(a, a, b * b)), power);
}

GENERIC T rhypot(T x, T y) { return length<true>(x, y); }

// a modulo b exactly, for finite a >= 0 and b > 0, by long division; also the quotient's low bits.
GENERIC T modulo(T a, T b, unsigned* quotient) {
  *quotient = 0;
  if (a < b) return a;
  const T divisor = mantissa(b), inverse = reciprocal(divisor);
  T rest = mantissa(a);
  int left = exponent(a) - exponent(b);
  do {
    const int step = __builtin_elementwise_min(left, DIGITS<T> / 2);
    rest = scale(rest, step);
    const T digit = rint(rest * inverse);
    rest = fma(-digit, divisor, rest);
    *quotient = (*quotient << step) + unsigned(digit) - (rest < 0);
    if (rest < 0) rest += divisor;
    left -= step;
  } while (left > 0);
  return scale(rest, exponent(b));
}

GENERIC bool divisible(T x, T y) { return is_finite(x) && y != 0 && !is_nan(y); }

GENERIC T fmod(T x, T y) {
  unsigned quotient;
  return divisible(x, y) ? copysign(modulo(abs(x), abs(y), &quotient), x) : NOT_A_NUMBER<T>;
}

GENERIC T remquo(T x, T y, int* low_bits) {
  *low_bits = 0;
  if (!divisible(x, y)) return NOT_A_NUMBER<T>;
  unsigned quotient;
  T rest = modulo(abs(x), abs(y), &quotient);
  const T other = abs(y) - rest;
  if (other < rest || (other == rest && quotient & 1)) rest = -other, ++quotient;
  *low_bits = is_negative(x) == is_negative(y) ? quotient & 127 : -(quotient & 127);
  return is_negative(x) ? -rest : rest;
}

GENERIC T remainder(T x, T y) {
  int ignored;
  return remquo(x, y, &ignored);
}

GENERIC T fdim(T x, T y) { return x <= y ? 0 : x - y; }
GENERIC T logb(T x) { return x == 0 ? -INF<T> : is_finite(x) ? T(exponent(x) - 1) : abs(x); }

GENERIC int ilogb(T x) {
  return x == 0 || is_nan(x) ? -__INT_MAX__ - 1 : is_finite(x) ? exponent(x) - 1 : __INT_MAX__;
}

GENERIC T nextafter(T x, T toward) {
  using Bits = _BitInt(8 * sizeof(T));
  if (is_nan(x) || is_nan(toward)) return NOT_A_NUMBER<T>;
  if (x == toward) return toward;
  if (x == 0) return copysign(__builtin_bit_cast(T, Bits(1)), toward);
  return __builtin_bit_cast(T, Bits(__builtin_bit_cast(Bits, x) + ((x < toward) == (x > 0) ? 1 : -1)));
}

}  // namespace __rocprof
