// What the units of the modelled GCD share: the device's parameters, and the tallies. A shader engine has a copy.
#pragma once

#include "../../engine/native/dispatch.h"
#include "../../engine/native/records.h"
#include "time.h"

INLINE u32 mix(u64 value) {
  value *= 0x9E3779B97F4A7C15ul;
  return (value ^ value >> 32) * 0xD6E8FEB86659FD93ul >> 32;
}

// Memory of the host that the caches may keep, though they do not see the host change it.
INLINE bool is_non_coherent(u8 flags) { return (flags & (IS_ON_HOST | IS_UNCACHED)) == IS_ON_HOST; }

// The parameters of the units within a compute unit, in ticks. Units that exist once hold their own.
struct ComputeUnitTimings {
  Time wave_start, valu_quad, matrix_quad, longest_slice;
  Time scalar_hit, lds_latency, lds_queue, barrier;
  Time coalesced, address_unit_depth, l1_hit, tlb_miss;
  u32 queued_lines, outstanding_lines;
};

struct Chip : Setup {
  explicit Chip(const DispatchState& of) : Setup(), dispatch(of) {}

  // After Python has filled in the `Setup`.
  void begin() {
    // The clock sags with the share of the chip that is at work.
    double load = min<double>(double(dispatch.group_count) / compute_units, 1);
    timings = {.wave_start = ticks(wave_start_cycles),
               .valu_quad = ticks(4 * (1 + (valu_slowdown - 1) * load)),
               .matrix_quad = ticks(4 * (1 + (matrix_slowdown - 1) * load)),
               .longest_slice = max<Time>(slice_instructions, 1),
               .scalar_hit = ticks(scalar_hit_cycles),
               .lds_latency = ticks(lds_cycles),
               .lds_queue = ticks(lds_queue_cycles),
               .barrier = ticks(barrier_cycles),
               .coalesced = ticks(coalesced_cycles),
               .address_unit_depth = ticks(address_unit_cycles),
               .l1_hit = ticks(l1_hit_cycles),
               .tlb_miss = ticks(tlb_miss_cycles),
               .queued_lines = u32(queued_lines),
               .outstanding_lines = max<u32>(outstanding_lines, 1)};
  }

  // Whether a 128-byte line is of the dispatch's packet or arguments, which the host writes afresh each time.
  bool holds_arguments(u64 line) const {
    const u64 first = (dispatch.queue - dispatch.arena_base) >> LINE_BITS;
    return ((line - first) & ones(30)) < round_up(dispatch.kernarg.end - dispatch.queue, LINE_BYTES) >> LINE_BITS;
  }

  // Whether a load fetches both halves of a line, which then go through the fabric as one request.
  INLINE bool has_wide_lines() const { return l1_line_bytes == LINE_BYTES; }

  u32 all_channels() const { return dies * l2_channels; }

  Time time_to_move(double bytes, double gb_per_s) const { return ticks(bytes / gb_per_s * dispatch.clock_mhz / 1000); }

  INLINE CuCounts& counts_of_cu(u32 cu) const { return static_cast<CuCounts*>(cus)[cu]; }
  INLINE ChannelCounts& counts_of_channel(u32 channel) const { return static_cast<ChannelCounts*>(channels)[channel]; }

  // Where to charge a step's costs. Unless hot spots are wanted, nobody reads them.
  INLINE StepProfile& profile_of(u32 step) { return profile ? static_cast<StepProfile*>(profile)[step] : unwanted_; }

  const DispatchState& dispatch;
  ComputeUnitTimings timings = {};

 private:
  StepProfile unwanted_ = {};
};
