"""Modelling only samples of a long row of launches that resemble each other without repeating.

Such a launch first runs in full with its records kept. If it did nearly the same work as a modelled one, on
nearly the same cache lines, it gets that one's figures. Otherwise the model is given the records after all.
The program's own launches show whether resemblance is enough: only after several whose figures it would
have got right is it relied on, and it goes on being checked.
"""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rocprof_py.gcd.engine.layout import TOUCHED_BITS, Traits
from rocprof_py.gcd.execution import Execution
from rocprof_py.gcd.interface import DispatchResult
from rocprof_py.gcd.model.tallies import Tallies
from rocprof_py.gcd.plan import Plan
from rocprof_py.gcd.warm_l2 import Footprint

LEAST_MODELLED = 1 << 25
"""The wave instructions and L2 requests of one kernel and shape that are modelled before any are left out."""
LEAST_EFFORT = 1 << 16
"""Those of a launch that is worth it."""
TAPE_BYTES = 256 << 20

ALIKE, AGREEING = 0.01, 0.02
"""How far launches may differ in each of their traits, and then in their time and traffic."""
_LEAST_AGREEMENTS = 8
_MOST_USES = 15
"""Of one modelled launch."""
_MOST_SAMPLES = 4
_MOST_FRUITLESS = 64
_BYTES_PER_WAVE = 128
"""About the least that the tape takes."""


class Portrait(NamedTuple):
    """What the engine has seen of a launch."""

    instructions: Any
    """By block."""
    traits: Any
    lines: int
    """A bit for each cache line that it touched."""

    def resembles(self, other: Portrait) -> bool:
        return bool(
            np.abs(self.instructions - other.instructions).sum() <= ALIKE * other.instructions.sum()
            and _are_within(ALIKE, self.traits, other.traits)
            and (self.lines ^ other.lines).bit_count() <= ALIKE * other.lines.bit_count()
        )


@dataclass(eq=False, slots=True)
class Sample:
    """A modelled launch."""

    portrait: Portrait
    tallies: Tallies
    footprint: Footprint | None
    is_warm: bool
    figures: Any
    uses: int = 0


class Samples:
    """Those of one plan."""

    def __init__(self, plan: Plan) -> None:
        options = plan.options
        # Scratch addresses, and all of an ordered kernel's records, hang on the model's order.
        is_free = not (plan.ordered or plan.scratch_bytes or plan.probed or options.hotspots)
        fits = plan.waves * _BYTES_PER_WAVE < TAPE_BYTES
        self._is_possible = is_free and fits and options.reuse and options.extrapolate
        self._sizes = plan.program.blocks["step_count"].astype(np.int64) + 1
        self._modelled = self._fruitless = 0
        self._agreements, self._needed = 0, _LEAST_AGREEMENTS
        self._samples: list[Sample] = []

    @property
    def wants_tape(self) -> bool:
        return self._is_possible and self._modelled >= LEAST_MODELLED

    def count(self, entries: Any, tallies: Tallies, is_extrapolated: bool) -> None:
        """A launch has been modelled, in which the blocks ran so often."""
        if self._is_possible:
            requests = tallies.channels["hits"].sum() + tallies.channels["misses"].sum()
            effort = int(self._sizes @ entries.astype(np.int64)) + int(requests)
            self._modelled += effort * (effort >= LEAST_EFFORT)
            self._is_possible = not is_extrapolated

    def portrait(self, execution: Execution) -> Portrait | None:
        """Once the engine has stopped recording. None if the tape was too short."""
        dispatch = execution.dispatch
        if dispatch.tape_is_full:
            self._give_up()
            return None
        lines, by_fill = (
            int.from_bytes(ctypes.string_at(dispatch.touched + at, TOUCHED_BITS // 8), "little")
            for at in (0, TOUCHED_BITS // 8)
        )
        counts = execution.block_counts()
        traits = [getattr(dispatch.traits, field[0]) for field in Traits._fields_]
        traits += [by_fill.bit_count(), int(self._sizes @ counts["lanes"].astype(np.int64))]
        return Portrait(self._sizes * counts["entries"].astype(np.int64), np.array(traits), lines)

    def resembling(self, portrait: Portrait, is_warm: bool, cache: Any) -> Sample | None:
        """`cache` is None if the launch inherits nothing."""
        for sample in self._samples:
            is_alike = sample.is_warm == is_warm and portrait.resembles(sample.portrait)
            if is_alike and (cache is None or cache.misfit(sample.footprint) <= ALIKE):
                return sample
        return None

    def may_stand_in(self, sample: Sample) -> bool:
        """Whether a launch that resembles it is left out. Checks get rarer as they go on agreeing."""
        if sample.uses >= min(self._agreements - self._needed + 1, _MOST_USES):
            return False
        sample.uses += 1
        self._fruitless = 0
        return True

    def add(self, sample: Sample, resembled: Sample | None) -> None:
        if resembled:
            self._samples = [other for other in self._samples if other is not resembled]
            if _are_within(AGREEING, sample.figures, resembled.figures):
                self._agreements += 1
            else:
                self._agreements, self._needed = 0, 2 * self._needed
        self._samples = [sample, *self._samples[: _MOST_SAMPLES - 1]]
        self._fruitless += 1
        if self._fruitless > _MOST_FRUITLESS:
            self._give_up()

    def _give_up(self) -> None:
        self._is_possible, self._samples = False, []


def figures_of(result: DispatchResult, tallies: Tallies, is_warm: bool) -> Any:
    """Its time, and its traffic at each level. Of a warm launch's few misses only the sum matters."""
    reads, writes, *fabric = (
        tallies.channels[name].sum() for name in ("reads", "writes", "fabric_reads", "fabric_writes")
    )
    return np.array([result.duration_ns, reads, writes, *([sum(fabric)] if is_warm else fabric)])


def _are_within(share: float, ours: Any, theirs: Any) -> bool:
    return bool(np.all(np.abs(ours - theirs) <= share * theirs))
