// Starting a workgroup, and taking its waves as far as they can go.
#pragma once

#include "lockstep.h"

// A place for one workgroup that is under way.
struct alignas(64) Group {
  u8* context;      // Its waves, each followed by its rows, and then its LDS.
  Stream* streams;  // Null if the model does not see it.
  u64 id, last_id;  // Without the model, a slot works through a range of workgroups.
  WavePlace* places;
  u64 scratch;
  u8 *buffers, *packed;  // Room for each wave's records, and for all those of a workgroup that is soon over.
  u32 waves;             // Fewer than `waves_per_group` at the edge of a grid that is no multiple of the workgroup.
  bool whole, started, finished;
  bool has_paused;  // In lockstep.
  bool is_taped;  // Its records, or the first of them, come from the tape.

  bool is_live() const { return started && !finished; }

  void assign(u64 workgroup) {
    id = workgroup;
    started = finished = is_taped = false;
  }
};

// An odd number of cache lines keeps the starts of the buffers out of each other's sets in the host's caches.
constexpr u64 BUFFER_BYTES = RECORD_LIMIT + RECORD_SLACK + 64, PACKED_BYTES = 512 + 64;

INLINE u64 context_bytes(const Dispatch& dispatch) {
  return round_up(dispatch.waves_per_group * dispatch.wave_bytes + lds_and_shadow_bytes(dispatch), 64);
}

// v0 of each work-item of a workgroup: x, y and z in ten bits each, as far as the descriptor enables them.
OUTLINE static void number_work_items(const Dispatch& dispatch, const u32 (&size)[3], u32* ids) {
  const u32 enabled = ones(10 * dispatch.work_item_ids);
  for (u32 z = 0; z < size[2]; z++)
    for (u32 y = 0; y < size[1]; y++)
      for (u32 x = 0; x < size[0]; x++) *ids++ = (x | y << 10 | z << 20) & enabled;
}

// Each id in a register of its own.
OUTLINE static void unpack_work_items(Row* to, u32 count) {
  for (u32 axis = count; axis--;)
    for (u32 lane = 0; lane < LANES; lane += 8)
      write<u32x8>(to[axis] + lane, read<u32x8>(to[0] + lane) >> 10 * axis & 0x3FF);
}

// The registers that the kernel descriptor asks the dispatcher to set.
INLINE void set_system_sgprs(const Dispatch& dispatch, Wave* wave, const u32 (&position)[3], u32 waves) {
  enum { SCRATCH_OFFSET = 1, GROUP_X = 1 << 7, GROUP_INFO = 1 << 10 };
  memcpy(wave->sgpr, dispatch.user_sgprs, sizeof dispatch.user_sgprs);
  for (u32 at : dispatch.scratch_sgpr)
    if (at) wave->set_pair(at - 1, read<u64>(dispatch.user_sgprs + at - 1) + wave->scratch);
  wave->set_pair(FLAT_SCRATCH, wave->scratch);  // Unless scratch is architected, a kernel that needs it sets it.
  u32* next = wave->sgpr + dispatch.user_sgpr_count;
  for (u32 axis = 0; axis < 3; axis++)
    if (dispatch.rsrc2 & GROUP_X << axis) *next++ = position[axis];
  if (dispatch.rsrc2 & GROUP_INFO) *next++ = (wave->index == 0) << 31 | wave->index << 6 | waves;
  if (dispatch.rsrc2 & SCRATCH_OFFSET) *next = 0;  // The descriptor already points at this wave's part.
}

// Under `--shuffle`: which workgroup of the grid is the `turn`th to start.
COLD static u64 shuffled(const Dispatch& dispatch, u64 turn) {
  const u64 first = turn - turn % dispatch.shuffle_window, size = min(dispatch.shuffle_window, dispatch.group_count - first);
  return first + ((turn - first) * dispatch.shuffle_step + dispatch.shuffle_start) % size;
}

static void start_group(DispatchState& dispatch, Group& group, u8* records) {
  u32 position[3], size[3], partial_ids[MAX_WORKGROUP_SIZE];
  const u64 id = dispatch.shuffle_window ? shuffled(dispatch, group.id) : group.id;
  u64 rest = id;
  for (u32 axis = 0; axis < 3; axis++) {
    position[axis] = rest < dispatch.groups[axis] ? rest : rest % dispatch.groups[axis];
    rest = rest < dispatch.groups[axis] ? 0 : rest / dispatch.groups[axis];
    size[axis] = min(dispatch.workgroup[axis], dispatch.grid[axis] - position[axis] * dispatch.workgroup[axis]);
  }
  u32 items = size[0] * size[1] * size[2];
  group.whole = items == dispatch.workgroup[0] * dispatch.workgroup[1] * dispatch.workgroup[2];
  group.waves = (items + LANES - 1) / LANES;
  if (dispatch.ordered) dispatch.polls.live_waves += group.waves;
  if (!group.whole) number_work_items(dispatch, size, partial_ids);
  const u32* ids = group.whole ? dispatch.whole_group_ids : partial_ids;
  u8* lds = group.context + dispatch.waves_per_group * dispatch.wave_bytes;
  if (dispatch.lds_bytes || dispatch.watch) memset(lds, 0, lds_and_shadow_bytes(dispatch));
  for (u32 at = 0; dispatch.shuffle_window && at < dispatch.lds_bytes; at += 4) write<u32>(lds + at, POISON);

  const bool in_lockstep =
      dispatch.lockstep_entry && group.whole && !group.streams && !dispatch.sampled && !parts_too_often(dispatch);
  group.has_paused = false;
  auto* cleared = static_cast<const u16*>(dispatch.cleared_rows);
  for (u32 index = 0; index < dispatch.waves_per_group; index++) {
    Wave* wave = wave_in(dispatch, group.context, index);
    for (u32 n = 1; n <= cleared[0]; n++) memset(wave->rows()[cleared[n]], 0, sizeof(Row));
    if (in_lockstep && index) continue;
    wave->dispatch = &dispatch;
    wave->work = 0;
    wave->folded = nullptr;
    wave->leads = in_lockstep;
    wave->taken_work = dispatch.taken_work;
    wave->block = dispatch.entry;
    wave->stream = group.streams ? group.streams + index : nullptr;
    wave->place = group.places + index;
    wave->lds = lds;
    wave->group = id;
    wave->index = index;
    if (dispatch.ordered) {
      wave->gws_generation = 0;
      wave->polled_address = 0;
      wave->orbit.window = 0;
      begin_outcomes(wave);
    }
    wave->scratch = group.scratch + index * dispatch.scratch_bytes;
    wave->status = index < group.waves ? Status::READY : Status::DONE;
    if (u8* buffer = records + index * BUFFER_BYTES; wave->stream) *wave->stream = {buffer, buffer, buffer, 0, true};
    if (wave->status == Status::DONE) continue;
    set_system_sgprs(dispatch, wave, position, group.waves);
    wave->set_pair(EXEC, ones(items - index * LANES));
    wave->sgpr[MODE] = dispatch.mode;
    if (dispatch.watch) check_start(wave);
    memcpy(wave->rows()[FIRST_ROW], ids + index * LANES, sizeof(Row));
    if (dispatch.work_item_ids > 1 && !dispatch.packed_ids)
      unpack_work_items(wave->rows() + FIRST_ROW, dispatch.work_item_ids);
  }
}

INLINE void begin_turn(Worker& worker, Wave* wave) {
  wave->worker = &worker;
  wave->counts = worker.counts;
  Stream* stream = wave->stream;
  if (wave->status == Status::SLICED ||
      (wave->status == Status::PARKED && (!stream || stream->clock != Stream::BEHIND)))
    wave->status = Status::READY;
  if (stream) stream->compact();
  wave->cursor = stream ? stream->write : reinterpret_cast<u8*>(wave);  // Without a stream it is never written through.
  wave->limit = (stream ? stream->buffer : reinterpret_cast<u8*>(wave)) + RECORD_LIMIT;
}

// A workgroup's first records are written where the thread's always are, and then moved to its own slot.
INLINE void hand_over_records(const Dispatch& dispatch, Group& group) {
  u64 total = 0;
  for (u32 index = 0; index < group.waves; index++) total += group.streams[index].write - group.streams[index].buffer;
  bool packs = group.finished && total <= dispatch.waves_per_group * PACKED_BYTES;
  u8* to = packs ? group.packed : group.buffers;
  for (Stream* stream = group.streams; stream < group.streams + dispatch.waves_per_group; stream++) {
    u64 bytes = stream->write - stream->buffer;
    memcpy(to, stream->buffer, bytes);
    *stream = {to, to, to + bytes, stream->clock, !group.finished};
    to += packs ? bytes : BUFFER_BYTES;
  }
}

// Moves a workgroup that is under way to another slot. It has no private memory.
COLD static void take_over(const Dispatch& dispatch, Group& slot, Group& from) {
  u8* spare = slot.context;
  slot.context = from.context;
  from.context = spare;
  slot.started = from.finished = true;
  for (u32 index = 0; index < dispatch.waves_per_group; index++) {
    wave_in(dispatch, slot.context, index)->stream = slot.streams + index;
    wave_in(dispatch, slot.context, index)->place = slot.places + index;
  }
}

// Every wave runs, through any barriers, until it ends, parks, fills its buffer or has had its slice.
INLINE void run_waves(const DispatchState& dispatch, Group& group, bool at_entry) {
  u8* context = group.context;
  const u32 count = dispatch.waves_per_group;
  const u64 stride = dispatch.wave_bytes;
  const bool ordered = dispatch.ordered;
  auto wave_at = [=](u32 index) { return reinterpret_cast<Wave*>(context + index * stride); };
  for (;; at_entry = false) {
    u32 done = 0, waiting = 0;
    for (u32 index = 0; index < count; index++) {
      Wave* wave = wave_at(index);
      if (at_entry) enter_tier2(wave);
      if (wave->status == Status::READY && wave->cursor <= wave->limit) {
        run_wave(wave);
        if (ordered) note_stop(wave);
      }
      if (wave->stream) wave->stream->write = static_cast<u8*>(wave->cursor);
      done += wave->status == Status::DONE;
      waiting += wave->status == Status::AT_BARRIER;
    }
    group.finished = done == count;
    if (group.finished || done + waiting < count) return;
    if (dispatch.watch) check_barrier(context, stride, count);
    for (u32 index = 0; index < count; index++)
      if (Status& status = wave_at(index)->status; status == Status::AT_BARRIER)
        status = Status::READY;
  }
}

OUTLINE static void finish_turn_apart(const DispatchState& dispatch, Group& group) {
  run_waves(dispatch, group, false);
  // Little is lost by parting at the end of a long way, as a sum over the workgroup does.
  if (!group.finished || !group.has_paused) count_parting(dispatch);
}

INLINE void turn_in_lockstep(const DispatchState& dispatch, Worker& worker, Group& group, Wave* leader) {
  begin_turn(worker, leader);
  run_in_lockstep(leader);
  if (!leader->leads) return finish_turn_apart(dispatch, group);
  group.finished = leader->status == Status::DONE;
  group.has_paused = true;
}

// One turn.
static void advance(DispatchState& dispatch, Worker& worker, Group& group) {
  if (!group.started) {
    u8* hot = worker.context;
    worker.context = group.context;
    group.context = hot;
    start_group(dispatch, group, worker.records);
  }
  bool first_turn = !group.started;
  group.started = true;
  u8* context = group.context;
  if (Wave* first = wave_in(dispatch, context, 0); first->leads) {
    turn_in_lockstep(dispatch, worker, group, first);
  } else {
    for (u32 index = 0; index < dispatch.waves_per_group; index++)
      begin_turn(worker, wave_in(dispatch, context, index));
    run_waves(dispatch, group, first_turn && group.whole && dispatch.affine_entry);
  }
  if (first_turn && group.streams) hand_over_records(dispatch, group);
  if (first_turn && group.finished) {  // The next workgroup gets this context while the host still has it cached.
    group.context = worker.context;
    worker.context = context;
  }
}
