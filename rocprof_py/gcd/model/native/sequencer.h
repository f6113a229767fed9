// The sequencer (SQ): it takes each wave through its records, and hands them to the units, until the wave has to wait.
#pragma once

#include "dispatcher.h"

class Sequencer {
 public:
  Sequencer(Chip& chip, Engine& engine, Events& events, ComputeUnits& units, Dispatcher& dispatcher)
      : chip_(chip), engine_(engine), events_(events), units_(units), dispatcher_(dispatcher) {}

  // The events of the address units follow `first_unit_event`.
  void begin(u32 first_unit_event) {
    waves_ = dispatcher_.waves;
    groups_ = dispatcher_.groups;
    streams_ = engine_.streams();
    first_unit_event_ = first_unit_event;
  }

  // Has the host fetch what an event will need. Each stage reads what the one before has fetched.
  template <u32 STAGE>
  INLINE void prefetch(u32 event) {
    if (event < first_unit_event_) return prefetch_wave<STAGE>(event);
    if (event - first_unit_event_ == chip_.compute_units) return;
    ComputeUnit& unit = units_[event - first_unit_event_];
    if (STAGE == 0) {
      unit.prefetch();
      unit.prefetch_memory_path();
      return;
    }
    if (unit.waiter_count) prefetch_wave<STAGE == 2>(unit.waiters[unit.waiter_count - 1].wave);
    if (STAGE == 1) return unit.address_unit.prefetch_queue();
    if (unit.address_unit.idle()) return;
    waves_[unit.address_unit.next_wave()].prefetch();
    unit.l1.prefetch_tags();
  }

  // A wave's event.
  void run_wave(u32 id) {
    TimedWave& wave = waves_[id];
    if (wave.retires_group) {
      if (!postpone(id, wave)) dispatcher_.retire(wave.slot, wave.cu);
      return;
    }
    ComputeUnit& unit = units_[wave.cu];
    Stream& stream = streams_[id];
    while (has_record(id, wave, stream) && consume(id, wave, unit, stream)) {}
    bool has_read_half = stream.read - stream.buffer > stream.write - stream.read;
    if (stream.goes_on && has_read_half && !chip_.dispatch.ordered) engine_.note_hunger(wave.slot);
  }

  // An address unit's event. Room that it makes goes to the oldest waiting wave.
  OUTLINE void serve_address_unit(u32 cu) {
    ComputeUnit& unit = units_[cu];
    unit.scheduled = false;
    send_instructions(cu);
    while (unit.waiter_count && unit.address_unit.has_room(chip_)) {
      u32 id = unit.waiters[--unit.waiter_count].wave;
      enqueue(id, waves_[id], unit, max(waves_[id].time, events_.now()));
      run_wave(id);
    }
  }

  u64 refills = 0;  // How often it has had to ask the engine for records.

 private:
  // A wave may use its own compute unit's ALUs and LDS this far ahead of the event queue. The work is charged from
  // the present on, so it loses no throughput, only a little of its queueing.
  static constexpr Time LOOKAHEAD = 96 * CYCLE;

  template <u32 STAGE>
  INLINE void prefetch_wave(u32 id) {
    if (STAGE == 0) {
      waves_[id].prefetch();
      __builtin_prefetch(streams_ + id);
      return;
    }
    ComputeUnit& unit = units_[waves_[id].cu];
    u8* next = streams_[id].read;
    if (STAGE == 1) {
      for (u32 offset = 0; offset < 192; offset += 64) __builtin_prefetch(next + offset);
      unit.prefetch();
      __builtin_prefetch(groups_ + waves_[id].slot);
      return;
    }
    Record* record = reinterpret_cast<Record*>(next);
    if (next != streams_[id].write && record->kind == RecordKind::WAIT) record += 1;
    if (reinterpret_cast<u8*>(record) == streams_[id].write) return;
    if (!record->is_access()) return;
    unit.prefetch_memory_path();
    unit.address_unit.prefetch_queue();
    if (unit.scheduled) return;
    if (record->kind == RecordKind::LOAD) unit.l1.prefetch_tags();
    for (u32 n = 0; n < min<u32>(record->memory.lines, 4); n++) unit.l2->prefetch(record->lines()[n].number);
  }

  INLINE Time present_of(const TimedWave& wave) const { return min(wave.time, events_.horizon()); }

  INLINE bool has_record(u32 id, TimedWave& wave, Stream& stream) {
    if (stream.read != stream.write) return true;
    // Where a free wave's records happen to end must make no difference. An ordered one runs on only when it is due.
    const bool is_free = !chip_.dispatch.ordered;
    if (is_free || wave.time < events_.horizon()) {
      stream.clock = wave.time / CYCLE;
      engine_.refill(wave.slot);
      refills += 1;
      if (is_free && stream.read != stream.write) return true;
    }
    events_.schedule(id, wave.time);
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
        if (!wave.await_vector_memory(chip_, record->wait.vector)) return false;
        wave.await(chip_, wave.lgkm, record->wait.scalar);
        wave.idle_until(chip_, wave.time + QUAD, record->step);
        break;
      case RecordKind::SCALAR:
        if (postpone(id, wave, LOOKAHEAD)) return false;
        units_.scalar_cache_of(unit).access(chip_, *unit.l2, wave, unit.scalar_alu, record, present_of(wave));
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
        arrive_at_barrier(wave, record->step);
        return false;
      case RecordKind::END:
        if (wave.await_vector_memory(chip_, 0)) end_wave(id, wave, record->step);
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
    Record* record = reinterpret_cast<Record*>(streams_[id].read);
    unit.address_unit.accept(chip_, unit.l1, record, id, time);
    streams_[id].read += sizeof(Record) + record->memory.lines * sizeof(Line);
    wave.vm.issued += 1;
    wave.finish_issue(chip_, time + QUAD, record->step);
    if (!unit.scheduled) send_instructions(wave.cu);
  }

  // Sends what can start now, and arranges to come back for the rest.
  OUTLINE void send_instructions(u32 cu) {
    ComputeUnit& unit = units_[cu];
    while (!unit.address_unit.idle()) {
      Time start = unit.address_unit.next_ready(chip_, unit.l1);
      if (start >= events_.horizon()) {
        unit.scheduled = true;
        return events_.schedule(first_unit_event_ + cu, start);
      }
      waves_[unit.address_unit.next_wave()].prefetch();
      MemoryInstruction sent = unit.address_unit.send(chip_, unit.l1, *unit.l2, start);
      TimedWave& wave = waves_[sent.wave];
      wave.vm.complete(sent.time, sent.step);
      if (wave.awaited == wave.vm.known) {
        wave.awaited = 0;
        events_.schedule(sent.wave, wave.vm.last - LOOKAHEAD / 2);
      }
    }
  }

  INLINE void arrive_at_barrier(TimedWave& wave, u32 step) {
    TimedGroup& group = groups_[wave.slot];
    wave.at_barrier = true;
    wave.barrier_step = step;
    group.at_barrier += 1;
    group.latest = max(group.latest, wave.time);
    if (group.at_barrier == group.live) release_barrier(wave.slot);
  }

  OUTLINE void release_barrier(u32 slot) {
    TimedGroup& group = groups_[slot];
    group.at_barrier = 0;
    u32 first = slot * chip_.dispatch.waves_per_group;
    for (u32 id = first; id < first + group.waves; id++) {
      TimedWave& wave = waves_[id];
      if (!wave.at_barrier) continue;
      wave.at_barrier = false;
      wave.idle_until(chip_, group.latest + chip_.timings.barrier, wave.barrier_step);
      events_.schedule(id, wave.time);
    }
  }

  // A wave ends when its stores are acknowledged. The last of a workgroup gets one more event, which retires it.
  INLINE void end_wave(u32 id, TimedWave& wave, u32 step) {
    TimedGroup& group = groups_[wave.slot];
    wave.finish_issue(chip_, wave.time + QUAD, step);
    chip_.totals.wave_time += wave.time - wave.born;
    group.end = max(group.end, wave.time);
    group.live -= 1;
    if (!group.live) {
      wave.retires_group = true;
      wave.time = group.end;
      events_.schedule(id, wave.time);
    } else if (group.at_barrier == group.live) {
      group.latest = max(group.latest, wave.time);
      release_barrier(wave.slot);
    }
  }

  Chip& chip_;
  Engine& engine_;
  Events& events_;
  ComputeUnits& units_;
  Dispatcher& dispatcher_;
  TimedWave* waves_ = nullptr;
  TimedGroup* groups_ = nullptr;
  Stream* streams_ = nullptr;  // The engine's, by wave.
  u32 first_unit_event_ = 0;
};
