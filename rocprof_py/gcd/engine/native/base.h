// Types and helpers. The C++ library is neither included nor linked: zig would have to build it on first use.
#pragma once

#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;

using u32x4 = u32 __attribute__((ext_vector_type(4), aligned(1), may_alias));
using u32x8 = u32 __attribute__((ext_vector_type(8), aligned(1), may_alias));
using u64x4 = u64 __attribute__((ext_vector_type(4), aligned(1), may_alias));

#define EXPORT extern "C" __attribute__((visibility("default")))
#define INLINE inline __attribute__((always_inline))
#define OUTLINE __attribute__((noinline))
#define COLD __attribute__((noinline, cold, minsize))

inline void* operator new(u64, void* place) { return place; }

template <class T>
INLINE T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
INLINE T max(T a, T b) {
  return a < b ? b : a;
}
INLINE u64 round_up(u64 value, u64 step) { return (value + step - 1) / step * step; }
INLINE u64 ones(u32 count) { return count >= 64 ? ~0ul : (1ul << count) - 1; }
INLINE u32 lowest(u64 bits) { return __builtin_ctzl(bits); }
INLINE u32 population(u64 bits) { return __builtin_popcountl(bits); }
INLINE bool none(u32x8 bits) { return __builtin_reduce_or(bits) == 0; }

// One step of a digest.
INLINE u64 stirred(u64 state, u64 value) {
  state = (state ^ value) * 0x9E3779B97F4A7C15ul + 0xD6E8FEB86659FD93ul;  // so that zeros change it too
  return state ^ state >> 32;
}

// In a loop that waits for another thread.
INLINE void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

template <class T>
INLINE T read(const void* from) {
  T value;
  memcpy(&value, from, sizeof value);
  return value;
}
template <class T>
INLINE void write(void* to, T value) {
  memcpy(to, &value, sizeof value);
}

// The positions of the set bits of a word, for a range-based loop.
struct Bits {
  u64 rest;
  Bits begin() const { return *this; }
  Bits end() const { return {0}; }
  bool operator!=(const Bits& other) const { return rest != other.rest; }
  u32 operator*() const { return lowest(rest); }
  void operator++() { rest &= rest - 1; }
};

// By system call, because a profiled program's clock_gettime tells the simulated time.
inline i64 real_nanoseconds() {
  timespec now;
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}
