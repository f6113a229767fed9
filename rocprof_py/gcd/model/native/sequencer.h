// The sequencer (SQ): it takes each wave through its records, and hands them to the units, until the wave has to wait.
#pragma once

#include "residents.h"

class Sequencer {
 public:
  Sequencer(Chip& chip, Events& events, ComputeUnits& units, Residents& residents)
      : chip_(chip), events_(events), units_(units), residents_(residents) {}

  // The events of the address units follow those of the waves.
  void begin() {
    waves_ = residents_.waves;
    streams_ = residents_.streams;
    first_unit_event_ = residents_.wave_count;
    batch_size_ = batch_done_ = 0;
    starving_ = serving_ = NONE;
  }

  // It sends nothing, so the packets' room is free afterwards.
  INLINE void receive(const Packets answered) {
    Packet* ahead = answered.first;
    for (u32 n = 0; n < LEAD && ahead != answered.end; n++) ahead = prefetch_receiver(ahead);
    for (Packet* packet = answered.first; packet != answered.end; packet = packet->next()) {
      if (ahead != answered.end) ahead = prefetch_receiver(ahead);
      packet->kind == RecordKind::SCALAR ? complete_scalar(*packet) : complete_vector(*packet);
    }
  }

  // Runs the present bucket's events, and returns their number. It stops short where a wave has run out of records,
  // and goes on from there once the engine has been asked for more.
  INLINE u32 run() {
    if (starving_ != NONE) resume();
    u32 count = 0;
    while (starving_ == NONE && (batch_done_ < batch_size_ || events_.has_due())) {
      if (batch_done_ == batch_size_) {
        count += batch_size_ = events_.take(batch_);
        batch_done_ = 0;
      }
      run_batch();
    }
    return count;
  }

  bool is_starving() const { return starving_ != NONE; }

  Packets packets;  // Of this round.

 private:
  // A wave may use its own compute unit's ALUs and LDS this far ahead of the event queue. The work is charged from
  // the present on, so it loses no throughput, only a little of its queueing.
  static constexpr Time LOOKAHEAD = 96 * CYCLE;
  static constexpr i32 LEAD = 3;
  static constexpr u32 NONE = ~0u;

  // The state of thousands of waves does not fit the host's caches, and one part of it says where the next is. So
  // each event's is fetched in stages, while earlier events run.
  INLINE void run_batch() {
    const i32 first = batch_done_, end = batch_size_;
    i32 n = end - first > 1 ? first - 2 * LEAD : first;
    for (; n < end && starving_ == NONE; n++) {
      if (n + 2 * LEAD < end) prefetch<0>(batch_[n + 2 * LEAD]);
      if (n + LEAD >= first && n + LEAD < end) prefetch<1>(batch_[n + LEAD]);
      if (n + 1 >= first && n + 1 < end) prefetch<2>(batch_[n + 1]);
      if (n < first) continue;
      if (batch_[n] < first_unit_event_) run_wave(batch_[n]);
      else serve_address_unit(batch_[n] - first_unit_event_);
    }
    batch_done_ = n;
  }

  // Where a free wave's records happen to end must make no difference. An ordered one lets the others have a turn.
  OUTLINE void resume() {
    const u32 id = starving_;
    starving_ = NONE;
    if (chip_.dispatch.ordered || streams_[id]->read == streams_[id]->write) events_.schedule(id, waves_[id].time);
    else run_wave(id);
    if (serving_ != NONE) admit_waiters(serving_);
  }

  INLINE Packet* prefetch_receiver(Packet* packet) {
    __builtin_prefetch(reinterpret_cast<u8*>(packet) + 256);
    waves_[packet->wave].prefetch();
    return packet->next();
  }

  // The wave that waits for an address unit is known only a stage after the unit.
  template <u32 STAGE>
  INLINE void prefetch(u32 event) {
    if (event >= first_unit_event_) {
      ComputeUnit& unit = units_[event - first_unit_event_];
      if (STAGE == 0) return unit.prefetch_memory_path();
      if (STAGE == 1) unit.address_unit.prefetch_queue(), unit.l1.prefetch_tags();
      if (unit.waiter_count) prefetch_wave<STAGE - 1>(unit.waiters[unit.waiter_count - 1].wave);
    } else if (STAGE < 2) {
      prefetch_wave<STAGE>(event);
    }
  }

  template <u32 STAGE>
  INLINE void prefetch_wave(u32 event) {
    if (STAGE == 0) {
      waves_[event].prefetch();
      __builtin_prefetch(streams_[event]);
      return;
    }
    for (u32 offset = 0; offset < 192; offset += 64) __builtin_prefetch(streams_[event]->read + offset);
  }

  // A wave's event.
  void run_wave(u32 id) {
    TimedWave& wave = waves_[id];
    if (wave.retires_group) {
      if (!postpone(id, wave)) residents_.retire(wave.bay, units_[wave.cu]);
      return;
    }
    ComputeUnit& unit = units_[wave.cu];
    Stream& stream = *streams_[id];
    while (has_record(id, wave, stream) && consume(id, wave, unit, stream)) {}
    bool has_read_half = stream.read - stream.buffer > stream.write - stream.read;
    if (!stream.may_hunger || !has_read_half || chip_.dispatch.ordered) return;
    stream.may_hunger = false;
    residents_.note_hunger(wave);
  }

  // An address unit's event.
  OUTLINE void serve_address_unit(u32 cu) {
    units_[cu].scheduled = false;
    send_instructions(cu);
    admit_waiters(cu);
  }

  // Room that an address unit has made goes to the oldest waiting wave.
  INLINE void admit_waiters(u32 cu) {
    ComputeUnit& unit = units_[cu];
    while (starving_ == NONE && unit.waiter_count && unit.address_unit.has_room(chip_)) {
      u32 id = unit.waiters[--unit.waiter_count].wave;
      enqueue(id, waves_[id], unit, max(waves_[id].time, events_.now()));
      run_wave(id);
    }
    serving_ = starving_ == NONE ? NONE : cu;
  }

  INLINE Time present_of(const TimedWave& wave) const { return min(wave.time, events_.horizon()); }

  INLINE bool has_record(u32 id, TimedWave& wave, Stream& stream) {
    if (stream.read != stream.write) return true;
    if (chip_.dispatch.ordered && postpone(id, wave)) return false;  // It runs on only when it is due.
    stream.clock = wave.time / CYCLE;
    residents_.note_hunger(wave);
    starving_ = id;
    return false;
  }

  // Whether the wave is too far ahead to go on, in which case it gets an event.
  INLINE bool postpone(u32 id, const TimedWave& wave, Time lookahead = 0) {
    if (wave.time < events_.horizon() + lookahead) return false;
    events_.schedule(id, wave.time);
    return true;
  }

  // Takes the wave through its next record. Returns whether it can go on at once.
  INLINE bool consume(u32 id, TimedWave& wave, ComputeUnit& unit, Stream& stream) {
    Record* record = reinterpret_cast<Record*>(stream.read);
    while (record->work) {
      if (postpone(id, wave, LOOKAHEAD)) return false;
      unit.simds[wave.simd].issue(chip_, wave, unit.scalar_alu, record, present_of(wave));
    }
    switch (record->kind) {
      case RecordKind::WORK: break;
      case RecordKind::WAIT:
        if (wave.awaits_answers() || !wave.await_vector_memory(chip_, record->wait.vector)) return false;
        wave.await(chip_, wave.lgkm, record->wait.scalar);
        wave.idle_until(chip_, wave.time + QUAD, record->step);
        break;
      case RecordKind::SCALAR:
        if (postpone(id, wave, LOOKAHEAD)) return false;
        if (!packets.has_room()) {
          events_.schedule(id, events_.horizon());
          return false;
        }
        units_.scalar_cache_of(unit).access(chip_, id, wave, unit.scalar_alu, record, present_of(wave), packets);
        stream.read += sizeof(Line);
        break;
      case RecordKind::LDS:
        if (postpone(id, wave, LOOKAHEAD)) return false;
        unit.lds.access(chip_, wave, record, present_of(wave));
        break;
      case RecordKind::INVALIDATE_L1:
        if (postpone(id, wave)) return false;
        unit.l1.invalidate();
        wave.finish_issue(chip_, wave.time + QUAD, record->step);
        break;
      case RecordKind::BARRIER:
        stream.read += sizeof(Record);
        residents_.arrive_at_barrier(wave, record->step);
        return false;
      case RecordKind::END:
        if (wave.awaits_answers()) return false;
        wave.is_ending = true;
        wave.stopped_at = record->step;
        if (wave.await_vector_memory(chip_, 0)) residents_.end_wave(id, wave);
        return false;
      default: return !postpone(id, wave) && request_memory(id, wave, unit);
    }
    stream.read += sizeof(Record);
    return true;
  }

  // Returns whether the address unit took the wave's instruction. If not, the wave waits its turn, the oldest first.
  INLINE bool request_memory(u32 id, TimedWave& wave, ComputeUnit& unit) {
    if (!unit.waiter_count && unit.address_unit.has_room(chip_)) {
      enqueue(id, wave, unit, wave.time);
      return true;
    }
    u32 place = unit.waiter_count++;
    for (; place && i32(unit.waiters[place - 1].age - wave.age) < 0; place--)
      unit.waiters[place] = unit.waiters[place - 1];
    unit.waiters[place] = {id, wave.age};
    return false;
  }

  INLINE void enqueue(u32 id, TimedWave& wave, ComputeUnit& unit, Time time) {
    Record* record = reinterpret_cast<Record*>(streams_[id]->read);
    unit.address_unit.accept(chip_, unit.l1, record, id, time);
    streams_[id]->read += sizeof(Record) + record->memory.lines * sizeof(Line);
    wave.vm.issued += 1;
    wave.finish_issue(chip_, time + QUAD, record->step);
    if (!unit.scheduled) send_instructions(wave.cu);
  }

  // Sends what can start now, and arranges to come back for the rest.
  OUTLINE void send_instructions(u32 cu) {
    ComputeUnit& unit = units_[cu];
    while (!unit.address_unit.idle()) {
      Time start = unit.address_unit.next_ready(chip_, unit.l1);
      if (start >= events_.horizon() || !packets.has_room()) {
        unit.scheduled = true;
        unit.awaits_answer = start == NEVER;
        if (start != NEVER) events_.schedule(first_unit_event_ + cu, max(start, events_.horizon()));
        return;
      }
      if (unit.address_unit.send(chip_, unit.l1, start, *packets.end)) packets.send();
      else complete_vector(*packets.end);
    }
  }

  INLINE void complete_vector(const Packet& packet) {
    TimedWave& wave = waves_[packet.wave];
    ComputeUnit& unit = units_[wave.cu];
    wave.vm.complete(unit.address_unit.receive(chip_, unit.l1, packet), packet.step);
    if (unit.awaits_answer) events_.schedule(first_unit_event_ + wave.cu, 0);
    unit.awaits_answer = false;
    if (wave.awaited != wave.vm.known) return;
    wave.awaited = 0;
    if (!wave.is_ending) return events_.schedule(packet.wave, wave.vm.last - LOOKAHEAD / 2);
    wave.await(chip_, wave.vm, 0);
    residents_.end_wave(packet.wave, wave);
  }

  OUTLINE void complete_scalar(Packet& packet) {
    TimedWave& wave = waves_[packet.wave];
    units_[wave.cu].scalar_cache->receive(chip_, wave, packet);
    if (wave.unanswered || !wave.awaits_scalars) return;
    wave.awaits_scalars = false;
    events_.schedule(packet.wave, 0);
  }

  Chip& chip_;
  Events& events_;
  ComputeUnits& units_;
  Residents& residents_;
  TimedWave* waves_;
  Stream** streams_;
  u32 first_unit_event_;
  u32 starving_, serving_;  // The wave that has run out of records, and the address unit that had just admitted it.
  u32 batch_size_, batch_done_, batch_[Events::BATCH];
};
