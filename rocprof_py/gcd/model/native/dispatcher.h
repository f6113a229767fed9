// The dispatcher (SPI): it launches workgroups at a fixed pace wherever there is room, and retires them.
#pragma once

#include "../../engine/native/engine.h"
#include "compute_unit.h"
#include "events.h"
#include "placement.h"

class Dispatcher {
 public:
  Dispatcher(Chip& chip, Engine& engine, Events& events, ComputeUnits& units)
      : chip_(chip), engine_(engine), events_(events), units_(units), placement_(chip) {}

  void carve(Storage& storage) {
    placement_.carve(storage);
    shader_engines_ = storage.take<Residency>(chip_.shader_engines);
    groups = storage.take<TimedGroup>(engine_.slot_count());
    waves = storage.take<TimedWave>(chip_.dispatch.slots * chip_.dispatch.waves_per_group);
  }

  void begin(u32 event) {
    placement_.begin();
    memset(shader_engines_, 0, chip_.shader_engines * sizeof *shader_engines_);
    for (u32 slot = 0; slot < engine_.slot_count(); slot++) groups[slot].resident = false;
    interval_ = ticks(max(chip_.group_launch_cycles, chip_.wave_launch_cycles * chip_.dispatch.waves_per_group));
    wave_start_ = ticks(chip_.wave_start_cycles);
    launched_ = 0;
    next_age_ = 0;
    free_ = 0;
    event_ = event;
    scheduled_ = false;
    wake(0);
  }

  bool is_awake() const { return scheduled_; }

  // Its event. Returns how many workgroups it launched.
  OUTLINE u32 launch_groups() {
    scheduled_ = false;
    u64 before = launched_;
    while (launched_ < chip_.dispatch.modelled_groups) {
      const Placement::Vacancy* vacancy = placement_.next();
      if (!vacancy) break;
      Time time = max(free_, vacancy->since);
      if (time >= events_.horizon()) {
        wake(time);
        break;
      }
      u32 slot = engine_.take_group();
      if (chip_.dispatch.faulted()) break;
      chip_.totals.launch_stall_time += time - free_;
      chip_.busy.dispatcher += interval_;
      free_ = time + interval_;
      launched_ += 1;
      launch(slot, vacancy->cu, time);
    }
    return launched_ - before;
  }

  // A workgroup's place is free when its last wave has ended.
  OUTLINE void retire(u32 slot, u32 cu) {
    TimedGroup& group = groups[slot];
    ComputeUnit& unit = units_[cu];
    const WavePlace* places = engine_.group(slot).places;
    Totals& totals = chip_.totals;
    for (u32 index = 0; index < group.waves; index++)
      totals.simd_busy_time += unit.simds[places[index].simd].residency.leave(group.end);
    chip_.counts_of_cu(cu).resident_time += unit.residency.leave(group.end);
    totals.engine_busy_time += shader_engines_[placement_.engine_of(*places)].leave(group.end);
    totals.time = max(totals.time, group.end);
    chip_.busy.slots += group.end - group.launched;
    chip_.groups_retired += 1;
    group.resident = false;
    placement_.vacate(places, group.waves, group.end);
    engine_.release_group(slot);
    wake(max(group.end, free_));
  }

  // For looking at a dispatch that has stopped for good. The engine is ahead of the model, so the workgroups that
  // it has finished make room for those that it has started, in the order of the grid and as far as they fit.
  COLD void catch_up_with_engine() {
    for (u32 slot = 0; slot < engine_.slot_count(); slot++) {
      const Group& group = engine_.group(slot);
      if (!groups[slot].resident || (group.is_live() && group.id == groups[slot].id)) continue;
      placement_.vacate(group.places, groups[slot].waves, 0);
      groups[slot].resident = false;
    }
    for (u32 full = 0; full < chip_.compute_units;) {
      u32 slot = first_without_place();
      if (slot == engine_.slot_count()) return;
      if (const Placement::Vacancy* vacancy = placement_.next()) {
        placement_.place(vacancy->cu, engine_.group(slot).places, engine_.group(slot).waves);
        groups[slot].resident = true;
        full = 0;
      } else {
        placement_.skip_turn();
        full += 1;
      }
    }
  }

  TimedGroup* groups = nullptr;  // By the engine's slot.
  TimedWave* waves = nullptr;    // By slot, and then by index in the workgroup. A wave's number is that of its event.

 private:
  void wake(Time time) {
    if (!scheduled_) events_.schedule(event_, time);
    scheduled_ = true;
  }

  INLINE void launch(u32 slot, u32 cu, Time time) {
    ComputeUnit& unit = units_.use(cu);
    const Group& group = engine_.group(slot);
    groups[slot] = {.id = group.id, .resident = true, .waves = group.waves, .live = group.waves, .launched = time};
    placement_.place(cu, group.places, group.waves);
    unit.residency.enter(time);
    shader_engines_[placement_.engine_of(*group.places)].enter(time);
    for (u32 index = 0; index < group.waves; index++) {
      u32 id = slot * chip_.dispatch.waves_per_group + index;
      TimedWave& wave = waves[id];
      wave.born = wave.time = time + wave_start_;
      wave.slot = slot;
      wave.age = next_age_++;
      wave.awaited = 0;
      wave.cu = cu;
      wave.simd = group.places[index].simd;
      wave.at_barrier = wave.retires_group = false;
      wave.lgkm.clear();
      wave.vm.clear();
      unit.simds[wave.simd].residency.enter(time);
      events_.schedule(id, wave.time);
    }
  }

  // The slot of the earliest workgroup that runs and has no place, or the number of slots.
  u32 first_without_place() {
    u32 none = engine_.slot_count(), first = none;
    for (u32 slot = 0; slot < none; slot++) {
      if (groups[slot].resident || !engine_.group(slot).is_live()) continue;
      if (first == none || engine_.group(slot).id < engine_.group(first).id) first = slot;
    }
    return first;
  }

  Chip& chip_;
  Engine& engine_;
  Events& events_;
  ComputeUnits& units_;
  Placement placement_;
  Residency* shader_engines_ = nullptr;
  Time interval_ = 0, wave_start_ = 0, free_ = 0;
  u64 launched_ = 0;
  u32 next_age_ = 0, event_ = 0;
  bool scheduled_ = false;
};
