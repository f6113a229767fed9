// <math.h> and <cmath> for device code.
//
// This must come before <cmath>. The compiler treats a constexpr function of the standard library as device
// code too, unless a device function with its signature is already known; std::sin(float) would then bypass
// the device library.
#pragma once

#include <rocprof/math_functions.h>
#include <rocprof/traits.h>

#define __ROCPROF_MATH static __ROCPROF_DEVICE
#define __ROCPROF_PURE extern "C" __device__ __attribute__((const))

namespace __rocprof {
// Integers and mixed arguments are computed in double, as <cmath> does.
template <class A, class B = double, class C = double>
using promoted = typename enable_if<__is_arithmetic(A) && __is_arithmetic(B) && __is_arithmetic(C),
    double>::type;
}  // namespace __rocprof

#define __ROCPROF_IN_STD(name) namespace std { using ::name; }

#define __ROCPROF_UNARY(Float, Double, name, for_float, for_double)                 \
  __ROCPROF_MATH Float name##f(float x) { return for_float; }                       \
  __ROCPROF_MATH Float name(float x) { return for_float; }                          \
  __ROCPROF_MATH Double name(double x) { return for_double; }                       \
  template <class T, class = typename __rocprof::enable_if<__is_integral(T)>::type> \
  __ROCPROF_MATH Double name(T x) { return name(double(x)); }                       \
  __ROCPROF_IN_STD(name) __ROCPROF_IN_STD(name##f)

#define __ROCPROF_BINARY(name, for_float, for_double)                                   \
  __ROCPROF_MATH float name##f(float x, float y) { return for_float(x, y); }            \
  __ROCPROF_MATH float name(float x, float y) { return for_float(x, y); }               \
  __ROCPROF_MATH double name(double x, double y) { return for_double(x, y); }           \
  template <class A, class B> __ROCPROF_MATH __rocprof::promoted<A, B> name(A x, B y) { \
    return for_double(x, y);                                                            \
  }                                                                                     \
  __ROCPROF_IN_STD(name) __ROCPROF_IN_STD(name##f)

#define __ROCPROF_F(name)                            \
  __ROCPROF_PURE float __ocml_##name##_f32(float);   \
  __ROCPROF_PURE double __ocml_##name##_f64(double); \
  __ROCPROF_UNARY(float, double, name, __ocml_##name##_f32(x), __ocml_##name##_f64(x))
__ROCPROF_LIBRARY_UNARY(__ROCPROF_F)
#undef __ROCPROF_F

#define __ROCPROF_F(name)                                    \
  __ROCPROF_PURE float __ocml_##name##_f32(float, float);    \
  __ROCPROF_PURE double __ocml_##name##_f64(double, double); \
  __ROCPROF_BINARY(name, __ocml_##name##_f32, __ocml_##name##_f64)
__ROCPROF_LIBRARY_BINARY(__ROCPROF_F)
#undef __ROCPROF_F

#define __ROCPROF_F(name) __ROCPROF_UNARY(float, double, name, __builtin_##name##f(x), __builtin_##name(x))
__ROCPROF_BUILTIN_UNARY(__ROCPROF_F)
#undef __ROCPROF_F

#define __ROCPROF_F(name) __ROCPROF_BINARY(name, __builtin_##name##f, __builtin_##name)
__ROCPROF_BUILTIN_BINARY(__ROCPROF_F)
#undef __ROCPROF_F

__ROCPROF_UNARY(long, long, lrint, rint(x), rint(x))
__ROCPROF_UNARY(long, long, lround, round(x), round(x))
__ROCPROF_UNARY(long long, long long, llrint, rint(x), rint(x))
__ROCPROF_UNARY(long long, long long, llround, round(x), round(x))

#define __ROCPROF_FOR_TYPE(T, bits)                                               \
  __ROCPROF_PURE T __ocml_pown_f##bits(T, int);                                   \
  __ROCPROF_PURE int __ocml_ilogb_f##bits(T);                                     \
  __ROCPROF_PURE T __ocml_len3_f##bits(T, T, T);                                  \
  __ROCPROF_PURE T __ocml_len4_f##bits(T, T, T, T);                               \
  __ROCPROF_PURE T __ocml_rlen3_f##bits(T, T, T);                                 \
  __ROCPROF_PURE T __ocml_rlen4_f##bits(T, T, T, T);                              \
  __ROCPROF_PURE T __rocprof_jn_f##bits(int, T);                                  \
  __ROCPROF_PURE T __rocprof_yn_f##bits(int, T);                                  \
  extern "C" __device__ void __rocprof_sincos_f##bits(T, T*, T*);                 \
  extern "C" __device__ T __rocprof_remquo_f##bits(T, T, int*);                   \
  __ROCPROF_MATH T abs(T x) { return fabs(x); }                                   \
  __ROCPROF_MATH bool isnan(T x) { return __builtin_isnan(x); }                   \
  __ROCPROF_MATH bool isinf(T x) { return __builtin_isinf(x); }                   \
  __ROCPROF_MATH bool isfinite(T x) { return __builtin_isfinite(x); }             \
  __ROCPROF_MATH bool isnormal(T x) { return __builtin_isnormal(x); }             \
  __ROCPROF_MATH bool signbit(T x) { return __builtin_signbit(x); }               \
  __ROCPROF_MATH T pow(T x, int n) {                                              \
    return __builtin_constant_p(n) && n == 2 ? x * x : __ocml_pown_f##bits(x, n); \
  }

// Functions whose float form also has a name that ends in f.
#define __ROCPROF_NAMED(T, bits, f, builtin_f)                                                              \
  __ROCPROF_MATH T fma##f(T x, T y, T z) { return __builtin_fma##builtin_f(x, y, z); }                      \
  __ROCPROF_MATH T ldexp##f(T x, int n) { return __builtin_ldexp##builtin_f(x, n); }                        \
  __ROCPROF_MATH T scalbn##f(T x, int n) { return __builtin_ldexp##builtin_f(x, n); }                       \
  __ROCPROF_MATH T frexp##f(T x, int* n) { return __builtin_frexp##builtin_f(x, n); }                       \
  __ROCPROF_MATH int ilogb##f(T x) { return __ocml_ilogb_f##bits(x); }                                      \
  __ROCPROF_MATH T powi##f(T x, int n) { return pow(x, n); }                                                \
  __ROCPROF_MATH T remquo##f(T x, T y, int* quotient) { return __rocprof_remquo_f##bits(x, y, quotient); }  \
  __ROCPROF_MATH void sincos##f(T x, T* sine, T* cosine) { __rocprof_sincos_f##bits(x, sine, cosine); }     \
  __ROCPROF_MATH void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); }        \
  __ROCPROF_MATH T norm3d##f(T x, T y, T z) { return __ocml_len3_f##bits(x, y, z); }                        \
  __ROCPROF_MATH T norm4d##f(T x, T y, T z, T w) { return __ocml_len4_f##bits(x, y, z, w); }                \
  __ROCPROF_MATH T rnorm3d##f(T x, T y, T z) { return __ocml_rlen3_f##bits(x, y, z); }                      \
  __ROCPROF_MATH T rnorm4d##f(T x, T y, T z, T w) { return __ocml_rlen4_f##bits(x, y, z, w); }              \
  __ROCPROF_MATH T jn##f(int n, T x) { return __rocprof_jn_f##bits(n, x); }                                 \
  __ROCPROF_MATH T yn##f(int n, T x) { return __rocprof_yn_f##bits(n, x); }                                 \
  __ROCPROF_MATH T scalbln##f(T x, long n) { return ldexp##f(x, n > 9999 ? 9999 : n < -9999 ? -9999 : n); } \
  __ROCPROF_MATH T norm##f(int count, const T* x) {                                                         \
    T sum = 0;                                                                                              \
    for (int i = 0; i < count; ++i) sum += x[i] * x[i];                                                     \
    return sqrt(sum);                                                                                       \
  }                                                                                                         \
  __ROCPROF_MATH T rnorm##f(int count, const T* x) { return 1 / norm##f(count, x); }                        \
  __ROCPROF_MATH T modf##f(T x, T* whole) {                                                                 \
    *whole = trunc(x);                                                                                      \
    return copysign(isinf(x) ? T(0) : x - *whole, x);                                                       \
  }

__ROCPROF_FOR_TYPE(float, 32)
__ROCPROF_FOR_TYPE(double, 64)
__ROCPROF_NAMED(float, 32, f, f)
__ROCPROF_NAMED(float, 32, , f)
__ROCPROF_NAMED(double, 64, , )

template <class A, class B, class C> __ROCPROF_MATH __rocprof::promoted<A, B, C> fma(A x, B y, C z) {
  return __builtin_fma(x, y, z);
}

__ROCPROF_MATH float nanf(const char*) { return __builtin_nanf(""); }
__ROCPROF_MATH double nan(const char*) { return __builtin_nan(""); }
__ROCPROF_MATH int abs(int x) { return __builtin_abs(x); }
__ROCPROF_MATH long abs(long x) { return __builtin_labs(x); }
__ROCPROF_MATH long long abs(long long x) { return __builtin_llabs(x); }
__ROCPROF_MATH long labs(long x) { return __builtin_labs(x); }
__ROCPROF_MATH long long llabs(long long x) { return __builtin_llabs(x); }

namespace std {
using ::abs, ::labs, ::llabs, ::isnan, ::isinf, ::isfinite, ::isnormal, ::signbit, ::pow, ::nan, ::nanf;
using ::fma, ::fmaf, ::ldexp, ::ldexpf, ::scalbn, ::scalbnf, ::frexp, ::frexpf, ::ilogb, ::ilogbf;
using ::remquo, ::remquof, ::modf, ::modff, ::scalbln, ::scalblnf;
}  // namespace std

// min and max are not templates of one type, which would be ambiguous after `using namespace std`.
#define __ROCPROF_MIN_MAX(T, smaller, larger)                 \
  static __ROCPROF_DEVICE T min(T x, T y) { return smaller; } \
  static __ROCPROF_DEVICE T max(T x, T y) { return larger; }
#define __ROCPROF_INTEGER_MIN_MAX(T) __ROCPROF_MIN_MAX(T, y < x ? y : x, x < y ? y : x)
__ROCPROF_MIN_MAX(float, fminf(x, y), fmaxf(x, y))
__ROCPROF_MIN_MAX(double, fmin(x, y), fmax(x, y))
__ROCPROF_INTEGER_MIN_MAX(int)
__ROCPROF_INTEGER_MIN_MAX(unsigned)
__ROCPROF_INTEGER_MIN_MAX(long)
__ROCPROF_INTEGER_MIN_MAX(unsigned long)
__ROCPROF_INTEGER_MIN_MAX(long long)
__ROCPROF_INTEGER_MIN_MAX(unsigned long long)

#define __ROCPROF_MIXED(name)                                              \
  template <class A, class B, class = __rocprof::promoted<A, B>,           \
            class = typename __rocprof::enable_if<!__is_same(A, B)>::type> \
  __ROCPROF_MATH auto name(A x, B y) -> decltype(x + y) {                  \
    return name((decltype(x + y))x, (decltype(x + y))y);                   \
  }
__ROCPROF_MIXED(min)
__ROCPROF_MIXED(max)

// The fast forms are single instructions, which flush denormals and lose accuracy on large arguments.
__ROCPROF_MATH float __exp2f(float x) { return __builtin_amdgcn_exp2f(x); }
__ROCPROF_MATH float __expf(float x) { return __exp2f(x * 1.44269504f); }
__ROCPROF_MATH float __exp10f(float x) { return __exp2f(x * 3.32192809f); }
__ROCPROF_MATH float __log2f(float x) { return __builtin_amdgcn_logf(x); }
__ROCPROF_MATH float __logf(float x) { return __log2f(x) * 0.693147181f; }
__ROCPROF_MATH float __log10f(float x) { return __log2f(x) * 0.301029996f; }
__ROCPROF_MATH float __sinf(float x) { return __builtin_amdgcn_sinf(x * 0.159154943f); }
__ROCPROF_MATH float __cosf(float x) { return __builtin_amdgcn_cosf(x * 0.159154943f); }
__ROCPROF_MATH float __tanf(float x) { return __sinf(x) * __builtin_amdgcn_rcpf(__cosf(x)); }
__ROCPROF_MATH void __sincosf(float x, float* sine, float* cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
__ROCPROF_MATH float __powf(float x, float y) { return powf(x, y); }
__ROCPROF_MATH float __saturatef(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }
__ROCPROF_MATH float __fdividef(float x, float y) { return x / y; }
__ROCPROF_MATH float fdividef(float x, float y) { return x / y; }
__ROCPROF_MATH float __frsqrt_rn(float x) { return __builtin_amdgcn_rsqf(x); }
__ROCPROF_MATH float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
__ROCPROF_MATH double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

#define __ROCPROF_ROUNDED(T, prefix)                          \
  __ROCPROF_MATH T prefix##add_rn(T x, T y) { return x + y; } \
  __ROCPROF_MATH T prefix##sub_rn(T x, T y) { return x - y; } \
  __ROCPROF_MATH T prefix##mul_rn(T x, T y) { return x * y; } \
  __ROCPROF_MATH T prefix##div_rn(T x, T y) { return x / y; } \
  __ROCPROF_MATH T prefix##rcp_rn(T x) { return 1 / x; }      \
  __ROCPROF_MATH T prefix##sqrt_rn(T x) { return sqrt(x); }
__ROCPROF_ROUNDED(float, __f)
__ROCPROF_ROUNDED(double, __d)
