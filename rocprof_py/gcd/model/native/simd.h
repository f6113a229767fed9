// A SIMD: its vector and matrix ALUs, each of which serves one wave at a time.
#pragma once

#include "timed_wave.h"

// ALU work: quad-cycles of each kind, packed as the engine counts them.
struct Work {
  u64 packed;

  INLINE Time of(u64 kind) const { return packed / kind & ones(WORK_BITS); }

  // The first of as few equal parts as have at most `longest` quad-cycles of each kind.
  INLINE Work first_slice(Time longest) const {
    Time most = max(max(of(VALU_WORK), of(MATRIX_WORK)), max(of(SCALAR_WORK), of(IDLE_WORK)));
    if (most <= longest) return *this;
    u64 slices = (most + longest - 1) / longest, slice = 0;
    for (u64 kind = 1; kind; kind <<= WORK_BITS) slice += (of(kind) + slices - 1) / slices * kind;
    return {slice};
  }
};

struct Simd {
  Resource valu, matrix;
  Residency residency;

  // A wave issues one instruction a quad-cycle. Long stretches go in slices, so that the waves of a SIMD take turns.
  // The units are charged from `start` on. Takes what it issued out of the record.
  INLINE void issue(Chip& chip, TimedWave& wave, Resource& scalar_alu, Record* record, Time start) {
    Work work = Work{record->work}.first_slice(chip.timings.longest_slice);
    record->work -= work.packed;
    Time valu_time = work.of(VALU_WORK) * chip.timings.valu_quad;
    Time matrix_time = work.of(MATRIX_WORK) * chip.timings.matrix_quad;
    Time scalars = work.of(SCALAR_WORK), idle = work.of(IDLE_WORK) * QUAD;
    Time done = wave.time + valu_time + scalars * QUAD + idle;
    if (valu_time) {
      done = max(done, valu.serve(start, valu_time));
      chip.busy.valu += valu_time;
      chip.totals.valu_quads += work.of(VALU_WORK);
    }
    if (scalars) {
      done = max(done, scalar_alu.serve(start, scalars * CYCLE));
      chip.busy.scalar += scalars * CYCLE;
    }
    // Other instructions run in the shadow of the matrix unit, and the wave goes on before the last product is out.
    if (matrix_time) {
      done = max(done, matrix.serve(start, matrix_time) - min(matrix_time, 8 * QUAD));
      chip.busy.matrix += matrix_time;
      chip.totals.matrix_quads += work.of(MATRIX_WORK);
    }
    chip.totals.wait_time += idle;
    chip.profile_of(record->step).alu_time += done - wave.time;
    wave.time = done;
  }
};
