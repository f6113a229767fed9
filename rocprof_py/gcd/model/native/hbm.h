// The device's memory: as many channels of HBM as the L2s have in all.
#pragma once

#include "../../engine/native/storage.h"
#include "chip.h"

class Hbm {
 public:
  explicit Hbm(Chip& chip) : chip_(chip) {}

  void carve(Storage& storage) { channels_ = storage.take<Channel>(chip_.all_channels()); }

  void begin() {
    for (u32 channel = 0; channel < chip_.all_channels(); channel++) channels_[channel] = {};
    burst_ = chip_.time_to_move(64.0 * chip_.all_channels(), chip_.memory_gb_per_s * chip_.hbm_efficiency_share);
    latency_ = ticks(chip_.hbm_cycles);
    jitter_ = ticks(chip_.hbm_jitter_cycles);
    turn_ = ticks(chip_.hbm_turn_cycles);
    atomic_ = ticks(chip_.memory_atomic_cycles);
  }

  Time burst() const { return burst_; }
  Time latency() const { return latency_; }

  // Which channel serves a line that an L2 keeps in its `l2_channel`. Every 4 KiB lie in the next stack.
  INLINE u32 channel_of(u64 line, u32 l2_channel) const {
    if (chip_.dies == 1) return l2_channel;
    u32 page = (line & ones(31)) >> 5;
    return (page + (mix(page >> 5) >> 8)) % chip_.dies * chip_.l2_channels + l2_channel;
  }

  // When so many bursts of 64 bytes are back.
  INLINE Time read(u32 channel, u64 line, u32 bursts, Time time) {
    return use_bus(channel, false, bursts, time) + latency_ + jitter(line);
  }

  // When the channel's queue of writes has taken them.
  INLINE Time accept_writes(u32 channel, u32 bursts, Time time) {
    return channels_[channel].writes.serve(time, bursts * burst_);
  }

  // When they are done.
  INLINE Time write(u32 channel, u32 bursts, Time time) { return use_bus(channel, true, bursts, time) + latency_; }

  // When so many atomics on a line have been done here, one after another.
  INLINE Time atomic(u32 channel, u64 line, u32 count, Time time) {
    chip_.busy.memory_atomics += count * atomic_;
    return channels_[channel].atomics[line % ATOMIC_UNITS].serve(time, count * atomic_);
  }

  INLINE bool is_backed_up(u32 channel, Time time) const { return channels_[channel].bus.free > time + 8 * burst_; }

  // When the channel is idle, after so many more bursts. What does not fit in earlier `idle` time starts at `time`.
  Time drain(u32 channel, u64 bursts, Time time, Time idle) {
    chip_.busy.hbm += bursts * burst_;
    return max(channels_[channel].bus.free, time) + max<Time>(Time(bursts) * burst_ - idle, 0);
  }

 private:
  struct Channel {
    Resource bus, writes, atomics[ATOMIC_UNITS];
    bool writing = false;
  };

  INLINE Time use_bus(u32 index, bool writing, u32 bursts, Time time) {
    Channel& channel = channels_[index];
    Time turn = channel.writing != writing ? turn_ : 0;
    channel.writing = writing;
    chip_.busy.hbm += bursts * burst_;
    return channel.bus.serve(time, turn + bursts * burst_);
  }

  // Banks, refreshes and distance: three reads in four are a little early, and the fourth is late by as much in all.
  INLINE Time jitter(u64 line) const {
    Time draw = (line * 0xD6E8FEB86659FD93ul >> 40) * 0x9E3779B1u >> 20 & 1023;
    return draw < 768 ? -jitter_ * draw / 768 : 3 * jitter_ * (draw - 768) / 256;
  }

  Chip& chip_;
  Channel* channels_ = nullptr;
  Time burst_ = 0, latency_ = 0, jitter_ = 0, turn_ = 0, atomic_ = 0;
};
