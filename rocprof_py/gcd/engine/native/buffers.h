// Scratch and buffer instructions. Before gfx942 private memory is a buffer too.
#pragma once

#include "vector_memory.h"

// One word at the same place in each lane's private memory, as spills are. Returns false unless it is in range.
OUTLINE static bool access_private_row(Wave* wave, const Step* step, u64 base, u32 offset) {
  const u64 row = base - wave->scratch + u64(offset) * LANES;
  if (step->bytes != 4 || offset % 4 || row >= wave->dispatch->scratch_bytes) return false;
  if (row + sizeof(Row) > wave->dispatch->scratch_bytes) return false;
  access_plane(wave, step, base, Plane(LANES, offset * LANES, 4, 0, 4));
  return true;
}

// Several words of each lane, which are known to lie within the wave's scratch memory.
OUTLINE static void access_private_words(Wave* wave, const Step* step, const Row places) {
  constexpr u32 STRIDE = 4 * LANES;
  Offsets at(places, wave->exec(), 4);
  u64 begin = wave->scratch + at.least, end = wave->scratch + at.most + (step->bytes / 4 - 1) * STRIDE + 4;
  add_spread(wave, begin, end);
  if (Record* next = record_memory(wave, step))
    describe(wave, step, next, wave->scratch, at, locate(wave, begin, end, false), STRIDE);
  Transfer(wave, step).move_words(reinterpret_cast<u8*>(wave->scratch), at, wave->exec(), STRIDE);
}

EXPORT void scratch_access(Wave* wave, const Step* step) {
  u64 exec = wave->exec(), base = operand(step, Slot::SBASE);
  const u32* own = operand(step, Slot::VADDR) == ABSENT ? nullptr : *rows(wave, step, Slot::VADDR);
  const u32 shared = operand(step, Slot::OFFSET) + (base == ABSENT ? 0 : wave->sgpr[base]);
  if (!own && access_private_row(wave, step, wave->pair(FLAT_SCRATCH), shared)) return;
  alignas(32) Row places;
  u32x8 furthest = 0, low_bits = 0;
  for (u32 lane = 0; lane < LANES; lane += 8) {
    u32x8 offsets = ((own ? read<u32x8>(own + lane) : 0) + shared) & lane_mask(exec, lane);
    write<u32x8>(places + lane, (offsets & ~3) * LANES + (IOTA + lane) * 4 + (offsets & 3));
    furthest = __builtin_elementwise_max(furthest, offsets);
    low_bits |= offsets;
  }
  bool in_range = (u64(__builtin_reduce_max(furthest)) + step->bytes) * LANES <= wave->dispatch->scratch_bytes;
  bool aligned = !straddles(__builtin_reduce_or(low_bits), step->bytes);
  if (exec && in_range && aligned && wave->pair(FLAT_SCRATCH) == wave->scratch) {
    if (step->bytes <= 4) return access_offsets(wave, step, wave->scratch, places);
    if (!is_watched(wave, step)) return access_private_words(wave, step, places);
  }
  Scatter scatter;
  for (u32 lane : Bits{exec}) {
    place_in_scratch(wave, scatter, lane, (own ? own[lane] : 0) + shared);
    scatter.valid[lane] = 15;
  }
  access_scattered(wave, step, scatter);
}

// A buffer resource: four scalar registers.
struct Buffer {
  u64 base : 48, stride : 14, cache_swizzle : 1, swizzles : 1;
  u32 records;
  u32 format : 21, index_stride : 2, adds_lane : 1, reserved : 8;
};
static_assert(sizeof(Buffer) == 16);

// An index into a buffer with a stride is checked against its number of records. Otherwise that counts bytes, towards
// which the scalar offset counts too. A buffer that adds the lane's number is not checked.
EXPORT void buffer_access(Wave* wave, const Step* step) {
  auto buffer = read<Buffer>(wave->sgpr + operand(step, Slot::SBASE));
  const u32 skipped = scalar(wave, step, u32(Slot::SOFFSET)), limit = buffer.records - min(buffer.records, skipped);
  const u64 base = buffer.base + skipped, exec = wave->exec();
  const bool indexed = has(step, Flag::IDXEN), is_scratch = buffer.swizzles && buffer.adds_lane;
  const bool structured = indexed && buffer.stride;
  const Row* address = rows(wave, step, Slot::VADDR);
  const u32 group_bits = 3 + buffer.index_stride, in_group = ones(group_bits), immediate = operand(step, Slot::OFFSET);
  const u32 stride = buffer.stride;
  const bool is_row = is_scratch && !indexed && !has(step, Flag::OFFEN) && in_group == LANES - 1;
  if (is_row && access_private_row(wave, step, base, immediate)) return;
  alignas(32) Row offsets, places;
  u32x8 furthest_by_lane = 0, low_bits = 0;
  for (u32 lane = 0; lane < LANES; lane += 8) {
    u32x8 index = (indexed ? read<u32x8>(address[0] + lane) : 0) + (buffer.adds_lane ? IOTA + lane : 0);
    u32x8 offset = (has(step, Flag::OFFEN) ? read<u32x8>(address[indexed] + lane) : 0) + immediate;
    u32x8 place = index * stride + offset;
    if (buffer.swizzles)
      place = (((index >> group_bits) * stride + (offset & ~3)) << group_bits) + (index & in_group) * 4 + (offset & 3);
    write(offsets + lane, offset);
    write(places + lane, place);
    furthest_by_lane = __builtin_elementwise_max(furthest_by_lane, offset & lane_mask(exec, lane));
    low_bits |= offset & lane_mask(exec, lane);
  }
  const u64 furthest = __builtin_reduce_max(furthest_by_lane);
  const u64 swizzled_end = base + ((furthest / 4 + 1) << group_bits) * 4;
  bool in_range = is_scratch ? base >= wave->scratch && swizzled_end <= wave->scratch + wave->dispatch->scratch_bytes &&
                                   !straddles(__builtin_reduce_or(low_bits), step->bytes)
                             : !structured && furthest + step->bytes <= limit;
  if (in_range && (!buffer.swizzles || step->bytes <= 4)) return access_offsets(wave, step, base, places);

  Scatter scatter;
  scatter.stride = 4 << group_bits;
  scatter.swizzled = buffer.swizzles ? exec : 0;
  scatter.in_scratch = is_scratch ? exec : 0;
  for (u32 lane : Bits{exec}) {
    scatter.addresses[lane] = base + places[lane];
    if (buffer.adds_lane) scatter.valid[lane] = 15;
    else if (structured) scatter.valid[lane] = address[0][lane] < buffer.records ? 15 : 0;
    else scatter.valid[lane] = words_within(offsets[lane], limit, step->bytes);
  }
  access_scattered(wave, step, scatter);
}
