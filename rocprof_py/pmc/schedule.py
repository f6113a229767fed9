"""Fitting counters into passes, within the slots of each hardware block."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from rocprof_py.errors import RocprofError
from rocprof_py.pmc.definitions import ACCUMULATORS, LEVELS, Block, Counter, Request

_SEARCH_STEPS = 20_000
_ACCUMULATOR = Block("accumulator", 1, 1)
"""A pass can integrate one level counter, since it cannot name an accumulator twice."""

Slots = dict[tuple[Block, int], frozenset[Counter]]
"""The counters on each instance of each block."""


@dataclass(frozen=True, eq=False)
class _Item:
    """Requests that have to share a pass, in this order."""

    requests: tuple[Request, ...]

    @functools.cached_property
    def slots(self) -> Slots:
        slots = _slots(self.requests)
        counters = [counter for request in self.requests for counter, _ in request.inputs]
        if any(counter.name in ACCUMULATORS for counter in counters):
            slots[_ACCUMULATOR, 0] = frozenset([item for item in counters if item.name in LEVELS][:1])
        return slots

    @property
    def weight(self) -> int:
        return len({pair for request in self.requests for pair in request.inputs})


def _slots(requests: Sequence[Request]) -> Slots:
    slots: Slots = {}
    for counter, instance in (pair for request in requests for pair in request.inputs):
        slots[counter.block, instance] = slots.get((counter.block, instance), frozenset()) | {counter}
    return slots


def _joined(used: Slots, wanted: Slots) -> Slots | None:
    """Both together, or None if a block runs out of slots."""
    changed = {}
    for place, counters in wanted.items():
        changed[place] = counters | used.get(place, counters)
        if len(changed[place]) > place[0].slots:
            return None
    return used | changed


def overflow(requests: Sequence[Request]) -> dict[Block, int]:
    """The blocks that one pass of these requests overfills, each with the slots that it would need."""
    needed: dict[Block, int] = {}
    for (block, _), counters in _slots(requests).items():
        if len(counters) > needed.get(block, block.slots):
            needed[block] = len(counters)
    return needed


def _items(requests: Sequence[Request]) -> list[_Item]:
    """The units of scheduling, heaviest first."""
    items: list[_Item] = []
    for request in requests:
        follows = request.readings[0].counter.name in ACCUMULATORS and items
        item = _Item((*items.pop().requests, request) if follows else (request,))
        if _joined({}, item.slots) is None:
            remedy = "Collect its counters in separate passes, or use --single-pass."
            raise RocprofError(f"Metric '{request.name}' doesn't fit in one group", remedy=remedy)
        items.append(item)
    unique = {tuple(request.name for request in item.requests): item for item in items}
    return sorted(unique.values(), key=operator.attrgetter("weight"), reverse=True)


def _first_fit(items: list[_Item]) -> list[list[_Item]]:
    groups: list[list[_Item]] = []
    used: list[Slots] = []
    for item in items:
        for number, slots in enumerate(used):
            if (joined := _joined(slots, item.slots)) is not None:
                used[number] = joined
                groups[number].append(item)
                break
        else:
            used.append(item.slots)
            groups.append([item])
    return groups


def propose(requests: Sequence[Request]) -> list[list[Request]]:
    """The grouping that rocprof proposes for a line that does not fit."""
    return [
        [request for item in group for request in item.requests] for group in _first_fit(_items(requests))
    ]


def least_passes(requests: Sequence[Request]) -> int:
    """A bound that no plan can beat: the passes that the busiest block needs."""
    return max(
        (-(-len(counters) // block.slots) for (block, _), counters in _slots(requests).items()), default=0
    )


def plan(requests: Sequence[Request]) -> list[list[Request]]:
    """The fewest passes that a bounded search finds. Each metric keeps all its inputs in one pass."""
    items = _items(requests)
    groups = _first_fit(items)
    # The items that fill most of a block are the hardest to place, so the search starts with them.
    items.sort(
        key=lambda item: (
            -sum({block: len(used) / block.slots for (block, _), used in item.slots.items()}.values())
        )
    )
    groups = min(groups, _first_fit(items), key=len)
    while len(groups) > least_passes(requests) and (fewer := _search(items, len(groups) - 1)):
        groups = fewer
    position = {request.name: index for index, request in enumerate(requests)}

    def order(item: _Item) -> tuple[bool, int]:
        # At the head of a line, nothing can come between a level counter and its accumulator.
        return (_ACCUMULATOR, 0) not in item.slots, position[item.requests[0].name]

    lines = [[request for item in sorted(group, key=order) for request in item.requests] for group in groups]
    return [list({request.name: request for request in line}.values()) for line in lines]


def _search(items: list[_Item], passes: int) -> list[list[_Item]] | None:
    """A packing into `passes` by backtracking, or None if there is none or the steps run out."""
    trail: list[tuple[int, Slots]] = []  # for each placed item, its pass and that pass's slots before it
    used: list[Slots] = [{} for _ in range(passes)]
    number = 0
    for _ in range(_SEARCH_STEPS):
        if len(trail) == len(items):
            groups = [
                [item for item, (at, _) in zip(items, trail, strict=True) if at == n] for n in range(passes)
            ]
            return [group for group in groups if group]
        # Empty passes are all alike, so only the first of them is tried.
        if number == passes or (number and not used[number - 1]):
            if not trail:
                return None
            number, before = trail.pop()
            used[number] = before
            number += 1
        elif (joined := _joined(used[number], items[len(trail)].slots)) is None:
            number += 1
        else:
            trail.append((number, used[number]))
            used[number], number = joined, 0
    return None
