"""`rp.diff`: two runs compared."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from rocprof_py.analysis import compare_counters, compare_kernels, compare_runs, compare_workloads
from rocprof_py.api.trace import Trace
from rocprof_py.errors import RocprofError
from rocprof_py.trace.model import TraceData

Side = Trace | Sequence[Trace]


def _runs(side: Side) -> list[TraceData]:
    return [trace._data for trace in ([side] if isinstance(side, Trace) else side)]


def diff(
    before: Side, after: Side, threshold: float = compare_kernels.DEFAULT_THRESHOLD, *, of: str = "kernels"
) -> pd.DataFrame:
    """A row per kernel: its status, its change in time, and the parts due to its calls and to its speed.

    `of` chooses other rows: run (elapsed time and its parts), copies, calls, idle, ranges, steps,
    collectives, graphs, queues, peaks (of memory), or PyTorch's operators, categories or shapes.
    Give a list of traces for a side that was run several times, and noise is judged between the runs.
    """
    if of == "kernels":
        return compare_kernels.compare(_runs(before), _runs(after), threshold)
    runs = compare_runs.Runs(_runs(before), _runs(after), threshold)
    questions = runs.questions() | compare_workloads.questions(runs)
    if of not in questions:
        raise RocprofError(
            f"{of!r} cannot be compared", remedy=f"Choose from kernels, {', '.join(questions)}."
        )
    return questions[of]()


def diff_counters(before: Side, after: Side) -> pd.DataFrame:
    """The counters and launch resources that differ between two runs, the largest relative change first."""
    return compare_counters.counter_changes(_runs(before), _runs(after))
