// The lanes of a wave, and the addresses in them.
#pragma once

#include "layout.h"

constexpr u32 LANES = WAVE_SIZE;
static_assert(LANES == 64, "a mask of lanes is one u64");
constexpr u64 ALL_LANES = ~0ul;
using Row = u32[LANES];

// All ones in the lanes of a group of eight that are active.
INLINE u32x8 lane_mask(u64 exec, u32 first_lane) {
  constexpr u32x8 BIT = {1, 2, 4, 8, 16, 32, 64, 128};
  return u32x8((u32(exec >> first_lane) & BIT) != 0);
}

constexpr u32x8 IOTA = {0, 1, 2, 3, 4, 5, 6, 7};

// `first + across * column + down * row`, for lanes in rows whose width is a power of two from 8 on.
struct AffineOffsets {
  u32 starts[8], across;
  bool consecutive, uniform;

  INLINE AffineOffsets(u32 width, u32 first, u32 step, u32 down, u32 bytes)
      : across(step), consecutive(step == bytes), uniform(!step) {
    write<u32x8>(starts, first + (IOTA * 8 & (width - 1)) * across + (IOTA * 8 >> lowest(width)) * down);
  }

  // The offsets of the eight lanes from `lane` on.
  struct Eight {
    u32 first, across;
    INLINE u32 operator[](u32 n) const { return first + n * across; }
  };
  INLINE Eight eight(u32 lane) const { return {starts[lane / 8], across}; }
  INLINE u32 of(u32 lane) const { return eight(lane)[lane % 8]; }

  INLINE void spread(Row to) const {
    for (u32 lane = 0; lane < LANES; lane += 8) write<u32x8>(to + lane, IOTA * across + eight(lane).first);
  }
};

// A wave's 32-bit offsets, with that of the first active lane standing in for the inactive ones.
struct Offsets {
  alignas(32) Row lanes;
  u32 first, least, most;
  // What holds within every group of eight lanes of a full wave.
  bool consecutive = false, uniform = false;

  Offsets() = default;
  INLINE const u32* eight(u32 lane) const { return lanes + lane; }
  INLINE u32 of(u32 lane) const { return lanes[lane]; }

  INLINE Offsets(const Row from, u64 exec, u32 bytes, u32 add = 0) : first(from[lowest(exec)] + add) {
    u32x8 low = ~0u, high = 0, spread = 0, gaps = 0;
    auto take = [&](u32 lane, u32x8 offsets) {
      write(lanes + lane, offsets);
      low = __builtin_elementwise_min(low, offsets);
      high = __builtin_elementwise_max(high, offsets);
    };
    if (exec == ALL_LANES) {
      for (u32 lane = 0; lane < LANES; lane += 8) {
        u32x8 offsets = read<u32x8>(from + lane), apart = offsets - from[lane];
        take(lane, offsets + add);
        spread |= apart;
        gaps |= apart ^ IOTA * bytes;
      }
      uniform = none(spread);
      consecutive = none(gaps);
    } else {
      for (u32 lane = 0; lane < LANES; lane += 8)
        take(lane, (((read<u32x8>(from + lane) + add) ^ first) & lane_mask(exec, lane)) ^ first);
    }
    least = __builtin_reduce_min(low);
    most = __builtin_reduce_max(high);
  }
};

// Affine offsets, with the bounds of all lanes, active or not.
struct Plane : AffineOffsets {
  u32 first;
  i64 least, most;

  INLINE Plane(u32 width, u32 first, i32 across, i32 down, u32 bytes)
      : AffineOffsets(width, first, across, down, bytes), first(first) {
    const i64 along = i64(across) * (width - 1), over = i64(down) * ((LANES >> lowest(width)) - 1);
    least = first + min(along, 0l) + min(over, 0l);
    most = first + max(along, 0l) + max(over, 0l);
  }

  INLINE bool wraps() const { return (least | most) >> 32; }

  // Whether it can stand for the offsets of the active lanes as it is.
  INLINE bool is_whole(u64 exec) const { return exec == ALL_LANES && !wraps(); }

  // For a wave that has an active lane.
  INLINE Offsets by_lane(u64 exec) const {
    alignas(32) Row lanes;
    spread(lanes);
    return Offsets(lanes, exec, 0);
  }
};
