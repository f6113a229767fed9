/* The simulated clock, in nanoseconds. Python, the C ABI and the MPI layer all share this one. */
#pragma once
#include "libc.h"

/* Stop host time and return the calling thread's time. Calls nest. */
i64 rocprof_py_enter(void);
/* Let host time run on, with the calling thread no earlier than `time`. */
void rocprof_py_leave(i64 time);
/* The time for a program's own timer. On the main thread it joins the clocks of all threads. */
i64 rocprof_py_timer(void);
/* Make the C library's wall clocks read the simulated one, if this library was preloaded. */
void rocprof_py_simulate_timers(void);
