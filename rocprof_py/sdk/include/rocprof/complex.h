// Complex arithmetic and the functions of Python's cmath, for kernels translated from Python.
#pragma once

#include <rocprof/math.h>

namespace __rocprof {

template <class T> struct Complex {
  T real, imag;

  Complex() = default;
  __ROCPROF_DEVICE constexpr Complex(T real, T imag = 0) : real(real), imag(imag) {}
  template <class U> __ROCPROF_DEVICE explicit Complex(Complex<U> z) : real(z.real), imag(z.imag) {}
  __ROCPROF_DEVICE explicit operator bool() const { return real != 0 || imag != 0; }

#define __ROCPROF_FRIEND friend __ROCPROF_DEVICE
  __ROCPROF_FRIEND Complex operator-(Complex z) { return {-z.real, -z.imag}; }
  __ROCPROF_FRIEND Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imag + b.imag}; }
  __ROCPROF_FRIEND Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imag - b.imag}; }
  __ROCPROF_FRIEND bool operator==(Complex a, Complex b) { return a.real == b.real && a.imag == b.imag; }
  __ROCPROF_FRIEND bool operator!=(Complex a, Complex b) { return !(a == b); }

  __ROCPROF_FRIEND Complex operator*(Complex a, Complex b) {
    return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
  }

  // Smith's method, which does not square the divisor.
  __ROCPROF_FRIEND Complex operator/(Complex a, Complex b) {
#pragma clang fp contract(off)  // Fused, z / z would keep the rounding error of the ratio as an imaginary part.
    if (::fabs(b.real) < ::fabs(b.imag)) a = {a.imag, -a.real}, b = {b.imag, -b.real};
    const T ratio = b.imag / b.real, divisor = b.real + b.imag * ratio;
    return {(a.real + a.imag * ratio) / divisor, (a.imag - a.real * ratio) / divisor};
  }
#undef __ROCPROF_FRIEND
};

}  // namespace __rocprof

namespace cmath {

#define __ROCPROF_Z __rocprof::Complex<T>
#define __ROCPROF_OF_Z(Result, name) template <class T> __ROCPROF_DEVICE Result name(__ROCPROF_Z z)
#define __ROCPROF_CMATH(name) __ROCPROF_OF_Z(__ROCPROF_Z, name)

__ROCPROF_OF_Z(T, abs) { return ::hypot(z.real, z.imag); }
__ROCPROF_OF_Z(T, phase) { return ::atan2(z.imag, z.real); }
__ROCPROF_OF_Z(bool, isnan) { return ::isnan(z.real) || ::isnan(z.imag); }
__ROCPROF_OF_Z(bool, isinf) { return ::isinf(z.real) || ::isinf(z.imag); }
__ROCPROF_OF_Z(bool, isfinite) { return ::isfinite(z.real) && ::isfinite(z.imag); }
__ROCPROF_CMATH(conjugate) { return {z.real, -z.imag}; }
__ROCPROF_CMATH(times_i) { return {-z.imag, z.real}; }
__ROCPROF_CMATH(over_i) { return {z.imag, -z.real}; }

template <class T> __ROCPROF_DEVICE __ROCPROF_Z rect(T radius, T angle) {
  if (!::isfinite(angle) && radius == 0) return {0, 0};
  if (!::isfinite(angle) && ::isinf(radius)) return {::fabs(radius), T(NAN)};
  T sine, cosine;
  ::sincos(angle, &sine, &cosine);
  return {radius * cosine, angle != 0 ? radius * sine : ::isnan(radius) ? T(0) : ::copysign(T(1), radius) * angle};
}

__ROCPROF_CMATH(exp) { return ::isnan(z.real) && z.imag == 0 ? z : rect(::exp(z.real), z.imag); }
// Near the unit circle, the rounding of the magnitude would be most of its logarithm.
template <class T> __ROCPROF_DEVICE bool is_near_one(T magnitude) { return magnitude > T(0.7) && magnitude < T(1.75); }
__ROCPROF_CMATH(log) {
  const T magnitude = abs(z), x = ::fabs(z.real), y = ::fabs(z.imag), large = ::fmax(x, y), small = ::fmin(x, y);
  return {is_near_one(magnitude) ? ::log1p((large - 1) * (large + 1) + small * small) / 2 : ::log(magnitude), phase(z)};
}
__ROCPROF_CMATH(log10) {
  const T scale = 0.43429448190325182765;
  return {is_near_one(abs(z)) ? log(z).real * scale : ::log10(abs(z)), phase(z) * scale};
}
__ROCPROF_CMATH(log2) {
  const T scale = 1.44269504088896340736;
  return {is_near_one(abs(z)) ? log(z).real * scale : ::log2(abs(z)), phase(z) * scale};
}

// Infinities and NaNs give what Annex G of the C standard says.
__ROCPROF_CMATH(sinh) {
  if (!::isfinite(z.imag) && (z.real == 0 || ::isinf(z.real))) return {::fabs(z.real), T(NAN)};
  return {::sinh(z.real) * ::cos(z.imag), z.imag == 0 ? z.imag : ::cosh(z.real) * ::sin(z.imag)};
}

__ROCPROF_CMATH(cosh) {
  if ((!::isfinite(z.imag) && z.real == 0) || (::isnan(z.real) && z.imag == 0)) return {T(NAN), 0};
  if (!::isfinite(z.imag) && ::isinf(z.real)) return {T(INFINITY), T(NAN)};
  const T growth = z.imag == 0 ? ::copysign(T(1), z.real) : ::sinh(z.real);
  return {::cosh(z.real) * ::cos(z.imag), growth * ::sin(z.imag)};
}

__ROCPROF_CMATH(sqrt) {
  if (!z) return {0, z.imag};
  if (::isinf(z.imag)) return {T(INFINITY), z.imag};
  const T large = ::sqrt(::fabs(z.real) / 2 + abs(z) / 2), small = ::fabs(z.imag) / (2 * large);
  return {z.real >= 0 ? large : small, ::copysign(z.real >= 0 ? small : large, z.imag)};
}

// This and the inverse functions follow Kahan, "Branch cuts for complex elementary functions".
__ROCPROF_CMATH(tanh) {
  if (z.imag == 0) return {::tanh(z.real), z.imag};
  if (::isinf(z.real) && !::isfinite(z.imag)) return {::copysign(T(1), z.real), 0};
  const T x = ::tanh(z.real), y = ::tan(z.imag), sech = 1 / ::cosh(z.real), divisor = 1 + x * y * x * y;
  return {x * (1 + y * y) / divisor, y / divisor * sech * sech};
}

__ROCPROF_CMATH(acos) {
  if (isinf(z))
    return {::fabs(phase(z)), ::isnan(z.imag) ? T(INFINITY) : -::copysign(T(INFINITY), z.imag)};
  if (z.real == 0 && ::isnan(z.imag)) return {::acos(z.real), z.imag};
  const __ROCPROF_Z a = sqrt(__ROCPROF_Z(1 - z.real, -z.imag)), b = sqrt(__ROCPROF_Z(1 + z.real, z.imag));
  return {2 * ::atan2(a.real, b.real), ::asinh(b.real * a.imag - b.imag * a.real)};
}

__ROCPROF_CMATH(acosh) {
  if (isinf(z)) return {T(INFINITY), phase(z)};
  const __ROCPROF_Z a = sqrt(__ROCPROF_Z(z.real - 1, z.imag)), b = sqrt(__ROCPROF_Z(z.real + 1, z.imag));
  return {::asinh(a.real * b.real + a.imag * b.imag), 2 * ::atan2(a.imag, b.real)};
}

__ROCPROF_CMATH(asinh) {
  if (::isnan(z.real) && ::isinf(z.imag)) return {T(INFINITY), z.real};
  if (isinf(z)) return {::copysign(T(INFINITY), z.real), ::atan2(z.imag, ::fabs(z.real))};
  if (::isnan(z.real) && z.imag == 0) return z;
  const __ROCPROF_Z a = sqrt(__ROCPROF_Z(1 + z.imag, -z.real)), b = sqrt(__ROCPROF_Z(1 - z.imag, z.real));
  return {::asinh(a.real * b.imag - b.real * a.imag), ::atan2(z.imag, a.real * b.real - a.imag * b.imag)};
}

__ROCPROF_CMATH(atanh) {
  if (isinf(z)) return {::copysign(T(0), z.real), ::isnan(z.imag) ? z.imag : ::copysign(::acos(T(0)), z.imag)};
  if (z.real == 0 && ::isnan(z.imag)) return z;
  const T x = ::fabs(z.real), y2 = z.imag * z.imag;
  return {::copysign(::log1p(4 * x / ((1 - x) * (1 - x) + y2)) / 4, z.real),
          ::atan2(2 * z.imag, (1 - x) * (1 + x) - y2) / 2};
}

__ROCPROF_CMATH(sin) { return over_i(sinh(times_i(z))); }
__ROCPROF_CMATH(cos) { return cosh(times_i(z)); }
__ROCPROF_CMATH(tan) { return over_i(tanh(times_i(z))); }
__ROCPROF_CMATH(asin) { return over_i(asinh(times_i(z))); }
__ROCPROF_CMATH(atan) { return over_i(atanh(times_i(z))); }

template <class T> __ROCPROF_DEVICE __ROCPROF_Z pow(__ROCPROF_Z base, __ROCPROF_Z exponent) {
  if (exponent == T(2)) return base * base;
  return !exponent ? T(1) : !base ? T(0) : exp(exponent * log(base));
}

}  // namespace cmath
