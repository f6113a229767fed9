// The scalar data cache (SQC), which neighbouring compute units share.
//
// Only so many requests can wait for misses. Further ones queue at its input, and then no more issue. A cold
// dispatch's arguments come from the host.
#pragma once

#include "crossbar.h"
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

  // A scalar memory instruction, which takes the scalar ALU for a cycle from `start` on. The wave goes on even if it
  // takes a packet, whose answer then says how much later the instruction is complete.
  INLINE void access(Chip& chip, u16 id, TimedWave& wave, Resource& scalar_alu, Record* record, Time start,
                     Packets& packets) {
    Time issued = max(wave.time, scalar_alu.serve(start, CYCLE)), taken = issued;
    if (waiting_ >= MOST_WAITING && issued < all_arrived_) {
      chip.totals.scalar_stall_time += stalls_.add(issued, all_arrived_);
      taken = all_arrived_;
      if (++waiting_ > MOST_WAITING + QUEUED_AT_INPUT) issued = taken;
    }
    const Line line = record->lines()[0];
    const u64 number = 2 * line.number + line.halves() / 2;
    const bool misses = record->memory.flags & (IS_GLC | IS_UNCACHED) || !touch(number);
    Time arrives = taken;
    const u32 awaited = misses ? note_miss(chip, number, taken) : note_hit(chip, number, arrives);
    const Time done = arrives + chip.timings.scalar_hit;
    chip.busy.scalar += CYCLE;
    chip.totals.scalar_level_time += done - wave.time;
    wave.lgkm.issued += 1;
    wave.lgkm.complete(done, record->step);
    wave.finish_issue(chip, issued + QUAD, record->step);
    if (awaited == NO_MISS) return;
    *packets.end = {.sent = arrives,
                    .step = record->step,
                    .kind = RecordKind::SCALAR,
                    .flags = record->memory.flags,
                    .line_count = misses,
                    .wave = id,
                    .miss = u8(awaited),
                    .nth = wave.lgkm.issued};
    packets.end->lines()[0] = line;
    packets.send();
    wave.unanswered += 1;
  }

  // A packet without a line has only waited for an earlier one.
  void receive(Chip& chip, TimedWave& wave, Packet& packet) {
    Miss& miss = misses_[packet.miss];
    if (packet.line_count) {
      const bool is_argument = !chip.inherited && chip.holds_arguments(packet.lines()->number);
      miss.arrival = max(packet.back, packet.sent + is_argument * ticks(chip.argument_cycles));
      miss.unanswered -= 1;
      unanswered_ -= 1;
      all_arrived_ = max(all_arrived_, miss.arrival);
    }
    const Time delay = max<Time>(miss.arrival - packet.sent, 0);
    chip.totals.scalar_level_time += delay;
    wave.lgkm.delay(packet.nth, packet.sent + delay + chip.timings.scalar_hit);
    wave.unanswered -= 1;
  }

 private:
  static constexpr u32 MISSES_IN_FLIGHT = 8, NO_MISS = MISSES_IN_FLIGHT, MOST_WAITING = 31, QUEUED_AT_INPUT = 32;

  struct Miss {
    u64 line;
    Time arrival;
    u32 unanswered;  // Its own packet, and those of the misses that had its place before.
  };

  bool is_filling(Time time) const { return unanswered_ || time < all_arrived_; }

  // These two return the miss whose answer the instruction needs, or NO_MISS.
  u32 note_miss(Chip& chip, u64 line, Time time) {
    const u32 place = miss_count_++ % MISSES_IN_FLIGHT;
    waiting_ = is_filling(time) ? waiting_ + 1 : 1;
    misses_[place].line = line;
    misses_[place].unanswered += 1;
    unanswered_ += 1;
    all_arrived_ = max(all_arrived_, time + ticks(chip.l2_hit_cycles));
    chip.totals.scalar_misses += 1;
    return place;
  }

  // Puts `time` off until the line is there, as far as that is known.
  INLINE u32 note_hit(Chip& chip, u64 line, Time& time) {
    const Time asked = time;
    u32 awaited = NO_MISS;
    for (u32 n = 0; n < MISSES_IN_FLIGHT && is_filling(asked); n++) {
      if (misses_[n].line != line) continue;
      if (misses_[n].unanswered) awaited = n;
      else time = max(time, misses_[n].arrival);
    }
    const bool waits = time > asked || awaited != NO_MISS;
    (waits ? chip.totals.scalar_duplicates : chip.totals.scalar_hits) += 1;
    waiting_ += waits;
    return awaited;
  }

  INLINE bool touch(u64 line) {
    if (line == latest_) return true;
    latest_ = line;
    return tags_.touch(line);
  }

  u64 latest_;
  LruTags tags_;
  Time all_arrived_;  // At the soonest, while any are unanswered.
  u32 miss_count_, waiting_, unanswered_;
  Coverage stalls_;
  Miss misses_[MISSES_IN_FLIGHT];
};
