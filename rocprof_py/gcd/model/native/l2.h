// The L2 (TCC): 16 ways of 128-byte lines that are filled in halves, least recently used first out.
//
// A store allocates without fetching. A dirty line is written back, and kept, when it has aged beyond the
// `l2_clean_ways` youngest; what is still dirty at the end takes time to leave but is not counted.
// It starts empty. When it is warm, a line that it allocates may turn out to have been there all along.
#pragma once

#include "fabric.h"
#include "l2_contents.h"

class L2 {
 public:
  explicit L2(Chip& chip) : chip_(chip), fabric_(chip) {}

  // Returns false if the host has no memory for it.
  bool begin() {
    geometry_ = {chip_.l2_channels, chip_.l2_sets_per_channel};
    // The sets come first, and so stay where they are. In new storage their epoch is zero.
    bool has_memory = storage_.lay_out([&] {
      sets_ = storage_.take<Set>(geometry_.sets());
      channels_ = storage_.take<Channel>(geometry_.channels);
      fabric_.carve(storage_);
      writers_ = storage_.take<u32>(chip_.profile ? geometry_.sets() * L2_WAYS : 0);
      used_sets_ = storage_.take<u32>(geometry_.sets());
      chip_.questions = storage_.take<LoggedLine>(chip_.inherited ? geometry_.sets() * L2_WAYS : 0);
      chip_.kept = storage_.take<LoggedLine>(chip_.inherited ? geometry_.sets() * L2_WAYS : 0);
    });
    if (!has_memory) return false;
    epoch_ += 1;
    fabric_.begin();
    for (u32 channel = 0; channel < geometry_.channels; channel++) channels_[channel] = {};
    latency_ = ticks(chip_.l2_hit_cycles);
    request_ = ticks(chip_.l2_request_cycles);
    atomic_ = ticks(chip_.l2_atomic_cycles);
    ack_ = ticks(chip_.store_ack_cycles);
    ageing_shift_ = 4 * min<u32>(max<double>(L2_WAYS - chip_.l2_clean_ways, 1), L2_WAYS - 1);
    unmerged_below_ = chip_.unmerged_read_share * 0xFFFFFFFFu;
    uncached_turn_ = used_set_count_ = 0;
    return true;
  }

  INLINE void prefetch(u64 line) const {
    const u8* set = reinterpret_cast<const u8*>(sets_ + geometry_.set_of(line, geometry_.channel_of(line)));
    for (u32 offset = 0; offset < sizeof(Set); offset += 64) __builtin_prefetch(set + offset);
  }

  // When the given halves of a line have come back.
  INLINE Time read(u64 line, u32 halves, u8 flags, Time time, u32 step) {
    StepProfile& profile = chip_.profile_of(step);
    u32 channel = pick_channel(line, flags);
    ChannelCounts& counts = chip_.counts_of_channel(channel);
    // The reads of a line's two halves merge into one request, except now and then when memory is saturated.
    // The second then counts as a hit.
    bool may_split = flags & IS_WIDE && halves == 3 && !(flags & IS_UNCACHED) && fabric_.is_backed_up(channel, time);
    u32 requests = 1 + (may_split && mix(line) < unmerged_below_);
    time = admit(channel, requests, flags, time);
    counts.reads += requests;
    if (flags & IS_UNCACHED) {
      tally(counts, profile, 0, 1);
      counts.fabric_uncached_reads += population(halves);
      u64 stand_in = flags & IS_ON_PEER ? line : uncached_turn_;
      return fabric_.read(channel, stand_in, population(halves), flags, time, profile) + latency_;
    }
    Way way = touch(line, channel, flags, time);
    u32 absent = halves & ~way.state().valid;
    tally(counts, profile, requests - (absent != 0), absent != 0);
    return fill(way, line, channel, absent, flags, time, profile) + latency_;
  }

  INLINE Time read_scalar(u64 line, u32 halves, u8 flags, Time time, u32 step) {
    Time done = read(line, halves, flags, time, step);
    u32 channel = flags & IS_UNCACHED ? geometry_.wrap(uncached_turn_) : geometry_.channel_of(line);
    chip_.counts_of_channel(channel).scalar_reads += 1;
    return done;
  }

  // When the store is acknowledged. Each half is a request of its own.
  INLINE Time write(Line line, u8 flags, Time time, u32 step) {
    StepProfile& profile = chip_.profile_of(step);
    u32 channel = pick_channel(line.number, flags), requests = population(line.halves());
    ChannelCounts& counts = chip_.counts_of_channel(channel);
    time = admit(channel, requests, flags, time);
    counts.writes += requests;
    if (flags & IS_UNCACHED) {
      tally(counts, profile, 0, requests);
      counts.fabric_uncached_sectors += population(line.sectors);
      fabric_.write(channel, line.number, line.sectors, flags, time, profile);
    } else {
      Way way = touch(line.number, channel, flags, time);
      tally(counts, profile, requests - !way.hit, !way.hit);
      way.state().valid |= line.whole;
      soil(way, channel, line.sectors, time, step);
      if (flags & IS_SLC) write_back(way, channel, time);
    }
    return max(time, fabric_.stalled_until(channel)) + ack_;
  }

  // When the atomic is done. Lanes on one address take a pass each.
  INLINE Time atomic(Line line, u8 flags, Time time, u32 step) {
    StepProfile& profile = chip_.profile_of(step);
    u32 channel = pick_channel(line.number, flags), requests = population(line.halves()) * line.passes;
    ChannelCounts& counts = chip_.counts_of_channel(channel);
    time = admit(channel, requests, flags, time);
    counts.atomics += requests;
    if (flags & IS_UNCACHED) return forward_atomic(line, channel, requests, flags, time, profile);
    Way way = touch(line.number, channel, flags, time);
    u32 absent = line.halves() & ~way.state().valid;
    tally(counts, profile, requests - (absent != 0), absent != 0);
    Time present = fill(way, line.number, channel, absent, flags, time, profile);
    soil(way, channel, line.sectors, time, step);
    chip_.busy.l2_atomics += requests * atomic_;
    Time served = max(channels_[channel].atomics.serve(time, requests * atomic_), present);
    return (line.swapped ? take_turn(line, served) : served) + ack_;
  }

  // When the dirty lines have left too, after waves that ended at `time`. Counters show that a profiled dispatch's
  // all leave at its end. Nothing forces a warm L2 clean, so there they use the channel's idle time first.
  Time drain(Time time) {
    Time end = time;
    for (u32 index = 0; index < geometry_.channels; index++) {
      const Channel& channel = channels_[index];
      Time idle = chip_.inherited && channel.first_store
                      ? max<Time>(time - channel.first_store - (work_of(index) - channel.earlier_work), 0)
                      : 0;
      end = max(end, fabric_.drain(index, channel.dirty_halves, time, idle));
    }
    return end;
  }

  // At the end of a warm dispatch: logs what it leaves for the next.
  void log_kept_lines() {
    auto* kept = static_cast<LoggedLine*>(chip_.kept);
    for (u32 n = 0; n < used_set_count_; n++) {
      const u32 index = used_sets_[n];
      const Set& set = sets_[index];
      // Streaming accesses share one way, whatever their number.
      if (set.lasting_lines + set.has_streamed > L2_WAYS) {
        kept[chip_.kept_count++] = {0, index, 0};
        continue;
      }
      for (u32 way = 0; way < L2_WAYS; way++) {
        State state = set.states[way];
        if (state.lasting && state.valid && !state.on_host && !holds_arguments(set.tags[way]))
          kept[chip_.kept_count++] = {set.tags[way], index, state.valid};
      }
    }
  }

 private:
  static constexpr u64 NIBBLES = 0x1111111111111111;

  struct State {
    u8 valid : 2;  // Halves.
    u8 dirty : 4;  // Sectors.
    u8 on_host : 1;
    u8 lasting : 1;  // An access that was not streaming has touched it. This is noted only in a warm L2.
  };

  struct alignas(64) Set {
    u32 tags[L2_WAYS];
    u64 order;                    // A nibble per way, the youngest lowest.
    u32 epoch;                    // The set is empty unless this is the present dispatch.
    u8 questions, lasting_lines;  // Each counts no further than it matters.
    bool has_streamed;
    State states[L2_WAYS];
    u16 arrivals[L2_WAYS];  // When a line that is on its way will be there, in units of ARRIVAL_STEP and modulo 2^16.
  };
  static constexpr Time ARRIVAL_STEP = 4 * CYCLE;

  struct Way {
    Set* set;
    u32 index;
    bool hit;
    State& state() const { return set->states[index]; }
  };

  struct Channel {
    Resource port, atomics;
    Coverage pending;
    Time latest_arrival = 0;
    u64 dirty_halves = 0;
    Time first_store = 0, earlier_work = 0;  // The time of its first, and its `work_of` until then.
  };

  struct Contest {
    u64 word, epoch;
    Time next_turn;
  };
  static constexpr u32 CONTESTS = 4096;

  // A swap that changes a word makes every other wave's copy stale, so the next one to succeed is at least a round
  // trip later. The engine runs a wave's loop without other waves between its steps, and so misses those failures.
  COLD Time take_turn(Line line, Time time) {
    u64 word = u64(line.number) << 6 | line.swapped;
    Contest& contest = contests_[mix(word) % CONTESTS];
    if (contest.word == word && contest.epoch == epoch_) time = max(time, contest.next_turn);
    contest = {word, epoch_, time + ack_};
    return time;
  }

  // Memory that is not cached may be the host's own, whose addresses differ from run to run.
  INLINE u32 pick_channel(u64 line, u8 flags) {
    return flags & IS_UNCACHED ? geometry_.wrap(++uncached_turn_) : geometry_.channel_of(line);
  }

  // When the channel has taken the requests.
  INLINE Time admit(u32 channel, u32 requests, u8 flags, Time time) {
    ChannelCounts& counts = chip_.counts_of_channel(channel);
    if (flags & IS_UNCACHED) counts.uncached += requests;
    else if (flags & IS_SLC) counts.streaming += requests;
    Time admitted = channels_[channel].port.serve(time, requests * request_);
    chip_.busy.l2 += requests * request_;
    counts.busy_time += channels_[channel].pending.add(time, admitted + latency_ / 2);
    return admitted;
  }

  static INLINE void tally(ChannelCounts& counts, StepProfile& profile, u32 hits, u32 misses) {
    counts.hits += hits;
    counts.misses += misses;
    profile.l2_hits += hits;
    profile.l2_misses += misses;
  }

  // Finds or allocates the line, and makes it the youngest. A streaming access leaves it as old as it was.
  INLINE Way touch(u64 line, u32 channel, u8 flags, Time time) {
    Set& set = sets_[geometry_.set_of(line, channel)];
    if (set.epoch != epoch_) {
      set = {.order = 0xFEDCBA9876543210, .epoch = epoch_};
      used_sets_[used_set_count_++] = &set - sets_;
    }
    u32 tag = L2Geometry::tag_of(line), matches = L2Geometry::ways_with(set.tags, tag);
    Way way = {&set, matches ? lowest(matches) : u32(set.order >> 60), matches != 0};
    u32 shift = 60;  // Of the way's nibble in the order.
    if (way.hit) {
      u64 differences = set.order ^ way.index * NIBBLES;
      shift = lowest((differences - NIBBLES) & ~differences & NIBBLES << 3) - 3;
    } else {
      chip_.counts_of_channel(channel).evictions += set.tags[way.index] != 0;
      write_back(way, channel, time);
      set.tags[way.index] = tag;
      way.state() = {.on_host = (flags & IS_ON_HOST) != 0};
      set.arrivals[way.index] = time / ARRIVAL_STEP;
    }
    if (chip_.inherited && set.lasting_lines <= L2_WAYS) way.hit = note_warm_touch(way, flags);
    if (flags & IS_SLC) return way;
    set.order = (set.order & ~ones(shift + 4)) | (set.order & ones(shift)) << 4 | way.index;
    if (shift >= ageing_shift_) write_back({&set, u32(set.order >> ageing_shift_ & 15), true}, channel, time);
    return way;
  }

  // The host writes a dispatch's packet and arguments afresh each time.
  bool holds_arguments(u32 tag) const {
    u64 first = (chip_.dispatch.queue - chip_.dispatch.arena_base) / LINE_BYTES;
    return L2Geometry::is_within(tag, first,
                                 round_up(chip_.dispatch.kernarg.end - chip_.dispatch.queue, LINE_BYTES) / LINE_BYTES);
  }

  // Returns whether the access is a hit. Once a set has allocated as many lines as it has ways, all that it inherited
  // is gone.
  OUTLINE bool note_warm_touch(Way way, u8 flags) {
    Set& set = *way.set;
    State& state = way.state();
    if (flags & IS_SLC) {
      set.has_streamed = true;
    } else if (!state.lasting) {
      state.lasting = true;
      set.lasting_lines += set.lasting_lines <= L2_WAYS;
    }
    if (way.hit || set.questions == L2_WAYS) return way.hit;
    set.questions += 1;
    u32 index = &set - sets_, tag = set.tags[way.index];
    state.valid = L2Contents(chip_.inherited).halves_of(index, tag);
    static_cast<LoggedLine*>(chip_.questions)[chip_.question_count++] = {tag, index, state.valid};
    return state.valid;
  }

  // When the line's data is there, fetching the absent halves.
  INLINE Time fill(Way way, u64 line, u32 channel, u32 absent, u8 flags, Time time, StepProfile& profile) {
    u16& arrival = way.set->arrivals[way.index];
    Time& latest = channels_[channel].latest_arrival;
    // An arrival so old that it has wrapped round lies beyond the channel's latest, or within a few of its requests.
    Time pending = time + u16(arrival - time / ARRIVAL_STEP) * ARRIVAL_STEP;
    Time present = pending <= latest ? pending : time;
    if (absent) {
      present = max(present, fabric_.read(channel, line, population(absent), flags, time, profile));
      way.state().valid |= absent;
      arrival = present / ARRIVAL_STEP;
      latest = max(latest, present + ARRIVAL_STEP);
      chip_.counts_of_channel(channel).busy_time += channels_[channel].pending.add(time, present);
    }
    return present;
  }

  // For how long a channel and the HBM behind it have been at work.
  Time work_of(u32 channel) const {
    const ChannelCounts& counts = chip_.counts_of_channel(channel);
    return (counts.reads + counts.writes + counts.atomics) * request_ + fabric_.hbm_work_of(channel);
  }

  INLINE u32& writer_of(Way way) { return writers_[(way.set - sets_) * L2_WAYS + way.index]; }

  INLINE void soil(Way way, u32 channel, u32 sectors, Time time, u32 step) {
    if (!channels_[channel].first_store) {
      channels_[channel].first_store = time;
      channels_[channel].earlier_work = work_of(channel);
    }
    channels_[channel].dirty_halves += halves_in(way.state().dirty | sectors) - halves_in(way.state().dirty);
    way.state().dirty |= sectors;
    if (chip_.profile) writer_of(way) = step;
  }

  INLINE void write_back(Way way, u32 channel, Time time) {
    State& state = way.state();
    if (!state.dirty) return;
    StepProfile& profile = chip_.profile_of(chip_.profile ? writer_of(way) : 0);
    fabric_.write(channel, 0, state.dirty, state.on_host ? IS_ON_HOST : 0, time, profile);
    chip_.counts_of_channel(channel).writebacks += 1;
    channels_[channel].dirty_halves -= halves_in(state.dirty);
    state.dirty = 0;
  }

  // An atomic on memory that the L2 may not hold goes on in requests of 32 bytes.
  COLD Time forward_atomic(Line line, u32 channel, u32 requests, u8 flags, Time time, StepProfile& profile) {
    ChannelCounts& counts = chip_.counts_of_channel(channel);
    tally(counts, profile, 0, requests);
    for (u32 pass = 0; pass < line.passes; pass++)
      for (u32 sector : Bits{line.sectors}) fabric_.write(channel, line.number, 1 << sector, flags, time, profile);
    Time done = max(time, fabric_.stalled_until(channel)) + fabric_.round_trip(line.number, flags);
    u32 sent = population(line.sectors) * line.passes;
    counts.fabric_atomics += sent;
    counts.fabric_uncached_sectors += sent;
    counts.fabric_atomic_time += sent * (done - time);
    return done + latency_;
  }

  Chip& chip_;
  L2Geometry geometry_ = {};
  Set* sets_ = nullptr;
  Channel* channels_ = nullptr;
  u32* writers_ = nullptr;  // For hot spots: the step that last wrote each line.
  u32* used_sets_ = nullptr;
  u32 used_set_count_ = 0, epoch_ = 0, ageing_shift_ = 0, unmerged_below_ = 0, uncached_turn_ = 0;
  Time latency_ = 0, request_ = 0, atomic_ = 0, ack_ = 0;
  Fabric fabric_;
  Storage storage_;
  Contest contests_[CONTESTS] = {};
};
