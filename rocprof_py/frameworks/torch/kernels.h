// What the bodies of eager kernels are written with. `eager.py` says how a body is run.
#pragma once

#define INLINE __device__ __forceinline__

using f16 = _Float16;
using bf16 = __bf16;
using f32 = float;
using f64 = double;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long;
using u8 = unsigned char;
using u32 = unsigned;
using u64 = unsigned long;

constexpr int THREADS = 256, LANES = 64, PACKED = 4;

template <class T> constexpr bool IS_NARROW = __is_same(T, f16) || __is_same(T, bf16);
template <class T> constexpr bool IS_FLOAT = IS_NARROW<T> || __is_same(T, f32) || __is_same(T, f64);

template <class T> INLINE T* global(u64 address) { return (T*)(__attribute__((address_space(1))) T*)address; }

template <class To, class From> INLINE To convert(From value) {
  if constexpr (__is_same(To, From)) return value;
  else if constexpr (IS_NARROW<From> || IS_NARROW<To>) {
    if constexpr (__is_same(From, f32) || __is_same(To, f32)) return To(value);
    else return convert<To>(f32(value));
  } else if constexpr (IS_FLOAT<From> && sizeof(To) < 4 && !__is_same(To, bool)) return To(i64(value));
  else return To(value);
}

template <class S> struct alignas(sizeof(S) * PACKED) Pack { S item[PACKED]; };

// An element to write.
template <class S> struct Place {
  S* at;

  template <class V> INLINE void operator=(V value) const { *at = convert<S>(value); }
  INLINE Place operator[](i64 offset) const { return {at + offset}; }
  template <class V> INLINE void add_atomically(V value) const {
    if constexpr (sizeof(S) < 4) {
      u32 *word = (u32*)((char*)at - (u64)at % 4), seen = *word, expected;
      do {
        Pack<S> parts;
        __builtin_memcpy(&parts, &(expected = seen), 4);
        S& part = parts.item[(u64)at % 4 / sizeof(S)];
        part = convert<S>(convert<V>(part) + value);
        __builtin_memcpy(&seen, &parts, 4);
        seen = atomicCAS(word, expected, seen);
      } while (seen != expected);
    } else if constexpr (IS_FLOAT<S>) unsafeAtomicAdd(at, S(value));
    else __hip_atomic_fetch_add(at, S(value), __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  }
};

template <class T> INLINE T lowest() {
  if constexpr (IS_FLOAT<T>) return -__builtin_inf();
  else return T(-1) < 0 ? T(1ul << (8 * sizeof(T) - 1)) : T(0);
}
template <class T> INLINE T highest() {
  if constexpr (IS_FLOAT<T>) return __builtin_inf();
  else return T(~i64(lowest<T>()));
}

// A NaN wins.
template <class T> INLINE T larger(T a, T b) { return a != a || a > b ? a : b; }
template <class T> INLINE T smaller(T a, T b) { return a != a || a < b ? a : b; }
template <class T> INLINE T plus(T a, T b) { return a + b; }
template <class T> INLINE T times(T a, T b) { return a * b; }
template <class T> INLINE bool same(T a, T b) { return a == b || (a != a && b != b); }
template <class T> INLINE T square(T a) { return a * a; }
template <class T> INLINE T sigmoid(T a) { return 1 / (1 + exp(-a)); }
template <class T> INLINE T magnitude(T a) {
  if constexpr (IS_FLOAT<T>) return fabs(a);
  else return a < 0 ? -a : a;
}
template <class T> INLINE T truncated_remainder(T a, T b) {
  if constexpr (IS_FLOAT<T>) return fmod(a, b);
  else return a % b;
}
template <class T> INLINE T floored_remainder(T a, T b) {
  T rest = truncated_remainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
template <class T> INLINE T truncated_quotient(T a, T b) {
  if constexpr (IS_FLOAT<T>) return trunc(a / b);
  else return a / b;
}
template <class T> INLINE T floored_quotient(T a, T b) {
  T rest = truncated_remainder(a, b), whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
  if constexpr (IS_FLOAT<T>) return b == 0 ? a / b : whole == 0 ? copysign(T(0), a / b) : rint(whole);
  else return whole;
}
template <class T> INLINE T power(T base, T exponent) {
  if constexpr (IS_FLOAT<T>) return pow(base, exponent);
  else {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    T result = 1;
    for (; exponent; exponent /= 2, base *= base) result *= exponent & 1 ? base : 1;
    return result;
  }
}

INLINE i64 checked(i64 index, i64 size) {
  assert(0 <= index && index < size && "an index is out of range");
  return index;
}
INLINE i64 wrapped(i64 index, i64 size) { return checked(index < 0 ? index + size : index, size); }

template <class T> INLINE T from_lane(T value, int lane) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (u32& word : words) word = __builtin_amdgcn_ds_bpermute(4 * lane, word);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

// The total of the `width` threads of a row, for each of them.
template <class T, class Combine> INLINE T across(T value, u32 width, Combine combine) {
#pragma nounroll
  for (u32 step = min(width, u32(LANES)) / 2; step; step /= 2)
    value = combine(value, from_lane(value, threadIdx.x % LANES ^ step));
  if (width <= LANES) return value;
  __shared__ T waves[THREADS / LANES];
  __syncthreads();
  waves[threadIdx.x / LANES] = value;
  __syncthreads();
  return combine(combine(waves[0], waves[1]), combine(waves[2], waves[3]));
}

#define EACH(...) \
  _Pragma("nounroll") for (u32 step = lane + part * width; step < length; step += width * parts) { INNER __VA_ARGS__; }
#define FOLD(combine, first, ...) ({                                               \
  auto total = first;                                                              \
  using Total = decltype(total);                                                   \
  EACH(total = combine(total, Total(__VA_ARGS__)))                                 \
  across(total, width, [](Total a, Total b) { return combine(a, b); }); })
#define SUM(...) FOLD(plus, T(0), __VA_ARGS__)
#define PRODUCT(...) FOLD(times, T(1), __VA_ARGS__)
#define MAX(...) FOLD(larger, lowest<T>(), __VA_ARGS__)
#define MIN(...) FOLD(smaller, highest<T>(), __VA_ARGS__)
#define ONCE if (!lane)

// Philox 2x32 with ten rounds (Salmon, Moraes, Dror and Shaw, 2011). Half of the seed goes into the counter.
INLINE u64 random_bits(u64 seed, u32 counter) {
  u32 key = seed, left = counter, right = seed >> 32;
  for (int round = 0; round < 10; round++, key += 0x9E3779B9) {
    u64 product = u64(left) * 0xD256D193;
    left = u32(product >> 32) ^ key ^ right, right = product;
  }
  return u64(left) << 32 | right;
}
// In [0, 1).
template <class T> INLINE T uniform(u64 bits) {
  if constexpr (__is_same(T, f64)) return (bits >> 11) * 0x1p-53;
  else return u32(bits >> 40) * 0x1p-24f;
}
template <class T> INLINE T normal(u64 bits) {
  return sqrt(-2 * log((u32(bits >> 32) + T(1)) * T(0x1p-32))) * cospi(u32(bits) * T(0x1p-31));
}
