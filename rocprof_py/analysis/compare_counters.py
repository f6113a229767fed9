"""Why a kernel's speed changed: the launch resources and counters that differ between two runs."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rocprof_py.analysis import counters, frames
from rocprof_py.trace import columns, names
from rocprof_py.trace.model import TraceData

_FEW = 4
_EXPLAINS_ANYTHING = 0.1
_AXES = ("workgroup_x", "workgroup_y")
_RESOURCES = {
    **dict.fromkeys(("arch_vgprs", "accum_vgprs", "sgprs"), "registers"),
    "scratch_bytes": "scratch",
    "lds_bytes": "LDS",
    **dict.fromkeys(("grid_size", "workgroup_size", *_AXES), "launch shape"),
}
_COSTS = {
    "HBM reads": "FETCH_SIZE FETCHSIZE TCC_EA_RDREQ TCC_EA0_RDREQ",
    "HBM writes": "WRITE_SIZE WRITESIZE TCC_EA_WRREQ TCC_EA0_WRREQ",
    "L2 requests": "TCC_REQ TCP_TCC_READ_REQ TCP_TCC_WRITE_REQ",
    "L2 hit rate": "L2CACHEHIT",
    "L1 lookups": "TCP_TOTAL_CACHE_ACCESSES",
    "atomics": "TCC_ATOMIC TCP_TCC_ATOMIC_WITH_RET_REQ",
    "bank conflicts": "SQ_LDS_BANK_CONFLICT LDSBANKCONFLICT",
    "vector instructions": "SQ_INSTS_VALU VALUINSTS",
    "scalar instructions": "SQ_INSTS_SALU SALUINSTS",
    "memory instructions": "SQ_INSTS_VMEM SQ_INSTS_VMEM_RD SQ_INSTS_VMEM_WR VFETCHINSTS VWRITEINSTS",
    "LDS instructions": "SQ_INSTS_LDS LDSINSTS",
    "FP64 instructions": "SQ_INSTS_VALU_FMA_F64 SQ_INSTS_VALU_ADD_F64 SQ_INSTS_VALU_MUL_F64",
    "matrix instructions": "SQ_INSTS_MFMA SQ_INSTS_VALU_MFMA",
    "active lanes": "VALUUTILIZATION",
}
"""Counters of what a kernel asks of the hardware. Most others, such as busy cycles, follow from its time."""
_BETTER_IF_HIGHER = ("L2 hit rate", "active lanes", "matrix instructions")


def counter_changes(before: list[TraceData], after: list[TraceData]) -> pd.DataFrame:
    """Counters and launch resources that differ, as means per dispatch: the why of a change in speed."""
    old, new = (
        pd.concat(map(_means, traces)).groupby(["name", "counter"])["value"].mean()
        for traces in (before, after)
    )
    frame = pd.concat({"before": old, "after": new}, axis=1, join="inner").dropna().reset_index()
    frame = frame[~np.isclose(frame["before"], frame["after"], rtol=0.01, atol=0)]
    is_resized = frame["name"].isin(frame["name"][frame["counter"] == "workgroup_size"])
    frame = frame[~(is_resized & frame["counter"].isin(_AXES))]
    frame = frame.assign(ratio=frames.ratio(frame["after"], frame["before"]))
    distance = (frame["after"] - frame["before"]).abs() / (frame["after"].abs() + frame["before"].abs())
    return frame.loc[distance.sort_values(ascending=False, kind="stable").index].reset_index(drop=True)


def causes(changes: pd.DataFrame, differences: pd.DataFrame) -> pd.DataFrame:
    """The few of the `counter_changes` to read first, in the order of the kernels' `changes`.

    They are a kernel's launch resources and, if its speed changed, a counter for each of the costs that
    moved most, the way that the time did if any did. Other counters stand in if none of those moved.
    """
    kernels = changes.drop_duplicates("name").set_index("name")
    kernel = kernels.reindex(differences["name"]).set_axis(differences.index)
    spelling = differences["counter"].astype(str).str.upper().str.removesuffix("_SUM")
    cost = spelling.map({name: cost for cost, known in _COSTS.items() for name in known.split()})
    rose = (differences["after"] > differences["before"]) != cost.isin(_BETTER_IF_HIGHER)
    frame = differences.assign(
        meaning=differences["counter"].map(_RESOURCES).astype(object).fillna(cost.astype(object)),
        place=kernels.index.get_indexer(pd.Index(differences["name"])),
        is_contrary=rose != (kernel["speed_part_ns"] > 0),
    )
    is_resource = frame["counter"].isin(_RESOURCES)
    moved = changes["name"][changes["status"].isin(["slower", "faster"])]
    # With another grid, a figure for each wave says nothing of the kernel's work.
    is_regridded = frame["name"].isin(frame["name"][frame["counter"].isin(["grid_size", "workgroup_size"])])
    is_per_wave = spelling.str.fullmatch("[A-Z]+INSTS")
    # What moved by far less than the time did is not why it moved.
    relative, needed = ((ratio - 1).abs() for ratio in (frame["ratio"], kernel["ratio"]))
    is_slight = relative < (needed / 4).clip(upper=_EXPLAINS_ANYTHING)
    counted = frame[~is_resource & frame["name"].isin(moved) & ~(is_regridded & is_per_wave) & ~is_slight]
    known = counted.dropna(subset="meaning")
    known = known[~known["is_contrary"] | ~known["name"].isin(known["name"][~known["is_contrary"]])]
    others = counted[~counted["name"].isin(known["name"])]
    few = pd.concat([known.drop_duplicates(["name", "meaning"]), others]).groupby("name").head(_FEW)
    resources = frame[is_resource].sort_values("counter", key=lambda own: own.map(list(_RESOURCES).index))
    chosen = pd.concat([resources, few]).sort_values("place", kind="stable", ignore_index=True)
    return chosen[["name", "counter", "meaning", "before", "after", "ratio"]]


def _means(trace: TraceData) -> pd.DataFrame:
    kernels = columns.with_columns(
        trace.kernels, name=columns.map_text(trace.kernels["name"], names.normalised)
    )
    totals_only = [name for name in trace.counter_names if "[" in name]
    trace = trace.replace(kernels=kernels.drop_columns(totals_only), scope=None)
    found = counters.counts(trace)
    wide = found.per_kernel(**{name: found.mean(columns.floats(kernels[name])) for name in _RESOURCES})
    if trace.counter_names:
        wide = wide.merge(counters.counter_means(trace).drop(columns=["dispatches", "total_ns"]), on="name")
    return wide.drop(columns=["dispatches", "total_ns"]).melt("name", var_name="counter")
