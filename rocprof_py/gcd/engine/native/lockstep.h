// Tier 3: what it calls, and how a workgroup enters and leaves it. The first wave leads, and has the scalar registers.
#pragma once

#include "interpreter.h"

INLINE Wave* fellow(Wave* leader, u32 index) { return wave_in(*leader->dispatch, leader, index); }

// A wave, with all that its routines need apart from registers. Only the leader is set up when a workgroup starts.
INLINE Wave* summon(Wave* leader, u32 index) {
  constexpr u64 SKIPPED = sizeof leader->sgpr;
  Wave* wave = fellow(leader, index);
  if (!index) return wave;
  memcpy(reinterpret_cast<u8*>(wave) + SKIPPED, reinterpret_cast<u8*>(leader) + SKIPPED, sizeof(Wave) - SKIPPED);
  wave->index = index;
  wave->place = static_cast<WavePlace*>(leader->place) + index;
  wave->status = Status::READY;
  wave->folded = nullptr;
  wave->leads = false;
  wave->cursor = wave;
  wave->limit = reinterpret_cast<u8*>(wave) + RECORD_LIMIT;
  return wave;
}

// How far an affine value in a wave's first lane is from that in the leader's.
INLINE u32 lead_of(const Dispatch& dispatch, u32 index, u32 across, u32 down) {
  const u32 item = index * LANES, width = dispatch.lockstep_width;
  return (item & (width - 1)) * across + (item >> lowest(width)) * down;
}

EXPORT void fill_row_in_lockstep(Wave* leader, u32 row, u32 base, u32 across, u32 down) {
  const Dispatch& dispatch = *leader->dispatch;
  for (u32 index = 0; index < dispatch.waves_per_group; index++) {
    const AffineOffsets words(dispatch.row_width, base + lead_of(dispatch, index, across, down), across, down, 0);
    words.spread(fellow(leader, index)->rows()[row]);
  }
}

// `access` takes each wave in turn, with its first offset.
template <class Access>
INLINE void access_in_lockstep(Wave* leader, u32 first, u32 across, u32 down, Access access) {
  const Dispatch& dispatch = *leader->dispatch;
  const u64 exec = leader->exec();
  for (u32 index = 0; index < dispatch.waves_per_group; index++) {
    Wave* wave = summon(leader, index);
    wave->set_pair(EXEC, exec);
    access(wave, first + lead_of(dispatch, index, across, down));
  }
}

EXPORT void affine_access_in_lockstep(Wave* leader, const Step* step, u64 base, u32 first, i32 across, i32 down) {
  access_in_lockstep(leader, first, across, down,
                     [=](Wave* wave, u32 own) { affine_access(wave, step, base, own, across, down); });
}

EXPORT void affine_lds_access_in_lockstep(Wave* leader, const Step* step, u64, u32 first, i32 across, i32 down) {
  access_in_lockstep(leader, first, across, down,
                     [=](Wave* wave, u32 own) { affine_lds_access(wave, step, 0, own, across, down); });
}

// Any other routine.
EXPORT void call_in_lockstep(Wave* leader, const Step* step) {
  const u32 count = leader->dispatch->waves_per_group;
  for (u32 index = 1; index < count; index++) memcpy(summon(leader, index)->sgpr, leader->sgpr, sizeof leader->sgpr);
  for (u32 index = 0; index < count; index++) {
    leader->worker->has_changed_tier = true;  // The latest LDS addresses were another wave's.
    reinterpret_cast<Routine>(step->routine)(fellow(leader, index), step);
  }
}

// Gives each wave its own registers. `own` is a count, and then the masks that they have already.
COLD static void part(Wave* leader, const u16* own = nullptr) {
  for (u32 index = 1; index < leader->dispatch->waves_per_group; index++) {
    Wave* wave = summon(leader, index);
    u32 scalars[SCALAR_REGISTERS];
    memcpy(scalars, leader->sgpr, sizeof scalars);
    for (u32 n = 1; own && n <= own[0]; n++) write(scalars + own[n], wave->pair(own[n]));
    memcpy(wave->sgpr, scalars, sizeof scalars);
  }
  leader->cursor = leader;
  unfold(leader, fill_row_in_lockstep);
  leader->leads = false;
}

// After the dispatch has stopped. Parting forgets which of the waves had a fault.
COLD static void part_for_good(Wave* leader) {
  const Fault& fault = leader->dispatch->fault;
  part(leader);
  if (!fault.kind || fault.group != leader->group) return;
  fellow(leader, fault.wave)->status = Status::HALTED;
  fellow(leader, fault.wave)->stopped_at = fault.step;
}

// A launch does without tier 3 once a fifth of its workgroups have parted early, and so do those like it from then on.
INLINE bool parts_too_often(const Dispatch& dispatch) {
  return 5 * __atomic_load_n(static_cast<u64*>(dispatch.partings), __ATOMIC_RELAXED) > dispatch.group_count;
}

INLINE void count_parting(const Dispatch& dispatch) {
  __atomic_fetch_add(static_cast<u64*>(dispatch.partings), 1, __ATOMIC_RELAXED);
}

// The step is in a row of blocks that have all been counted, up to the `last`.
EXPORT void resume_in_tier0_in_lockstep(Wave* leader, u32 last, u32 step, const u16* own) {
  const Block* blocks = leader->dispatch->block_table();
  u32 first = last;
  while (blocks[first].first_step > step) first--;
  part(leader, own);
  for (u32 index = 0; index < leader->dispatch->waves_per_group; index++)
    for (u32 block = first; block <= last; block++)
      finish_in_tier0(fellow(leader, index), block, max(step, blocks[block].first_step));
}

// Until the waves end, pause or part.
INLINE void run_in_lockstep(Wave* leader) {
  const DispatchState* dispatch = leader->dispatch;
  leader->work = 0;
  reinterpret_cast<AffineEntry>(dispatch->lockstep_entry)(leader, dispatch->step_table(), dispatch, false);
  const bool lacks_code = leader->leads && leader->status == Status::READY && !leader->folded;
  if (lacks_code) part(leader);
}
