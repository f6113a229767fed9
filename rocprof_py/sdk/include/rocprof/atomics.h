// Atomic read-modify-write functions. Each is relaxed, and returns the value that it found.
#pragma once

#include <rocprof/traits.h>

#define __ROCPROF_ATOMIC(name, builtin, scope)                                       \
  template <class T> __ROCPROF_DEVICE T name(T* address, __rocprof::same<T> value) { \
    return builtin(address, value, __ATOMIC_RELAXED, scope);                         \
  }

#define __ROCPROF_ATOMICS(suffix, scope, scope_name)                                                        \
  __ROCPROF_ATOMIC(atomicAdd##suffix, __hip_atomic_fetch_add, scope)                                        \
  __ROCPROF_ATOMIC(atomicSub##suffix, __hip_atomic_fetch_sub, scope)                                        \
  __ROCPROF_ATOMIC(atomicMin##suffix, __hip_atomic_fetch_min, scope)                                        \
  __ROCPROF_ATOMIC(atomicMax##suffix, __hip_atomic_fetch_max, scope)                                        \
  __ROCPROF_ATOMIC(atomicAnd##suffix, __hip_atomic_fetch_and, scope)                                        \
  __ROCPROF_ATOMIC(atomicOr##suffix, __hip_atomic_fetch_or, scope)                                          \
  __ROCPROF_ATOMIC(atomicXor##suffix, __hip_atomic_fetch_xor, scope)                                        \
  __ROCPROF_ATOMIC(atomicExch##suffix, __hip_atomic_exchange, scope)                                        \
  template <class T>                                                                                        \
  __ROCPROF_DEVICE T atomicCAS##suffix(T* address, __rocprof::same<T> expected, __rocprof::same<T> value) { \
    __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,     \
        scope);                                                                                             \
    return expected;                                                                                        \
  }                                                                                                         \
  __ROCPROF_DEVICE unsigned atomicInc##suffix(unsigned* address, unsigned limit) {                          \
    return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, scope_name);                     \
  }                                                                                                         \
  __ROCPROF_DEVICE unsigned atomicDec##suffix(unsigned* address, unsigned limit) {                          \
    return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, scope_name);                     \
  }

__ROCPROF_ATOMICS(, __HIP_MEMORY_SCOPE_AGENT, "agent")
__ROCPROF_ATOMICS(_system, __HIP_MEMORY_SCOPE_SYSTEM, "")
__ROCPROF_ATOMICS(_block, __HIP_MEMORY_SCOPE_WORKGROUP, "workgroup")

// The unsafe forms are the hardware's floating-point instructions. The safe ones are compare-and-swap
// loops, even under -munsafe-fp-atomics.
#define __ROCPROF_FLOAT_ATOMIC(name, builtin)                                                      \
  template <class T> __ROCPROF_DEVICE T unsafeAtomic##name(T* address, __rocprof::same<T> value) { \
    [[clang::atomic(no_remote_memory, no_fine_grained_memory, ignore_denormal_mode)]] {            \
      return builtin(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);                  \
    }                                                                                              \
  }                                                                                                \
  template <class T> __ROCPROF_DEVICE T safeAtomic##name(T* address, __rocprof::same<T> value) {   \
    [[clang::atomic(remote_memory, fine_grained_memory, no_ignore_denormal_mode)]] {               \
      return builtin(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);                  \
    }                                                                                              \
  }

__ROCPROF_FLOAT_ATOMIC(Add, __hip_atomic_fetch_add)
__ROCPROF_FLOAT_ATOMIC(Min, __hip_atomic_fetch_min)
__ROCPROF_FLOAT_ATOMIC(Max, __hip_atomic_fetch_max)

#ifndef __AMDGCN_UNSAFE_FP_ATOMICS__
#define __ROCPROF_SAFE_BY_DEFAULT(T)                                                           \
  __ROCPROF_DEVICE T atomicAdd(T* address, T value) { return safeAtomicAdd(address, value); }  \
  __ROCPROF_DEVICE T atomicSub(T* address, T value) { return safeAtomicAdd(address, -value); } \
  __ROCPROF_DEVICE T atomicMin(T* address, T value) { return safeAtomicMin(address, value); }  \
  __ROCPROF_DEVICE T atomicMax(T* address, T value) { return safeAtomicMax(address, value); }
__ROCPROF_SAFE_BY_DEFAULT(float)
__ROCPROF_SAFE_BY_DEFAULT(double)
#endif

__ROCPROF_DEVICE void atomicAddNoRet(float* address, float value) { unsafeAtomicAdd(address, value); }
