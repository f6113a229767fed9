// Included before each HIP source file of a whole program. The device overloads have to come first.
// As in ROCm, the rest waits for <hip/hip_runtime.h>: a file without it may have a float3 of its own.
#pragma once

#include <rocprof/libc.h>
#include <rocprof/math.h>

#include <math.h>
#include <stdlib.h>

#include <cmath>
#include <cstdlib>

// Templates, so that std::min, std::max and a program's own functions win over them.
template <class A, class B, class = __rocprof::promoted<A, B>>
static inline auto min(A x, B y) -> decltype(x + y) {
  return y < x ? y : x;
}

template <class A, class B, class = __rocprof::promoted<A, B>>
static inline auto max(A x, B y) -> decltype(x + y) {
  return x < y ? y : x;
}

// From C++14 on these are constexpr, which makes them device code by itself.
#if __cplusplus < 201402L
namespace std {
template <class T> __ROCPROF_DEVICE const T& min(const T& x, const T& y) { return y < x ? y : x; }
template <class T> __ROCPROF_DEVICE const T& max(const T& x, const T& y) { return x < y ? y : x; }
}  // namespace std
#endif
