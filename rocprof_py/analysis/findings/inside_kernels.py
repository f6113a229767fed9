"""What is wrong inside kernels, from their counters, their instructions and their launch sizes."""

from __future__ import annotations

from collections.abc import Iterator

from rocprof_py.analysis.findings import accesses, arithmetic, atomics, limits, parallelism
from rocprof_py.analysis.findings.evidence import Kernel, Rule, large_kernels
from rocprof_py.analysis.findings.finding import MIN_SHARE, Finding
from rocprof_py.trace.model import TraceData

_LEAST_GAIN = 0.1
"""Of the kernel's own time. Less is within the error of an estimate."""
_LARGE_SHARE = 0.15
"""Of the kernel time. From there on a kernel gets a sentence even if it has no fault, as the longest does."""
_RULES: tuple[Rule, ...] = (
    atomics.contention,
    *(accesses.strides, accesses.crowded_channels, accesses.bank_conflicts, accesses.spills),
    *(arithmetic.accidental_fp64, arithmetic.division, arithmetic.slow_maths, arithmetic.divergence),
    *(parallelism.small_grid, parallelism.short_waves, parallelism.tail, parallelism.low_occupancy),
)
_SYMPTOMS = ("idle tail", "low occupancy", "small grid")
"""What any kernel that waits for long may show. Lanes that retry a swap look like divergence too."""


def find(trace: TraceData) -> Iterator[Finding]:
    if not trace.kernels.num_rows:
        return
    for place, kernel in enumerate(large_kernels(trace)):
        found = [finding for rule in _RULES if (finding := rule(kernel)) and _matters(finding, kernel)]
        yield from (one for one in found if not any(_explains(other, one, kernel) for other in found))
        if not found and kernel.share >= (_LARGE_SHARE if place else MIN_SHARE):
            yield from filter(None, [limits.limit(kernel)])


def _matters(finding: Finding, kernel: Kernel) -> bool:
    if finding.saving_ns is None:
        return True
    return bool(finding.saving_ns >= kernel.row.total_ns * max(_LEAST_GAIN, MIN_SHARE / kernel.share))


def _explains(cause: Finding, symptom: Finding, kernel: Kernel) -> bool:
    follows = symptom.kind in _SYMPTOMS or (cause.kind, symptom.kind) == (atomics.KIND, "divergence")
    is_larger = (cause.saving_ns or 0) > max(symptom.saving_ns or 0, kernel.working_ns / 2)
    return follows and is_larger and cause.kind not in _SYMPTOMS
