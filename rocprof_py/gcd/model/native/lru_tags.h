// The tags of a vector L1 or of a scalar cache.
#pragma once

#include "layout.h"

// Sets of 64 ways, least recently used first out. The low bits of the line choose the set.
//
// With so many ways a cycle through slightly more lines than fit misses every time, as it does on hardware.
class LruTags {
 public:
  static constexpr u32 WAYS = 64;

  struct alignas(64) Set {
    u16 marks[WAYS];  // Some bits of each tag, to search them all at once. Zero for an empty way.
    u8 oldest;
    u8 younger[WAYS], older[WAYS];  // A ring of the ways, in which the oldest comes round to the youngest.
    u32 tags[WAYS];
  };

  static u32 sets_for(double bytes, u32 line_bytes = 64) { return max<u32>(bytes / (line_bytes * WAYS), 1); }

  void reset(Set* sets, u32 count) {
    sets_ = sets;
    count_ = count;
    for (Set* set = sets; set < sets + count; set++) {
      for (u32 way = 0; way < WAYS; way++) {
        set->younger[way] = (way + 1) % WAYS;
        set->older[way] = (way - 1) % WAYS;
      }
      set->oldest = 0;
    }
    clear();
  }

  void clear() {
    for (Set* set = sets_; set < sets_ + count_; set++) memset(set->marks, 0, sizeof set->marks);
  }

  INLINE void prefetch() const {
    for (const Set* set = sets_; set < sets_ + min(count_, 4u); set++) {
      __builtin_prefetch(set->marks);
      __builtin_prefetch(set->marks + WAYS / 2);
      __builtin_prefetch(&set->oldest);
    }
  }

  // Whether the line was there. It is afterwards.
  INLINE bool touch(u64 line) {
    using Marks = u16 __attribute__((ext_vector_type(WAYS), aligned(64), may_alias));
    using Matches = bool __attribute__((ext_vector_type(WAYS)));
    Set& set = sets_[count_ & (count_ - 1) ? u32(line) % count_ : line & (count_ - 1)];
    u32 tag = line;
    u16 mark = tag * 0x9E3779B1u >> 16 | 1;
    Matches matches = __builtin_convertvector(*reinterpret_cast<Marks*>(set.marks) == mark, Matches);
    for (u32 way : Bits{__builtin_bit_cast(u64, matches)}) {
      if (set.tags[way] != tag) continue;
      make_youngest(set, way);
      return true;
    }
    u32 victim = set.oldest;
    set_mark(set, victim, mark);
    set.tags[victim] = tag;
    set.oldest = set.younger[victim];
    return false;
  }

 private:
  // A vector at a time, since the host's next search would have to wait for a store that is narrower than its loads.
  static INLINE void set_mark(Set& set, u32 way, u16 mark) {
    using Part = u16 __attribute__((ext_vector_type(16), may_alias));
    constexpr Part PLACES = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    Part& part = reinterpret_cast<Part*>(set.marks)[way / 16];
    part = PLACES == u16(way % 16) ? Part(mark) : part;
  }

  static INLINE void make_youngest(Set& set, u32 way) {
    u32 oldest = set.oldest, before = set.older[way], after = set.younger[way];
    if (way == oldest) set.oldest = after;
    if (way == oldest || after == oldest) return;
    set.younger[before] = after;
    set.older[after] = before;
    u32 youngest = set.older[oldest];
    set.older[way] = youngest;
    set.younger[way] = oldest;
    set.younger[youngest] = set.older[oldest] = way;
  }

  Set* sets_;
  u32 count_;
};
