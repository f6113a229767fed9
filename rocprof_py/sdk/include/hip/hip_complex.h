// Complex numbers as pairs of floats or doubles.
#pragma once

#include <hip/hip_runtime.h>

typedef float2 hipFloatComplex;
typedef float2 hipComplex;
typedef double2 hipDoubleComplex;

#define __ROCPROF_COMPLEX(Z, T, f)                                                                  \
  __ROCPROF_BOTH Z make_##Z(T real, T imag) { return Z(real, imag); }                               \
  __ROCPROF_BOTH T hipCreal##f(Z z) { return z.x; }                                                 \
  __ROCPROF_BOTH T hipCimag##f(Z z) { return z.y; }                                                 \
  __ROCPROF_BOTH Z hipConj##f(Z z) { return Z(z.x, -z.y); }                                         \
  __ROCPROF_BOTH T hipCsqabs##f(Z z) { return z.x * z.x + z.y * z.y; }                              \
  __ROCPROF_BOTH T hipCabs##f(Z z) { return sqrt##f(hipCsqabs##f(z)); }                             \
  __ROCPROF_BOTH Z hipCadd##f(Z a, Z b) { return a + b; }                                           \
  __ROCPROF_BOTH Z hipCsub##f(Z a, Z b) { return a - b; }                                           \
  __ROCPROF_BOTH Z hipCmul##f(Z a, Z b) { return Z(a.x * b.x - a.y * b.y, a.y * b.x + a.x * b.y); } \
  __ROCPROF_BOTH Z hipCdiv##f(Z a, Z b) { return hipCmul##f(a, hipConj##f(b)) / hipCsqabs##f(b); }  \
  __ROCPROF_BOTH Z hipCfma##f(Z a, Z b, Z c) { return hipCmul##f(a, b) + c; }

__ROCPROF_COMPLEX(hipFloatComplex, float, f)
__ROCPROF_COMPLEX(hipDoubleComplex, double, )

__ROCPROF_BOTH hipComplex make_hipComplex(float real, float imag) { return hipComplex(real, imag); }
__ROCPROF_BOTH hipFloatComplex hipComplexDoubleToFloat(hipDoubleComplex z) { return hipFloatComplex(z); }
__ROCPROF_BOTH hipDoubleComplex hipComplexFloatToDouble(hipFloatComplex z) { return hipDoubleComplex(z); }
