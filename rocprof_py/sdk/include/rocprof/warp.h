// Votes and shuffles across the 64 lanes of a wave.
#pragma once

#include <rocprof/traits.h>

static constexpr int warpSize = 64;

__ROCPROF_DEVICE unsigned __lane_id() {
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
}

__ROCPROF_DEVICE unsigned long long __ballot(int predicate) { return __builtin_amdgcn_ballot_w64(predicate); }
__ROCPROF_DEVICE unsigned long long __ballot64(int predicate) { return __ballot(predicate); }
__ROCPROF_DEVICE unsigned long long __activemask() { return __ballot(true); }
__ROCPROF_DEVICE int __any(int predicate) { return __ballot(predicate) != 0; }
__ROCPROF_DEVICE int __all(int predicate) { return __ballot(!predicate) == 0; }
__ROCPROF_DEVICE unsigned long long __lanemask_eq() { return 1ull << __lane_id(); }
__ROCPROF_DEVICE unsigned long long __lanemask_lt() { return __lanemask_eq() - 1; }
__ROCPROF_DEVICE unsigned long long __lanemask_gt() { return ~(__lanemask_lt() | __lanemask_eq()); }

__ROCPROF_DEVICE void __syncwarp(unsigned long long = ~0ull) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

namespace __rocprof {

template <class T> struct Words {
  static constexpr int count = (sizeof(T) + 3) / 4;
  int word[count] = {};

  __ROCPROF_DEVICE explicit Words(const T& value) { __builtin_memcpy(word, &value, sizeof(T)); }
  __ROCPROF_DEVICE void store(T& value) const { __builtin_memcpy((void*)&value, word, sizeof(T)); }
};

template <class T> __ROCPROF_DEVICE T read_lane(T value, int lane) {
  Words<T> words(value);
  for (int& word : words.word) word = __builtin_amdgcn_ds_bpermute(lane << 2, word);
  words.store(value);
  return value;
}

// Folds the values of the active lanes in `mask`, lowest lane first.
template <class T, class Fold> __ROCPROF_DEVICE T fold_lanes(unsigned long long mask, T value, Fold fold) {
  unsigned long long left = mask & __activemask();
  T result = read_lane(value, __builtin_ctzll(left));
  while (left &= left - 1) result = fold(result, read_lane(value, __builtin_ctzll(left)));
  return result;
}

}  // namespace __rocprof

template <class T> __ROCPROF_DEVICE T __shfl(T value, int lane, int width = warpSize) {
  return __rocprof::read_lane(value, (lane & (width - 1)) + (__lane_id() & ~(width - 1)));
}

template <class T> __ROCPROF_DEVICE T __shfl_up(T value, unsigned delta, int width = warpSize) {
  const int self = __lane_id(), lane = self - delta;
  return __rocprof::read_lane(value, lane < (self & ~(width - 1)) ? self : lane);
}

template <class T> __ROCPROF_DEVICE T __shfl_down(T value, unsigned delta, int width = warpSize) {
  const int self = __lane_id();
  return __rocprof::read_lane(value, int((self & (width - 1)) + delta) >= width ? self : self + delta);
}

template <class T> __ROCPROF_DEVICE T __shfl_xor(T value, int bits, int width = warpSize) {
  const int self = __lane_id(), lane = self ^ bits;
  return __rocprof::read_lane(value, lane >= ((self + width) & ~(width - 1)) ? self : lane);
}

// AMD's own names for single instructions.
__ROCPROF_DEVICE unsigned __mbcnt_lo(unsigned mask, unsigned add) {
  return __builtin_amdgcn_mbcnt_lo(mask, add);
}
__ROCPROF_DEVICE unsigned __mbcnt_hi(unsigned mask, unsigned add) {
  return __builtin_amdgcn_mbcnt_hi(mask, add);
}
__ROCPROF_DEVICE unsigned __hip_ds_bpermute(int byte, unsigned x) {
  return __builtin_amdgcn_ds_bpermute(byte, x);
}
__ROCPROF_DEVICE unsigned __hip_ds_permute(int byte, unsigned x) {
  return __builtin_amdgcn_ds_permute(byte, x);
}
#define __hip_ds_swizzle __builtin_amdgcn_ds_swizzle
#define __hip_move_dpp __builtin_amdgcn_mov_dpp
#define __ROCPROF_ON_BITS(x, call) \
  __rocprof::bit_cast<float>(({ const int __bits = __rocprof::bit_cast<int, float>(x); call; }))
#define __hip_ds_bpermutef(byte, x) __ROCPROF_ON_BITS(x, __hip_ds_bpermute(byte, __bits))
#define __hip_ds_permutef(byte, x) __ROCPROF_ON_BITS(x, __hip_ds_permute(byte, __bits))
#define __hip_ds_swizzlef(x, pattern) __ROCPROF_ON_BITS(x, __hip_ds_swizzle(__bits, pattern))

// The active lanes that hold the same bits as this one.
template <class T> __ROCPROF_DEVICE unsigned long long __match_any(T value) {
  unsigned long long result = 0;
  for (unsigned long long left = __activemask(); left;) {
    const __rocprof::Words<T> mine(value), theirs(__rocprof::read_lane(value, __builtin_ctzll(left)));
    bool equal = true;
    for (int i = 0; i < mine.count; ++i) equal &= mine.word[i] == theirs.word[i];
    const unsigned long long group = __ballot(equal);
    if (equal) result = group;
    left &= ~group;
  }
  return result;
}

template <class T> __ROCPROF_DEVICE unsigned long long __match_all(T value, int* all_equal) {
  *all_equal = __match_any(value) == __activemask();
  return *all_equal ? __activemask() : 0;
}

// As in ROCm, a mask of 32 bits is refused: it would leave out half of the wave.
#define __ROCPROF_WITH_MASK(name, result)                                                                   \
  template <class Mask, class... Arguments> __ROCPROF_DEVICE auto name##_sync(Mask mask, Arguments... rest) \
      -> decltype(name(rest...)) {                                                                          \
    static_assert(sizeof(Mask) == 8, "The mask must be a 64-bit integer: a wave has 64 lanes.");            \
    return result;                                                                                          \
  }

__ROCPROF_WITH_MASK(__shfl, __shfl(rest...))
__ROCPROF_WITH_MASK(__shfl_up, __shfl_up(rest...))
__ROCPROF_WITH_MASK(__shfl_down, __shfl_down(rest...))
__ROCPROF_WITH_MASK(__shfl_xor, __shfl_xor(rest...))
__ROCPROF_WITH_MASK(__ballot, __ballot(rest...) & mask)
__ROCPROF_WITH_MASK(__any, (__ballot(rest...) & mask) != 0)
__ROCPROF_WITH_MASK(__all, (~__ballot(rest...) & __activemask() & mask) == 0)
__ROCPROF_WITH_MASK(__match_any, __match_any(rest...) & mask)
__ROCPROF_WITH_MASK(__match_all, __match_all(rest...) & mask)

#define __ROCPROF_REDUCTION(name, expression)                                                      \
  template <class T> __ROCPROF_DEVICE T __reduce_##name##_sync(unsigned long long mask, T value) { \
    return __rocprof::fold_lanes(mask, value, [](T a, T b) { return expression; });                \
  }

__ROCPROF_REDUCTION(add, a + b)
__ROCPROF_REDUCTION(min, b < a ? b : a)
__ROCPROF_REDUCTION(max, a < b ? b : a)
__ROCPROF_REDUCTION(and, a & b)
__ROCPROF_REDUCTION(or, a | b)
__ROCPROF_REDUCTION(xor, a ^ b)
