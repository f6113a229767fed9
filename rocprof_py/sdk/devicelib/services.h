// What the compiler and the headers call for printf and C++'s run-time checks.
#pragma once

#include <rocprof/qualifiers.h>

namespace __rocprof {

// rocprof_py/runtime/hsa/printf.py prepares and reads this.
struct PrintfBuffer {
  unsigned used;
  unsigned capacity;
  char records[];
};

constexpr int PRINTF_BUFFER_ARGUMENT = 72 / 8;

}  // namespace __rocprof

// Room for one record, or null when the buffer is full. The first record that does not fit leaves its
// offset past the end, which tells the runtime that output was lost.
extern "C" __device__ __attribute__((address_space(1))) char* __printf_alloc(unsigned bytes) {
  using namespace __rocprof;
  using Hidden = const __attribute__((address_space(4))) unsigned long*;
  auto* buffer = (PrintfBuffer*)((Hidden)__builtin_amdgcn_implicitarg_ptr())[PRINTF_BUFFER_ARGUMENT];
  const int scope = __HIP_MEMORY_SCOPE_AGENT;
  if (__hip_atomic_load(&buffer->used, __ATOMIC_RELAXED, scope) > buffer->capacity) return nullptr;
  const unsigned offset = __hip_atomic_fetch_add(&buffer->used, bytes, __ATOMIC_RELAXED, scope);
  if (offset + bytes > buffer->capacity) return nullptr;
  return (__attribute__((address_space(1))) char*)(buffer->records + offset);
}

extern "C" __device__ void __cxa_pure_virtual() { __builtin_trap(); }
extern "C" __device__ void __cxa_deleted_virtual() { __builtin_trap(); }

// The LDS through which OpenCL's work-group functions combine their waves.
extern "C" __device__ __attribute__((address_space(3))) unsigned long* __rocprof_wave_slots() {
  __shared__ unsigned long slots[16];
  return (__attribute__((address_space(3))) unsigned long*)slots;
}
