"""Our tables under rocprof v1's column names: the rows that its CSV, database and JSON have in common."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rocprof_py.formats.io import column_text
from rocprof_py.trace import columns, links
from rocprof_py.trace.columns import Array
from rocprof_py.trace.model import TraceData
from rocprof_py.trace.names import without_descriptor_suffix
from rocprof_py.trace.schema import COLUMNS, TEXT
from rocprof_py.trace.timeline import KINDS, Slices, Timeline

_HEAD = {
    "Index": "dispatch_id",
    "KernelName": "name",
    "gpu-id": "device",
    "queue-id": "queue",
    "queue-index": "queue_index",
    "pid": "pid",
    "tid": "tid",
    "grd": "grid_size",
    "wgr": "workgroup_size",
    "lds": "lds_bytes",
    "scr": "scratch_bytes",
}
_REGISTERS = {
    "arch_vgpr": "arch_vgprs",
    "accum_vgpr": "accum_vgprs",
    "sgpr": "sgprs",
    "wave_size": "wave_size",
}
_ADDRESSES = {"sig": "signal", "obj": "code_address"}
_DISPATCH_TIMES = {
    "DispatchNs": "dispatch_ns",
    "BeginNs": "begin_ns",
    "EndNs": "end_ns",
    "CompleteNs": "complete_ns",
}
DISPATCH_COLUMNS = _HEAD | _REGISTERS | _ADDRESSES | _DISPATCH_TIMES

OUR_NAMES = DISPATCH_COLUMNS | {
    "Name": "name",
    "args": "args",
    "dev-id": "device",
    "stream-id": "stream",
    "Index": "correlation_id",
}
"""What the columns of every table but KERN hold."""

_CALL = ("BeginNs", "EndNs", "pid", "tid", "Name", "args", "Index", "Data")
_SPAN = ("BeginNs", "EndNs", "pid", "tid", "Name", "Index")
_HIP_OPERATION = (
    *("BeginNs", "EndNs", "dev-id", "queue-id", "Name", "pid", "tid"),
    *("roctx-range", "stream-id", "Index", "Data"),
)
_HSA_COPY = ("BeginNs", "EndNs", "Name", "pid", "tid", "Index", "Data")
TEXT_COLUMNS = frozenset({"KernelName", "Name", "args", "Data", "roctx-range"})


def dispatch_rows(
    kernels: pa.Table, *, timestamps: bool, duration: bool, compat: str | None
) -> dict[str, Array]:
    """The columns of `results.csv` and of the table KERN."""
    row = {theirs: kernels[ours] for theirs, ours in _HEAD.items()}
    if compat == "5.2":
        row["vgpr"] = pc.add(kernels["arch_vgprs"], kernels["accum_vgprs"].fill_null(0))
        row["sgpr"] = kernels["sgprs"]
        row["fbar"] = columns.repeated(0, kernels.num_rows, pa.int32())
    else:
        row |= {theirs: kernels[ours] for theirs, ours in _REGISTERS.items()}
    row |= {theirs: column_text.formatted(kernels[ours], hex) for theirs, ours in _ADDRESSES.items()}
    row |= counters(kernels)
    if timestamps:
        row |= {theirs: kernels[ours] for theirs, ours in _DISPATCH_TIMES.items()}
    if duration:
        row["DurationNs"] = pc.subtract(kernels["end_ns"], kernels["begin_ns"])
    return row


def counters(kernels: pa.Table) -> dict[str, Array]:
    return {name: kernels[name] for name in kernels.column_names if name not in COLUMNS["kernels"]}


def metric_text(value: float) -> str:
    """A derived metric as the collector prints it."""
    return f"{value:.10f}"


def reparsed_metric(value: float) -> int | float:
    """A derived metric after its trip through that text into the database."""
    rounded = float(metric_text(value))
    return int(rounded) if rounded.is_integer() and abs(rounded) < 2**63 else rounded


@dataclass(frozen=True)
class V1Tables:
    """Gives the rows of each table a batch at a time, so that long text is never held for all of them."""

    trace: TraceData
    timeline: Timeline
    compat: str | None = None

    def rows(self, slices: Slices, batch: slice) -> dict[str, Array]:
        table = slices.table[batch]
        if slices.kind == "KERN":
            return dispatch_rows(table, timestamps=True, duration=True, compat=self.compat)
        row = {name: self._column(name, slices, batch, table) for name in self.header(slices.kind)}
        row |= {"__section": pa.array(slices.section[batch]), "__lane": pa.array(slices.lane[batch])}
        if slices.kind != "rocTX":
            row["DurationNs"] = pc.subtract(table["end_ns"], table["begin_ns"])
        return row

    def header(self, kind: str) -> tuple[str, ...]:
        source = KINDS[kind].source
        if source == "api":
            return _CALL
        if source not in links.OPERATION_TABLES:
            return _SPAN
        return _HSA_COPY if kind == "COPY" and not self.timeline.by_stream else _HIP_OPERATION

    def left_out(self, kind: str) -> list[str]:
        """Our columns that have values and no place in this table of rocprof's."""
        source = KINDS[kind].source
        held = (
            set(DISPATCH_COLUMNS.values()) if kind == "KERN" else set(map(OUR_NAMES.get, self.header(kind)))
        )
        table = getattr(self.trace, source)
        return [
            name
            for name in COLUMNS[source]
            if name not in held | {"domain"} and not columns.is_absent(table[name])
        ]

    def range_names(self, slices: Slices, batch: slice) -> Array:
        """For each operation, the range that it was launched in, or else its own name."""
        own = slices.table["name"][batch]
        if not self.trace.ranges.num_rows:
            return own
        around = self._launching_ranges[KINDS[slices.kind].source][slices.rows[batch]]
        return columns.first_of(columns.gather(self._range_names, around), own)

    def _column(self, name: str, slices: Slices, batch: slice, table: pa.Table) -> Array:
        if name == "Data":
            return columns.repeated("", table.num_rows, TEXT)
        if name == "roctx-range":
            return self.range_names(slices, batch)
        if name == "args" and slices.kind == "HIP":
            return self._with_kernel(table["args"], self._launched_kernel[slices.rows[batch]])
        if OUR_NAMES[name] not in table.column_names:
            return pa.array(np.arange(batch.start, batch.stop))
        return table[OUR_NAMES[name]]

    def _with_kernel(self, args: Array, kernel_rows: columns.Ints) -> Array:
        """rocprof puts the kernel's name first among the arguments of a launch."""
        indices, texts = columns.codes(args.cast(pa.string()))
        name_indices, names = self._kernel_names
        kernel = name_indices[kernel_rows]
        pairs, inverse = np.unique(np.int64(len(texts)) * (kernel + 1) + indices, return_inverse=True)
        kernel, indices = np.divmod(pairs, len(texts))
        combined = [
            f"( kernel({names[name - 1]}){texts[text][1:] or ')'}"
            if name and not texts[text].startswith("( kernel(")
            else texts[text] or "( ))"
            for name, text in zip(kernel.tolist(), indices.tolist(), strict=True)
        ]
        return columns.text(inverse, combined)

    @cached_property
    def _kernel_names(self) -> tuple[columns.Ints, list[str]]:
        """As `columns.codes`, with a last index of -1 for the row -1."""
        indices, names = columns.codes(self.trace.kernels["name"])
        return np.append(indices, -1), [without_descriptor_suffix(name) for name in names]

    @cached_property
    def _launched_kernel(self) -> columns.Ints:
        """For each call that names a kernel, that kernel's row, else -1."""
        calls = links.enqueuing_calls(self.trace)["kernels"]
        launched = np.full(self.trace.api.num_rows, -1, np.int32)
        launched[calls[calls >= 0]] = np.flatnonzero(calls >= 0)
        is_launch = columns.matches(
            self.trace.api["name"], lambda name: "Launch" in name and "Graph" not in name
        )
        return np.where(is_launch, launched, -1)

    @cached_property
    def _launching_ranges(self) -> dict[str, columns.Ints]:
        return {table: links.launching_ranges(self.trace, table) for table in links.OPERATION_TABLES}

    @cached_property
    def _range_names(self) -> Array:
        return columns.whole(self.trace.ranges["name"])
