// The trigonometric functions, with exact argument reduction over the whole range, and their inverses.
#pragma once

#include "constants.h"

namespace __rocprof {

// quadrant · π/2 + angle, with |angle| <= π/4.
template <class T> struct Reduced {
  Pair<T> angle;
  int quadrant;
};

GENERIC Pair<T> half_pi() { return scale(Constants<T>::pi(), -1); }

// Payne and Hanek's reduction: only 192 digits of 2/π matter to a · 2/π modulo 4.
GENERIC Reduced<T> reduce_large(T a) {
  using Wide = unsigned __int128;
  const unsigned long integer = scale(mantissa(a), DIGITS<T>);
  const int first = exponent(a) - DIGITS<T> + 62;
  const auto digits = [&](int word) -> unsigned long {
    const unsigned long* words = TWO_OVER_PI + (first >> 6) + word;
    return (Wide(words[0]) << 64 | words[1]) << (first & 63) >> 64;
  };
  const Wide turns = (Wide(integer * digits(0)) << 64) + Wide(integer) * digits(1) +
      (Wide(integer) * digits(2) >> 64);
  const bool negative = turns >> 125 & 1;
  Wide fraction = negative ? -(turns << 2) : turns << 2;
  const int zeros = __builtin_clzl((unsigned long)(fraction >> 64) | 1);
  fraction <<= zeros;
  const auto part = [&](int index) {
    const unsigned long bits = fraction << index * DIGITS<T> >> (128 - DIGITS<T>);
    return scale(T(bits), -(index + 1) * DIGITS<T> - zeros);
  };
  const Pair<T> product = ordered_sum(part(0), part(1)) * half_pi<T>();
  const Pair<T> angle = ordered_sum(product.hi, product.lo);
  return {negative ? -angle : angle, int(turns >> 126) + negative};
}

// For a >= 0. An infinity or a NaN gives a NaN angle.
GENERIC Reduced<T> reduce(T a) {
  if (__builtin_expect(a >= T(is_float<T> ? 0x1p15 : 0x1p30) && a < INF<T>, false)) return reduce_large(a);
  const T n = rint(a * (1 / half_pi<T>().hi));
  const Pair<T> second = exact_product(n, -half_pi<T>().lo);
  const Pair<T> sum = exact_sum(fma(n, -half_pi<T>().hi, a), second.hi);
  const T rest = fma(n, -Constants<T>::PI_THIRD_PART / 2, sum.lo + second.lo);
  return {ordered_sum(sum.hi, rest), is_finite(n) ? int(n) : 0};
}

// The same for the angle a · π.
GENERIC Reduced<T> reduce_half_turns(T a) {
  const T turn = a < 2 ? a : a - 2 * __builtin_elementwise_floor(a / 2), n = rint(2 * turn);
  return {Constants<T>::pi() * (turn - n / 2), is_finite(n) ? int(n) : 0};
}

// The sine and cosine of a reduced angle, each with a low part that may overlap the high one.
GENERIC Pair<T> sin_reduced(Pair<T> x) {
  const T z = x.hi * x.hi;
  return {x.hi, fma(x.hi * z, Constants<T>::sin_tail(z), fma(x.lo * z, T(-0.5), x.lo))};
}

GENERIC Pair<T> cos_reduced(Pair<T> x) {
  const T z = x.hi * x.hi, half = x.hi / 2, hi = fma(-half, x.hi, T(1));
  return {hi, fma(-half, x.hi, 1 - hi) + fma(z * z, Constants<T>::cos_tail(z), -x.hi * x.lo)};
}

// The sine of the angle plus a number of quarter turns.
GENERIC T sine(Reduced<T> x, int quarter_turns = 0) {
  const int quadrant = x.quadrant + quarter_turns;
  const T sin = sin_reduced(x.angle).rounded(), cos = cos_reduced(x.angle).rounded();
  const T value = quadrant & 1 ? cos : sin;
  return quadrant & 2 ? -value : value;
}

GENERIC T odd(T x, T value_at_abs) { return is_negative(x) ? -value_at_abs : value_at_abs; }

GENERIC T sin(T x) { return odd(x, sine(reduce(abs(x)))); }
GENERIC T cos(T x) { return sine(reduce(abs(x)), 1); }

// Adding zero turns the -0 of a multiple of π into the +0 that IEEE 754 asks for.
GENERIC T sinpi(T x) { return odd(x, sine(reduce_half_turns(abs(x))) + T(0)); }
GENERIC T cospi(T x) { return sine(reduce_half_turns(abs(x)), 1) + T(0); }

GENERIC void sincos(T x, T* sin, T* cos) {
  const Reduced<T> reduced = reduce(abs(x));
  *sin = odd(x, sine(reduced));
  *cos = sine(reduced, 1);
}

GENERIC T tan(T x) {
  const Reduced<T> reduced = reduce(abs(x));
  const Pair<T> s = sin_reduced(reduced.angle), c = cos_reduced(reduced.angle);
  const Pair<T> sin = ordered_sum(s.hi, s.lo), cos = ordered_sum(c.hi, c.lo);
  const bool turned = reduced.quadrant & 1;
  const T value = ((turned ? -cos : sin) / (turned ? sin : cos)).hi;
  return abs(x) < SQRT_EPSILON<T> ? x : odd(x, value);
}

// asin(a) for a <= 1/2, and acos(a) above that.
GENERIC Pair<T> small_arc(T a) {
  const bool near_one = a > T(0.5);
  const T z = near_one ? (1 - a) / 2 : a * a;
  const Pair<T> s = near_one ? sqrt(Pair{z}) : Pair{a};
  return scale(ordered_sum(s.hi, fma(s.hi * z, Constants<T>::asin_tail(z), s.lo)), near_one);
}

GENERIC T asin(T x) {
  const Pair<T> arc = small_arc(abs(x));
  return copysign(abs(x) > T(0.5) ? (half_pi<T>() - arc).hi : arc.hi, x);
}

GENERIC T acos(T x) {
  const Pair<T> arc = small_arc(abs(x));
  const Pair<T> from = x > T(0.5) ? Pair<T>{0} : x < T(-0.5) ? Constants<T>::pi() : half_pi<T>();
  return (from + (x > T(0.5) || (x < 0 && x >= T(-0.5)) ? arc : -arc)).hi;
}

// The arc tangent of t in [0, 1], or of 1/t.
GENERIC Pair<T> arc_tangent(Pair<T> t, bool inverted) {
  const Pair<T> z = exact_product(t.hi, t.hi);
  const Pair<T> cube = z * t.hi;
  const T tail = Constants<T>::atan_tail(z.hi);
  const T low = t.lo * fma(z.hi, T(-0.5), T(1));  // The slope, roughly.
  const Pair<T> arc = ordered_sum(t.hi, fma(cube.hi, tail, fma(cube.lo, tail, low)));
  return inverted ? half_pi<T>() - arc : arc;
}

GENERIC T atan(T x) {
  const T a = clamp(abs(x), T(0), T(0x1p60));
  return copysign(arc_tangent(a > 1 ? inverse(Pair{a}) : Pair{a}, a > 1).hi, x);
}

GENERIC T atan2(T y, T x) {
  const T small = min(abs(x), abs(y)), large = max(abs(x), abs(y));
  Pair<T> ratio = scale(Pair{mantissa(small)} / mantissa(large), exponent(small) - exponent(large));
  if (large == 0 || large == INF<T>) ratio = {T(small == INF<T>)};
  Pair<T> arc = arc_tangent(ratio, abs(y) > abs(x));
  if (is_negative(x)) arc = Constants<T>::pi() - arc;
  return is_nan(x) || is_nan(y) ? NOT_A_NUMBER<T> : copysign(arc.hi, y);
}

}  // namespace __rocprof
