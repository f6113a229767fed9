// Running one wave: through the steps of a block in tier 0, or in a block's tier 1 function.
#pragma once

#include "affine.h"
#include "control.h"
#include "lanes.h"

using Routine = void (*)(Wave*, const Step*);
using AffineEntry = void (*)(Wave*, const Step*, const Dispatch*, u32 is_observed);

INLINE void run_step(Wave* wave, const Step* step) {
  bool masked = step->kept[0] && wave->exec() != ALL_LANES;
  if (masked) keep_inactive(wave, wave, wave->exec(), step->kept);
  reinterpret_cast<Routine>(step->routine)(wave, step);
  if (masked) restore_inactive(wave, wave, wave->exec(), step->kept);
}

// A step whose registers are relative to M0, or whose rounding the MODE register chooses.
COLD static void run_unusual_step(Wave* wave, Step step) {
  constexpr u32 TO_NEAREST = 1;
  u32 distance = wave->sgpr[M0] & 0xFF, rounding = wave->sgpr[MODE] >> (has(&step, Flag::ROUNDS_F64) ? 2 : 0);
  for (u32 slot : Bits{step.indexed}) {
    bool in_range = step.operand[slot] + distance < wave->dispatch->rows;
    if (!in_range && slot == 0) return;  // Such a write is dropped, and such a read gives v0.
    step.operand[slot] = in_range ? step.operand[slot] + distance : FIRST_ROW;
  }
  for (u32 n = 0; n < step.kept[0]; n++) step.kept[n + 1] = step.operand[0] + n;
  // C numbers the same four modes, but starts with "toward zero" where the GPU ends with it.
  if (has(&step, Flag::ROUNDS_F32) || has(&step, Flag::ROUNDS_F64)) __builtin_set_flt_rounds((rounding + 1) % 4);
  run_step(wave, &step);
  __builtin_set_flt_rounds(TO_NEAREST);
}

INLINE bool is_taken(const Wave* wave, Condition condition) {
  switch (condition) {
    case Condition::NEVER: return false;
    case Condition::ALWAYS: return true;
    case Condition::SCC0: return !wave->sgpr[SCC];
    case Condition::SCC1: return wave->sgpr[SCC];
    case Condition::VCCZ: return !wave->pair(VCC);
    case Condition::VCCNZ: return wave->pair(VCC);
    case Condition::EXECZ: return !wave->exec();
    case Condition::EXECNZ: return wave->exec();
    case Condition::VSKIP: return wave->sgpr[MODE] & VSKIP_BIT;
  }
  return false;
}

OUTLINE static void interpret_from(Wave* wave, const Block& block, BlockCounts& counts, u32 first_step) {
  wave->block = block.next;
  const Step* steps = wave->dispatch->step_table();
  const Step* end = steps + block.first_step + block.step_count;
  for (const Step* step = steps + first_step; step < end; step++) {
    if (step->indexed || has(step, Flag::ROUNDS_F32) || has(step, Flag::ROUNDS_F64)) run_unusual_step(wave, *step);
    else run_step(wave, step);
  }
  wave->work += block.work;
  if (is_taken(wave, Condition(block.condition))) {
    counts.taken += 1;
    wave->work += wave->taken_work;
    wave->block = block.taken;
  }
}

INLINE void interpret(Wave* wave, const Block& block) {
  BlockCounts& counts = static_cast<BlockCounts*>(wave->counts)[wave->block];
  counts.entries += 1;
  counts.lanes += population(wave->exec());
  interpret_from(wave, block, counts, block.first_step);
}

INLINE void finish_in_tier0(Wave* wave, u32 block, u32 step) {
  wave->worker->has_changed_tier = true;
  interpret_from(wave, wave->dispatch->block_table()[block], static_cast<BlockCounts*>(wave->counts)[block], step);
}

// A guard of tier 2 has failed. If that happens to more than a few waves, the next ones do without tier 2.
EXPORT void resume_in_tier0(Wave* wave, u32 block, u32 step) {
  constexpr i32 PENALTY = 4, REST = 256;
  i32& credit = wave->worker->affine_credit;
  if ((credit -= PENALTY) < 0) credit = -REST;
  unfold(wave);
  finish_in_tier0(wave, block, step);
}

INLINE void run_tier2(Wave* wave) {
  const DispatchState* dispatch = wave->dispatch;
  reinterpret_cast<AffineEntry>(dispatch->affine_entry)(wave, dispatch->step_table(), dispatch,
                                                        wave->stream || dispatch->sampled);
}

INLINE void enter_tier2(Wave* wave) {
  constexpr i32 MOST_CREDIT = 1024, FIRST_CREDIT = 16;
  i32& credit = wave->worker->affine_credit;
  credit = credit == -1 ? FIRST_CREDIT : min(credit + 1, MOST_CREDIT);
  if (credit >= 0) run_tier2(wave);
}

// Until the wave stops being ready, or its buffer is full.
INLINE void run_wave(Wave* wave) {
  const DispatchState& dispatch = *wave->dispatch;
  do {
    const Block& block = dispatch.block_table()[wave->block];
    if (block.checks && wave->cursor > wave->limit) return;
    if (block.checks && wave->work & WORK_DUE) {
      const Step* step = dispatch.step_table() + min(block.first_step, dispatch.step_count - 1);
      if (Record* next = record(wave, step, RecordKind::WORK)) next->work -= step->work;
      wave->work = 0;
      wave->status = Status::SLICED;
      return;
    }
    if (wave->folded) run_tier2(wave);
    else if (block.code) reinterpret_cast<Routine>(block.code)(wave, dispatch.step_table());
    else interpret(wave, block);
  } while (wave->status == Status::READY);
}
