// The dispatchers (SPI), one on each die: they launch workgroups at a fixed pace wherever there is room, and retire
// them. The engine starts workgroups in order, so those of a die that is behind wait here, up to `lead_groups` in all.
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
    const u32 waves = chip_.dispatch.waves_per_group;
    interval_ = ticks(chip_.group_launch_cycles + chip_.wave_launch_cycles * (waves - 1));
    wave_start_ = ticks(chip_.wave_start_cycles);
    taken_ = waiting_ = next_age_ = 0;
    for (Die& die : dies_) die = {};
    event_ = event;
    scheduled_ = false;
    wake(0);
  }

  // Whether no workgroup will be launched or end for as long as memory stays as it is.
  COLD bool is_stuck() {
    return !scheduled_ && engine_.all_wait_for_ever([&](u32 slot) { return groups[slot].resident; }, waiting_);
  }

  // Its event. Returns how many workgroups it launched.
  OUTLINE u32 launch_groups() {
    scheduled_ = false;
    u32 launched = 0, before;
    Time soonest;
    do {
      before = launched;
      soonest = NEVER;
      for (u32 die = 0; die < chip_.dies; die++) launched += launch_on(die, soonest);
    } while (launched != before && chip_.dies > 1);
    if (soonest != NEVER) wake(soonest);
    return launched;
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
    wake(max(group.end, dies_[places->die].free));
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
    for (u32 die = 0; die < chip_.dies; die++) {
      for (u32 full = 0; full < chip_.compute_units / chip_.dies;) {
        u32 slot = first_without_place(die);
        if (slot == engine_.slot_count()) break;
        if (const Placement::Vacancy* vacancy = placement_.next(die)) {
          placement_.place(vacancy->cu, engine_.group(slot).places, engine_.group(slot).waves);
          groups[slot].resident = true;
          full = 0;
        } else {
          placement_.skip_turn(die);
          full += 1;
        }
      }
    }
  }

  TimedGroup* groups = nullptr;  // By the engine's slot.
  TimedWave* waves = nullptr;    // By slot, and then by index in the workgroup. A wave's number is that of its event.

 private:
  static constexpr Time NEVER = ~0ul >> 1;

  struct Die {
    Time free;
    u32 waiting, first, last;  // Its queue of slots, linked through `TimedGroup::next`.
  };

  // Launches what can start now, and returns how many. Lowers `soonest` to when it could go on.
  INLINE u32 launch_on(u32 index, Time& soonest) {
    Die& die = dies_[index];
    for (u32 launched = 0;; launched++) {
      const Placement::Vacancy* vacancy = placement_.next(index);
      if (!vacancy || (!die.waiting && !may_take())) return launched;
      Time time = max(max(die.free, vacancy->since), events_.now());
      if (time >= events_.horizon()) {
        soonest = min(soonest, time);
        return launched;
      }
      while (!die.waiting && may_take()) take_group();
      if (!die.waiting || chip_.dispatch.faulted()) return launched;
      u32 slot = die.first;
      die.first = groups[slot].next;
      die.waiting -= 1;
      waiting_ -= 1;
      chip_.totals.launch_stall_time += time - die.free;
      chip_.busy.dispatcher += interval_;
      die.free = time + interval_;
      launch(slot, vacancy->cu, time);
    }
  }

  INLINE bool may_take() const {
    if (taken_ == chip_.dispatch.modelled_groups || chip_.dispatch.faulted()) return false;
    return waiting_ < max(chip_.lead_groups, 1u);
  }

  INLINE void take_group() {
    u32 slot = engine_.take_group();
    if (chip_.dispatch.faulted()) return;
    Die& die = dies_[placement_.die_of(engine_.group(slot).id)];
    (die.waiting++ ? groups[die.last].next : die.first) = slot;
    die.last = slot;
    taken_ += 1;
    waiting_ += 1;
  }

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

  // The slot of a die's earliest workgroup that runs and has no place, or the number of slots.
  u32 first_without_place(u32 die) {
    u32 none = engine_.slot_count(), first = none;
    for (u32 slot = 0; slot < none; slot++) {
      if (groups[slot].resident || !engine_.group(slot).is_live()) continue;
      if (placement_.die_of(engine_.group(slot).id) != die) continue;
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
  Time interval_ = 0, wave_start_ = 0;
  Die dies_[MOST_DIES] = {};
  u64 taken_ = 0;
  u32 waiting_ = 0, next_age_ = 0, event_ = 0;
  bool scheduled_ = false;
};
