/* Keeps the simulator alive for a program's last destructor.

   Exit handlers run in reverse order of registration, so a library that the simulator loads on demand, such as
   LLVM, would be destroyed before an older object of the program's that still launches kernels. Such a library's
   handlers are therefore dropped. This works from any library that comes before the C library in the search order:
   the preloaded clock, or the stand-in for HIP that the program links with. */
#pragma once
#include "clock.h"

int __cxa_atexit(void (*handler)(void*), void* argument, void* library) {
  static __typeof__(&__cxa_atexit) next;
  if (rocprof_py_simulating(0)) return 0;
  if (!next) next = dlsym(RTLD_NEXT, "__cxa_atexit");
  return next(handler, argument, library);
}
