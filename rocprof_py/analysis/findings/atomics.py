"""The finding about atomics that queue for one word, or that go round a loop of swaps."""

from __future__ import annotations

import pandas as pd

from rocprof_py.analysis.findings import lines
from rocprof_py.analysis.findings.evidence import Kernel
from rocprof_py.analysis.findings.finding import Finding
from rocprof_py.trace import units

KIND = "contended atomics"
_LEAST_SHARE = 0.5
"""Of the waves' time. Less is what any access to memory can take."""
_REDUCE = (
    "Reduce first: add up within each wave by __shfl_down, or within each workgroup in LDS, and send one "
    "atomic for each workgroup and word."
)


def contention(kernel: Kernel) -> Finding | None:
    if kernel.code is None:
        return _by_counters(kernel)
    code = kernel.code
    is_global = code["opcode"].str.contains("_atomic_")
    # Where all lanes have one address, in LDS too, the compiler first adds them up in a loop over the lanes.
    lane_loops = lines.on_lines_of(
        code[code["opcode"] == "s_ff1_i32_b64"], code[code["opcode"] == "v_readlane_b32"]
    )
    in_lds = code[code["opcode"].str.match(r"ds_(add|sub|min|max|and|or|xor)")]
    atomics = pd.concat([code[is_global], lines.on_lines_of(in_lds, lane_loops)])
    involved = lines.on_lines_of(code, atomics)
    measured = kernel.measured("contention")
    if (costliest := lines.worst(involved, "time")) is None:
        return None
    line = lines.on_lines_of(code, costliest)
    blamed = lines.on_lines_of(atomics, costliest).sort_values("instructions", ascending=False)
    is_loop = blamed["opcode"].str.contains("cmpswap").any()
    adds_lanes = not is_loop and len(lines.on_lines_of(lane_loops, line)) > 0
    queues = kernel.row.bound != "latency" and blamed["stride_bytes"].fillna(0).iloc[0] == 0
    if measured is None and not (
        (is_loop or adds_lanes or queues) and involved["time"].sum() >= _LEAST_SHARE
    ):
        return None
    evidence = f"The line takes {line['time'].sum():.0%} of the waves' time."
    if requests := _per_dispatch(blamed, kernel):
        evidence += f" It sends {requests:,.0f} atomic requests to L2 in each dispatch."
    does, remedy = "has many threads update the same words, one after another", _REDUCE
    if adds_lanes:
        does = "has all lanes update one word, which a wave does in a loop over its lanes"
    elif is_loop:
        does = "updates memory in a loop of compare-and-swaps, which threads have to repeat"
    if is_loop and _adds_floats(line):
        remedy = f"{_flag(blamed)}, which makes it one instruction. {_REDUCE}"
        if alone := kernel.measured("retries"):
            speedup = units.significant(kernel.row.total_ns / max(kernel.row.total_ns - alone, 1))
            evidence += f" The hardware's own atomics alone make the kernel {speedup} times as fast."
    if lines.is_python(blamed):
        remedy = remedy.replace("__shfl_down", "hip.shfl_down_sync")
    saving = measured, kernel.estimated(involved["time"].sum(), valu=1 - involved["time"].sum())
    return kernel.finding(KIND, does, evidence, remedy, saving=saving, blamed=blamed)


def _per_dispatch(blamed: pd.DataFrame, kernel: Kernel) -> float:
    """Costs by instruction are over all dispatches, whichever were selected."""
    whole = kernel.trace.scope.whole if kernel.trace.scope else kernel.trace
    return float(blamed["l2_requests"].sum() / len(Kernel(whole, kernel.row, kernel.share).dispatches))


def _adds_floats(line: pd.DataFrame) -> bool:
    return bool(line["opcode"].str.match(r"v_(add|sub|fmac?)_f(32|64)").any())


def _flag(blamed: pd.DataFrame) -> str:
    if lines.is_python(blamed):
        return "Compile the kernel with fastmath=True"
    return "Build with -munsafe-fp-atomics or call unsafeAtomicAdd"


def _by_counters(kernel: Kernel) -> Finding | None:
    row = kernel.row
    if row.bound != "atomics":
        return None
    evidence = f"It sends {row.atomics:,.0f} atomic requests to L2 in each dispatch, and no unit is busy."
    remedy = _REDUCE
    if row.returning > 0.5:
        evidence += " Most return a value, as those of a compare-and-swap loop do."
        remedy = f"If they add floating-point numbers, build with -munsafe-fp-atomics. {_REDUCE}"
    saving = None, kernel.estimated(1)
    return kernel.finding(KIND, "spends its time waiting for atomics", evidence, remedy, saving=saving)
