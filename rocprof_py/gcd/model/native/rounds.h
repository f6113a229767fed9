// Simulated time passes in rounds, each of which is one bucket of events.
//
// In a round every shader engine runs its own events, while the memory system serves the packets of the round before.
// None of these sees what another does meanwhile, so the host's threads share them and the results stay the same.
// The dispatcher acts between rounds, and the engine between their parts: a round has more than one if a wave runs out
// of records.
#pragma once

#include "dispatcher.h"

class Rounds {
 public:
  Rounds(Chip& chip, Engine& engine, Dispatcher& dispatcher, L2* l2s)
      : chip_(chip), engine_(engine), dispatcher_(dispatcher), l2s_(l2s) {}

  void begin(ShaderEngine* shader_engines) {
    shader_engines_ = shader_engines;
    bucket_ = -1;
    round_ = with_events_ = receivers_ = unfinished_ = departing_ = latest_events_ = 0;
    for (u64& senders : senders_) senders = 0;
  }

  Time now() const { return max<i64>(bucket_, 0) * Events::BUCKET; }

  // Runs a round, or a part of one. Returns a rough measure of the real time that it took, in events.
  INLINE u64 advance() {
    const bool begins = !unfinished_;
    const u64 turns = begins ? begin_round() : unfinished_;
    take_turns(turns, begins && senders_[(round_ + 1) % 2]);
    u64 events = 0;
    unfinished_ = 0;
    if (begins) senders_[round_ % 2] = 0;
    for (u32 index : Bits{turns}) {
      const ShaderEngine::Report& report = shader_engines_[index].report;
      const u64 bit = 1ul << index;
      next_buckets_[index] = report.next_bucket;
      sent_[round_ % 2][index] = report.sent;
      with_events_ = report.next_bucket == NEVER ? with_events_ & ~bit : with_events_ | bit;
      unfinished_ |= bit * (report.next_bucket == bucket_);
      senders_[round_ % 2] |= bit * !report.sent.empty();
      departing_ |= bit * (report.departure_count != 0);
      events += report.events;
    }
    if (begins) latest_events_ = events;
    unfinished_ ? engine_.feed_hungry() : end_round();
    return 1 + events + LAUNCH_EFFORT * population(receivers_) + REFILL_EFFORT * population(unfinished_);
  }

 private:
  static constexpr u64 LAUNCH_EFFORT = 16, REFILL_EFFORT = 512;
  static constexpr u64 EVENTS_PER_THREAD = 8;  // Fewer take less time than it does to hand them over.

  // Returns a bit for each shader engine that has something to do in it.
  INLINE u64 begin_round() {
    i64 next = bucket_ + 1;
    if (!(senders_[0] | senders_[1] | receivers_)) {
      i64 soonest = dispatcher_.due() == NEVER ? NEVER : dispatcher_.due() / Events::BUCKET;
      for (u32 index : Bits{with_events_}) soonest = min(soonest, next_buckets_[index]);
      if (soonest != NEVER) next = max(next, soonest);
    }
    bucket_ = next;
    round_ += 1;
    u64 turns = receivers_ | senders_[round_ % 2];
    for (u32 index : Bits{with_events_}) turns |= u64(next_buckets_[index] == bucket_) << index;
    receivers_ = 0;
    return turns;
  }

  INLINE void end_round() {
    for (u32 index : Bits{departing_}) {
      const ShaderEngine::Report& report = shader_engines_[index].report;
      for (u32 n = 0; n < report.departure_count; n++) dispatcher_.retire(report.departures[n]);
    }
    departing_ = 0;
    if (dispatcher_.due() < now() + Events::BUCKET) receivers_ = dispatcher_.launch_groups(now());
  }

  INLINE void take_turns(u64 turns, bool has_packets) {
    const u64 tasks = has_packets + population(turns);
    threads_ = engine_.is_worth_threads() ? min(min<u64>(chip_.threads, tasks), latest_events_ / EVENTS_PER_THREAD) : 1;
    if (threads_ <= 1) {
      if (has_packets) serve_packets();
      for (u32 index : Bits{turns}) shader_engines_[index].take_turn(bucket_, round_);
      return;
    }
    unclaimed_ = turns;
    has_unserved_ = has_packets;
    auto task = [](void* rounds, u32 thread, u32) { static_cast<Rounds*>(rounds)->take_part(thread); };
    engine_.crew().join_in(task, this, threads_);
  }

  // Each thread begins with the same work in every round, which its core has cached.
  void take_part(u32 thread) {
    if (thread == 1) claim_packets();
    u64 left = __atomic_load_n(&unclaimed_, __ATOMIC_RELAXED);
    const u32 home = (thread + thread % 2) * chip_.shader_engines / threads_ % 64;
    while (left) {
      const u64 around = __builtin_rotateright64(left, home);
      const u32 index = (home + (thread % 2 ? 63 - __builtin_clzl(around) : lowest(around))) % 64;
      const u64 before = __atomic_fetch_and(&unclaimed_, ~(1ul << index), __ATOMIC_RELAXED);
      if (before >> index & 1) shader_engines_[index].take_turn(bucket_, round_);
      left = before & ~(1ul << index);
    }
    claim_packets();
  }

  void claim_packets() {
    if (__atomic_exchange_n(&has_unserved_, false, __ATOMIC_RELAXED)) serve_packets();
  }

  // Another shader engine goes first each time.
  void serve_packets() {
    const u32 before = (round_ + 1) % 2, first = u64(mix(bucket_)) * chip_.shader_engines >> 32;
    for (u32 place : Bits{__builtin_rotateright64(senders_[before], first)}) {
      const u32 index = (first + place) % 64;
      Crossbar(chip_, l2s_[index % chip_.dies]).serve(sent_[before][index]);
    }
  }

  Chip& chip_;
  Engine& engine_;
  Dispatcher& dispatcher_;
  L2* l2s_;  // By die.
  ShaderEngine* shader_engines_ = nullptr;
  i64 bucket_ = 0;
  u64 round_ = 0, latest_events_ = 0;
  u32 threads_ = 1;
  // A bit for each shader engine. The senders are those of the latest even round and the latest odd one.
  u64 with_events_ = 0, receivers_ = 0, unfinished_ = 0, departing_ = 0, senders_[2] = {};
  i64 next_buckets_[MOST_SHADER_ENGINES];
  Packets sent_[2][MOST_SHADER_ENGINES];
  alignas(64) u64 unclaimed_ = 0;
  bool has_unserved_ = false;
};
