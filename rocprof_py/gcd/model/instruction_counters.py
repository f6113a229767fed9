"""The counters that follow from which instructions ran, and in how many lanes."""

from __future__ import annotations

import collections
import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocprof_py.gcd.engine.tables import Tables
from rocprof_py.gcd.isa.units import TRANSCENDENTAL, Unit, matrix_quads, matrix_shape, unit, valu_quads
from rocprof_py.targets import Architecture
from rocprof_py.targets.architectures import architectures

_OPERATIONS_PER_MOP = 512

_BY_UNIT = {
    Unit.VALU: "SQ_INSTS_VALU",
    Unit.MATRIX: "SQ_INSTS_VALU SQ_INSTS_MFMA",
    Unit.SALU: "SQ_INSTS_SALU SQ_INST_CYCLES_SALU SQ_ACTIVE_INST_SCA",
    Unit.SMEM: "SQ_INSTS_SMEM SQ_INST_CYCLES_SMEM SQ_ACTIVE_INST_SCA",
    Unit.LDS: "SQ_INSTS_LDS SQ_ACTIVE_INST_LDS",
    Unit.GDS: "SQ_INSTS_GDS SQ_INSTS_EXP_GDS SQ_ACTIVE_INST_EXP_GDS",
    Unit.FLAT: "SQ_INSTS_VMEM SQ_INSTS_FLAT SQ_ACTIVE_INST_FLAT",
    Unit.BUFFER: "SQ_INSTS_VMEM SQ_ACTIVE_INST_VMEM",
    Unit.BRANCH: "SQ_INSTS_BRANCH SQ_ACTIVE_INST_MISC",
    Unit.MESSAGE: "SQ_INSTS_SENDMSG SQ_ACTIVE_INST_MISC",
    Unit.INTERNAL: "",
}
_BY_NAME = {
    r"(flat|global|scratch|buffer)_load": "SQ_INSTS_VMEM_RD SQ_INST_CYCLES_VMEM_RD",
    r"(flat|global|scratch|buffer)_(store|atomic)": "SQ_INSTS_VMEM_WR SQ_INST_CYCLES_VMEM_WR",
    r"s_(buffer_)?load": "SQ_INSTS_SMEM_NORM SQ_INSTS_SMEM_NORM",
    r"s_(buffer_)?(load|store|atomic)": "SQC_DCACHE_REQ",
    r"s_(buffer_)?atomic": "SQC_DCACHE_ATOMIC SQC_TC_DATA_ATOMIC_REQ",
    r"s_(buffer_)?store": "SQC_TC_DATA_WRITE_REQ",
    # The banks return 32 words a cycle.
    r"ds_\w+_rtn_[a-z]32": "SQ_LDS_ATOMIC_RETURN " * 2,
    r"ds_\w+_rtn_[a-z]64": "SQ_LDS_ATOMIC_RETURN " * 4,
    r"s_(buffer_)?load_dword$": "SQC_DCACHE_REQ_READ_1",
    **{rf"s_(buffer_)?load_dwordx{n}$": f"SQC_DCACHE_REQ_READ_{n}" for n in (2, 4, 8, 16)},
}

# The class of a vector instruction is that of the first pattern that it matches. A packed one counts once.
_FLOAT_CLASSES = {
    TRANSCENDENTAL.pattern: "TRANS",
    r"v_(pk_)?(add|sub|subrev)_": "ADD",
    r"v_(pk_)?mul_": "MUL",
    r"v_(pk_)?(fma|mad|mac)|v_div_fmas|v_dot": "FMA",
}
_FLOATS = ("F16", "F32", "F64")
_MATRIX_TYPES = ("I8", "F16", "BF16", "F32", "F64", "F8", "XF32")

INSTRUCTION_COUNTERS = sorted(
    {name for names in (*_BY_UNIT.values(), *_BY_NAME.values()) for name in names.split()}
    | {f"SQ_INSTS_VALU_{kind}_{size}" for kind in _FLOAT_CLASSES.values() for size in _FLOATS}
    | {f"SQ_INSTS_VALU_MFMA_{infix}{element}" for infix in ("", "MOPS_") for element in _MATRIX_TYPES}
    | {
        "SQ_INSTS",
        "SQ_INSTS_VSKIPPED",
        "SQ_INSTS_VALU_INT32",
        "SQ_INSTS_VALU_INT64",
        "SQ_INSTS_VALU_CVT",
        "SQ_VALU_MFMA_BUSY_CYCLES",
    }
    | {"SQ_ACTIVE_INST_VALU", "SQ_ACTIVE_INST_ANY", "SQ_THREAD_CYCLES_VALU"}
)


@dataclass(frozen=True)
class Executed:
    """How often each block of a kernel ran: a structured array of `BlockCounts`."""

    tables: Tables
    blocks: Any
    flat_lds_accesses: int
    """The flat instructions whose pointers led to LDS."""

    @functools.cached_property
    def fetches(self) -> int:
        return int(
            self.blocks["entries"].astype(np.int64) @ self.tables.fetches
            + self.blocks["taken"].astype(np.int64) @ self.tables.refetches
        )


def count_instructions(executed: Executed) -> dict[str, int]:
    architecture = architectures()[executed.tables.architecture]
    entries, lanes = executed.blocks["entries"].tolist(), executed.blocks["lanes"].tolist()
    by_opcode: dict[str, int] = collections.defaultdict(int)
    lanes_by_opcode: dict[str, int] = collections.defaultdict(int)
    counts: dict[str, int] = collections.defaultdict(int)
    for name, block in zip(executed.tables.opcodes, executed.tables.owners, strict=True):
        by_opcode[name] += entries[block]
        lanes_by_opcode[name] += lanes[block]
    for name, executions in by_opcode.items():
        increments = _increments(name, architecture)
        counts["SQ_THREAD_CYCLES_VALU"] += lanes_by_opcode[name] * increments["SQ_ACTIVE_INST_VALU"]
        for counter, increment in increments.items():
            counts[counter] += executions * increment
    counts["SQ_INSTS_VSKIPPED"] = int(executed.blocks["taken"][executed.tables.skips].sum())
    return counts


@functools.cache
def _increments(name: str, architecture: Architecture) -> collections.Counter[str]:
    """What one execution adds to each counter."""
    kind = unit(name)
    words = [
        "SQ_INSTS",
        _BY_UNIT[kind],
        *(names for pattern, names in _BY_NAME.items() if re.match(pattern, name)),
    ]
    increments = collections.Counter(" ".join(words).split())
    if kind is Unit.MATRIX:
        shape = matrix_shape(name)
        element = "F8" if shape.element in ("fp8", "bf8") else shape.element.upper()
        increments[f"SQ_INSTS_VALU_MFMA_{element}"] = 1
        increments[f"SQ_INSTS_VALU_MFMA_MOPS_{element}"] = shape.operations // _OPERATIONS_PER_MOP
        increments["SQ_VALU_MFMA_BUSY_CYCLES"] = 4 * matrix_quads(name, architecture)
        increments["SQ_ACTIVE_INST_VALU"] = 1
    elif kind is Unit.VALU:
        increments["SQ_ACTIVE_INST_VALU"] = valu_quads(name, architecture)
        if vector_class := _vector_class(name):
            increments[f"SQ_INSTS_VALU_{vector_class}"] = 1
    increments["SQ_ACTIVE_INST_ANY"] = sum(
        n for key, n in increments.items() if key.startswith("SQ_ACTIVE_INST_")
    )
    return increments


def _vector_class(name: str) -> str | None:
    if name.startswith("v_cvt_"):
        return "CVT"
    if sizes := re.findall(r"_f(16|32|64)", name):
        found = next((kind for pattern, kind in _FLOAT_CLASSES.items() if re.match(pattern, name)), None)
        return found and f"{found}_F{'32' if '_mix' in name else sizes[-1]}"
    # Moves, logic and logical shifts, whose types are plain bits, are in no class.
    if re.search(r"_[iu]64", name):
        return "INT64"
    return "INT32" if re.search(r"_[iu]\d", name) else None
