// What kernels translated from Python are written in: arrays, tuples, and arithmetic by Python's rules.
#pragma once

#include <rocprof/complex.h>
#include <rocprof/fp8.h>
#ifdef __ROCPROF_CHECK
#include <rocprof/bounds.h>
#endif

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;
typedef __rocprof::Complex<float> c64;
typedef __rocprof::Complex<double> c128;

#define PY_INLINE __ROCPROF_DEVICE

namespace py {

template <class... Items> struct Tuple {};
template <class First, class... Rest> struct Tuple<First, Rest...> {
  First first;
  Tuple<Rest...> rest;
};

PY_INLINE Tuple<> tuple() { return {}; }
template <class First, class... Rest> PY_INLINE Tuple<First, Rest...> tuple(First first, Rest... rest) {
  return {first, tuple(rest...)};
}

template <int Position, class... Items> PY_INLINE auto get(const Tuple<Items...>& items) {
  if constexpr (Position == 0) return items.first;
  else return get<Position - 1>(items.rest);
}

// Counts a negative index from the end.
template <class I> PY_INLINE i64 wrap(I index, i64 length) { return index < 0 ? index + length : index; }

template <class T, class... Rest> PY_INLINE T choose(i64 index, T first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) return first;
  else return index == 0 ? first : choose(index - 1, rest...);
}

// An element of a structured array.
template <int Size, int Alignment> struct alignas(Alignment) Record { char bytes[Size]; };

template <class T> struct __attribute__((packed)) Unaligned { T value; };

template <class T> struct Optional {
  T value;
  bool present;
};

template <class T, int N> struct alignas(N == 3 ? sizeof(T) : N * sizeof(T) > 16 ? 16 : N * sizeof(T)) Vector {
  T at[N];
};

struct bfloat16 {
  u16 bits;

  PY_INLINE f32 widen() const { return __rocprof::bit_cast<f32>(u32(bits) << 16); }

  static PY_INLINE bfloat16 nearest(f32 x) {
    const u32 wide = __rocprof::bit_cast<u32>(x);
    return {u16(x != x ? wide >> 16 | 0x40 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16)};
  }

  // Cut to a float whose last bit is set if anything was lost, so that it is not rounded twice.
  static PY_INLINE bfloat16 nearest(f64 x) {
    const f32 cut = __double2float_rz(x);
    return nearest(__rocprof::bit_cast<f32>(__rocprof::bit_cast<u32>(cut) | (cut != x)));
  }
};

// `direction` is 1 for up, -1 for down, 0 for toward zero, and otherwise to nearest.
template <class T> PY_INLINE bfloat16 to_bfloat16(T x, int direction = 2) {
  f32 cut = x;
  bool lost = false;
  if constexpr (__is_integral(T)) {
    cut = __rocprof::redirect<int, __int128>(cut, x, 0);
    lost = __int128(cut) != x;
  }
  const u32 wide = __rocprof::bit_cast<u32>(cut) | lost;
  if (direction == 2 || x != x) return bfloat16::nearest(__rocprof::bit_cast<f32>(wide));
  return {u16((wide >> 16) + ((wide & 0xffff) && direction == (x < 0 ? -1 : 1)))};
}

// As in ml_dtypes, a number that is too large does not saturate.
template <__hip_fp8_interpretation_t Kind> struct Float8 {
  u8 bits;

  PY_INLINE f32 widen() const { return __rocprof::Fp8Format(Kind).unpack<0>(bits); }
  template <class T> static PY_INLINE Float8 nearest(T x) {
    return {u8(__rocprof::Fp8Format(Kind).pack(x, x, false))};
  }
};
typedef Float8<__HIP_E4M3> float8_e4m3fn;
typedef Float8<__HIP_E5M2> float8_e5m2;
typedef Float8<__HIP_E4M3_FNUZ> float8_e4m3fnuz;
typedef Float8<__HIP_E5M2_FNUZ> float8_e5m2fnuz;

// With `saturate`, an infinity too becomes the largest number, as in CUDA.
template <class T> PY_INLINE u8 float8_bits(T x, bool saturate, int kind) {
  if (saturate && isinf(x)) x = copysign(T(0x1p127), x);
  return __rocprof::Fp8Format(__hip_fp8_interpretation_t(kind)).pack(x, x, saturate);
}

// The magnitude as a power of two. `rounding` is CUDA's: 0 to nearest, 2 up, and otherwise down.
PY_INLINE u8 exponent_bits(f64 x, bool saturate, int rounding) {
  int exponent;
  const f64 fraction = frexp(fmin(fmax(fabs(x), 0x1p-127), 0x1p128), &exponent);
  const int bits = exponent + 126 + (rounding == 2 ? fraction > 0.5 : rounding == 0 && fraction >= 0.75);
  return x != x ? 255 : min(bits, 255 - saturate);
}

struct float8_e8m0fnu {
  u8 bits;

  PY_INLINE f32 widen() const { return bits == 255 ? NAN : ldexpf(1, bits - 127); }
  static PY_INLINE float8_e8m0fnu nearest(f64 x) { return {x > 0 ? exponent_bits(x, false, 0) : u8(255)}; }
};

PY_INLINE i16 half_bits(f32 x) { return __rocprof::bit_cast<i16>(f16(x)); }
PY_INLINE f32 half_from_bits(i16 bits) { return __rocprof::bit_cast<f16>(bits); }

constexpr i64 NAT = -0x7fffffffffffffffL - 1;  // NumPy's "not a time"

PY_INLINE i64 time_scale(i64 time, i64 factor) { return time == NAT ? NAT : time * factor; }

template <class T> PY_INLINE volatile T* uncached(T* address) { return address; }

template <class T> PY_INLINE T* in_global_memory(u64 address) {
  return (T*)(__attribute__((address_space(1))) T*)address;
}

// Leaves the host the number of the first exception and its work-item, and ends the wave.
[[noreturn]] PY_INLINE void raise(int* record, int exception) {
  if (atomicCAS(record, 0, exception) == 0) {
    record[1] = threadIdx.x, record[2] = threadIdx.y, record[3] = threadIdx.z;
    record[4] = blockIdx.x, record[5] = blockIdx.y, record[6] = blockIdx.z;
  }
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_endpgm();
}

template <int N> struct Index { i64 at[N]; };

// Layout is 'C' or 'F' for a contiguous array, whose strides need not be read, and otherwise 'A'.
template <class T, int N, char Layout> struct Array {
  T* data;
  i64 shape[N];
  i64 strides[N];  // in bytes

  PY_INLINE i64 length(int axis) const {
    __builtin_assume(shape[axis] >= 0);
    return shape[axis];
  }

  PY_INLINE i64 size() const {
    i64 count = 1;
    for (int axis = 0; axis < N; ++axis) count *= length(axis);
    return count;
  }

  PY_INLINE T& operator[](const Index<N>& index) const {
    i64 offset = 0;
    for (int step = 0; step < N; ++step) {
      const int axis = Layout == 'F' ? N - 1 - step : step;
#ifdef __ROCPROF_CHECK
      if (__builtin_amdgcn_is_shared(data) && u64(index.at[axis]) >= u64(shape[axis])) __ubsan_handle_out_of_bounds_minimal();
#endif
      offset = Layout == 'A' ? offset + index.at[axis] * strides[axis]
          : offset * shape[axis] + index.at[axis];
    }
    return Layout == 'A' ? *(T*)((char*)data + offset) : data[offset];
  }

  template <class... I> PY_INLINE T& operator()(I... indices) const {
    int axis = 0;
    return (*this)[Index<N>{{wrap(indices, shape[axis++])...}}];
  }

  // The element that NumPy's broadcasting pairs with an index of a larger array.
  template <int M> PY_INLINE T& broadcast(const Index<M>& outer) const {
    Index<N> index;
    for (int axis = 0; axis < N; ++axis) index.at[axis] = shape[axis] == 1 ? 0 : outer.at[M - N + axis];
    return (*this)[index];
  }

  template <int Axis = 0, class Visit> PY_INLINE void each(Visit visit, Index<N> index = {}) const {
    if constexpr (Axis == N) visit(index);
    else for (; index.at[Axis] < shape[Axis]; ++index.at[Axis]) each<Axis + 1>(visit, index);
  }

  // Mirrors an index on each axis where counting up would overwrite a shifted source before it is read.
  PY_INLINE Index<N> ahead_of(const void* source, Index<N> index) const {
    for (int axis = 0; axis < N; ++axis) {
      if ((data > source) == (stride(axis) > 0)) index.at[axis] = shape[axis] - 1 - index.at[axis];
    }
    return index;
  }

  template <char Other, class U = T> PY_INLINE Array<U, N, Other> as(i64 offset = 0) const {
    Array<U, N, Other> view{(U*)((char*)data + offset)};
    for (int axis = 0; axis < N; ++axis) view.shape[axis] = shape[axis], view.strides[axis] = strides[axis];
    return view;
  }

  template <char Other> PY_INLINE Array<T, N, Other> transposed() const {
    Array<T, N, Other> view{data};
    for (int axis = 0; axis < N; ++axis) {
      view.shape[axis] = shape[N - 1 - axis], view.strides[axis] = strides[N - 1 - axis];
    }
    return view;
  }

  // The same bytes as another type, with the last axis stretched to fit.
  template <class U> PY_INLINE Array<U, N, Layout> reinterpreted() const {
    Array<U, N, Layout> view = as<Layout, U>();
    if (sizeof(U) != sizeof(T)) {
      view.shape[N - 1] = shape[N - 1] * sizeof(T) / sizeof(U);
      view.strides[N - 1] = sizeof(U);
    }
    return view;
  }

  // A negative length stands for the one that fits. Lengths that do not fit the array stop the kernel.
  template <class... Lengths> PY_INLINE Array<T, sizeof...(Lengths), 'C'> reshaped(Lengths... lengths) const {
    const i64 known = ((lengths < 0 ? 1 : lengths) * ...), open = ((lengths < 0) + ... + 0);
    const i64 rest = open && known ? u64(size()) / known : 1;
    if (open > 1 || (open && !known) || known * rest != size()) __builtin_trap();
    Array<T, sizeof...(Lengths), 'C'> view{data, {(lengths < 0 ? rest : lengths)...}};
    i64 stride = sizeof(T);
    for (int axis = sizeof...(Lengths); axis--; stride *= view.shape[axis]) view.strides[axis] = stride;
    return view;
  }

  PY_INLINE i64 stride(int axis) const {
    return Layout != 'A' && axis == (Layout == 'C' ? N - 1 : 0) ? sizeof(T) : strides[axis];
  }

  // array[..., index, ...]
  template <int Axis, char Result, class I> PY_INLINE Array<T, N - 1, Result> pick(I index) const {
    Array<T, N - 1, Result> view{(T*)((char*)data + wrap(index, shape[Axis]) * stride(Axis))};
    for (int axis = 0; axis < N - 1; ++axis) {
      view.shape[axis] = shape[axis + (axis >= Axis)], view.strides[axis] = stride(axis + (axis >= Axis));
    }
    return view;
  }

  // array[..., start:stop:step, ...], where an omitted bound is the largest or the smallest integer.
  template <int Axis, char Result> PY_INLINE Array<T, N, Result> slice(i64 start, i64 stop, i64 step) const {
    const i64 count = length(Axis), low = step < 0 ? -1 : 0;
    start = min(max(wrap(start, count), low), count + low);
    stop = min(max(wrap(stop, count), low), count + low);
    Array<T, N, Result> view = as<Result>(start * stride(Axis));
    view.shape[Axis] = step == 0 ? 0 : max((stop - start + step + (step < 0 ? 1 : -1)) / step, 0L);
    view.strides[Axis] = stride(Axis) * step;
    return view;
  }
};

template <class T, class... Lengths>
PY_INLINE Array<T, sizeof...(Lengths), 'C'> array(T* data, Lengths... shape) {
  Array<T, sizeof...(Lengths), 'C'> result{data, {i64(shape)...}};
  i64 stride = sizeof(T);
  for (int axis = sizeof...(Lengths); axis--; stride *= result.shape[axis]) result.strides[axis] = stride;
  return result;
}

// The launch's dynamic LDS. Its size is a hidden kernel argument.
template <class T> PY_INLINE Array<T, 1, 'C'> dynamic_lds() {
  extern __shared__ __align__(16) char py_dynamic_lds[];
  using Hidden = const __attribute__((address_space(4))) unsigned*;
  return array((T*)py_dynamic_lds, ((Hidden)__builtin_amdgcn_implicitarg_ptr())[120 / 4] / sizeof(T));
}

PY_INLINE i64 position(u32 block, u32 threads, u32 thread) { return u64(block) * threads + thread; }

PY_INLINE i64 extent(u32 blocks, u32 threads) {
  const i64 count = u64(blocks) * threads;
  __builtin_assume(count > 0);
  return count;
}

template <class T> PY_INLINE bool in_range(T value, T stop, T step) {
  return step < 0 ? value > stop : step != 0 && value < stop;
}

PY_INLINE i64 range_length(i64 start, i64 stop, i64 step) {
  return step == 0 ? 0 : max((stop - start + step + (step < 0 ? 1 : -1)) / step, 0L);
}

// The remainder takes the divisor's sign, and the quotient rounds down. Integer division by zero gives 0.
template <class T> PY_INLINE T mod(T a, T b) {
  if constexpr (__is_integral(T)) {
    if (__builtin_constant_p(b) && b > 0 && (b & (b - 1)) == 0) return a & (b - 1);
    if (b == 0) return 0;
    const T rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  } else {
    const T rest = fmod(a, b);
    return rest == 0 ? copysign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
  }
}

template <class T> PY_INLINE T floordiv(T a, T b) {
  if constexpr (__is_integral(T)) {
    if (__builtin_constant_p(b) && b > 0 && (b & (b - 1)) == 0) return a >> __builtin_ctzl(b);
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
  } else {
    if (b == 0) return a / b;
    const T rest = fmod(a, b), quotient = (a - rest) / b - T(rest != 0 && (rest < 0) != (b < 0));
    return quotient == 0 ? copysign(T(0), a / b) : rint(quotient);
  }
}

// By repeated squaring, which the compiler unrolls for a constant exponent.
template <class T, class N> PY_INLINE T power(T base, N exponent) {
  T result = T(1);
  for (u64 left = exponent < 0 ? -u64(exponent) : exponent; left; left >>= 1, base = base * base) {
    if (left & 1) result = result * base;
  }
  if constexpr (__is_integral(T)) return exponent >= 0 || result == 1 || result == T(-1) ? result : 0;
  else return exponent < 0 ? T(1) / result : result;
}

// A count of 64 or more is undefined in Numba and in C++. This is what the hardware does with it.
template <class T> PY_INLINE T shift_left(T a, i64 count) { return u64(a) << (count & 63); }
template <class T> PY_INLINE T shift_right(T a, i64 count) { return a >> (count & 63); }

template <class T> PY_INLINE T minimum(T a, T b) { return b < a || b != b ? b : a; }
template <class T> PY_INLINE T maximum(T a, T b) { return a < b || b != b ? b : a; }
template <class T> PY_INLINE T sign(T x) { return x > 0 ? T(1) : x < 0 ? T(-1) : x; }

template <class T> PY_INLINE T round_to(T x, i64 digits) {
  const f64 factor = power(10.0, digits < 0 ? -digits : digits);
  const f64 scaled = digits < 0 ? x / factor : x * factor;
  if (!isfinite(scaled)) return x;
  // The product's rounding error decides a case that only looks like a tie.
  const f64 error = digits < 0 ? 0 : fma(f64(x), factor, -scaled);
  const f64 whole = fabs(scaled - rint(scaled)) == 0.5 && error != 0 ? scaled + copysign(0.5, error)
      : rint(scaled);
  return digits < 0 ? whole * factor : whole / factor;
}

template <class T> PY_INLINE T gcd(T a, T b) {
  while (b != 0) {
    const T rest = a % b;
    a = b, b = rest;
  }
  return a < 0 ? -a : a;
}

template <class T> PY_INLINE Tuple<T, i32> split_exponent(T x) {
  int exponent;
  const T mantissa = frexp(x, &exponent);
  return tuple(mantissa, exponent);
}

template <class T> PY_INLINE Tuple<T, T> split_fraction(T x) {
  T whole;
  const T fraction = modf(x, &whole);
  return tuple(fraction, whole);
}

// Replaces *address by update(*address) atomically, and returns the old value.
template <class T, class Update> PY_INLINE T atomic_update(T* address, Update update) {
  T old = __hip_atomic_load(address, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  while (!__hip_atomic_compare_exchange_weak(address, &old, update(old), __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                             __HIP_MEMORY_SCOPE_AGENT)) {
  }
  return old;
}

// As in Numba, a NaN in memory stays. The atomics themselves never store one, so a look beforehand will do.
#define PY_ATOMIC_EXTREME(name, function)                                                        \
  template <class T> PY_INLINE T name(T* address, T value) {                                     \
    if constexpr (!__is_integral(T)) {                                                           \
      const T old = __hip_atomic_load(address, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);      \
      if (old != old) return old;                                                                \
    }                                                                                            \
    return function(address, value);                                                             \
  }
PY_ATOMIC_EXTREME(atomic_min, atomicMin)
PY_ATOMIC_EXTREME(atomic_max, atomicMax)

template <class T> PY_INLINE T atomic_inc(T* address, T limit) {
  if constexpr (sizeof(T) == 4) return atomicInc((u32*)address, limit);
  else return atomic_update(address, [=](T old) { return old >= limit ? 0 : old + 1; });
}

template <class T> PY_INLINE T atomic_dec(T* address, T limit) {
  if constexpr (sizeof(T) == 4) return atomicDec((u32*)address, limit);
  else return atomic_update(address, [=](T old) { return old == 0 || old > limit ? limit : old - 1; });
}

template <class T> PY_INLINE Tuple<u64, bool> match_all(u64 mask, T value) {
  const bool equal = (__match_any(value) & mask) == (__activemask() & mask);
  return tuple(u64(equal ? __activemask() & mask : 0), equal);
}

PY_INLINE bool vote_equal(u64 mask, bool predicate) {
  return __all_sync(mask, predicate) || !__any_sync(mask, predicate);
}

// Calls a linked function, which takes its result by pointer or by reference.
template <class Out, class... Parameters, class T, class... Arguments>
PY_INLINE void call_linked(int (*function)(Out, Parameters...), T* result, Arguments... arguments) {
  if constexpr (__is_pointer(Out)) function((Out)result, arguments...);
  else function((Out)*result, arguments...);
}

// The addresses that an extension's function is called with.
template <int N> struct Slots { void* at[N + 1]; };

// s_sleep counts in units of 64 cycles, which is about 38 ns.
PY_INLINE void nanosleep(u32 nanoseconds) {
  for (u32 left = (nanoseconds + 37) / 38; left; --left) __builtin_amdgcn_s_sleep(1);
}

}  // namespace py
