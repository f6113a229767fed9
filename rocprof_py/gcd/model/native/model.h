// The event loop. A wave runs through its records until it has to wait; each unit is a time at which it is free.
#pragma once

#include "../../engine/native/engine.h"
#include "compute_unit.h"

class Model {
 public:
  COLD bool begin() {
    wave_count_ = dispatch.slots * dispatch.waves_per_group;
    u32 cus = dispatch.compute_units, *links;
    l1_set_count_ = SmallCache::sets_for(setup.l1_bytes),
    scalar_set_count_ = SmallCache::sets_for(setup.scalar_cache_bytes);
    place_capacity_ = (cus / dispatch.shader_engines + 1) * setup.groups_per_cu;
    bool has_memory = l2_.reset() && pool_.lay_out([&] {
      links = pool_.take<u32>(wave_count_ + cus + 1);
      groups_ = pool_.take<TimedGroup>(dispatch.slots);
      places_ = pool_.take<Place>(dispatch.shader_engines * place_capacity_);
      engines_ = pool_.take<ShaderEngine>(dispatch.shader_engines);
      scalar_caches_ = pool_.take<ScalarCache>(cus);
      sets_ = pool_.take<SmallCache::Set>(cus * (l1_set_count_ + scalar_set_count_));
      waves_ = pool_.take<TimedWave>(wave_count_);
      cus_ = pool_.take<ComputeUnit>(cus);
    });
    if (!has_memory) return false;
    streams_ = Engine::engine.group(0).streams;
    for (u32 cu = 0; cu < cus; cu++) cus_[cu].used = scalar_caches_[cu].used = false;
    for (u32 engine = 0; engine < dispatch.shader_engines; engine++) engines_[engine] = {};
    for (u32 place = 0; place < min<u64>(cus * setup.groups_per_cu, dispatch.modelled_groups); place++)
      offer_place(place % cus, 0);

    // The clock sags with the share of the chip that is at work.
    double load = min<double>(double(dispatch.group_count) / cus, 1);
    valu_quad_ = ticks(4 * (1 + (setup.valu_slowdown - 1) * load)),
    matrix_quad_ = ticks(4 * (1 + (setup.matrix_slowdown - 1) * load));
    launch_interval_ = ticks(max(setup.group_launch_cycles, setup.wave_launch_cycles * dispatch.waves_per_group));
    wave_start_ = ticks(setup.wave_start_cycles), barrier_ = ticks(setup.barrier_cycles),
    scalar_hit_ = ticks(setup.scalar_hit_cycles);
    lds_latency_ = ticks(setup.lds_cycles), lds_queue_ = ticks(setup.lds_queue_cycles),
    slice_ = max<u64>(setup.slice_instructions, 1);
    MemoryPipeline::times.reset();
    launched_ = dispatcher_free_ = end_ = next_age_ = 0;
    events_.reset(links);
    events_.schedule(dispatcher_event(), 0);
    dispatcher_scheduled_ = true;
    return true;
  }

  // Returns whether the modelled workgroups are all done.
  bool run(i64 deadline) {
    for (effort_ = 0; dispatch.groups_done < dispatch.modelled_groups;) {
      if (faulted() || message_sent) return false;
      if (setup.pause_after_groups && dispatch.groups_done >= setup.pause_after_groups) return false;
      if (effort_ > EVENTS_BETWEEN_CLOCKS && (effort_ = 0, real_nanoseconds() > deadline)) return false;
      run_events();
      setup.totals.time = end_;
    }
    setup.totals.time = l2_.drain(end_);
    return true;
  }

 private:
  static constexpr u64 EVENTS_BETWEEN_CLOCKS = 4096;
  // A wave may use its own compute unit's ALUs and LDS this far ahead of the event queue. The work is charged from
  // the present on, so it loses no throughput, only a little of its queueing.
  static constexpr Time LOOKAHEAD = 96 * CYCLE;

  struct Place {
    Time since;
    u32 cu;
  };

  u32 dispatcher_event() const { return wave_count_ + dispatch.compute_units; }

  // Thousands of waves do not fit the host's caches, so a batch's state is fetched, in two steps, before it runs.
  INLINE void run_events() {
    u32 events[Events::BATCH], count = events_.take(events);
    for (u32 n = 0; n < count && count > 1; n++) {
      if (events[n] < wave_count_) waves_[events[n]].prefetch(), __builtin_prefetch(streams_ + events[n]);
      else if (events[n] != dispatcher_event()) cus_[events[n] - wave_count_].pipeline.prefetch();
    }
    for (u32 n = 0; n < count && count > 1; n++) {
      if (events[n] >= wave_count_) continue;
      __builtin_prefetch(streams_[events[n]].read);
      __builtin_prefetch(streams_[events[n]].read + 64);
      cus_[waves_[events[n]].cu].prefetch();
    }
    for (u32 n = 0; n < count; n++) {
      if (events[n] < wave_count_) run_wave(events[n]);
      else if (events[n] == dispatcher_event()) launch_groups();
      else serve_pipeline(events[n] - wave_count_);
    }
    effort_ += count + 1;
  }

  OUTLINE void launch_groups() {
    dispatcher_scheduled_ = false;
    while (launched_ < dispatch.modelled_groups) {
      // Workgroups go to the shader engines in turn, so one that is full holds up the others.
      u32 index = u32(launched_ % dispatch.compute_units) % dispatch.shader_engines;
      ShaderEngine& engine = engines_[index];
      if (engine.first_place == engine.last_place) return;
      Place place = places_[index * place_capacity_ + engine.first_place % place_capacity_];
      Time time = max(dispatcher_free_, place.since);
      if (time >= events_.horizon()) return wake_dispatcher(time);
      u32 slot = Engine::engine.take_group();
      if (faulted()) return;
      setup.totals.launch_stall_time += time - dispatcher_free_;
      engine.first_place += 1, launched_ += 1, effort_ += 16;
      dispatcher_free_ = time + launch_interval_;
      launch(slot, place.cu, time);
    }
  }

  void offer_place(u32 cu, Time since) {
    u32 index = cu % dispatch.shader_engines;
    places_[index * place_capacity_ + engines_[index].last_place++ % place_capacity_] = {since, cu};
  }

  void wake_dispatcher(Time time) {
    if (!dispatcher_scheduled_) events_.schedule(dispatcher_event(), time);
    dispatcher_scheduled_ = true;
  }

  INLINE void launch(u32 slot, u32 cu_index, Time time) {
    ComputeUnit& cu = cus_[cu_index];
    if (!cu.used) {
      __builtin_memset(&cu, 0, __builtin_offsetof(ComputeUnit, waiters));
      cu.used = true;
      cu.pipeline.reset(static_cast<CuCounts*>(setup.cus) + cu_index,
                        sets_ + cu_index * (l1_set_count_ + scalar_set_count_));
    }
    const Group& group = Engine::engine.group(slot);
    groups_[slot] = {group.waves, 0, 0, 0};
    cu.residency.enter(time);
    engines_[cu_index % dispatch.shader_engines].residency.enter(time);
    for (u32 index = 0; index < group.waves; index++) {
      u32 simd = cu.next_simd % SIMDS_PER_CU;
      for (u32 other = 1; other < SIMDS_PER_CU; other++)
        if (u32 next = (cu.next_simd + other) % SIMDS_PER_CU;
            cu.simds[next].residency.waves < cu.simds[simd].residency.waves)
          simd = next;
      cu.next_simd = simd + 1;
      cu.simds[simd].residency.enter(time);
      u32 id = slot * dispatch.waves_per_group + index;
      TimedWave& wave = waves_[id];
      wave.born = wave.time = time + wave_start_;
      wave.slot = slot, wave.age = next_age_++, wave.awaited = 0, wave.cu = cu_index, wave.simd = simd;
      wave.at_barrier = wave.retires_group = false;
      wave.scalar.clear(), wave.vector.clear();
      events_.schedule(id, wave.time);
    }
  }

  OUTLINE void retire_group(const TimedWave& last) {
    ComputeUnit& cu = cus_[last.cu];
    Time end = groups_[last.slot].end;
    const TimedWave* first = waves_ + last.slot * dispatch.waves_per_group;
    for (const TimedWave* wave = first; wave < first + Engine::engine.group(last.slot).waves; wave++)
      setup.totals.simd_busy_time += cu.simds[wave->simd].residency.leave(end);
    static_cast<CuCounts*>(setup.cus)[last.cu].resident_time += cu.residency.leave(end);
    setup.totals.engine_busy_time += engines_[last.cu % dispatch.shader_engines].residency.leave(end);
    end_ = max(end_, end);
    offer_place(last.cu, end);
    Engine::engine.release_group(last.slot);
    wake_dispatcher(max(end, dispatcher_free_));
  }

  void run_wave(u32 id) {
    TimedWave& wave = waves_[id];
    if (wave.retires_group) return wave.time < events_.horizon() ? retire_group(wave) : events_.schedule(id, wave.time);
    ComputeUnit& cu = cus_[wave.cu];
    Stream& stream = streams_[id];
    while (has_record(id, wave, stream) && consume(id, wave, cu, stream)) {}
    if (stream.goes_on && stream.read - stream.buffer > stream.write - stream.read && !dispatch.ordered)
      Engine::engine.note_hunger(wave.slot);
  }

  INLINE bool has_record(u32 id, TimedWave& wave, Stream& stream) {
    if (stream.read != stream.write) return true;
    if (wave.time < events_.horizon()) {
      stream.clock = wave.time / CYCLE;
      Engine::engine.refill(wave.slot);
      effort_ += EVENTS_BETWEEN_CLOCKS / 8;
    }
    events_.schedule(id, wave.time);
    return false;
  }

  INLINE bool postpone(u32 id, const TimedWave& wave, Time lookahead = 0) {
    if (wave.time < events_.horizon() + lookahead) return false;
    events_.schedule(id, wave.time);
    return true;
  }

  // Takes the wave through its next record. Returns whether it can go on at once.
  INLINE bool consume(u32 id, TimedWave& wave, ComputeUnit& cu, Stream& stream) {
    Record* record = reinterpret_cast<Record*>(stream.read);
    while (record->work) {
      if (postpone(id, wave, LOOKAHEAD)) return false;
      issue_work(wave, cu, record);
    }
    switch (record->kind) {
      case RecordKind::WORK: break;
      case RecordKind::WAIT:
        if (!await_vector(wave, record->wait.vector)) return false;
        await(wave, wave.scalar, record->wait.scalar);
        idle_until(wave, wave.time + QUAD, record->step);
        break;
      case RecordKind::SCALAR:
        if (postpone(id, wave, LOOKAHEAD)) return false;
        access_scalar(wave, cu, record);
        stream.read += sizeof(Line);
        break;
      case RecordKind::LDS:
        if (postpone(id, wave, LOOKAHEAD)) return false;
        access_lds(wave, cu, record);
        break;
      case RecordKind::INVALIDATE_L1:
        if (postpone(id, wave)) return false;
        cu.pipeline.invalidate();
        wave.time += QUAD;
        profile_of(record->step).issue_time += QUAD;
        break;
      case RecordKind::BARRIER:
        stream.read += sizeof(Record);
        arrive_at_barrier(wave, record->step);
        return false;
      case RecordKind::END:
        if (await_vector(wave, 0)) end_wave(id, wave, record->step);
        return false;
      default: return !postpone(id, wave) && request_memory(id, wave, cu);
    }
    stream.read += sizeof(Record);
    return true;
  }

  // A wave issues one instruction a quad-cycle. Long stretches go in slices, so that the waves of a SIMD take turns.
  INLINE void issue_work(TimedWave& wave, ComputeUnit& cu, Record* record) {
    auto part = [&](u64 work, u64 unit) { return Time(work / unit & ones(WORK_BITS)); };
    u64 work = record->work;
    Time most =
        max(max(part(work, VALU_WORK), part(work, MATRIX_WORK)), max(part(work, SCALAR_WORK), part(work, IDLE_WORK)));
    if (most > slice_) {
      u64 slices = (most + slice_ - 1) / slice_, slice = 0;
      for (u64 unit = 1; unit; unit <<= WORK_BITS) slice += (part(work, unit) + slices - 1) / slices * unit;
      work = slice;
    }
    record->work -= work;
    Time valu = part(work, VALU_WORK) * valu_quad_, matrix = part(work, MATRIX_WORK) * matrix_quad_;
    Time scalars = part(work, SCALAR_WORK), idle = part(work, IDLE_WORK) * QUAD;
    Time start = min(wave.time, events_.horizon()), done = wave.time + valu + scalars * QUAD;
    Simd& simd = cu.simds[wave.simd];
    if (valu) done = max(done, simd.valu.serve(start, valu));
    if (scalars) done = max(done, cu.scalar.serve(start, scalars * CYCLE));
    // Other instructions run in the shadow of the matrix unit, and the wave goes on before the last product is out.
    if (matrix) done = max(done, simd.matrix.serve(start, matrix) - min(matrix, 8 * QUAD));
    done = max(done, wave.time + valu + scalars * QUAD + idle);
    setup.totals.wait_time += idle;
    profile_of(record->step).alu_time += done - wave.time;
    wave.time = done;
  }

  INLINE void idle_until(TimedWave& wave, Time time, u32 step) {
    if (time <= wave.time) return;
    setup.totals.wait_time += time - wave.time;
    profile_of(step).wait_time += time - wave.time;
    wave.time = time;
  }

  // Waits until at most `allowed` instructions are outstanding.
  template <class Counter>
  INLINE void await(TimedWave& wave, const Counter& counter, u32 allowed) {
    if (counter.issued <= allowed || counter.last <= wave.time) return;
    u32 nth = counter.issued - allowed;
    if (counter.known - nth < sizeof counter.entries / sizeof *counter.entries)
      idle_until(wave, counter.time_of(nth), counter.step_of(nth));
  }

  INLINE bool await_vector(TimedWave& wave, u32 allowed) {
    if (wave.vector.issued - wave.vector.known > allowed) {
      wave.awaited = wave.vector.issued - allowed;
      return false;
    }
    await(wave, wave.vector, allowed);
    return true;
  }

  INLINE void finish_issue(TimedWave& wave, Time time, u32 step) {
    profile_of(step).issue_time += time - wave.time;
    wave.time = time;
  }

  INLINE void access_scalar(TimedWave& wave, ComputeUnit& cu, Record* record) {
    u32 engines = dispatch.shader_engines, owner = wave.cu - (wave.cu / engines % 2) * engines;
    ScalarCache& cache = scalar_caches_[owner];
    if (!cache.used) {
      cache = {true, ~0ul, {}, 0, {}, 0};
      cache.lines.reset(sets_ + owner * (l1_set_count_ + scalar_set_count_) + l1_set_count_, scalar_set_count_);
      setup.totals.scalar_caches_used += 1;
    }
    Line line = record->lines()[0];
    u64 number = 2 * line.number + line.halves() / 2;
    Time time = max(wave.time, cu.scalar.serve(min(wave.time, events_.horizon()), CYCLE)), arrival = time;
    if (record->memory.flags & (IS_GLC | IS_UNCACHED) || !cache.holds(number)) {
      arrival = l2_.read_scalar(line.number, line.halves(), record->memory.flags, time, record->step);
      cache.misses[cache.miss_count++ % ScalarCache::MISSES_IN_FLIGHT] = {number, arrival};
      cache.all_arrived = max(cache.all_arrived, arrival);
      setup.totals.scalar_misses += 1;
    } else {
      for (u32 n = 0; n < ScalarCache::MISSES_IN_FLIGHT && time < cache.all_arrived; n++)
        if (cache.misses[n].line == number) arrival = max(arrival, cache.misses[n].arrival);
      (arrival > time ? setup.totals.scalar_duplicates : setup.totals.scalar_hits) += 1;
    }
    setup.totals.scalar_level_time += arrival + scalar_hit_ - wave.time;
    wave.scalar.issued += 1;
    wave.scalar.complete(arrival + scalar_hit_, record->step);
    finish_issue(wave, time + QUAD, record->step);
  }

  // Pairs of SIMDs share a port of 64 bytes a cycle, which carries addresses and data: two cycles a word in all.
  INLINE void access_lds(TimedWave& wave, ComputeUnit& cu, Record* record) {
    LdsRequest request = record->lds;
    u32 conflicts = request.bank_conflicts + request.address_conflicts, cycles = request.cycles + conflicts;
    Time duration = max<u32>(cycles, 2 * request.words) * CYCLE;
    Time served = max(cu.lds.serve(min(wave.time, events_.horizon()), duration), wave.time + duration);
    Time issued = max(wave.time, served - duration - lds_queue_);
    Totals& totals = setup.totals;
    totals.lds_cycles += cycles, totals.lds_bank_conflicts += request.bank_conflicts,
        totals.lds_address_conflicts += request.address_conflicts;
    totals.lds_issue_time += issued - wave.time;
    totals.lds_level_time += served + lds_latency_ - issued;
    StepProfile& profile = profile_of(record->step);
    profile.lds_cycles += cycles, profile.lds_conflict_cycles += request.bank_conflicts;
    wave.scalar.issued += 1;
    wave.scalar.complete(served + lds_latency_, record->step);
    finish_issue(wave, issued + QUAD, record->step);
  }

  // Returns whether the pipeline took the wave's instruction. If not, the wave waits its turn, the oldest first.
  INLINE bool request_memory(u32 id, TimedWave& wave, ComputeUnit& cu) {
    if (cu.waiter_count || !cu.pipeline.has_room()) {
      u32 place = cu.waiter_count++;
      for (; place && i32(waves_[cu.waiters[place - 1]].age - wave.age) < 0; place--)
        cu.waiters[place] = cu.waiters[place - 1];
      cu.waiters[place] = id;
      return false;
    }
    enqueue(id, wave, cu, wave.time);
    if (!cu.scheduled) send_instructions(wave.cu);
    return true;
  }

  INLINE void enqueue(u32 id, TimedWave& wave, ComputeUnit& cu, Time time) {
    Record* record = reinterpret_cast<Record*>(streams_[id].read);
    cu.pipeline.accept(record, id, time);
    streams_[id].read += sizeof(Record) + record->memory.lines * sizeof(Line);
    wave.vector.issued += 1;
    setup.totals.vector_level_time -= time;
    setup.totals.flat_lds_accesses += record->memory.cycles == 0;
    finish_issue(wave, time + QUAD, record->step);
  }

  // Sends what can start now, and arranges to come back for the rest.
  OUTLINE void send_instructions(u32 cu_index) {
    ComputeUnit& cu = cus_[cu_index];
    while (!cu.pipeline.idle()) {
      Time start = cu.pipeline.next_start();
      if (start >= events_.horizon()) {
        cu.scheduled = true;
        return events_.schedule(wave_count_ + cu_index, start);
      }
      waves_[cu.pipeline.next_wave()].prefetch();
      MemoryInstruction sent = cu.pipeline.send(start, l2_);
      TimedWave& wave = waves_[sent.wave];
      setup.totals.vector_level_time += sent.time;
      wave.vector.complete(sent.time, sent.step);
      if (wave.awaited == wave.vector.known) {
        wave.awaited = 0;
        events_.schedule(sent.wave, wave.vector.last - LOOKAHEAD / 2);
      }
    }
  }

  OUTLINE void serve_pipeline(u32 cu_index) {
    ComputeUnit& cu = cus_[cu_index];
    cu.scheduled = false;
    send_instructions(cu_index);
    while (cu.waiter_count && cu.pipeline.has_room()) {
      u32 id = cu.waiters[--cu.waiter_count];
      enqueue(id, waves_[id], cu, max(waves_[id].time, events_.now()));
      if (!cu.scheduled) send_instructions(cu_index);
      run_wave(id);
    }
  }

  INLINE void arrive_at_barrier(TimedWave& wave, u32 step) {
    TimedGroup& group = groups_[wave.slot];
    wave.at_barrier = true;
    wave.barrier_step = step;
    group.at_barrier += 1;
    group.latest = max(group.latest, wave.time);
    if (group.at_barrier == group.live) release_barrier(wave.slot);
  }

  OUTLINE void release_barrier(u32 slot) {
    groups_[slot].at_barrier = 0;
    for (u32 id = slot * dispatch.waves_per_group, end = id + Engine::engine.group(slot).waves; id < end; id++) {
      TimedWave& wave = waves_[id];
      if (!wave.at_barrier) continue;
      wave.at_barrier = false;
      idle_until(wave, groups_[slot].latest + barrier_, wave.barrier_step);
      events_.schedule(id, wave.time);
    }
  }

  // A wave ends when its stores are acknowledged, and a workgroup's place is free when its last wave has.
  INLINE void end_wave(u32 id, TimedWave& wave, u32 step) {
    TimedGroup& group = groups_[wave.slot];
    finish_issue(wave, wave.time + QUAD, step);
    setup.totals.wave_time += wave.time - wave.born;
    group.end = max(group.end, wave.time);
    group.live -= 1;
    if (group.live && group.at_barrier == group.live) {
      group.latest = max(group.latest, wave.time);
      release_barrier(wave.slot);
    }
    if (group.live) return;
    wave.retires_group = true;
    events_.schedule(id, wave.time = group.end);
  }

  Pool pool_;
  Events events_;
  L2 l2_;
  TimedWave* waves_ = nullptr;
  Stream* streams_ = nullptr;  // The engine's, by wave.
  TimedGroup* groups_ = nullptr;
  ComputeUnit* cus_ = nullptr;
  ScalarCache* scalar_caches_ = nullptr;
  ShaderEngine* engines_ = nullptr;
  SmallCache::Set* sets_ = nullptr;
  Place* places_ = nullptr;  // By shader engine, a queue of the places where a workgroup can start.
  u64 launched_ = 0, effort_ = 0;
  u32 wave_count_ = 0, place_capacity_ = 0, l1_set_count_ = 0, scalar_set_count_ = 0, next_age_ = 0;
  Time valu_quad_ = 0, matrix_quad_ = 0, launch_interval_ = 0, wave_start_ = 0, barrier_ = 0, scalar_hit_ = 0;
  Time lds_latency_ = 0, lds_queue_ = 0, slice_ = 0, dispatcher_free_ = 0, end_ = 0;
  bool dispatcher_scheduled_ = false;
};
