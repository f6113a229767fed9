// A shader engine: its compute units, their waves and their events. Within a round it needs no other part of the
// device, so it can have a thread of the host to itself. It keeps its own tallies for that reason.
#pragma once

#include "sequencer.h"

class alignas(64) ShaderEngine {
 public:
  // What it has done in a turn.
  struct alignas(64) Report {
    i64 next_bucket;  // In which it has an event. That is the present one if a wave has run out of records.
    u32 events, departure_count;
    const Move* departures;
    Packets sent;
  } report;

  ShaderEngine(Chip& device, Engine& engine)
      : device_(device),
        chip_(device.dispatch),
        units_(chip_),
        residents_(chip_, engine, events_, units_),
        sequencer_(chip_, events_, units_, residents_) {}

  void carve(u32 index, Storage& storage) {
    units_.carve(device_, index, storage);
    residents_.carve(device_, storage);
    events_.carve(storage, residents_.wave_count + units_.size());
    arrivals_ = storage.take<Move>(units_.size() * device_.groups_per_cu);
    const u64 bytes = units_.size() * Packets::BYTES_PER_UNIT;
    for (Packets& packets : packets_) packets.lay_in(storage.take<u8>(bytes), bytes);
    arrival_count_ = 0;
    is_used_ = false;
  }

  // It takes the workgroup in the next round.
  INLINE void expect(Move arrival) {
    if (!is_used_) begin();
    arrivals_[arrival_count_++] = arrival;
  }

  void take_turn(i64 bucket, u64 round) {
    Packets& packets = packets_[round % 2];
    if (round != round_) {
      round_ = round;
      events_.advance(bucket);
      sequencer_.receive(packets);
      packets.end = packets.first;
      for (u32 n = 0; n < arrival_count_; n++) residents_.launch(arrivals_[n]);
      arrival_count_ = residents_.departure_count = 0;
    }
    sequencer_.packets = packets;
    const u32 events = sequencer_.run();
    packets = sequencer_.packets;
    const i64 next_bucket = sequencer_.is_starving() ? bucket : events_.next_bucket();
    report = {next_bucket, events, residents_.departure_count, residents_.departures, packets};
  }

  // Hands what it has counted to the device.
  void publish() {
    if (!is_used_) return;
    move_counts(device_.totals, chip_.totals);
    move_counts(device_.busy, chip_.busy);
    units_.publish_counts();
  }

 private:
  COLD void begin() {
    static_cast<Setup&>(chip_) = device_;
    chip_.timings = device_.timings;
    chip_.totals = {};
    chip_.busy = {};
    events_.begin();
    units_.begin();
    residents_.begin();
    sequencer_.begin();
    round_ = ~0ul;
    is_used_ = true;
  }

  template <class Counts>
  static void move_counts(Counts& to, Counts& from) {
    for (u32 n = 0; n < sizeof to / sizeof(i64); n++) reinterpret_cast<i64*>(&to)[n] += reinterpret_cast<i64*>(&from)[n];
    from = {};
  }

  Move* arrivals_;
  u32 arrival_count_;
  bool is_used_;
  alignas(64) Chip& device_;
  u64 round_;
  Packets packets_[2];  // Of even rounds and of odd ones.
  Chip chip_;
  ComputeUnits units_;
  Residents residents_;
  Sequencer sequencer_;
  Events events_;
};
