// The queue of events. An event is a number: that of a wave, of an address unit or of the dispatcher.
#pragma once

#include "time.h"

// A timing wheel. Events within one bucket come in the order in which they were scheduled.
class Events {
 public:
  static constexpr u32 BATCH = 128;
  static constexpr Time BUCKET = 32 * CYCLE, BUCKET_BITS = __builtin_ctzl(BUCKET);

  void reset(u32* links) {
    links_ = links;
    bucket_ = 0;
    memset(occupied_, 0, sizeof occupied_);
  }

  Time now() const { return bucket_ * BUCKET; }
  Time horizon() const { return now() + BUCKET; }

  // An event beyond the wheel's reach comes early, and has to notice that.
  INLINE void schedule(u32 event, Time time) {
    u32 slot = min<u64>(max<i64>(time >> BUCKET_BITS, bucket_), bucket_ + SLOTS - 1) % SLOTS;
    u64& word = occupied_[slot / 64];
    u64 bit = 1ul << slot % 64;
    if (word & bit) links_[last_[slot]] = event;
    else first_[slot] = event;
    last_[slot] = event;
    word |= bit;
  }

  // Takes the next events, all of one bucket and at most BATCH. Returns how many.
  INLINE u32 take(u32* events) {
    for (u32 scanned = 0; scanned <= SLOTS / 64; scanned++) {
      u32 slot = bucket_ % SLOTS;
      u64 ahead = occupied_[slot / 64] >> slot % 64;
      if (!ahead) {
        bucket_ += 64 - slot % 64;
        continue;
      }
      bucket_ += lowest(ahead);
      slot += lowest(ahead);
      u32 count = 0, event = first_[slot];
      for (; count < BATCH; event = links_[event]) {
        events[count++] = event;
        if (event != last_[slot]) continue;
        occupied_[slot / 64] &= ~(1ul << slot % 64);
        break;
      }
      first_[slot] = event;
      return count;
    }
    return 0;
  }

 private:
  static constexpr u32 SLOTS = 2048;
  u64 occupied_[SLOTS / 64] = {};
  u32 first_[SLOTS] = {}, last_[SLOTS] = {};
  u32* links_ = nullptr;
  i64 bucket_ = 0;
};
