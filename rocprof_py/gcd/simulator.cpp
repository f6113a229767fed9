// The native half of the simulator: the engine and the model in one library, and the calls that Python makes.
#include <stdlib.h>

#include "checking/native/traps.h"
#include "debugging/native/gates.h"
#include "engine/native/understudy.h"
#include "model/native/model.h"

// Generated code and the routines rely on IEEE arithmetic, whatever the program has made of its own thread's.
class DefaultFloatingPoint {
#if defined(__x86_64__)
 public:
  DefaultFloatingPoint() { __builtin_ia32_ldmxcsr(0x1F80); }
  ~DefaultFloatingPoint() { __builtin_ia32_ldmxcsr(saved_); }

 private:
  u32 saved_ = __builtin_ia32_stmxcsr();
#endif
};

// Runs one dispatch at a time, always of the same device. Simulators share nothing.
struct Simulator {
  DispatchState dispatch = {};
  Chip chip{dispatch};
  Engine engine{dispatch};
  Model model{chip, engine};
  i64 deadline = 0;
};

// Null if the host has no memory for it.
EXPORT COLD Simulator* simulator_create() {
  void* memory = aligned_alloc(alignof(Simulator), sizeof(Simulator));
  return memory ? new (memory) Simulator : nullptr;
}

EXPORT COLD void simulator_destroy(Simulator* simulator) {
  simulator->~Simulator();
  free(simulator);
}

EXPORT Dispatch* simulator_dispatch(Simulator* simulator) { return &simulator->dispatch; }
EXPORT Setup* simulator_setup(Simulator* simulator) { return &simulator->chip; }

// Begins a dispatch. Without a `setup` the model does not see it.
EXPORT void simulator_begin(Simulator* simulator, const Dispatch* described, const Setup* setup, const u8* kernarg,
                            i64 clock) {
  Dispatch& dispatch = simulator->dispatch;
  dispatch = *described;
  dispatch.clock = clock;
  dispatch.modelled_groups = setup ? dispatch.group_count : 0;
  memcpy(reinterpret_cast<void*>(dispatch.queue), dispatch.queue_image, dispatch.kernarg.begin - dispatch.queue);
  memcpy(reinterpret_cast<void*>(dispatch.kernarg.begin), kernarg, dispatch.kernarg_bytes);
  if (setup) static_cast<Setup&>(simulator->chip) = *setup;
  if (!simulator->engine.begin() || (setup && !simulator->model.begin()))
    dispatch.fault.kind = u32(FaultKind::HOST_MEMORY);
}

// Goes on with the dispatch for about so long, or with zero for the rest of the time that the last call was given.
EXPORT Stop simulator_run(Simulator* simulator, i64 nanoseconds) {
  [[maybe_unused]] DefaultFloatingPoint arithmetic;
  auto& [dispatch, chip, engine, model, deadline] = *simulator;
  if (dispatch.faulted()) return Stop::FAULTED;
  i64 now = real_nanoseconds();
  if (nanoseconds) deadline = now + nanoseconds;
  else if (now > deadline) return Stop::TIME;
  engine.resume();
  bool modelling = !engine.has_unmodelled();
  if (modelling) model.run(deadline);
  else engine.run_unmodelled(deadline);
  engine.pause();
  if (dispatch.faulted()) return Stop::FAULTED;
  if (dispatch.message_sent) return Stop::MESSAGE;
  if (dispatch.groups_done == dispatch.group_count) return Stop::FINISHED;
  if (dispatch.polls.is_due()) {
    bool stuck = model.dispatcher().is_stuck();
    model.date_the_wait();
    chip.polled_until = chip.now;
    dispatch.polls.begin_window();
    return stuck ? Stop::STUCK : Stop::POLLING;
  }
  if (modelling && model.ends_turn()) return Stop::TURN;
  return (modelling ? model.has_reached_mark() : !engine.has_unmodelled()) ? Stop::MARK : Stop::TIME;
}

// Runs the dispatch that has begun in a copy of the process, until it stops or for about so long. The copy writes to
// a pipe why it stopped, its `Setup`, its counts and its strides. Returns its process id, or -1.
EXPORT COLD i64 simulator_rehearse(Simulator* simulator, i64 nanoseconds, int pipe, const Region* shared, u32 count) {
  if (const i64 child = copy_process(shared, count)) return child;
  const Dispatch& dispatch = simulator->dispatch;
  Stop stop = simulator_run(simulator, nanoseconds);
  while (stop == Stop::TURN || stop == Stop::POLLING) stop = simulator_run(simulator, 0);
  send_all(pipe, &stop, sizeof stop);
  send_all(pipe, static_cast<Setup*>(&simulator->chip), sizeof(Setup));
  send_all(pipe, dispatch.counts, dispatch.block_count * sizeof(BlockCounts));
  send_all(pipe, dispatch.strides, dispatch.step_count * sizeof(Stride));
  _exit(0);
}

// From now on a forked child gets its own copy of these shared regions. Call it once. Returns whether that worked.
EXPORT COLD bool simulator_guard_forks(Region* regions, u32 count) { return Forks::guard(regions, count); }

// The next so many workgroups that the engine has not started run unseen by the model. Some must be left for it.
EXPORT void simulator_leave_unmodelled(Simulator* simulator, u64 groups) {
  simulator->dispatch.modelled_groups -= groups;
  simulator->engine.leave_unmodelled(groups);
}

// Ends a dispatch so that its waves can be looked at. Returns the number of slots.
EXPORT u32 simulator_halt(Simulator* simulator, const Setup* setup) {
  [[maybe_unused]] DefaultFloatingPoint arithmetic;
  auto& [dispatch, chip, engine, model, deadline] = *simulator;
  if (FaultKind(dispatch.fault.kind) == FaultKind::BREAKPOINT) engine.bring_to_rest();
  if (!dispatch.modelled_groups) {
    static_cast<Setup&>(chip) = *setup;
    if (!model.begin()) return 0;
  }
  model.dispatcher().catch_up_with_engine();
  return engine.slot_count();
}

// After `simulator_halt`, or while the debugger is called: a wave of the resident workgroup in a slot, or null.
EXPORT Wave* simulator_wave(Simulator* simulator, u32 slot, u32 index) {
  const Group& group = simulator->engine.group(slot);
  bool exists = simulator->model.dispatcher().is_resident(slot) && index < group.waves;
  if (!exists) return nullptr;
  Wave* wave = wave_in(simulator->dispatch, group.context, index);
  if (Wave* leader = wave_in(simulator->dispatch, group.context, 0); leader->leads) part_for_good(leader);
  unfold(wave);
  return wave;
}

// What a warm L2 holds between dispatches.
EXPORT u64 simulator_l2_misfits(void* table, const LoggedLine* questions, u64 count, u64 most) {
  return L2Contents(table).other_answers(questions, count, most);
}

EXPORT void simulator_l2_keep(void* table, const LoggedLine* lines, u64 count) { L2Contents(table).keep(lines, count); }

EXPORT void simulator_l2_forget(void* table, const Setup* setup, u64 first_line, u64 lines) {
  L2Contents(table).forget(L2Geometry::of(*setup), first_line, lines);
}
