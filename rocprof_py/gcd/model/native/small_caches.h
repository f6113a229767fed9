// The caches beside a compute unit: its vector L1 and TLB, and the scalar cache that it shares with a neighbour.
#pragma once

#include "time.h"

// Sets of 64 ways of 64-byte lines, least recently used first out. The low bits of the line choose the set.
//
// With so many ways a cycle through slightly more lines than fit misses every time, as it does on hardware.
class SmallCache {
 public:
  static constexpr u32 WAYS = 64;

  struct alignas(64) Set {
    u8 marks[WAYS];  // A few bits of each tag, to search them all at once. Zero for an empty way.
    u8 oldest;
    u8 younger[WAYS], older[WAYS];  // A ring of the ways, in which the oldest comes round to the youngest.
    u32 tags[WAYS];
  };

  static u32 sets_for(double bytes) { return max<u32>(bytes / (64 * WAYS), 1); }

  void reset(Set* sets, u32 count) {
    sets_ = sets, count_ = count;
    for (Set* set = sets; set < sets + count; set++) {
      for (u32 way = 0; way < WAYS; way++) set->younger[way] = (way + 1) % WAYS, set->older[way] = (way - 1) % WAYS;
      set->oldest = 0;
    }
    clear();
  }

  void clear() {
    for (Set* set = sets_; set < sets_ + count_; set++) __builtin_memset(set->marks, 0, WAYS);
  }

  // Whether the line was there. It is afterwards.
  INLINE bool touch(u64 line) {
    using Marks = u8 __attribute__((ext_vector_type(WAYS), may_alias));
    using Matches = bool __attribute__((ext_vector_type(WAYS)));
    Set& set = sets_[count_ & (count_ - 1) ? u32(line) % count_ : line & (count_ - 1)];
    u32 tag = line;
    u8 mark = max(tag * 0x9E3779B1u >> 24, 1u);
    for (u32 way : Bits{
             __builtin_bit_cast(u64, __builtin_convertvector(*reinterpret_cast<Marks*>(set.marks) == mark, Matches))}) {
      if (set.tags[way] != tag) continue;
      make_youngest(set, way);
      return true;
    }
    u32 victim = set.oldest;
    set.marks[victim] = mark, set.tags[victim] = tag, set.oldest = set.younger[victim];
    return false;
  }

 private:
  static INLINE void make_youngest(Set& set, u32 way) {
    u32 oldest = set.oldest, before = set.older[way], after = set.younger[way];
    if (way == oldest) set.oldest = after;
    if (way == oldest || after == oldest) return;
    set.younger[before] = after, set.older[after] = before;
    u32 youngest = set.older[oldest];
    set.older[way] = youngest, set.younger[way] = oldest;
    set.younger[youngest] = set.older[oldest] = way;
  }

  Set* sets_;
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
  u64 latest;
  SmallCache lines;
  Time all_arrived;
  struct {
    u64 line;
    Time arrival;
  } misses[MISSES_IN_FLIGHT];
  u32 miss_count;

  INLINE bool holds(u64 line) { return line == latest || lines.touch(latest = line); }
};
