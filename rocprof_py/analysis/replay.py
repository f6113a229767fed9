"""What a GPU's steady part would take if the host made other calls.

The calls are played again against one queue. The host runs ahead until a call holds it for all the work that
it has launched. A saving is the difference between two such plays, so what the model leaves out cancels.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from rocprof_py.analysis import account, idle, intervals, operations, steady
from rocprof_py.trace import columns
from rocprof_py.trace.columns import Ints, Mask


@dataclass(frozen=True)
class Script:
    """A step for each call that launches work, waits, or allocates. Other calls count as host code."""

    rows: Ints
    """In `api`."""
    begin: Ints
    end: Ints
    kind: npt.NDArray[np.int8]
    """As in `account.CALLS`."""
    operation: Ints
    """The first that it launched on this GPU, or -1."""
    host_ns: Ints
    """The host code before it."""
    mpi_ns: Ints
    """The MPI calls before it."""
    call_ns: Ints
    """The call itself, without any waiting."""
    work_ns: Ints
    """The time that its work adds to the GPU's."""
    waits: Mask
    latency_ns: int
    """From the end of a launch until the work begins on an idle GPU."""

    def time_ns(self) -> int:
        if not len(self.rows):
            return 0
        firsts = np.flatnonzero(np.append(True, self.waits[:-1]))
        lasts = np.append(firsts[1:], len(self.rows)) - 1
        host = np.cumsum(self.host_ns + self.mpi_ns + self.call_ns * ~self.waits)
        work = np.cumsum(self.work_ns)
        # The GPU is done when the work from some launch on has run without a break.
        begins = np.where(self.work_ns > 0, host + self.latency_ns * ~self.waits, host)
        done = np.maximum.reduceat(begins - (work - self.work_ns), firsts) + work[lasts]
        return int((done - np.append(0, host[lasts[:-1]])).sum() + self.call_ns[self.waits].sum())

    def saving_ns(self, **changes: npt.NDArray[np.generic]) -> int:
        return self.time_ns() - dataclasses.replace(self, **changes).time_ns()  # type: ignore[arg-type]

    def saving_without_ns(self, dropped: Mask, kept_work_ns: Ints | int = 0) -> int:
        """The host code that only prepares a call goes with it."""
        return self.saving_ns(
            host_ns=self.host_ns * ~(dropped & (self.host_ns < steady.HOST_WORK_NS)),
            call_ns=self.call_ns * ~dropped,
            work_ns=np.where(dropped, kept_work_ns, self.work_ns),
            waits=self.waits & ~dropped,
        )


def script(work: operations.Operations, part: steady.Part) -> Script:
    gpu, calls = part.gpu.rows, part.calls
    place = np.full(work.trace.api.num_rows + 1, -1, np.int32)
    place[calls.rows] = np.arange(len(calls.rows))
    own = gpu.start + np.flatnonzero(place[work.call[gpu]] >= 0)
    caller = place[work.call[own]]
    operation = np.full(len(calls.rows), -1)
    operation[caller[::-1]] = own[::-1]

    gaps = part.between.gaps
    queued = (gaps.end - gaps.begin)[gaps.cause == idle.KERNEL_WAIT]
    spacing_ns = min(int(np.median(queued)), idle.SHORT_GAP_NS) if 4 * len(queued) > len(own) else 0
    costs = intervals.fresh_ns(work.begin[gpu], work.end[gpu])[own - gpu.start] + spacing_ns
    work_ns = np.bincount(caller, costs, len(calls.rows)).astype(np.int64)
    late = gaps.following[gaps.cause == idle.HOST_WAIT]
    delays = work.begin[late] - work.call_end(late.astype(np.int64))
    latency_ns = min(int(np.median(delays[delays > 0])), idle.SHORT_GAP_NS) if (delays > 0).any() else 0

    kind = account.call_classes(work.trace)[calls.rows]
    names = columns.codes(work.trace.api["name"])[0][calls.rows]
    may_wait = columns.matches(work.trace.api["name"], _may_wait)[calls.rows]
    may_wait |= (kind == account.COPYING) & (operation >= 0) & (work.kind[operation] == operations.COPY)
    finished = np.zeros(len(calls.rows), np.int64)
    np.maximum.at(finished, caller, work.end[own])
    waits = may_wait & (np.maximum.accumulate(finished) <= calls.end)
    # A launch that found the queue full, or loaded code, took longer than the call does.
    duration = calls.end - calls.begin
    usual_ns = steady.medians(duration, names, ~calls.is_once)
    is_held = waits | (kind == account.SYNCHRONISING)
    call_ns = np.where(
        is_held, calls.idle_ns - calls.latency_ns, np.minimum(duration, calls.idle_ns + usual_ns)
    )

    is_step = (operation >= 0) | is_held | (kind == account.ALLOCATING)
    steps = np.flatnonzero(is_step)
    begin, end = calls.begin[steps], calls.end[steps]
    since = np.maximum.accumulate(np.append(part.start_ns, end))[:-1]
    mpi_ns = intervals.overlap_ns(*part.mpi, since, np.maximum(begin, since))
    once_ns = np.diff(np.cumsum((duration - call_ns) * ~is_step)[steps], prepend=0)
    host_ns = intervals.at_least_zero(begin - since - mpi_ns - once_ns)
    # A step is told by its call and its work, and by those of the step before.
    identity = columns.group_ids([names[steps], np.append(work.names[0], -1)[operation[steps]]])
    keys = columns.group_ids([np.roll(identity, 1), identity])
    host_ns = host_ns - np.add(*steady.unusual(host_ns, keys))
    return Script(
        calls.rows[steps],
        begin,
        end,
        kind[steps],
        operation[steps],
        host_ns,
        mpi_ns,
        call_ns[steps],
        work_ns[steps],
        waits[steps],
        max(latency_ns - spacing_ns, 0),
    )


def _may_wait(name: str) -> bool:
    return bool(operations.BLOCKS.match(name) or steady.POLLS.match(name))
