// OpenCL's types, constants and conversions.
#pragma once

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION __cl_clang_variadic_functions : enable

#define __CL static inline __attribute__((overloadable, always_inline, nodebug))
#define __CL_LIST(...) __VA_ARGS__

#ifdef __cplusplus
#define __CL_EXTERN extern "C"
#else
#define __CL_EXTERN extern
#endif

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;

// F(N, ...) for each width of vector, and for scalars too, whose N is empty.
#define __CL_VECTORS(F, ...) \
  F(2, __VA_ARGS__) F(3, __VA_ARGS__) F(4, __VA_ARGS__) F(8, __VA_ARGS__) F(16, __VA_ARGS__)
#define __CL_WIDTHS(F, ...) F(, __VA_ARGS__) __CL_VECTORS(F, __VA_ARGS__)

// F(type, signed type of its size, unsigned type of its size, ...)
#define __CL_INTEGERS(F, ...)                                                                               \
  F(char, char, uchar, __VA_ARGS__) F(uchar, char, uchar, __VA_ARGS__) F(short, short, ushort, __VA_ARGS__) \
  F(ushort, short, ushort, __VA_ARGS__) F(int, int, uint, __VA_ARGS__) F(uint, int, uint, __VA_ARGS__)      \
  F(long, long, ulong, __VA_ARGS__) F(ulong, long, ulong, __VA_ARGS__)
#define __CL_FLOATS(F, ...) F(float, int, uint, __VA_ARGS__) F(double, long, ulong, __VA_ARGS__)
#define __CL_TYPES(F, ...) __CL_INTEGERS(F, __VA_ARGS__) __CL_FLOATS(F, __VA_ARGS__)

// Passed as F above, with a macro G after it, it gives G(N, T, S, U) for each width.
#define __CL_EACH_WIDTH(T, S, U, G) __CL_WIDTHS(G, T, S, U)
#define __CL_EACH_VECTOR(T, S, U, G) __CL_VECTORS(G, T, S, U)

#define __CL_TYPEDEF(N, T, ...) typedef T T##N __attribute__((ext_vector_type(N)));
__CL_TYPES(__CL_EACH_VECTOR, __CL_TYPEDEF)
__CL_VECTORS(__CL_TYPEDEF, half)

#define NULL 0
#define CHAR_BIT 8
#define CHAR_MAX 127
#define CHAR_MIN (-128)
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffU
#define LONG_MAX __LONG_MAX__
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 0xffffffffffffffffUL
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define MAXFLOAT FLT_MAX
#define INFINITY __builtin_inff()
#define HUGE_VALF INFINITY
#define HUGE_VAL __builtin_inf()
#define NAN __builtin_astype(0x7fc00000, float)
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 (M_PI / 2)
#define M_PI_4 (M_PI / 4)
#define M_1_PI 0.31830988618379067154
#define M_2_PI (2 * M_1_PI)
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 (M_SQRT2 / 2)
#define M_E_F ((float)M_E)
#define M_LOG2E_F ((float)M_LOG2E)
#define M_LOG10E_F ((float)M_LOG10E)
#define M_LN2_F ((float)M_LN2)
#define M_LN10_F ((float)M_LN10)
#define M_PI_F ((float)M_PI)
#define M_PI_2_F ((float)M_PI_2)
#define M_PI_4_F ((float)M_PI_4)
#define M_1_PI_F ((float)M_1_PI)
#define M_2_PI_F ((float)M_2_PI)
#define M_2_SQRTPI_F ((float)M_2_SQRTPI)
#define M_SQRT2_F ((float)M_SQRT2)
#define M_SQRT1_2_F ((float)M_SQRT1_2)

__CL_EXTERN int printf(__constant const char* format, ...);

// The compiler adds its calls of __printf_alloc after it has taken what it needs from the device library,
// so each printf mentions that function beforehand.
__CL_EXTERN __global char* __printf_alloc(uint bytes);
__CL void __cl_link_printf(bool never) {
  if (never) __printf_alloc(0);
}
#define printf(...) (__cl_link_printf(false), printf(__VA_ARGS__))

// convert_T, convert_T_sat, convert_T_rte and as_T are macros that rocprof_py/compiler/opencl.py defines
// for the names in the source, since declaring all of their thousands of overloads would take seconds.
#define __CL_AS(x, T) __builtin_astype((x), T)
#define __CL_CAST(x, T) ((T)(x))
#define __CL_CAST_VECTOR(x, T) __builtin_convertvector((x), T)

#define __CL_SATURATE(x, T, low, high)                                                \
  ({                                                                                  \
    const __auto_type __one = (x);                                                    \
    (T)(__one > 0 ? (__one >= (ulong)(high) ? (T)(high) : (T)__one)                   \
                  : __one < 0 ? (__one <= (long)(low) ? (T)(low) : (T)__one) : (T)0); \
  })
#define __CL_SATURATE_VECTOR(x, T, N, low, high)                  \
  ({                                                              \
    const __auto_type __many = (x);                               \
    T##N __result;                                                \
    _Pragma("unroll") for (int __i = 0; __i < N; ++__i)           \
        __result[__i] = __CL_SATURATE(__many[__i], T, low, high); \
    __result;                                                     \
  })
