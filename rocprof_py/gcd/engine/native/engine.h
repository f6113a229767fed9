// Which workgroups run when, and on which thread.
//
// The model pulls records. So that threads can share the work, the engine runs ahead of it in batches: new
// workgroups before they are dispatched, and all those that are short of records whenever one runs out. What a
// race-free wave records does not depend on when it runs. Workgroups that the model does not see just run.
#pragma once

#include "threads.h"
#include "workgroup.h"

class Engine {
 public:
  bool begin() {
    if (int process = getpid(); process != process_)
      process_ = process, crew_ = Crew();  // Threads do not survive a fork.
    u64 waves = u64(dispatch.slots) * dispatch.waves_per_group, streams = dispatch.modelled_groups ? waves : 0;
    u8 *contexts, *buffers, *packed, *first_records;
    Stream* all_streams;
    bool has_memory =
        worker_pool_.lay_out([&] { workers_ = worker_pool_.take<Worker>(dispatch.threads); }) && pool_.lay_out([&] {
          groups_ = pool_.take<Group>(dispatch.slots);
          free_ = pool_.take<u32>(dispatch.slots), ready_ = pool_.take<u32>(dispatch.slots);
          batch_ = pool_.take<u32>(dispatch.slots), hungry_ = pool_.take<u32>(dispatch.slots);
          all_streams = pool_.take<Stream>(streams);
          contexts = pool_.take<u8>((dispatch.threads + dispatch.slots) * context_bytes());
          first_records = pool_.take<u8>(dispatch.threads * dispatch.waves_per_group * BUFFER_BYTES);
          packed = pool_.take<u8>(streams * PACKED_BYTES);
          buffers = pool_.take<u8>(streams * BUFFER_BYTES);
        });
    if (!has_memory) return false;
    for (u32 thread = 0; thread < dispatch.threads; thread++, contexts += context_bytes()) {
      Worker& worker = workers_[thread];
      worker.counts = static_cast<BlockCounts*>(dispatch.counts) + thread * (dispatch.block_count + THREAD_GAP);
      worker.reads = static_cast<u64*>(dispatch.reads) + thread * (dispatch.step_count + THREAD_GAP);
      worker.context = contexts;
      worker.affine_credit = -1;
      worker.records = first_records + thread * dispatch.waves_per_group * BUFFER_BYTES;
      if (dispatch.xnack) __builtin_memset(worker.mapped_pages, 0, sizeof worker.mapped_pages);
    }
    for (u32 slot = 0; slot < dispatch.slots; slot++, contexts += context_bytes()) {
      u64 first_wave = u64(slot) * dispatch.waves_per_group;
      groups_[slot] = {.context = contexts,
                       .streams = all_streams + first_wave,
                       .scratch = dispatch.scratch_base + first_wave * dispatch.scratch_bytes,
                       .buffers = buffers + first_wave * BUFFER_BYTES,
                       .packed = packed + first_wave * PACKED_BYTES,
                       .finished = true};
      free_[slot] = dispatch.slots - 1 - slot;
    }
    auto [first_sgpr, first_word, words] = dispatch.preload;
    __builtin_memcpy(dispatch.user_sgprs + first_sgpr, reinterpret_cast<u32*>(dispatch.kernarg.begin) + first_word,
                     4 * words);
    number_work_items(dispatch.workgroup, whole_group_ids);
    free_count_ = dispatch.slots;
    next_id_ = ready_first_ = ready_end_ = batch_count_ = hungry_count_ = 0;
    threads_ = waves_in_grid() >= WORTH_THREADS ? dispatch.threads : 1;
    unmodelled_begun_ = message_sent = false;
    grid_barrier.arrived = 0;
    return true;
  }

  // A dispatch that has paused is long enough to be worth threads, however few its waves.
  void resume() { threads_ = dispatch.threads; }

  // Leaves no thread running, so that Python may look at the waves or change their code.
  //
  // It comes at any real time, so it must not change which slots later workgroups get: their scratch memory is there.
  void settle() { crew_.finish(); }

  Group& group(u32 slot) { return groups_[slot]; }

  // The slot of the next workgroup, whose first records are ready unless the dispatch has faulted.
  u32 take_group() {
    if (ready_first_ == ready_end_) {
      if (!batch_count_) start_new_groups();
      collect_new_groups();
      if (!dispatch.ordered) start_new_groups();
    }
    return ready_[ready_first_++ % dispatch.slots];
  }

  void release_group(u32 slot) {
    free_[free_count_++] = slot;
    dispatch.groups_done += 1;
  }

  // The model has read a good part of what a wave of this workgroup recorded.
  void note_hunger(u32 slot) {
    if (groups_[slot].hungry || groups_[slot].finished) return;
    groups_[slot].hungry = true;
    hungry_[hungry_count_++] = slot;
  }

  // The model has run out of records in this workgroup.
  void refill(u32 slot) {
    settle();
    note_hunger(slot);
    crew_.open([](u32 thread, u32 item) { engine.turn(thread, engine.hungry_[item]); }, hungry_count_, threads_);
    crew_.finish();
    while (hungry_count_) groups_[hungry_[--hungry_count_]].hungry = false;
  }

  // Runs the workgroups that the model does not see, until about `deadline`. Returns whether all are done.
  bool run_unmodelled(i64 deadline) {
    u32 slots = min(dispatch.threads, dispatch.slots);
    for (u32 slot = 0; slot < slots && !unmodelled_begun_; slot++)
      groups_[slot].streams = nullptr, groups_[slot].last_id = groups_[slot].id;
    unmodelled_begun_ = true;
    deadline_ = deadline;
    crew_.open([](u32 thread, u32 slot) { engine.work_through(thread, engine.groups_[slot]); }, slots, threads_);
    crew_.finish();
    return dispatch.groups_done == dispatch.group_count;
  }

  // After one wave has halted at a breakpoint: fills the device, and lets every wave get there or as far as it can.
  COLD void bring_to_rest() {
    constexpr u32 MOST_TURNS = 4096;
    for (u32 slot = 0; slot < dispatch.slots; slot++) {
      Group& group = groups_[slot];
      if (group.finished && next_id_ < dispatch.group_count)
        group.id = next_id_++, group.started = group.finished = false;
      for (u32 index = 0; group.started && !group.finished && index < group.waves; index++)
        wave_in(group.context, index)->stream = nullptr;
      group.streams = nullptr;
      for (u32 turns = 0; turns < MOST_TURNS && can_move(group); turns++) turn_despite_fault(group);
    }
  }

  static Engine engine;

 private:
  static constexpr u64 WORTH_THREADS = 512, WAVES_BETWEEN_CLOCKS = 1024, LONGEST_RANGE = 64;

  static u64 waves_in_grid() { return dispatch.group_count * dispatch.waves_per_group; }

  void turn(u32 thread, u32 slot) {
    if (!faulted() && !_setjmp(&workers_[thread].on_fault)) advance(workers_[thread], groups_[slot]);
  }

  OUTLINE void turn_despite_fault(Group& group) {
    if (!_setjmp(&workers_[0].on_fault)) advance(workers_[0], group);
  }

  static bool can_move(const Group& group) {
    for (u32 index = 0; group.started && !group.finished && index < group.waves; index++)
      if (wave_in(group.context, index)->status <= Status::PARKED) return true;
    return !group.started && !group.finished;
  }

  void start_new_groups() {
    batch_count_ = min<u64>(min(dispatch.batch_groups, free_count_), dispatch.modelled_groups - next_id_);
    for (u32 item = 0; item < batch_count_; item++) {
      Group& fresh = groups_[batch_[item] = free_[--free_count_]];
      fresh.id = next_id_++;
      fresh.started = fresh.finished = false;
    }
    crew_.open([](u32 thread, u32 item) { engine.turn(thread, engine.batch_[item]); }, batch_count_, threads_);
  }

  void collect_new_groups() {
    crew_.finish();
    for (u32 item = 0; item < batch_count_; item++) ready_[ready_end_++ % dispatch.slots] = batch_[item];
    batch_count_ = 0;
  }

  bool claim_range(Group& slot) {
    u64 length = min(max(dispatch.group_count / (16 * dispatch.threads), 1ul), LONGEST_RANGE);
    u64 first = __atomic_fetch_add(&next_id_, length, __ATOMIC_RELAXED);
    if (first >= dispatch.group_count) return false;
    slot.id = first;
    slot.last_id = min(first + length, dispatch.group_count) - 1;
    return true;
  }

  OUTLINE u64 run_ranges(Worker& worker, Group& slot) {
    u64 done = 0;
    for (u64 effort = 0; !faulted(); effort += dispatch.waves_per_group * (slot.finished ? 1 : 16)) {
      if (effort >= WAVES_BETWEEN_CLOCKS && (effort = 0, real_nanoseconds() > deadline_)) break;
      if (slot.finished) {
        if (slot.id < slot.last_id) slot.id += 1;
        else if (!claim_range(slot)) break;
        slot.started = false;
      }
      advance(worker, slot);
      done += slot.finished;
    }
    return done;
  }

  void work_through(u32 thread, Group& slot) {
    if (!_setjmp(&workers_[thread].on_fault))
      __atomic_fetch_add(&dispatch.groups_done, run_ranges(workers_[thread], slot), __ATOMIC_RELAXED);
  }

  Pool pool_, worker_pool_;
  Crew crew_;
  Worker* workers_ = nullptr;
  Group* groups_ = nullptr;
  u32 *batch_ = nullptr, *hungry_ = nullptr;
  i64 deadline_ = 0;
  alignas(64) u32* free_ = nullptr, *ready_ = nullptr;
  u64 next_id_ = 0, ready_first_ = 0, ready_end_ = 0;
  u32 free_count_ = 0, batch_count_ = 0, hungry_count_ = 0, threads_ = 1;
  int process_ = 0;
  bool unmodelled_begun_ = false;
};

constinit Engine Engine::engine;
