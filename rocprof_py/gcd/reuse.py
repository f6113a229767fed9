"""Knowing when a launch will repeat an earlier one's records exactly, so that the model can be skipped.

The records follow from addresses, branches and EXEC masks. If, in a modelled run, these depended on nothing
but the launch's shape, some words of its arguments and some memory that it only read, then any launch that
has the same ones takes the same path and makes the same accesses, whatever its other data. With a warm cache
it must also find the same lines there.

They may depend on what atomics come to as well. That is only expected to be as before: the engine checks it
as the repeat runs, and otherwise undoes the launch, which is then modelled.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rocprof_py.gcd.interface import DispatchResult
from rocprof_py.gcd.plan import Plan
from rocprof_py.gcd.resemblance import Samples
from rocprof_py.gcd.steering import Spans, can_be_undone, digests, spans_of, steering_of
from rocprof_py.gcd.warm_infinity_cache import WarmCache
from rocprof_py.gcd.warm_l2 import Footprint

_MOST_RESULTS = 256
_MOST_VARIANTS = 8
_MOST_BYTES = 64 << 20
_PRECEDENT_BYTES = 40_000
"""About what the tallies of one take."""
_LONG_ENTRIES = 10_000
"""Modelling so many runs of blocks takes longer than finding what steered them."""
_MOST_FRUITLESS = 24
"""After so many launches that memory steered, none of which repeated, the plan's data is taken to change."""
_MOST_SURPRISES = 3
"""The same for launches whose atomics came to something else, beyond one for each that repeated."""


@dataclass(frozen=True, slots=True, eq=False)
class Precedent:
    result: DispatchResult
    block_counts: Any
    footprint: Footprint | None
    """None if the caches were cold."""
    spans: Spans = ()
    """The memory that steered it."""
    digests: list[int] | None = None
    outcomes: Any = None
    """Of its atomics, in order of size, if it had any that could steer it."""
    expects_all: bool = False
    """Whether the values that they returned did, or only which compare-and-swaps succeeded."""


class Evidence(NamedTuple):
    """What a modelled launch leaves."""

    kernarg: bytes
    addresses: Hashable
    """It stands for what lies where in memory."""
    precedent: Precedent
    logs: Any
    """`StepLog` by step."""
    queue: tuple[int, int]
    """The range of its packet and arguments."""
    outcomes: Any
    """The log of `Outcome`s."""


class Budget:
    """Bounds the memory that all a GCD's large precedents take, by dropping the oldest."""

    def __init__(self) -> None:
        self._held: dict[Precedent, tuple[list[Precedent], int]] = {}
        self._bytes = 0

    def charge(self, precedent: Precedent, variants: list[Precedent]) -> None:
        """Over the budget, it will be taken out of `variants`."""
        footprint, outcomes = precedent.footprint, precedent.outcomes
        size = len(footprint.questions) + len(footprint.kept) if footprint else 0
        if footprint or outcomes is not None:
            size += _PRECEDENT_BYTES + (0 if outcomes is None else outcomes.nbytes)
            self._held[precedent] = variants, size
            self._bytes += size
        while self._bytes > _MOST_BYTES:
            self.drop(next(iter(self._held)))

    def drop(self, precedent: Precedent) -> None:
        if precedent in self._held:
            variants, size = self._held.pop(precedent)
            variants.remove(precedent)
            self._bytes -= size


class Precedents:
    """The modelled launches of one plan. A launch has a variant for each state of the cache and its data."""

    def __init__(self, plan: Plan, budget: Budget) -> None:
        self._plan, self._budget = plan, budget
        self.possible = plan.options.reuse and not (plan.ordered and plan.probed)
        self.samples = Samples(plan)
        """For the launches that repeat none of these."""
        self.repeats, self.next_observation = 0, 1
        self._variants: dict[tuple[int, int, Hashable, bool], list[Precedent]] = {}
        self._masks: set[int] = set()
        self._latest: Evidence | None = None
        self._steered_runs = self._surprises = 0

    def remember(self, evidence: Evidence) -> None:
        """At the end of the launch. A short one's analysis waits for a next, which many plans never see.

        Once memory is known to steer them it cannot wait, since that memory may change.
        """
        self._file_latest()
        if self._steered_runs or evidence.precedent.block_counts["entries"].sum() > _LONG_ENTRIES:
            self._file(evidence, is_fresh=True)
        else:
            self._latest = evidence

    def find(self, kernarg: bytes, addresses: Hashable, cache: WarmCache | None) -> Precedent | None:
        """`cache` is None for a cold launch."""
        if self._latest:
            self._file_latest()
        arguments = int.from_bytes(kernarg, "little")
        content = functools.cache(digests) if self._steered_runs else digests
        for mask in self._masks:
            for found in self._variants.get((mask, arguments & mask, addresses, cache is None), ()):
                fits = cache is None or (found.footprint and cache.fits(found.footprint))
                if fits and (not found.spans or content(found.spans) == found.digests):
                    return found
        return None

    def refute(self, precedent: Precedent) -> None:
        """After a launch that was expected to repeat it, and did not."""
        self._budget.drop(precedent)
        self._surprises += 1
        if self._surprises >= _MOST_SURPRISES + self.repeats:
            self._give_up()

    def _file_latest(self) -> None:
        latest, self._latest = self._latest, None
        if latest:
            self._file(latest, is_fresh=False)

    def _give_up(self) -> None:
        self.possible = False
        if self._steered_runs or self._surprises:
            self.drop_all()
            self._variants.clear()

    def _file(self, evidence: Evidence, is_fresh: bool) -> None:
        kernarg, addresses, precedent, logs, queue, outcomes = evidence
        counts = precedent.block_counts
        steering = steering_of(self._plan, counts, logs["reads"])
        if steering is None:
            return self._give_up()
        mask, loads, expects_all = steering
        if len(outcomes):
            if not can_be_undone(self._plan, _reach(logs)):
                return self._give_up()
            expected = np.sort(outcomes["of_all" if expects_all else "of_swaps"])
            precedent = dataclasses.replace(precedent, outcomes=expected, expects_all=expects_all)
        if loads:
            self._steered_runs += 1
            if not is_fresh:
                return None
            spans = spans_of(self._plan, loads, _reach(logs), counts["entries"], queue)
            is_fruitless = self._steered_runs > _MOST_FRUITLESS and not self.repeats
            # An extrapolated run's log lacks its gaps, and a probe may be guarding the memory.
            if spans is None or is_fruitless or precedent.result.extrapolated or self._plan.probed:
                return self._give_up()
            precedent = dataclasses.replace(precedent, spans=spans, digests=digests(spans))
        if len(self._variants) == _MOST_RESULTS:
            for old in list(self._variants.pop(next(iter(self._variants)))):
                self._budget.drop(old)
        self._masks.add(mask)
        key = (mask, int.from_bytes(kernarg, "little") & mask, addresses, precedent.footprint is None)
        variants = self._variants.setdefault(key, [])
        if len(variants) == _MOST_VARIANTS:
            self._budget.drop(variants[-1])
            del variants[_MOST_VARIANTS - 1 :]  # A small one is not the budget's.
        variants.insert(0, precedent)
        self._budget.charge(precedent, variants)

    def drop_all(self) -> None:
        for variants in self._variants.values():
            for precedent in list(variants):
                self._budget.drop(precedent)


def _reach(logs: Any) -> list[tuple[int, int]]:
    """Each step's least and greatest address."""
    return list(zip((~logs["not_begin"]).tolist(), logs["end"].tolist(), strict=True))
