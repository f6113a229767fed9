// Where a line goes in the L2.
#pragma once

#include "chip.h"

static_assert(L2_LINE_BYTES == LINE_BYTES);

struct L2Geometry {
  u32 channels, sets_per_channel;

  u32 sets() const { return channels * sets_per_channel; }

  INLINE u32 wrap(u64 number) const { return channels & (channels - 1) ? number % channels : number & (channels - 1); }

  // Every 256 bytes go to the next channel, in an order that the higher bits of the address scramble.
  INLINE u32 channel_of(u64 line) const { return wrap((line >> 1) ^ mix(line >> 6)); }

  // Counted through all channels.
  INLINE u32 set_of(u64 line, u32 channel) const {
    return (u64(mix(line + 0x5bd1e995)) * sets_per_channel >> 32) * channels + channel;
  }

  // Never zero, which marks an empty way.
  static INLINE u32 tag_of(u64 line) { return u32(line) | 1u << 31; }

  static INLINE bool is_within(u32 tag, u64 first_line, u64 lines) {
    return ((tag - u32(first_line)) & ones(31)) < lines;
  }

  // A bit for each way that holds a tag.
  static INLINE u32 ways_with(const u32 (&tags)[L2_WAYS], u32 tag) {
    using Tags = u32 __attribute__((ext_vector_type(L2_WAYS)));
    using Matches = bool __attribute__((ext_vector_type(L2_WAYS)));
    return __builtin_bit_cast(u16, __builtin_convertvector(read<Tags>(tags) == tag, Matches));
  }
};
