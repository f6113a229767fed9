// What a launch has overwritten, for as long as it only expects to repeat another. It runs on one thread.
//
// Just the bytes that it wrote are put back, since the host or a copy may have changed their neighbours.
#pragma once

#include "wave.h"

// It follows its bytes in the log.
struct Overwritten {
  u64 address : 56, bytes : 8;
};

INLINE bool is_undoable(const Wave* wave, const Step* step) {
  return wave->dispatch->expected && Access(step->access) != Access::LOAD;
}

// Before the access changes anything.
INLINE void save(Wave* wave, const Step* step, u64 address, u32 bytes) {
  DispatchState& dispatch = *wave->dispatch;
  if (dispatch.undo_end + bytes + sizeof(Overwritten) > dispatch.undo_log + UNDO_BYTES)
    fault(wave, step, FaultKind::SURPRISE);
  if (bytes == 4) write(dispatch.undo_end, read<u32>(reinterpret_cast<u8*>(address)));
  else memcpy(dispatch.undo_end, reinterpret_cast<u8*>(address), bytes);
  write(dispatch.undo_end + bytes, Overwritten{address, bytes});
  dispatch.undo_end += bytes + sizeof(Overwritten);
}

template <class At>
OUTLINE static void save_lanes(Wave* wave, const Step* step, u64 base, const At& at, u64 exec) {
  constexpr u64 EVERY_EIGHTH = 0x0101010101010101;
  for (u32 lane : Bits{at.consecutive ? EVERY_EIGHTH : exec})
    save(wave, step, base + at.of(lane), step->bytes * (at.consecutive ? 8 : 1));
}

COLD static void undo(DispatchState& dispatch) {
  while (dispatch.undo_end != dispatch.undo_log) {
    const auto last = read<Overwritten>(dispatch.undo_end -= sizeof(Overwritten));
    memcpy(reinterpret_cast<u8*>(last.address), dispatch.undo_end -= last.bytes, last.bytes);
  }
}
