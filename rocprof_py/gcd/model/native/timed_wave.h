// What the model knows of a wave: its own time, and the counters that s_waitcnt waits for.
#pragma once

#include "chip.h"

// The completion times of a wave's latest memory instructions, which s_waitcnt counts in order.
template <u32 DEPTH>
struct WaitCounter {
  u32 issued, known;
  Time last;
  struct Entry {
    i64 time : 40;  // Low bits suffice, since it is never far from `last`.
    u64 step : 24;
  } entries[DEPTH];

  void clear() {
    issued = known = 0;
    last = 0;
  }

  INLINE void complete(Time time, u32 step) {
    last = max(last, time);
    entries[known++ % DEPTH] = {last, step};
  }

  // The nth instruction, counted from one, turns out to be complete no sooner than this.
  INLINE void delay(u32 nth, Time time) {
    for (u32 later = nth; later <= known; later++)
      if (remembers(later)) entries[(later - 1) % DEPTH].time = max(time_of(later), time);
    last = max(last, time);
  }

  INLINE bool remembers(u32 nth) const { return known - nth < DEPTH; }
  INLINE Time time_of(u32 nth) const { return last - ((last - entries[(nth - 1) % DEPTH].time) & ones(40)); }
  INLINE u32 step_of(u32 nth) const { return entries[(nth - 1) % DEPTH].step; }
};

struct alignas(64) TimedWave {
  Time time, born;
  u32 age;
  u32 awaited;          // It sleeps until the completion of this many vector instructions is known.
  u32 stopped_at : 24;  // The step of its barrier, or of its end.
  u32 simd : 2;
  bool at_barrier : 1, is_ending : 1, retires_group : 1, awaits_scalars : 1;
  u16 bay;             // Of its workgroup.
  u16 unanswered;      // Scalar loads.
  u8 cu;               // Within its shader engine, as the bay is.
  WaitCounter<64> vm;                // Vector memory.
  alignas(64) WaitCounter<16> lgkm;  // LDS and scalar memory.

  INLINE void prefetch() const {
    __builtin_prefetch(this);
    __builtin_prefetch(vm.entries + 1);
    __builtin_prefetch(&lgkm);
  }

  INLINE void finish_issue(Chip& chip, Time until, u32 step) {
    chip.profile_of(step).issue_time += until - time;
    time = until;
  }

  INLINE void idle_until(Chip& chip, Time until, u32 step) {
    if (until <= time) return;
    chip.totals.wait_time += until - time;
    chip.profile_of(step).wait_time += until - time;
    time = until;
  }

  // Waits until at most `allowed` instructions are outstanding.
  template <u32 DEPTH>
  INLINE void await(Chip& chip, WaitCounter<DEPTH>& counter, u32 allowed) {
    const u32 nth = counter.issued - allowed;
    if (counter.issued > allowed && counter.last > time && counter.remembers(nth))
      idle_until(chip, counter.time_of(nth), counter.step_of(nth));
    if (!allowed) counter.issued = counter.known = 0;  // The first entries are the ones that the host has cached.
  }

  // Whether it has to sleep until its scalar loads have been answered.
  INLINE bool awaits_answers() { return unanswered && (awaits_scalars = true); }

  // Returns false if one of those instructions has yet to be answered. The answer then wakes the wave.
  INLINE bool await_vector_memory(Chip& chip, u32 allowed) {
    if (vm.issued - vm.known > allowed) {
      awaited = vm.issued - allowed;
      return false;
    }
    await(chip, vm, allowed);
    return true;
  }
};
static_assert(SIMDS_PER_CU <= 4);

struct TimedGroup {
  u32 slot;  // In the engine.
  u32 waves, live, at_barrier;
  Time latest;  // Of arrivals at the barrier.
  Time end;
};
