// What a wave tells the model, in program order.
#pragma once

#include "layout.h"

enum class RecordKind : u8 { WORK, WAIT, SCALAR, LDS, LOAD, STORE, ATOMIC, INVALIDATE_L1, BARRIER, END };

enum MemoryFlag : u8 {
  IS_GLC = 1,
  IS_SLC = 2,
  IS_BUFFER = 4,
  IS_COALESCED = 8,  // The address unit takes 16 lanes a cycle, not 4.
  IS_WIDE = 16,      // More than a word per lane.
  IS_UNCACHED = 32,
  IS_ON_HOST = 64,
  IS_ON_PEER = 128,
};

// The part of one 128-byte line that an instruction touches.
struct Line {
  u64 sectors : 4;  // 32 bytes each.
  u64 whole : 2;    // The 64-byte halves that it covers entirely.
  u64 passes : 7;   // The most lanes that an atomic has on one address.
  u64 swapped : 6;  // The first word that a compare-and-swap changed, counting from one.
  u64 number : 45;

  u32 halves() const { return (sectors & 3 ? 1 : 0) | (sectors & 12 ? 2 : 0); }
};
constexpr u32 LINE_BITS = __builtin_ctz(LINE_BYTES);

// A rough count of the lines that an access touches, from the first and the last. It needs no coalescing.
INLINE u64 spread_of(u64 first_line, u64 last_line) {
  return first_line <= last_line ? min(last_line - first_line + 1, 64ul) : 0;
}

struct MemoryRequest {
  u8 flags;
  u8 lines;    // So many `Line`s follow the record.
  u8 lookups;  // In the L1's tags.
  u8 cycles;   // In the address unit, conflicts included. Zero marks a generic pointer that led to LDS.
};

struct LdsRequest {
  u8 cycles;  // Without conflicts.
  u8 bank_conflicts, address_conflicts;
  u8 words;  // Per lane, sent to the LDS: the address and any data.
};

struct WaitCounts {
  u8 vector, scalar;
};

struct Record {
  u64 work;  // The ALU work that comes first.
  u32 step : 24;
  RecordKind kind : 8;
  union {
    MemoryRequest memory;
    LdsRequest lds;
    WaitCounts wait;
  };

  Line* lines() { return reinterpret_cast<Line*>(this + 1); }
  bool is_access() const { return kind >= RecordKind::LOAD && kind <= RecordKind::ATOMIC; }
  u64 size() const { return sizeof(Record) + sizeof(Line) * (is_access() ? memory.lines : kind == RecordKind::SCALAR); }
};
static_assert(sizeof(Record) == 16 && sizeof(Line) == 8);

// One wave's records. The engine appends while the model is not reading, and the other way round.
struct Stream {
  static constexpr i64 BEHIND = -1;

  u8 *buffer, *read, *write;
  i64 clock : 63;       // The wave's time in cycles when the model last ran out of its records, or BEHIND since it parked.
  bool may_hunger : 1;  // More records may come, and the model has not asked for them yet.

  // Before it gets more: moves what has not been read to the front.
  INLINE void compact() {
    may_hunger = true;
    if (read == buffer) return;
    write = static_cast<u8*>(memmove(buffer, read, write - read)) + (write - read);
    read = buffer;
  }
};
