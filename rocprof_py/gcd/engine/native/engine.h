// Which workgroups run when, and on which thread.
//
// The model pulls records. So that threads can share the work, the engine runs ahead of it in batches between its
// rounds: new workgroups before they are dispatched, and all those that are short of records once one ran out. What a
// race-free wave records does not depend on when it runs. Workgroups that the model does not see just run, each
// thread's in a spare slot of its own, and so do those that go on tape.
#pragma once

#include "edits.h"
#include "storage.h"
#include "tape.h"
#include "threads.h"
#include "workgroup.h"

class Engine {
 public:
  explicit Engine(DispatchState& dispatch) : dispatch_(dispatch), tape_(dispatch) {}

  // Returns false if the host has no memory for it.
  bool begin() {
    slots_ = dispatch_.modelled_groups ? dispatch_.slots : 0;
    spare_slots_ = min(dispatch_.threads, dispatch_.slots);
    is_recording_ = dispatch_.tape_bytes;
    if (!lay_out() || (is_recording_ && !tape_.begin())) return false;
    auto [first_sgpr, first_word, words] = dispatch_.preload;
    memcpy(dispatch_.user_sgprs + first_sgpr, reinterpret_cast<u32*>(dispatch_.kernarg.begin) + first_word, 4 * words);
    number_work_items(dispatch_, dispatch_.workgroup, dispatch_.whole_group_ids);
    if (dispatch_.lockstep_entry && !parts_too_often(dispatch_)) *static_cast<u64*>(dispatch_.partings) = 0;
    dispatch_.polls = {};
    dispatch_.grid_barrier = {};
    free_count_ = slots_;
    next_id_ = batch_taken_ = batch_count_ = 0;
    unmodelled_left_ = 0;
    is_worth_threads_ = dispatch_.group_count * dispatch_.waves_per_group >= WORTH_THREADS;
    if (!dispatch_.modelled_groups || is_recording_) leave_unmodelled(dispatch_.group_count);
    return true;
  }

  // Before each slice. The program has run since the last one, and may have forked or unmapped memory.
  void resume() {
    crew_.notice_fork();
    dispatch_.message_sent = false;
    for (u32 thread = 0; dispatch_.xnack && thread < dispatch_.threads; thread++)
      memset(workers_[thread].mapped_pages, 0, sizeof(Worker::mapped_pages));
  }

  // After each slice. No thread is at work then, so Python may look at the waves or change their code.
  void pause() {
    is_worth_threads_ = true;  // A dispatch that pauses is long enough, however few its waves.
    dispatch_.spread = dispatch_.flat_lds_accesses = 0;
    for (u32 thread = 0; thread < dispatch_.threads; thread++) {
      dispatch_.spread += workers_[thread].spread;
      dispatch_.flat_lds_accesses += workers_[thread].flat_lds_accesses;
    }
    dispatch_.groups_started = next_id_;
  }

  u32 slot_count() const { return slots_ + spare_slots_; }
  Group& group(u32 slot) { return groups_[slot]; }
  Crew& crew() { return crew_; }
  bool is_worth_threads() const { return is_worth_threads_; }

  // The slot of the next workgroup, whose first records are ready unless the dispatch has faulted.
  u32 take_group() {
    if (batch_taken_ == batch_count_) start_new_groups();
    return batch_[batch_taken_++];
  }

  void release_group(u32 slot) {
    free_[free_count_++] = slot;
    dispatch_.groups_done += 1;
  }

  // The model has read all or a good part of what a wave of this workgroup recorded. Any of its threads may call this.
  void note_hunger(u32 slot) {
    if (!groups_[slot].finished) __atomic_fetch_or(hungry_ + slot / 64, 1ul << slot % 64, __ATOMIC_RELAXED);
  }

  void feed_hungry() {
    u32 count = 0;
    for (u32 first = 0; first < slots_; first += 64) {
      for (u32 n : Bits{hungry_[first / 64]}) fed_[count++] = first + n;
      hungry_[first / 64] = 0;
    }
    share<&Engine::feed>(count);
  }

  // Sets the next workgroups of the grid aside for `run_unmodelled`.
  void leave_unmodelled(u64 count) {
    unmodelled_next_ = next_id_;
    unmodelled_end_ = next_id_ += count;
    unmodelled_left_ = count;
    range_length_ = min(max(count / (16 * dispatch_.threads), 1ul), LONGEST_RANGE);
  }

  bool has_unmodelled() const { return unmodelled_left_; }

  // Until about `deadline`.
  void run_unmodelled(i64 deadline) {
    u64 before = unmodelled_left_;
    deadline_ = deadline;
    share<&Engine::work_through_spare>(spare_slots_);
    if (dispatch_.expected && dispatch_.faulted()) undo(dispatch_);
    if (!is_recording_) dispatch_.groups_done += before - unmodelled_left_;
    else if (!unmodelled_left_ || tape_.is_full()) stop_recording();
  }

  // Whether every workgroup that holds a slot will go on as it does for as long as memory stays as it is. So many
  // of them are `waiting` for a place on the device.
  template <class HasPlace>
  bool all_wait_for_ever(HasPlace has_place, u32 waiting) {
    for (u32 slot = 0; slot < slots_; slot++) {
      if (!groups_[slot].is_live() || !has_place(slot)) continue;
      for (u32 index = 0; index < groups_[slot].waves; index++)
        if (!waits_for_ever(wave_in(dispatch_, groups_[slot].context, index))) return false;
      waiting += 1;
    }
    return waiting == slots_ - free_count_;
  }

  // After one wave has halted at a breakpoint: fills the device, and lets every wave get there or as far as it can.
  COLD void bring_to_rest() {
    constexpr u32 MOST_TURNS = 4096;
    for (u32 slot = 0; slot < slot_count(); slot++) {
      Group& group = groups_[slot];
      if (slot < slots_ && group.finished && next_id_ < dispatch_.group_count) group.assign(next_id_++);
      for (u32 index = 0; group.is_live() && index < group.waves; index++)
        wave_in(dispatch_, group.context, index)->stream = nullptr;
      group.streams = nullptr;
      for (u32 turns = 0; turns < MOST_TURNS && can_move(group); turns++) turn_despite_fault(group);
    }
  }

 private:
  static constexpr u64 WORTH_THREADS = 512, WAVES_BETWEEN_CLOCKS = 1024, LONGEST_RANGE = 64;
  static constexpr u64 CONTEXT_GAP = 2048;  // Beyond what the host prefetches at the end of another thread's.

  bool lay_out() {
    const u64 threads = dispatch_.threads, group_waves = dispatch_.waves_per_group;
    const u32 streaming_slots = is_recording_ ? slot_count() : slots_;
    const u64 streams = streaming_slots * group_waves, context = context_bytes(dispatch_);
    const u64 counts_each = dispatch_.block_count + THREAD_GAP;
    const u64 logs_each = slots_ ? dispatch_.step_count + THREAD_GAP : 0;
    BlockCounts* counts;
    WavePlace* places;
    StepLog* logs;
    u8 *contexts, *buffers, *packed, *first_records;
    if (!worker_storage_.lay_out([&] { workers_ = worker_storage_.take<Worker>(threads); })) return false;
    bool has_memory = storage_.lay_out([&] {
      counts = storage_.take<BlockCounts>(threads * counts_each);
      logs = storage_.take<StepLog>(threads * logs_each);
      groups_ = storage_.take<Group>(slot_count());
      free_ = storage_.take<u32>(slots_);
      batch_ = storage_.take<u32>(slots_);
      fed_ = storage_.take<u32>(slots_);
      hungry_ = storage_.take<u64>(slots_ / 64 + 1);
      streams_ = storage_.take<Stream>(streams);
      places = storage_.take<WavePlace>(slot_count() * group_waves);
      contexts = storage_.take<u8>(threads * CONTEXT_GAP + (threads + slot_count()) * context);
      first_records = storage_.take<u8>(threads * group_waves * BUFFER_BYTES);
      packed = storage_.take<u8>(streams * PACKED_BYTES);
      buffers = storage_.take<u8>(streams * BUFFER_BYTES);
      if (dispatch_.logs_outcomes) dispatch_.outcomes = storage_.take<Outcome>(MOST_OUTCOMES);
      if (dispatch_.expected) dispatch_.undo_log = dispatch_.undo_end = storage_.take<u8>(UNDO_BYTES);
    });
    if (!has_memory) return false;
    memset(hungry_, 0, (slots_ / 64 + 1) * sizeof *hungry_);
    dispatch_.counts = memset(counts, 0, threads * counts_each * sizeof *counts);
    dispatch_.logs = memset(logs, 0, threads * logs_each * sizeof *logs);
    for (u32 thread = 0; thread < threads; thread++) {
      Worker& worker = workers_[thread];
      worker.counts = counts + thread * counts_each;
      worker.logs = logs + thread * logs_each;
      worker.context = contexts + thread * (context + CONTEXT_GAP);
      worker.records = first_records + thread * group_waves * BUFFER_BYTES;
      worker.affine_credit = -1;
      worker.spread = worker.flat_lds_accesses = 0;
      worker.traits = {};
    }
    for (u32 slot = 0; slot < slot_count(); slot++) {
      u64 first_wave = slot * group_waves;
      groups_[slot] = {.context = contexts + threads * CONTEXT_GAP + (threads + slot) * context,
                       .streams = slot < streaming_slots ? streams_ + first_wave : nullptr,
                       .places = places + first_wave,
                       .scratch = dispatch_.scratch_base + first_wave * dispatch_.scratch_bytes,
                       .buffers = buffers + first_wave * BUFFER_BYTES,
                       .packed = packed + first_wave * PACKED_BYTES,
                       .finished = true};
    }
    for (u32 slot = 0; slot < slots_; slot++) free_[slot] = slots_ - 1 - slot;
    return true;
  }

  template <void (Engine::*TASK)(Worker&, u32)>
  void share(u32 items) {
    auto task = [](void* owner, u32 thread, u32 item) {
      Engine& engine = *static_cast<Engine*>(owner);
      (engine.*TASK)(engine.workers_[thread], item);
    };
    crew_.share(task, this, items, is_worth_threads_ ? dispatch_.threads : 1);
  }

  void feed(Worker& worker, u32 item) { turn(worker, groups_[fed_[item]]); }
  void start_from_batch(Worker& worker, u32 item) { turn(worker, groups_[batch_[item]]); }

  void turn(Worker& worker, Group& group) {
    if (dispatch_.faulted() || _setjmp(worker.on_fault)) return;
    if (dispatch_.edits) advance_and_edit(worker, group);
    else if (dispatch_.tape_bytes && (group.is_taped || (!group.started && tape_.holds(group)))) play(worker, group);
    else advance(dispatch_, worker, group);
  }

  // From here on the model takes the workgroups, from the first. Those that are not on the tape run as usual.
  COLD void stop_recording() {
    is_recording_ = false;
    next_id_ = unmodelled_left_ = 0;
    dispatch_.tape_is_full = tape_.is_full();
    auto* totals = reinterpret_cast<u64*>(&dispatch_.traits);
    for (const Worker* worker = workers_; worker < workers_ + dispatch_.threads; worker++) {
      for (u32 n = 0; totals + n < &dispatch_.traits.longest; n++) totals[n] += read<u64>(&worker->traits.read_lines + n);
      dispatch_.traits.longest = max(dispatch_.traits.longest, worker->traits.longest);
    }
  }

  OUTLINE void play(Worker& worker, Group& group) {
    if (!group.is_taped) {
      group.is_taped = true;
      tape_.rewind(group);
      for (Group* spare = groups_ + slots_; spare < groups_ + slot_count(); spare++)
        if (spare->id == group.id && spare->is_live()) take_over(dispatch_, group, *spare);
    }
    tape_.play(group);
    if (group.started) advance(dispatch_, worker, group);
    group.finished = (group.finished || !group.started) && !tape_.holds(group);
  }

  COLD void advance_and_edit(Worker& worker, Group& group) {
    u64 unread[MAX_WORKGROUP_SIZE / LANES] = {};
    for (u32 index = 0; group.started && index < group.waves; index++)
      unread[index] = group.streams[index].write - group.streams[index].read;
    advance(dispatch_, worker, group);
    for (u32 index = 0; index < group.waves; index++) {
      Stream& stream = group.streams[index];
      stream.write = Editor(dispatch_, group.id, &stream - streams_).rewrite(stream.read + unread[index], stream.write);
    }
  }

  OUTLINE void turn_despite_fault(Group& group) {
    if (!_setjmp(workers_[0].on_fault)) advance(dispatch_, workers_[0], group);
  }

  bool can_move(const Group& group) const {
    for (u32 index = 0; group.is_live() && index < group.waves; index++)
      if (wave_in(dispatch_, group.context, index)->status <= Status::PARKED) return true;
    return !group.started && !group.finished;
  }

  void start_new_groups() {
    batch_count_ = min<u64>(min(dispatch_.batch_groups, free_count_), dispatch_.group_count - next_id_);
    for (u32 item = 0; item < batch_count_; item++) {
      batch_[item] = free_[--free_count_];
      groups_[batch_[item]].assign(next_id_++);
    }
    batch_taken_ = 0;
    share<&Engine::start_from_batch>(batch_count_);
  }

  // Gives a spare slot the next workgroup of its range, or of a new range.
  bool claim_next(Group& slot) {
    u64 id = slot.id + 1;
    if (id > slot.last_id) {
      id = __atomic_fetch_add(&unmodelled_next_, range_length_, __ATOMIC_RELAXED);
      if (id >= unmodelled_end_) return false;
      slot.last_id = min(id + range_length_, unmodelled_end_) - 1;
    }
    slot.assign(id);
    return true;
  }

  // Returns how many workgroups ended.
  OUTLINE u64 run_ranges(Worker& worker, Group& slot) {
    u64 done = 0, effort = 0;
    while (!dispatch_.faulted() && !(is_recording_ && tape_.is_full()) && (!slot.finished || claim_next(slot))) {
      advance(dispatch_, worker, slot);
      if (is_recording_) tape_.record(worker.traits, slot);
      done += slot.finished;
      effort += dispatch_.waves_per_group * (slot.finished ? 1 : 16);
      if (effort < WAVES_BETWEEN_CLOCKS) continue;
      effort = 0;
      if (real_nanoseconds() > deadline_) break;
    }
    return done;
  }

  void work_through_spare(Worker& worker, u32 spare) {
    if (!_setjmp(worker.on_fault))
      __atomic_fetch_sub(&unmodelled_left_, run_ranges(worker, groups_[slots_ + spare]), __ATOMIC_RELAXED);
  }

  DispatchState& dispatch_;
  Tape tape_;
  bool is_recording_ = false;
  Storage storage_, worker_storage_;
  Worker* workers_ = nullptr;
  Group* groups_ = nullptr;  // The model's slots, and then the spare ones.
  Stream* streams_ = nullptr;
  u32 *batch_ = nullptr, *fed_ = nullptr;
  u64* hungry_ = nullptr;  // A bit for each slot.
  u32 slots_ = 0, spare_slots_ = 0;
  i64 deadline_ = 0;
  u64 range_length_ = 1, unmodelled_end_ = 0;
  // What follows changes while other threads read what precedes.
  alignas(64) u64 unmodelled_next_ = 0;
  u64 unmodelled_left_ = 0;
  u32* free_ = nullptr;
  u64 next_id_ = 0;
  u32 free_count_ = 0, batch_count_ = 0, batch_taken_ = 0;
  bool is_worth_threads_ = false;
  Crew crew_;  // Last, so that its threads end before the memory goes.
};
