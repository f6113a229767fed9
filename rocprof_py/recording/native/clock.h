/* The simulated clock, in nanoseconds. Python, the C ABI and the MPI layer all share this one. */
#pragma once
#include "common.h"

/* Stop host time and return the calling thread's time. Calls nest. */
i64 rocprof_py_enter(void);
/* Let host time run on, with the calling thread no earlier than `time`. */
void rocprof_py_leave(i64 time);
/* Between `enter` and `leave`: let host time run while the thread waits for other threads, or stop it again.
   Returns the thread's time. */
i64 rocprof_py_idle(int idle);
/* The main thread's time, for a thread of the runtime's own. */
i64 rocprof_py_peek(void);
/* From now on the calling thread's timers read real time. */
void rocprof_py_stand_apart(void);
/* Count the calling thread into the simulator's code or out of it, and return the count. */
int rocprof_py_simulating(int change);
