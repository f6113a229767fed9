// A compute unit's address unit (TA): a queue of vector memory instructions, which leave in order at its own pace.
//
// The engine's coalescer has already worked out each instruction's lines and cycles.
#pragma once

#include "../../engine/native/offsets.h"
#include "vector_l1.h"

class AddressUnit {
 public:
  void reset(CuCounts* counts) {
    counts_ = counts;
    queue_.clear();
    lines_.clear();
    queued_ = 0;
    free_ = 0;
    busy_ = returning_ = {};
  }

  INLINE void prefetch() const {
    __builtin_prefetch(this);
    __builtin_prefetch(&lines_);
  }

  // After `prefetch`.
  INLINE void prefetch_queue() {
    __builtin_prefetch(&queue_.front());
    __builtin_prefetch(&queue_.at(queue_.size()));
    __builtin_prefetch(&lines_.front());
    __builtin_prefetch(&lines_.at(lines_.size()));
    for (u32 offset = 0; offset < sizeof(CuCounts); offset += 64)
      __builtin_prefetch(reinterpret_cast<const u8*>(counts_) + offset);
  }

  bool idle() const { return queue_.empty(); }

  bool has_room(const Chip& chip) const {
    return idle() || (queued_ < chip.timings.queued_lines && queue_.room() && lines_.room() >= MOST_LINES);
  }

  INLINE void accept(Chip& chip, const VectorL1& l1, Record* record, u32 wave, Time time) {
    const bool allocates = record->kind == RecordKind::LOAD && !(record->memory.flags & (IS_GLC | IS_UNCACHED));
    SetCounts sets;
    u32 weight = 0;
    for (u32 n = 0; n < record->memory.lines; n++) {
      Line line = record->lines()[n];
      lines_.push(line);
      weight += population(line.halves());
      if (allocates) l1.count_by_set(sets, line.number, line.halves());
    }
    if (chip.dispatch.sampled) chip.totals.spread += spread(record);
    weight = max(weight, LEAST_WEIGHT);
    queue_.push({time, wave, record->step, record->kind, record->memory, weight, sets});
    queued_ += weight;
  }

  // When the first instruction of the queue can start, and whose it is.
  INLINE Time next_ready(const Chip& chip, VectorL1& l1) {
    return l1.ready_at(chip, max(free_, queue_.front().time), queue_.front().sets);
  }
  u32 next_wave() { return queue_.front().wave; }

  // Executes it. Returns it with the time at which it is complete.
  INLINE MemoryInstruction send(Chip& chip, VectorL1& l1, L2& l2, Time start) {
    MemoryInstruction sent = queue_.pop();
    queued_ -= sent.weight;
    Time least = sent.request.flags & IS_COALESCED ? chip.timings.coalesced : LANES / 4 * CYCLE;
    Time duration = max(least, sent.request.cycles * CYCLE);
    Time stall = start - max(free_, sent.time);
    free_ = start + duration;
    VectorL1::Outcome outcome = l1.access(chip, l2, sent, lines_, free_, duration);

    chip.totals.vector_level_time += outcome.done - sent.time;
    chip.busy.address += duration;
    counts_->busy_time += busy_.add(start - stall, free_ + chip.timings.address_unit_depth);
    counts_->work_time += duration;
    counts_->latency_time += outcome.done - start;
    counts_->return_time += returning_.add(start, outcome.done);
    count(sent, outcome, stall, duration - least);
    if (sent.request.flags & (IS_BUFFER | IS_ON_HOST)) count_rarer_kinds(sent, outcome.l2_requests, duration);
    StepProfile& profile = chip.profile_of(sent.step);
    profile.l1_lookups += sent.request.lookups;
    profile.l2_requests += outcome.l2_requests;

    for (u32 n = 0; !idle() && n < queue_.front().request.lines; n++) l2.prefetch(lines_.at(n).number);
    sent.time = outcome.done;
    return sent;
  }

 private:
  static constexpr u32 LEAST_WEIGHT = 4;

  static u64 spread(Record* record) {
    u64 first = ~0ul, last = 0;
    for (u32 n = 0; n < record->memory.lines; n++) {
      first = min<u64>(first, record->lines()[n].number);
      last = max<u64>(last, record->lines()[n].number);
    }
    return spread_of(first, last);
  }

  INLINE void count(const MemoryInstruction& sent, const VectorL1::Outcome& outcome, Time stall, Time conflicts) {
    CuCounts& counts = *counts_;
    const u8 flags = sent.request.flags;
    const u32 requests = outcome.l2_requests, uncached = flags & IS_UNCACHED ? requests : 0;
    counts.lookups += sent.request.lookups;
    if (sent.kind == RecordKind::LOAD) {
      (flags & IS_BUFFER ? counts.buffer_loads : counts.flat_loads) += 1;
      counts.coalesced_loads += (flags & IS_COALESCED) != 0;
      counts.l2_reads += requests;
      counts.uncached_reads += uncached;
      counts.read_latency_time += outcome.l2_latencies;
      counts.load_stall_time += stall;
      counts.load_conflict_time += conflicts;
    } else if (sent.kind == RecordKind::STORE) {
      (flags & IS_BUFFER ? counts.buffer_stores : counts.flat_stores) += 1;
      counts.coalesced_stores += (flags & IS_COALESCED) != 0;
      counts.l2_writes += requests;
      counts.uncached_writes += uncached;
      counts.write_latency_time += outcome.l2_latencies;
      counts.store_stall_time += stall;
      counts.store_conflict_time += conflicts;
    } else {
      const bool returns = flags & IS_GLC;
      (flags & IS_BUFFER ? counts.buffer_atomics : counts.flat_atomics) += 1;
      counts.returning_atomics += returns;
      counts.l2_atomics += requests;
      counts.uncached_atomics += uncached;
      counts.l2_returning_atomics += returns ? requests : 0;
      (returns ? counts.read_latency_time : counts.write_latency_time) += outcome.l2_latencies;
      counts.store_stall_time += stall;
      counts.atomic_conflict_time += conflicts;
    }
  }

  OUTLINE void count_rarer_kinds(const MemoryInstruction& sent, u32 requests, Time duration) {
    CuCounts& counts = *counts_;
    const u8 flags = sent.request.flags;
    const bool loads = sent.kind == RecordKind::LOAD, stores = sent.kind == RecordKind::STORE;
    if (is_non_coherent(flags))
      (loads ? counts.non_coherent_reads : stores ? counts.non_coherent_writes : counts.non_coherent_atomics) +=
          requests;
    if (!(flags & IS_BUFFER)) return;
    counts.buffer_time += duration;
    if (flags & IS_COALESCED && (loads || stores))
      (loads ? counts.coalesced_buffer_load_time : counts.coalesced_buffer_store_time) += duration;
  }

  CuCounts* counts_;
  Time free_;
  Coverage busy_, returning_;
  u32 queued_;
  Queue<MemoryInstruction, 128> queue_;
  LineQueue lines_;
};
