// Device malloc and free, without a lock.
//
// What the runtime must set (rocprof_py/runtime/hsa/heap.py does): the hidden argument `hidden_heap_v1` points to
// zeroed device memory that holds one `Heap`, the same for all of a device's kernels. Its `memory` and `bytes`
// say where the blocks are, and may be changed for as long as `used` is zero: for
// hipLimitMallocHeapSize, call `heap.resize`.
//
// Blocks are cut from the front. A freed block goes on a list for its size, or back if it is the last that was cut.
// Other neighbours do not merge, so a request can fail although smaller freed blocks add up to it.
#pragma once

#include <rocprof/qualifiers.h>

namespace __rocprof {

// Sizes and places are in units of this header, which comes before each block.
struct alignas(16) BlockHeader {
  unsigned units;
  unsigned next;  // On a list.
};

// Eight classes of size for each power of two. The class of a block is the largest that it can serve.
__device__ inline unsigned class_step(unsigned units) { return units < 16 ? 0 : 28 - __builtin_clz(units); }
__device__ inline unsigned size_class(unsigned units) { return 8 * class_step(units) + (units >> class_step(units)); }

struct Heap {
  static constexpr unsigned CLASSES = 240, MOST_UNITS = 0xF0000000;

  char of_rocm[128 << 10];  // Where ROCm's own device library keeps its heap, in kernels that hipcc built.
  BlockHeader* memory;
  unsigned long bytes;
  unsigned long used;            // Units.
  unsigned long freed[CLASSES];  // The first block's place below, and above a count of pushes, against the ABA problem.

  // A block's place is that of its content, and so never zero.
  __device__ BlockHeader& header(unsigned place) { return memory[place - 1]; }

  // These two return zero if they have no block of so many units.
  __device__ unsigned cut(unsigned units) {
    const unsigned long capacity = bytes / sizeof(BlockHeader) < MOST_UNITS ? bytes / sizeof(BlockHeader) : MOST_UNITS;
    for (unsigned long begin = load(&used); begin + 1 + units <= capacity;) {
      if (!replace(&used, &begin, begin + 1 + units)) continue;
      header(begin + 1).units = units;
      return begin + 1;
    }
    return 0;
  }

  __device__ unsigned take_freed(unsigned list, unsigned units) {
    unsigned long top = load(freed + list);
    while (const unsigned place = top) {
      if (header(place).units < units) break;
      if (replace(freed + list, &top, top - place + header(place).next)) return place;
    }
    return 0;
  }

  __device__ void give_back(unsigned place) {
    unsigned long end = place + header(place).units;
    if (replace(&used, &end, place - 1)) return;
    unsigned long* list = freed + size_class(header(place).units);
    unsigned long top = load(list);
    do header(place).next = top;
    while (!replace(list, &top, ((top >> 32) + 1) << 32 | place));
  }

  static __device__ unsigned long load(unsigned long* where) {
    return __hip_atomic_load(where, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT);
  }

  static __device__ bool replace(unsigned long* where, unsigned long* expected, unsigned long value) {
    return __hip_atomic_compare_exchange_strong(where, expected, value, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE,
                                                __HIP_MEMORY_SCOPE_AGENT);
  }
};

__device__ inline Heap& device_heap() {
  constexpr int HEAP_ARGUMENT = 96 / 8;
  using Hidden = const __attribute__((address_space(4))) unsigned long*;
  return *(Heap*)((Hidden)__builtin_amdgcn_implicitarg_ptr())[HEAP_ARGUMENT];
}

}  // namespace __rocprof

extern "C" __device__ void* __rocprof_malloc(unsigned long bytes) {
  using namespace __rocprof;
  Heap& heap = device_heap();
  if (bytes == 0 || bytes > heap.bytes || bytes > Heap::MOST_UNITS * sizeof(BlockHeader)) return nullptr;
  const unsigned units = (bytes + sizeof(BlockHeader) - 1) / sizeof(BlockHeader);
  const unsigned rounded = (((units - 1) >> class_step(units)) + 1) << class_step(units);
  unsigned place = heap.take_freed(size_class(rounded), units);
  if (!place) place = heap.cut(rounded);
  // The heap is nearly full, so anything that is large enough will do.
  if (!place) place = heap.cut(units);
  for (unsigned list = size_class(units); !place && list < Heap::CLASSES; list++) place = heap.take_freed(list, units);
  return place ? heap.memory + place : nullptr;
}

extern "C" __device__ void __rocprof_free(void* block) {
  using namespace __rocprof;
  if (block) device_heap().give_back((BlockHeader*)block - device_heap().memory);
}
