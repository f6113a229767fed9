// The native half of the simulator: the engine and the model in one library, and the calls that Python makes.
#include "model/native/model.h"

constinit static Model model;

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

EXPORT Dispatch* simulator_dispatch() { return &dispatch; }
EXPORT Setup* simulator_setup() { return &setup; }

EXPORT void simulator_begin() {
  if (!Engine::engine.begin() || (dispatch.modelled_groups && !model.begin()))
    dispatch.fault.kind = u32(FaultKind::HOST_MEMORY);
}

// Goes on with the dispatch for about so long.
EXPORT Stop simulator_run(i64 nanoseconds) {
  [[maybe_unused]] DefaultFloatingPoint arithmetic;
  Engine& engine = Engine::engine;
  if (faulted()) return Stop::FAULTED;
  i64 deadline = real_nanoseconds() + nanoseconds;
  message_sent = false;
  if (dispatch.groups_done < dispatch.modelled_groups) model.run(deadline);
  else engine.run_unmodelled(deadline);
  engine.settle();
  engine.resume();
  if (faulted()) return Stop::FAULTED;
  if (message_sent) return Stop::MESSAGE;
  return dispatch.groups_done == dispatch.group_count ? Stop::FINISHED : Stop::PAUSED;
}

// For looking at a dispatch that has stopped: a wave of the workgroup in a slot, or null.
EXPORT Wave* simulator_wave(u32 slot, u32 index) {
  const Group& group = Engine::engine.group(slot);
  return group.started && !group.finished && index < group.waves ? wave_in(group.context, index) : nullptr;
}

EXPORT void simulator_bring_to_rest() {
  [[maybe_unused]] DefaultFloatingPoint arithmetic;
  Engine::engine.bring_to_rest();
}
