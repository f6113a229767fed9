"""What decided a modelled run's addresses, branches and EXEC masks: some arguments, memory and atomics."""

from __future__ import annotations

import ctypes
import functools
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import xxhash

from rocprof_py.gcd.engine.flow import TIMED_ROUTINES
from rocprof_py.gcd.engine.layout import KERNARG_SLOTS, Access, Atomic, Flag
from rocprof_py.gcd.engine.liveness import steering_steps
from rocprof_py.gcd.engine.program import Program
from rocprof_py.gcd.engine.steps import Step
from rocprof_py.gcd.memory import MemoryKind
from rocprof_py.gcd.plan import Plan
from rocprof_py.targets import WAVE_SIZE

_OTHER_MEMORY = 1 << KERNARG_SLOTS
_LAST_SLOT = 1 << KERNARG_SLOTS - 1
_LOGGED = ("scalar_access", "global_access", "flat_access", "buffer_access")
_FOLLOWED = ("global_access", "buffer_access")
"""The routines of which every atomic has its outcome followed: see `outcomes.h`."""
_WITHOUT_MEMORY = ("lds_swizzle", "lds_permute", "lds_bpermute")
_MOST_PATHS = 512
_SPARSEST, _FREE_BYTES = 8, 1 << 16
"""Memory is not worth a digest if it is so many times what the loads took from it, beyond these bytes."""

Spans = tuple[tuple[int, int], ...]
"""Ranges of addresses, in order and apart."""


class Steering(NamedTuple):
    bits: int
    """Of the arguments."""
    loads: list[int]
    """The steps that read other memory."""
    has_atomics: bool
    """Whether the values that atomics returned did."""


_known: WeakKeyDictionary[Program, dict[bytes, Steering | None]] = WeakKeyDictionary()


def steering_of(plan: Plan, counts: Any, reads: Any) -> Steering | None:
    """From a run's `BlockCounts`, and what its steps read. None if anything else may have had a say."""
    ran, unmasked = counts["entries"] > 0, counts["lanes"] == WAVE_SIZE * counts["entries"]
    known, path = _known.setdefault(plan.program, {}), ran.tobytes() + unmasked.tobytes() + reads.tobytes()
    if path not in known and len(known) < _MOST_PATHS:
        known[path] = _analysed(plan, ran, unmasked, reads.tolist())
    return known.get(path)


def _analysed(plan: Plan, ran: Any, unmasked: Any, reads: list[int]) -> Steering | None:
    flow = plan.program.flow
    executed = [block for block in flow.blocks if ran[block.index]]
    if plan.ordered and any(map(_is_unforeseeable, (step for block in executed for step in block.steps))):
        return None
    at_entry, steering = steering_steps(
        flow, executed, {block for block in executed if unmasked[block.index]}
    )
    if plan.dispatch_id_sgpr is not None and at_entry >> plan.dispatch_id_sgpr & 3:
        return None
    descriptor = plan.kernel.info.descriptor
    first, count = descriptor.preloaded_words
    slots, loads = (at_entry >> descriptor.first_preloaded_sgpr & (1 << count) - 1) << first, []
    atomics = {index for index in steering if _is_followed(flow.steps[index])}
    for index, registers in steering.items():
        step, read = flow.steps[index], reads[index]
        if not step.bytes or step.routine in _WITHOUT_MEMORY or index in atomics:
            continue
        if step.routine not in _LOGGED or not read or step.flags & Flag.POLLS:
            return None
        if read & _OTHER_MEMORY:
            if step.routine == "flat_access":  # whose other waves may have read LDS
                return None
            loads.append(index)
        elif (
            step.routine == "scalar_access" and read.bit_count() == step.bytes // 4 and not read & _LAST_SLOT
        ):
            read = (registers >> step.results[0].value) * (read & -read)  # Only the words that matter.
        slots |= read & ~_OTHER_MEMORY
    words = (0xFFFF_FFFF << 32 * slot for slot in range(slots.bit_length()) if slots >> slot & 1)
    beyond = -1 << 32 * KERNARG_SLOTS if slots >= _LAST_SLOT else 0
    return Steering(functools.reduce(operator.or_, words, beyond), loads, bool(atomics))


def _is_followed(step: Step) -> bool:
    return step.access is Access.ATOMIC and step.routine in _FOLLOWED


def _is_unforeseeable(step: Step) -> bool:
    """Whether it needs the model, waits for others, or is a compare-and-swap that might go unnoticed."""
    if not step.flags & Flag.POLLS:
        return step.routine in TIMED_ROUTINES
    is_swap = step.access is Access.ATOMIC and step.atomic == Atomic.CMPSWAP
    return step.routine in ("gws_arrive", "invalidate_l1") or (is_swap and not _is_followed(step))


def spans_of(plan: Plan, loads: list[int], reach: Any, entries: Any, queue: tuple[int, int]) -> Spans | None:
    """Where those loads read, if that is device memory which the run left as it found it.

    `reach` has each step's least and greatest address, `entries` each block's runs, and `queue` is the range
    that the launch itself filled.
    """
    steps = plan.program.flow.steps
    spans = _merged(reach[index] for index in loads)
    stores = _merged(reach[index] for index, step in enumerate(steps) if step.access is not Access.LOAD)
    for begin, end in spans:
        if not _is_on_device(plan, begin, end) or any(
            low < end and begin < high for low, high in (*stores, queue)
        ):
            return None
    runs = plan.program.by_step(entries)
    loaded = sum(int(runs[index]) * steps[index].bytes * WAVE_SIZE for index in loads)
    is_dense = sum(end - begin for begin, end in spans) <= _SPARSEST * loaded + _FREE_BYTES
    return spans if is_dense else None


def can_be_undone(plan: Plan, reach: Any) -> bool:
    """Whether the run wrote only to the device's own memory, and only with vector instructions."""
    steps = zip(plan.program.flow.steps, reach, strict=True)
    writes = [(step, span) for step, span in steps if step.access is not Access.LOAD and span[1]]
    return all(not step.routine.startswith("scalar") and _is_on_device(plan, *span) for step, span in writes)


def _is_on_device(plan: Plan, begin: int, end: int) -> bool:
    """Whether it lies in one allocation that only the device's work changes.

    A scalar load may be widened into the gap after its allocation.
    """
    allocation = plan.memory.find(begin)
    if not allocation or allocation.kind is not MemoryKind.DEVICE or allocation.address in plan.memory.files:
        return False
    return end <= allocation.end + 64


def _merged(ranges: Iterable[tuple[int, int]]) -> Spans:
    """Those of steps that touched nothing end at zero."""
    spans: list[tuple[int, int]] = []
    for begin, end in sorted(pair for pair in ranges if pair[1]):
        if spans and begin <= spans[-1][1]:
            begin, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((begin, end))
    return tuple(spans)


def digests(spans: Spans) -> list[int]:
    """Of what they hold now."""
    return [
        xxhash.xxh3_128_intdigest((ctypes.c_char * (end - begin)).from_address(begin)) for begin, end in spans
    ]
