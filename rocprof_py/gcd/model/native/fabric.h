// An L2's ports to the data fabric (EA), one for each channel. They send each request on to memory or over a link.
//
// Where dies share a memory, a port has a pace of its own, for reads and writes together.
#pragma once

#include "memory_side.h"

// The 64-byte halves of a line in which any of the given 32-byte sectors lie.
INLINE u32 halves_in(u32 sectors) { return population((sectors | sectors >> 1) & 5); }

class Fabric {
 public:
  void carve(const Chip& chip, Storage& storage) { ports_ = storage.take<Port>(chip.l2_channels); }

  void begin(Chip& chip, MemorySide& memory, u32 first_channel) {
    chip_ = &chip;
    memory_ = &memory;
    first_channel_ = first_channel;
    counts_ = &chip.counts_of_channel(first_channel);
    for (u32 channel = 0; channel < chip.l2_channels; channel++) ports_[channel] = {};
    write_queue_ = ticks(chip.write_queue_cycles);
    read_half_ = ticks(chip.fabric_read_cycles);
    write_half_ = ticks(chip.fabric_write_cycles);
    cache_latency_ = ticks(chip.infinity_cache_cycles);
    has_cache_ = memory.infinity_cache.exists();
  }

  INLINE void prefetch(u64 line) const {
    if (has_cache_) memory_->infinity_cache.prefetch(line);
  }

  // When so many halves of a line are back.
  INLINE Time read(u32 channel, u64 line, u32 halves, u8 flags, Time time, StepProfile& profile) {
    ChannelCounts& counts = counts_[channel];
    const u32 is_whole = chip_->has_wide_lines() && halves == 2, requests = halves - is_whole;
    Time done;
    if (Link* link = memory_->links.route(line, flags)) {
      done = link->read(2 * halves, time);
      counts.fabric_remote_reads += requests;
      (memory_->links.leads_to_host(link) ? counts.host_read_stall_time : counts.peer_read_stall_time) +=
          ports_[channel].read_stalls.add(time, done - link->latency() - write_queue_);
    } else if (has_cache_) {
      done = read_through_cache(channel, line, halves, flags, time);
    } else {
      done = memory_->hbm.read(memory_->hbm.channel_of(line, channel), line, halves, time);
    }
    counts.fabric_reads += requests;
    counts.fabric_line_reads += is_whole;
    counts.fabric_read_time += requests * (done - time);
    profile.fabric_read_bytes += 64 * halves;
    return done;
  }

  // Sends the given sectors of a line: a request of 64 bytes for a pair, and of 32 for one alone. The memory
  // has to read a `partial` half first, for its check bits.
  OUTLINE void write(u32 channel, u64 line, u32 sectors, u8 flags, Time time, StepProfile& profile, u32 partial = 0) {
    u32 requests = halves_in(sectors);
    Time done, accepted = time;
    Link* link = memory_->links.route(line, flags);
    if (link) {
      accepted = link->write(population(sectors), time);
      done = accepted + link->latency();
      counts_[channel].fabric_remote_writes += requests;
    } else {
      done = time;
      if (has_cache_) {
        accepted = ports_[channel].writes.serve(time, requests * write_half_);
        done = pass(channel, requests * write_half_, time) + cache_latency_;
      }
      if (!has_cache_ || memory_->infinity_cache.reaches_memory(line, true)) {
        u32 behind = memory_->hbm.channel_of(line, channel);
        accepted = max(accepted, memory_->hbm.accept_writes(behind, requests + partial, time));
        if (partial) memory_->hbm.read(behind, line, partial, time);
        done = max(done, memory_->hbm.write(behind, line, requests, time));
      }
    }
    ChannelCounts& counts = counts_[channel];
    const Time stall = ports_[channel].stalls.add(time, accepted - write_queue_);
    counts.write_stall_time += stall;
    if (link)
      (memory_->links.leads_to_host(link) ? counts.host_write_stall_time : counts.peer_write_stall_time) += stall;
    counts.fabric_writes += requests;
    counts.fabric_whole_writes += population(sectors & sectors >> 1 & 5);
    counts.fabric_write_time += requests * (done - max(time, accepted - write_queue_));
    profile.fabric_write_bytes += 32 * population(sectors);
  }

  // When an atomic that the L2 may not do itself is back. It goes in requests of 32 bytes.
  COLD Time atomic(u32 channel, Line line, u8 flags, Time time, StepProfile& profile) {
    ChannelCounts& counts = counts_[channel];
    const u32 sent = population(line.sectors) * line.passes;
    Link* link = memory_->links.route(line.number, flags);
    const bool queues = link || !chip_->memory_keeps_coherence;
    if (queues)
      for (u32 pass = 0; pass < line.passes; pass++)
        for (u32 sector : Bits{line.sectors}) write(channel, line.number, 1 << sector, flags, time, profile);
    const Time done = queues ? max(time, stalled_until(channel)) + (link ? link->latency() : latency())
                             : atomic_in_memory(channel, line, time);
    count_atomics(counts, sent, flags, sent * (done - time), profile, queues);
    return done;
  }

  // `time` is added over them. They count as writes too, unless they have been counted as such.
  static void count_atomics(ChannelCounts& counts, u32 sent, u8 flags, Time time, StepProfile& profile,
                            bool are_written = false) {
    counts.fabric_atomics += sent;
    counts.fabric_uncached_sectors += flags & IS_UNCACHED ? sent : 0;
    counts.fabric_atomic_time += time;
    if (are_written) return;
    counts.fabric_writes += sent;
    counts.fabric_write_time += time;
    profile.fabric_write_bytes += 32 * sent;
  }

  // Of what is nearest beyond the port.
  Time latency() const { return has_cache_ ? cache_latency_ : memory_->hbm.latency(); }

  // Until when a channel cannot take a store, because its queue of writes is full.
  INLINE Time stalled_until(u32 channel) const { return ports_[channel].stalls.until; }

  Time hbm_work_of(u32 channel) const {
    const ChannelCounts& counts = counts_[channel];
    return memory_->hbm.burst() *
           (counts.fabric_reads - counts.fabric_remote_reads + counts.fabric_writes - counts.fabric_remote_writes);
  }

  // When everything has gone out, with so many more requests that are not counted. They had `idle` time before.
  Time drain(u32 channel, u64 requests, Time time, Time idle) {
    Time memory_idle = memory_->hbm.drain(first_channel_ + channel, requests, time, idle);
    return max(max(memory_idle, ports_[channel].both_ways.free), memory_->links.sent_all());
  }

 private:
  struct Port {
    Resource both_ways, writes;
    Coverage stalls, read_stalls;  // Reads for a link are taken to have as long a queue as writes.
  };

  INLINE Time pass(u32 channel, Time duration, Time time) {
    chip_->busy.fabric += duration;
    return ports_[channel].both_ways.serve(time, duration);
  }

  // The line of an uncached read only stands in for the real one.
  OUTLINE Time read_through_cache(u32 channel, u64 line, u32 halves, u8 flags, Time time) {
    Time passed = pass(channel, halves * read_half_, time);
    if (!(flags & IS_UNCACHED) && !memory_->infinity_cache.reaches_memory(line, false)) return passed + cache_latency_;
    Hbm& hbm = memory_->hbm;
    return max(passed + hbm.latency(), hbm.read(hbm.channel_of(line, channel), line, halves, time));
  }

  COLD Time atomic_in_memory(u32 channel, Line line, Time time) {
    Hbm& hbm = memory_->hbm;
    const u32 count = population(line.halves()) * line.passes, behind = hbm.channel_of(line.number, channel);
    Time served = max(pass(channel, count * write_half_, time), hbm.atomic(behind, line.number, count, time));
    if (!has_cache_ || memory_->infinity_cache.reaches_memory(line.number, true)) {
      hbm.write(behind, line.number, 2, time);
      served = max(served, hbm.read(behind, line.number, 2, time) - latency());
    }
    return served + latency();
  }

  Chip* chip_ = nullptr;
  MemorySide* memory_ = nullptr;
  ChannelCounts* counts_ = nullptr;  // Those of its own channels.
  Port* ports_ = nullptr;
  Time write_queue_ = 0, read_half_ = 0, write_half_ = 0, cache_latency_ = 0;
  u32 first_channel_ = 0;
  bool has_cache_ = false;
};
