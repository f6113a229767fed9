"""`rp.diff`: two runs compared."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from rocprof_py.analysis import compare
from rocprof_py.api.trace import Trace
from rocprof_py.trace.model import TraceData

Side = Trace | Sequence[Trace]


def _runs(side: Side) -> list[TraceData]:
    return [trace._data for trace in ([side] if isinstance(side, Trace) else side)]


def diff(before: Side, after: Side, threshold: float = compare.DEFAULT_THRESHOLD) -> pd.DataFrame:
    """A row per kernel: its status, its change in time, and the parts due to its calls and to its speed.

    Give a list of traces for a side that was run several times, and noise is judged between the runs.
    """
    return compare.compare(_runs(before), _runs(after), threshold)


def diff_counters(before: Side, after: Side) -> pd.DataFrame:
    """The counters and launch resources that differ between two runs, the largest relative change first."""
    return compare.counter_changes(_runs(before), _runs(after))
