// The optional checks of LDS use: bounds, reads of what nobody wrote, and races between waves.
//
// A checked dispatch has one thread. Each byte of LDS has a shadow that says who touched it since the last barrier.
#pragma once

#include "wave.h"

struct Shadow {
  struct Touch {
    u32 interval;  // How many barriers came before it, plus one. Zero for never.
    u32 step : 24, wave : 7, atomic : 1;
  };
  Touch written, read, read_by_another;
};

// A workgroup's shadows follow its LDS, after the number of the interval between barriers that it is in.
INLINE u32& lds_interval(Wave* wave) { return *reinterpret_cast<u32*>(wave->lds + wave->dispatch->lds_bytes); }
INLINE Shadow* lds_shadows(Wave* wave) { return reinterpret_cast<Shadow*>(wave->lds + wave->dispatch->lds_bytes + 8); }
INLINE u64 lds_and_shadow_bytes(const Dispatch& dispatch) {
  return dispatch.lds_bytes + (dispatch.hazards ? 8 + dispatch.lds_bytes * sizeof(Shadow) : 0);
}

// Each kind is reported once for a pair of instructions.
COLD static void report_hazard(HazardKind kind, Wave* wave, const Step* step, u32 lane, u32 address,
                               Shadow::Touch other = {}) {
  Dispatch& dispatch = *wave->dispatch;
  auto* hazards = static_cast<Hazard*>(dispatch.hazards);
  Hazard found = {u32(kind), step->index, other.step, wave->index, other.wave, lane, address, wave->group};
  for (u32 n = 0; n < dispatch.hazard_count; n++)
    if (hazards[n].kind == found.kind && hazards[n].step == found.step && hazards[n].other_step == found.other_step)
      return;
  if (dispatch.hazard_count < MOST_HAZARDS) hazards[dispatch.hazard_count++] = found;
}

OUTLINE static void check_lds(Wave* wave, const Step* step, const Row addresses, u64 exec, u32 offset) {
  Access access = Access(step->access);
  Shadow::Touch now = {lds_interval(wave) + 1, step->index, wave->index, access == Access::ATOMIC};
  auto races = [&](Shadow::Touch other) {
    return other.interval == now.interval && other.wave != now.wave && !(other.atomic && now.atomic);
  };
  for (u32 lane : Bits{exec}) {
    u32 first = addresses[lane] + offset;
    if (u64(first) + step->bytes > wave->dispatch->lds_bytes_asked) {
      report_hazard(HazardKind::OUT_OF_BOUNDS, wave, step, lane, first);
      continue;
    }
    bool any_written = false;
    bool reads = access == Access::LOAD || (access == Access::ATOMIC && Atomic(step->atomic) != Atomic::SWAP);
    for (u32 address = first; address < first + step->bytes; address++) {
      Shadow& shadow = lds_shadows(wave)[address];
      any_written |= shadow.written.interval;
      if (races(shadow.written)) report_hazard(HazardKind::RACE, wave, step, lane, address, shadow.written);
      if (access == Access::LOAD) {
        if (shadow.read.wave != now.wave) shadow.read_by_another = shadow.read;
        shadow.read = now;
        continue;
      }
      if (races(shadow.read)) report_hazard(HazardKind::RACE, wave, step, lane, address, shadow.read);
      else if (races(shadow.read_by_another))
        report_hazard(HazardKind::RACE, wave, step, lane, address, shadow.read_by_another);
      shadow.written = now;
    }
    // Compilers widen reads over padding, so one counts only if none of its bytes was written.
    if (reads && !any_written) report_hazard(HazardKind::UNINITIALISED, wave, step, lane, first);
  }
}
