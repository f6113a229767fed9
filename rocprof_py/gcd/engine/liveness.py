"""Which registers matter at each point of a kernel.

A write under a partial EXEC mask leaves the other lanes as they were, so a vector register is tracked twice:
for the lanes that are active at that point, and for those that are not.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from rocprof_py.gcd.engine.flow import Block, Flow
from rocprof_py.gcd.engine.layout import MODE, Atomic, Condition, Slot
from rocprof_py.gcd.engine.steps import EXEC_BITS, SCALAR_BITS, ExecChange, Step, registers
from rocprof_py.gcd.isa.instruction import SCC, VCC, Operand

_BRANCH_READS = {
    Condition.SCC0: 1 << SCC,
    Condition.SCC1: 1 << SCC,
    Condition.VCCZ: 3 << VCC,
    Condition.VCCNZ: 3 << VCC,
    Condition.VSKIP: 1 << MODE,
}


class Live(NamedTuple):
    """Sets of registers. Scalar ones count as active."""

    active: int = 0
    inactive: int = 0

    @property
    def anywhere(self) -> int:
        return self.active | self.inactive


_Transfer = Callable[[Block, Step, Live], Live]


def _under_own_exec(step: Step, live: Live) -> Live:
    """What is live after a step, in terms of the EXEC mask that the step itself ran under."""
    change = step.exec_change
    if change is ExecChange.NONE:
        return live
    active = live.active if change is ExecChange.WIDENS else live.active | live.inactive
    inactive = live.inactive if change is ExecChange.NARROWS else live.inactive | live.active & ~SCALAR_BITS
    return Live(active, inactive)


def _before(step: Step, after: Live, reads: int) -> Live:
    inactive = after.inactive | reads & ~SCALAR_BITS if step.crosses_lanes else after.inactive
    return Live(after.active & ~step.writes | reads, inactive)


def _solve(blocks: Collection[Block], transfer: _Transfer) -> tuple[dict[Block, Live], dict[int, Live]]:
    """What is live at the start of each block, and after each step by its index."""
    at_start = dict.fromkeys(blocks, Live())
    at_end: dict[Block, Live] = {}
    after: dict[int, Live] = {}
    at_targets, changed = Live(), True
    while changed:
        changed = False
        for block in reversed(at_start):
            active, inactive = _BRANCH_READS.get(block.condition, 0) | EXEC_BITS, 0
            onward = (at_start.get(successor, Live()) for successor in block.successors)
            for needed in [at_targets] if block.jumps else onward:
                active, inactive = active | needed.active, inactive | needed.inactive
            live = Live(active, inactive)
            if at_end.get(block) == live:
                continue
            at_end[block], changed = live, True
            for index in reversed(range(len(block.steps))):
                step = block.steps[index]
                live = after[block.first_step + index] = _under_own_exec(step, live)
                live = transfer(block, step, live)
            at_start[block] = live
            if block.is_target:
                at_targets = Live(at_targets.active | live.active, at_targets.inactive | live.inactive)
    return at_start, after


def is_idle(step: Step, after: Live) -> bool:
    """Whether it only computes what nothing reads."""
    return bool(step.alu and step.writes) and not step.writes & (after.anywhere | EXEC_BITS | 1 << MODE)


class Liveness:
    """The registers whose values some later instruction reads."""

    def __init__(self, flow: Flow) -> None:
        self.at_start, self.after = _solve(
            flow.blocks,
            lambda _, step, live: (
                live if is_idle(step, live) else _before(step, live, step.reads | EXEC_BITS)
            ),
        )
        self.at_entry = self.at_start[flow.entry]


def steering_steps(
    flow: Flow, executed: Collection[Block], unmasked: Collection[Block]
) -> tuple[int, dict[int, int]]:
    """The registers that reach an address, a branch or EXEC: at the entry, and among each step's results.

    Only the `executed` blocks count, and in the `unmasked` ones every lane is active. Both describe one run,
    and hold again for any other in which the steps found here give the same results, and the same
    compare-and-swaps succeed.
    """
    tests = {id(step) for block in executed for step in _tests_of_swaps(block)}

    def transfer(block: Block, step: Step, live: Live) -> Live:
        if (
            block in unmasked
            and not step.crosses_lanes
            and not any(s.routine == "dpp_end" for s in block.steps)
        ):
            live = Live(live.active, live.inactive & ~step.writes)
        reads = step.reads if _steers(step, live) and id(step) not in tests else registers(step.addresses)
        return _before(step, live, reads | EXEC_BITS)

    at_start, after = _solve(executed, transfer)
    steering = {index: live for index, live in after.items() if _steers(flow.steps[index], live)}
    by_step = {index: registers(flow.steps[index].results) & live.active for index, live in steering.items()}
    return at_start[flow.entry].active, by_step


def _tests_of_swaps(block: Block) -> Iterator[Step]:
    """The comparisons that only ask whether a global compare-and-swap has succeeded."""
    pair: set[int] = set()
    for step in block.steps:
        compares = step.alu and not step.indexed and re.fullmatch(r"v_cmp_(eq|ne)_[iu](32|64)", step.alu.name)
        if compares and pair == {0 if each.part is not None else registers((each,)) for each in step.sources}:
            yield step
        if step.indexed or step.exec_change is not ExecChange.NONE or step.writes & sum(pair):
            pair = set()
        compared = step.arguments[Slot.DATA2] if step.routine == "global_access" and step.results else None
        if step.atomic == Atomic.CMPSWAP and isinstance(compared, Operand):
            held = registers((compared._replace(type=f"b{8 * step.bytes}"),))
            pair = set() if step.writes & held else {step.writes, held}


def _steers(step: Step, live: Live) -> bool:
    written = registers(step.results)
    return bool(step.indexed or written & live.active or (step.crosses_lanes and written & live.inactive))
