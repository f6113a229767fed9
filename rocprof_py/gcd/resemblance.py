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
from rocprof_py.gcd.warm_infinity_cache import WarmCache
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


class Verdict(NamedTuple):
    """On a launch that is on tape."""

    portrait: Portrait
    is_warm: bool
    resembled: Sample | None
    stand_in: Sample | None
    """The same, if it is trusted to spare the model this launch."""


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

    def judge(self, execution: Execution, is_warm: bool, cache: WarmCache | None) -> Verdict | None:
        """Once the engine has stopped recording. None if the tape was too short.

        `cache` is None if the launch inherits nothing.
        """
        if execution.dispatch.tape_is_full:
            self._give_up()
            return None
        portrait = self._portrait(execution)
        for sample in self._samples:
            if sample.is_warm != is_warm or not portrait.resembles(sample.portrait):
                continue
            if cache and sample.footprint and cache.misfit(sample.footprint) > ALIKE:
                continue
            # Checks get rarer as they go on agreeing.
            is_trusted = sample.uses < min(self._agreements - self._needed + 1, _MOST_USES)
            if is_trusted:
                sample.uses, self._fruitless = sample.uses + 1, 0
            return Verdict(portrait, is_warm, sample, sample if is_trusted else None)
        return Verdict(portrait, is_warm, None, None)

    def learn(
        self,
        verdict: Verdict | None,
        result: DispatchResult,
        entries: Any,
        tallies: Tallies,
        footprint: Footprint | None,
    ) -> None:
        """From a launch that has been modelled, in which the blocks ran so often."""
        if not self._is_possible:
            return
        requests = tallies.channels["hits"].sum() + tallies.channels["misses"].sum()
        effort = int(self._sizes @ entries.astype(np.int64)) + int(requests)
        self._modelled += effort * (effort >= LEAST_EFFORT)
        if verdict:
            figures = _figures(result, tallies, verdict.is_warm)
            self._add(
                Sample(verdict.portrait, tallies, footprint, verdict.is_warm, figures), verdict.resembled
            )
        if result.extrapolated or self._fruitless > _MOST_FRUITLESS:
            self._give_up()

    def _portrait(self, execution: Execution) -> Portrait:
        dispatch, counts = execution.dispatch, execution.block_counts()
        lines, by_fill = (
            int.from_bytes(ctypes.string_at(dispatch.touched + at, TOUCHED_BITS // 8), "little")
            for at in (0, TOUCHED_BITS // 8)
        )
        traits = [getattr(dispatch.traits, field[0]) for field in Traits._fields_]
        traits += [by_fill.bit_count(), int(self._sizes @ counts["lanes"].astype(np.int64))]
        return Portrait(self._sizes * counts["entries"].astype(np.int64), np.array(traits), lines)

    def _add(self, sample: Sample, resembled: Sample | None) -> None:
        if resembled and _are_within(AGREEING, sample.figures, resembled.figures):
            self._agreements += 1
        elif resembled:
            self._agreements, self._needed = 0, 2 * self._needed
        others = [other for other in self._samples if other is not resembled]
        self._samples = [sample, *others[: _MOST_SAMPLES - 1]]
        self._fruitless += 1

    def _give_up(self) -> None:
        self._is_possible, self._samples = False, []


def _figures(result: DispatchResult, tallies: Tallies, is_warm: bool) -> Any:
    """Its time, and its traffic at each level. Of a warm launch's few misses only the sum matters."""
    reads, writes, *fabric = (
        tallies.channels[name].sum() for name in ("reads", "writes", "fabric_reads", "fabric_writes")
    )
    return np.array([result.duration_ns, reads, writes, *([sum(fabric)] if is_warm else fabric)])


def _are_within(share: float, ours: Any, theirs: Any) -> bool:
    return bool(np.all(np.abs(ours - theirs) <= share * theirs))
