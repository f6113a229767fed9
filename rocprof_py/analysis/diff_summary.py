"""Every question about the difference between two runs, asked at once."""

from __future__ import annotations

import msgspec

from rocprof_py.analysis import compare_counters, compare_kernels, compare_runs, compare_workloads
from rocprof_py.analysis.operators import attribution
from rocprof_py.analysis.summary import Summary, described, gpu_text
from rocprof_py.trace.losses import Lost
from rocprof_py.trace.model import TraceData, concat


def compared(runs: compare_runs.Runs) -> Summary:
    before, after = runs.sides
    traces = [*before, *after]
    summary = described(concat(TraceData(info=trace.info) for trace in traces))
    losses = list(summary.info.losses)
    if len({trace.info.simulated for trace in traces}) > 1:
        losses.append(
            Lost.UNLIKE_RUNS(
                "one side is simulated and the other measured, so the model's error is part of every change"
            )
        )
    if len({gpu_text(trace) for trace in traces} - {None}) > 1:
        losses.append(Lost.UNLIKE_RUNS("the runs were on different GPUs"))
    changes = compare_kernels.compare(before, after, runs.threshold)
    if compare_kernels.are_other_passes(before, after):
        losses.append(
            Lost.UNLIKE_RUNS(
                "the runs collected different counters, so a kernel with the same launch and few dispatches "
                f"has to change by {compare_kernels.BETWEEN_PASSES:.0%} to count. "
                "Profile both alike for a finer test"
            )
        )
    untested = changes["status"].isin(["slower", "faster"]) & changes["ratio_low"].isna()
    if untested.any() and not all(trace.info.simulated for trace in traces):
        losses.append(
            Lost.UNLIKE_RUNS(
                f"{untested.sum():,} changed kernel(s) have too few dispatches for a test against noise",
                int(untested.sum()),
            )
        )
    summary.info = msgspec.structs.replace(summary.info, losses=tuple(losses))
    summary.extrapolated = any(trace.extrapolated for trace in traces)
    summary.overview |= {key: round(changes[key].sum()) for key in ("before_ns", "after_ns")}
    # Counters are shown in the order of their kernels, so that the largest change is explained first.
    reasons = compare_counters.counter_changes(before, after)
    causes = compare_counters.causes(changes, reasons)
    position = {name: place for place, name in enumerate(dict.fromkeys(changes["name"]))}
    reasons = reasons.sort_values(
        "name", key=lambda names: names.map(position), kind="stable", ignore_index=True
    )
    summary.tables = {"changes": changes, "counter_changes": reasons, "causes": causes}
    questions = runs.questions() | compare_workloads.questions(runs, only_raised=True)
    if not any(map(attribution.if_any, traces)):
        del questions["categories"], questions["shapes"]
    return summary.ask(**{f"{name}_changes": question for name, question in questions.items()})
