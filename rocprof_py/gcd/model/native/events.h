// A shader engine's queue of events. An event is a number: that of a wave or of an address unit.
#pragma once

#include "../../engine/native/storage.h"
#include "time.h"

// A timing wheel. Events within one bucket come in the order in which they were scheduled. Those beyond its reach
// wait in a heap.
class Events {
 public:
  static constexpr u32 BATCH = 128;
  static constexpr Time BUCKET = 32 * CYCLE, BUCKET_BITS = __builtin_ctzl(BUCKET);

  void carve(Storage& storage, u32 events) {
    links_ = storage.take<u32>(events);
    distant_ = storage.take<Distant>(events);
  }

  void begin() {
    bucket_ = distant_count_ = 0;
    memset(occupied_, 0, sizeof occupied_);
  }

  Time now() const { return bucket_ * BUCKET; }
  Time horizon() const { return now() + BUCKET; }

  INLINE void schedule(u32 event, Time time) {
    const i64 bucket = max<i64>(time >> BUCKET_BITS, bucket_);
    if (__builtin_expect(bucket >= bucket_ + SLOTS, 0)) return put_off({bucket, event});
    u32 slot = u64(bucket) % SLOTS;
    u64& word = occupied_[slot / 64];
    u64 bit = 1ul << slot % 64;
    if (word & bit) links_[last_[slot]] = event;
    else first_[slot] = event;
    last_[slot] = event;
    word |= bit;
  }

  // No event may be due before that bucket.
  INLINE void advance(i64 bucket) {
    bucket_ = bucket;
    if (distant_count_ && distant_->bucket < bucket + SLOTS) bring_near();
  }

  bool has_due() const { return occupied_[u64(bucket_) % SLOTS / 64] >> u64(bucket_) % 64 & 1; }

  // Takes some of the present bucket's events, at most BATCH. Returns how many.
  INLINE u32 take(u32* events) {
    const u32 slot = u64(bucket_) % SLOTS;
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

  // The first that has an event, or NEVER.
  INLINE i64 next_bucket() const {
    for (u64 bucket = bucket_; bucket < u64(bucket_) + SLOTS; bucket += 64 - bucket % 64)
      if (const u64 ahead = occupied_[bucket % SLOTS / 64] >> bucket % 64) return bucket + lowest(ahead);
    return distant_count_ ? distant_->bucket : NEVER;
  }

 private:
  static constexpr u32 SLOTS = 2048;

  struct Distant {
    i64 bucket;
    u32 event;
  };

  COLD void put_off(Distant added) {
    u32 place = distant_count_++;
    for (; place && distant_[(place - 1) / 2].bucket > added.bucket; place = (place - 1) / 2)
      distant_[place] = distant_[(place - 1) / 2];
    distant_[place] = added;
  }

  // Moves what has come within reach to the wheel.
  COLD void bring_near() {
    while (distant_count_ && distant_->bucket < bucket_ + SLOTS) {
      schedule(distant_->event, distant_->bucket * BUCKET);
      const Distant last = distant_[--distant_count_];
      u32 place = 0;
      for (u32 child; (child = 2 * place + 1) < distant_count_; place = child) {
        child += child + 1 < distant_count_ && distant_[child + 1].bucket < distant_[child].bucket;
        if (last.bucket <= distant_[child].bucket) break;
        distant_[place] = distant_[child];
      }
      distant_[place] = last;
    }
  }

  u32* links_;
  Distant* distant_;
  u32 distant_count_;
  i64 bucket_;
  u64 occupied_[SLOTS / 64];
  u32 first_[SLOTS], last_[SLOTS];
};
