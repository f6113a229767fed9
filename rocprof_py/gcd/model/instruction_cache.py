"""Misses of the instruction caches and their time, from how often each block of a finished dispatch ran.

Code stays cached between dispatches, so code that fits never misses. Otherwise a block misses if more code
than the cache holds has run since it last did. The waves that share a cache go through such code together,
since those behind catch up with the first while it waits: one misses, and the others wait for the same lines.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.tables import FETCH_BYTES
from rocprof_py.gcd.model.instruction_counters import Executed, count_instructions
from rocprof_py.gcd.model.layout import TICKS_PER_CYCLE
from rocprof_py.gcd.model.tallies import Tallies
from rocprof_py.targets import Device

# From SQ_IFETCH_LEVEL and SQC_TC_INST_REQ in the first and the later launches of vcopy.
HIT_CYCLES = 16
_MISS_CYCLES = 370
LINES_PER_MISS = 3

_LINE_BYTES = 64
_WAYS = 4
"""A guess. It only says how far beyond the cache's size a loop has to be before all of it misses."""
_INDIRECT = ("s_setpc_b64", "s_swappc_b64")
_STRETCHED_TOTALS = ("time", "wave_time", "simd_busy_time", "engine_busy_time", "launch_stall_time")


def with_instruction_misses(
    tallies: Tallies, executed: Executed, device: Device, resident_waves: int
) -> Tallies:
    """A stall first uses up the time that waves were ready but queued. The rest stretches the dispatch."""
    missed = _missed_bytes(executed, device.architecture.instruction_cache_bytes)
    waits = round(missed / (LINES_PER_MISS * _LINE_BYTES))
    if not waits:
        return tallies
    tallies = tallies.like(tallies.flattened())
    totals, channels = tallies.totals, tallies.channels
    stall = waits * _MISS_CYCLES * TICKS_PER_CYCLE
    issuing = 4 * TICKS_PER_CYCLE * count_instructions(executed)["SQ_ACTIVE_INST_ANY"]
    lives = int(totals["wave_time"][0])
    queued = max(lives - int(totals["wait_time"][0]) - issuing, 0)
    stretch = 1 + max(stall - queued, 0) / lives
    for times in (
        *(totals[name] for name in _STRETCHED_TOTALS),
        tallies.cus["resident_time"],
        tallies.busy["slots"],
    ):
        times[:] = np.rint(times * stretch)
    totals["wait_time"] += stall
    totals["fetch_stall_time"] = stall

    misses = -(-waits * _caches_used(tallies, device) // resident_waves)
    totals["fetch_misses"], totals["fetch_duplicates"] = misses, waits - misses
    # The L2 has the code, and its channels share the requests evenly.
    requests = (misses * LINES_PER_MISS + np.arange(len(channels))) // len(channels)
    channels["reads"] += requests
    channels["hits"] += requests
    return tallies


def _caches_used(tallies: Tallies, device: Device) -> int:
    """Neighbours in a shader engine share one."""
    cus, engines = np.flatnonzero(tallies.cus["resident_time"]), device.chip.shader_engines
    return len(np.unique(cus - cus // engines % device.architecture.cus_per_scalar_cache * engines))


def _missed_bytes(executed: Executed, capacity: int) -> float:
    """Added over all waves.

    From the innermost loop outwards: a block's runs beyond one for each visit to the loop come round again
    within it, and the others are left to the next loop out. The last loop is the whole grid's.
    """
    if FETCH_BYTES * sum(executed.tables.fetches) <= capacity:
        return 0
    runs = executed.blocks["entries"].astype(np.float64)
    sizes = FETCH_BYTES * np.array(executed.tables.fetches) * (runs > 0)
    if sizes.sum() <= capacity:
        return 0
    missed = 0.0
    for loop, visits in (*_loops(executed), (slice(None), 0)):
        first = np.minimum(runs[loop], visits)
        if sizes[loop].sum() > capacity:
            between = _bytes_between_runs(sizes[loop], runs[loop])
            # A sweep of a set that is one line over its ways misses on all of them.
            share = np.clip((1 - capacity / np.maximum(between, 1)) * (_WAYS + 1), 0, 1)
            missed += float(np.sum((runs[loop] - first) * share * sizes[loop]))
        runs[loop] = first
    return missed


def _bytes_between_runs(sizes: Any, runs: Any) -> Any:
    """By block: the code of one round. A block that runs less often counts by its chance of having run."""
    order = np.argsort(runs, kind="stable")
    sizes, runs, between = sizes[order], runs[order], np.empty(len(order))
    between[order] = np.cumsum(sizes * runs) / np.maximum(runs, 1) + sizes.sum() - np.cumsum(sizes)
    return between


def _loops(executed: Executed) -> Iterator[tuple[slice, int]]:
    """The blocks that a taken branch leads back over, the fewest first, and how often waves came into them.

    A return from a call comes in anew, which leaves such a loop to be judged with all the code around it.
    """
    tables = executed.tables
    blocks = np.frombuffer(tables.blocks, np.dtype(layout.Block))
    entries, taken = (executed.blocks[name].astype(np.int64) for name in ("entries", "taken"))
    fallen = (entries - taken) * (blocks["next"] > 0)
    fallen[np.array(tables.owners)[np.isin(tables.opcodes, _INDIRECT)]] = 0
    backwards = np.flatnonzero((taken > 0) & (blocks["taken"] <= np.arange(len(blocks))))
    ends = {int(blocks["taken"][index]): index + 1 for index in backwards.tolist()}
    for begin, end in sorted(ends.items(), key=lambda span: span[1] - span[0]):
        loop = slice(begin, end)
        within = sum(
            counts[loop][(begin <= targets[loop]) & (targets[loop] < end)].sum()
            for counts, targets in ((fallen, blocks["next"]), (taken, blocks["taken"]))
        )
        yield loop, int(entries[loop].sum() - within)
