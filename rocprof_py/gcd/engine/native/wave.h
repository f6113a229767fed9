// A wave, and the host thread that is running it.
#pragma once

#include <setjmp.h>

#include "dispatch.h"
#include "offsets.h"
#include "records.h"

// What coalescing or the LDS banks made of a pattern of addresses. Most waves repeat their neighbours' patterns.
struct alignas(64) Memo {
  static constexpr u32 MOST_LINES = 26;
  u64 exec, key;
  union {
    MemoryRequest memory;
    LdsRequest lds;
  };
  Row pattern;
  Line lines[MOST_LINES];
};

// Where one value of the DPP control takes each lane's word from.
struct DppRoute {
  u8 sources[LANES];
  u64 fed;  // The lanes that have a source.
  bool is_known;
};

struct Wave;

struct alignas(64) Worker {
  static constexpr u32 MEMO_BITS = 9, MAPPED_PAGES = 256;

  Row kept[FIRST_ROW + 768];  // Inactive lanes, while a loop overwrites them.
  Memo memos[1 << MEMO_BITS];
  DppRoute dpp_routes[512];
  u32 memo_misses;
  i32 affine_credit;    // Below zero while tier 2 is out of favour.
  Offsets lds_offsets;  // Of the latest LDS access, with what one such access costs.
  LdsRequest lds_cycles;
  bool has_changed_tier;  // Since that access, so that those two may be out of date.
  u64 mapped_pages[MAPPED_PAGES];  // Of plain host memory, found readable or writable in this slice.
  jmp_buf on_fault;
  BlockCounts* counts;
  StepLog* logs;
  u64 spread, flat_lds_accesses;  // Its part of the dispatch's counts of these names.
  Traits traits;
  u8* records;
  u8* context;  // Where it starts workgroups. One that finishes at once never leaves it.
};

// The search for a circle in a wave's states: see polling.h.
struct Orbit {
  u64 registers, lds;  // Digests of an earlier state.
  u32 window;
  u32 visits : 31;
  u32 closed : 1;
};

struct Wave : WaveState {
  DispatchState* dispatch;
  Worker* worker;
  Stream* stream;  // Null if the model does not see this wave.
  u64 scratch;
  Orbit orbit;
  Outcome outcome;
  bool leads;  // Its workgroup is in lockstep, and the other waves have only their rows.

  Row* rows() { return reinterpret_cast<Row*>(reinterpret_cast<u8*>(this) + ROWS_OFFSET); }
  u64 pair(u64 first) const { return sgpr[first] | u64(sgpr[first + 1]) << 32; }
  u64 exec() const { return pair(EXEC); }
  void set_pair(u64 first, u64 value) { write(sgpr + first, value); }
};
static_assert(sizeof(Wave) <= ROWS_OFFSET);

// A workgroup's context begins with its waves.
INLINE Wave* wave_in(const Dispatch& dispatch, void* context, u32 index) {
  return reinterpret_cast<Wave*>(static_cast<u8*>(context) + index * dispatch.wave_bytes);
}

INLINE bool has(const Step* step, Flag flag) { return step->flags & u32(flag); }
INLINE u64 operand(const Step* step, Slot slot) { return step->operand[u32(slot)]; }
INLINE Row* rows(Wave* wave, const Step* step, Slot slot) { return wave->rows() + operand(step, slot); }

// An operand that is a scalar register or a constant.
INLINE u32 scalar(const Wave* wave, const Step* step, u32 slot) {
  return step->constants >> slot & 1 ? step->operand[slot] : wave->sgpr[step->operand[slot]];
}

COLD static void call_debugger(Event event, Wave* wave, u32 step) {
  reinterpret_cast<void (*)(Event, Wave*, u32)>(static_cast<Gates*>(wave->dispatch->gates)->call)(event, wave, step);
}

// Stops the dispatch. Of several threads' faults, that of the earliest workgroup is reported.
[[noreturn]] COLD static void fault(Wave* wave, const Step* step, FaultKind kind, u32 lane = 0, u64 address = 0) {
  {
    DispatchState& dispatch = *wave->dispatch;
    SpinLock lock(dispatch.fault_lock);
    if (!dispatch.fault.kind || wave->group < dispatch.fault.group)
      dispatch.fault = {u32(kind), step->index, wave->group, wave->index, lane, address};
  }
  if (wave->dispatch->gates) call_debugger(Event::FAULT, wave, step->index);
  wave->status = Status::HALTED;
  wave->stopped_at = step->index;
  _longjmp(wave->worker->on_fault, 1);
}

// Begins a record, or returns null for a wave that the model does not see. The cursor moves even then,
// so that such a wave yields as regularly as any other.
INLINE Record* record(Wave* wave, const Step* step, RecordKind kind) {
  auto* next = static_cast<Record*>(wave->cursor);
  wave->cursor = next + 1;
  if (!wave->stream) return nullptr;
  next->work = wave->work + step->work;
  write<u32>(&next->work + 1, step->index | u32(kind) << 24);
  wave->work = 0;
  return next;
}

// The memo for some words relative to `first`. `found` says whether it already describes them.
template <u32 WORDS>
INLINE Memo& find_memo(Worker* worker, const u32 (&words)[WORDS], u32 first, u64 exec, u64 key, bool& found) {
  auto at = [&](u32 n) { return u64(words[n % WORDS] - first); };
  const u64 mixed = (exec ^ key << 20) + at(1) + (at(20) << 13) + (at(34) << 21) + (at(63) << 29);
  const u32 home = mixed * 0x9E3779B97F4A7C15ul >> (64 - Worker::MEMO_BITS);
  for (u32 way = 0; way < 2; way++) {
    Memo& memo = worker->memos[home ^ way];
    if (memo.exec != exec || memo.key != key) continue;
    u32x8 differences = 0;
    for (u32 n = 0; n < WORDS; n += 8) differences |= (read<u32x8>(words + n) - first) ^ read<u32x8>(memo.pattern + n);
    if ((found = none(differences))) return memo;
  }
  found = false;
  Memo& memo = worker->memos[home ^ (worker->memo_misses++ * 0x9E3779B1u >> 31)];
  for (u32 n = 0; n < WORDS; n += 8) write<u32x8>(memo.pattern + n, read<u32x8>(words + n) - first);
  memo.exec = exec;
  memo.key = key;
  return memo;
}

INLINE Memo& find_memo(Worker* worker, const Offsets& at, u64 exec, u64 key, bool& found) {
  return find_memo(worker, at.lanes, at.first, exec, key, found);
}

// All its lanes are active, so the distance between them takes the place of the mask.
INLINE Memo& find_memo(Worker* worker, const Plane& at, u64, u64 key, bool& found) {
  constexpr u64 PLANE_KEY = 1 << 24;
  return find_memo(worker, at.starts, at.first, at.across, key | PLANE_KEY, found);
}
