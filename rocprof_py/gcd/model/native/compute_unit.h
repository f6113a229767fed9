// The compute units, and the scalar caches between them.
#pragma once

#include <stddef.h>

#include "address_unit.h"
#include "local_data_share.h"
#include "scalar_cache.h"
#include "simd.h"

struct alignas(64) ComputeUnit {
  static constexpr u32 MOST_WAVES = 64;

  Simd simds[SIMDS_PER_CU];
  Resource scalar_alu;
  LocalDataShare lds;
  Residency residency;
  ScalarCache* scalar_cache;
  L2* l2;
  u32 waiter_count;
  bool used;                // In this dispatch. Until then the rest is not valid.
  bool scheduled;           // Whether its address unit has an event.
  struct Waiter {
    u32 wave, age;
  } waiters[MOST_WAVES];  // For room in the address unit, the oldest last.
  alignas(64) AddressUnit address_unit;
  alignas(64) VectorL1 l1;

  INLINE void prefetch() const {
    for (u32 offset = 0; offset < offsetof(ComputeUnit, waiters); offset += 64)
      __builtin_prefetch(reinterpret_cast<const u8*>(this) + offset);
  }

  INLINE void prefetch_memory_path() const {
    address_unit.prefetch();
    l1.prefetch();
    for (u32 offset = 0; offset < 256; offset += 64) __builtin_prefetch(reinterpret_cast<const u8*>(waiters) + offset);
  }
};

// Unit n is in shader engine n modulo their number, and likewise on a die. Each is set up on first use, so that small
// dispatches stay cheap.
class ComputeUnits {
 public:
  ComputeUnits(Chip& chip, L2* l2s) : chip_(chip), l2s_(l2s) {}

  void carve(Storage& storage) {
    l1_sets_ = LruTags::sets_for(chip_.l1_bytes, chip_.l1_line_bytes);
    sets_each_ = l1_sets_ + LruTags::sets_for(chip_.scalar_cache_bytes);
    scalar_caches_ = storage.take<ScalarCache>(chip_.compute_units);
    sets_ = storage.take<LruTags::Set>(chip_.compute_units * sets_each_);
    units_ = storage.take<ComputeUnit>(chip_.compute_units);
  }

  void begin() {
    for (u32 index = 0; index < chip_.compute_units; index++) units_[index].used = scalar_caches_[index].used = false;
  }

  INLINE ComputeUnit& operator[](u32 index) { return units_[index]; }

  INLINE ComputeUnit& use(u32 index) {
    if (!units_[index].used) reset(index);
    return units_[index];
  }

  INLINE ScalarCache& scalar_cache_of(ComputeUnit& unit) {
    ScalarCache& cache = *unit.scalar_cache;
    if (!cache.used) cache.reset(chip_, sets_ + (&cache - scalar_caches_) * sets_each_ + l1_sets_);
    return cache;
  }

 private:
  OUTLINE void reset(u32 index) {
    ComputeUnit& unit = units_[index];
    memset(static_cast<void*>(&unit), 0, offsetof(ComputeUnit, waiters));
    unit.used = true;
    u32 earlier_sharers = index / chip_.shader_engines % chip_.cus_per_scalar_cache;
    unit.scalar_cache = scalar_caches_ + index - earlier_sharers * chip_.shader_engines;
    unit.l2 = l2s_ + index % chip_.dies;
    unit.address_unit.reset(&chip_.counts_of_cu(index));
    unit.l1.reset(chip_, index, sets_ + index * sets_each_);
  }

  Chip& chip_;
  L2* l2s_;  // By die.
  ComputeUnit* units_ = nullptr;
  ScalarCache* scalar_caches_ = nullptr;  // By the first unit that shares each.
  LruTags::Set* sets_ = nullptr;
  u32 l1_sets_ = 0, sets_each_ = 0;
};
