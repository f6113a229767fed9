// A compute unit's path to memory: a queue of instructions, the address unit, the vector L1, and the misses.
//
// Instructions leave the queue in order, at the address unit's pace, for as long as too many lines are not
// outstanding. Loads return in order too, so a hit waits behind an earlier miss.
#pragma once

#include "l2.h"
#include "small_caches.h"

// A first-in first-out queue that starts again at the front when it empties, so that it stays in the host's cache.
template <class Item, u32 CAPACITY>
class Queue {
 public:
  void clear() { first_ = end_ = 0; }
  bool empty() const { return first_ == end_; }
  u32 size() const { return end_ - first_; }
  bool full() const { return size() == CAPACITY; }
  Item& at(u32 n) { return items_[(first_ + n) % CAPACITY]; }
  Item& front() { return items_[first_ % CAPACITY]; }
  void push(Item item) { items_[end_++ % CAPACITY] = item; }
  Item pop() {
    Item item = items_[first_++ % CAPACITY];
    if (empty()) clear();
    return item;
  }

 private:
  u32 first_, end_;
  Item items_[CAPACITY];
};

struct MemoryInstruction {
  Time time;
  u32 wave;
  u32 step : 24;
  RecordKind kind : 8;
  MemoryRequest request;
  u32 weight;  // The room that it takes in the queue, in 64-byte lines.
};

struct PipelineTimes {
  Time coalesced, depth, l1_hit, tlb_miss;
  u32 queued_lines, outstanding_lines;

  void reset() {
    coalesced = ticks(setup.coalesced_cycles), l1_hit = ticks(setup.l1_hit_cycles),
    tlb_miss = ticks(setup.tlb_miss_cycles);
    depth = ticks(setup.address_unit_cycles);
    queued_lines = setup.queued_lines, outstanding_lines = max<u32>(setup.outstanding_lines, 1);
  }
};

class MemoryPipeline {
 public:
  static inline PipelineTimes times;

  void reset(CuCounts* counts, SmallCache::Set* l1_sets) {
    counts_ = counts;
    l1_.reset(l1_sets, SmallCache::sets_for(setup.l1_bytes));
    tlb_.reset();
    queue_.clear(), lines_.clear(), in_flight_.clear();
    queued_ = outstanding_ = 0;
    free_ = stalled_until_ = last_return_ = 0;
    busy_ = returning_ = {};
  }

  INLINE void prefetch() const {
    __builtin_prefetch(this);
    __builtin_prefetch(&queue_);
    __builtin_prefetch(&in_flight_);
    __builtin_prefetch(&lines_);
  }

  bool idle() const { return queue_.empty(); }
  bool has_room() const {
    return idle() || (queued_ < times.queued_lines && !queue_.full() && lines_.size() <= LINE_CAPACITY - MOST_LINES);
  }

  INLINE void accept(Record* record, u32 wave, Time time) {
    u32 weight = 0;
    for (u32 n = 0; n < record->memory.lines; n++) {
      Line line = record->lines()[n];
      lines_.push(line);
      weight += population(line.halves());
    }
    weight = max(weight, LEAST_WEIGHT);
    queue_.push({time, wave, record->step, record->kind, record->memory, weight});
    queued_ += weight;
  }

  void invalidate() {
    l1_.clear();
    counts_->invalidations += 1;
  }

  // When the first instruction of the queue can start.
  INLINE Time next_start() {
    Time start = max(max(free_, stalled_until_), queue_.front().time);
    while (!in_flight_.empty() &&
           (in_flight_.front().done <= start || outstanding_ >= times.outstanding_lines || in_flight_.full())) {
      Flight flight = in_flight_.pop();
      stalled_until_ = start = max(start, flight.done);
      outstanding_ -= flight.lines;
    }
    return start;
  }

  u32 next_wave() { return queue_.front().wave; }

  // Executes it. Returns it with the time at which it is complete.
  INLINE MemoryInstruction send(Time start, L2& l2) {
    MemoryInstruction sent = queue_.pop();
    queued_ -= sent.weight;
    const u8 flags = sent.request.flags;
    Time least = flags & IS_COALESCED ? times.coalesced : LANES / 4 * CYCLE,
         duration = max(least, sent.request.cycles * CYCLE);
    Time stall = start - max(free_, sent.time);
    free_ = start + duration;

    // The L1 goes first, for all lines, while the host fetches the sets that the L2 will need.
    u8 wanted[MOST_LINES];
    for (u32 n = 0; n < sent.request.lines; n++) {
      Line line = lines_.at(n);
      l2.prefetch(line.number);
      wanted[n] = sent.kind == RecordKind::LOAD ? missing_halves(line, flags) : line.halves();
    }
    Time time = free_, done = time, latencies = 0;
    u32 requests = 0, page = ~0u;
    for (u32 n = 0; n < sent.request.lines; n++) {
      Line line = lines_.pop();
      if (u32 its_page = line.number / (PAGE / LINE_BYTES);
          its_page != page && !(flags & IS_UNCACHED) && !tlb_.touch(page = its_page)) {
        time = free_ + times.tlb_miss;
        counts_->translation_misses += 1;
      }
      u32 halves = wanted[n];
      if (!halves) continue;
      u32 count = population(halves) * line.passes;
      Time back = sent.kind == RecordKind::LOAD    ? l2.read(line.number, halves, flags, free_, sent.step)
                  : sent.kind == RecordKind::STORE ? l2.write(line, flags, free_, sent.step)
                                                   : l2.atomic(line, flags, free_, sent.step);
      requests += count;
      latencies += count * (back - free_);
      done = max(done, back + time - free_);
    }
    if (requests) in_flight_.push({done, min(requests, sent.weight)}), outstanding_ += min(requests, sent.weight);
    if (sent.kind == RecordKind::LOAD)
      last_return_ = done = max(max(done, time) + times.l1_hit, last_return_ + duration);

    counts_->busy_time += busy_.add(free_ - duration - stall, free_ + times.depth);
    counts_->work_time += duration;
    counts_->latency_time += done - start;
    counts_->return_time += returning_.add(start, done);
    count(sent, requests, latencies, stall, duration - least);
    sent.time = done;
    for (u32 n = 0; !idle() && n < queue_.front().request.lines; n++) l2.prefetch(lines_.at(n).number);
    return sent;
  }

 private:
  static constexpr u32 LINE_CAPACITY = 512, LEAST_WEIGHT = 4;

  struct Flight {
    Time done;
    u32 lines;
  };

  INLINE u32 missing_halves(Line line, u8 flags) {
    if (flags & (IS_GLC | IS_UNCACHED)) return line.halves();
    u32 missing = 0;
    if (line.sectors & 3) missing |= !l1_.touch(2 * line.number);
    if (line.sectors & 12) missing |= !l1_.touch(2 * line.number + 1) << 1;
    return missing;
  }

  INLINE void count(const MemoryInstruction& sent, u32 requests, Time latencies, Time stall, Time conflicts) {
    CuCounts& counts = *counts_;
    const u8 flags = sent.request.flags;
    const u32 uncached = flags & IS_UNCACHED ? requests : 0;
    counts.lookups += sent.request.lookups;
    if (sent.kind == RecordKind::LOAD) {
      (flags & IS_BUFFER ? counts.buffer_loads : counts.flat_loads) += 1;
      counts.coalesced_loads += (flags & IS_COALESCED) != 0;
      counts.l2_reads += requests, counts.uncached_reads += uncached, counts.read_latency_time += latencies;
      counts.load_stall_time += stall, counts.load_conflict_time += conflicts;
    } else if (sent.kind == RecordKind::STORE) {
      (flags & IS_BUFFER ? counts.buffer_stores : counts.flat_stores) += 1;
      counts.coalesced_stores += (flags & IS_COALESCED) != 0;
      counts.l2_writes += requests, counts.uncached_writes += uncached, counts.write_latency_time += latencies;
      counts.store_stall_time += stall, counts.store_conflict_time += conflicts;
    } else {
      (flags & IS_BUFFER ? counts.buffer_atomics : counts.flat_atomics) += 1;
      counts.returning_atomics += (flags & IS_GLC) != 0;
      counts.l2_atomics += requests, counts.uncached_atomics += uncached;
      counts.l2_returning_atomics += flags & IS_GLC ? requests : 0;
      (flags & IS_GLC ? counts.read_latency_time : counts.write_latency_time) += latencies;
      counts.store_stall_time += stall, counts.atomic_conflict_time += conflicts;
    }
    StepProfile& profile = profile_of(sent.step);
    profile.l1_lookups += sent.request.lookups;
    profile.l2_requests += requests;
  }

  CuCounts* counts_;
  Time free_, stalled_until_, last_return_;
  Coverage busy_, returning_;
  u32 queued_, outstanding_;
  SmallCache l1_;
  Tlb tlb_;
  Queue<MemoryInstruction, 128> queue_;
  Queue<Flight, 128> in_flight_;
  Queue<Line, LINE_CAPACITY> lines_;
};
