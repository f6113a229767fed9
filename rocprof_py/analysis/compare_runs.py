"""Two runs compared beyond their kernels: elapsed time, copies, calls, idle time, ranges and operators.

The host's real time varies from run to run, and what a program asks for does not. So a gate fails only on
growth for which there are added calls or copies to show.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from rocprof_py.analysis import (
    breakdown,
    collecting,
    compare_kernels,
    frames,
    idle,
    ranges,
    stats,
    steady,
    transfers,
)
from rocprof_py.analysis.frames import NotCollected
from rocprof_py.analysis.operations import SYNCHRONISES
from rocprof_py.analysis.operators import shapes, totals
from rocprof_py.trace import columns, selection, units
from rocprof_py.trace.model import TraceData

GATED = "work and calls"
_EXPLAINED = 0.5
"""The share of the threshold that added calls and copies must cost by themselves. They need not cost all of
it: a wait also exposes the launches that follow it."""
_STALL_NS = 10_000_000
"""What a busy host may take from a program, besides running it at half speed."""
_NAMED = 5
_WORK = {
    "kernels": "compute_ns",
    "exposed communication": "exposed_communication_ns",
    "exposed copies": "exposed_copy_ns",
}
_DOMAINS = ("hip", "hsa", "kfd", "rccl", "mpi")
_COLUMNS = ["name", "status", "calls_before", "calls_after", "before_ns", "after_ns", "change_ns", "ratio"]

Measure = Callable[[TraceData], pd.DataFrame]


def _has_copies(trace: TraceData) -> bool:
    """A profile without copies had none only if its calls bear that out."""
    whole = collecting.whole(trace)
    if whole.copies.num_rows:
        return True
    asked = columns.matches(whole.api["name"], lambda name: "Memcpy" in name).any()
    return collecting.has_calls(whole) and (whole.info.simulated or not asked)


def _domains(trace: TraceData) -> set[str]:
    """The kinds of call that were traced, as events or as totals."""
    whole = collecting.whole(trace)
    found = {*whole.api["domain"].unique().to_pylist(), *whole.totals["kind"].unique().to_pylist()}
    return {key for key in _DOMAINS if key in found or (key == "mpi" and whole.mpi.num_rows)}


def _has_counters(trace: TraceData) -> bool:
    return bool(trace.counter_names)


class Runs:
    """Each side is one run or several, whose figures are averaged."""

    def __init__(self, before: list[TraceData], after: list[TraceData], threshold: float) -> None:
        self.sides, self.threshold = (before, after), threshold
        self._traces = [*before, *after]
        self._is_simulated = all(trace.info.simulated for trace in self._traces)
        self._is_alike = all(map(self._agree, (collecting.has_calls, _has_copies, _has_counters)))
        self.is_exact = self._is_alike and all(map(steady.is_exact, self._traces))

    def questions(self) -> dict[str, Callable[[], pd.DataFrame]]:
        return {
            "run": lambda: self.run,
            "copies": lambda: self.copies,
            "calls": lambda: self.calls,
            "idle": self.idle,
            "ranges": lambda: self.ranges("range"),
            "operators": lambda: self.ranges("operator"),
            "categories": self.categories,
            "shapes": self.shapes,
        }

    def _agree(self, has: Callable[[TraceData], bool]) -> bool:
        return len(set(map(has, self._traces))) == 1

    def _require(self, has: Callable[[TraceData], bool], what: str) -> None:
        lacks = [not all(map(has, side)) for side in self.sides]
        if all(lacks):
            raise NotCollected(f"neither profile has {what}", remedy="Neither profile has them.")
        if any(lacks):
            reason = f"{what} are missing from the {'first' if lacks[0] else 'second'} profile"
            raise NotCollected(reason, remedy=f"Not compared, as {reason}. Trace both runs alike.")

    def _paired(self, measure: Measure, *, is_sure: bool) -> pd.DataFrame:
        """A row per name, from each run's frame of `calls`, `ns` and more, which is indexed by name."""
        measured = [[measure(trace).astype(float) for trace in side] for side in self.sides]
        names = pd.Index(list(dict.fromkeys(name for side in measured for run in side for name in run.index)))
        frame, spreads = pd.DataFrame({"name": names.astype(str)}), []
        for label, side in zip(("before", "after"), measured, strict=True):
            values = np.array([run.reindex(names, fill_value=0).to_numpy() for run in side])
            for key, means in zip(side[0].columns, values.mean(axis=0).T, strict=True):
                frame[key.replace("ns", f"{label}_ns") if key.endswith("ns") else f"{key}_{label}"] = means
            spreads.append(values[:, :, list(side[0].columns).index("ns")])
        frame["change_ns"] = frame["after_ns"] - frame["before_ns"]
        frame["ratio"] = frames.ratio(frame["after_ns"], frame["before_ns"])
        old, new = spreads
        is_repeated = min(len(old), len(new)) >= compare_kernels.MIN_SAMPLE
        is_apart = (new.min(axis=0) > old.max(axis=0)) | (new.max(axis=0) < old.min(axis=0))
        is_known = is_sure | (is_repeated & is_apart)
        limit = 1 + self.threshold
        tests = {
            "missing": frame["change_ns"].isna(),
            "same": (frame["after_ns"] <= limit * frame["before_ns"])
            & (frame["before_ns"] <= limit * frame["after_ns"]),
            "slower": is_known & (frame["change_ns"] > 0),
            "faster": is_known,
        }
        frame["status"] = np.select(list(tests.values()), list(tests), "noise" if is_repeated else "untested")
        return frame

    @cached_property
    def run(self) -> pd.DataFrame:
        """Elapsed time and its parts, for the mean GPU."""
        self._require(_has_timeline, "timestamps of kernels or copies")
        frame = self._paired(self._account, is_sure=self.is_exact).set_index("name")
        change = frame.at[GATED, "change_ns"]
        needed = _EXPLAINED * self.threshold * frame.at[GATED, "before_ns"]
        is_explained = abs(change) > needed and self._explained_ns(np.sign(change)) > needed
        is_sure = {"kernels": self._is_simulated, GATED: is_explained}
        for name in (name for name in is_sure if is_sure[name]):
            if frame.at[name, "status"] in ("untested", "noise"):
                frame.at[name, "status"] = "slower" if frame.at[name, "change_ns"] > 0 else "faster"
        is_empty = (frame["before_ns"] == 0) & (frame["after_ns"] == 0)
        frame = frame[~is_empty | (frame.index == GATED)].reset_index()
        return frame[[key for key in _COLUMNS if key in frame]]

    def _account(self, trace: TraceData) -> pd.DataFrame:
        gpu, own = breakdown.breakdown(trace).mean(), steady.steady(trace)
        first, last = (trace.scope and trace.scope.window_ns) or selection.span(trace) or (0, 0)
        work = {name: gpu[key] for name, key in _WORK.items()}
        host = {"idle in calls": own.in_calls_ns, "idle in host code": own.in_host_code_ns}
        steady_ns = sum(work.values()) + gpu["unselected_ns"] + sum(host.values())
        parts = {
            "elapsed": last - first,
            "start-up and one-time": max(last - first - steady_ns, 0),
            **work,
            "filtered out": gpu["unselected_ns"],
            **host,
            "GPU window": gpu["window_ns"],
            "GPU idle": gpu["idle_ns"],
        }
        unknown = set()
        if not all(map(collecting.has_calls, self._traces)):
            unknown |= {"start-up and one-time", *host}
        if not all(map(_has_copies, self._traces)):
            unknown.add("exposed copies")
        if not self._is_alike:
            unknown |= {"elapsed", "start-up and one-time"}
        if not self._agree(_has_copies) or not self._agree(_has_counters):
            unknown |= {"GPU window", "GPU idle", *host}
        parts[GATED] = sum(parts[name] for name in (*work, "idle in calls") if name not in unknown)
        return pd.Series(parts | dict.fromkeys(unknown, np.nan)).to_frame("ns")

    @cached_property
    def copies(self) -> pd.DataFrame:
        """By direction. `cost_ns` is the time that more or fewer copies or bytes account for."""
        self._require(lambda trace: _has_copies(trace) and _has_timeline(trace), "copies")
        frame = self._paired(_copies, is_sure=self.is_exact)
        calls, size, pageable = (
            np.sign(frame[f"{key}_after"] - frame[f"{key}_before"]).fillna(0)
            for key in ("calls", "bytes", "pageable")
        )
        # Real copies vary in speed, so only the share of the time that the difference makes up is counted.
        by_count, by_size = (_share_ns(frame, key, "{}_ns") for key in ("calls", "bytes"))
        cost = by_size.where(size != 0, by_count).where(pageable == 0, frame["change_ns"])
        cost = cost.where((calls == 0) | (cost.abs() >= by_count.abs()), by_count)
        differs = (calls != 0) | (size != 0) | (pageable != 0)
        if self._is_simulated:
            cost = frame["change_ns"].where(differs, 0)
        cost = cost.clip(frame["change_ns"].clip(upper=0), frame["change_ns"].clip(lower=0))
        is_judged = differs & (frame["status"] != "same") & (cost != 0)
        frame["status"] = frame["status"].mask(is_judged, np.where(cost > 0, "slower", "faster"))
        frame = frame.assign(cost_ns=cost / len(breakdown.breakdown(self.sides[1][0])))
        return finished(frame, "bytes_before", "bytes_after", "cost_ns")

    @cached_property
    def calls(self) -> pd.DataFrame:
        """`cost_ns` is the GPU's idle time in the HIP calls that the steady part gained or lost."""
        domains = sorted(set.intersection(*map(_domains, self._traces)))
        if not domains:
            self._require(lambda trace: "hip" in _domains(trace), "HIP calls")
        is_priced = self._is_alike and all(
            collecting.has_calls(trace) and _has_timeline(trace) for trace in self._traces
        )

        def measure(trace: TraceData) -> pd.DataFrame:
            frame = pd.concat(stats.stats(trace, domain) for domain in domains).groupby("name")
            own = frame[["calls", "total_ns"]].sum(min_count=1).rename(columns={"total_ns": "ns"})
            if not is_priced:
                return own
            later = steady.steady(trace).calls.rename(columns={"calls": "steady"})
            return own.join(later.reindex(own.index, fill_value=0))

        frame = self._paired(measure, is_sure=self.is_exact)
        frame["cost_ns"] = _share_ns(frame, "steady", "idle_{}_ns") if is_priced else np.nan
        return finished(frame, "cost_ns")

    def idle(self) -> pd.DataFrame:
        """By cause. `calls` are gaps."""
        self._require(_has_timeline, "timestamps of kernels or copies")
        if not self._is_alike:
            reason = "the profiles differ in whether they have calls, copies or counters"
            raise NotCollected(reason, remedy=f"Not compared, as {reason}.")

        def measure(trace: TraceData) -> pd.DataFrame:
            causes = idle.idle_causes(trace).groupby("cause")
            return causes.agg(calls=("gaps", "sum"), ns=("total_ns", "sum"))

        return finished(self._paired(measure, is_sure=self.is_exact), by_count=False)

    def ranges(self, kind: str) -> pd.DataFrame:
        """The time is that of the work launched within each. The host's is beside it."""

        def measure(trace: TraceData) -> pd.DataFrame:
            frame = ranges.time_by_range(trace, kind).set_index("name")
            return frame[["calls", "work_ns", "host_ns"]].rename(columns={"work_ns": "ns"})

        return finished(
            self.of_work(measure, f"{kind}s with their launches"), "host_before_ns", "host_after_ns"
        )

    def categories(self) -> pd.DataFrame:
        """Of PyTorch's operators. `calls` are kernels and copies."""

        def measure(trace: TraceData) -> pd.DataFrame:
            frame = totals.by_category(trace).set_index("name")
            return pd.DataFrame({"calls": frame["operations"], "ns": frame["total_ns"]})

        return finished(self.of_work(measure, "operators"), by_count=False)

    def shapes(self) -> pd.DataFrame:
        """By operator and shape, with the time of a call."""

        def measure(trace: TraceData) -> pd.DataFrame:
            frame = shapes.by_shape(trace).rename(columns={"total_ns": "ns"})
            return frame.groupby(frame["name"] + "\n" + frame["shape"])[["calls", "ns"]].sum(min_count=1)

        frame = self.of_work(measure, "shapes")
        frame[["name", "shape"]] = frame["name"].str.rsplit("\n", n=1, expand=True)
        means = {
            f"mean_{s}_ns": frames.ratio(frame[f"{s}_ns"], frame[f"calls_{s}"]) for s in ("before", "after")
        }
        return finished(frame.assign(**means), "shape", *means)

    def of_work(self, measure: Measure, what: str, *, is_sure: bool | None = None) -> pd.DataFrame:
        """For a measure of kernels and copies together, which a profile may not have what it needs for."""
        found = {}
        for trace in self._traces:
            with contextlib.suppress(NotCollected):
                found[id(trace)] = measure(trace)
        self._require(lambda trace: id(trace) in found, what)
        if not self._agree(_has_copies):
            self._require(_has_copies, "copies")
        is_sure = self._is_simulated if is_sure is None else is_sure
        return self._paired(lambda trace: found[id(trace)], is_sure=is_sure)

    @cached_property
    def _priced(self) -> list[tuple[str, pd.Series]]:
        """The copies and calls that have a cost, the largest first."""
        rows: list[tuple[str, pd.Series]] = []
        for table in ("copies", "calls"):
            with contextlib.suppress(NotCollected):
                frame = getattr(self, table)
                rows += [(table, row) for _, row in frame[frame["cost_ns"].abs() > 0].iterrows()]
        return sorted(rows, key=lambda found: -found[1]["cost_ns"])

    def _explained_ns(self, sign: int) -> float:
        """The cost of what was added, or for a sign of -1, of what was removed."""
        return float(sum(max(sign * row["cost_ns"], 0) for _, row in self._priced))

    def failures(self) -> list[str]:
        """Why a gate fails, kernels aside."""
        if not all(map(_has_timeline, self._traces)):
            return []
        parts = self.run.set_index("name")
        old, new = parts.loc[GATED, ["before_ns", "after_ns"]]
        limit = self.threshold * old
        if new - old <= limit:
            return []
        change = parts["change_ns"].fillna(0)
        in_kernels = change.get("kernels", 0) + change.get("exposed communication", 0)
        shown = new - old - in_kernels if self.is_exact else self._explained_ns(1)
        if shown <= _EXPLAINED * limit or self._host_made_up_for(new - old - limit):
            return []
        causes = [_sentence(table, row) for table, row in self._priced if row["cost_ns"] > 0.02 * shown]
        causes = causes[:_NAMED] or ["the same calls overlap less or wait longer"]
        if in_kernels > _EXPLAINED * limit:
            causes.append(f"kernels (+{units.duration(in_kernels)})")
        growth = f"by {100 * (new - old) / old:.1f}%, " if old else ""
        return [
            f"time in GPU work and calls grew {growth}from {units.duration(old)} to {units.duration(new)}: "
            + "; ".join(causes)
        ]

    def _host_made_up_for(self, excess_ns: float) -> bool:
        """Whether host code shrank by as much, even if the first side had the worst of a busy host."""
        if not self._is_alike or not collecting.has_calls(self._traces[0]):
            return False
        old, new = (min(steady.steady(trace).in_host_code_ns for trace in side) for side in self.sides)
        return old / 2 - _STALL_NS - new >= excess_ns


def _has_timeline(trace: TraceData) -> bool:
    try:
        return not breakdown.breakdown(trace).empty
    except NotCollected:
        return False


def _copies(trace: TraceData) -> pd.DataFrame:
    each = transfers.each_transfer(trace)
    by_direction = each[each["direction"] != "collective"].groupby("direction", observed=True)
    return by_direction.agg(
        calls=("duration_ns", "size"),
        ns=("duration_ns", "sum"),
        bytes=("bytes", lambda sizes: sizes.sum(skipna=False)),
        pageable=("pageable", lambda flags: flags.sum() if trace.info.simulated else np.nan),
    )


def _share_ns(frame: pd.DataFrame, amount: str, time: str) -> pd.Series:
    """The difference in an amount, at the mean price on the side that has more of it."""
    more = frame[f"{amount}_after"] - frame[f"{amount}_before"]
    old, new = (frames.ratio(frame[time.format(s)], frame[f"{amount}_{s}"]) for s in ("before", "after"))
    return (more * np.where(more > 0, new, old)).fillna(0) + 0.0


def finished(frame: pd.DataFrame, *more: str, by_count: bool = True) -> pd.DataFrame:
    """Counts are certain where times are not, so they decide the status, and costs the order."""
    old, new = frame["calls_before"], frame["calls_after"]
    if by_count:
        tests = {"added": old == 0, "removed": new == 0, "more": new > old, "fewer": new < old}
        frame = frame.assign(status=np.select(list(tests.values()), list(tests), frame["status"]))
    order = [key for key in ("cost_ns", "change_ns") if key in frame]
    frame = frame.sort_values(order, key=abs, ascending=False, kind="stable", ignore_index=True)
    return frame[[*_COLUMNS, *more]]


def _sentence(table: str, row: pd.Series) -> str:
    old, new = row["calls_before"], row["calls_after"]
    noun = "copies" if table == "copies" else "waits" if SYNCHRONISES.match(row["name"]) else "calls"
    facts = [f"{old:,.0f} → {new:,.0f}"] if old != new else []
    if table == "copies" and abs(row["bytes_after"] - row["bytes_before"]) > 0:
        facts.append(f"{units.size(row['bytes_before'])} → {units.size(row['bytes_after'])}")
    otherwise = "with pageable memory" if table == "copies" else "moved from start-up or exit"
    return f"{row['name']} {noun} {', '.join(facts) or otherwise} (+{units.duration(row['cost_ns'])})"
