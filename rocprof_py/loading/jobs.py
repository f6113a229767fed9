"""Inputs as the ranks of a job: which files belong to which rank, and all of them on one clock."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeGuard

from rocprof_py import meter
from rocprof_py.errors import RocprofError
from rocprof_py.loading import discovery, launches, runs
from rocprof_py.loading.discovery import Run
from rocprof_py.loading.runs import read_run
from rocprof_py.trace import clocks, ranks
from rocprof_py.trace.losses import Loss, Lost
from rocprof_py.trace.model import Alignment, Rank, TraceData, concat


@dataclass(frozen=True)
class Member:
    """Runs that are read together: the passes and processes of one rank, or of a program with no ranks."""

    runs: tuple[Run, ...]
    rank: int | None = None
    """What the names or the order of the files say. A rank that the files themselves state comes first."""
    reader: Callable[..., TraceData | None] = read_run

    def anchored(self) -> Member:
        """With absolute paths, for a process that has another working directory."""
        runs = (
            replace(run, prefix=run.prefix.absolute(), files=tuple(map(Path.absolute, run.files)))
            for run in self.runs
        )
        return replace(self, runs=tuple(runs))

    @property
    def label(self) -> str:
        first = self.runs[0]
        return str(first.files[0] if len(first.files) == 1 else first.prefix).removesuffix(f"{os.sep}_")


def as_members(found: list[Run], *, every_run_a_rank: bool = False) -> list[Member]:
    """With `every_run_a_rank`, runs whose names give no rank are numbered in order."""
    if len(found) > 1:
        found = [run for run in found if runs.holds_a_profile(run)] or found
        found = launches.of_the_latest(found)
    stated = discovery.ranks_in_names(found)
    if all(rank is None for rank in stated):
        if not every_run_a_rank and not _state_their_ranks(found):
            return [Member(tuple(found))]
        return [Member(own, position) for position, own in enumerate(_by_program(found))]
    by_rank: dict[int | None, list[Run]] = defaultdict(list)
    for run, rank in zip(found, stated, strict=True):
        by_rank[rank].append(run)
    # The first rank to claim a shared name keeps it, with no number. So does the output of an earlier merge.
    unnumbered = list(map(Member, _by_program(by_rank.pop(None, []))))
    return [*(Member(tuple(by_rank[rank]), rank) for rank in sorted(filter(_is_rank, by_rank))), *unnumbered]


def _by_program(found: list[Run]) -> list[tuple[Run, ...]]:
    programs: dict[str, list[Run]] = defaultdict(list)
    for run in found:
        programs[discovery.without_passes(run)].append(run)
    return list(map(tuple, programs.values()))


def _is_rank(rank: int | None) -> TypeGuard[int]:
    return rank is not None


def _state_their_ranks(found: list[Run]) -> bool:
    """PyTorch names its files by host and time, and gives the rank inside."""
    return len(found) > 1 and all(runs.states_a_rank(run) for run in found)


def read_member(member: Member, *, keep_args: bool = True) -> TraceData:
    traces, failures = [], []
    for run in member.runs:
        try:
            if (trace := member.reader(run, keep_args=keep_args)) is not None:
                traces.append((run, trace))
        except RocprofError as error:
            failures.append(error)
    if not traces:
        where = os.path.commonpath([path.absolute() for run in member.runs for path in run.files])
        raise failures[0] if failures else RocprofError("no profiler's files are here", path=where)
    losses = [loss for run in member.runs for loss in run.losses]
    losses += [runs.left_out(error.path, error) for error in failures]
    distinct = _without_repeats(traces, losses, member.rank)
    trace = runs.as_passes(distinct).with_losses(*losses)
    return trace if trace.ranks or member.rank is None else ranks.with_rank(trace, member.rank)


def _without_repeats(
    traces: list[tuple[Run, TraceData]], losses: list[Loss], rank: int | None
) -> list[TraceData]:
    """Leave out copies of a run and second claims to a rank, and say so if runs are being added together."""
    by_content: dict[object, Run] = {}
    alike: dict[frozenset[str], list[Run]] = defaultdict(list)
    kept = {}
    for run, trace in sorted(traces, key=lambda pair: -pair[1].event_count):
        original = by_content.setdefault(runs.fingerprint(trace) or run, run)
        others = (
            alike[frozenset(trace.counter_names)] if trace.kernels.num_rows or trace.totals.num_rows else []
        )
        # The processes of one rank write to one directory, and one attempt at the job to another.
        if (
            rank is not None
            and others
            and (original is not run or others[0].prefix.parent != run.prefix.parent)
        ):
            losses.append(
                Lost.LEFT_OUT_RUN(
                    f"rank {rank} is duplicated: {others[0].prefix} was kept and {run.prefix} left out"
                )
            )
        elif original is not run:
            losses.append(
                Lost.LEFT_OUT_RUN(
                    f"{run.prefix.name} repeats the dispatches of {original.prefix.name}, and was left out"
                )
            )
        else:
            others.append(run)
            kept[run] = trace
    for group in (group for group in alike.values() if len(group) > 1):
        listed = ", ".join(run.prefix.name for run in group[:5]) + ", …" * (len(group) > 5)
        losses.append(
            Lost.ADDED_RUNS(f"{listed} are separate runs or processes, and were added together", len(group))
        )
    return [kept[run] for run, _ in traces if run in kept]


def files(members: list[Member]) -> list[Path]:
    """All that reading these members may open."""
    return [
        path for member in members for run in member.runs for path in (*run.files, *runs.descriptions(run))
    ]


def load(members: list[Member], *, keep_args: bool = True, is_subset: bool = False) -> TraceData:
    """All the members as one trace. A rank that cannot be read is named, and the rest are kept."""
    if len(members) == 1:
        return read_member(members[0], keep_args=keep_args)
    roster = Roster()
    traces = []
    with meter.task(f"reading {len(members):,} ranks", len(members)):
        for member in members:
            try:
                trace = read_member(member, keep_args=keep_args)
            except RocprofError as error:
                roster.lose(member, error)
                continue
            finally:
                meter.advance()
            if (rank := roster.admit(member, trace.ranks, trace.info.ranks)) is not None:
                traces.append(trace if trace.ranks else ranks.with_rank(trace, rank))
    losses = roster.close(is_subset=is_subset)
    traces.sort(key=lambda trace: trace.ranks)
    if len(traces) == 1:
        return traces[0].with_losses(*losses)
    alignments = settled([trace.info.alignments for trace in traces]) or clocks.align(
        [clocks.evidence(trace) for trace in traces]
    )
    job = concat(on_reference_clock(trace, alignments) for trace in traces)
    return job.with_info(alignments=alignments).with_losses(*losses, *clock_losses(alignments, job))


def settled(stated: list[tuple[Alignment, ...]]) -> tuple[Alignment, ...]:
    """The alignments of ranks that we have put on one clock before."""
    return tuple(dict.fromkeys(one for own in stated for one in own)) if all(stated) else ()


def on_reference_clock(trace: TraceData, alignments: Iterable[Alignment]) -> TraceData:
    own = [alignment for alignment in alignments if trace.ranks[0] in alignment.ranks]
    if trace.info.alignments or not own:
        return trace
    return clocks.applied(trace, own[0]).with_info(alignments=tuple(own))


def clock_losses(alignments: Iterable[Alignment], job: TraceData) -> list[Loss]:
    methods = dict.fromkeys(alignment.method for alignment in alignments if alignment.uncertainty_ns is None)
    losses = [
        Lost.CLOCKS(f"ranks' clocks were aligned with no bound on the error, by {method}")
        for method in methods
    ]
    if count := clocks.violations(job):
        losses.append(
            Lost.CLOCKS(
                f"{count:,} message(s) or collective(s) still end before they begin on another rank", count
            )
        )
    return losses


class Roster:
    """Keeps track of which ranks are there, twice, damaged or missing."""

    def __init__(self) -> None:
        self._labels: dict[int, str] = {}
        self._size = 0
        self._launches: set[frozenset[tuple[str, int | None]]] = set()
        self._errors: list[tuple[Member, RocprofError]] = []
        self._losses: list[Loss] = []

    def lose(self, member: Member, error: RocprofError) -> None:
        self._errors.append((member, error))

    def admit(self, member: Member, numbers: list[int], described: tuple[Rank, ...]) -> int | None:
        """The member's rank, or None if it is to be left out."""
        if len(numbers) > 1:
            self._losses.append(
                Lost.LEFT_OUT_RUN(f"{member.label} is a merge of several ranks, and was left out")
            )
            return None
        if not numbers and 0 in self._labels:
            self._losses.append(Lost.LEFT_OUT_RUN(f"{member.label} has no rank, and was left out"))
            return None
        rank = numbers[0] if numbers else 0
        if rank in self._labels:
            self._losses.append(
                Lost.LEFT_OUT_RUN(
                    f"rank {rank} is duplicated: {self._labels[rank]} was kept and {member.label} left out"
                )
            )
            return None
        self._labels[rank] = member.label
        self._size = max([self._size, *(known.size or 0 for known in described)])
        self._launches.add(frozenset((known.job, known.size) for known in described))
        return rank

    def close(self, *, is_subset: bool = False) -> list[Loss]:
        if not self._labels:
            raise (
                self._errors[0][1]
                if self._errors
                else RocprofError(self._losses[0].message, remedy="Name one of them.")
            )
        for member, error in self._errors:
            who = "a rank" if member.rank is None else f"rank {member.rank}"
            self._losses.append(
                Lost.MISSING_RANKS(f"{who} is damaged, and was left out: {error.path}: {error.message}")
            )
        stated = [own for own in self._launches if any(job or size for job, size in own)]
        if stated and not frozenset.intersection(*stated):
            self._losses.append(Lost.ADDED_RUNS("these ranks are not all of one job: some may be stale"))
        accounted = {*self._labels, *(member.rank for member, _ in self._errors)}
        expected = range(min(max(self._size, max(self._labels) + 1), 1 << 24))
        if not is_subset and (missing := [str(rank) for rank in expected if rank not in accounted]):
            listed = ", ".join(missing[:20]) + (
                f" and {len(missing) - 20:,} more" if len(missing) > 20 else ""
            )
            self._losses.append(
                Lost.MISSING_RANKS(
                    f"rank {listed} is missing" if len(missing) == 1 else f"ranks {listed} are missing",
                    len(missing),
                )
            )
        return self._losses
