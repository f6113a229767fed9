// The device's memory: as many channels of HBM as the L2s have in all.
//
// A channel has one bus, and banks that each keep one row open. It gathers writes and sends them in batches, for
// which reads have to wait.
#pragma once

#include "../../engine/native/storage.h"
#include "chip.h"

class Hbm {
 public:
  explicit Hbm(Chip& chip) : chip_(chip) {}

  void carve(Storage& storage) { channels_ = storage.take<Channel>(chip_.all_channels()); }

  void begin() {
    memset(static_cast<void*>(channels_), 0, chip_.all_channels() * sizeof(Channel));
    burst_ = chip_.time_to_move(64.0 * chip_.all_channels(), chip_.memory_gb_per_s * chip_.hbm_efficiency_share);
    bank_cycle_ = ticks(chip_.hbm_bank_cycles);
    opening_ = min(2 * bank_cycle_ / 3, ticks(chip_.hbm_cycles));
    latency_ = ticks(chip_.hbm_cycles) - opening_;
    batch_ = ticks(chip_.hbm_write_batch_cycles);
    turnaround_ = ticks(chip_.hbm_turnaround_cycles);
    atomic_ = ticks(chip_.memory_atomic_cycles);
    row_shift_ = 31 - __builtin_clz(chip_.all_channels() * ROW_LINES);
  }

  Time burst() const { return burst_; }
  Time latency() const { return latency_; }  // In an open row.

  // Which channel serves a line that an L2 keeps in its `l2_channel`. Every 4 KiB lie in the next stack.
  INLINE u32 channel_of(u64 line, u32 l2_channel) const {
    if (chip_.dies == 1) return l2_channel;
    u32 page = (line & ones(31)) >> 5;
    return (page + (mix(page >> 5) >> 8)) % chip_.dies * chip_.l2_channels + l2_channel;
  }

  // When so many bursts of 64 bytes are back.
  INLINE Time read(u32 index, u64 line, u32 bursts, Time time) {
    Channel& channel = channels_[index];
    chip_.busy.hbm += bursts * burst_;
    channel.has_read = true;
    return max(channel.bus.serve(time, bursts * burst_), open_row(channel, line, time)) + latency_;
  }

  // When the channel's queue of writes has taken them.
  INLINE Time accept_writes(u32 channel, u32 bursts, Time time) {
    return channels_[channel].writes.serve(time, bursts * burst_);
  }

  // About when they are done.
  INLINE Time write(u32 index, u64 line, u32 bursts, Time time) {
    Channel& channel = channels_[index];
    chip_.busy.hbm += bursts * burst_;
    open_row(channel, line, time);
    channel.gathered += bursts * burst_;
    if (channel.gathered >= batch_) {
      channel.bus.serve(time, channel.gathered + turnaround_ * channel.has_read);
      channel.gathered = channel.has_read = 0;
    }
    return max(channel.bus.free, time) + latency_;
  }

  // When so many atomics on a line have been done here, one after another.
  INLINE Time atomic(u32 channel, u64 line, u32 count, Time time) {
    chip_.busy.memory_atomics += count * atomic_;
    return channels_[channel].atomics[line % ATOMIC_UNITS].serve(time, count * atomic_);
  }

  // When the channel is idle, after so many more bursts. What does not fit in earlier `idle` time starts at `time`.
  Time drain(u32 index, u64 bursts, Time time, Time idle) {
    const Channel& channel = channels_[index];
    chip_.busy.hbm += bursts * burst_;
    return max(channel.bus.free, time) + max<Time>(channel.gathered + Time(bursts) * burst_ - idle, 0);
  }

 private:
  // Of both halves of a channel, which take 1 KiB of a row each.
  static constexpr u32 BANKS = 32, ROW_LINES = 2048 / LINE_BYTES, ROW_BITS = 20;

  struct Bank {
    u64 row : ROW_BITS;  // Never zero, unless none is open.
    u64 opened : 64 - ROW_BITS;
  };

  struct Channel {
    Resource bus, writes, atomics[ATOMIC_UNITS];
    Time gathered;
    bool has_read;  // Since its last batch of writes.
    Bank banks[BANKS];
  };

  // When the line's row is open.
  INLINE Time open_row(Channel& channel, u64 line, Time time) {
    const u32 row = (line >> row_shift_ & ones(ROW_BITS - 1)) + 1;
    Bank& bank = channel.banks[mix(row) % BANKS];
    const u64 reopened = max<Time>(time + opening_, bank.opened + bank_cycle_);
    bank = {row, __builtin_unpredictable(bank.row == row) ? bank.opened : reopened};
    return bank.opened;
  }

  Chip& chip_;
  Channel* channels_ = nullptr;
  Time burst_ = 0, latency_ = 0, opening_ = 0, bank_cycle_ = 0, batch_ = 0, turnaround_ = 0, atomic_ = 0;
  u32 row_shift_ = 0;
};
