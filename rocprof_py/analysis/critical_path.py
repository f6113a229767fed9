"""The chain of work that decides how long the run takes.

Each kernel, copy and waiting call is a node with one predecessor: whichever of the things that it needed
finished last. The path follows those back from the end.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from rocprof_py.analysis import collecting, frames, idle, operations
from rocprof_py.analysis.frames import NotCollected
from rocprof_py.analysis.operations import Operations, latest
from rocprof_py.trace import clocks, columns, doubts, links
from rocprof_py.trace.columns import Ints, ints
from rocprof_py.trace.model import TraceData

CATEGORIES = [*operations.KIND_NAMES, "launch", "host"]
_LAUNCH, _HOST = 3, 4
_THREAD = ("rank", "pid", "tid")


class _Waits(NamedTuple):
    """Host calls that waited, either for an operation or for a time on some thread."""

    thread: list[Ints]
    end: Ints
    name: Ints
    released_ns: Ints
    operation: Ints
    releasing_thread: list[Ints]


def _gpu_waits(work: Operations) -> _Waits:
    api = work.trace.api
    rows = np.flatnonzero(
        columns.matches(api["name"], operations.BLOCKS.match) & doubts.plausible(work.trace, "api")
    )
    begin, end, stream, *thread = (
        ints(columns.gather(api[key], rows)) for key in ("begin_ns", "end_ns", "stream", *_THREAD)
    )
    process = [work.column("rank"), work.column("pid")]
    operation = latest(process, work.end, thread[:2], end)
    if (stream > 0).any():
        in_stream = latest([*process, work.column("stream")], work.end, [*thread[:2], stream], end)
        operation = np.where(stream > 0, in_stream, operation)
    released = np.append(work.end, 0)[operation]
    waited = (operation >= 0) & (released > begin)
    thread = [key[waited] for key in thread]
    name = columns.codes(api["name"])[0][rows[waited]]
    return _Waits(thread, end[waited], name, released[waited], operation[waited], thread)


def _mpi_waits(trace: TraceData) -> _Waits:
    """A call is released by the last sender or the last rank to arrive, or else by its own start."""
    mpi = trace.mpi
    begin, end = ints(mpi["begin_ns"]), ints(mpi["end_ns"])
    senders, receivers = links.message_calls(trace)
    members = np.flatnonzero(clocks.synchronising(mpi))
    meeting = columns.group_ids([ints(mpi["communicator"])[members], ints(mpi["sequence"])[members]])
    last = members[
        latest([meeting], begin[members], [meeting], np.full(len(members), np.iinfo(np.int64).max))
    ]
    causes, waiters = np.concatenate([senders, last]), np.concatenate([receivers, members])
    binds = (causes >= 0) & (waiters >= 0)
    binds[binds] = (begin[causes[binds]] > begin[waiters[binds]]) & (
        begin[causes[binds]] <= end[waiters[binds]]
    )
    order = np.flatnonzero(binds)[np.argsort(begin[causes[binds]], kind="stable")]
    releaser = np.arange(mpi.num_rows)
    releaser[waiters[order]] = causes[order]
    usable = np.flatnonzero(doubts.plausible(trace, "mpi") & (end > begin))
    releaser = releaser[usable]
    return _Waits(
        [ints(mpi[key])[usable] for key in _THREAD],
        end[usable],
        columns.codes(mpi["name"])[0][usable],
        begin[releaser],
        np.full(len(usable), -1),
        [ints(mpi[key])[releaser] for key in _THREAD],
    )


def _blocking_operations(work: Operations, asked_ns: Ints) -> Ints:
    """The work that each operation had to wait for after the host had asked for it, or -1."""
    ends = np.append(work.end, np.iinfo(np.int64).min)
    before = np.where(ends[work.awaited] > ends[work.previous], work.awaited, work.previous)
    # The null stream waits for all others, and a long wait with no known cause is one for a full GPU.
    unexplained = work.begin - np.maximum(asked_ns, ends[before]) > idle.SHORT_GAP_NS
    unexplained |= work.column("stream") == 0
    for *_, rows in work.gpus:
        waiting = rows.start + np.flatnonzero(unexplained[rows])
        by_end = rows.start + np.argsort(work.end[rows], kind="stable")
        other = np.append(by_end, -1)[
            np.searchsorted(work.end[by_end], work.begin[waiting], side="right") - 1
        ]
        before[waiting] = np.where(
            (ends[other] > ends[before[waiting]]) & (other < waiting), other, before[waiting]
        )
    return np.where(ends[before] > asked_ns, before, -1)


def _segments(whole: TraceData) -> pd.DataFrame:
    work = operations.of(whole, required=False).all
    if not (work.call >= 0).any() and not whole.mpi.num_rows:
        raise NotCollected(
            "the critical path needs the calls that launched the work", remedy=collecting.how(whole, "calls")
        )
    gpu, mpi = _gpu_waits(work), _mpi_waits(whole)
    wait_thread = [np.concatenate(pair) for pair in zip(gpu.thread, mpi.thread, strict=True)]
    wait_end = np.concatenate([gpu.end, mpi.end])

    def wait_before(thread: list[Ints], times: Ints) -> Ints:
        found = latest(wait_thread, wait_end, thread, times)
        return np.where(found >= 0, len(work) + found, -1)

    call_end = work.call_end()
    blocker = _blocking_operations(work, np.where(call_end <= work.begin, call_end, work.launch))
    own_wait = wait_before([work.column(key) for key in _THREAD], work.launch)
    predecessor = np.concatenate(
        [
            np.where(blocker >= 0, blocker, own_wait),
            gpu.operation,
            wait_before(mpi.releasing_thread, mpi.released_ns),
        ]
    )
    del call_end, own_wait

    first_ns, last_ns, last_thread = _extent(whole, work)
    node = (
        int(np.argmax(work.end))
        if last_thread is None
        else int(wait_before(last_thread, np.array([last_ns]))[0])
    )
    path = _followed(predecessor, node)
    is_work, is_mpi = path < len(work), path >= len(work) + len(gpu.end)

    def along(of_work: Ints, *of_waits: Ints) -> Ints:
        values = np.empty(len(path), np.int64)
        values[is_work], values[~is_work] = (
            of_work[path[is_work]],
            np.concatenate(of_waits)[path[~is_work] - len(work)],
        )
        return values

    # Going back in time, a node gives three segments: itself, its launch, and the host's time before that.
    start = along(work.begin, gpu.released_ns, mpi.released_ns)
    asked = along(
        np.where((blocker >= 0) | (work.launch < 0), first_ns, work.launch), gpu.released_ns, mpi.released_ns
    )
    ends = np.stack([along(work.end, wait_end), start, asked], axis=1).ravel()
    ends = np.concatenate([[last_ns], ends, [first_ns]])
    ends[3:-1:3] = np.maximum(ends[3:-1:3], ends[4::3])
    np.minimum.accumulate(np.maximum(ends, first_ns, out=ends), out=ends)
    api_names, mpi_names = columns.codes(whole.api["name"])[1], columns.codes(whole.mpi["name"])[1]
    names = [*work.names[1], *api_names, *mpi_names, "host code and calls"]
    name = along(work.names[0], gpu.name + len(work.names[1]), mpi.name + len(work.names[1]) + len(api_names))
    kind = np.where(
        is_work,
        np.append(work.kind, 0)[np.where(is_work, path, -1)],
        np.where(is_mpi, operations.COMMUNICATION, _HOST),
    )
    rank = np.maximum(0, along(work.column("rank"), wait_thread[0]))
    host_rank = np.maximum(0, along(work.column("rank"), gpu.thread[0], mpi.releasing_thread[0]))
    kept = np.flatnonzero(ends[:-1] > ends[1:])[::-1]

    def by_segment(after_last: int, *of_nodes: Ints | int) -> Ints:
        values = np.full(len(ends) - 1, after_last, np.int32)
        for position, of_node in enumerate(of_nodes, 1):
            values[position::3] = of_node
        return values[kept].astype(np.int32, copy=False)

    return pd.DataFrame(
        {
            "category": frames.labels(by_segment(_HOST, kind, _LAUNCH, _HOST), CATEGORIES),
            "name": frames.labels(by_segment(len(names) - 1, name, name, len(names) - 1), names),
            "rank": by_segment(max(0, int(last_thread[0][0])) if last_thread else 0, rank, rank, host_rank),
            "begin_ns": ends[1:][kept],
            "end_ns": ends[:-1][kept],
        },
        copy=False,
    )


def _extent(trace: TraceData, work: Operations) -> tuple[int, int, list[Ints] | None]:
    """The first and the last time of any call or work, and the thread if a call is last."""
    first_ns, last_ns = int(work.begin.min(initial=2**63 - 1)), int(work.end.max(initial=-(2**63)))
    thread = None
    for name in ("api", "mpi"):
        table, usable = trace.tables[name], doubts.plausible(trace, name)
        if usable.any():
            first_ns = int(ints(table["begin_ns"]).min(where=usable, initial=first_ns))
            row = int(np.argmax(np.where(usable, ints(table["end_ns"]), -(2**63))))
            if table["end_ns"][row].as_py() >= last_ns:
                last_ns, thread = (
                    table["end_ns"][row].as_py(),
                    [ints(table[key][row : row + 1]) for key in _THREAD],
                )
    return first_ns, last_ns, thread


def _followed(predecessor: Ints, node: int) -> Ints:
    """The nodes from this one back. Times that contradict each other could make a loop, which ends it."""
    path = np.empty(len(predecessor), np.int64)
    links_left, steps, count = predecessor.data, path.data, 0
    while node >= 0 and links_left[node] != -2:
        steps[count] = node
        count += 1
        following = links_left[node]
        links_left[node] = -2
        node = following
    return path[:count]


def critical_path(trace: TraceData) -> pd.DataFrame:
    """Segments that tile the run from its first call to its last, in order.

    Time on the path is the most that speeding that thing up could save. A selection by time cuts the path;
    other selections leave it whole, since it runs through everything.
    """
    frame = _segments(trace.scope.whole if trace.scope else trace)
    if trace.scope and trace.scope.window_ns:
        frame = frame.assign(
            **{key: frame[key].clip(*trace.scope.window_ns) for key in ("begin_ns", "end_ns")}
        )
        frame = frame[frame["end_ns"] > frame["begin_ns"]].reset_index(drop=True)
    return frame.assign(duration_ns=frame["end_ns"] - frame["begin_ns"])


def path_totals(trace: TraceData) -> pd.DataFrame:
    """Time on the critical path by category and name. Launches count as one."""
    path = critical_path(trace)
    category, name = path["category"].array, path["name"].array
    names = [*name.categories, "launch latency"]
    group = category.codes.astype(np.int32) * len(names) + np.where(
        category == "launch", len(names) - 1, name.codes.astype(np.int32)
    )
    count, total = np.bincount(group), np.zeros(int(group.max(initial=-1)) + 1, np.int64)
    np.add.at(total, group, path["duration_ns"].to_numpy())
    used = np.flatnonzero(count)
    frame = pd.DataFrame(
        {
            "category": [category.categories[number // len(names)] for number in used],
            "name": [names[number % len(names)] for number in used],
            "segments": count[used],
            "total_ns": total[used],
            "percent": 100 * frames.ratio(total[used], total.sum()),
        }
    )
    return frames.largest_first(frame, "total_ns")
