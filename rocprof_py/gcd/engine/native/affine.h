// What tier 2 calls: accesses whose offsets are `first + across * column + down * row`, and rows of that form.
#pragma once

#include "scalar_memory.h"

// A row that tier 2 has left as its three terms. A list of these ends with one that has nothing stored.
struct Folded {
  u32 row;
  u32 stored;  // A bit for each term that is in the row's word of that number. The base always is.
  u32 across, down;
};

EXPORT void fill_row(Wave* wave, u32 row, u32 base, u32 across, u32 down) {
  AffineOffsets(wave->dispatch->row_width, base, across, down, 0).spread(wave->rows()[row]);
}

OUTLINE static void unfold(Wave* wave, decltype(fill_row) fill = fill_row) {
  for (auto* next = static_cast<const Folded*>(wave->folded); next && next->stored; next++) {
    const u32* terms = wave->rows()[next->row];
    fill(wave, next->row, terms[0], next->stored & 2 ? terms[1] : next->across,
         next->stored & 4 ? terms[2] : next->down);
  }
  wave->folded = nullptr;
}

// The lanes whose value has one of the `signs`: a bit each for negative, zero and positive.
EXPORT u64 lanes_with_sign(u32 width, i64 first, i64 across, i64 down, u32 signs) {
  using Numbers = i64 __attribute__((ext_vector_type(8)));
  using Truths = bool __attribute__((ext_vector_type(8)));
  const Numbers steps = __builtin_convertvector(IOTA, Numbers) * across;
  u64 negative = 0, positive = 0;
  for (u32 lane = 0; lane < LANES; lane += 8) {
    const Numbers values = steps + (first + (lane & (width - 1)) * across + (lane >> lowest(width)) * down);
    negative |= u64(__builtin_bit_cast(u8, __builtin_convertvector(values < 0, Truths))) << lane;
    positive |= u64(__builtin_bit_cast(u8, __builtin_convertvector(values > 0, Truths))) << lane;
  }
  return (signs & 1 ? negative : 0) | (signs & 2 ? ~(negative | positive) : 0) | (signs & 4 ? positive : 0);
}

INLINE Plane plane_of(const Wave* wave, const Step* step, u32 first, i32 across, i32 down) {
  return Plane(wave->dispatch->row_width, first, across, down, step->bytes);
}

// Carries out the commonest access, if this is it: a whole wave that nothing observes stores runs of one or two words.
INLINE bool stores_rows(Wave* wave, const Step* step, u64 begin, u32 first, u32 across, u32 down) {
  const DispatchState& dispatch = *wave->dispatch;
  if (Access(step->access) != Access::STORE || across != step->bytes || (across != 4 && across != 8)) return false;
  const u32 width = dispatch.row_width, shift = lowest(width);
  const u64 extent = u64(down) * ((LANES >> shift) - 1) + width * across;
  if (wave->stream || dispatch.sampled || dispatch.expected) return false;
  if (wave->exec() != ALL_LANES || (first + extent) >> 32) return false;
  if (!locate(wave, begin, begin + extent, true)) return false;
  record_memory(wave, step);
  const Row* data = rows(wave, step, Slot::DATA);
  for (u32 lane = 0; lane < LANES; lane += 8) {
    u8* to = reinterpret_cast<u8*>(begin) + (lane & (width - 1)) * across + u64(lane >> shift) * down;
    __builtin_prefetch(to + PREFETCH_AHEAD, 0, 2);
    if (across == 4) write(to, read<u32x8>(data[0] + lane));
    else write_pairs(to, read<u32x8>(data[0] + lane), read<u32x8>(data[1] + lane));
  }
  return true;
}

EXPORT void affine_access(Wave* wave, const Step* step, u64 base, u32 first, i32 across, i32 down) {
  base += operand(step, Slot::OFFSET);
  if (!stores_rows(wave, step, base + first, first, across, down))
    access_plane(wave, step, base, plane_of(wave, step, first, across, down));
}

INLINE u32 lds_parts(const Step* step) { return operand(step, Slot::OFFSET2) == ABSENT ? 1 : 2; }

// Returns whether any lane is active.
INLINE bool record_lds_plane(Wave* wave, const Step* step, const Plane& plane) {
  if (skip_idle_lds(wave, step)) return false;
  if (wave->stream && !repeats_lds_addresses(wave, step)) {
    if (wave->exec() == ALL_LANES) count_lds_cycles(wave, step, plane);
    else count_lds_cycles(wave, step, plane.by_lane(wave->exec()));
  }
  record_lds(wave, step, lds_parts(step));
  return true;
}

// A load or a store.
EXPORT void affine_lds_access(Wave* wave, const Step* step, u64, u32 first, i32 across, i32 down) {
  const Plane at = plane_of(wave, step, first, across, down);
  if (!record_lds_plane(wave, step, at)) return;
  Transfer transfer(wave, step);
  for (u32 part = 0; part < lds_parts(step); part++, transfer.take_second_part()) {
    const u32 offset = step->operand[u32(Slot::OFFSET) + part];
    if (at.is_whole(wave->exec()) && at.most + offset + step->bytes <= wave->dispatch->lds_bytes)
      transfer.move(wave->lds + offset, static_cast<const AffineOffsets&>(at), ALL_LANES);
    else move_lds_with_care(wave, transfer, at.by_lane(wave->exec()).lanes, wave->exec(), offset);
  }
}

// Has `load` fill the step's result, and moves that to the stage, with its lanes `apart` bytes apart.
template <class Load>
INLINE void stage_result(Wave* wave, const Step* step, u32 parts, u8* stage, u32 apart, Load load) {
  const u32 words = (step->bytes + 3) / 4, width = wave->dispatch->row_width;
  Row *result = rows(wave, step, Slot::RESULT), before[4];
  memcpy(before, result, parts * words * sizeof(Row));
  load();
  const AffineOffsets at(width, 0, apart, width * apart + STAGE_GAP, step->bytes);
  Step store = *step;
  store.access = u8(Access::STORE);
  Transfer transfer(wave, &store);
  for (u32 part = 0; part < parts; part++) {
    transfer.data = result + part * words;
    if (wave->exec() == ALL_LANES) transfer.move(stage + part * STAGE_BYTES, at, ALL_LANES);
    else
      for (u32 lane : Bits{wave->exec()})
        transfer.move_lane(lane, stage + part * STAGE_BYTES + at.of(lane));
  }
  memcpy(result, before, parts * words * sizeof(Row));
}

// Records a fused load. With a `stage`, which it gets where it cannot read memory directly, it also loads.
EXPORT void stage_load(Wave* wave, const Step* step, u64 base, u32 first, i32 across, i32 down, u8* stage, u32 apart) {
  if (stage || !wave->exec()) {
    auto load = [&] { affine_access(wave, step, base, first, across, down); };
    return stage ? stage_result(wave, step, 1, stage, apart, load) : load();
  }
  const Plane at = plane_of(wave, step, first, across, down);
  base += operand(step, Slot::OFFSET);
  record_plane(wave, step, base, at, wave->dispatch->table_entry(base + at.least - wave->dispatch->arena_base));
}

EXPORT void stage_lds_load(Wave* wave, const Step* step, u64, u32 first, i32 across, i32 down, u8* stage, u32 apart) {
  if (!stage) return void(record_lds_plane(wave, step, plane_of(wave, step, first, across, down)));
  stage_result(wave, step, lds_parts(step), stage, apart, [&] { affine_lds_access(wave, step, 0, first, across, down); });
}

EXPORT void describe_scalar_load(Wave* wave, const Step* step, u64 address) {
  const DispatchState& dispatch = *wave->dispatch;
  record_scalar(wave, step, address, step->bytes, dispatch.table_entry(address - dispatch.arena_base));
}
