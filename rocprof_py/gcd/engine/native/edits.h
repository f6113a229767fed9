// What-ifs: a wave's records as they would be without one cost. The kernel computes what it always does.
//
// Only a rehearsal has edits, and it runs on one thread. `gcd/what_ifs/removals.py` says what each stands for.
#pragma once

#include "wave.h"

INLINE Edits& edits_of(const Dispatch& dispatch) { return *static_cast<Edits*>(dispatch.edits); }
INLINE StepEdit& edit_of(const Dispatch& dispatch, u32 step) {
  return static_cast<StepEdit*>(edits_of(dispatch).steps)[step];
}

// The offset of the allocation that holds an offset into the arena.
static u64 allocation_start(const DispatchState& dispatch, StepEdit& edit, u64 offset) {
  constexpr u64 GRANULE = 1ul << GRANULE_BITS;
  if (offset >= dispatch.arena_size) return 0;
  const u64 end = dispatch.table_entry(offset) & ones(END_BITS);
  if (end != edit.allocation_end) {
    u64 start = offset / GRANULE * GRANULE;
    while ((dispatch.table_entry(start - GRANULE) & ones(END_BITS)) == end) start -= GRANULE;
    edit.allocation_start = start;
    edit.allocation_end = end;
  }
  return edit.allocation_start;
}

// Takes the array as rows of the step's stride, and turns each 64 of them into columns. That keeps the bytes that
// are used and their reuse, and puts neighbouring lanes side by side.
COLD static void turn_rows(const DispatchState& dispatch, const Step* step, u64* addresses, u64 exec) {
  StepEdit& edit = edit_of(dispatch, step->index);
  const u64 start = allocation_start(dispatch, edit, addresses[lowest(exec)]);
  for (u32 lane : Bits{exec}) {
    u64 row = (addresses[lane] - start) / edit.stride, column = (addresses[lane] - start) % edit.stride;
    addresses[lane] = start + (row / LANES * edit.stride + column) * LANES + row % LANES * step->bytes;
  }
}

class Editor {
 public:
  Editor(const DispatchState& dispatch, u64 group, u32 wave)
      : dispatch_(dispatch), edits_(edits_of(dispatch)), group_(group),
        latest_access_(static_cast<u32*>(edits_.latest_accesses)[wave]) {}

  // Rewrites the records from `from` to `end` in place, and returns their new end.
  COLD u8* rewrite(u8* from, u8* end) {
    u8* to = from;
    while (from < end) {
      Record* record = reinterpret_cast<Record*>(from);
      from += record->size();
      edit(*record);
      const u64 size = record->size();
      memmove(to, record, size);
      to += size;
    }
    return to;
  }

 private:
  static u64 hash(u64 value) {
    value *= 0x9E3779B97F4A7C15ul;
    return (value ^ value >> 32) * 0xD6E8FEB86659FD93ul;
  }

  void edit(Record& record) {
    const StepEdit& edit = edit_of(dispatch_, record.step);
    lighten(record, edit.saved_work);
    if (record.kind == RecordKind::LDS && Removal(edit.removal) == Removal::CONFLICTS) record.lds.bank_conflicts = 0;
    if (!record.is_access()) return;
    const bool is_retry = latest_access_ == record.step && edit.is_swap;
    latest_access_ = record.step;
    switch (Removal(edit.removal)) {
      case Removal::ACCESS: record.kind = RecordKind::WORK; break;
      case Removal::PITCH: scramble(record); break;
      case Removal::RETRIES:
      case Removal::CONTENTION:
        if (is_retry) record = {0, record.step, RecordKind::WORK, {}};
        else simplify_atomic(record, edit);
        break;
      default: break;
    }
  }

  // What is lost in rounding one record's work goes to the next.
  void lighten(Record& record, u64 saved) {
    u64 work = 0;
    for (u32 kind = 0; kind < 4; kind++) {
      u64 quads = record.work >> kind * WORK_BITS & ones(WORK_BITS);
      quads -= min(quads, saved >> kind * WORK_BITS & ones(WORK_BITS));
      const double wanted = quads * edits_.work_shares[kind] + edits_.work_owed[kind];
      edits_.work_owed[kind] = wanted - u64(wanted);
      work |= u64(wanted) << kind * WORK_BITS;
    }
    record.work = work;
  }

  // Lines move by multiples of 256 bytes, as the padding of a row does. They stay within their 64 KiB, and so in
  // their allocation, and those of 4 KiB stay together.
  static void scramble(Record& record) {
    for (Line* line = record.lines(); line < record.lines() + record.memory.lines; line++)
      line->number ^= hash(line->number >> 5) >> 60 << 1 | hash(line->number >> 9) >> 60 << 5;
  }

  // A loop of swaps becomes one atomic that returns nothing. Without contention a workgroup sends one for each
  // half of a line, and adds up the others in its LDS.
  void simplify_atomic(Record& record, const StepEdit& edit) {
    if (edit.is_swap) record.memory.flags &= ~IS_GLC;
    u32 kept = 0;
    for (u32 n = 0; n < record.memory.lines; n++) {
      Line line = record.lines()[n];
      line.swapped = 0;
      if (Removal(edit.removal) == Removal::CONTENTION) {
        line.passes = 1;
        for (u32 half : Bits{line.halves()})
          if (was_sent(record.step, 2 * u64(line.number) + half)) line.sectors &= ~(3 << 2 * half);
      }
      if (line.sectors) record.lines()[kept++] = line;
    }
    record.memory.cycles = record.memory.cycles * kept / max<u32>(record.memory.lines, 1);
    record.memory.lines = kept;
    if (kept) return;
    record.kind = RecordKind::LDS;
    record.lds = {2, 0, 2, 2};
  }

  bool was_sent(u32 step, u64 half) {
    const u64 key = hash(hash(hash(half) + group_) + step);
    u64& entry = static_cast<u64*>(edits_.sent)[key >> (64 - SENT_BITS)];
    const bool found = entry == key;
    entry = key;
    return found;
  }

  const DispatchState& dispatch_;
  Edits& edits_;
  u64 group_;
  u32& latest_access_;
};
