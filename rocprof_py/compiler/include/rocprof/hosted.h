// Included before each HIP source file of a whole program. The device overloads have to come first.
#pragma once

#include <rocprof/device.h>

#include <math.h>
#include <stdlib.h>

#include <cmath>
#include <cstdlib>

// Templates, so that std::min, std::max and a program's own functions win over them.
template <class A, class B, class = __rocprof::promoted<A, B>> static inline auto min(A x, B y) -> decltype(x + y) {
  return y < x ? y : x;
}

template <class A, class B, class = __rocprof::promoted<A, B>> static inline auto max(A x, B y) -> decltype(x + y) {
  return x < y ? y : x;
}
