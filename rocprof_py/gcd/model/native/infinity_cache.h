// The Infinity Cache (MALL), in front of the memory of all dies. The line used longest ago leaves first.
//
// Addresses spread so evenly over its sets that it is modelled as one. Each line has the stamp of the era in which it
// was last used, and whole eras leave at a time. It starts empty, and a line that it misses may turn out to have been
// left by an earlier dispatch: `gcd/warm_infinity_cache.py` says how.
#pragma once

#include <stdlib.h>

#include "../../engine/native/storage.h"
#include "chip.h"

class InfinityCache {
 public:
  explicit InfinityCache(Chip& chip) : chip_(chip) {}
  InfinityCache(const InfinityCache&) = delete;
  ~InfinityCache() {
    free(places_);
    free(blocks_);
    free(log_);
  }

  // Returns false if the host has no memory for it.
  bool begin() {
    for (u32 n = 0; n < count_; n++) places_[log_[n].number] = 0;
    count_ = misses_ = resident_ = era_ = oldest_era_ = 0;
    lines_of_era_[0] = 0;
    capacity_ = chip_.infinity_cache_lines;
    era_lines_ = max(capacity_ / ERAS_IN_CAPACITY, 1ul);
    if (capacity_ && !places_) places_ = static_cast<u32*>(calloc(INFINITY_BLOCKS, sizeof *places_));
    return places_ || !capacity_;
  }

  bool exists() const { return capacity_; }

  INLINE void prefetch(u64 line) const {
    if (u32 place = places_[line / INFINITY_BLOCK_LINES % INFINITY_BLOCKS])
      __builtin_prefetch(blocks_[place - 1].stamps + line % INFINITY_BLOCK_LINES);
  }

  // Whether the access needs the memory behind. A line that is written does so once, when it has come in.
  OUTLINE bool reaches_memory(u64 line, bool writes) {
    u32 number = line / INFINITY_BLOCK_LINES % INFINITY_BLOCKS;
    if (!places_[number] && !add_block(number)) return true;
    u32 place = places_[number] - 1;
    Block& block = blocks_[place];
    u16& stamp = block.stamps[line % INFINITY_BLOCK_LINES];
    bool hit;
    if (stamp) {
      hit = ((era_ - stamp) & ERA_MASK) <= era_ - oldest_era_;
      lines_of_era_[stamp % ERAS] -= hit;
      resident_ -= hit;
    } else {
      hit = log_[place].lines++ < log_[place].inherited;
    }
    misses_ += !hit;
    bool is_clean = !hit || stamp & IS_CLEAN;
    stamp = (era_ & ERA_MASK) | WAS_USED | (is_clean && !writes ? IS_CLEAN : 0);
    resident_ += 1;
    if (++lines_of_era_[era_ % ERAS] >= era_lines_) lines_of_era_[++era_ % ERAS] = 0;
    while (resident_ > capacity_ || era_ - oldest_era_ == ERAS - 1) resident_ -= lines_of_era_[oldest_era_++ % ERAS];
    return writes ? is_clean : !hit;
  }

  void publish_log() {
    chip_.used_blocks = log_;
    chip_.used_block_count = count_;
  }

 private:
  static constexpr u32 ERAS_IN_CAPACITY = 128, ERAS = 4096;
  static constexpr u16 WAS_USED = 1 << 15, IS_CLEAN = 1 << 14, ERA_MASK = IS_CLEAN - 1;

  struct Block {
    u16 stamps[INFINITY_BLOCK_LINES];
  };

  // Without memory for it, its lines always miss.
  OUTLINE bool add_block(u32 number) {
    if (count_ == room_) {
      u32 room = max(2 * room_, 64u);
      if (!grow(blocks_, room) || !grow(log_, room)) return false;
      room_ = room;
    }
    blocks_[count_] = {};
    log_[count_] = {.number = number, .misses_before = u32(min(misses_, capacity_)), .inherited = inherited(number)};
    places_[number] = ++count_;
    return true;
  }

  template <class T>
  static bool grow(T*& array, u64 count) {
    void* larger = realloc(array, count * sizeof(T));
    if (larger) array = static_cast<T*>(larger);
    return larger;
  }

  u32 inherited(u32 number) const {
    const KeptBlock *first = static_cast<const KeptBlock*>(chip_.kept_blocks), *end = first + chip_.kept_block_count;
    while (first < end) {
      const KeptBlock* middle = first + (end - first) / 2;
      if (middle->number == number) return min(misses_, capacity_) <= middle->slack ? middle->lines : 0;
      if (middle->number < number) first = middle + 1;
      else end = middle;
    }
    return 0;
  }

  Chip& chip_;
  u32* places_ = nullptr;  // By block: its place in the next two, counted from one.
  Block* blocks_ = nullptr;
  UsedBlock* log_ = nullptr;
  u32 count_ = 0, room_ = 0;
  u64 capacity_ = 0, era_lines_ = 0, resident_ = 0, misses_ = 0, era_ = 0, oldest_era_ = 0;
  u32 lines_of_era_[ERAS] = {};
};
