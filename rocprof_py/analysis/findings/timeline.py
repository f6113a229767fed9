"""What is wrong between kernels: gaps, copies and waits. Savings are for the mean GPU."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np

from rocprof_py.analysis import breakdown, frames, gpus, idle, launches, operations, transfers
from rocprof_py.analysis.findings.finding import MIN_SHARE, Finding
from rocprof_py.analysis.frames import NotCollected
from rocprof_py.analysis.operations import COPY, SYNCHRONISES, latest
from rocprof_py.trace import columns, units
from rocprof_py.trace.columns import Mask, ints
from rocprof_py.trace.model import TraceData

_MIN_REPEATS = 10
_PINNED_SPEEDUP = 3
_MIN_PAGEABLE_BYTES = 256_000
_NOTABLE_SHARE = 0.1
_HOST_BOUND_SHARE = 0.05
_CALL_REMEDIES = {
    "Malloc": "Allocate once, before the work starts, and reuse the buffers.",
    "Free": "Keep buffers for reuse, and free them once the work is done.",
    "Memcpy": "Copy from pinned memory with hipMemcpyAsync, so that the host can go on launching.",
    "Module": "Load code before the work starts. A warm-up launch moves the cost out of the timed part.",
    "Launch": (
        "A kernel's first launch loads its code. A warm-up launch moves the cost out of the timed part."
    ),
    "MPI_": "Launch the work that needs no messages before waiting for them.",
    "": (
        "Move that work to the GPU, or launch the next kernels before doing it. roctx ranges show "
        "which code it is."
    ),
}


def find(trace: TraceData) -> Iterator[Finding]:
    with contextlib.suppress(NotCollected):
        timeline = _Timeline(trace)
        found = [
            timeline.pageable_copies(),
            timeline.exposed_copies(),
            timeline.exposed_communication(),
            timeline.migrations(),
        ]
        # Without HIP calls, real gaps are mostly those that the counter collector puts between kernels.
        if (timeline.work.call >= 0).any():
            found += timeline.gaps()
        yield from (one for one in found if one and (one.saving_ns or 0) >= MIN_SHARE * timeline.window_ns)


class _Timeline:
    def __init__(self, trace: TraceData) -> None:
        self.trace = trace
        self.work = operations.of(trace).all
        self.gpus = breakdown.breakdown(trace)
        self.window_ns = float(self.gpus["window_ns"].mean())

    def _spent(self, total_ns: float) -> str:
        mean_ns = total_ns / len(self.gpus)
        return f"{units.duration(mean_ns)} ({mean_ns / max(self.window_ns, 1):.0%} of the window)"

    def pageable_copies(self) -> Finding | None:
        each = transfers.each_transfer(self.trace)
        slow = each[each["pageable"] & (each["bytes"] >= _MIN_PAGEABLE_BYTES)]
        machine = gpus.machine_if_known(self.trace)
        if slow.empty or (machine and machine.chip.integrated):  # which has no link to the host
            return None
        rate = float(frames.ratio(slow["bytes"].sum(), slow["duration_ns"].sum()))
        return Finding(
            "pageable copies",
            None,
            slow["exposed_ns"].sum() * (1 - 1 / _PINNED_SPEEDUP) / len(self.gpus),
            "Copies to or from pageable host memory run at about a third of the link's speed.",
            f"{units.counted(len(slow), 'copy', 'copies')} moved {units.size(slow['bytes'].sum())} "
            f"at {rate:.1f} GB/s, "
            f"in {self._spent(slow['duration_ns'].sum())}.",
            "Allocate the host buffers with hipHostMalloc, or hip.pinned_array in Python.",
        )

    def _hideable_ns(self, kind: str) -> float:
        """Hiding takes compute that hides nothing yet."""
        gpus = self.gpus
        spare_ns = gpus["compute_ns"] - (gpus[f"{kind}_ns"] - gpus[f"exposed_{kind}_ns"])
        return float(np.minimum(gpus[f"exposed_{kind}_ns"], spare_ns.clip(lower=0)).mean())

    def _is_exposed(self, kind: str) -> bool:
        exposed_ns = self.gpus[f"exposed_{kind}_ns"]
        return bool(
            exposed_ns.mean() >= _NOTABLE_SHARE * self.window_ns
            and exposed_ns.sum() > self.gpus[f"{kind}_ns"].sum() / 2
        )

    def exposed_copies(self) -> Finding | None:
        each = transfers.each_transfer(self.trace)
        on_device = each["direction"].isin(["DtoD", "fill", "collective"])
        if (
            not self._is_exposed("copy")
            or each["exposed_ns"][~on_device].sum() < _NOTABLE_SHARE * self.gpus["window_ns"].sum()
        ):
            return None
        return Finding(
            "exposed copies",
            None,
            self._hideable_ns("copy"),
            "The GPU computes nothing while data is copied.",
            f"Copies run alone for {self._spent(self.gpus['exposed_copy_ns'].sum())}, "
            f"and kernels for {self._spent(self.gpus['compute_ns'].sum())}.",
            "Keep data on the GPU, or split it into chunks on several streams so that copies "
            "overlap kernels.",
        )

    def exposed_communication(self) -> Finding | None:
        if not self._is_exposed("communication"):
            return None
        return Finding(
            "exposed communication",
            None,
            self._hideable_ns("communication"),
            "The GPU computes nothing while collectives run.",
            f"They run alone for {self._spent(self.gpus['exposed_communication_ns'].sum())}, "
            "waiting for other ranks included.",
            "Start each collective on its own stream as soon as its data is ready, and balance the ranks.",
        )

    def migrations(self) -> Finding | None:
        moved = self.trace.migrations
        duration, known = frames.measured(self.trace, "migrations")
        on_touch = ~columns.matches(moved["name"], lambda name: "prefetch" in name.lower())
        counted = known & on_touch & columns.among(moved["direction"], "HtoD")
        moved, total_ns = columns.select(moved, counted), float(duration[counted].sum())
        return Finding(
            "page migration",
            None,
            total_ns / len(self.gpus),
            "Kernels stall while managed memory migrates to the GPU.",
            f"{units.size(ints(moved['bytes'], 0).sum())} moved on first touch, in {self._spent(total_ns)}.",
            "Prefetch it with hipMemPrefetchAsync, or allocate it with hipMalloc.",
        )

    def gaps(self) -> list[Finding | None]:
        gaps = idle.find_gaps(self.trace)
        length = gaps.end - gaps.begin
        is_late = idle.starved(self.trace)
        before_kernel = is_late & (length < launches.TURNAROUND_NS) & (self.work.kind[gaps.following] != COPY)
        after_sync, for_a_reason = self._what_the_host_waited_for(gaps, before_kernel)
        needless = after_sync & ~for_a_reason
        turnaround = before_kernel & ~after_sync & ~for_a_reason
        found = [self._synchronisation(length[needless]), self._launch_bound(length[turnaround])]
        explained = (needless & bool(found[0])) | (turnaround & bool(found[1]))
        return [*found, self._host_bound(gaps, np.flatnonzero(is_late & ~explained))]

    def _what_the_host_waited_for(self, gaps: idle.Gaps, chosen: Mask) -> tuple[Mask, Mask]:
        """Which gaps hold the end of a synchronisation, and which follow something that the host needs."""
        whole = self.work.trace
        following = gaps.following[chosen]
        threads = self.work.threads(following)
        keys = ("rank", "pid", "tid")

        def ends_within(table: str, eligible: Mask) -> Mask:
            within = np.zeros(len(chosen), np.bool_)
            if eligible.any():
                end = ints(whole.tables[table]["end_ns"])[eligible]
                own = [ints(whole.tables[table][key])[eligible] for key in keys]
                row = latest(own, end, [threads[key] for key in keys], self.work.launch[following])
                within[chosen] = (row >= 0) & (end[row] >= gaps.begin[chosen])
            return within

        reads_results = columns.matches(
            whole.api["name"], lambda name: "Memcpy" in name or "ElapsedTime" in name
        )
        has_reason = ends_within("mpi", np.ones(whole.mpi.num_rows, np.bool_)) | ends_within(
            "api", reads_results
        )
        after_copy = self.work.kind[gaps.following - 1] == COPY
        return ends_within(
            "api", columns.matches(whole.api["name"], SYNCHRONISES.match)
        ), has_reason | after_copy

    def _synchronisation(self, lengths: columns.Ints) -> Finding | None:
        if len(lengths) < _MIN_REPEATS:
            return None
        return Finding(
            "needless synchronisation",
            None,
            lengths.sum() / len(self.gpus),
            "The host waits for a kernel only to launch the next one.",
            f"{len(lengths):,} times it synchronised, copied nothing and launched again, idling the "
            f"GPU for {self._spent(lengths.sum())}.",
            "Remove those synchronisations unless the host reads the results: a stream runs its "
            "kernels in order.",
        )

    def _launch_bound(self, lengths: columns.Ints) -> Finding | None:
        if (
            len(lengths) < _MIN_REPEATS
            or lengths.sum() < launches.LAUNCH_BOUND_SHARE * self.gpus["window_ns"].sum()
        ):
            return None
        summary = launches.launch_summary(self.trace)
        if not summary["launch_bound"].any():
            return None
        worst = summary.loc[summary["starved_percent"].where(summary["launch_bound"]).idxmax()]
        return Finding(
            "launch-bound",
            None,
            lengths.sum() / len(self.gpus),
            "The GPU finishes kernels faster than the host launches them.",
            f"The median kernel takes {units.duration(worst['median_kernel_ns'])} and a launch comes every "
            f"{units.duration(worst['median_interval_ns'])}, idling the GPU for "
            f"{self._spent(lengths.sum())}.",
            "Fuse kernels, give each more work, or replay the sequence as a HIP graph.",
        )

    def _host_bound(self, gaps: idle.Gaps, chosen: columns.Ints) -> Finding | None:
        length = (gaps.end - gaps.begin)[chosen]
        if not len(chosen) or length.sum() < _HOST_BOUND_SHARE * self.gpus["window_ns"].sum():
            return None
        calls = idle.host_activity(self.trace, gaps, chosen)["host_call"]
        by_call = np.bincount(calls.codes.astype(np.int32) + 1, length)
        call = [idle.HOST_CODE, *calls.categories][by_call.argmax()]
        return Finding(
            "host-bound",
            None,
            length.sum() / len(self.gpus),
            "The GPU sits idle until the host gives it more work.",
            f"It waited {units.counted(len(chosen), 'time')} for {self._spent(length.sum())}, "
            f"{by_call.max() / length.sum():.0%} of that in {call}.",
            next(remedy for part, remedy in _CALL_REMEDIES.items() if part in call),
        )
