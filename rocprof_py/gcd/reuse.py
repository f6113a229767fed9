"""Knowing when a launch will repeat an earlier one's records exactly, so that the model can be skipped.

The records follow from addresses, branches and EXEC masks. If, in a modelled run, these depended on nothing
but the launch's shape, some words of its arguments and some memory that it only read, then any launch that
has the same ones takes the same path and makes the same accesses, whatever its other data. With a warm cache
it must also find the same lines there.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from rocprof_py.gcd.interface import DispatchResult
from rocprof_py.gcd.plan import Plan
from rocprof_py.gcd.resemblance import Samples
from rocprof_py.gcd.steering import Spans, digests, spans_of, steering_of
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


@dataclass(frozen=True, slots=True, eq=False)
class Precedent:
    result: DispatchResult
    block_counts: Any
    footprint: Footprint | None
    """None if the caches were cold."""
    spans: Spans = ()
    """The memory that steered it."""
    digests: list[int] | None = None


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


class Budget:
    """Bounds the memory that all a GCD's warm precedents take, by dropping the oldest."""

    def __init__(self) -> None:
        self._held: dict[Precedent, tuple[list[Precedent], int]] = {}
        self._bytes = 0

    def charge(self, precedent: Precedent, variants: list[Precedent]) -> None:
        """Over the budget, it will be taken out of `variants`."""
        if precedent.footprint:
            size = len(precedent.footprint.questions) + len(precedent.footprint.kept) + _PRECEDENT_BYTES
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
        self.possible = plan.options.reuse and not plan.ordered
        self.samples = Samples(plan)
        """For the launches that repeat none of these."""
        self.repeats, self.next_observation = 0, 1
        self._variants: dict[tuple[int, int, Hashable, bool], list[Precedent]] = {}
        self._masks: set[int] = set()
        self._latest: Evidence | None = None
        self._steered_runs = 0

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

    def _file_latest(self) -> None:
        latest, self._latest = self._latest, None
        if latest:
            self._file(latest, is_fresh=False)

    def _give_up(self) -> None:
        self.possible = False
        if self._steered_runs:
            self.drop_all()
            self._variants.clear()

    def _file(self, evidence: Evidence, is_fresh: bool) -> None:
        kernarg, addresses, precedent, logs, queue = evidence
        counts = precedent.block_counts
        steering = steering_of(self._plan, counts, logs["reads"])
        if steering is None:
            return self._give_up()
        mask, loads = steering
        if loads:
            self._steered_runs += 1
            if not is_fresh:
                return None
            reach = list(zip((~logs["not_begin"]).tolist(), logs["end"].tolist(), strict=True))
            spans = spans_of(self._plan, loads, reach, counts["entries"], queue)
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
            del variants[_MOST_VARIANTS - 1 :]  # A cold one is not the budget's.
        variants.insert(0, precedent)
        self._budget.charge(precedent, variants)

    def drop_all(self) -> None:
        for variants in self._variants.values():
            for precedent in list(variants):
                self._budget.drop(precedent)
