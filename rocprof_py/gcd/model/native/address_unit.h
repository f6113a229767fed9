// A compute unit's address unit (TA): a queue of vector memory instructions, which leave in order at its own pace.
//
// The engine's coalescer has already worked out each instruction's lines and cycles.
#pragma once

#include "../../engine/native/offsets.h"
#include "vector_l1.h"

class AddressUnit {
 public:
  void reset() {
    counts = {};
    queue_.clear();
    lines_.clear();
    queued_ = unanswered_ = 0;
    free_ = 0;
    busy_ = returning_ = {};
  }

  INLINE void prefetch() const {
    __builtin_prefetch(&free_);
    __builtin_prefetch(&lines_);
  }

  // After `prefetch`.
  INLINE void prefetch_queue() {
    __builtin_prefetch(&queue_.front());
    __builtin_prefetch(&queue_.at(queue_.size()));
    __builtin_prefetch(&lines_.front());
    __builtin_prefetch(&lines_.at(lines_.size()));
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

  // When the first instruction of the queue can start, or NEVER.
  INLINE Time next_ready(const Chip& chip, VectorL1& l1) {
    return l1.ready_at(chip, max(free_, queue_.front().time), queue_.front().sets);
  }

  // Executes it, and fills in its packet. Returns whether that has to be sent, if only to keep its turn.
  INLINE bool send(Chip& chip, VectorL1& l1, Time start, Packet& packet) {
    const MemoryInstruction sent = queue_.pop();
    queued_ -= sent.weight;
    Time least = sent.request.flags & IS_COALESCED ? chip.timings.coalesced : LANES / 4 * CYCLE;
    Time duration = max(least, sent.request.cycles * CYCLE);
    Time stall = start - max(free_, sent.time);
    free_ = start + duration;
    packet = {.sent = free_,
              .step = sent.step,
              .kind = sent.kind,
              .flags = sent.request.flags,
              .wave = u16(sent.wave),
              .duration = u32(duration)};
    const u32 requests = l1.look_up(chip, sent, lines_, packet);

    chip.totals.vector_level_time += free_ - sent.time;
    chip.busy.address += duration;
    counts.busy_time += busy_.add(start - stall, free_ + chip.timings.address_unit_depth);
    counts.work_time += duration;
    count_instruction(sent, stall, duration - least);
    if (sent.request.flags & IS_BUFFER) count_buffer_time(sent, duration);
    chip.profile_of(sent.step).l1_lookups += sent.request.lookups;
    if (requests) count_requests(chip, packet, requests);
    return unanswered_++ || requests;
  }

  // When the instruction is complete, once its packet has been answered.
  INLINE Time receive(Chip& chip, VectorL1& l1, const Packet& packet) {
    const Time start = packet.sent - packet.duration, done = l1.receive(chip, packet);
    const bool reads = packet.kind == RecordKind::LOAD || (packet.kind == RecordKind::ATOMIC && packet.flags & IS_GLC);
    unanswered_ -= 1;
    chip.totals.vector_level_time += done - packet.sent;
    counts.latency_time += done - start;
    counts.return_time += returning_.add(start, done);
    (reads ? counts.read_latency_time : counts.write_latency_time) += packet.latencies;
    if (packet.failures) count_requests(chip, packet, packet.failures);
    return done;
  }

  CuCounts counts;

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

  INLINE void count_instruction(const MemoryInstruction& sent, Time stall, Time conflicts) {
    const u8 flags = sent.request.flags;
    counts.lookups += sent.request.lookups;
    if (sent.kind == RecordKind::LOAD) {
      (flags & IS_BUFFER ? counts.buffer_loads : counts.flat_loads) += 1;
      counts.coalesced_loads += (flags & IS_COALESCED) != 0;
      counts.load_stall_time += stall;
      counts.load_conflict_time += conflicts;
    } else if (sent.kind == RecordKind::STORE) {
      (flags & IS_BUFFER ? counts.buffer_stores : counts.flat_stores) += 1;
      counts.coalesced_stores += (flags & IS_COALESCED) != 0;
      counts.store_stall_time += stall;
      counts.store_conflict_time += conflicts;
    } else {
      (flags & IS_BUFFER ? counts.buffer_atomics : counts.flat_atomics) += 1;
      counts.returning_atomics += (flags & IS_GLC) != 0;
      counts.store_stall_time += stall;
      counts.atomic_conflict_time += conflicts;
    }
  }

  INLINE void count_requests(Chip& chip, const Packet& packet, u32 requests) {
    const bool loads = packet.kind == RecordKind::LOAD, stores = packet.kind == RecordKind::STORE;
    (loads ? counts.l2_reads : stores ? counts.l2_writes : counts.l2_atomics) += requests;
    if (!loads && !stores && packet.flags & IS_GLC) counts.l2_returning_atomics += requests;
    if (packet.flags & IS_UNCACHED)
      (loads ? counts.uncached_reads : stores ? counts.uncached_writes : counts.uncached_atomics) += requests;
    if (is_non_coherent(packet.flags))
      (loads ? counts.non_coherent_reads : stores ? counts.non_coherent_writes : counts.non_coherent_atomics) +=
          requests;
    chip.profile_of(packet.step).l2_requests += requests;
  }

  INLINE void count_buffer_time(const MemoryInstruction& sent, Time duration) {
    counts.buffer_time += duration;
    if (!(sent.request.flags & IS_COALESCED)) return;
    if (sent.kind == RecordKind::LOAD) counts.coalesced_buffer_load_time += duration;
    if (sent.kind == RecordKind::STORE) counts.coalesced_buffer_store_time += duration;
  }

  Time free_;
  Coverage busy_, returning_;
  u32 queued_, unanswered_;
  Queue<MemoryInstruction, 128> queue_;
  LineQueue lines_;
};
