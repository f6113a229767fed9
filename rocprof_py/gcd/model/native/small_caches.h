// The caches beside a compute unit: its vector L1 and TLB, and the scalar cache that it shares with a neighbour.
#pragma once

#include "time.h"

// Four ways of 64-byte lines, least recently used first out. The low bits of the line choose the set.
class FourWayCache {
 public:
  static u32 sets_for(double bytes) { return max<u32>(bytes / (64 * 4), 1); }

  void reset(u32x4* sets, u32 count) {
    sets_ = sets, count_ = count;
    clear();
  }

  void clear() { __builtin_memset(sets_, 0, count_ * sizeof *sets_); }

  // Whether the line was there. It is afterwards.
  INLINE bool touch(u64 line) {
    u32x4& set = sets_[count_ & (count_ - 1) ? u32(line) % count_ : line & (count_ - 1)];
    u32 tag = u32(line) | 1u << 31;
    // The ways are kept youngest first. Those up to the match, or all of them, move along by one.
    u32x4 tags = set, matches = u32x4(tags == tag), zero = 0;
    u32x4 beyond = __builtin_shufflevector(matches, zero, 4, 0, 1, 2);
    beyond |= __builtin_shufflevector(beyond, zero, 4, 0, 1, 2) | __builtin_shufflevector(beyond, zero, 4, 4, 0, 1);
    u32x4 moved = __builtin_shufflevector(tags, u32x4(tag), 4, 0, 1, 2);
    set = (tags & beyond) | (moved & ~beyond);
    return __builtin_reduce_or(matches);
  }

 private:
  u32x4* sets_;
  u32 count_;
};

// Fully associative, first in first out.
class Tlb {
 public:
  static constexpr u32 MOST_ENTRIES = 128;

  void reset() {
    count_ = min<u32>(max<u32>(setup.tlb_entries, 1), MOST_ENTRIES);
    next_ = 0;
    __builtin_memset(pages_, 0, sizeof pages_);
  }

  INLINE bool touch(u32 page) {
    u32x8 matches = 0;
    for (u32 n = 0; n < count_; n += 8) matches |= u32x8(read<u32x8>(pages_ + n) == page + 1);
    if (!none(matches)) return true;
    pages_[next_] = page + 1;
    next_ = next_ + 1 == count_ ? 0 : next_ + 1;
    return false;
  }

 private:
  u32 count_, next_;
  u32 pages_[MOST_ENTRIES];
};

struct ScalarCache {
  static constexpr u32 MISSES_IN_FLIGHT = 8;

  bool used;
  FourWayCache lines;
  Time all_arrived;
  struct {
    u64 line;
    Time arrival;
  } misses[MISSES_IN_FLIGHT];
  u32 miss_count;
};
