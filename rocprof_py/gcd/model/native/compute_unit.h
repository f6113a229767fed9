// The state of a compute unit, and of the waves and workgroups on it.
#pragma once

#include "memory_pipeline.h"

// The completion times of a wave's latest memory instructions, which s_waitcnt counts in order.
template <u32 DEPTH>
struct Completions {
  u32 issued, known;
  Time last;
  struct Entry {
    i64 time : 40;  // Low bits suffice, since it is never far from `last`.
    u64 step : 24;
  } entries[DEPTH];

  void clear() { issued = known = 0, last = 0; }

  INLINE void complete(Time time, u32 step) {
    last = max(last, time);
    entries[known++ % DEPTH] = {last, step};
  }

  // The time and the step of the nth instruction, counted from one.
  INLINE Time time_of(u32 nth) const { return last - ((last - entries[(nth - 1) % DEPTH].time) & ones(40)); }
  INLINE u32 step_of(u32 nth) const { return entries[(nth - 1) % DEPTH].step; }
};

struct alignas(64) TimedWave {
  Time time, born;
  u32 slot, age;
  u32 awaited;  // It sleeps until the completion of this many vector instructions is known.
  u32 barrier_step : 24;
  u32 simd : 2;
  bool at_barrier : 1, retires_group : 1;
  u16 cu;
  Completions<16> scalar;  // LDS and scalar memory.
  Completions<64> vector;

  INLINE void prefetch() const {
    __builtin_prefetch(this);
    __builtin_prefetch(scalar.entries + 1);
    __builtin_prefetch(&vector);
  }
};

struct TimedGroup {
  u32 live, at_barrier;
  Time latest;  // Of arrivals at the barrier.
  Time end;
};

// How long something had at least one wave.
struct Residency {
  u32 waves;
  Time since;

  INLINE void enter(Time time) {
    if (!waves++) since = max(since, time);
  }
  INLINE Time leave(Time time) {
    Time stay = max<Time>(time - since, 0);
    waves -= 1;
    since += stay;
    return stay;
  }
};

struct ShaderEngine {
  Residency residency;
  u64 first_place, last_place;
};

struct Simd {
  Resource valu, matrix;
  Residency residency;
};

struct alignas(64) ComputeUnit {
  static constexpr u32 MOST_WAVES = 64;

  Simd simds[SIMDS_PER_CU];
  Resource scalar, lds;
  Residency residency;
  u32 next_simd, waiter_count;
  bool used, scheduled;
  u32 waiters[MOST_WAVES];  // For room in the memory pipeline, the oldest last.
  MemoryPipeline pipeline;

  INLINE void prefetch() const {
    for (u32 offset = 0; offset < __builtin_offsetof(ComputeUnit, waiters); offset += 64)
      __builtin_prefetch(reinterpret_cast<const u8*>(this) + offset);
  }
};
