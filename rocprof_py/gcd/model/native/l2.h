// A die's L2 (TCC): 16 ways of 128-byte lines that are filled in halves, or of 64-byte lines, least recently used
// first out.
//
// A store allocates without fetching. A dirty line is written back, and kept, when it has aged beyond the
// `l2_clean_ways` youngest. What is still dirty at the end takes time to leave, and is counted only where the memory
// keeps the dies coherent: there the dispatch has to write it back, and atomics are done in memory.
// It starts empty. When it is warm, a line that it allocates may turn out to have been there all along.
#pragma once

#include "fabric.h"
#include "l2_contents.h"

class L2 {
 public:
  using Place = L2Geometry::Place;

  // Returns false if the host has no memory for it.
  COLD bool begin(Chip& chip, MemorySide& memory, u32 die) {
    chip_ = &chip;
    contests_ = &memory.contests;
    counts_ = &chip.counts_of_channel(die * chip.l2_channels);
    geometry_ = L2Geometry::of(chip);
    // The sets come first, and so stay where they are. In new storage their epoch is zero.
    bool has_memory = storage_.lay_out([&] {
      sets_ = storage_.take<Set>(geometry_.sets());
      channels_ = storage_.take<Channel>(geometry_.channels);
      fabric_.carve(chip, storage_);
      writers_ = storage_.take<u32>(chip.profile ? geometry_.sets() * L2_WAYS : 0);
      used_sets_ = storage_.take<u32>(geometry_.sets());
      chip.questions = storage_.take<LoggedLine>(chip.inherited ? geometry_.sets() * L2_WAYS : 0);
      chip.kept = storage_.take<LoggedLine>(chip.inherited ? geometry_.sets() * L2_WAYS : 0);
    });
    if (!has_memory) return false;
    epoch_ += 1;
    fabric_.begin(chip, memory, die * chip.l2_channels);
    for (u32 channel = 0; channel < geometry_.channels; channel++) channels_[channel] = {};
    latency_ = ticks(chip.l2_hit_cycles);
    request_ = ticks(chip.l2_request_cycles);
    atomic_ = ticks(chip.l2_atomic_cycles);
    ack_ = ticks(chip.store_ack_cycles);
    ageing_shift_ = 4 * min<u32>(max<double>(L2_WAYS - chip.l2_clean_ways, 1), L2_WAYS - 1);
    prefetched_questions_ = chip.inherited ? geometry_.sets() * (L2_WAYS - 1) : 0;
    uncached_turn_ = used_set_count_ = 0;
    return true;
  }

  // Where a line belongs, if it may be cached. The host begins to fetch that.
  INLINE Place locate(u64 line) const {
    fabric_.prefetch(line);
    const Place place = geometry_.place_of(line << geometry_.is_narrow);
    const u8* set = reinterpret_cast<const u8*>(sets_ + place.set);
    for (u32 offset = 0; offset < sizeof(Set); offset += 64) __builtin_prefetch(set + offset);
    if (chip_->question_count < prefetched_questions_) L2Contents(chip_->inherited).prefetch(place.set);
    return place;
  }

  // When the given halves of a line have come back.
  INLINE Time read(u64 line, Place place, u32 halves, u8 flags, Time time, u32 step) {
    if (geometry_.is_narrow) return by_halves(RecordKind::LOAD, {.number = line}, halves, flags, time, step);
    return read_line(line, place, halves, flags, time, step);
  }

  // The reads of a line's two halves merge into one request, unless the L1 stalls between them. The second then hits.
  OUTLINE void read_again(u32 channel, u8 flags, Time time, u32 step) {
    if (geometry_.is_narrow) return;
    admit(channel, 1, flags, time, request_);
    counts_[channel].reads += 1;
    tally(counts_[channel], chip_->profile_of(step), 1, 0);
  }

  OUTLINE Time read_scalar(u64 line, Place place, u32 halves, u8 flags, Time time, u32 step) {
    // Those of other memory count as that memory's kind.
    if (!(flags & (IS_UNCACHED | IS_ON_HOST))) counts_[place.channel].scalar_reads += 1;
    return read(line, place, halves, flags, time, step);
  }

  // When the store is acknowledged. Each half is a request of its own.
  INLINE Time write(Line line, Place place, u8 flags, Time time, u32 step) {
    if (geometry_.is_narrow) return by_halves(RecordKind::STORE, line, line.halves(), flags, time, step);
    return write_line(line, place, flags, time, step);
  }

  // When the atomic is done. Lanes on one address take a pass each.
  INLINE Time atomic(Line line, Place place, u8 flags, Time time, u32 step) {
    if (geometry_.is_narrow) return by_halves(RecordKind::ATOMIC, line, line.halves(), flags, time, step);
    return atomic_line(line, place, flags, time, step);
  }

  // For a swap whose first attempt is back at `time`: when it has succeeded, and the requests of its failures.
  OUTLINE Contests::Turn contest(Line line, Place place, u8 flags, Time time, u32 step) {
    const bool is_beyond = flags & IS_UNCACHED || chip_->memory_keeps_coherence;
    const Time each = chip_->memory_keeps_coherence ? ticks(chip_->memory_atomic_cycles) : atomic_;
    const Time round_trip = ack_ + is_beyond * fabric_.latency();
    Contests::Turn turn = contests_->take_turn(line, time, round_trip, line.passes * each);
    const u32 requests = turn.failures * line.passes;
    ChannelCounts& counts = counts_[pick_channel(place, flags)];
    counts.atomics += requests;
    counts.uncached += flags & IS_UNCACHED ? requests : 0;
    counts.non_coherent += is_non_coherent(flags) ? requests : 0;
    tally(counts, chip_->profile_of(step), is_beyond ? 0 : requests, is_beyond ? requests : 0);
    if (is_beyond)
      fabric_.count_atomics(counts, requests, flags, (turn.time - time) * line.passes, chip_->profile_of(step));
    (chip_->memory_keeps_coherence ? chip_->busy.memory_atomics : chip_->busy.l2_atomics) += requests * each;
    return {turn.time, requests};
  }

  // After waves that ended at `time`: writes every dirty line back.
  void flush(Time time) {
    for (u32 n = 0; n < used_set_count_; n++) {
      const u32 channel = used_sets_[n] % geometry_.channels;
      for (u32 way = 0; way < L2_WAYS; way++) write_back({sets_ + used_sets_[n], way, true}, channel, time, true);
    }
  }

  // When the dirty lines have left too, after waves that ended at `time`. Counters show that a profiled dispatch's
  // all leave at its end. Nothing forces a warm L2 clean, so there they use the channel's idle time first.
  Time drain(Time time) {
    Time end = time;
    for (u32 index = 0; index < geometry_.channels; index++) {
      const Channel& channel = channels_[index];
      Time idle = chip_->inherited && channel.first_store
                      ? max<Time>(time - channel.first_store - (work_of(index) - channel.earlier_work), 0)
                      : 0;
      end = max(end, fabric_.drain(index, counts_[index].dirty_halves, time, idle));
    }
    return end;
  }

  // At the end of a warm dispatch: logs what it leaves for the next.
  OUTLINE void log_kept_lines() {
    auto* kept = static_cast<LoggedLine*>(chip_->kept);
    for (u32 n = 0; n < used_set_count_; n++) {
      const u32 index = used_sets_[n];
      const Set& set = sets_[index];
      // Streaming accesses share one way, whatever their number.
      if (set.lasting_lines + set.has_streamed > L2_WAYS) {
        kept[chip_->kept_count++] = {0, index, 0};
        continue;
      }
      for (u32 way = 0; way < L2_WAYS; way++) {
        State state = set.states[way];
        if (state.lasting && state.valid && !state.on_host &&
            !chip_->holds_arguments(wide(L2Geometry::line_of(set.tags[way]))))
          kept[chip_->kept_count++] = {set.tags[way], index, state.valid};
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
    Time first_store = 0, earlier_work = 0;  // The time of its first, and its `work_of` until then.
  };

  // Each half of a 128-byte line is a line of its own here, of which only the first half is used.
  OUTLINE Time by_halves(RecordKind kind, Line line, u32 halves, u8 flags, Time time, u32 step) {
    Time done = time;
    for (u32 half : Bits{halves}) {
      Line part = {u64(line.sectors >> 2 * half & 3), u64(line.whole >> half & 1), line.passes, line.swapped,
                   2 * u64(line.number) + half};
      const Place place = geometry_.place_of(part.number);
      done = max(done, kind == RecordKind::LOAD    ? read_line(part.number, place, 1, flags, time, step)
                       : kind == RecordKind::STORE ? write_line(part, place, flags, time, step)
                                                   : atomic_line(part, place, flags, time, step));
    }
    return done;
  }

  // In the fabric's unit of 128 bytes.
  INLINE u64 wide(u64 line) const { return line >> geometry_.is_narrow; }

  OUTLINE Time read_line(u64 line, Place place, u32 halves, u8 flags, Time time, u32 step) {
    StepProfile& profile = chip_->profile_of(step);
    u32 channel = pick_channel(place, flags);
    ChannelCounts& counts = counts_[channel];
    time = admit(channel, 1, flags, time, request_);
    counts.reads += 1;
    if (flags & IS_UNCACHED) {
      tally(counts, profile, 0, 1);
      counts.fabric_uncached_reads += population(halves);
      u64 stand_in = flags & IS_ON_PEER ? wide(line) : uncached_turn_;
      return fabric_.read(channel, stand_in, population(halves), flags, time, profile) + latency_;
    }
    Way way = touch(line, place, flags, time);
    u32 absent = halves & ~way.state().valid;
    tally(counts, profile, !absent, absent != 0);
    return fill(way, line, channel, absent, flags, time, profile) + latency_;
  }

  OUTLINE Time write_line(Line line, Place place, u8 flags, Time time, u32 step) {
    StepProfile& profile = chip_->profile_of(step);
    u32 channel = pick_channel(place, flags), requests = population(line.halves());
    ChannelCounts& counts = counts_[channel];
    // Less than a half takes the channel no longer than its tags do.
    time = admit(channel, requests, flags, time, line.whole ? request_ : min(request_, CYCLE));
    counts.writes += requests;
    if (flags & IS_UNCACHED) {
      tally(counts, profile, 0, requests);
      counts.fabric_uncached_sectors += population(line.sectors);
      fabric_.write(channel, wide(line.number), line.sectors, flags, time, profile);
    } else {
      Way way = touch(line.number, place, flags, time);
      tally(counts, profile, requests - !way.hit, !way.hit);
      way.state().valid |= line.whole;
      soil(way, channel, line.sectors, time, step);
      if (flags & IS_SLC) write_back(way, channel, time);
    }
    return max(time, fabric_.stalled_until(channel)) + ack_;
  }

  OUTLINE Time atomic_line(Line line, Place place, u8 flags, Time time, u32 step) {
    StepProfile& profile = chip_->profile_of(step);
    u32 channel = pick_channel(place, flags), requests = population(line.halves()) * line.passes;
    ChannelCounts& counts = counts_[channel];
    time = admit(channel, requests, flags, time, request_);
    counts.atomics += requests;
    if (flags & IS_UNCACHED || chip_->memory_keeps_coherence) {
      tally(counts, profile, 0, requests);
      line.number = wide(line.number);
      return fabric_.atomic(channel, line, flags, time, profile) + latency_;
    }
    Way way = touch(line.number, place, flags, time);
    u32 absent = line.halves() & ~way.state().valid;
    tally(counts, profile, requests - (absent != 0), absent != 0);
    Time present = fill(way, line.number, channel, absent, flags, time, profile);
    soil(way, channel, line.sectors, time, step);
    chip_->busy.l2_atomics += requests * atomic_;
    return max(channels_[channel].atomics.serve(time, requests * atomic_), present) + ack_;
  }

  // Memory that is not cached may be the host's own, whose addresses differ from run to run.
  INLINE u32 pick_channel(Place place, u8 flags) {
    return flags & IS_UNCACHED ? geometry_.wrap(++uncached_turn_) : place.channel;
  }

  // When the channel has taken the requests.
  INLINE Time admit(u32 channel, u32 requests, u8 flags, Time time, Time each) {
    ChannelCounts& counts = counts_[channel];
    if (flags & IS_UNCACHED) {
      counts.uncached += requests;
    } else if (flags & (IS_SLC | IS_ON_HOST)) {
      counts.streaming += flags & IS_SLC ? requests : 0;
      counts.non_coherent += is_non_coherent(flags) ? requests : 0;
    }
    Time admitted = channels_[channel].port.serve(time, requests * each);
    chip_->busy.l2 += requests * each;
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
  INLINE Way touch(u64 line, Place place, u8 flags, Time time) {
    const u32 channel = place.channel;
    Set& set = sets_[place.set];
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
      counts_[channel].evictions += set.tags[way.index] != 0;
      write_back(way, channel, time);
      set.tags[way.index] = tag;
      way.state() = {.on_host = (flags & IS_ON_HOST) != 0};
      set.arrivals[way.index] = time / ARRIVAL_STEP;
    }
    if (chip_->inherited && set.lasting_lines <= L2_WAYS) way.hit = note_warm_touch(way, flags);
    if (flags & IS_SLC) return way;
    set.order = (set.order & ~ones(shift + 4)) | (set.order & ones(shift)) << 4 | way.index;
    if (shift >= ageing_shift_) write_back({&set, u32(set.order >> ageing_shift_ & 15), true}, channel, time);
    return way;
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
    state.valid = L2Contents(chip_->inherited).halves_of(index, tag);
    static_cast<LoggedLine*>(chip_->questions)[chip_->question_count++] = {tag, index, state.valid};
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
      present = max(present, fabric_.read(channel, wide(line), population(absent), flags, time, profile));
      way.state().valid |= absent;
      arrival = present / ARRIVAL_STEP;
      latest = max(latest, present + ARRIVAL_STEP);
      counts_[channel].busy_time += channels_[channel].pending.add(time, present);
    }
    return present;
  }

  // For how long a channel and the HBM behind it have been at work.
  Time work_of(u32 channel) const {
    const ChannelCounts& counts = counts_[channel];
    return (counts.reads + counts.writes + counts.atomics) * request_ + fabric_.hbm_work_of(channel);
  }

  INLINE u32& writer_of(Way way) { return writers_[(way.set - sets_) * L2_WAYS + way.index]; }

  INLINE void soil(Way way, u32 channel, u32 sectors, Time time, u32 step) {
    if (!channels_[channel].first_store) {
      channels_[channel].first_store = time;
      channels_[channel].earlier_work = work_of(channel);
    }
    counts_[channel].dirty_halves += halves_in(way.state().dirty | sectors) - halves_in(way.state().dirty);
    way.state().dirty |= sectors;
    if (chip_->profile) writer_of(way) = step;
  }

  INLINE void write_back(Way way, u32 channel, Time time, bool is_closing = false) {
    if (way.state().dirty) write_back_dirty(way, channel, time, is_closing);
  }

  OUTLINE void write_back_dirty(Way way, u32 channel, Time time, bool is_closing) {
    State& state = way.state();
    StepProfile& profile = chip_->profile_of(chip_->profile ? writer_of(way) : 0);
    u64 line = wide(L2Geometry::line_of(way.set->tags[way.index]));
    const u32 lone = state.dirty ^ state.dirty >> 1, partial = ((lone & 1) | (lone >> 1 & 2)) & ~state.valid;
    fabric_.write(channel, line, state.dirty, state.on_host ? IS_ON_HOST : 0, time, profile, population(partial));
    counts_[channel].writebacks += 1;
    counts_[channel].closing_writebacks += is_closing;
    counts_[channel].dirty_halves -= halves_in(state.dirty);
    state.dirty = 0;
  }

  Chip* chip_ = nullptr;
  Contests* contests_ = nullptr;
  ChannelCounts* counts_ = nullptr;  // Those of its own channels.
  L2Geometry geometry_ = {};
  Set* sets_ = nullptr;
  Channel* channels_ = nullptr;
  u32* writers_ = nullptr;  // For hot spots: the step that last wrote each line.
  u32* used_sets_ = nullptr;
  u32 used_set_count_ = 0, epoch_ = 0, ageing_shift_ = 0, uncached_turn_ = 0;
  u32 prefetched_questions_ = 0;  // After so many, nearly every set has asked all that it will of a warm L2.
  Time latency_ = 0, request_ = 0, atomic_ = 0, ack_ = 0;
  Fabric fabric_;
  Storage storage_;
};
