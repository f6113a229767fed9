// The scalar data cache (SQC), which neighbouring compute units share.
//
// Only so many requests can wait for misses. Further ones queue at its input, and then no more issue. A cold
// dispatch's arguments come from the host.
#pragma once

#include "l2.h"
#include "lru_tags.h"
#include "timed_wave.h"

class ScalarCache {
 public:
  bool used;  // In this dispatch. Until then the rest is not valid.

  void reset(Chip& chip, LruTags::Set* sets) {
    *this = {};
    used = true;
    latest_ = ~0ul;
    tags_.reset(sets, LruTags::sets_for(chip.scalar_cache_bytes));
    chip.totals.scalar_caches_used += 1;
  }

  // A scalar memory instruction, which takes the scalar ALU for a cycle from `start` on.
  INLINE void access(Chip& chip, L2& l2, TimedWave& wave, Resource& scalar_alu, Record* record, Time start) {
    Time issued = max(wave.time, scalar_alu.serve(start, CYCLE)), taken = issued;
    if (waiting_ >= MOST_WAITING && issued < all_arrived_) {
      chip.totals.scalar_stall_time += stalls_.add(issued, all_arrived_);
      taken = all_arrived_;
      if (++waiting_ > MOST_WAITING + QUEUED_AT_INPUT) issued = taken;
    }
    Time done = arrival(chip, l2, record, taken) + chip.timings.scalar_hit;
    chip.busy.scalar += CYCLE;
    chip.totals.scalar_level_time += done - wave.time;
    wave.lgkm.issued += 1;
    wave.lgkm.complete(done, record->step);
    wave.finish_issue(chip, issued + QUAD, record->step);
  }

 private:
  static constexpr u32 MISSES_IN_FLIGHT = 8, MOST_WAITING = 31, QUEUED_AT_INPUT = 32;

  struct Miss {
    u64 line;
    Time arrival;
  };

  // When the line is in the cache.
  INLINE Time arrival(Chip& chip, L2& l2, Record* record, Time time) {
    Line line = record->lines()[0];
    u64 number = 2 * line.number + line.halves() / 2;
    Time arrives = time;
    if (record->memory.flags & (IS_GLC | IS_UNCACHED) || !touch(number)) {
      arrives = l2.read_scalar(line.number, line.halves(), record->memory.flags, time, record->step);
      if (!chip.inherited && chip.holds_arguments(line.number))
        arrives = max(arrives, time + ticks(chip.argument_cycles));
      waiting_ = time < all_arrived_ ? waiting_ + 1 : 1;
      misses_[miss_count_++ % MISSES_IN_FLIGHT] = {number, arrives};
      all_arrived_ = max(all_arrived_, arrives);
      chip.totals.scalar_misses += 1;
      return arrives;
    }
    for (u32 n = 0; n < MISSES_IN_FLIGHT && time < all_arrived_; n++)
      if (misses_[n].line == number) arrives = max(arrives, misses_[n].arrival);
    (arrives > time ? chip.totals.scalar_duplicates : chip.totals.scalar_hits) += 1;
    waiting_ += arrives > time;
    return arrives;
  }

  INLINE bool touch(u64 line) {
    if (line == latest_) return true;
    latest_ = line;
    return tags_.touch(line);
  }

  u64 latest_;
  LruTags tags_;
  Time all_arrived_;
  Miss misses_[MISSES_IN_FLIGHT];
  u32 miss_count_, waiting_;
  Coverage stalls_;
};
