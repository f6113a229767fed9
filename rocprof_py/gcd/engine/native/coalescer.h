// What the address unit makes of a wave's addresses: cache lines, tag lookups and cycles.
#pragma once

#include "wave.h"

// The L1 has four banks of tags, by the low bits of its line's number. Lanes that go through it together look up
// each of their lines once, and lines in one bank take turns.
class TagLookups {
 public:
  INLINE void add(u64 address, u32 bytes, u32 line_bits) {
    add_line(address >> line_bits);
    if ((address & ones(line_bits)) + bytes > 1u << line_bits) add_line((address >> line_bits) + 1);
  }
  u32 count = 0, cycles = 1;

 private:
  INLINE void add_line(u64 line) {
    for (u32 n = count; n--;)
      if (lines_[n] == line) return;
    lines_[count++] = line;
    cycles = max<u32>(cycles, ++in_bank_[line % 4]);
  }
  u64 lines_[32];
  u8 in_bank_[4] = {};
};

// Narrow accesses go 16 lanes at a time if every four lanes are consecutive or all the same.
INLINE bool coalesces(const u64* addresses, u64 exec, u32 bytes) {
  if (bytes > 4) return false;
  for (u32 quad = 0; quad < LANES; quad += 4) {
    u64 active = exec & 15ul << quad;
    bool same = true, consecutive = true;
    for (u32 lane : Bits{active}) {
      u64 apart = addresses[lane] - addresses[lowest(active)];
      same &= apart == 0;
      consecutive &= apart == (lane - lowest(active)) * bytes;
    }
    if (!same && !consecutive) return false;
  }
  return true;
}

// The most pieces of 2^shift bytes that four lanes want from any one bank.
template <class BankOf>
INLINE u32 turns(const u64* addresses, u64 active, u32 shift, BankOf bank_of) {
  u32 cycles = 1;
  u8 in_bank[16] = {};
  for (u32 lane : Bits{active}) {
    bool repeated = false;
    for (u32 earlier : Bits{active & ones(lane)}) repeated |= addresses[earlier] >> shift == addresses[lane] >> shift;
    if (!repeated) cycles = max<u32>(cycles, ++in_bank[bank_of(addresses[lane] >> shift)]);
  }
  return cycles;
}

// Four lanes read their data in one cycle unless different addresses fall in one column of the data array, which is
// as wide as the lines are long. Single words also take turns in its banks of 16 bytes, which shift by one every
// four lines. That count starts at `origin`, so that a pattern costs the same wherever it lies.
INLINE u32 data_bank_cycles(const u64* addresses, u64 active, u32 bytes, u32 line_bits, u64 origin) {
  const u32 shift = bytes <= 4 ? 2 : bytes == 8 ? 3 : 4, columns = (bytes == 8 ? 8 : 4) << (line_bits - 6);
  const u32 cycles = turns(addresses, active, shift, [&](u64 piece) { return piece & (columns - 1); });
  if (bytes > 4 || cycles == 4) return cycles;
  auto bank_of = [&](u64 piece) { return piece + ((piece - origin / 16) >> (line_bits - 2)) & (columns - 1); };
  return max(cycles, turns(addresses, active, 4, bank_of));
}

// The distinct 128-byte lines, in the order of their first lanes.
class LineSet {
 public:
  INLINE void add(u64 address, u32 bytes) {
    u32 first = min<u32>(bytes, 64 - (address & 63));
    add_half(address, first);
    if (first < bytes) add_half(address + first, bytes - first);
  }

  u32 write_to(Line* lines, bool atomic) const {
    for (u32 n = 0; n < count_; n++) {
      const Entry& entry = entries_[n];
      u64 sectors = 0, whole = 0;
      for (u32 half = 0; half < 2; half++) {
        sectors |= ((u32(entry.covered[half]) != 0) | (entry.covered[half] >> 32 != 0) << 1) << 2 * half;
        whole |= (entry.covered[half] == ~0ul) << half;
      }
      u32 distinct = population(entry.covered[0]) + population(entry.covered[1]);
      lines[n] = {sectors, whole, atomic ? (entry.bytes + distinct - 1) / distinct : 1, 0, entry.number};
    }
    return count_;
  }

 private:
  struct Entry {
    u64 number, covered[2];
    u32 bytes;
  };

  INLINE void add_half(u64 address, u32 bytes) {
    u64 number = address >> LINE_BITS;
    u8 slot = number * 0x9E3779B97F4A7C15ul >> 56;
    while (index_[slot] && entries_[index_[slot] - 1].number != number) slot++;
    if (!index_[slot]) {
      if (count_ == MOST_LINES) return;
      entries_[count_] = {number, {}, 0};
      index_[slot] = ++count_;
    }
    Entry& entry = entries_[index_[slot] - 1];
    entry.covered[address >> 6 & 1] |= ones(bytes) << (address & 63);
    entry.bytes += bytes;
  }

  Entry entries_[MOST_LINES];
  u8 index_[256] = {};
  u32 count_ = 0;
};

// A lane's words are `stride` bytes apart, which is 4 except in scratch memory.
OUTLINE static MemoryRequest coalesce(const u64* addresses, u64 exec, u32 bytes, u32 stride, bool atomic,
                                      u32 line_bits, Line* lines) {
  u32 pieces = stride == 4 ? 1 : (bytes + 3) / 4, piece = stride == 4 ? bytes : min(bytes, 4u);
  LineSet set;
  for (u32 n = 0; n < pieces; n++)
    for (u32 lane : Bits{exec}) set.add(addresses[lane] + n * stride, piece);

  bool coalesced = !atomic && coalesces(addresses, exec, piece);
  const u64 origin = exec ? addresses[lowest(exec)] / LINE_BYTES * LINE_BYTES : 0;
  u32 together = coalesced ? 16 : 4, lookups = 0, cycles = 0;
  for (u32 first = 0; first < LANES; first += together) {
    u64 active = exec & ones(together) << first;
    TagLookups tags;
    for (u32 lane : Bits{active}) tags.add(addresses[lane], piece, line_bits);
    lookups += tags.count;
    cycles += max(tags.cycles, coalesced ? 1 : data_bank_cycles(addresses, active, piece, line_bits, origin));
  }
  u8 flags = (coalesced ? IS_COALESCED : 0) | (piece > 4 ? IS_WIDE : 0);
  return {flags, u8(set.write_to(lines, atomic)), u8(min(lookups * pieces, 255u)), u8(min(cycles * pieces, 255u))};
}
