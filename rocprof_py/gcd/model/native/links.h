// The Infinity Fabric links to the host and to the node's other GCDs.
#pragma once

#include "chip.h"

// Each direction carries one 32-byte sector at a time.
class Link {
 public:
  Link() = default;
  Link(Time sector, Time latency, LinkBusy* busy) : sector_(sector), latency_(latency), busy_(busy) {}

  Time latency() const { return latency_; }
  Time sent_all() const { return outward_.free; }

  // When the data is back.
  Time read(u32 sectors, Time time) {
    busy_->inward += sectors * sector_;
    return inward_.serve(time, sectors * sector_) + latency_;
  }

  // When the data has left.
  Time write(u32 sectors, Time time) {
    busy_->outward += sectors * sector_;
    return outward_.serve(time, sectors * sector_);
  }

 private:
  Resource inward_, outward_;
  Time sector_ = 0, latency_ = 0;
  LinkBusy* busy_ = nullptr;
};

class Links {
 public:
  explicit Links(Chip& chip) : chip_(chip) {}

  void begin() {
    host_ = Link(chip_.time_to_move(32, chip_.host_gb_per_s), ticks(chip_.host_cycles), &chip_.busy.host);
    Time one_link = chip_.time_to_move(32, chip_.peer_link_gb_per_s);
    for (u32 peer = 0; peer < chip_.node_gcds; peer++)
      peers_[peer] = Link(one_link / chip_.peer_links[peer], ticks(chip_.peer_cycles), chip_.busy.peers + peer);
  }

  // The link that leads to a line, or null if it is in this device's memory.
  INLINE Link* route(u64 line, u8 flags) {
    if (!(flags & (IS_ON_HOST | IS_ON_PEER))) return nullptr;
    u64 offset = line << LINE_BITS;
    if (flags & IS_ON_HOST || offset >= chip_.dispatch.arena_size) return &host_;
    return &peers_[u8(chip_.dispatch.table_entry(offset) >> DEVICE_SHIFT) % chip_.node_gcds];
  }

  bool leads_to_host(const Link* link) const { return link == &host_; }

  Time sent_all() const {
    Time end = host_.sent_all();
    for (u32 peer = 0; peer < chip_.node_gcds; peer++) end = max(end, peers_[peer].sent_all());
    return end;
  }

 private:
  Chip& chip_;
  Link host_, peers_[MOST_GCDS];
};
