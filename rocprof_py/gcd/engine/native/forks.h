// Managed memory is a shared mapping (`gcd/host_touches.py` says why), but a child has to get a copy of its own.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "layout.h"

// What `pthread_atfork` calls. That itself is in a static part of the C library, which is not linked.
extern "C" int __register_atfork(void (*prepare)(), void (*parent)(), void (*child)(), void* library);

class Forks {
 public:
  // The caller keeps the regions up to date. One whose end is 0 is not in use.
  COLD static bool guard(Region* regions, u32 count) {
    regions_ = regions, count_ = count;
    return __register_atfork(before, in_parent, in_child, nullptr) == 0;
  }

  COLD static bool holds(u64 address) {
    for (u32 n = 0; n < count_; n++)
      if (regions_[n].begin <= address && address < regions_[n].end) return true;
    return false;
  }

  // In a child. Returns whether there was memory enough.
  COLD static bool part_from_parent() {
    for (u32 n = 0; n < count_; n++)
      if (regions_[n].end && !make_private(regions_[n])) return false;
    return true;
  }

 private:
  static inline Region* regions_ = nullptr;
  static inline u32 count_ = 0;
  // The parent stands still until the child, which has then made its copy, writes to it or dies.
  static inline __thread int pipe_[2];

  COLD static bool make_private(Region region) {
    const u64 size = region.end - region.begin, page = getpagesize();
    u8* shared = reinterpret_cast<u8*>(region.begin);
    void* copy = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED) return false;
    for (u64 begin = 0; begin < size; begin += PAGE) {
      // Reading what was never touched would allocate it. But a page that is swapped out looks the same.
      u8 resident[PAGE / 4096];
      struct sysinfo system;
      const u64 bytes = min(size - begin, PAGE);
      const bool known =
          !mincore(shared + begin, bytes, resident) && !sysinfo(&system) && system.freeswap == system.totalswap;
      for (u64 at = 0; at < bytes; at += page)
        if (!known || resident[at / page] & 1)
          __builtin_memcpy(static_cast<u8*>(copy) + begin + at, shared + begin + at, page);
    }
    return mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, shared) != MAP_FAILED;
  }

  COLD static void before() {
    bool any = false;
    for (u32 n = 0; n < count_; n++) any |= regions_[n].end != 0;
    if (!any || pipe2(pipe_, O_CLOEXEC)) pipe_[0] = -1;
  }

  COLD static void in_parent() {
    if (pipe_[0] < 0) return;
    const int error = errno;
    close(pipe_[1]);
    for (char none; read(pipe_[0], &none, 1) < 0 && errno == EINTR;) {}
    close(pipe_[0]);
    errno = error;
  }

  COLD static void in_child() {
    if (!part_from_parent()) {
      constexpr char MESSAGE[] =
          "rocprof-py: no room for a forked child's copy of managed memory. Raise `ulimit -v`.\n";
      write(STDERR_FILENO, MESSAGE, sizeof MESSAGE - 1);
      _exit(1);
    }
    for (u32 n = 0; n < count_; n++) regions_[n].end = 0;
    if (pipe_[0] < 0) return;
    write(pipe_[1], "", 1);
    close(pipe_[0]), close(pipe_[1]);
  }
};
