// Exponentials, logarithms, powers and the hyperbolic functions.
#pragma once

#include "constants.h"

namespace __rocprof {

// Beyond this, exp overflows or rounds to zero with room to spare.
template <class T> constexpr T EXP_LIMIT = is_float<T> ? 120 : 800;

// A value that may be out of the type's range: (1 + excess) · 2^power.
template <class T> struct Exponential {
  Pair<T> excess;
  int power;

  INLINE Pair<T> mantissa() const { return excess + T(1); }
  INLINE T rounded() const { return scale(mantissa().hi, power); }
  INLINE T times(Pair<T> factor) const { return scale((mantissa() * factor).rounded(), power); }
};

GENERIC Exponential<T> exp_wide(Pair<T> x) {
  using C = Constants<T>;
  if (abs(x.hi) > EXP_LIMIT<T>) x = {copysign(EXP_LIMIT<T>, x.hi)};
  const T n = rint(x.hi * C::log2_e().hi);
  const Pair<T> r = exact_sum(fma(n, -C::ln2().hi, x.hi), fma(n, -C::ln2().lo, x.lo));
  const T tail = fma(r.hi * r.hi, C::exp_tail(r.hi), fma(r.lo, r.hi, r.lo));
  return {ordered_sum(r.hi, tail), is_nan(n) ? 0 : int(n)};
}

// 2^n · exp(r) for |r| <= ln(2)/2, given the argument x that they came from and its useful range.
INLINE double finish_exp(double x, double limit, double n, double r) {
  const double value = scale(fma(fma(Constants<double>::exp_tail(r), r, 1.0), r, 1.0), int(n));
  return x > limit ? INF<double> : x < -limit ? 0 : is_nan(x) ? x : value;
}

INLINE double exp(double x) {
  using C = Constants<double>;
  const double n = rint(x * C::log2_e().hi);
  return finish_exp(x, 800, n, fma(n, -C::ln2().lo, fma(n, -C::ln2().hi, x)));
}

INLINE double exp2(double x) {
  using C = Constants<double>;
  const double n = rint(x), t = x - n;
  return finish_exp(x, 1100, n, fma(t, C::ln2().hi, t * C::ln2().lo));
}

INLINE double exp10(double x) {
  using C = Constants<double>;
  const double n = rint(x * (1 / C::log10_2().hi));
  const double t = fma(n, -C::log10_2().lo, fma(n, -C::log10_2().hi, x));
  return finish_exp(x, 400, n, fma(t, C::ln10().hi, t * C::ln10().lo));
}

// The compiler builds these on v_exp_f32 and v_log_f32, as it does for ROCm's library.
INLINE float exp(float x) { return __builtin_expf(x); }
INLINE float exp2(float x) { return __builtin_exp2f(x); }
INLINE float exp10(float x) { return __builtin_exp10f(x); }
INLINE float log(float x) { return __builtin_logf(x); }
INLINE float log2(float x) { return __builtin_log2f(x); }
INLINE float log10(float x) { return __builtin_log10f(x); }

// exp(x) - 1, still to be scaled by 2^power.
GENERIC Pair<T> less_one(Exponential<T> e) { return e.excess + exact_sum(T(1), -scale(T(1), -e.power)); }

GENERIC T expm1(T x) {
  const Exponential<T> e = exp_wide<T>({x < -40 ? -40 : x});
  return x == 0 ? x : scale(less_one(e).hi, e.power);
}

// The logarithm of a positive finite x. `Precise` gives the dozen extra bits that pow needs.
template <bool Precise = false, class T> INLINE Pair<T> log_wide(Pair<T> x) {
  using C = Constants<T>;
  const int power = exponent(x.hi) - (mantissa(x.hi) < C::sqrt_half().hi);
  const Pair<T> m = scale(x, -power);
  const Pair<T> s = ordered_sum(m.hi - 1, m.lo) / (m + T(1));
  const T z = s.hi * s.hi;
  Pair<T> series;
  if constexpr (Precise) {
    series = scale(s, 1) + s * s * s * (C::two_thirds() + z * C::log_tail(z));
  } else {
    series = ordered_sum(2 * s.hi, fma(s.hi * z, fma(z, C::log_tail(z), C::two_thirds().hi), 2 * s.lo));
  }
  return C::ln2() * T(power) + series;
}

GENERIC T log_specials(T x, T value) {
  return x == 0 ? -INF<T> : x < 0 ? NOT_A_NUMBER<T> : is_finite(x) ? value : x;
}

INLINE double log(double x) { return log_specials(x, log_wide(Pair{x}).hi); }
INLINE double log2(double x) {
  return log_specials(x, (log_wide(Pair{x}) * Constants<double>::log2_e()).rounded());
}
INLINE double log10(double x) {
  return log_specials(x, (log_wide(Pair{x}) * Constants<double>::log10_e()).rounded());
}

GENERIC T log1p(T x) {
  return abs(x) < EPSILON<T> ? x : log_specials(1 + x, log_wide(exact_sum(T(1), x)).hi);
}

// x^y, where `odd` says whether y is an odd integer.
GENERIC T power(T x, Pair<T> y, bool odd) {
  const T base = abs(x);
  T value = exp_wide(log_wide<true>(Pair{base}) * y).rounded();
  if (base == 0 || base == INF<T> || abs(y.hi) == INF<T>) value = (base > 1) == (y.hi > 0) ? INF<T> : 0;
  if (base == 1) value = 1;
  if (odd) value = copysign(value, x);
  if (is_nan(x) || is_nan(y.hi) || (x < 0 && x != -INF<T> && !is_integer(y.hi))) value = NOT_A_NUMBER<T>;
  return x == 1 || y.hi == 0 ? 1 : value;
}

GENERIC T pow(T x, T y) { return power(x, Pair{y}, is_integer(y) && !is_integer(y / 2)); }
GENERIC T pown(T x, int n) { return power(x, exact_sum(T(n & ~0xffff), T(n & 0xffff)), n & 1); }

// (exp(a) + sign · exp(-a)) / 2 for a >= 0.
GENERIC T hyperbolic(T a, T sign) {
  const Exponential<T> e = exp_wide(Pair{a});
  const Pair<T> m = e.mantissa();
  return scale((m + scale(Pair{sign} / m, -2 * e.power)).hi, e.power - 1);
}

GENERIC T cosh(T x) { return hyperbolic(abs(x), T(1)); }
GENERIC T sinh(T x) { return abs(x) < SQRT_EPSILON<T> ? x : copysign(hyperbolic(abs(x), T(-1)), x); }

GENERIC T tanh(T x) {
  const T a = abs(x);
  if (a < T(0.625)) return copysign(fma(a * a * a, Constants<T>::tanh_tail(a * a), a), x);
  const T e = exp(2 * clamp(a, T(0), T(20)));
  if constexpr (is_float<T>) return copysign(fma(T(-2), reciprocal(e + 1), T(1)), x);
  return copysign((exact_sum(e, T(-1)) / exact_sum(e, T(1))).hi, x);
}

// log(a + sqrt(a² + offset)) for an offset of 1 or -1.
GENERIC T inverse_hyperbolic(T a, T offset) {
  if (!is_finite(a)) return a;
  const bool huge = a > 1 / SQRT_EPSILON<T>;
  const Pair<T> sum = huge ? Pair{a} : sqrt(exact_product(a, a) + offset) + a;
  return (log_wide(sum) + Constants<T>::ln2() * T(huge)).hi;
}

GENERIC T asinh(T x) { return abs(x) < SQRT_EPSILON<T> ? x : copysign(inverse_hyperbolic(abs(x), T(1)), x); }
GENERIC T acosh(T x) { return x < 1 ? NOT_A_NUMBER<T> : inverse_hyperbolic(x, T(-1)); }

GENERIC T atanh(T x) {
  const T a = abs(x);
  if (a < SQRT_EPSILON<T>) return x;
  const T value = log_wide(exact_sum(T(1), a) / exact_sum(T(1), -a)).hi / 2;
  return copysign(a < 1 ? value : a == 1 ? INF<T> : NOT_A_NUMBER<T>, x);
}

}  // namespace __rocprof
