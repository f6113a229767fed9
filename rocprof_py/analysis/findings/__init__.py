"""What to fix first: plain sentences, ranked by the time that each could save."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

import pandas as pd

from rocprof_py.analysis import account, job, stats
from rocprof_py.analysis.findings import coverage, inside_kernels, operator_kernels, ranks, timeline
from rocprof_py.analysis.findings.finding import MIN_SHARE, Finding
from rocprof_py.analysis.frames import NotCollected
from rocprof_py.trace import columns
from rocprof_py.trace.model import TraceData


def findings(trace: TraceData, whole: job.Job | None = None) -> pd.DataFrame:
    """A row per finding, with its evidence and a remedy. `whole` is the job, if the trace is a part of it.

    Savings are for the mean GPU. They overlap, so they must not be added.
    """
    found, gpus = in_kernels(trace), _gpus(trace)
    best = pd.Series([one.saving_ns for one in found], dtype=float).groupby([one.name for one in found]).max()
    weights = (MIN_SHARE * stats.stats(trace).set_index("name")["total_ns"].fillna(0) / gpus).to_dict()
    steady_ns = None
    with contextlib.suppress(NotCollected):
        times = pd.DataFrame([ledger.times for ledger in account.ledgers(trace)]).mean()
        steady_ns = gpus * times.drop([account.FILTERED_OUT, account.COLLECTOR], errors="ignore").sum()
        weights |= timeline.weights(times)
        found += timeline.find(trace, min(best.sum(), times[account.KERNELS]))
    with contextlib.suppress(NotCollected):
        found += filter(None, [ranks.straggler(whole or job.of(trace))])
    found += operator_kernels.find(trace, gpus)
    found += coverage.large_kernels(trace, found, steady_ns)

    found = found or list(coverage.untimed(trace))

    def weight(one: Finding) -> float:
        """One with no saving ranks as if it saved a trifle of the time that it is about."""
        return weights.get(one.name or one.kind, 0) if one.saving_ns is None else one.saving_ns

    return _table(sorted(found, key=weight, reverse=True))


def _gpus(trace: TraceData) -> int:
    return (
        int(columns.group_ids(columns.ints(trace.kernels[key]) for key in ("rank", "device")).max(initial=0))
        + 1
    )


def in_kernels(trace: TraceData) -> list[Finding]:
    gpus = _gpus(trace)
    return [
        one._replace(saving_ns=one.saving_ns and one.saving_ns / gpus) for one in inside_kernels.find(trace)
    ]


def ranked(found: Iterable[Finding]) -> pd.DataFrame:
    return _table(sorted(found, key=lambda one: one.saving_ns or 0, reverse=True))


def _table(found: list[Finding]) -> pd.DataFrame:
    # As objects first, since a float would round a time.
    frame = pd.DataFrame(found, columns=Finding._fields, dtype=object)
    frame["saving_ns"] = frame["saving_ns"].astype(float).round()
    whole = dict.fromkeys(("saving_ns", "line", "rank", "begin_ns", "end_ns"), "Int64")
    return frame.astype(whole | {"measured": bool}).infer_objects()
