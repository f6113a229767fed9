// What the compiler and the headers call for printf, malloc and C++'s run-time checks.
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

// The device heap is a bump allocator with a list of freed blocks for each power of two.
struct Heap {
  static constexpr unsigned BYTES = 8 << 20;  // HIP's default for hipLimitMallocHeapSize
  static constexpr unsigned HEADER = 16;

  // A block's offset below, and a count above that changes with each push, against the ABA problem.
  unsigned long freed[32];
  unsigned long used;
  alignas(16) char memory[BYTES];

  struct Header {
    unsigned size_class, next;
  };
  __device__ Header& header(unsigned offset) { return *(Header*)(memory + offset - HEADER); }
};

__device__ __attribute__((weak)) Heap heap;

__device__ inline bool replace(unsigned long* where, unsigned long* expected, unsigned long value) {
  return __hip_atomic_compare_exchange_strong(where, expected, value, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE,
                                              __HIP_MEMORY_SCOPE_AGENT);
}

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

extern "C" __device__ void* __rocprof_malloc(unsigned long bytes) {
  using namespace __rocprof;
  if (bytes == 0 || bytes > Heap::BYTES) return nullptr;
  const unsigned size_class = 32 - __builtin_clz((bytes - 1) | 15);
  unsigned long* list = &heap.freed[size_class];
  unsigned long top = __hip_atomic_load(list, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT);
  while (const unsigned offset = top) {
    if (replace(list, &top, top - offset + heap.header(offset).next)) return heap.memory + offset;
  }
  const unsigned long size = Heap::HEADER + (1ul << size_class);
  const unsigned long begin = __hip_atomic_fetch_add(&heap.used, size, __ATOMIC_RELAXED,
      __HIP_MEMORY_SCOPE_AGENT);
  if (begin + size > Heap::BYTES) return nullptr;
  heap.header(begin + Heap::HEADER).size_class = size_class;
  return heap.memory + begin + Heap::HEADER;
}

extern "C" __device__ void __rocprof_free(void* block) {
  using namespace __rocprof;
  if (!block) return;
  const unsigned offset = (char*)block - heap.memory;
  unsigned long* list = &heap.freed[heap.header(offset).size_class];
  unsigned long top = __hip_atomic_load(list, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT);
  do heap.header(offset).next = top;
  while (!replace(list, &top, ((top >> 32) + 1) << 32 | offset));
}

extern "C" __device__ void __cxa_pure_virtual() { __builtin_trap(); }
extern "C" __device__ void __cxa_deleted_virtual() { __builtin_trap(); }

// The LDS through which OpenCL's work-group functions combine their waves.
extern "C" __device__ __attribute__((address_space(3))) unsigned long* __rocprof_wave_slots() {
  __shared__ unsigned long slots[16];
  return (__attribute__((address_space(3))) unsigned long*)slots;
}
