// The L2's ports to the data fabric (EA), which send each request on to HBM or over a link.
#pragma once

#include "../../engine/native/storage.h"
#include "hbm.h"
#include "links.h"

// The 64-byte halves of a line in which any of the given 32-byte sectors lie.
INLINE u32 halves_in(u32 sectors) { return population((sectors | sectors >> 1) & 5); }

class Fabric {
 public:
  explicit Fabric(Chip& chip) : chip_(chip), hbm_(chip), links_(chip) {}

  void carve(Storage& storage) {
    hbm_channels_ = storage.take<Hbm::Channel>(chip_.l2_channels);
    stalls_ = storage.take<Coverage>(chip_.l2_channels);
  }

  void begin() {
    hbm_.begin(hbm_channels_);
    links_.begin();
    for (u32 channel = 0; channel < chip_.l2_channels; channel++) stalls_[channel] = {};
    write_queue_ = ticks(chip_.write_queue_cycles);
  }

  // When so many halves of a line are back.
  INLINE Time read(u32 channel, u64 line, u32 halves, u8 flags, Time time, StepProfile& profile) {
    ChannelCounts& counts = chip_.counts_of_channel(channel);
    Time done;
    if (Link* link = links_.route(line, flags)) {
      done = link->read(2 * halves, time);
      counts.fabric_remote_reads += halves;
    } else {
      done = hbm_.read(channel, line, halves, time);
    }
    counts.fabric_reads += halves;
    counts.fabric_read_time += halves * (done - time);
    profile.fabric_read_bytes += 64 * halves;
    return done;
  }

  // Sends the given sectors of a line: a request of 64 bytes for a pair, and of 32 for one alone.
  INLINE void write(u32 channel, u64 line, u32 sectors, u8 flags, Time time, StepProfile& profile) {
    ChannelCounts& counts = chip_.counts_of_channel(channel);
    u32 requests = halves_in(sectors);
    Time done, accepted;
    if (Link* link = links_.route(line, flags)) {
      accepted = link->write(population(sectors), time);
      done = accepted + link->latency();
      counts.fabric_remote_writes += requests;
    } else {
      accepted = hbm_.accept_writes(channel, requests, time);
      done = hbm_.write(channel, requests, time);
    }
    counts.write_stall_time += stalls_[channel].add(time, accepted - write_queue_);
    counts.fabric_writes += requests;
    counts.fabric_whole_writes += population(sectors & sectors >> 1 & 5);
    counts.fabric_write_time += requests * (done - time);
    profile.fabric_write_bytes += 32 * population(sectors);
  }

  // Until when a channel cannot take a store, because its queue of writes is full.
  INLINE Time stalled_until(u32 channel) const { return stalls_[channel].until; }

  INLINE bool is_backed_up(u32 channel, Time time) const { return hbm_.is_backed_up(channel, time); }

  INLINE Time round_trip(u64 line, u8 flags) {
    Link* link = links_.route(line, flags);
    return link ? link->latency() : hbm_.latency();
  }

  Time hbm_work_of(u32 channel) const {
    const ChannelCounts& counts = chip_.counts_of_channel(channel);
    return hbm_.burst() *
           (counts.fabric_reads - counts.fabric_remote_reads + counts.fabric_writes - counts.fabric_remote_writes);
  }

  // When everything has gone out, with so many more requests that are not counted. They had `idle` time before.
  Time drain(u32 channel, u64 requests, Time time, Time idle) {
    return max(hbm_.drain(channel, requests, time, idle), links_.sent_all());
  }

 private:
  Chip& chip_;
  Hbm hbm_;
  Hbm::Channel* hbm_channels_ = nullptr;
  Coverage* stalls_ = nullptr;  // By channel.
  Time write_queue_ = 0;
  Links links_;
};
