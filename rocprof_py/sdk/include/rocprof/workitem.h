// Where a work-item is in its grid, and how the work-items of a workgroup wait for each other.
#pragma once

#include <rocprof/dim3.h>
#include <rocprof/qualifiers.h>
#include <rocprof/vector_types.h>

namespace __rocprof {

// The hidden kernel arguments of code objects v5 and later begin with the grid's workgroup counts.
__ROCPROF_DEVICE unsigned workgroup_count(int axis) {
  return ((const __attribute__((address_space(4))) unsigned*)__builtin_amdgcn_implicitarg_ptr())[axis];
}

}  // namespace __rocprof

#define __ROCPROF_COORDINATES(name, get_x, get_y, get_z)               \
  struct __rocprof_##name {                                            \
    static __ROCPROF_DEVICE unsigned __x() { return get_x; }           \
    static __ROCPROF_DEVICE unsigned __y() { return get_y; }           \
    static __ROCPROF_DEVICE unsigned __z() { return get_z; }           \
    __declspec(property(get = __x)) unsigned x;                        \
    __declspec(property(get = __y)) unsigned y;                        \
    __declspec(property(get = __z)) unsigned z;                        \
    __ROCPROF_DEVICE operator dim3() const { return dim3(x, y, z); }   \
    __ROCPROF_DEVICE operator uint3() const { return uint3(x, y, z); } \
  };                                                                   \
  extern const __device__ __attribute__((weak)) __rocprof_##name name;

__ROCPROF_COORDINATES(threadIdx, __builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(),
                      __builtin_amdgcn_workitem_id_z())
__ROCPROF_COORDINATES(blockIdx, __builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
                      __builtin_amdgcn_workgroup_id_z())
__ROCPROF_COORDINATES(blockDim, __builtin_amdgcn_workgroup_size_x(), __builtin_amdgcn_workgroup_size_y(),
                      __builtin_amdgcn_workgroup_size_z())
__ROCPROF_COORDINATES(gridDim, __rocprof::workgroup_count(0), __rocprof::workgroup_count(1),
                      __rocprof::workgroup_count(2))

#define hipThreadIdx_x (threadIdx.x)
#define hipThreadIdx_y (threadIdx.y)
#define hipThreadIdx_z (threadIdx.z)
#define hipBlockIdx_x (blockIdx.x)
#define hipBlockIdx_y (blockIdx.y)
#define hipBlockIdx_z (blockIdx.z)
#define hipBlockDim_x (blockDim.x)
#define hipBlockDim_y (blockDim.y)
#define hipBlockDim_z (blockDim.z)
#define hipGridDim_x (gridDim.x)
#define hipGridDim_y (gridDim.y)
#define hipGridDim_z (gridDim.z)
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

__ROCPROF_DEVICE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__ROCPROF_DEVICE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__ROCPROF_DEVICE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

__ROCPROF_DEVICE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

namespace __rocprof {

__ROCPROF_DEVICE unsigned rank_in_workgroup() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

__ROCPROF_DEVICE unsigned workgroup_size() { return blockDim.x * blockDim.y * blockDim.z; }

// Waits for every work-item of a cooperative launch. The last workgroup to arrive clears the count and
// opens the next round, so the state is clean for the next launch too.
__ROCPROF_DEVICE void sync_grid() {
  static __device__ unsigned arrived, round;
  __threadfence();
  __syncthreads();
  if (rank_in_workgroup() == 0) {
    const int scope = __HIP_MEMORY_SCOPE_AGENT;
    unsigned mine = __hip_atomic_load(&round, __ATOMIC_ACQUIRE, scope);
    unsigned before = __hip_atomic_fetch_add(&arrived, 1u, __ATOMIC_ACQ_REL, scope);
    if (before + 1 == gridDim.x * gridDim.y * gridDim.z) {
      __hip_atomic_store(&arrived, 0u, __ATOMIC_RELAXED, scope);
      __hip_atomic_fetch_add(&round, 1u, __ATOMIC_RELEASE, scope);
    }
    while (__hip_atomic_load(&round, __ATOMIC_ACQUIRE, scope) == mine) __builtin_amdgcn_s_sleep(1);
  }
  __syncthreads();
}

}  // namespace __rocprof

__ROCPROF_DEVICE int __syncthreads_count(int predicate) {
  __shared__ int count;
  if (__rocprof::rank_in_workgroup() == 0) count = 0;
  __syncthreads();
  if (predicate) __hip_atomic_fetch_add(&count, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  int result = count;
  __syncthreads();
  return result;
}

__ROCPROF_DEVICE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
__ROCPROF_DEVICE int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

__ROCPROF_DEVICE long long clock64() { return __builtin_amdgcn_s_memtime(); }
__ROCPROF_DEVICE long long clock() { return clock64(); }
__ROCPROF_DEVICE long long __clock64() { return clock64(); }
__ROCPROF_DEVICE long long __clock() { return clock64(); }
__ROCPROF_DEVICE long long wall_clock64() { return __builtin_amdgcn_s_memrealtime(); }

// The shader engine and the CU, from the HW_ID register, and above them the die from XCC_ID.
__ROCPROF_DEVICE unsigned __smid() {
  const unsigned hw_id = __builtin_amdgcn_s_getreg(31 << 11 | 4);
#ifdef __gfx942__
  const unsigned engine = __builtin_amdgcn_s_getreg(3 << 11 | 20) << 2 | (hw_id >> 13 & 3);
#else
  const unsigned engine = hw_id >> 13 & 7;
#endif
  return engine << 4 | (hw_id >> 8 & 15);
}
