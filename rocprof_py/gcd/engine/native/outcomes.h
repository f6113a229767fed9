// What a wave's atomics have come to, as a running digest.
//
// Where they steer it, only running a launch shows whether it repeats a modelled one. That one logs each value of the
// digest. The repeat stops at the first which is not in the log, and so has made that launch's accesses and no others.
#pragma once

#include "transfer.h"

INLINE void begin_outcomes(Wave* wave) {
  wave->outcome.of_swaps = wave->outcome.of_all = stirred(stirred(1, wave->group), wave->index);
}

static bool is_expected(const Dispatch& dispatch, const Outcome& outcome) {
  const u64 wanted = dispatch.expects_all ? outcome.of_all : outcome.of_swaps;
  const u64* first = static_cast<const u64*>(dispatch.expected);
  for (u64 count = dispatch.expected_count; count > 1; count -= count / 2)
    if (first[count / 2] <= wanted) first += count / 2;
  return *first == wanted;
}

// After an atomic. `swaps` stands for the lanes whose compare-and-swap succeeded, and those that changed the word.
OUTLINE static void follow_outcomes(Wave* wave, const Step* step, u64 swaps) {
  DispatchState& dispatch = *wave->dispatch;
  const Row* results = Transfer(wave, step).result;
  if (!results && !swaps) return;
  Outcome& outcome = wave->outcome;
  outcome = {stirred(outcome.of_swaps, swaps), stirred(outcome.of_all, swaps)};
  for (u32 word = 0; results && (dispatch.outcomes || dispatch.expects_all) && word < step->bytes / 4; word++)
    for (u32 lane : Bits{wave->exec()}) outcome.of_all = stirred(outcome.of_all, results[word][lane]);
  if (dispatch.expected && !is_expected(dispatch, outcome)) fault(wave, step, FaultKind::SURPRISE);
  if (dispatch.outcomes && dispatch.outcome_count++ < MOST_OUTCOMES)
    static_cast<Outcome*>(dispatch.outcomes)[dispatch.outcome_count - 1] = outcome;
}

INLINE void note_outcome(Wave* wave, const Step* step, u64 swaps = 0) {
  if (Access(step->access) == Access::ATOMIC && wave->dispatch->follows_outcomes()) follow_outcomes(wave, step, swaps);
}
