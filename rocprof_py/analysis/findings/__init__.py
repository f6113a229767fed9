"""What to fix first: plain sentences, ranked by the time that each could save."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

import pandas as pd

from rocprof_py.analysis import job
from rocprof_py.analysis.findings import kernels, timeline
from rocprof_py.analysis.findings.finding import Finding
from rocprof_py.analysis.frames import NotCollected
from rocprof_py.trace import columns, units
from rocprof_py.trace.model import TraceData


def findings(trace: TraceData) -> pd.DataFrame:
    """A row per finding, with its evidence and a remedy.

    Savings are estimates for the mean GPU. They overlap, so they must not be added.
    """
    found = of_trace(trace)
    with contextlib.suppress(NotCollected):
        found += of_job(job.of(trace))
    return ranked(found)


def of_trace(trace: TraceData) -> list[Finding]:
    places = columns.group_ids(columns.ints(trace.kernels[key]) for key in ("rank", "device"))
    gpus = int(places.max(initial=0)) + 1
    shared = [one._replace(saving_ns=one.saving_ns and one.saving_ns / gpus) for one in kernels.find(trace)]
    return [*shared, *timeline.find(trace)]


def of_job(whole: job.Job) -> Iterator[Finding]:
    frame = whole.ranks()
    slow = frame[frame["straggler"]].sort_values("useful_ns", ascending=False)
    if slow.empty:
        return
    worst = next(slow.itertuples())
    others = (
        f", as {'does' if len(slow) == 2 else 'do'} {units.counted(len(slow) - 1, 'other')}"
        if len(slow) > 1
        else ""
    )
    evidence = (
        f"It works for {units.duration(worst.useful_ns)}, which is {worst.over_mean:.2f} times the mean"
    )
    if worst.arrived_last:
        evidence += f", and came last to {units.counted(worst.arrived_last, 'collective')}"
    yield Finding(
        "straggler",
        None,
        worst.useful_ns - frame["useful_ns"].mean(),
        f"Rank {worst.rank} holds the job up{others}.",
        f"{evidence}.",
        f"Compare it with another by `--rank {worst.rank}`, then move work off it or check its node.",
    )


def ranked(found: Iterable[Finding]) -> pd.DataFrame:
    # As objects first, since a float would round a time.
    frame = pd.DataFrame(list(found), columns=Finding._fields, dtype=object)
    frame["saving_ns"] = frame["saving_ns"].astype(float).round()
    whole = dict.fromkeys(("saving_ns", "line", "rank", "begin_ns", "end_ns"), "Int64")
    frame = frame.astype(whole | {"measured": bool}).infer_objects()
    return frame.sort_values("saving_ns", ascending=False, kind="stable", ignore_index=True)
