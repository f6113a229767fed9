// A copy of the process, in which a dispatch can run without leaving a trace in the program's memory.
#pragma once

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "forks.h"
#include "layout.h"

// Returns as `fork` does, but runs none of the program's handlers, and sends no SIGCHLD that it could see.
// The copy cannot write to the `shared` regions, which are the only memory that it has in common with the program.
COLD static i64 copy_process(const Region* shared, u32 count) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const i64 child = syscall(SYS_clone, 0, 0, 0, 0, 0);
  if (child) {
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return child;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 0);
  if (!Forks::part_from_parent()) _exit(1);
  for (const Region* region = shared; region < shared + count; region++)
    if (!Forks::holds(region->begin) &&
        mprotect(reinterpret_cast<void*>(region->begin), region->end - region->begin, PROT_READ))
      _exit(1);
  return 0;
}

COLD static void send_all(int pipe, const void* data, u64 bytes) {
  for (const u8 *at = static_cast<const u8*>(data), *end = at + bytes; at < end;) {
    const i64 sent = syscall(SYS_write, pipe, at, end - at);
    if (sent <= 0) _exit(1);
    at += sent;
  }
}
