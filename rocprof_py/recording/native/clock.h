/* The simulated clock, in nanoseconds. Python, the C ABI and the MPI layer all share this one. */
#pragma once
#include "libc.h"

/* Stop host time and return the calling thread's time. Calls nest. */
i64 rocprof_py_enter(void);
/* Let host time run on, with the calling thread no earlier than `time`. */
void rocprof_py_leave(i64 time);
