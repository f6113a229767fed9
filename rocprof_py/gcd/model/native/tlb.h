// The vector L1's translation cache (UTCL1): fully associative, first in first out.
#pragma once

#include "layout.h"

class Tlb {
 public:
  void reset(double entries) {
    count_ = min<u32>(max<u32>(entries, 1), MOST_ENTRIES);
    next_ = 0;
    memset(hints_, 0, sizeof hints_);
    memset(pages_, 0, sizeof pages_);
  }

  // Whether the page was there. It is afterwards.
  INLINE bool touch(u32 page) {
    u8& hint = hints_[page % HINTS];
    if (pages_[hint] == page + 1) return true;
    for (u32 n = 0; n < count_; n += 8) {
      if (none(u32x8(read<u32x8>(pages_ + n) == page + 1))) continue;
      for (hint = n; pages_[hint] != page + 1;) hint++;
      return true;
    }
    hint = next_;
    pages_[next_] = page + 1;
    next_ = next_ + 1 == count_ ? 0 : next_ + 1;
    return false;
  }

 private:
  static constexpr u32 MOST_ENTRIES = 128, HINTS = 64;

  u32 count_, next_;
  u8 hints_[HINTS];          // Where a page with these low bits was last found.
  u32 pages_[MOST_ENTRIES];  // Counted from one.
};
