// Host memory for the arrays of a dispatch, which is kept for the next one.
#pragma once

#include <sys/mman.h>

#include "base.h"

// A mapping and not malloc: a dispatch lays out room for the most that it could need, and only what it touches may
// cost anything. Huge pages keep the state of thousands of waves within the host's TLB.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  ~Storage() { release(); }

  // Calls `carve` twice: to learn how much it takes, and then to hand that out. Fresh memory is zero.
  template <class Carve>
  bool lay_out(Carve carve) {
    used_ = 0;
    carve();
    if (used_ > size_ && !grow(round_up(used_, HUGE_PAGE))) return false;
    used_ = 0;
    carve();
    return true;
  }

  template <class T>
  T* take(u64 count) {
    u64 address = base_ + used_;
    used_ += round_up(count * sizeof(T), 64);
    return reinterpret_cast<T*>(address);
  }

 private:
  static constexpr u64 HUGE_PAGE = 2 << 20;

  COLD bool grow(u64 size) {
    release();
    mapping_ =
        mmap(nullptr, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping_ == MAP_FAILED) return false;
    size_ = size;
    base_ = round_up(reinterpret_cast<u64>(mapping_), HUGE_PAGE);
    madvise(reinterpret_cast<void*>(base_), size_, MADV_HUGEPAGE);
    return true;
  }

  void release() {
    if (size_) munmap(mapping_, size_ + HUGE_PAGE);
    size_ = 0;
  }

  void* mapping_ = nullptr;
  u64 base_ = 0, size_ = 0, used_ = 0;
};
