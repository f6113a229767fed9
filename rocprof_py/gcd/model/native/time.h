// Simulated time, and what units of every kind do with it.
#pragma once

#include "layout.h"

using Time = i64;
constexpr Time CYCLE = TICKS_PER_CYCLE, QUAD = 4 * CYCLE, NEVER = ~0ul >> 1;

INLINE Time ticks(double cycles) { return Time(cycles * CYCLE + 0.5); }

// Something that serves one request at a time.
struct Resource {
  Time free = 0;

  // When a request that arrives at `time` is done.
  INLINE Time serve(Time time, Time duration) { return free = max(free, time) + duration; }
};

// The time during which at least one of several overlapping intervals was open. They come roughly in order.
struct Coverage {
  Time until = 0;

  // How much of an interval is new.
  INLINE Time add(Time begin, Time end) {
    Time fresh = max<Time>(end - max(begin, until), 0);
    until = max(until, end);
    return fresh;
  }
};

// How long something had at least one wave.
struct Residency {
  u32 waves;
  Time since;

  INLINE void enter(Time time) {
    if (!waves++) since = max(since, time);
  }

  // How much of the time until now has not been counted yet.
  INLINE Time leave(Time time) {
    Time stay = max<Time>(time - since, 0);
    waves -= 1;
    since += stay;
    return stay;
  }
};
