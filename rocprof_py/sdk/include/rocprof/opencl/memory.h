// Atomics, and vector loads and stores.
#pragma once

typedef enum {
  memory_order_relaxed = __ATOMIC_RELAXED,
  memory_order_acquire = __ATOMIC_ACQUIRE,
  memory_order_release = __ATOMIC_RELEASE,
  memory_order_acq_rel = __ATOMIC_ACQ_REL,
  memory_order_seq_cst = __ATOMIC_SEQ_CST
} memory_order;

typedef enum {
  memory_scope_work_item = __OPENCL_MEMORY_SCOPE_WORK_ITEM,
  memory_scope_sub_group = __OPENCL_MEMORY_SCOPE_SUB_GROUP,
  memory_scope_work_group = __OPENCL_MEMORY_SCOPE_WORK_GROUP,
  memory_scope_device = __OPENCL_MEMORY_SCOPE_DEVICE,
  memory_scope_all_svm_devices = __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES
} memory_scope;

// OpenCL 1's atomics work on plain integers. Its extensions spell them atom_.
#define __CL_OLD_ATOMIC(T, space, prefix, name, builtin)                                           \
  __CL T prefix##name(volatile space T* p, T value) {                                              \
    return __scoped_atomic_##builtin((space T*)p, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); \
  }

#define __CL_OLD_ATOMICS_IN(T, space, prefix)                                                           \
  __CL_OLD_ATOMIC(T, space, prefix, add, fetch_add) __CL_OLD_ATOMIC(T, space, prefix, sub, fetch_sub)   \
  __CL_OLD_ATOMIC(T, space, prefix, min, fetch_min) __CL_OLD_ATOMIC(T, space, prefix, max, fetch_max)   \
  __CL_OLD_ATOMIC(T, space, prefix, and, fetch_and) __CL_OLD_ATOMIC(T, space, prefix, or, fetch_or)     \
  __CL_OLD_ATOMIC(T, space, prefix, xor, fetch_xor) __CL_OLD_ATOMIC(T, space, prefix, xchg, exchange_n) \
  __CL T prefix##inc(volatile space T* p) { return prefix##add(p, (T)1); }                              \
  __CL T prefix##dec(volatile space T* p) { return prefix##sub(p, (T)1); }                              \
  __CL T prefix##cmpxchg(volatile space T* p, T expected, T value) {                                    \
    __scoped_atomic_compare_exchange_n((space T*)p, &expected, value, false, __ATOMIC_RELAXED,          \
                                       __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);                        \
    return expected;                                                                                    \
  }

#define __CL_OLD_ATOMICS(T, prefix) \
  __CL_OLD_ATOMICS_IN(T, __global, prefix) __CL_OLD_ATOMICS_IN(T, __local, prefix)
__CL_OLD_ATOMICS(int, atomic_)
__CL_OLD_ATOMICS(uint, atomic_)
__CL_OLD_ATOMICS(int, atom_)
__CL_OLD_ATOMICS(uint, atom_)
__CL_OLD_ATOMICS(long, atom_)
__CL_OLD_ATOMICS(ulong, atom_)

#define __CL_EXCHANGE_FLOAT(space)                                                   \
  __CL float atomic_xchg(volatile space float* p, float value) {                     \
    return __CL_AS(atomic_xchg((volatile space int*)p, __CL_AS(value, int)), float); \
  }
__CL_EXCHANGE_FLOAT(__global)
__CL_EXCHANGE_FLOAT(__local)

// OpenCL 2's have types of their own, and a scope that may be left out.
#define __CL_SCOPE(ignored, scope, ...) scope
#define __CL_WITH_SCOPE(order, ...) order, __CL_SCOPE(__VA_OPT__(, ) __VA_ARGS__, memory_scope_device, )
#define ATOMIC_VAR_INIT(value) (value)
#define atomic_init __opencl_atomic_init
#define atomic_load_explicit(p, ...) __opencl_atomic_load(p, __CL_WITH_SCOPE(__VA_ARGS__))
#define atomic_load(p) atomic_load_explicit(p, memory_order_seq_cst)
#define atomic_store_explicit(p, x, ...) __opencl_atomic_store(p, x, __CL_WITH_SCOPE(__VA_ARGS__))
#define atomic_store(p, x) atomic_store_explicit(p, x, memory_order_seq_cst)
#define atomic_exchange_explicit(p, x, ...) __opencl_atomic_exchange(p, x, __CL_WITH_SCOPE(__VA_ARGS__))
#define atomic_exchange(p, x) atomic_exchange_explicit(p, x, memory_order_seq_cst)
#define atomic_fetch_add_explicit(p, x, ...) __opencl_atomic_fetch_add(p, x, __CL_WITH_SCOPE(__VA_ARGS__))
#define atomic_fetch_add(p, x) atomic_fetch_add_explicit(p, x, memory_order_seq_cst)
#define atomic_fetch_sub_explicit(p, x, ...) __opencl_atomic_fetch_sub(p, x, __CL_WITH_SCOPE(__VA_ARGS__))
#define atomic_fetch_sub(p, x) atomic_fetch_sub_explicit(p, x, memory_order_seq_cst)
#define atomic_fetch_and_explicit(p, x, ...) __opencl_atomic_fetch_and(p, x, __CL_WITH_SCOPE(__VA_ARGS__))
#define atomic_fetch_and(p, x) atomic_fetch_and_explicit(p, x, memory_order_seq_cst)
#define atomic_fetch_or_explicit(p, x, ...) __opencl_atomic_fetch_or(p, x, __CL_WITH_SCOPE(__VA_ARGS__))
#define atomic_fetch_or(p, x) atomic_fetch_or_explicit(p, x, memory_order_seq_cst)
#define atomic_fetch_xor_explicit(p, x, ...) __opencl_atomic_fetch_xor(p, x, __CL_WITH_SCOPE(__VA_ARGS__))
#define atomic_fetch_xor(p, x) atomic_fetch_xor_explicit(p, x, memory_order_seq_cst)
#define atomic_fetch_min_explicit(p, x, ...) __opencl_atomic_fetch_min(p, x, __CL_WITH_SCOPE(__VA_ARGS__))
#define atomic_fetch_min(p, x) atomic_fetch_min_explicit(p, x, memory_order_seq_cst)
#define atomic_fetch_max_explicit(p, x, ...) __opencl_atomic_fetch_max(p, x, __CL_WITH_SCOPE(__VA_ARGS__))
#define atomic_fetch_max(p, x) atomic_fetch_max_explicit(p, x, memory_order_seq_cst)
#define atomic_compare_exchange_strong_explicit(p, expected, x, order, ...) \
  __opencl_atomic_compare_exchange_strong(p, expected, x, order, __CL_WITH_SCOPE(__VA_ARGS__))
#define atomic_compare_exchange_strong(p, expected, x) \
  atomic_compare_exchange_strong_explicit(p, expected, x, memory_order_seq_cst, memory_order_seq_cst)
#define atomic_compare_exchange_weak_explicit(p, expected, x, order, ...) \
  __opencl_atomic_compare_exchange_weak(p, expected, x, order, __CL_WITH_SCOPE(__VA_ARGS__))
#define atomic_compare_exchange_weak(p, expected, x) \
  atomic_compare_exchange_weak_explicit(p, expected, x, memory_order_seq_cst, memory_order_seq_cst)

// Macros serve every element type and address space at once.
#define __CL_VLOAD(N, offset, p)                                                     \
  ({                                                                                 \
    const __auto_type __from = (p) + N * (size_t)(offset);                           \
    __typeof__(__cl_value(*__from)) __attribute__((ext_vector_type(N))) __vector;    \
    _Pragma("unroll") for (int __i = 0; __i < N; ++__i) __vector[__i] = __from[__i]; \
    __vector;                                                                        \
  })
#define __CL_VSTORE(N, vector, offset, p)                                                   \
  ({                                                                                        \
    const __auto_type __vector_to_store = (vector);                                         \
    const __auto_type __to = (p) + N * (size_t)(offset);                                    \
    _Pragma("unroll") for (int __i = 0; __i < N; ++__i) __to[__i] = __vector_to_store[__i]; \
  })

// Its result has the type of its argument, without qualifiers or an address space.
#define __CL_VALUE(T, ...) __CL T __cl_value(T x) { return x; }
__CL_TYPES(__CL_VALUE, )

#define vload2(...) __CL_VLOAD(2, __VA_ARGS__)
#define vstore2(...) __CL_VSTORE(2, __VA_ARGS__)
#define vload3(...) __CL_VLOAD(3, __VA_ARGS__)
#define vstore3(...) __CL_VSTORE(3, __VA_ARGS__)
#define vload4(...) __CL_VLOAD(4, __VA_ARGS__)
#define vstore4(...) __CL_VSTORE(4, __VA_ARGS__)
#define vload8(...) __CL_VLOAD(8, __VA_ARGS__)
#define vstore8(...) __CL_VSTORE(8, __VA_ARGS__)
#define vload16(...) __CL_VLOAD(16, __VA_ARGS__)
#define vstore16(...) __CL_VSTORE(16, __VA_ARGS__)
#define vload_half(offset, p) ((float)(p)[offset])
#define vstore_half(x, offset, p) ((void)((p)[offset] = (half)(x)))
