// What lies beyond the L2: a channel of HBM behind each of its channels, and the links to the host and to peers.
#pragma once

#include "../../engine/native/address_space.h"
#include "time.h"

INLINE ChannelCounts& counts_of_channel(u32 channel) { return static_cast<ChannelCounts*>(setup.channels)[channel]; }

class Fabric {
 public:
  void reset() {
    *this = Fabric();
    burst_ = ticks(cycles_to_move(64.0 * L2_CHANNELS, setup.memory_gb_per_s * setup.hbm_efficiency_share));
    latency_ = ticks(setup.hbm_cycles), jitter_ = ticks(setup.hbm_jitter_cycles), turn_ = ticks(setup.hbm_turn_cycles);
    write_queue_ = ticks(setup.write_queue_cycles);
    host_.sector = ticks(cycles_to_move(32, setup.host_gb_per_s)), host_.latency = ticks(setup.host_cycles);
    Time one_link = ticks(cycles_to_move(32, setup.peer_link_gb_per_s));
    for (u32 peer = 0; peer < NODE_GCDS; peer++) {
      peers_[peer].sector = one_link / (setup.peer_links >> 4 * peer & 15);
      peers_[peer].latency = ticks(setup.peer_cycles);
    }
  }

  // When so many 64-byte pieces of a line are back.
  INLINE Time read(u32 channel, u64 line, u32 pieces, u8 flags, Time time, StepProfile& profile) {
    ChannelCounts& counts = counts_of_channel(channel);
    Time done;
    if (Link* link = link_for(line, flags)) {
      done = link->inward.serve(time, 2 * pieces * link->sector) + link->latency;
      counts.fabric_remote_reads += pieces;
    } else {
      done = use_hbm(channel, false, pieces, time) + latency_ + jitter(line);
    }
    counts.fabric_reads += pieces;
    counts.fabric_read_time += pieces * (done - time);
    profile.fabric_read_bytes += 64 * pieces;
    return done;
  }

  // Sends the given 32-byte sectors of a line: a request of 64 bytes for a pair, and of 32 for one alone.
  INLINE void write(u32 channel, u64 line, u32 sectors, u8 flags, Time time, StepProfile& profile) {
    ChannelCounts& counts = counts_of_channel(channel);
    u32 requests = population((sectors | sectors >> 1) & 5), whole = population(sectors & sectors >> 1 & 5);
    Hbm& hbm = hbm_[channel];
    Time done, accepted;
    if (Link* link = link_for(line, flags)) {
      accepted = link->outward.serve(time, population(sectors) * link->sector);
      done = accepted + link->latency;
      counts.fabric_remote_writes += requests;
    } else {
      accepted = hbm.writes.serve(time, requests * burst_);
      done = use_hbm(channel, true, requests, time) + latency_;
    }
    counts.write_stall_time += hbm.stalls.add(time, accepted - write_queue_);
    counts.fabric_writes += requests;
    counts.fabric_whole_writes += whole;
    counts.fabric_write_time += requests * (done - time);
    profile.fabric_write_bytes += 32 * population(sectors);
  }

  // Until when a channel cannot take a store, because its queue of writes is full.
  INLINE Time stalled_until(u32 channel) const { return hbm_[channel].stalls.until; }

  INLINE bool is_backed_up(u32 channel, Time time) const { return hbm_[channel].bus.free > time + 8 * burst_; }

  INLINE Time round_trip(u64 line, u8 flags) {
    Link* link = link_for(line, flags);
    return link ? link->latency : latency_;
  }

  // When everything has gone out, with so many more requests that are not counted.
  Time drain(u32 channel, u64 requests, Time time) const {
    Time end = max(max(hbm_[channel].bus.free, time) + Time(requests) * burst_, host_.outward.free);
    for (const Link& peer : peers_) end = max(end, peer.outward.free);
    return end;
  }

 private:
  struct Hbm {
    Resource bus, writes;
    Coverage stalls;
    bool writing = false;
  };
  struct Link {
    Resource inward, outward;
    Time sector = 0, latency = 0;
  };

  INLINE Link* link_for(u64 line, u8 flags) {
    if (!(flags & (IS_ON_HOST | IS_ON_PEER))) return nullptr;
    u64 offset = line << LINE_BITS;
    if (flags & IS_ON_HOST || offset >= dispatch.arena_size) return &host_;
    return &peers_[u8(*table_entry(offset) >> DEVICE_SHIFT) % NODE_GCDS];
  }

  INLINE Time use_hbm(u32 channel, bool writing, u32 bursts, Time time) {
    Hbm& hbm = hbm_[channel];
    Time turn = hbm.writing != writing ? turn_ : 0;
    hbm.writing = writing;
    return hbm.bus.serve(time, turn + bursts * burst_);
  }

  // Banks, refreshes and distance: three reads in four are a little early, and the fourth is late by as much in all.
  INLINE Time jitter(u64 line) const {
    Time draw = (line * 0xD6E8FEB86659FD93ul >> 40) * 0x9E3779B1u >> 20 & 1023;
    return draw < 768 ? -jitter_ * draw / 768 : 3 * jitter_ * (draw - 768) / 256;
  }

  Hbm hbm_[L2_CHANNELS];
  Link host_, peers_[NODE_GCDS];
  Time burst_ = 0, latency_ = 0, jitter_ = 0, turn_ = 0, write_queue_ = 0;
};
