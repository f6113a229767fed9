// The time that a compute unit's LDS takes. The engine has already worked out each instruction's conflicts.
#pragma once

#include "timed_wave.h"

class LocalDataShare {
 public:
  // Each pair of SIMDs has a port of 64 bytes a cycle each way, for addresses and data: half the rate of the banks.
  INLINE void access(Chip& chip, TimedWave& wave, const Record* record, Time start) {
    LdsRequest request = record->lds;
    u32 cycles = request.cycles + request.bank_conflicts + request.address_conflicts;
    Time in_banks = cycles * CYCLE, in_port = 2 * max<u32>(request.cycles, 2 * request.words) * CYCLE;
    Time duration = max(in_banks, in_port);
    Time served = max(max(banks_.serve(start, in_banks), ports_[wave.simd / 2].serve(start, in_port)), wave.time + duration);
    Time issued = max(wave.time, served - duration - chip.timings.lds_queue);
    Time done = served + chip.timings.lds_latency;

    chip.busy.lds += max(in_banks, in_port / 2);
    Totals& totals = chip.totals;
    totals.lds_accesses += 1;
    totals.lds_cycles += cycles;
    totals.lds_bank_conflicts += request.bank_conflicts;
    totals.lds_address_conflicts += request.address_conflicts;
    totals.lds_issue_time += issued - wave.time;
    totals.lds_level_time += done - issued;
    StepProfile& profile = chip.profile_of(record->step);
    profile.lds_cycles += cycles;
    profile.lds_conflict_cycles += request.bank_conflicts;

    wave.lgkm.issued += 1;
    wave.lgkm.complete(done, record->step);
    wave.finish_issue(chip, issued + QUAD, record->step);
  }

 private:
  Resource banks_, ports_[SIMDS_PER_CU / 2];
};
