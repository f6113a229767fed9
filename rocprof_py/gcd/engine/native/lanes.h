// Routines that move data between lanes, or protect the inactive ones.
#pragma once

#include "wave.h"

// Calls `visit` with the first lane of each group of eight in which a generated loop overwrites inactive lanes.
template <class Visit>
INLINE void each_mixed_group(u64 exec, Visit visit) {
  u64 span = exec ? exec : 1;
  for (u32 lane = lowest(span) & ~7, end = LANES - __builtin_clzl(span); lane < end; lane += 8)
    if (u8(exec >> lane) != 0xFF) visit(lane);
}

// `list` is a count, and then so many rows. The `running` wave is the same one, or in lockstep its leader.
EXPORT void keep_inactive(Wave* running, Wave* wave, u64 exec, const u16* list) {
  Row* kept = running->worker->kept;
  each_mixed_group(exec, [&](u32 lane) {
    for (u32 n = 0; n < list[0]; n++) write(kept[n] + lane, read<u32x8>(wave->rows()[list[n + 1]] + lane));
  });
}

EXPORT void restore_inactive(Wave* running, Wave* wave, u64 exec, const u16* list) {
  Row* kept = running->worker->kept;
  each_mixed_group(exec, [&](u32 lane) {
    u32x8 active = lane_mask(exec, lane);
    for (u32 n = 0; n < list[0]; n++) {
      u32* words = wave->rows()[list[n + 1]] + lane;
      write<u32x8>(words, (read<u32x8>(words) & active) | (read<u32x8>(kept[n] + lane) & ~active));
    }
  });
}

INLINE void write_active(Row to, const Row from, u64 exec) {
  if (exec == ALL_LANES) memcpy(to, from, sizeof(Row));
  else
    for (u32 lane : Bits{exec}) to[lane] = from[lane];
}

// The last operand of these two says whether the source is a vector register.
EXPORT void read_lane(Wave* wave, const Step* step) {
  u32 lane = scalar(wave, step, 2) % LANES;
  wave->sgpr[step->operand[0]] = step->operand[3] ? wave->rows()[step->operand[1]][lane] : scalar(wave, step, 1);
}

EXPORT void read_first_lane(Wave* wave, const Step* step) {
  u32 lane = wave->exec() ? lowest(wave->exec()) : 0;
  wave->sgpr[step->operand[0]] = step->operand[2] ? wave->rows()[step->operand[1]][lane] : scalar(wave, step, 1);
}

EXPORT void write_lane(Wave* wave, const Step* step) {
  wave->rows()[step->operand[0]][scalar(wave, step, 2) % LANES] = scalar(wave, step, 1);
}

// The lane from which DPP feeds a lane, or -1.
static i32 dpp_source(u32 control, i32 lane) {
  i32 row = lane & ~15, place = lane & 15, count = control & 15;
  if (control < 0x100) return (lane & ~3) | (control >> 2 * (lane & 3) & 3);
  switch (control & ~15) {
    case 0x100: return place + count < 16 ? lane + count : -1;  // row_shl
    case 0x110: return place >= count ? lane - count : -1;      // row_shr
    case 0x120: return row | ((place - count) & 15);            // row_ror
    case 0x150: return row | count;                             // row_newbcast
  }
  switch (control) {
    case 0x130: return lane < 63 ? lane + 1 : -1;  // wave_shl
    case 0x134: return (lane + 1) & 63;            // wave_rol
    case 0x138: return lane - 1;                   // wave_shr
    case 0x13C: return (lane - 1) & 63;            // wave_ror
    case 0x140: return lane ^ 15;                  // row_mirror
    case 0x141: return lane ^ 7;                   // row_half_mirror
    case 0x142: return row - 1;                    // row_bcast:15
    case 0x143: return lane >= 32 ? 31 : -1;       // row_bcast:31
  }
  return -1;
}

INLINE const DppRoute& dpp_route(Worker* worker, u32 control) {
  DppRoute& route = worker->dpp_routes[control];
  for (u32 lane = 0; !route.is_known && lane < LANES; lane++) {
    const i32 source = dpp_source(control, lane);
    route.sources[lane] = max(source, 0);
    route.fed |= u64(source >= 0) << lane;
  }
  route.is_known = true;
  return route;
}

// Each lane gets the word of its source, or zero unless it is among the `fed`. Returns those whose source is active.
template <class Source>
INLINE u64 shuffle(Row to, const Row from, u64 exec, u64 fed, Source source) {
  for (u32 lane = 0; exec != ALL_LANES && lane < LANES; lane++) fed &= ~((~exec >> source(lane) & 1) << lane);
  for (u32 lane = 0; lane < LANES; lane += 8) {
    auto one = [&](u32 n) { return from[source(lane + n)]; };
    write<u32x8>(to + lane, u32x8{one(0), one(1), one(2), one(3), one(4), one(5), one(6), one(7)} & lane_mask(fed, lane));
  }
  return fed;
}

// Gathers the first operand into the temporary rows, and narrows EXEC to the lanes that DPP lets write.
EXPORT void dpp_begin(Wave* wave, const Step* step) {
  const Row* from = wave->rows() + step->operand[0];
  const u32 words = step->operand[1], row_mask = step->operand[3], bank_mask = step->operand[4];
  const bool zero_if_absent = step->operand[5];
  const DppRoute& route = dpp_route(wave->worker, step->operand[2]);
  u64 exec = wave->exec(), present = 0, rows = 0, banks = 0;
  for (u32 word = 0; word < words; word++)
    present = shuffle(wave->rows()[TEMPORARY_ROW + word], from[word], exec, route.fed,
                      [&](u32 lane) { return route.sources[lane]; });
  for (u32 n = 0; n < 4; n++) {
    rows |= (row_mask >> n & 1) * 0xFFFFul << 16 * n;
    banks |= (bank_mask >> n & 1) * 0x000F000F000F000Ful << 4 * n;
  }
  wave->set_pair(SAVED_EXEC, exec);
  wave->set_pair(EXEC, exec & rows & banks & (zero_if_absent ? ALL_LANES : present));
}

EXPORT void dpp_end(Wave* wave, const Step*) { wave->set_pair(EXEC, wave->pair(SAVED_EXEC)); }

// The shuffles use the LDS's crossbar but none of its memory. An inactive lane supplies zero.
INLINE void finish_shuffle(Wave* wave, const Step* step, const Row result) {
  write_active(*rows(wave, step, Slot::RESULT), result, wave->exec());
  if (Record* next = record(wave, step, RecordKind::LDS)) next->lds = {2, 0, 0, 2};
}

template <class Source>
INLINE void pull(Wave* wave, const Step* step, const Row from, Source source) {
  Row result;
  shuffle(result, from, wave->exec(), ALL_LANES, [&](u32 lane) { return source(lane) % LANES; });
  finish_shuffle(wave, step, result);
}

EXPORT void lds_bpermute(Wave* wave, const Step* step) {
  const u32* address = *rows(wave, step, Slot::VADDR);
  u32 offset = operand(step, Slot::OFFSET);
  pull(wave, step, *rows(wave, step, Slot::DATA), [&](u32 lane) { return (address[lane] + offset) / 4; });
}

EXPORT void lds_permute(Wave* wave, const Step* step) {
  const u32 *address = *rows(wave, step, Slot::VADDR), *data = *rows(wave, step, Slot::DATA);
  Row result = {};
  for (u32 lane : Bits{wave->exec()}) result[(address[lane] + operand(step, Slot::OFFSET)) / 4 % LANES] = data[lane];
  finish_shuffle(wave, step, result);
}

static u32 swizzle_source(u32 pattern, u32 lane) {
  u32 half = lane & 32, mask = pattern & 31;
  if (pattern >= 0xE000) {  // FFT
    u32 reversed = __builtin_bitreverse32(lane & 31) >> 27;
    return half | reversed >> population(mask) | (lane & mask);
  }
  if (pattern >= 0xC000) {  // Rotation
    u32 distance = pattern >> 5 & 31, moved = pattern & 0x400 ? lane - distance : lane + distance;
    return half | (lane & mask) | (moved & ~mask & 31);
  }
  if (pattern & 0x8000) return (lane & ~3) | (pattern >> 2 * (lane & 3) & 3);
  return half | (((lane & mask) | (pattern >> 5 & 31)) ^ (pattern >> 10 & 31));
}

EXPORT void lds_swizzle(Wave* wave, const Step* step) {
  u32 pattern = operand(step, Slot::OFFSET);
  pull(wave, step, *rows(wave, step, Slot::VADDR), [&](u32 lane) { return swizzle_source(pattern, lane); });
}
