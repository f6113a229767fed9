// Scalar loads, stores and atomics.
#pragma once

#include "buffers.h"

COLD static void change_scalar_memory(Wave* wave, const Step* step, u8* memory, u32 bytes) {
  u64 data = operand(step, Slot::DATA), second = operand(step, Slot::DATA2), result = operand(step, Slot::RESULT);
  u64 old = 0;
  if (Access(step->access) == Access::STORE) return void(memcpy(memory, wave->sgpr + data, bytes));
  u64 compared = second == ABSENT ? 0 : wave->pair(second);
  memcpy(&old, memory, bytes);
  u64 updated = bytes == 8 ? combine<u64>(Atomic(step->atomic), old, wave->pair(data), compared)
                           : combine<u32>(Atomic(step->atomic), old, wave->sgpr[data], compared);
  memcpy(memory, &updated, bytes);
  if (result != ABSENT) memcpy(wave->sgpr + result, &old, step->bytes);
}

INLINE void copy_words(u32* to, const u8* from, u32 bytes) {
  if (bytes == 4) write(to, read<u32>(from));
  else if (bytes == 8) write(to, read<u64>(from));
  else if (bytes == 16) write(to, read<u32x4>(from));
  else if (bytes == 32) write(to, read<u32x8>(from));
  else memcpy(to, from, bytes);
}

INLINE void record_scalar(Wave* wave, const Step* step, u64 address, u32 bytes, u64 entry) {
  Record* next = record(wave, step, RecordKind::SCALAR);
  if (!next) return;
  log_read(wave, step, address, address + bytes);
  log_reach(wave, step, address, address + bytes);
  note_poll(wave, step, address);
  u64 simulated = address - wave->dispatch->arena_base;
  next->lines()[0] = {1ul << simulated / 32 % 4, 0, 1, 0, simulated >> LINE_BITS};
  finish_record(wave, step, next, {0, 1, 1, 1}, entry);
}

// Only `bytes` of the access are in range.
OUTLINE static void access_scalar(Wave* wave, const Step* step, u64 address, u32 bytes) {
  const DispatchState& dispatch = *wave->dispatch;
  address &= ~3ul;
  bool loads = Access(step->access) == Access::LOAD;
  // Compilers widen scalar loads beyond the end of the data, which the gap after an allocation makes harmless.
  bool in_arena = address - dispatch.arena_base < dispatch.arena_size;
  u64 entry = bytes ? locate(wave, address, address + (loads && in_arena ? 1 : bytes), !loads) : 0;
  if (bytes && !entry) fault(wave, step, FaultKind::MEMORY, lowest(wave->exec() | 1ul << 63), address);
  record_scalar(wave, step, address, bytes, entry);
  if (dispatch.watch && bytes) check_scalar(wave, step, address, bytes);
  auto* memory = reinterpret_cast<u8*>(address);
  if (!loads) {
    u64 before = digest_words(memory, bytes);
    change_scalar_memory(wave, step, memory, bytes);
    if (digest_words(memory, bytes) != before) note_change(wave, address);
    return;
  }
  u32* to = wave->sgpr + operand(step, Slot::RESULT);
  if (bytes < step->bytes) memset(to, 0, step->bytes);
  copy_words(to, memory, bytes);
}

INLINE u64 scalar_offset(Wave* wave, const Step* step) {
  u64 soffset = operand(step, Slot::SOFFSET);
  return operand(step, Slot::OFFSET) + (soffset == ABSENT ? 0 : wave->sgpr[soffset]);
}

EXPORT void scalar_access(Wave* wave, const Step* step) {
  const DispatchState& dispatch = *wave->dispatch;
  u64 address = (wave->pair(operand(step, Slot::SBASE)) + scalar_offset(wave, step)) & ~3ul;
  bool loads_argument =
      address >= dispatch.packet && address < dispatch.kernarg.end && Access(step->access) == Access::LOAD;
  if (!loads_argument || wave->stream) return access_scalar(wave, step, address, step->bytes);
  record(wave, step, RecordKind::SCALAR);
  copy_words(wave->sgpr + operand(step, Slot::RESULT), reinterpret_cast<u8*>(address), step->bytes);
}

EXPORT void scalar_buffer_access(Wave* wave, const Step* step) {
  auto buffer = read<Buffer>(wave->sgpr + operand(step, Slot::SBASE));
  u64 offset = scalar_offset(wave, step), size = u64(buffer.records) * max<u64>(buffer.stride, 1);
  access_scalar(wave, step, buffer.base + offset, offset < size ? min<u64>(step->bytes, (size - offset) & ~3ul) : 0);
}
