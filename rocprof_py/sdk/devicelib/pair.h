// Arithmetic on unevaluated sums of two numbers, which carries about twice the type's precision.
//
// The float functions use this and never double, so that a float kernel executes no FP64 instruction.
#pragma once

#define INLINE __attribute__((device, always_inline)) inline
#define GENERIC template <class T> INLINE

namespace __rocprof {

template <class T> constexpr bool is_float = sizeof(T) == 4;
template <class T> constexpr int DIGITS = is_float<T> ? 24 : 53;
template <class T> constexpr T EPSILON = is_float<T> ? 0x1p-24 : 0x1p-53;
template <class T> constexpr T SQRT_EPSILON = is_float<T> ? 0x1p-12 : 0x1p-27;
template <class T> constexpr T INF = __builtin_inf();
template <class T> constexpr T NOT_A_NUMBER = __builtin_nan("");

GENERIC T fma(T a, T b, T c) { return __builtin_elementwise_fma(a, b, c); }
GENERIC T abs(T x) { return __builtin_elementwise_abs(x); }
GENERIC T rint(T x) { return __builtin_elementwise_rint(x); }
GENERIC T sqrt(T x) { return __builtin_elementwise_sqrt(x); }
GENERIC T min(T x, T y) { return __builtin_elementwise_minnum(x, y); }
GENERIC T max(T x, T y) { return __builtin_elementwise_maxnum(x, y); }
GENERIC T copysign(T x, T sign) { return __builtin_elementwise_copysign(x, sign); }
GENERIC bool is_nan(T x) { return __builtin_isnan(x); }
GENERIC bool is_finite(T x) { return __builtin_isfinite(x); }
GENERIC bool is_negative(T x) { return __builtin_signbit(x); }
GENERIC bool is_integer(T x) { return rint(x) == x; }

// Keeps a NaN, unlike min and max.
GENERIC T clamp(T x, T low, T high) { return x < low ? low : x > high ? high : x; }

INLINE float scale(float x, int n) { return __builtin_ldexpf(x, n); }
INLINE double scale(double x, int n) { return __builtin_ldexp(x, n); }

// x = mantissa(x) · 2^exponent(x), with the mantissa in [1/2, 1).
INLINE float mantissa(float x) { return __builtin_amdgcn_frexp_mantf(x); }
INLINE double mantissa(double x) { return __builtin_amdgcn_frexp_mant(x); }
INLINE int exponent(float x) { return __builtin_amdgcn_frexp_expf(x); }
INLINE int exponent(double x) { return __builtin_amdgcn_frexp_exp(x); }

// 1/x to about one unit in the last place, for an x that is far from overflow and underflow.
INLINE float reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
INLINE double reciprocal(double x) {
  double r = __builtin_amdgcn_rcp(x);
  r = fma(fma(-x, r, 1.0), r, r);
  return fma(fma(-x, r, 1.0), r, r);
}

GENERIC T horner(T, T last) { return last; }
template <class T, class... Rest> INLINE T horner(T x, T first, Rest... rest) {
  return fma(horner(x, rest...), x, first);
}

template <class T> struct Pair {
  T hi;
  T lo = -T(0);  // The compiler can drop an addition of -0, and not of +0.

  INLINE T rounded() const { return hi + lo; }
  INLINE Pair operator-() const { return {-hi, -lo}; }
};

// a + b exactly, given |a| >= |b| or a = 0.
GENERIC Pair<T> ordered_sum(T a, T b) {
  const T hi = a + b;
  return {hi, b - (hi - a)};
}

GENERIC Pair<T> exact_sum(T a, T b) {
  const T hi = a + b, part = hi - a;
  return {hi, (a - (hi - part)) + (b - part)};
}

GENERIC Pair<T> exact_product(T a, T b) {
  const T hi = a * b;
  return {hi, fma(a, b, -hi)};
}

GENERIC Pair<T> scale(Pair<T> a, int n) { return {scale(a.hi, n), scale(a.lo, n)}; }

GENERIC Pair<T> operator+(Pair<T> a, Pair<T> b) {
  const Pair<T> sum = exact_sum(a.hi, b.hi);
  return ordered_sum(sum.hi, sum.lo + (a.lo + b.lo));
}

GENERIC Pair<T> operator*(Pair<T> a, Pair<T> b) {
  const Pair<T> product = exact_product(a.hi, b.hi);
  return {product.hi, fma(a.hi, b.lo, fma(a.lo, b.hi, product.lo))};
}

GENERIC Pair<T> operator*(Pair<T> a, T b) {
  const Pair<T> product = exact_product(a.hi, b);
  return {product.hi, fma(a.lo, b, product.lo)};
}

GENERIC Pair<T> operator/(Pair<T> a, Pair<T> b) {
  const T r = reciprocal(b.hi), q = a.hi * r;
  return ordered_sum(q, fma(-q, b.lo, fma(-q, b.hi, a.hi) + a.lo) * r);
}

GENERIC Pair<T> operator+(Pair<T> a, T b) { return a + Pair<T>{b}; }
GENERIC Pair<T> operator-(Pair<T> a, Pair<T> b) { return a + -b; }
GENERIC Pair<T> operator-(Pair<T> a, T b) { return a + -b; }
GENERIC Pair<T> operator/(Pair<T> a, T b) { return a / Pair<T>{b}; }
GENERIC Pair<T> inverse(Pair<T> a) { return Pair<T>{1} / a; }

GENERIC Pair<T> sqrt(Pair<T> a) {
  const T root = sqrt(a.hi);
  return {root, root == 0 ? 0 : (fma(-root, root, a.hi) + a.lo) * reciprocal(2 * root)};
}

}  // namespace __rocprof
