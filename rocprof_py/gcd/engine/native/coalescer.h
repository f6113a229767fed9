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

// The wave as sixteen quads of lanes, side by side.
class Quads {
 public:
  using Each = u32 __attribute__((ext_vector_type(LANES / 4)));

  INLINE Quads(const u64* addresses, u64 exec) {
    constexpr Each FIRST_LANES = {0, 4, 8, 12, 16, 20, 24, 28, 0, 4, 8, 12, 16, 20, 24, 28};
    const Each halves = __builtin_shufflevector(u32x8(exec), u32x8(exec >> 32), 0, 0, 0, 0, 0, 0, 0, 0, 8, 8, 8, 8, 8, 8, 8, 8);
    for (u32 n = 0; n < 4; n++) {
      for (u32 quad = 0; quad < LANES / 4; quad++) words_[n][quad] = addresses[4 * quad + n] >> 2;
      active_[n] = -(halves >> (FIRST_LANES + n) & 1);
    }
  }

  // The most pieces of 2^shift bytes that each wants from any one bank. `pieces` counts the different ones.
  template <class BankOf>
  INLINE Each turns(u32 shift, BankOf bank_of, Each& pieces) const {
    Each numbers[4], banks[4], is_new[4], most = 1;
#pragma unroll
    for (u32 n = 0; n < 4; n++) {
      banks[n] = bank_of(numbers[n] = words_[n] >> (shift - 2));
      is_new[n] = active_[n];
      Each in_bank = 1;
      for (u32 earlier = 0; earlier < n; earlier++) {
        is_new[n] &= ~(is_new[earlier] & Each(numbers[earlier] == numbers[n]));
        in_bank -= is_new[earlier] & Each(banks[earlier] == banks[n]);
      }
      most = __builtin_elementwise_max(most, in_bank & is_new[n]);
      pieces -= is_new[n];
    }
    return most;
  }

  // Four lanes read their data in one cycle unless different addresses fall in one column of the data array, which is
  // as wide as the lines are long. Single words also take turns in its banks of 16 bytes, which shift by one every
  // four lines. That count starts at `origin`, so that a pattern costs the same wherever it lies.
  INLINE Each data_bank_cycles(u32 bytes, u32 line_bits, u64 origin) const {
    const u32 shift = bytes <= 4 ? 2 : bytes == 8 ? 3 : 4, columns = (bytes == 8 ? 8 : 4) << (line_bits - 6);
    Each unused = 0, cycles = turns(shift, [&](Each piece) { return piece & (columns - 1); }, unused);
    auto bank_of = [&](Each piece) { return piece + ((piece - u32(origin / 16)) >> (line_bits - 2)) & (columns - 1); };
    return bytes > 4 ? cycles : __builtin_elementwise_max(cycles, turns(4, bank_of, unused));
  }

 private:
  Each words_[4], active_[4];  // Addresses are told apart by their low 34 bits.
};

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
      const Entry& entry = entries_[n + 1];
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

  // Whether a line is new is as good as random, so nothing branches on it.
  INLINE void add_half(u64 address, u32 bytes) {
    const u64 number = entries_[0].number = address >> LINE_BITS;
    u32 slot = number * 0x9E3779B97F4A7C15ul >> (64 - SLOT_BITS);
    while (entries_[index_[slot]].number != number) slot = (slot + 1) & ones(SLOT_BITS);
    const u32 is_new = !index_[slot], place = index_[slot] | (-is_new & (count_ + 1));
    if (place > MOST_LINES) return;
    index_[slot] = place;
    count_ += is_new;
    Entry& entry = entries_[place];
    const u64 kept = u64(is_new) - 1, covered = ones(bytes) << (address & 63), upper = -(address >> 6 & 1);
    entry.number = number;
    entry.covered[0] = (entry.covered[0] & kept) | (covered & ~upper);
    entry.covered[1] = (entry.covered[1] & kept) | (covered & upper);
    entry.bytes = (entry.bytes & kept) + bytes;
  }

  static constexpr u32 SLOT_BITS = 10;
  Entry entries_[1 + MOST_LINES];  // The first stands for all empty slots.
  u8 index_[1 << SLOT_BITS] = {};
  u32 count_ = 0;
};

// A lane's words are `stride` bytes apart, which is 4 except in scratch memory.
OUTLINE static MemoryRequest coalesce(const u64* addresses, u64 exec, u32 bytes, u32 stride, bool atomic,
                                      u32 line_bits, Line* lines) {
  u32 pieces = stride == 4 ? 1 : (bytes + 3) / 4, piece = stride == 4 ? bytes : min(bytes, 4u);
  LineSet set;
  u64 crossings = 0;
  for (u32 lane : Bits{exec}) crossings |= (addresses[lane] ^ (addresses[lane] + piece - 1)) >> line_bits;
  for (u32 n = 0; n < pieces; n++)
    for (u32 lane : Bits{exec}) set.add(addresses[lane] + n * stride, piece);

  const bool coalesced = !atomic && coalesces(addresses, exec, piece);
  const Quads quads(addresses, exec);
  Quads::Each lookups_of = 0, cycles_of = 0;
  if (coalesced || crossings) {
    for (u32 together = coalesced ? 16 : 4, first = 0; first < LANES; first += together) {
      TagLookups tags;
      for (u32 lane : Bits{exec & ones(together) << first}) tags.add(addresses[lane], piece, line_bits);
      lookups_of[first / 4] = tags.count;
      cycles_of[first / 4] = tags.cycles;
    }
  } else {
    cycles_of = quads.turns(line_bits, [](Quads::Each line) { return line % 4; }, lookups_of);
  }
  const u64 origin = exec ? addresses[lowest(exec)] / LINE_BYTES * LINE_BYTES : 0;
  if (!coalesced) cycles_of = __builtin_elementwise_max(cycles_of, quads.data_bank_cycles(piece, line_bits, origin));
  const u32 lookups = __builtin_reduce_add(lookups_of), cycles = __builtin_reduce_add(cycles_of);
  u8 flags = (coalesced ? IS_COALESCED : 0) | (piece > 4 ? IS_WIDE : 0);
  return {flags, u8(set.write_to(lines, atomic)), u8(min(lookups * pieces, 255u)), u8(min(cycles * pieces, 255u))};
}
