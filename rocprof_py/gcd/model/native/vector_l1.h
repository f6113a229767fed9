// A compute unit's vector L1 (TCP). It writes through, and allocates only for loads, which fetch whole lines.
//
// It takes instructions for as long as too many lines are not outstanding. A miss also holds a way of its set until
// it is filled, so rows whose pitch puts them all in one set come in more slowly. Loads return in order, so a hit waits
// behind an earlier miss. Shader engines that are further from the L2 get less of a saturated memory, and hold up the
// launches on the others.
#pragma once

#include "crossbar.h"
#include "lru_tags.h"
#include "queue.h"
#include "tlb.h"

// A count of lines for each of the L1's sets, in a byte each. Further sets share the counts of the first four.
struct SetCounts {
  u32 packed = 0;

  INLINE void add(u64 line) { packed += 1 << line % 4 * 8; }
  INLINE bool exceeds_with(SetCounts other, u32 limit) const {
    using Bytes = u8 __attribute__((ext_vector_type(4)));
    using Words = u32 __attribute__((ext_vector_type(4)));
    Words sums = __builtin_convertvector(__builtin_bit_cast(Bytes, packed), Words) +
                 __builtin_convertvector(__builtin_bit_cast(Bytes, other.packed), Words);
    return __builtin_reduce_max(sums) > limit;
  }
};

struct MemoryInstruction {
  Time time;
  u32 wave;
  u32 step : 24;
  RecordKind kind : 8;
  MemoryRequest request;
  u32 weight;  // The room that it takes in the address unit's queue, in 64-byte lines.
  SetCounts sets;  // The ways that it needs if all its lines miss.
};

// The lines of the queued instructions, one after another.
using LineQueue = Queue<Line, 512>;

class VectorL1 {
 public:
  void reset(const Chip& chip, u32 cu, CuCounts* counts, LruTags::Set* sets) {
    counts_ = counts;
    const i64 engines = chip.shader_engines / chip.dies, place = (cu / chip.dies + engines / 2) % engines;
    distance_ = ticks(chip.l2_distance_cycles) * (place - engines / 2) * 2 / engines;
    tags_.reset(sets, LruTags::sets_for(chip.l1_bytes, chip.l1_line_bytes));
    has_wide_lines_ = chip.has_wide_lines();
    tlb_.reset(chip.tlb_entries);
    in_flight_.clear();
    outstanding_ = unanswered_ = 0;
    filling_ = {};
    ways_ = min(LruTags::WAYS * max(LruTags::sets_for(chip.l1_bytes, chip.l1_line_bytes) / 4, 1u), 128u);
    stalled_until_ = last_return_ = odd_stall_ = 0;
  }

  INLINE void prefetch() const {
    __builtin_prefetch(this);
    __builtin_prefetch(reinterpret_cast<const u8*>(this) + 64);
    __builtin_prefetch(reinterpret_cast<const u8*>(this) + 128);
    __builtin_prefetch(&in_flight_);
  }

  INLINE void prefetch_tags() {
    tags_.prefetch();
    __builtin_prefetch(&in_flight_.front());
    __builtin_prefetch(&in_flight_.at(in_flight_.size()));
  }

  void invalidate() {
    tags_.clear();
    counts_->invalidations += 1;
  }

  INLINE void count_by_set(SetCounts& counts, u64 line, u32 halves) const {
    if (has_wide_lines_) return counts.add(line);
    if (halves & 1) counts.add(2 * line);
    if (halves & 2) counts.add(2 * line + 1);
  }

  // When it can take an instruction that is ready at `time`. NEVER if that hangs on an answer which is yet to come.
  INLINE Time ready_at(const Chip& chip, Time time, SetCounts needed) {
    time = max(time, stalled_until_);
    while (!in_flight_.empty()) {
      bool is_full = outstanding_ >= chip.timings.outstanding_lines || !in_flight_.room() ||
                     filling_.exceeds_with(needed, ways_);
      if (!is_full && in_flight_.front().done > time) break;
      if (in_flight_.front().done == NEVER) return NEVER;
      Flight flight = in_flight_.pop();
      if (flight.done > time) time = stalled_until_ = flight.done;
      outstanding_ -= flight.lines;
      filling_.packed -= flight.sets.packed;
    }
    return time;
  }

  // Takes an instruction's lines off the queue, and puts those for the L2 in its packet. Returns their requests.
  INLINE u32 look_up(Chip& chip, const MemoryInstruction& instruction, LineQueue& lines, Packet& packet) {
    const u8 flags = instruction.request.flags;
    const bool loads = instruction.kind == RecordKind::LOAD;
    // Wide loads ask for a line's halves in different cycles. Every other stall falls between the two.
    packet.splits = stalled_until_ > instruction.time && loads && !has_wide_lines_ &&
                    (flags & (IS_WIDE | IS_UNCACHED)) == IS_WIDE && (odd_stall_ ^= 1);
    u32 latest_page = ~0u, count = 0, requests = 0, first_untranslated = ALL_TRANSLATED;
    SetCounts missed;
    for (u32 n = 0; n < instruction.request.lines; n++) {
      Line line = lines.pop();
      const u32 page = line.number / (PAGE / LINE_BYTES);
      if (page != latest_page && !(flags & IS_UNCACHED) && !tlb_.touch(page)) {
        first_untranslated = min(first_untranslated, count);
        counts_->translation_misses += 1;
      }
      latest_page = page;
      const u32 wanted = loads ? missing_halves(line, flags) : line.halves();
      if (!wanted) continue;
      if (instruction.sets.packed) count_by_set(missed, line.number, wanted);
      if (loads) line.sectors = (wanted & 1) | (wanted & 2) << 1;
      requests += packet.requests_for(chip, line);
      packet.lines()[count++] = line;
    }
    packet.line_count = count;
    packet.first_untranslated = first_untranslated;
    if (!count) return 0;
    const u32 outstanding = min(requests, instruction.weight);
    in_flight_.push({NEVER, outstanding, missed});
    filling_.packed += missed.packed;
    outstanding_ += outstanding;
    unanswered_ += 1;
    return requests;
  }

  // When the instruction is complete, once its packet has been answered.
  INLINE Time receive(Chip& chip, const Packet& packet) {
    Time done = packet.sent;
    if (packet.line_count) in_flight_.at(in_flight_.size() - unanswered_--).done = done = max(done, packet.back + distance_);
    if (packet.retried > done) {
      chip.totals.contest_time += packet.retried - done;
      done = packet.retried;
    }
    if (packet.kind != RecordKind::LOAD) return done;
    const Time translation = packet.first_untranslated == ALL_TRANSLATED ? 0 : chip.timings.tlb_miss;
    const Time looked_up = max(done, packet.sent + translation) + chip.timings.l1_hit;
    return last_return_ = max(looked_up, last_return_ + packet.duration);
  }

 private:
  static constexpr u32 ALL_TRANSLATED = 255;
  static_assert(MOST_LINES < ALL_TRANSLATED);

  struct Flight {
    Time done;  // NEVER until its answer has come.
    u32 lines;
    SetCounts sets;
  };

  INLINE u32 missing_halves(Line line, u8 flags) {
    if (has_wide_lines_) return flags & (IS_GLC | IS_UNCACHED) || !tags_.touch(line.number) ? 3 : 0;
    if (flags & (IS_GLC | IS_UNCACHED)) return line.halves();
    u32 missing = 0;
    if (line.sectors & 3) missing |= !tags_.touch(2 * line.number);
    if (line.sectors & 12) missing |= !tags_.touch(2 * line.number + 1) << 1;
    return missing;
  }

  CuCounts* counts_;
  Time distance_;  // How much further its shader engine is from the L2 than the first.
  Time stalled_until_, last_return_;
  u32 outstanding_, unanswered_, ways_;
  SetCounts filling_;
  bool has_wide_lines_, odd_stall_;
  LruTags tags_;
  Tlb tlb_;
  Queue<Flight, 128> in_flight_;
};
