// Global and flat instructions, and what scratch and buffer instructions share with them.
//
// Nearly always a wave's addresses are 32-bit offsets into one allocation, which takes one check and can move
// data by the vector. Anything else goes lane by lane.
#pragma once

#include "address_space.h"
#include "coalescer.h"
#include "edits.h"
#include "lds.h"
#include "outcomes.h"
#include "polling.h"
#include "undo.h"

INLINE Record* record_memory(Wave* wave, const Step* step) {
  return record(wave, step, RecordKind(u8(RecordKind::LOAD) + step->access));
}

INLINE void finish_record(Wave* wave, const Step* step, Record* next, MemoryRequest request, u64 entry) {
  request.flags |= (step->flags & (IS_GLC | IS_SLC)) | (has(step, Flag::BUFFER) ? IS_BUFFER : 0);
  request.flags |= entry ? location_flags(*wave->dispatch, entry) : 0;
  next->memory = request;
  wave->cursor = next->lines() + request.lines;
}
static_assert(u32(Flag::GLC) == IS_GLC && u32(Flag::SLC) == IS_SLC);

INLINE bool compares_and_swaps(const Step* step) { return Atomic(step->atomic) == Atomic::CMPSWAP; }

INLINE void add_spread(Wave* wave, u64 begin, u64 end) {
  if (wave->dispatch->sampled) wave->worker->spread += spread_of(begin >> LINE_BITS, (end - 1) >> LINE_BITS);
}

// Whether a store or an atomic has to tell if it changes memory.
INLINE bool is_watched(const Wave* wave, const Step* step) {
  return Access(step->access) != Access::LOAD && wave->dispatch->polls.is_watching();
}

OUTLINE static void move_watched_lane(Wave* wave, const Transfer& transfer, u32 lane, u8* memory, u32 stride = 4,
                                      u32 valid = 15) {
  u64 before = digest_words(memory, transfer.step->bytes, stride, valid);
  transfer.move_lane(lane, memory, stride, valid);
  if (digest_words(memory, transfer.step->bytes, stride, valid) != before)
    note_change(wave, reinterpret_cast<u64>(memory));
}

// Carries out one lane's compare-and-swap, and returns whether it changed the word. Adds to a digest of both.
INLINE bool swap_lane(const Transfer& transfer, u32 lane, u8* address, u64& swaps) {
  const bool is_wide = transfer.step->bytes == 8;
  auto value = [&](const Row* from) { return from[0][lane] | (is_wide ? u64(from[1][lane]) << 32 : 0); };
  const u64 before = is_wide ? read<u64>(address) : read<u32>(address), wanted = value(transfer.data);
  const bool succeeds = before == value(transfer.data2), changes = succeeds && wanted != before;
  if (changes) is_wide ? write(address, wanted) : write<u32>(address, wanted);
  for (u32 word = 0; transfer.result && word <= is_wide; word++) transfer.result[word][lane] = before >> 32 * word;
  swaps = stirred(swaps, 1 + succeeds + changes);
  return changes;
}

// Tells the model of a word that a swap has changed. Lines are in the order of their first lanes, so the search
// begins after the `nth`, where the last one ended.
INLINE void mark_swap(Record* next, u64 simulated, u32& nth) {
  const Line place{0, 0, 0, simulated % LINE_BYTES / 4 + 1, simulated >> LINE_BITS};
  for (u32 left = next->memory.lines; left; left--) {
    nth = nth + 1 < next->memory.lines ? nth + 1 : 0;
    Line& line = next->lines()[nth];
    if (line.number != place.number) continue;
    if (!line.swapped) line.swapped = place.swapped;
    return;
  }
}

// Where each lane goes when they have to be taken one by one.
struct Scatter {
  u64 addresses[LANES];
  u8 valid[LANES];     // The words of a lane that are in range.
  u64 in_lds = 0;      // Lanes whose address is an offset into LDS.
  u64 in_scratch = 0;  // Lanes that must stay within the wave's scratch memory.
  u64 swizzled = 0;    // Lanes whose words are `stride` bytes apart.
  u32 stride = 4 * LANES;
};

// Private bytes that go on past the end of a word do so in the lane's next word, not in the next lane's.
INLINE bool straddles(u64 address, u32 bytes) { return address % 4 + min(bytes, 4u) > 4; }

COLD static void move_straddling_lane(Wave* wave, const Transfer& transfer, u32 lane, u64 address, u32 stride) {
  u8 bytes[16];
  auto at = [&](u32 n) { return reinterpret_cast<u8*>(address + n + (address % 4 + n) / 4 * (stride - 4)); };
  for (u32 n = 0; n < transfer.step->bytes; n++) bytes[n] = *at(n);
  transfer.move_lane(lane, bytes);
  for (u32 n = 0; n < transfer.step->bytes; n++) {
    if (*at(n) != bytes[n]) note_change(wave, address);
    *at(n) = bytes[n];
  }
}

// A buffer's last lane may have only its first words in range.
OUTLINE static void check_scattered(Wave* wave, const Transfer& transfer, const Scatter& scatter, const u64* offsets,
                                    u64 in_memory) {
  const u32 bytes = transfer.step->bytes, words = ones((bytes + 3) / 4);
  auto check = [&](bool in_lds, u64 lanes, u32 size) {
    const u64* places = in_lds ? scatter.addresses : offsets;
    if (lanes) LaneCheck(wave, transfer, in_lds).run([=](u32 lane) { return places[lane]; }, lanes, size);
  };
  check(true, scatter.in_lds, bytes);
  for (u32 lane : Bits{in_memory}) {
    if (!(words & ~scatter.valid[lane])) continue;
    in_memory &= ~(1ul << lane);
    check(false, 1ul << lane, 4 * population(scatter.valid[lane]));
  }
  check(false, in_memory, bytes);
}

INLINE void save_words(Wave* wave, const Step* step, u64 begin, u64 end, u32 stride) {
  for (; begin < end; begin += stride) save(wave, step, begin, min(end - begin, 4ul));
}

// Returns a digest of its compare-and-swaps.
INLINE u64 move_scattered(Wave* wave, const Step* step, const Scatter& scatter) {
  const DispatchState& dispatch = *wave->dispatch;
  u64 exec = wave->exec(), in_memory = 0, straddling = 0, entry = 0, least = ~0ul, most = 0, simulated[LANES];
  bool writes = Access(step->access) != Access::LOAD;
  auto stride = [&](u32 lane) { return scatter.swizzled >> lane & 1 ? scatter.stride : 4; };
  for (u32 lane : Bits{exec & ~scatter.in_lds}) {
    u32 words = population(scatter.valid[lane] & ones((step->bytes + 3) / 4));
    if (!words) continue;
    u64 begin = scatter.addresses[lane], end = begin + (words - 1) * stride(lane) + min<u32>(step->bytes, 4);
    if (scatter.in_scratch >> lane & 1 && straddles(begin, step->bytes)) {
      straddling |= 1ul << lane;
      end += stride(lane) - 4;
    }
    if (scatter.in_scratch >> lane & 1 && (begin < wave->scratch || end > wave->scratch + dispatch.scratch_bytes))
      fault(wave, step, FaultKind::SCRATCH, lane, begin - wave->scratch);
    if (!(entry = locate(wave, begin, end, writes))) fault(wave, step, FaultKind::MEMORY, lane, begin);
    if (is_undoable(wave, step) && !(scatter.in_scratch >> lane & 1)) save_words(wave, step, begin, end, stride(lane));
    simulated[lane] = begin - dispatch.arena_base;
    in_memory |= 1ul << lane;
    least = min(least, begin);
    most = max(most, end);
  }
  if (in_memory) add_spread(wave, least, most);
  Record* next = record_memory(wave, step);
  if (next) {
    log_read(wave, step, 0, 0);
    log_reach(wave, step, least, most);
    if (in_memory) note_poll(wave, step, scatter.addresses[lowest(in_memory)]);
    u32 apart = in_memory ? stride(lowest(in_memory)) : 4;
    bool atomic = Access(step->access) == Access::ATOMIC;
    MemoryRequest request =
        coalesce(simulated, in_memory, step->bytes, apart, atomic, dispatch.l1_line_bits, next->lines());
    finish_record(wave, step, next, request, entry);
  }
  Transfer transfer(wave, step);
  if (dispatch.watch) check_scattered(wave, transfer, scatter, simulated, in_memory & ~scatter.swizzled);
  const SpinLock turn(wave->dispatch->atomic_lock, Access(step->access) == Access::ATOMIC);
  for (u32 lane : Bits{straddling}) move_straddling_lane(wave, transfer, lane, scatter.addresses[lane], stride(lane));
  exec &= ~straddling;
  in_memory &= ~straddling;
  u64 swaps = compares_and_swaps(step) ? in_memory : 0, digest = 0;
  for (u32 nth = MOST_LINES; u32 lane : Bits{swaps}) {
    if (!swap_lane(transfer, lane, reinterpret_cast<u8*>(scatter.addresses[lane]), digest) || !next) continue;
    note_change(wave, scatter.addresses[lane]);
    mark_swap(next, simulated[lane], nth);
  }
  u64 watched = is_watched(wave, step) ? in_memory & ~swaps : 0;
  for (u32 lane : Bits{watched})
    move_watched_lane(wave, transfer, lane, reinterpret_cast<u8*>(scatter.addresses[lane]), stride(lane),
                      scatter.valid[lane]);
  for (u32 lane : Bits{exec & ~swaps & ~watched}) {
    u8* base = scatter.in_lds >> lane & 1 ? wave->lds : nullptr;
    transfer.move_lane(lane, reinterpret_cast<u8*>(reinterpret_cast<u64>(base) + scatter.addresses[lane]), stride(lane),
                       scatter.valid[lane]);
  }
  return digest;
}

OUTLINE static void access_scattered(Wave* wave, const Step* step, const Scatter& scatter) {
  note_outcome(wave, step, move_scattered(wave, step, scatter));
}

// For hot spots, which have one thread.
COLD static void vote_on_stride(const Dispatch& dispatch, const Step* step, const Row offsets, u64 exec) {
  if (!(exec & exec >> 1)) return;
  u32 lane = lowest(exec & exec >> 1);
  i64 bytes = i64(offsets[lane + 1]) - offsets[lane];
  Stride& stride = static_cast<Stride*>(dispatch.strides)[step->index];
  if (!stride.lead) stride = {bytes, 0, 0};
  stride.lead += stride.bytes == bytes ? 1 : -1;
  stride.votes += stride.bytes == bytes;
}

// Returns whether a what-if has taken the step's stride away, and so has finished the record.
COLD static bool describe_turned(Wave* wave, const Step* step, Record* next, u64 origin, const Offsets& at, u64 entry) {
  const DispatchState& dispatch = *wave->dispatch;
  if (!dispatch.edits || !edit_of(dispatch, step->index).stride) return false;
  u64 addresses[LANES];
  for (u32 lane = 0; lane < LANES; lane++) addresses[lane] = origin + at.lanes[lane];
  turn_rows(dispatch, step, addresses, wave->exec());
  const bool atomic = Access(step->access) == Access::ATOMIC;
  MemoryRequest request =
      coalesce(addresses, wave->exec(), step->bytes, 4, atomic, dispatch.l1_line_bits, next->lines());
  finish_record(wave, step, next, request, entry);
  return true;
}

template <class At>
OUTLINE static void describe(Wave* wave, const Step* step, Record* next, u64 base, const At& at, u64 entry,
                             u32 stride = 4) {
  const DispatchState& dispatch = *wave->dispatch;
  u64 exec = wave->exec(), origin = base - dispatch.arena_base, first = origin + at.first;
  bool atomic = Access(step->access) == Access::ATOMIC, found = false;
  Line* lines = next->lines();
  log_read(wave, step, base + at.least, base + at.most + step->bytes);
  log_reach(wave, step, base + at.least, base + at.most + (step->bytes - 1) / 4 * (stride - 4) + step->bytes);
  note_poll(wave, step, base + at.first);
  if constexpr (__is_same(At, Offsets)) {
    if (dispatch.strides) vote_on_stride(dispatch, step, at.lanes, exec);
    if (dispatch.strides && describe_turned(wave, step, next, origin, at, entry)) return;
  }
  // A memo's lines are relative to the first lane's. Offsets 2 GiB apart would alias in its pattern.
  u64 key = (stride != 4) << 16 | (first % LINE_BYTES) << 9 | atomic << 8 | step->bytes;
  Memo* memo = at.most - at.least < 1u << 31 ? &find_memo(wave->worker, at, exec, key, found) : nullptr;
  u64 shift = __builtin_bit_cast(u64, Line{0, 0, 0, 0, first >> LINE_BITS});
  if (found) {
    for (u32 n = 0; n < memo->memory.lines; n++) write(lines + n, read<u64>(memo->lines + n) + shift);
    return finish_record(wave, step, next, memo->memory, entry);
  }
  u64 addresses[LANES];
  for (u32 lane = 0; lane < LANES; lane++) addresses[lane] = origin + at.of(lane);
  MemoryRequest request = coalesce(addresses, exec, step->bytes, stride, atomic, dispatch.l1_line_bits, lines);
  if (memo && request.lines <= Memo::MOST_LINES) {
    memo->memory = request;
    for (u32 n = 0; n < request.lines; n++) write(memo->lines + n, read<u64>(lines + n) - shift);
  } else if (memo) {
    memo->key = 0;
  }
  finish_record(wave, step, next, request, entry);
}

template <class At>
INLINE void record_access(Wave* wave, const Step* step, u64 base, const At& at, u64 entry) {
  add_spread(wave, base + at.least, base + at.most + step->bytes);
  if (Record* next = record_memory(wave, step)) describe(wave, step, next, base, at, entry);
}

OUTLINE static void access_offsets_by_lane(Wave* wave, const Step* step, u64 base, const Row offsets) {
  Scatter scatter;
  for (u32 lane = 0; lane < LANES; lane++) {
    scatter.addresses[lane] = base + offsets[lane];
    scatter.valid[lane] = 15;
  }
  access_scattered(wave, step, scatter);
}

template <class At>
COLD static void move_watched(Wave* wave, const Step* step, u8* memory, const At& at, u64 exec) {
  for (u32 lane : Bits{exec})
    move_watched_lane(wave, Transfer(wave, step), lane, memory + at.of(lane));
}

template <class At>
INLINE void move_and_prefetch(Wave* wave, const Step* step, u64 base, const At& at, u64 exec) {
  u8* memory = reinterpret_cast<u8*>(base);
  if (__builtin_expect(is_undoable(wave, step), 0)) save_lanes(wave, step, base, at, exec);
  if (__builtin_expect(is_watched(wave, step), 0)) return move_watched(wave, step, memory, at, exec);
  for (u32 lane = 0; lane < LANES; lane += 16) {
    __builtin_prefetch(memory + at.eight(lane)[0] + PREFETCH_AHEAD, 0, 2);
    if (step->bytes > 4) __builtin_prefetch(memory + at.eight(lane + 8)[0] + PREFETCH_AHEAD, 0, 2);
  }
  const SpinLock turn(wave->dispatch->atomic_lock, Access(step->access) == Access::ATOMIC);
  Transfer(wave, step).move(memory, at, exec);
}

// In a launch that is expected to repeat another.
OUTLINE static void repeat_swaps(Wave* wave, const Step* step, u64 base, const Offsets& at) {
  Transfer transfer(wave, step);
  u64 digest = 0;
  save_lanes(wave, step, base, at, wave->exec());
  for (u32 lane : Bits{wave->exec()})
    swap_lane(transfer, lane, reinterpret_cast<u8*>(base + at.lanes[lane]), digest);
  follow_outcomes(wave, step, digest);
}

OUTLINE static void access_offsets(Wave* wave, const Step* step, u64 base, const Row offsets) {
  u64 exec = wave->exec();
  if (!exec || (compares_and_swaps(step) && !wave->dispatch->expected))
    return access_offsets_by_lane(wave, step, base, offsets);
  Offsets at(offsets, exec, step->bytes);
  u64 entry = locate(wave, base + at.least, base + at.most + step->bytes, Access(step->access) != Access::LOAD);
  if (!entry) return access_offsets_by_lane(wave, step, base, offsets);
  record_access(wave, step, base, at, entry);
  if (wave->dispatch->watch) check_rows(wave, Transfer(wave, step), base, at.lanes, exec, false);
  if (compares_and_swaps(step)) return repeat_swaps(wave, step, base, at);
  move_and_prefetch(wave, step, base, at, exec);
  note_outcome(wave, step);
}

OUTLINE static void spread_and_access(Wave* wave, const Step* step, u64 base, const Plane& at) {
  alignas(32) Row offsets;
  at.spread(offsets);
  access_offsets(wave, step, base, offsets);
}

// For an access that is known to lie in the allocation of this `entry`.
INLINE void record_plane(Wave* wave, const Step* step, u64 base, const Plane& plane, u64 entry) {
  if (!wave->stream && !wave->dispatch->sampled) return void(record_memory(wave, step));
  if (plane.is_whole(wave->exec()) && !wave->dispatch->strides) record_access(wave, step, base, plane, entry);
  else record_access(wave, step, base, plane.by_lane(wave->exec()), entry);
}

INLINE void access_plane(Wave* wave, const Step* step, u64 base, const Plane& at) {
  const bool is_plain = at.is_whole(wave->exec()) && !compares_and_swaps(step);
  const bool writes = Access(step->access) != Access::LOAD;
  const u64 entry = is_plain ? locate(wave, base + at.least, base + at.most + step->bytes, writes) : 0;
  if (!entry) return spread_and_access(wave, step, base, at);
  record_plane(wave, step, base, at, entry);
  move_and_prefetch(wave, step, base, static_cast<const AffineOffsets&>(at), ALL_LANES);
  note_outcome(wave, step);
}

// Whether all active lanes hold the same word, and which.
INLINE bool is_uniform(const Row row, u64 exec, u32& value) {
  value = row[lowest(exec | 1ul << 63)];
  u32x8 differences = 0;
  if (exec == ALL_LANES) {
    for (u32 lane = 0; lane < LANES; lane += 8) differences |= read<u32x8>(row + lane) ^ value;
  } else {
    for (u32 lane = 0; lane < LANES; lane += 8)
      differences |= (read<u32x8>(row + lane) ^ value) & lane_mask(exec, lane);
  }
  return none(differences);
}

// A work-item's private memory is interleaved with that of the rest of its wave, a word at a time.
INLINE void place_in_scratch(Wave* wave, Scatter& scatter, u32 lane, u32 offset) {
  scatter.addresses[lane] = wave->pair(FLAT_SCRATCH) + u64(offset / 4) * 4 * LANES + 4 * lane + offset % 4;
  scatter.in_scratch |= 1ul << lane;
  scatter.swizzled |= 1ul << lane;
}

OUTLINE static void access_pointers(Wave* wave, const Step* step, const Row* pointers, bool generic) {
  Scatter scatter;
  for (u32 lane : Bits{wave->exec()}) {
    u64 address = pointers[0][lane] | u64(pointers[1][lane]) << 32;
    u64 aperture = generic ? address >> 32 << 32 : 0;
    address += operand(step, Slot::OFFSET);
    scatter.addresses[lane] = address;
    scatter.valid[lane] = 15;
    if (aperture == PRIVATE_APERTURE) place_in_scratch(wave, scatter, lane, address);
    if (aperture == SHARED_APERTURE) {
      scatter.addresses[lane] = u32(address);
      scatter.valid[lane] = words_within(u32(address), wave->dispatch->lds_bytes, step->bytes);
      scatter.in_lds |= 1ul << lane;
    }
  }
  access_scattered(wave, step, scatter);
}

EXPORT void global_access(Wave* wave, const Step* step) {
  const Row* address = rows(wave, step, Slot::VADDR);
  u64 offset = operand(step, Slot::OFFSET), base = operand(step, Slot::SBASE);
  u32 high;
  if (base != ABSENT) access_offsets(wave, step, wave->pair(base) + offset, address[0]);
  else if (is_uniform(address[1], wave->exec(), high))
    access_offsets(wave, step, (u64(high) << 32) + offset, address[0]);
  else access_pointers(wave, step, address, false);
}

// A generic pointer goes through the address unit even when it leads to LDS, and leaves a record for both.
EXPORT void flat_access(Wave* wave, const Step* step) {
  const Row* address = rows(wave, step, Slot::VADDR);
  u32 high;
  if (!is_uniform(address[1], wave->exec(), high) || high == PRIVATE_APERTURE >> 32)
    return access_pointers(wave, step, address, true);
  if (high != SHARED_APERTURE >> 32)
    return access_offsets(wave, step, (u64(high) << 32) + operand(step, Slot::OFFSET), address[0]);
  if (Record* next = record_memory(wave, step)) finish_record(wave, step, next, {IS_COALESCED, 0, 0, 0}, 0);
  wave->worker->flat_lds_accesses += 1;
  wave->work -= step->work * (wave->stream != nullptr);  // The first record took it.
  access_lds(wave, step, address[0]);
}
