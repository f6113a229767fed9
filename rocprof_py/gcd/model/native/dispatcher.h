// The dispatchers (SPI), one on each die: they launch workgroups at a fixed pace wherever there is room, and retire
// them. The engine starts workgroups in order, so those of a die that is behind wait here, up to `lead_groups` in all.
#pragma once

#include "placement.h"
#include "shader_engine.h"

class Dispatcher {
 public:
  Dispatcher(Chip& chip, Engine& engine) : chip_(chip), engine_(engine), placement_(chip) {}

  void carve(Storage& storage) {
    placement_.carve(storage);
    groups_ = storage.take<Launched>(engine_.slot_count());
  }

  void begin(ShaderEngine* shader_engines) {
    shader_engines_ = shader_engines;
    placement_.begin();
    for (u32 slot = 0; slot < engine_.slot_count(); slot++) groups_[slot].resident = false;
    const u32 waves = chip_.dispatch.waves_per_group;
    interval_ = ticks(chip_.group_launch_cycles + chip_.wave_launch_cycles * (waves - 1));
    taken_ = waiting_ = 0;
    for (Die& die : dies_) die = {};
    due_ = 0;
  }

  // When it may next be able to launch, or NEVER.
  Time due() const { return due_; }

  bool is_resident(u32 slot) const { return groups_[slot].resident; }

  // Whether no workgroup will be launched or end for as long as memory stays as it is.
  COLD bool is_stuck() {
    return due_ == NEVER && engine_.all_wait_for_ever([&](u32 slot) { return is_resident(slot); }, waiting_);
  }

  // Launches what can start in the bucket that begins `now`. Returns a bit for each shader engine that got any.
  OUTLINE u64 launch_groups(Time now) {
    now_ = now;
    receivers_ = 0;
    u32 launched = 0, before;
    do {
      before = launched;
      due_ = NEVER;
      for (u32 die = 0; die < chip_.dies; die++) launched += launch_on(die);
    } while (launched != before && chip_.dies > 1);
    return receivers_;
  }

  // A workgroup's place is free when its last wave has ended.
  INLINE void retire(Move departure) {
    Launched& group = groups_[departure.slot];
    const WavePlace* places = engine_.group(departure.slot).places;
    chip_.totals.time = max(chip_.totals.time, departure.time);
    chip_.busy.slots += departure.time - group.time;
    chip_.groups_retired += 1;
    group.resident = false;
    placement_.vacate(places, group.waves, group.bay, departure.time);
    engine_.release_group(departure.slot);
    due_ = min(due_, max(departure.time, dies_[places->die].free));
  }

  // For looking at a dispatch that has stopped for good. The engine is ahead of the model, so the workgroups that
  // it has finished make room for those that it has started, in the order of the grid and as far as they fit.
  COLD void catch_up_with_engine() {
    for (u32 slot = 0; slot < engine_.slot_count(); slot++) {
      const Group& group = engine_.group(slot);
      if (!groups_[slot].resident || (group.is_live() && group.id == groups_[slot].id)) continue;
      placement_.vacate(group.places, groups_[slot].waves, groups_[slot].bay, 0);
      groups_[slot].resident = false;
    }
    for (u32 die = 0; die < chip_.dies; die++) {
      for (u32 full = 0; full < chip_.compute_units / chip_.dies;) {
        u32 slot = first_without_place(die);
        if (slot == engine_.slot_count()) break;
        if (const Placement::Vacancy* vacancy = placement_.next(die)) {
          placement_.place(vacancy->cu, engine_.group(slot).places, engine_.group(slot).waves);
          groups_[slot].resident = true;
          full = 0;
        } else {
          placement_.skip_turn(die);
          full += 1;
        }
      }
    }
  }

 private:
  struct Launched {
    u64 id;
    Time time;
    u32 waves;
    u32 next;  // While it waits for its die: the slot of the one after.
    u16 bay;
    bool resident;
  };

  struct Die {
    Time free;
    u32 waiting, first, last;  // Its queue of slots, linked through `Launched::next`.
  };

  // Launches what can start now, and returns how many. Lowers `due_` to when it could go on.
  INLINE u32 launch_on(u32 index) {
    Die& die = dies_[index];
    for (u32 launched = 0;; launched++) {
      const Placement::Vacancy* vacancy = placement_.next(index);
      if (!vacancy || (!die.waiting && !may_take())) return launched;
      Time time = max(max(die.free, vacancy->since), now_);
      if (time >= now_ + Events::BUCKET) {
        due_ = min(due_, time);
        return launched;
      }
      while (!die.waiting && may_take()) take_group();
      if (!die.waiting || chip_.dispatch.faulted()) return launched;
      u32 slot = die.first;
      die.first = groups_[slot].next;
      die.waiting -= 1;
      waiting_ -= 1;
      chip_.totals.launch_stall_time += time - die.free;
      chip_.busy.dispatcher += interval_;
      die.free = time + interval_;
      launch(slot, *vacancy, time);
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
    (die.waiting++ ? groups_[die.last].next : die.first) = slot;
    die.last = slot;
    taken_ += 1;
    waiting_ += 1;
  }

  INLINE void launch(u32 slot, Placement::Vacancy vacancy, Time time) {
    const Group& group = engine_.group(slot);
    groups_[slot] = {.id = group.id, .time = time, .waves = group.waves, .bay = vacancy.bay, .resident = true};
    placement_.place(vacancy.cu, group.places, group.waves);
    const u32 receiver = placement_.engine_of(*group.places);
    shader_engines_[receiver].expect({time, slot, vacancy.bay});
    receivers_ |= 1ul << receiver;
  }

  // The slot of a die's earliest workgroup that runs and has no place, or the number of slots.
  u32 first_without_place(u32 die) {
    u32 none = engine_.slot_count(), first = none;
    for (u32 slot = 0; slot < none; slot++) {
      if (groups_[slot].resident || !engine_.group(slot).is_live()) continue;
      if (placement_.die_of(engine_.group(slot).id) != die) continue;
      if (first == none || engine_.group(slot).id < engine_.group(first).id) first = slot;
    }
    return first;
  }

  Chip& chip_;
  Engine& engine_;
  Placement placement_;
  ShaderEngine* shader_engines_ = nullptr;
  Launched* groups_ = nullptr;  // By the engine's slot.
  Time interval_ = 0, now_ = 0, due_ = NEVER;
  Die dies_[MOST_DIES] = {};
  u64 taken_ = 0, receivers_ = 0;
  u32 waiting_ = 0;
};
