// Types and the few C library calls that the simulator needs. It is built without any system header.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long;

using u32x4 = u32 __attribute__((ext_vector_type(4), aligned(1), may_alias));
using u32x8 = u32 __attribute__((ext_vector_type(8), aligned(1), may_alias));
using u64x4 = u64 __attribute__((ext_vector_type(4), aligned(1), may_alias));

#define EXPORT extern "C" __attribute__((visibility("default")))
#define INLINE inline __attribute__((always_inline))
#define OUTLINE __attribute__((noinline))
#define COLD __attribute__((noinline, cold, minsize))

struct Timespec {
  i64 seconds, nanoseconds;
};

// Room for the C library's opaque types: jmp_buf, sem_t, sigset_t.
struct alignas(16) Opaque {
  u8 bytes[512];
};

extern "C" {
void* mmap(void*, u64, int, int, int, i64);
int munmap(void*, u64);
int madvise(void*, u64, int);
int msync(void*, u64, int);
int getpid();
i64 syscall(i64, ...);
int sched_yield();
int sem_init(Opaque*, int, unsigned);
int sem_post(Opaque*);
int sem_wait(Opaque*);
int sigfillset(Opaque*);
int pthread_sigmask(int, const Opaque*, Opaque*);
int pthread_create(u64*, const void*, void* (*)(void*), void*);
__attribute__((returns_twice)) int _setjmp(Opaque*);
[[noreturn]] void _longjmp(Opaque*, int);
}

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

template <class T>
INLINE T read(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}
template <class T>
INLINE void write(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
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
#if defined(__x86_64__)
  constexpr i64 SYS_CLOCK_GETTIME = 228;
#else
  constexpr i64 SYS_CLOCK_GETTIME = 113;
#endif
  constexpr i64 CLOCK_MONOTONIC = 1;
  Timespec now;
  syscall(SYS_CLOCK_GETTIME, CLOCK_MONOTONIC, &now);
  return now.seconds * 1000000000 + now.nanoseconds;
}

// Memory that is kept from one dispatch to the next. Only what is touched costs anything.
class Pool {
 public:
  // Calls `carve` twice: to learn how much it takes, and then to hand that out.
  template <class Carve>
  bool lay_out(Carve carve) {
    used_ = 0;
    carve();
    if (used_ > size_ && !grow(round_up(used_, HUGE_PAGE))) return false;
    used_ = 0;
    carve();
    return true;
  }

  template <class T>
  T* take(u64 count) {
    u64 address = base_ + used_;
    used_ += round_up(count * sizeof(T), 64);
    return reinterpret_cast<T*>(address);
  }

 private:
  static constexpr u64 HUGE_PAGE = 2 << 20;

  COLD bool grow(u64 size) {
    constexpr int READ_WRITE = 3, PRIVATE_ANONYMOUS_NORESERVE = 0x4022, MADV_HUGEPAGE = 14;
    if (size_) munmap(mapping_, size_ + HUGE_PAGE);
    mapping_ = mmap(nullptr, size + HUGE_PAGE, READ_WRITE, PRIVATE_ANONYMOUS_NORESERVE, -1, 0);
    size_ = reinterpret_cast<i64>(mapping_) == -1 ? 0 : size;
    base_ = round_up(reinterpret_cast<u64>(mapping_), HUGE_PAGE);
    madvise(reinterpret_cast<void*>(base_), size_, MADV_HUGEPAGE);
    return size_;
  }

  void* mapping_ = nullptr;
  u64 base_ = 0, size_ = 0, used_ = 0;
};
