// A shader engine's compute units, and the scalar caches between them.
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
  u32 waiter_count;
  bool used;                // In this dispatch. Until then the rest is not valid.
  bool scheduled;           // Whether its address unit has an event, or will get one
  bool awaits_answer;       // when the next answer comes.
  struct Waiter {
    u32 wave, age;
  } waiters[MOST_WAVES];  // For room in the address unit, the oldest last.
  alignas(64) AddressUnit address_unit;
  alignas(64) VectorL1 l1;

  INLINE void prefetch_memory_path() const {
    address_unit.prefetch();
    l1.prefetch();
    for (u32 offset = 0; offset < 256; offset += 64) __builtin_prefetch(reinterpret_cast<const u8*>(waiters) + offset);
  }
};

// Each is set up on first use, so that small dispatches stay cheap.
class ComputeUnits {
 public:
  explicit ComputeUnits(Chip& chip) : chip_(chip) {}

  // Unit n of the device is in shader engine n modulo their number.
  void carve(const Chip& device, u32 shader_engine, Storage& storage) {
    shader_engine_ = shader_engine;
    count_ = (device.compute_units + device.shader_engines - 1 - shader_engine) / device.shader_engines;
    l1_sets_ = LruTags::sets_for(device.l1_bytes, device.l1_line_bytes);
    sets_each_ = l1_sets_ + LruTags::sets_for(device.scalar_cache_bytes);
    scalar_caches_ = storage.take<ScalarCache>(count_);
    sets_ = storage.take<LruTags::Set>(count_ * sets_each_);
    units_ = storage.take<ComputeUnit>(count_);
  }

  void begin() {
    for (u32 index = 0; index < count_; index++) units_[index].used = scalar_caches_[index].used = false;
  }

  u32 size() const { return count_; }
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

  void publish_counts() {
    for (u32 index = 0; index < count_; index++)
      if (units_[index].used) chip_.counts_of_cu(in_device(index)) = units_[index].address_unit.counts;
  }

 private:
  u32 in_device(u32 index) const { return index * chip_.shader_engines + shader_engine_; }

  OUTLINE void reset(u32 index) {
    ComputeUnit& unit = units_[index];
    memset(static_cast<void*>(&unit), 0, offsetof(ComputeUnit, waiters));
    unit.used = true;
    unit.scalar_cache = scalar_caches_ + index - index % chip_.cus_per_scalar_cache;
    unit.address_unit.reset();
    unit.l1.reset(chip_, in_device(index), &unit.address_unit.counts, sets_ + index * sets_each_);
  }

  Chip& chip_;
  ComputeUnit* units_;
  ScalarCache* scalar_caches_;  // By the first unit that shares each.
  LruTags::Set* sets_;
  u32 shader_engine_, count_, l1_sets_, sets_each_;
};
