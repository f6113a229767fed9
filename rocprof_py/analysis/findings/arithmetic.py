"""Findings about what a kernel's vector ALUs do: double precision, division, precise maths and idle lanes.

Costs are in issue slots of four cycles. A transcendental instruction takes four, and most others one.
"""

from __future__ import annotations

import math
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from rocprof_py.analysis.findings import lines
from rocprof_py.analysis.findings.evidence import Kernel
from rocprof_py.analysis.findings.finding import Finding
from rocprof_py.targets import WAVE_SIZE

_DIVERGENT_LANES = 45
_DIVISION_SLOTS, _RECIPROCAL_SLOTS = 14, 4
_DOUBLE_FUNCTION_SLOTS = 35
"""What exp, log, pow or sin takes in double precision beyond its time in single, on average."""
_NARROWED_SHARE = 1 / 8
"""Of the conversions to double. A sum that is kept in double on purpose comes back far more rarely."""
_CONVERSIONS_PER_DOUBLE = 0.1
_MOST_OF_A_LINE = 0.95


class _Function(NamedTuple):
    call: str
    """A pattern for its name and what follows."""
    marks: tuple[str, ...]
    """Instructions that it runs once each."""
    saved_slots: int
    remedy: str


_SMALL_POWER = r"powf?\s*\(.*,\s*[2-4](\.0*[fF]?)?\s*\)"
_LESS_EXACT = "if its lower accuracy will do"
_FUNCTIONS = (
    _Function(_SMALL_POWER, ("v_frexp_mant_f64",), 170, "Write the small power as a product, such as x * x."),
    _Function(_SMALL_POWER, ("v_frexp_mant_f32",), 135, "Write the small power as a product, such as x * x."),
    _Function(
        r"(__)?powf?\s*\(",
        ("v_frexp_mant_f32",),
        130,
        f"For x > 0, write __expf(y * __logf(x)) {_LESS_EXACT}.",
    ),
    _Function(r"(sin|cos|tan|sincos)f?\s*\(", ("v_rndne_f32",), 48, f"Call __{{}}f {_LESS_EXACT}."),
    _Function(r"(exp|exp10)f?\s*\(", ("v_exp_f32", "v_rndne_f32"), 11, f"Call __{{}}f {_LESS_EXACT}."),
    _Function(r"(log|log10)f?\s*\(", ("v_log_f32",), 10, f"Call __{{}}f {_LESS_EXACT}."),
    _Function(
        r"sqrtf?\s*\(", ("v_sqrt_f32", "v_cmp_class_f32"), 16, f"Build with -ffast-math {_LESS_EXACT}."
    ),
)
"""The slots are counted in our device library. Of those with the same marks, the first that fits holds."""


def accidental_fp64(kernel: Kernel) -> Finding | None:
    """Single-precision data that goes to double and straight back."""
    remedy = "Write its constants with an f, as in 0.5f, and call the float functions, such as expf."
    does = "converts its floats to double and back"
    if kernel.code is None:
        row = kernel.row
        doubles = row.add64 + row.mul64 + row.fma64 + row.trans64
        has_narrow_data = row.narrow > 0.9 or (
            math.isnan(row.narrow) and row.add32 + row.mul32 + row.fma32 > 0
        )
        if not (doubles > 0.2 and row.cvt > _CONVERSIONS_PER_DOUBLE * doubles and has_narrow_data):
            return None
        evidence = f"{doubles:.0%} of its vector instructions are FP64, and {row.cvt:.0%} are conversions."
        if share := min((row.cvt + (_DIVISION_SLOTS - 1) * row.trans64) / (1 + 3 * row.trans64), 1):
            remedy += " Multiply by the reciprocal of a constant divisor." if row.trans64 > 0 else ""
        return kernel.finding("accidental double", does, evidence, remedy, saving=_without(kernel, share))
    code = _in_double_by_accident(kernel.code)
    slots = code["opcode"].str.fullmatch("v_cvt_(f64_f32|f32_f64)").astype(float)
    slots += _DOUBLE_FUNCTION_SLOTS * (code["opcode"] == "v_rndne_f64")
    slots += (divides := _has_uniform_divisor(code)) * (_DIVISION_SLOTS - 1)
    share, blamed = _saved(kernel.code, code, slots)
    if blamed is None:
        return None
    if lines.is_python(blamed):
        remedy = (
            "A Python float is a double: write its constants as np.float32(0.5), and pass float32 scalars."
        )
    if divides.any():
        does += ", and divides in double"
        remedy += " Multiply by the reciprocal of the divisor, which is the same for all threads."
    return kernel.finding(
        "accidental double",
        does,
        _costs("The detour through FP64", share),
        remedy,
        saving=_without(kernel, share),
        blamed=blamed,
    )


def _in_double_by_accident(code: pd.DataFrame) -> pd.DataFrame:
    """The lines that convert, if about as much comes back from double as goes there."""
    widened, narrowed = (code[code["opcode"] == opcode] for opcode in ("v_cvt_f64_f32", "v_cvt_f32_f64"))
    counts = sorted(part["instructions"].sum() for part in (widened, narrowed))
    is_accident = counts[0] > _NARROWED_SHARE * counts[1]
    return lines.on_lines_of(code, pd.concat([widened, narrowed])) if is_accident else code[:0]


def division(kernel: Kernel) -> Finding | None:
    hoist = "Multiply by a reciprocal that is worked out once, on the host or before the loop."
    approximate = f"Build with -ffast-math, or multiply by __builtin_amdgcn_rcpf(divisor), {_LESS_EXACT}."
    if kernel.code is None:
        row = kernel.row
        # Each has one reciprocal, five or more FMAs, and three instructions that are in no class.
        singles, doubles = (
            row.trans32 * (row.fma32 >= 4 * row.trans32),
            row.trans64 * (row.fma64 >= 4 * row.trans64),
        )
        classed = row.add32 + row.mul32 + row.fma32 + row.trans32 + row.cvt + row.int32 + row.int64
        unclassed = 1 - classed - (row.add64 + row.mul64 + row.fma64 + row.trans64)
        if not unclassed >= 2.9 * (singles + doubles) > 0 or accidental_fp64(kernel):
            return None
        slots = 1 + 3 * (row.trans32 + row.trans64)
        taken = min(_DIVISION_SLOTS * (singles + doubles) / slots, 1)
        evidence = f"Its mix of instructions is that of divisions. {_costs('Dividing', taken)}"
        share = (
            singles * (_DIVISION_SLOTS - _RECIPROCAL_SLOTS - 1) + doubles * (_DIVISION_SLOTS - 1)
        ) / slots
        remedy = f"Where the divisor stays the same: {hoist.lower()}" + (f" {approximate}" if singles else "")
        return kernel.finding(
            "division", "seems to divide often", evidence, remedy, saving=_without(kernel, share)
        )
    code = kernel.code
    accidents = _in_double_by_accident(code)
    code = code.drop(accidents.index[_has_uniform_divisor(accidents)])
    is_uniform = _has_uniform_divisor(code)
    others = (code["opcode"] == "v_div_fixup_f32") * (_DIVISION_SLOTS - _RECIPROCAL_SLOTS - 1)
    share, blamed = _saved(kernel.code, code, others.mask(is_uniform, _DIVISION_SLOTS - 1))
    if blamed is None:
        return None
    does, remedy = "divides", approximate
    if is_uniform[blamed.index[0]]:
        does, remedy = "divides by a number that is the same for all threads", hoist
    elif lines.is_python(blamed):
        remedy = f"Compile the kernel with fastmath=True {_LESS_EXACT}."
    evidence = f"An exact division is as long as {_DIVISION_SLOTS} multiplications. "
    evidence += _costs("The difference", share)
    return kernel.finding("division", does, evidence, remedy, saving=_without(kernel, share), blamed=blamed)


def _has_uniform_divisor(code: pd.DataFrame) -> pd.Series:
    """The last instruction of a division, whose third operand is the divisor, and no vector register."""
    return code["text"].str.match(r"v_div_fixup_f\d+\w* [^,]+, [^,]+, [-|]*[^-|va]")


def slow_maths(kernel: Kernel) -> Finding | None:
    """No counter tells a function's instructions from the program's, so this needs the source."""
    if (code := kernel.code) is None:
        return None
    slots, calls = pd.Series(0.0, code.index), {}
    for function in reversed(_FUNCTIONS):
        pattern = re.compile(rf"(?<!\w){function.call}")
        marked = code[code["opcode"] == function.marks[0]]
        for mark in function.marks[1:]:
            marked = lines.on_lines_of(marked, code[code["opcode"] == mark])
        for index, source in marked["source"].items():
            if match := pattern.search(source):
                slots[index], name = function.saved_slots, match[0].partition("(")[0].strip()
                calls[index] = name, function.remedy.format(name.removesuffix("f"))
    share, blamed = _saved(code, code, slots)
    if blamed is None:
        return None
    name, remedy = calls[blamed.index[0]]
    if lines.is_python(blamed):
        remedy = re.sub(r"__(\w+)", r"hip.libdevice.fast_\1", remedy).replace("-ffast-math", "fastmath=True")
    return kernel.finding(
        "slow maths",
        f"calls {name}, which is a long sequence of instructions",
        _costs("What a fast form avoids", share),
        remedy,
        saving=_without(kernel, share),
        blamed=blamed,
    )


def _saved(code: pd.DataFrame, some: pd.DataFrame, slots: pd.Series) -> tuple[float, pd.DataFrame | None]:
    """The share of the ALUs' work that goes, if each run of `some` instructions saves so many slots."""
    vector = code[code["unit"] == "valu"]
    slot_cycles = (vector["issue_cycles"] / vector["instructions"]).median()
    if not slot_cycles > 0:
        return 0, None
    some = some.assign(saved=slots * some["instructions"] * slot_cycles)
    by_line = vector.groupby("place")["issue_cycles"].sum()
    saved = np.minimum(some.groupby("place")["saved"].sum(), _MOST_OF_A_LINE * by_line)
    return float(saved.sum() / by_line.sum()), lines.worst(some, "saved")


def _without(kernel: Kernel, share: float) -> tuple[float | None, float]:
    return kernel.measured("arithmetic", share), _of_the_alus(kernel, share, kernel.row.valu)


def _of_the_alus(kernel: Kernel, share: float, busy: float) -> float:
    """`busy` is the share of the kernel's time for which they work, or NaN for all of it."""
    busy = np.fmin(busy * kernel.row.total_ns / np.fmax(kernel.working_ns, 1), 1)
    return kernel.estimated(share * busy, valu=0)


def _costs(subject: str, share: float) -> str:
    return f"{subject} takes {share:.0%} of the kernel's vector ALU time."


def divergence(kernel: Kernel) -> Finding | None:
    row = kernel.row
    if not row.lanes < _DIVERGENT_LANES:
        return None
    remedy = "Group the work so that the 64 lanes of a wave take the same branches and loop equally long."
    if row.workgroup_size < _DIVERGENT_LANES:
        remedy = (
            f"Its workgroups have {row.workgroup_size:.0f} threads and a wave has 64. Use a multiple of 64."
        )
    does = "computes with many of its lanes switched off"
    if (blamed := lines.worst(kernel.code, f"instructions * ({WAVE_SIZE} - active_lanes)")) is not None:
        lanes = np.average(blamed["active_lanes"], weights=blamed["instructions"])
        does = f"runs with {lanes:.0f} of its {WAVE_SIZE} lanes active"
    return kernel.finding(
        "divergence",
        does,
        f"{row.lanes:.0f} of {WAVE_SIZE} lanes are active in the average vector instruction.",
        remedy,
        saving=(
            kernel.measured("idle lanes"),
            _of_the_alus(kernel, 1 - row.lanes / WAVE_SIZE, np.fmax(row.valu, row.salu)),
        ),
        blamed=blamed,
    )
