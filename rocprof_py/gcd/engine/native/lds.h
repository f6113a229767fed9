// The local data share. Outside a workgroup's allocation it reads as zero and ignores writes, as on hardware.
#pragma once

#include "hooks.h"
#include "transfer.h"

// The 32 banks serve 128 bytes a cycle: 32 lanes of a word, 16 of two or 8 of four. Lanes that want different
// words of one bank take turns. One word serves any number of readers, but atomics on it take turns too.
template <class At>
OUTLINE static LdsRequest bank_cycles(const At& at, u32 offset, u64 exec, u32 bytes, bool atomic, bool crossed) {
  constexpr u64 CROSSED_GROUPS[] = {0x00F0000F, 0x000F00F0, 0xF0000F00, 0x0F00F000};  // In each half of the wave.
  using Words = u32 __attribute__((ext_vector_type(LDS_BANKS)));
  using Matches = bool __attribute__((ext_vector_type(LDS_BANKS)));
  u32 words = (bytes + 3) / 4, together = words == 3 ? LDS_BANKS / 4 : LDS_BANKS / words;
  LdsRequest request = {};
  for (u32 first = 0; first < LANES; first += together) {
    u64 group = crossed ? CROSSED_GROUPS[first / 8 % 4] << (first & 32) : ones(together) << first;
    u32 asked[LDS_BANKS] = {}, count = 0;
    for (u32 lane : Bits{exec & group})
      for (u32 word = 0; word < words; word++) asked[count++] = (at.of(lane) + offset) / 4 + word;
    const Words all = read<Words>(asked);
    u8 distinct[LDS_BANKS] = {}, wanted[LDS_BANKS] = {}, most_distinct = 1, most_wanted = 1;
    for (u32 n = 0; n < count; n++) {
      const u32 bank = asked[n] % LDS_BANKS;
      const u32 same = __builtin_bit_cast(u32, __builtin_convertvector(all == asked[n], Matches));
      most_distinct = max(most_distinct, distinct[bank] += lowest(same) == n);
      most_wanted = max(most_wanted, ++wanted[bank]);
    }
    request.cycles += 1;
    request.bank_conflicts += most_distinct - 1;
    if (atomic) request.address_conflicts += most_wanted - most_distinct;
  }
  return request;
}

// Unrolled loops reach LDS many times through one address register, which is then looked at only once.
INLINE bool repeats_lds_addresses(Wave* wave, const Step* step) {
  const bool repeats = has(step, Flag::SAME_ADDRESSES) && !wave->worker->has_changed_tier;
  wave->worker->has_changed_tier = false;
  return repeats;
}

template <class At>
INLINE void count_lds_cycles(Wave* wave, const Step* step, const At& at) {
  constexpr u64 LDS_KEY = 1 << 23;
  u32 offset = operand(step, Slot::OFFSET) % 4, key = LDS_KEY | (at.first + offset) % 4 << 9 | step->bytes;
  bool atomic = Access(step->access) == Access::ATOMIC, crossed = has(step, Flag::CROSSED), found;
  Memo& memo = find_memo(wave->worker, at, wave->exec(), key | atomic << 8 | crossed << 11, found);
  if (!found) memo.lds = bank_cycles(at, offset, wave->exec(), step->bytes, atomic, crossed);
  wave->worker->lds_cycles = memo.lds;
}

INLINE const Offsets& lds_offsets(Wave* wave, const Step* step, const Row addresses, u64 exec) {
  if (repeats_lds_addresses(wave, step)) return wave->worker->lds_offsets;
  const Offsets& at = *new (&wave->worker->lds_offsets) Offsets(addresses, exec, step->bytes);
  if (wave->stream) count_lds_cycles(wave, step, at);
  return at;
}

INLINE void record_lds(Wave* wave, const Step* step, u32 accesses) {
  Record* next = record(wave, step, RecordKind::LDS);
  if (!next) return;
  LdsRequest one = wave->worker->lds_cycles;
  u32 data_words = Access(step->access) == Access::LOAD ? 0 : (step->bytes + 3) / 4 * accesses;
  next->lds = {u8(one.cycles * accesses), u8(one.bank_conflicts * accesses), u8(one.address_conflicts * accesses),
               u8(1 + data_words)};
}

// A mask of the words of an access that end within a limit.
INLINE u32 words_within(u64 offset, u64 limit, u32 bytes) {
  return offset + min(bytes, 4u) > limit ? 0 : ones(bytes < 4 ? 1 : min<u64>((limit - offset) / 4, 4));
}

// An address register may be negative, for the instruction's offset to bring back into range.
OUTLINE static void move_lds_with_care(Wave* wave, const Transfer& transfer, const Row addresses, u64 exec,
                                       u32 offset) {
  u32 bytes = transfer.step->bytes;
  if (wave->dispatch->watch) check_rows(wave, transfer, offset, addresses, exec, true);
  Offsets at(addresses, exec, bytes, offset);
  if (u64(at.most) + bytes <= wave->dispatch->lds_bytes) return transfer.move(wave->lds, at, exec);
  for (u32 lane : Bits{exec})
    transfer.move_lane(lane, wave->lds + at.lanes[lane], 4,
                       words_within(at.lanes[lane], wave->dispatch->lds_bytes, bytes));
}

INLINE void move_lds(Wave* wave, const Transfer& transfer, const Offsets& at, u64 exec, u32 offset) {
  if (u64(at.most) + offset + transfer.step->bytes <= wave->dispatch->lds_bytes && !wave->dispatch->watch)
    transfer.move(wave->lds + offset, at, exec);
  else move_lds_with_care(wave, transfer, at.lanes, exec, offset);
}

INLINE bool skip_idle_lds(Wave* wave, const Step* step) {
  if (wave->exec()) return false;
  if (Record* next = record(wave, step, RecordKind::LDS)) next->lds = {2, 0, 0, 1};
  return true;
}

OUTLINE static void access_lds(Wave* wave, const Step* step, const Row addresses) {
  if (skip_idle_lds(wave, step)) return;
  u64 exec = wave->exec();
  const Offsets& at = lds_offsets(wave, step, addresses, exec);
  record_lds(wave, step, 1);
  move_lds(wave, Transfer(wave, step), at, exec, operand(step, Slot::OFFSET));
}

EXPORT void lds_access(Wave* wave, const Step* step) { access_lds(wave, step, *rows(wave, step, Slot::VADDR)); }

EXPORT void lds_access_by_lane(Wave* wave, const Step* step) {
  Row addresses;
  for (u32 lane = 0; lane < LANES; lane++) addresses[lane] = (wave->sgpr[M0] & 0xFFFF) + 4 * lane;
  access_lds(wave, step, addresses);
}

EXPORT void lds_access_pair(Wave* wave, const Step* step) {
  if (skip_idle_lds(wave, step)) return;
  u64 exec = wave->exec();
  const Offsets& at = lds_offsets(wave, step, *rows(wave, step, Slot::VADDR), exec);
  record_lds(wave, step, 2);
  Transfer transfer(wave, step);
  Row second[2];
  if (transfer.result && transfer.data2) {  // An exchange, whose first result may land on its second operand.
    memcpy(second, transfer.data2, step->bytes / 4 * sizeof(Row));
    transfer.data2 = second;
  }
  move_lds(wave, transfer, at, exec, operand(step, Slot::OFFSET));
  transfer.take_second_part();
  move_lds(wave, transfer, at, exec, operand(step, Slot::OFFSET2));
}

// ds_append and ds_consume: a counter moves by the number of active lanes, which all get its old value.
EXPORT void lds_count(Wave* wave, const Step* step) {
  u32 address = (wave->sgpr[M0] & 0xFFFF) + operand(step, Slot::OFFSET), old = 0;
  if (address + 4 <= wave->dispatch->lds_bytes) {
    old = read<u32>(wave->lds + address);
    write(wave->lds + address, combine<u32>(Atomic(step->atomic), old, population(wave->exec()), 0));
  }
  for (u32 lane : Bits{wave->exec()}) (*rows(wave, step, Slot::RESULT))[lane] = old;
  if (Record* next = record(wave, step, RecordKind::LDS)) next->lds = {2, 0, 0, 1};
}
