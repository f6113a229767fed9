// The workgroups on a shader engine: their arrival, their barriers and their departure.
#pragma once

#include "../../engine/native/engine.h"
#include "compute_unit.h"
#include "events.h"

// A workgroup comes to a shader engine, or leaves it. A compute unit has a bay for each that it can hold.
struct Move {
  Time time;
  u32 slot;  // In the engine.
  u32 bay;
};

class Residents {
 public:
  Residents(Chip& chip, Engine& engine, Events& events, ComputeUnits& units)
      : chip_(chip), engine_(engine), events_(events), units_(units) {}

  void carve(const Chip& device, Storage& storage) {
    const u32 bays = units_.size() * device.groups_per_cu;
    wave_count = bays * device.dispatch.waves_per_group;
    groups_ = storage.take<TimedGroup>(bays);
    departures = storage.take<Move>(bays);
    streams = storage.take<Stream*>(wave_count);
    waves = storage.take<TimedWave>(wave_count);
  }

  void begin() {
    next_age_ = departure_count = 0;
    residency_ = {};
  }

  void note_hunger(const TimedWave& wave) { engine_.note_hunger(groups_[wave.bay].slot); }

  INLINE void launch(Move arrival) {
    const Group& group = engine_.group(arrival.slot);
    const u32 cu = group.places->compute_unit, first = arrival.bay * chip_.dispatch.waves_per_group;
    ComputeUnit& unit = units_.use(cu);
    groups_[arrival.bay] = {.slot = arrival.slot, .waves = group.waves, .live = group.waves};
    unit.residency.enter(arrival.time);
    residency_.enter(arrival.time);
    for (u32 index = 0; index < group.waves; index++) {
      TimedWave& wave = waves[first + index];
      streams[first + index] = group.streams + index;
      wave.born = wave.time = arrival.time + chip_.timings.wave_start;
      wave.age = next_age_++;
      wave.awaited = wave.unanswered = 0;
      wave.bay = arrival.bay;
      wave.cu = cu;
      wave.simd = group.places[index].simd;
      wave.at_barrier = wave.is_ending = wave.retires_group = wave.awaits_scalars = false;
      wave.lgkm.clear();
      wave.vm.clear();
      unit.simds[wave.simd].residency.enter(arrival.time);
      events_.schedule(first + index, wave.time);
    }
  }

  INLINE void arrive_at_barrier(TimedWave& wave, u32 step) {
    TimedGroup& group = groups_[wave.bay];
    wave.at_barrier = true;
    wave.stopped_at = step;
    group.at_barrier += 1;
    group.latest = max(group.latest, wave.time);
    if (group.at_barrier == group.live) release_barrier(wave.bay);
  }

  // A wave ends when its stores are acknowledged. The last of a workgroup gets one more event, which retires it.
  INLINE void end_wave(u32 id, TimedWave& wave) {
    TimedGroup& group = groups_[wave.bay];
    wave.finish_issue(chip_, wave.time + QUAD, wave.stopped_at);
    chip_.totals.wave_time += wave.time - wave.born;
    group.end = max(group.end, wave.time);
    group.live -= 1;
    if (!group.live) {
      wave.retires_group = true;
      wave.time = group.end;
      events_.schedule(id, wave.time);
    } else if (group.at_barrier == group.live) {
      group.latest = max(group.latest, wave.time);
      release_barrier(wave.bay);
    }
  }

  OUTLINE void retire(u32 bay, ComputeUnit& unit) {
    const TimedGroup& group = groups_[bay];
    const TimedWave* own = waves + bay * chip_.dispatch.waves_per_group;
    for (u32 index = 0; index < group.waves; index++)
      chip_.totals.simd_busy_time += unit.simds[own[index].simd].residency.leave(group.end);
    unit.address_unit.counts.resident_time += unit.residency.leave(group.end);
    chip_.totals.engine_busy_time += residency_.leave(group.end);
    departures[departure_count++] = {group.end, group.slot, bay};
  }

  TimedWave* waves;  // By bay, and then by index in the workgroup. A wave's number is that of its event.
  Stream** streams;  // The engine's, by wave.
  Move* departures;
  u32 wave_count, departure_count;

 private:
  OUTLINE void release_barrier(u32 bay) {
    TimedGroup& group = groups_[bay];
    group.at_barrier = 0;
    u32 first = bay * chip_.dispatch.waves_per_group;
    for (u32 id = first; id < first + group.waves; id++) {
      TimedWave& wave = waves[id];
      if (!wave.at_barrier) continue;
      wave.at_barrier = false;
      wave.idle_until(chip_, group.latest + chip_.timings.barrier, wave.stopped_at);
      events_.schedule(id, wave.time);
    }
  }

  Chip& chip_;
  Engine& engine_;
  Events& events_;
  ComputeUnits& units_;
  TimedGroup* groups_;  // By bay.
  Residency residency_;
  u32 next_age_;
};
