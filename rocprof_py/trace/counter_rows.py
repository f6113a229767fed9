"""One row per dispatch, from files that give a dispatch several.

Rows that share a dispatch's number are hardware instances if they were measured together, and then they are
added. If the dispatch was run again for other counters they are passes, and then each counter counts once.
"""

from __future__ import annotations

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from rocprof_py.trace import columns, names
from rocprof_py.trace.columns import Array, Ints, ints
from rocprof_py.trace.losses import Loss, Lost
from rocprof_py.trace.model import concat_tables
from rocprof_py.trace.schema import COLUMNS

Floats = npt.NDArray[np.float64]

_FIXED = list(COLUMNS["kernels"])
_DISPATCH = ("rank", "pid", "device", "dispatch_id", "correlation_id")
_EXECUTION = (*_DISPATCH, "begin_ns", "end_ns")
_RECORD = " record"
"""A column that tells executions apart where their times cannot. No counter's name starts with a space."""


class CounterRows:
    """Gathers rows of a counter each, in batches."""

    def __init__(self) -> None:
        self.losses: list[Loss] = []
        self._parts: list[pa.Table] = []
        self._held: list[pa.Table] = []
        self._records = 0
        self._repeated = 0

    def add(self, rows: pa.Table, counters: Array, values: Array, *, records: Ints | None = None) -> None:
        """`records` numbers the executions of this batch, for formats that keep each in a record."""
        if not rows.num_rows:
            return
        rows = rows.select(_FIXED).append_column("counter", counters)
        rows = rows.append_column("value", pa.array(columns.floats(values)))
        if records is not None:
            return self._widen(rows, records + self._records + 1)
        # The last execution may go on in the next batch.
        rows = concat_tables("kernels", [*self._held, rows])
        stretch = _stretches(rows)
        last = int(np.searchsorted(stretch, stretch[-1]))
        self._held = [rows.slice(last)]
        self._widen_stretches(rows.slice(0, last), stretch[:last])

    def table(self) -> pa.Table:
        for rows in self._held:
            self._widen_stretches(rows, _stretches(rows))
        parts = concat_tables("kernels", self._parts)
        if not parts.num_rows:
            return parts
        executions = _combined(parts, _numbered(parts, (*_EXECUTION, _RECORD)), add=True).drop_columns(
            _RECORD
        )
        table, replays = _without_replays(executions, pid_is_proof=True)
        self.losses = _replayed(max(replays, self._repeated))
        return table

    def _widen_stretches(self, rows: pa.Table, stretch: Ints) -> None:
        """With no times, rows are of one execution only as long as they follow each other."""
        self._widen(rows, np.where(ints(rows["end_ns"], 0) != 0, 0, stretch + self._records + 1))

    def _widen(self, rows: pa.Table, records: Ints) -> None:
        if not rows.num_rows:
            return
        self._records = max(self._records, int(records.max()))
        rows = rows.append_column(_RECORD, pa.array(records))
        execution = _numbered(rows, (*_EXECUTION, _RECORD))
        first = np.flatnonzero(np.diff(np.maximum.accumulate(execution), prepend=-1))
        table = columns.select(rows.select([*_FIXED, _RECORD]), first)
        indices, counters = columns.codes(columns.map_text(rows["counter"], str.strip))
        values = columns.floats(rows["value"])
        sums = {
            counters[indices[members[0]]]: _sums(execution[members], values[members], table.num_rows)
            for members in columns.groups(indices)
        }
        fewest: dict[str, Floats] = {}
        for name, (_, count) in sums.items():
            fewest[_block(name)] = np.fmin(fewest.get(_block(name), count), count)
        repeated = np.zeros(table.num_rows, np.bool_)
        for name, (total, count) in sums.items():
            # The counters of one block have the same instances, so any further rows are passes.
            instances = np.ones(len(count)) if name.endswith("_sum") else fewest[_block(name)]
            repeated |= count > instances
            total = total / count if names.is_rate(name) else total / (count / instances)
            if name and name not in table.column_names:
                table = table.append_column(name, pa.array(total, from_pandas=True))
        self._repeated += int(repeated.sum())
        self._parts.append(table)


def one_row_per_dispatch(table: pa.Table, *, by_instance: bool) -> tuple[pa.Table, list[Loss]]:
    """For files with a column per counter. `by_instance` if the file says that it has a row for each die."""
    if table.num_columns == len(_FIXED) or table["dispatch_id"].null_count:
        return table, []
    if by_instance:
        table = _combined(table, _numbered(table, _DISPATCH), add=True)
    table, replays = _without_replays(table, pid_is_proof=False)
    return table, _replayed(replays)


def _replayed(count: int) -> list[Loss]:
    message = (
        f"{count:,} dispatch(es) were run once for each pass, and count once, with the first one's times"
    )
    return [Lost.JOINED_PASSES(message, count)] if count else []


def _block(counter: str) -> str:
    """A derived metric, or a name with its instance, is alone in its block."""
    return counter.partition("_")[0] if counter.isupper() and not counter.endswith("]") else counter


def _stretches(rows: pa.Table, keys: tuple[str, ...] = _EXECUTION) -> Ints:
    """A number per row that goes up wherever a key changes."""
    changes = np.zeros(rows.num_rows, np.bool_)
    for key in keys:
        changes[1:] |= np.diff(ints(rows[key])) != 0
    return np.cumsum(changes)


def _numbered(table: pa.Table, keys: tuple[str, ...]) -> Ints:
    """Rows of one group mostly follow each other, so only the first of each stretch is looked up."""
    stretch = _stretches(table, keys)
    heads = np.flatnonzero(np.diff(stretch, prepend=-1))
    return _in_order(columns.group_ids(ints(table[key])[heads] for key in keys))[stretch]


def _in_order(ids: Ints) -> Ints:
    """The same groups, numbered in order of appearance."""
    _, first, dense = np.unique(ids, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[dense]


def _sums(group: Ints, values: Floats, groups: int) -> tuple[Floats, Floats]:
    """The sum and the number of each group's known values, or NaN for both if it has none."""
    known = ~np.isnan(values)
    count = np.bincount(group[known], minlength=groups)
    total = np.bincount(group[known], values[known], minlength=groups)
    return np.where(count > 0, total, np.nan), np.where(count > 0, count, np.nan)


def _combined(table: pa.Table, group: Ints, *, add: bool) -> pa.Table:
    """Each group's first row, with the sum of each counter or else its first value. Rates are averaged."""
    first = np.unique(group, return_index=True)[1]
    if len(first) == table.num_rows:
        return table
    combined = columns.select(table.select(_FIXED), first)
    for name in table.column_names[len(_FIXED) :]:
        if add and name != _RECORD:
            total, count = _sums(group, columns.floats(table[name]), len(first))
            values = pa.array(total / count if names.is_rate(name) else total, from_pandas=True)
        else:
            known = np.flatnonzero(columns.present(table[name]))
            row = np.append(known, -1)[columns.lookup([np.arange(len(first))], [group[known]])]
            values = columns.gather(table[name], row)
        combined = combined.append_column(name, values)
    return combined


def _without_replays(table: pa.Table, *, pid_is_proof: bool) -> tuple[pa.Table, int]:
    """Join the executions of each dispatch, and count the dispatches that had several.

    A launch that comes again with the same counters is another process's, unless its process id proves not.
    """
    number = ints(columns.first_of(table["dispatch_id"], table["correlation_id"]))
    if (number < 0).any() or len(np.unique(number)) == table.num_rows:
        return table, 0
    keys = [ints(table[key]) for key in ("rank", "device", "grid_size") if not table[key].null_count]
    launch = columns.group_ids([number, columns.codes(table["name"])[0], *keys])
    collected = [columns.present(column) for column in table.columns[len(_FIXED) :]]
    nth = columns.occurrence(columns.group_ids([launch, *collected]))
    nth = np.where(np.any(collected, axis=0), nth, table.num_rows + np.arange(table.num_rows))
    if pid_is_proof and not table["pid"].null_count:
        own = [launch, ints(table["pid"])]
        nth = nth[columns.lookup(own, own)]
    dispatch = _in_order(columns.group_ids([launch, nth]))
    return _combined(table, dispatch, add=False), int((np.bincount(dispatch) > 1).sum())
