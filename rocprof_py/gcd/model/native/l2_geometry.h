// Where a line goes in an L2.
#pragma once

#include "chip.h"

struct L2Geometry {
  struct Place {
    u32 channel, set;
  };

  u32 channels, sets_per_channel;
  bool is_narrow = false;  // Whether its lines have 64 bytes. Their numbers are then in that unit.
  bool is_even = false;    // Whether the sets share any run of lines equally, or at random.

  u32 sets() const { return channels * sets_per_channel; }

  INLINE u32 wrap(u64 number) const { return modulo(number, channels); }

  // Every 256 bytes go to the next channel, in an order that the higher bits of the address change.
  INLINE u32 channel_of(u64 line) const {
    if (!is_even) {
      // All of them choose among four, but only the next three among the eight groups of four. So rows that are a
      // multiple of 64 KiB apart share four channels.
      const u64 chunk = line >> is_narrow >> 1;
      return wrap(chunk ^ (chunk >> 3 & 28) ^ (mix(chunk >> 5) & 3));
    }
    // The MI300's hash of memory channels, as Linux's address translation library gives it.
    u64 address = u64(line_of(line)) << LINE_BITS;
    return wrap(address >> 8 ^ (address >> 12 & 7) ^ address >> 15 ^ address >> 22 ^ address >> 29);
  }

  // Counted through all channels.
  INLINE u32 set_of(u64 line, u32 channel) const {
    if (!is_even) return (u64(mix(line + 0x5bd1e995)) * sets_per_channel >> 32) * channels + channel;
    u32 rest = (u32(line) << 1 >> 6) << 1 | (line & 1);
    return modulo(rest ^ rest >> 7 ^ rest >> 14 ^ rest >> 21, sets_per_channel) * channels + channel;
  }

  INLINE Place place_of(u64 line) const {
    const u32 channel = channel_of(line);
    return {channel, set_of(line, channel)};
  }

  // Never zero, which marks an empty way.
  static INLINE u32 tag_of(u64 line) { return u32(line) | 1u << 31; }
  static INLINE u32 line_of(u32 tag) { return tag & ones(31); }

  static INLINE bool is_within(u32 tag, u64 first_line, u64 lines) {
    return ((tag - u32(first_line)) & ones(31)) < lines;
  }

  // A bit for each way that holds a tag.
  static INLINE u32 ways_with(const u32 (&tags)[L2_WAYS], u32 tag) {
    using Tags = u32 __attribute__((ext_vector_type(L2_WAYS)));
    using Matches = bool __attribute__((ext_vector_type(L2_WAYS)));
    return __builtin_bit_cast(u16, __builtin_convertvector(read<Tags>(tags) == tag, Matches));
  }

  static L2Geometry of(const Setup& setup) {
    return {setup.l2_channels, setup.l2_sets_per_channel, setup.l2_line_bytes < LINE_BYTES, setup.l2_is_even != 0};
  }

 private:
  static INLINE u32 modulo(u64 number, u32 count) { return count & (count - 1) ? number % count : number & (count - 1); }
};
