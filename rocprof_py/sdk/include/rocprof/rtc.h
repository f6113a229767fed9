// Included before a kernel that is compiled alone, as by hiprtc, with no host code around it.
#pragma once

#include <rocprof/device.h>

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __INT8_TYPE__ int8_t;
typedef __INT16_TYPE__ int16_t;
typedef __INT32_TYPE__ int32_t;
typedef __UINT8_TYPE__ uint8_t;
typedef __UINT16_TYPE__ uint16_t;
typedef __UINT32_TYPE__ uint32_t;
#ifndef __ROCPROF_OWN_INT64
typedef __INT64_TYPE__ int64_t;
typedef __UINT64_TYPE__ uint64_t;
#endif
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#include <float.h>
#include <limits.h>

#define NULL __null
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define M_E 2.7182818284590452354
#define M_LN2 0.69314718055994530942
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) \
  ((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __PRETTY_FUNCTION__))
#endif

namespace __rocprof {

// What rocprof_py/compiler/rtc.py reads to learn a name's symbol, and a kernel's kinds of parameter.
template <class T, int Parameters> struct Description {
  T* address;
  char kinds[Parameters + 1];
};

template <class T>
constexpr char KIND = __is_pointer(T) ? 'p' : __is_floating_point(T) ? 'f'
    : __is_integral(T) || __is_enum(T) ? 'i' : '?';

template <class T> constexpr Description<T, 0> describe(T* variable) { return {variable}; }

template <class... Parameters>
constexpr Description<void(Parameters...), sizeof...(Parameters)> describe(void (*kernel)(Parameters...)) {
  return {kernel, {KIND<Parameters>...}};
}

}  // namespace __rocprof
