// Where workgroups and their waves go. The model, the HW_ID register and the view of halted waves all have it from
// here.
#pragma once

#include "../../engine/native/storage.h"
#include "chip.h"

class Placement {
 public:
  // Room for one workgroup.
  struct Vacancy {
    Time since;
    u16 cu;
    u16 bay;  // Within its shader engine.
  };

  explicit Placement(const Chip& chip) : chip_(chip) {}

  void carve(Storage& storage) {
    capacity_ = (chip_.compute_units / chip_.shader_engines + 1) * chip_.groups_per_cu;
    vacancies_ = storage.take<Vacancy>(chip_.shader_engines * capacity_);
    queues_ = storage.take<VacancyQueue>(chip_.shader_engines);
    units_ = storage.take<WaveSlots>(chip_.compute_units);
  }

  void begin() {
    memset(turns_, 0, sizeof turns_);
    units_per_die_ = chip_.compute_units / chip_.dies;
    memset(queues_, 0, chip_.shader_engines * sizeof *queues_);
    memset(units_, 0, chip_.compute_units * sizeof *units_);
    u64 vacancies = min<u64>(chip_.compute_units * chip_.groups_per_cu, chip_.dispatch.group_count);
    for (u32 n = 0; n < vacancies; n++) {
      const u16 cu = n % chip_.compute_units;
      offer({0, cu, u16(cu / chip_.shader_engines * chip_.groups_per_cu + n / chip_.compute_units)});
    }
  }

  // Workgroups are dealt to the dies in rotation, whatever their load.
  INLINE u32 die_of(u64 group) const { return chip_.dies == 1 ? 0 : group % chip_.dies; }

  // Where a die's next workgroup goes, or null if it has to wait. They go to its shader engines in turn, so one that is
  // full holds up the others.
  INLINE const Vacancy* next(u32 die) const {
    u32 engine = next_engine(die);
    const VacancyQueue& queue = queues_[engine];
    return queue.first == queue.end ? nullptr : vacancies_ + engine * capacity_ + queue.first % capacity_;
  }

  // Counted through the device. Neighbours are on different dies.
  INLINE u32 engine_of(const WavePlace& place) const { return place.shader_engine * chip_.dies + place.die; }

  // Passes over a shader engine.
  INLINE void skip_turn(u32 die) { turns_[die] = turns_[die] + 1 == units_per_die_ ? 0 : turns_[die] + 1; }

  // Fills that vacancy. Each wave goes to the SIMD that has the fewest, in turn among equals, and takes its first free
  // slot.
  INLINE void place(u32 cu, WavePlace* places, u32 waves) {
    const u32 engine = cu % chip_.shader_engines;
    const u8 die = engine % chip_.dies, engine_of_die = engine / chip_.dies, position = cu / chip_.shader_engines;
    queues_[engine].first += 1;
    skip_turn(die);
    WaveSlots& unit = units_[cu];
    for (u32 index = 0; index < waves; index++) {
      u8 simd = unit.next_simd % SIMDS_PER_CU;
      for (u32 later = 1; later < SIMDS_PER_CU; later++) {
        u32 other = (unit.next_simd + later) % SIMDS_PER_CU;
        if (population(unit.taken[other]) < population(unit.taken[simd])) simd = other;
      }
      u8 slot = lowest(~u64(unit.taken[simd]));
      unit.taken[simd] |= 1u << slot;
      unit.next_simd = simd + 1;
      places[index] = {die, engine_of_die, position, simd, slot};
    }
  }

  INLINE void vacate(const WavePlace* places, u32 waves, u16 bay, Time time) {
    u16 cu = places->compute_unit * chip_.shader_engines + engine_of(*places);
    for (u32 index = 0; index < waves; index++) units_[cu].taken[places[index].simd] &= ~(1u << places[index].slot);
    offer({time, cu, bay});
  }

 private:
  // A shader engine's vacancies, the oldest first.
  struct VacancyQueue {
    u64 first, end;
  };

  struct WaveSlots {
    u32 taken[SIMDS_PER_CU];  // A bit for each slot.
    u32 next_simd;
  };

  u32 next_engine(u32 die) const { return (turns_[die] * chip_.dies + die) % chip_.shader_engines; }

  void offer(Vacancy vacancy) {
    u32 engine = vacancy.cu % chip_.shader_engines;
    vacancies_[engine * capacity_ + queues_[engine].end++ % capacity_] = vacancy;
  }

  const Chip& chip_;
  Vacancy* vacancies_ = nullptr;
  VacancyQueue* queues_ = nullptr;
  WaveSlots* units_ = nullptr;
  u32 turns_[MOST_DIES] = {};
  u32 capacity_ = 0, units_per_die_ = 0;
};
