"""Every question about single kernels, asked at once."""

from __future__ import annotations

from collections.abc import Callable

import pandas as pd

from rocprof_py.analysis import in_depth, occupancy, speed_of_light, stats
from rocprof_py.analysis.frames import NotCollected
from rocprof_py.analysis.summary import Question, Summary, described, kernel_stats
from rocprof_py.trace.model import TraceData


def of_kernels(trace: TraceData, kernels: list[str]) -> Summary:
    """These kernels in depth."""

    def only(analysis: Callable[[TraceData], pd.DataFrame]) -> Question:
        return lambda: (frame := analysis(trace))[frame["name"].isin(kernels)].reset_index(drop=True)

    return described(trace).ask(
        kernels=only(kernel_stats),
        bottlenecks=only(speed_of_light.bottlenecks),
        speed_of_light=only(in_depth.peaks),
        memory_chart=only(in_depth.memory_chart),
        instruction_mix=only(in_depth.instruction_mix),
        stalls=only(in_depth.stalls),
        occupancy=only(occupancy.occupancy),
        occupancy_steps=lambda: occupancy.steps(trace, kernels),
    )


def of_longest_kernels(trace: TraceData, top: int) -> Summary:
    if not trace.kernels.num_rows:
        raise NotCollected(
            "the profile has no single dispatches",
            remedy="Open the .csv, .db or .json of a run with kernels.",
        )
    kernels = list(stats.stats(trace)["name"])
    summary = of_kernels(trace, kernels[:top])
    summary.overview["kernels"] = len(kernels)
    return summary
