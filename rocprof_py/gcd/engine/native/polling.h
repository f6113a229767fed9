// Telling whether a wave that waits for memory goes round in a circle.
//
// While memory stays as it is, a wave's future follows from its place in the code, its registers and its LDS. Once
// these have come back to what they were, it will never do anything else. Brent's method finds that with one sample.
#pragma once

#include "wave.h"

static u64 digest(const void* data, u64 bytes, u64 state) {
  for (u64 offset = 0; offset < bytes; offset += 8)
    state = stirred(state, read<u64>(static_cast<const u8*>(data) + offset));
  return state;
}

// Of at most four words, `stride` bytes apart, of which only those in the mask `valid` exist.
static u64 digest_words(const u8* memory, u32 bytes, u32 stride = 4, u32 valid = 15) {
  u32 words[4] = {};
  for (u32 word : Bits{valid & ones((bytes + 3) / 4)}) memcpy(words + word, memory + word * stride, min(bytes, 4u));
  return digest(words, sizeof words, 0);
}

// `place` tells apart the points of the code at which this is called.
OUTLINE static void follow_orbit(Wave* wave, u64 place) {
  const DispatchState& dispatch = *wave->dispatch;
  Orbit& orbit = wave->orbit;
  if (orbit.window != dispatch.polls.window()) orbit = {.window = dispatch.polls.window()};
  if (orbit.closed) return;
  u64 registers = digest(wave->rows(), dispatch.rows * sizeof(Row), digest(wave->sgpr, sizeof wave->sgpr, place));
  auto lds = [&] { return digest(wave->lds, dispatch.lds_bytes, 0); };
  orbit.closed = orbit.visits && registers == orbit.registers && lds() == orbit.lds;
  orbit.visits += 1;
  if (population(orbit.visits) > 1) return;
  orbit.registers = registers;
  orbit.lds = lds();
}

// The wave has met something that is not part of its state and differs each time, such as the clock.
INLINE void break_orbit(Wave* wave) { wave->orbit = {.window = wave->dispatch->polls.window()}; }

INLINE void note_poll(Wave* wave, const Step* step, u64 address) {
  if (!has(step, Flag::POLLS)) return;
  wave->polled_address = address;
  wave->polled_step = step->index;
  if (has(step, Flag::AWAITS)) wave->dispatch->awaited_address = address;
  wave->dispatch->polls.note_poll();
  if (wave->dispatch->polls.is_watching()) follow_orbit(wave, 2 * step->index);
}

// Nobody else can be waiting for a wave's private memory.
INLINE void note_change(Wave* wave, u64 address) {
  if (!wave->dispatch->polls.is_watching()) return;
  if (address - wave->scratch < wave->dispatch->scratch_bytes) break_orbit(wave);
  else wave->dispatch->polls.note_progress();
}

// Waves that spin on LDS or loop through barriers make no polls, so they are looked at where they stop.
INLINE void note_stop(Wave* wave) {
  bool has_moved = wave->status != Status::SLICED && wave->status != Status::DONE;
  if (has_moved && wave->dispatch->polls.is_watching()) follow_orbit(wave, 2 * wave->block + 1);
}

INLINE bool waits_for_ever(const Wave* wave) {
  if (wave->status == Status::DONE) return true;
  bool has_run = wave->orbit.window == wave->dispatch->polls.window();
  return has_run ? wave->orbit.closed : wave->status == Status::AT_BARRIER;
}
