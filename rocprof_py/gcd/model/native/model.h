// The units of one GCD. Each unit is a time at which it is free.
#pragma once

#include "rounds.h"

class Model {
 public:
  Model(Chip& chip, Engine& engine)
      : chip_(chip), engine_(engine), memory_(chip), dispatcher_(chip, engine), rounds_(chip, engine, dispatcher_, l2s_) {}

  // After the engine has begun. Returns false if the host has no memory for it.
  COLD bool begin() {
    if (!shader_engines_ && !build_shader_engines()) return false;
    bool has_memory = storage_.lay_out([&] {
      dispatcher_.carve(storage_);
      memory_.hbm.carve(storage_);
      for (u32 index = 0; index < chip_.shader_engines; index++) shader_engines_[index].carve(index, storage_);
    });
    if (!has_memory || !memory_.begin()) return false;
    for (u32 die = 0; die < chip_.dies; die++)
      if (!l2s_[die].begin(chip_, memory_, die)) return false;
    chip_.begin();
    dispatcher_.begin(shader_engines_);
    rounds_.begin(shader_engines_);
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
      effort += rounds_.advance();
      turn_is_over_ = dispatch.polls.progressions != progressions && rounds_.now() >= turn_ends_;
      if (!dispatch.polls.is_watching()) last_unwatched_ = rounds_.now();
    }
    chip_.now = rounds_.now();
    for (u32 index = 0; index < chip_.shader_engines; index++) shader_engines_[index].publish();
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
  static constexpr u64 EFFORT_BETWEEN_CLOCKS = 4096;  // Reading the clock costs some tens of events.
  static constexpr Time TURN = (1 << 21) * CYCLE;

  bool build_shader_engines() {
    ShaderEngine* room;
    if (!lasting_storage_.lay_out([&] { room = lasting_storage_.take<ShaderEngine>(chip_.shader_engines); })) return false;
    for (u32 index = 0; index < chip_.shader_engines; index++) new (room + index) ShaderEngine(chip_, engine_);
    shader_engines_ = room;
    return true;
  }

  Chip& chip_;
  Engine& engine_;
  Storage storage_, lasting_storage_;
  MemorySide memory_;
  L2 l2s_[MOST_DIES];
  ShaderEngine* shader_engines_ = nullptr;
  Dispatcher dispatcher_;
  Rounds rounds_;
  Time last_unwatched_ = 0, turn_ends_ = 0;
  bool turn_is_over_ = false;
};
