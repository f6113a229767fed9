"""Knowing when a launch will repeat an earlier one's records exactly, so that the model can be skipped.

The records follow from addresses, branches and EXEC masks. If, in a modelled run, these depended on nothing
but the launch's shape and some words of its arguments, then any launch with the same shape and words takes
the same path and makes the same accesses, whatever the data in memory.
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
from rocprof_py.targets import WAVE_SIZE

_MOST_RESULTS = 256
_OTHER_MEMORY = 1 << KERNARG_SLOTS
_LAST_SLOT = 1 << KERNARG_SLOTS - 1
_LOGGED = ("scalar_access", "global_access", "flat_access")
_WITHOUT_MEMORY = ("lds_swizzle", "lds_permute", "lds_bpermute")


@dataclass(frozen=True, slots=True)
class Precedent:
    result: DispatchResult
    block_counts: Any


class Precedents:
    """The modelled launches of one plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.possible = plan.options.reuse and not plan.ordered
        self.repeats = 0
        self._results: dict[tuple[int, int, Hashable], Precedent] = {}
        self._masks: set[int] = set()
        self._analyses: dict[bytes, int | None] = {}
        self._latest: tuple[bytes, Hashable, Precedent, Any] | None = None

    def remember(self, kernarg: bytes, addresses: Hashable, precedent: Precedent, reads: Any) -> None:
        """`addresses` stands for what lies where in memory, and `reads` says which arguments each step read.

        The analysis waits for a next launch, which many plans never see.
        """
        if self.possible:
            self._latest = (kernarg, addresses, precedent, reads)

    def find(self, kernarg: bytes, addresses: Hashable) -> Precedent | None:
        if self._latest:
            self._file(*self._latest)
            self._latest = None
        arguments = int.from_bytes(kernarg, "little")
        for mask in self._masks:
            if found := self._results.get((mask, arguments & mask, addresses)):
                return found
        return None

    def _file(self, kernarg: bytes, addresses: Hashable, precedent: Precedent, reads: Any) -> None:
        counts = precedent.block_counts
        ran, unmasked = counts["entries"] > 0, counts["lanes"] == WAVE_SIZE * counts["entries"]
        evidence = ran.tobytes() + unmasked.tobytes() + reads.tobytes()
        if evidence not in self._analyses:
            self._analyses[evidence] = self._steering_bits(ran, unmasked, reads.tolist())
        mask = self._analyses[evidence]
        if mask is None or len(self._analyses) > _MOST_RESULTS:
            self.possible = False
            return
        if len(self._results) == _MOST_RESULTS:
            del self._results[next(iter(self._results))]
        self._masks.add(mask)
        self._results[mask, int.from_bytes(kernarg, "little") & mask, addresses] = precedent

    def _steering_bits(self, ran: Any, unmasked: Any, reads: list[int]) -> int | None:
        """The bits of the arguments that decided the records, or None if other data had a say."""
        flow = self._plan.program.flow
        executed = [block for block in flow.blocks if ran[block.index]]
        at_entry, steering = steering_steps(
            flow, executed, {block for block in executed if unmasked[block.index]}
        )
        if self._plan.dispatch_id_sgpr is not None and at_entry >> self._plan.dispatch_id_sgpr & 3:
            return None
        first, count = self._plan.kernel.info.descriptor.preloaded_words
        slots = (1 << count) - 1 << first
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
