// The units of one GCD, and the event loop. Each unit is a time at which it is free.
#pragma once

#include "sequencer.h"

class Model {
 public:
  Model(Chip& chip, Engine& engine)
      : chip_(chip),
        memory_(chip),
        units_(chip, l2s_),
        dispatcher_(chip, engine, events_, units_),
        sequencer_(chip, engine, events_, units_, dispatcher_) {}

  // After the engine has begun. Returns false if the host has no memory for it.
  COLD bool begin() {
    first_unit_event_ = chip_.dispatch.slots * chip_.dispatch.waves_per_group;
    dispatcher_event_ = first_unit_event_ + chip_.compute_units;
    bool has_memory = storage_.lay_out([&] {
      events_.carve(storage_, dispatcher_event_ + 1);
      dispatcher_.carve(storage_);
      units_.carve(storage_);
      memory_.hbm.carve(storage_);
    });
    if (!has_memory || !memory_.begin()) return false;
    for (u32 die = 0; die < chip_.dies; die++)
      if (!l2s_[die].begin(chip_, memory_, die)) return false;
    chip_.begin();
    events_.begin();
    units_.begin();
    dispatcher_.begin(dispatcher_event_);
    sequencer_.begin(first_unit_event_);
    last_unwatched_ = 0;
    turn_ends_ = TURN;
    turn_is_over_ = false;
    return true;
  }

  // Until the modelled workgroups are all done, something needs Python, or it is about `deadline`.
  void run(i64 deadline) {
    const DispatchState& dispatch = chip_.dispatch;
    u64 effort = 0;
    while (chip_.groups_retired < dispatch.modelled_groups) {
      if (dispatch.faulted() || dispatch.message_sent || dispatch.polls.is_due() || has_reached_mark()) break;
      if (turn_is_over_) break;
      if (effort > EFFORT_BETWEEN_CLOCKS) {
        if (real_nanoseconds() > deadline) break;
        effort = 0;
      }
      const u64 progressions = dispatch.polls.progressions;
      effort += run_events();
      turn_is_over_ = dispatch.polls.progressions != progressions && events_.now() >= turn_ends_;
      if (!dispatch.polls.is_watching()) last_unwatched_ = events_.now();
    }
    chip_.now = events_.now();
    if (chip_.groups_retired < dispatch.modelled_groups) return;
    const Time ended = chip_.totals.time;
    for (u32 die = 0; die < chip_.dies && chip_.memory_keeps_coherence; die++) l2s_[die].flush(ended);
    for (u32 die = 0; die < chip_.dies; die++) chip_.totals.time = max(chip_.totals.time, l2s_[die].drain(ended));
    if (chip_.inherited) l2s_[0].log_kept_lines();
    memory_.infinity_cache.publish_log();
  }

  bool has_reached_mark() const { return chip_.pause_after_groups && chip_.groups_retired >= chip_.pause_after_groups; }

  // When the polls are due: note since when the waves have done nothing else, unless that is known already.
  void date_the_wait() {
    if (last_unwatched_ < 0) return;
    Time began = last_unwatched_ - chip_.dispatch.polls.unwatched_time(chip_.now - last_unwatched_);
    chip_.busy_until = max(began, chip_.polled_until + CYCLE * 4);
    last_unwatched_ = -1;
  }

  // A kernel that works on until it is told to stop never looks idle, so one that polls at all has turns.
  bool ends_turn() {
    if (!turn_is_over_) return false;
    turn_is_over_ = false;
    turn_ends_ = chip_.now + TURN;
    return true;
  }

  Dispatcher& dispatcher() { return dispatcher_; }

 private:
  // Effort is a rough measure of real time, in events. Reading the clock costs some tens of them.
  static constexpr u64 EFFORT_BETWEEN_CLOCKS = 4096, LAUNCH_EFFORT = 16, REFILL_EFFORT = 512;

  static constexpr i32 LEAD = 3;
  static constexpr Time TURN = (1 << 21) * CYCLE;

  // Runs one batch, and returns its effort.
  INLINE u64 run_events() {
    u32 events[Events::BATCH];
    const u32 count = events_.take(events);
    u64 launches = 0;
    sequencer_.refills = 0;
    // The state of thousands of waves does not fit the host's caches, and one part of it says where the next is. So
    // each event's is fetched in three stages, while earlier events run.
    for (i32 n = count > 1 ? -3 * LEAD : 0; n < i32(count); n++) {
      if (u32 ahead = n + 3 * LEAD; ahead < count) sequencer_.prefetch<0>(events[ahead]);
      if (u32 ahead = n + 2 * LEAD; ahead < count) sequencer_.prefetch<1>(events[ahead]);
      if (u32 ahead = n + LEAD; ahead < count) sequencer_.prefetch<2>(events[ahead]);
      if (n < 0) continue;
      if (events[n] < first_unit_event_) sequencer_.run_wave(events[n]);
      else if (events[n] == dispatcher_event_) launches += dispatcher_.launch_groups();
      else sequencer_.serve_address_unit(events[n] - first_unit_event_);
    }
    return 1 + count + LAUNCH_EFFORT * launches + REFILL_EFFORT * sequencer_.refills;
  }

  Chip& chip_;
  u32 first_unit_event_ = 0, dispatcher_event_ = 0;  // The events of the waves come first.
  Storage storage_;
  Events events_;
  MemorySide memory_;
  L2 l2s_[MOST_DIES];
  ComputeUnits units_;
  Dispatcher dispatcher_;
  Sequencer sequencer_;
  Time last_unwatched_ = 0, turn_ends_ = 0;
  bool turn_is_over_ = false;
};
