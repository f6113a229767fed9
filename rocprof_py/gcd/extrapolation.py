"""Modelling only samples of a huge grid. The kernel itself always runs in full, and in order.

Once the device is full and its caches are warm, like workgroups add the same to each count. So the model
measures that rate in windows all through the grid, from its start to its end, and the gaps between them only
execute. The engine still counts what the workgroups of a gap do. When that drifts from what the last window
saw, the next window begins at once. Each gap is charged at the rates of the windows on either side, and the
windows' weights are then adjusted until they account for just the work that the engine counted.
"""

from __future__ import annotations

import functools
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.program import Program
from rocprof_py.gcd.execution import Execution
from rocprof_py.gcd.model.layout import LINE_BYTES
from rocprof_py.gcd.model.tallies import Tallies

LEAST_INSTRUCTIONS = 1 << 28
"""A grid that promises fewer wave instructions is modelled whole."""

_WARM_UPS_IN_LEAST = 128
"""The model warms up for this part of those, in whole fills of the device, and measures twice as long."""
_FIRST_WARM_UPS_IN_GRID = 32
_MOST_WINDOWS = 24
_LEAST_GAP_WARM_UPS = 9
_CHECKS = 1024
"""How often in the whole grid a gap is compared with its window."""
_LEAST_CHECKED_GROUPS = 64
_DRIFT = 0.005
"""A gap ends when it differs from its window by this part of the whole grid's work of any kind."""
_ALIKE = 0.05
"""Windows whose work differs by less say little about where in the gap between them the change came."""
_CALIBRATION = 2000
"""How much more it matters to account for the counted work than to keep the windows' weights."""

_ACCESSES = {
    f"{path}_{access.name.lower()}s": (routines, access)
    for path, routines in (
        ("flat", ("global_access", "flat_access", "scratch_access")),
        ("buffer", ("buffer_access",)),
    )
    for access in layout.Access
}
"""The columns of `CuCounts` that count instructions, and which."""


@dataclass(frozen=True, slots=True)
class _Window:
    counts: Any
    """The model's, flattened, for each workgroup."""
    work: Any
    """The same in the terms of `Sampler._work`."""
    warm_up_groups: int
    warm_up_counts: Any
    """In all, since the window before."""


@dataclass(frozen=True, slots=True)
class _Gap:
    groups: int
    work: Any
    """For each workgroup."""


class Sampler:
    """Steers one modelled execution through its grid."""

    def __init__(self, execution: Execution) -> None:
        self._execution, self._total = execution, execution.dispatch.group_count
        self._work_by_block = _work_by_block(execution.plan.program)
        self._owners = np.array(execution.plan.program.tables.owners)
        self._windows: list[_Window] = []
        self._gaps: list[_Gap] = []
        execution.dispatch.sampled = True
        self._legs = self._route()
        self.go_on()

    def go_on(self) -> None:
        """Set the next mark, when the simulator has reached the last."""
        next(self._legs, None)

    def estimate(self) -> Tallies | None:
        """At the end: the counts for the whole grid, or None if the model has seen all of it."""
        if not self._gaps:
            return None
        self._legs.close()
        modelled = self._execution.tallies()
        counts, groups = modelled.flattened(), np.zeros(len(self._windows))
        for index, gap in enumerate(self._gaps):
            before, after = self._windows[index : index + 2]
            later = _likeness(gap.work, before.work, after.work)
            # After a gap the caches hold the wrong lines, so the warm-up is estimated too.
            counts -= after.warm_up_counts
            groups[index : index + 2] += gap.groups * (1 - later), gap.groups * later + after.warm_up_groups
        unseen = self._work() - _work_in(modelled.like(counts))
        groups = _calibrated(groups, np.array([window.work for window in self._windows]), unseen)
        estimated = sum(n * window.counts for n, window in zip(groups, self._windows, strict=True))
        return with_exact_counts(_written_back(modelled.like(counts + estimated), modelled), self._execution)

    def _route(self) -> Generator[None, None, None]:
        fill = self._execution.plan.resident_groups
        setup, dispatch = self._execution.simulator.setup, self._execution.dispatch
        yield from self._model(fill)
        while True:
            per_group = self._instructions() / dispatch.groups_started
            warm_up = fill * max(round(LEAST_INSTRUCTIONS / _WARM_UPS_IN_LEAST / per_group / fill), 1)
            # The last window is followed by a full device running empty.
            tail = 3 * warm_up + fill + 2 * dispatch.batch_groups
            if self._total - dispatch.groups_started <= tail + 4 * warm_up:
                break
            if per_group * self._total >= LEAST_INSTRUCTIONS:
                yield from self._sample(warm_up, tail)
                break
            yield from self._model(warm_up)
        setup.pause_after_groups = 0

    def _sample(self, warm_up: int, tail: int) -> Iterator[None]:
        dispatch = self._execution.dispatch
        longest = max(_LEAST_GAP_WARM_UPS * warm_up, self._total // _MOST_WINDOWS)
        # Write-backs reach their pace only once the L2 has been filled, and then some.
        chip = self._execution.plan.device.chip
        lines = 2 * chip.dies * chip.l2_bytes // LINE_BYTES
        first = min(
            lines * dispatch.groups_started // max(dispatch.spread, 1), self._total // _FIRST_WARM_UPS_IN_GRID
        )
        yield from self._model(max(max(first, warm_up) - self._execution.simulator.setup.groups_retired, 1))
        retired_before, before = self._now()
        while True:
            retired, begin = self._now()
            yield from self._model(2 * warm_up)
            warming = retired - retired_before, begin - before
            retired_before, before = self._now()
            groups, counts = retired_before - retired, before - begin
            work = _work_in(self._execution.tallies().like(counts))
            self._windows.append(_Window(counts / groups, work / groups, *warming))
            room = self._total - dispatch.groups_started - tail
            if room < warm_up:
                return
            # The golden ratio keeps the windows from falling on the same part of every row or plane.
            length = int(longest * (0.5 + len(self._windows) * 0.618034 % 1))
            self._gaps.append((yield from self._skip(room if room < length + 2 * tail else length)))
            yield from self._model(warm_up)

    def _model(self, groups: int) -> Iterator[None]:
        setup = self._execution.simulator.setup
        setup.pause_after_groups = setup.groups_retired + groups
        yield

    def _skip(self, most: int) -> Generator[None, None, _Gap]:
        simulator, expected = self._execution.simulator, self._windows[-1].work
        first, groups = self._work(), 0
        while True:
            step = min(max(self._total // _CHECKS, _LEAST_CHECKED_GROUPS), most - groups)
            simulator.native.leave_unmodelled(simulator.handle, step)
            yield
            groups += step
            work = self._work()
            allowed = _DRIFT * self._total * np.maximum(work / simulator.dispatch.groups_started, expected)
            if groups == most or np.any(np.abs(work - first - groups * expected) > allowed):
                return _Gap(groups, (work - first) / groups)

    def _instructions(self) -> int:
        return int(self._execution.block_counts()["entries"][self._owners].sum())

    def _work(self) -> Any:
        """What the engine has done so far, by kind. The model counts the same kinds: see `_work_in`."""
        entries, dispatch = (
            self._execution.block_counts()["entries"].astype(np.int64),
            self._execution.dispatch,
        )
        *accesses, lds, valu, matrix = entries @ self._work_by_block
        return np.array([*accesses, lds + dispatch.flat_lds_accesses, valu, matrix, dispatch.spread])

    def _now(self) -> tuple[int, Any]:
        return self._execution.simulator.setup.groups_retired, self._execution.tallies().flattened()


def with_exact_counts(tallies: Tallies, execution: Execution) -> Tallies:
    """Memory instructions were all counted. Only their division among compute units is an estimate."""
    tallies = tallies.like(tallies.flattened())
    cus, entries = tallies.cus, execution.block_counts()["entries"].astype(np.int64)
    before = {kind: cus[f"flat_{kind}"] + cus[f"buffer_{kind}"] for kind in ("loads", "stores")}
    for name, total in zip(
        _ACCESSES, (entries @ _work_by_block(execution.plan.program)).tolist(), strict=False
    ):
        weights = np.cumsum(cus[name] if cus[name].any() else np.ones(len(cus))).astype(np.float64)
        cus[name] = np.diff(np.rint(weights / weights[-1] * total), prepend=0)
    for kind, estimated in before.items():
        share = np.minimum(cus[f"coalesced_{kind}"] / np.maximum(estimated, 1), 1)
        cus[f"coalesced_{kind}"] = np.rint(share * (cus[f"flat_{kind}"] + cus[f"buffer_{kind}"]))
    return tallies


def _written_back(estimate: Tallies, modelled: Tallies) -> Tallies:
    """Write-backs come in bursts, long after their stores. So a window answers for what it has left dirty.

    The same share of that leaves the L2 as of all that the model has seen written.
    """
    channels = estimate.channels
    left, written = (modelled.channels[name].sum() for name in ("dirty_halves", "fabric_writes"))
    owed = (channels["dirty_halves"].sum() - left) * (written / max(written + left, 1))
    factor = max(1 + owed / max(channels["fabric_writes"].sum(), 1), 0)
    for name in ("writebacks", "fabric_writes", "fabric_whole_writes", "fabric_write_time"):
        channels[name] = np.rint(channels[name] * factor)
    return estimate


def _work_in(tallies: Tallies) -> Any:
    totals = (tallies.totals[name][0] for name in ("lds_accesses", "valu_quads", "matrix_quads", "spread"))
    return np.array([*(tallies.cus[name].sum() for name in _ACCESSES), *totals])


def _calibrated(groups: Any, work: Any, wanted: Any) -> Any:
    """Weights near `groups` with which the windows' `work` adds up to `wanted`, by ridge regression."""
    total, kinds = groups.sum(), wanted > 0
    shares, relative = groups / total, work[:, kinds] * total / wanted[kinds]
    for _ in range(3):  # A weight that would fall below zero leaves more to the others.
        moments = (relative.T * shares) @ relative + np.eye(relative.shape[1]) / _CALIBRATION
        shares = shares * np.maximum(1 + relative @ np.linalg.solve(moments, 1 - shares @ relative), 0)
    return np.round(shares * total, 2)  # Hosts differ in the last bits.


def _likeness(work: Any, first: Any, second: Any) -> float:
    """Where some work lies between that of two windows, from 0 to 1. Between like windows it is a half."""
    scale = np.maximum(np.maximum(first, second), 1e-9)
    way, reached = (second - first) / scale, (work - first) / scale
    return float(np.clip((np.sum(reached * way) + _ALIKE**2 / 2) / (np.sum(way * way) + _ALIKE**2), 0, 1))


@functools.lru_cache(8)
def _work_by_block(program: Program) -> Any:
    """Of one entry of each block: each of `_ACCESSES`, LDS accesses, vector and matrix work."""
    steps, blocks, routines = program.steps, program.blocks, np.array(program.tables.routines)
    owners = np.repeat(np.arange(len(blocks)), blocks["step_count"])

    def per_block(by_step: Any) -> Any:
        return np.bincount(owners, by_step, len(blocks))

    def quads(work: Any, kind: int) -> Any:
        return (work // np.uint64(kind) % np.uint64(1 << layout.WORK_BITS)).astype(np.int64)

    columns = [
        *(
            per_block(np.isin(routines, names) & (steps["access"] == access))
            for names, access in _ACCESSES.values()
        ),
        per_block(np.char.startswith(routines, "lds_")),
        *(
            per_block(quads(steps["work"], kind)) + quads(blocks["work"], kind)
            for kind in (layout.VALU_WORK, layout.MATRIX_WORK)
        ),
    ]
    return np.stack(columns, axis=1).astype(np.int64)
