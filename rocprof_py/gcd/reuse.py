"""Knowing when a launch will repeat an earlier one's records exactly, so that the model can be skipped.

The records follow from addresses, branches and EXEC masks. If, in a modelled run, these depended on nothing
but the launch's shape and some words of its arguments, then any launch with the same shape and words takes
the same path and makes the same accesses, whatever the data in memory. With a warm cache it must also find
the same lines there.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from rocprof_py.gcd.engine.layout import KERNARG_SLOTS
from rocprof_py.gcd.engine.liveness import steering_steps
from rocprof_py.gcd.interface import DispatchResult
from rocprof_py.gcd.plan import Plan
from rocprof_py.gcd.warm_infinity_cache import WarmInfinityCache
from rocprof_py.gcd.warm_l2 import Footprint, WarmL2
from rocprof_py.targets import WAVE_SIZE

_MOST_RESULTS = 256
_MOST_VARIANTS = 8
_MOST_BYTES = 64 << 20
_PRECEDENT_BYTES = 40_000
"""About what the tallies of one take."""
_OTHER_MEMORY = 1 << KERNARG_SLOTS
_LAST_SLOT = 1 << KERNARG_SLOTS - 1
_LOGGED = ("scalar_access", "global_access", "flat_access")
_WITHOUT_MEMORY = ("lds_swizzle", "lds_permute", "lds_bpermute")

WarmCache = WarmL2 | WarmInfinityCache
"""The cache that keeps lines between a device's dispatches."""


@dataclass(frozen=True, slots=True, eq=False)
class Precedent:
    result: DispatchResult
    block_counts: Any
    footprint: Footprint | None
    """None if the caches were cold."""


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
    """The modelled launches of one plan. A launch has a variant for each state of the warm cache."""

    def __init__(self, plan: Plan, budget: Budget) -> None:
        self._plan, self._budget = plan, budget
        self.possible = plan.options.reuse and not plan.ordered
        self.repeats, self.next_observation = 0, 1
        self._variants: dict[tuple[int, int, Hashable, bool], list[Precedent]] = {}
        self._masks: set[int] = set()
        self._analyses: dict[bytes, int | None] = {}
        self._latest: tuple[bytes, Hashable, Precedent, Any] | None = None

    def remember(self, kernarg: bytes, addresses: Hashable, precedent: Precedent, reads: Any) -> None:
        """`addresses` stands for what lies where in memory, and `reads` says which arguments each step read.

        The analysis waits for a next launch, which many plans never see.
        """
        self._file_latest()
        self._latest = (kernarg, addresses, precedent, reads)

    def find(self, kernarg: bytes, addresses: Hashable, cache: WarmCache | None) -> Precedent | None:
        """`cache` is None for a cold launch."""
        if self._latest:
            self._file_latest()
        arguments = int.from_bytes(kernarg, "little")
        for mask in self._masks:
            for found in self._variants.get((mask, arguments & mask, addresses, cache is None), ()):
                if cache is None or (found.footprint and cache.fits(found.footprint)):
                    return found
        return None

    def _file_latest(self) -> None:
        if not self._latest:
            return
        (kernarg, addresses, precedent, reads), self._latest = self._latest, None
        counts = precedent.block_counts
        ran, unmasked = counts["entries"] > 0, counts["lanes"] == WAVE_SIZE * counts["entries"]
        evidence = ran.tobytes() + unmasked.tobytes() + reads.tobytes()
        if evidence not in self._analyses:
            self._analyses[evidence] = self._steering_bits(ran, unmasked, reads.tolist())
        mask = self._analyses[evidence]
        if mask is None or len(self._analyses) > _MOST_RESULTS:
            self.possible = False
            return
        if len(self._variants) == _MOST_RESULTS:
            for old in list(self._variants.pop(next(iter(self._variants)))):
                self._budget.drop(old)
        self._masks.add(mask)
        key = (mask, int.from_bytes(kernarg, "little") & mask, addresses, precedent.footprint is None)
        variants = self._variants.setdefault(key, [])
        if len(variants) == _MOST_VARIANTS:
            self._budget.drop(variants[-1])
        variants.insert(0, precedent)
        self._budget.charge(precedent, variants)

    def drop_all(self) -> None:
        for variants in self._variants.values():
            for precedent in list(variants):
                self._budget.drop(precedent)

    def _steering_bits(self, ran: Any, unmasked: Any, reads: list[int]) -> int | None:
        """The bits of the arguments that decided the records, or None if other data had a say."""
        flow = self._plan.program.flow
        executed = [block for block in flow.blocks if ran[block.index]]
        at_entry, steering = steering_steps(
            flow, executed, {block for block in executed if unmasked[block.index]}
        )
        if self._plan.dispatch_id_sgpr is not None and at_entry >> self._plan.dispatch_id_sgpr & 3:
            return None
        descriptor = self._plan.kernel.info.descriptor
        first, count = descriptor.preloaded_words
        slots = (at_entry >> descriptor.first_preloaded_sgpr & (1 << count) - 1) << first
        for index, registers in steering.items():
            step, read = flow.steps[index], reads[index]
            if not step.bytes or step.routine in _WITHOUT_MEMORY:
                continue
            if step.routine not in _LOGGED or not read or read & _OTHER_MEMORY:
                return None
            if (
                step.routine == "scalar_access"
                and read.bit_count() == step.bytes // 4
                and not read & _LAST_SLOT
            ):
                read = (registers >> step.results[0].value) * (read & -read)  # Only the words that matter.
            slots |= read
        words = (0xFFFF_FFFF << 32 * slot for slot in range(slots.bit_length()) if slots >> slot & 1)
        beyond = -1 << 32 * KERNARG_SLOTS if slots >= _LAST_SLOT else 0
        return functools.reduce(operator.or_, words, beyond)
