// What the waves of one dispatch share.
#pragma once

#include <sched.h>

#include "layout.h"

// Counts the polls of memory since a wave last ended or changed memory. Only a kernel that runs on one thread polls.
class PollCount {
 public:
  void note_poll() { polls_ += 1; }

  // Stores are compared with what they replace only once the polls look like a wait, since that is slow.
  bool is_watching() const { return polls_ >= UNWATCHED; }

  // Enough for every wave to have had some turns.
  bool is_due() const { return polls_ >= LEAST + PER_WAVE * live_waves; }

  void note_progress() {
    window_ += is_watching();
    progressions += polls_ != 0;
    polls_ = 0;
  }

  // Others may change memory during a pause, so nothing that waves did before it proves anything.
  void begin_window() {
    window_ += 1;
    polls_ = UNWATCHED;
  }

  // Numbers the stretches in which memory stayed as it was, from one.
  u32 window() const { return window_; }

  // How long the polls before the watched ones took, if the watched ones took this long.
  i64 unwatched_time(i64 watched_time) const { return watched_time * i64(UNWATCHED) / i64(polls_ - UNWATCHED); }

  u64 live_waves = 0;
  u64 progressions = 0;  // How often polls were followed by progress.

 private:
  static constexpr u64 UNWATCHED = 256, LEAST = 2048, PER_WAVE = 256;
  u64 polls_ = 0;
  u32 window_ = 1;
};

// The grid-wide barrier of the global wave sync unit.
struct GridBarrier {
  u32 arrived = 0;
  u32 generation = 1;
};

struct DispatchState : Dispatch {
  alignas(64) PollCount polls;
  GridBarrier grid_barrier;
  u8 *undo_log = nullptr, *undo_end = nullptr;
  bool message_sent = false;
  bool fault_lock = false, migration_lock = false;
  alignas(64) bool atomic_lock = false;
  alignas(64) u32 whole_group_ids[MAX_WORKGROUP_SIZE];  // v0 of each work-item, unless the grid's edge cuts its group.

  const Step* step_table() const { return static_cast<const Step*>(steps); }
  const Block* block_table() const { return static_cast<const Block*>(blocks); }
  bool follows_outcomes() const { return outcomes || expected; }
  bool faulted() const { return __atomic_load_n(&fault.kind, __ATOMIC_RELAXED); }

  // The entry of the allocation table for an offset into the arena.
  u64& table_entry(u64 offset) const { return static_cast<u64*>(table)[offset >> GRANULE_BITS]; }
};

// For what is brief. Unlike a mutex it needs no care when a dispatch begins or a process forks.
class SpinLock {
 public:
  INLINE explicit SpinLock(bool& flag, bool is_needed = true) : flag_(is_needed ? &flag : nullptr) {
    for (u32 spins = 0; is_needed && __atomic_exchange_n(flag_, true, __ATOMIC_ACQUIRE);)
      while (__atomic_load_n(flag_, __ATOMIC_RELAXED)) ++spins < SPINS ? relax() : void(sched_yield());
  }
  INLINE ~SpinLock() {
    if (flag_) __atomic_store_n(flag_, false, __ATOMIC_RELEASE);
  }

 private:
  static constexpr u32 SPINS = 256;
  bool* flag_;
};
