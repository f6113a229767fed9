// What the L2 holds between dispatches. Python owns the table: `gcd/warm_l2.py` says how it is used.
#pragma once

#include "l2_geometry.h"

// An entry of a log: a line, and which of its halves are there. With a tag of zero it stands for its whole set.
struct LoggedLine {
  u64 tag : 32;
  u64 set : 30;
  u64 halves : 2;
};

class L2Contents {
 public:
  explicit L2Contents(void* table) : sets_(static_cast<KeptSet*>(table)) {}

  INLINE void prefetch(u32 set) const {
    __builtin_prefetch(sets_[set].tags);
    __builtin_prefetch(sets_[set].halves);
  }

  INLINE u32 halves_of(u32 set, u32 tag) const {
    u32 ways = L2Geometry::ways_with(sets_[set].tags, tag);
    return ways ? sets_[set].halves[lowest(ways)] : 0;
  }

  // How many questions get another answer now, counted no further than `most`.
  u64 other_answers(const LoggedLine* questions, u64 count, u64 most) const {
    u64 found = 0;
    for (const LoggedLine* line = questions; line < questions + count && found < most; line++)
      found += halves_of(line->set, line->tag) != line->halves;
    return found;
  }

  // Takes in what a dispatch left, which is listed set by set.
  void keep(const LoggedLine* lines, u64 count) {
    for (const LoggedLine *first = lines, *end = lines; first < lines + count; first = end) {
      while (end < lines + count && end->set == first->set) end++;
      if (first->tag) keep_in_set(sets_[first->set], first, end - first);
      else sets_[first->set] = {};
    }
  }

  void forget(L2Geometry geometry, u64 first_line, u64 lines) {
    if (lines < geometry.sets()) {
      for (u64 line = first_line; line < first_line + lines; line++) {
        KeptSet& set = sets_[geometry.place_of(line).set];
        for (u32 way : Bits{L2Geometry::ways_with(set.tags, L2Geometry::tag_of(line))}) set.tags[way] = 0;
      }
      return;
    }
    for (KeptSet* set = sets_; set < sets_ + geometry.sets(); set++)
      for (u32& tag : set->tags) tag = L2Geometry::is_within(tag, first_line, lines) ? 0 : tag;
  }

 private:
  // The new lines become the youngest. Those of each earlier dispatch follow, for as long as all of them fit: which
  // of them is oldest hangs on timing, and so would make a loop's launches differ for ever.
  static void keep_in_set(KeptSet& set, const LoggedLine* lines, u32 count) {
    KeptSet fresh = {};
    u32 moved = 0;
    for (u32 way = 0; way < count; way++) {
      fresh.tags[way] = lines[way].tag;
      fresh.halves[way] = lines[way].halves;
      moved |= L2Geometry::ways_with(set.tags, lines[way].tag);
    }
    fresh.last_ways = 1 << (count - 1);
    u32 staying = ~(moved | L2Geometry::ways_with(set.tags, 0)) & ones(L2_WAYS);
    for (u32 last : Bits{set.last_ways}) {
      u32 together = staying & ones(last + 1);
      if (count + population(together) > L2_WAYS) break;
      for (u32 way : Bits{together}) {
        fresh.tags[count] = set.tags[way];
        fresh.halves[count++] = set.halves[way];
      }
      fresh.last_ways |= 1 << (count - 1);
      staying &= ~together;
    }
    set = fresh;
  }

  KeptSet* sets_;
};
