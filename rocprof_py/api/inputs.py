"""What to read for the inputs that a user names, the raw directories of our own runs included."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from rocprof_py.analysis import gpus
from rocprof_py.loading import discovery, jobs, runs
from rocprof_py.loading.discovery import Inputs, Run
from rocprof_py.loading.jobs import Member
from rocprof_py.trace import ranks
from rocprof_py.trace.model import TraceData

_RAW_RUN = "rocprof-py-run.json"


def find_members(
    inputs: Inputs, *, every_run_a_rank: bool = False, exclude: Path | None = None
) -> list[Member]:
    """Raw data kept with `-d` is read only where there are no outputs, which hold the same events."""
    found = discovery.find_runs(inputs, exclude)
    raw = [run for run in found if run.files[0].name == _RAW_RUN]
    others = [run for run in found if run.files[0].name != _RAW_RUN]
    if not raw or any(map(runs.holds_a_profile, others)):
        return jobs.as_members(others, every_run_a_rank=every_run_a_rank)
    numbered = every_run_a_rank or len(raw) > 1
    return [
        Member((replace(run, prefix=run.prefix.parent),), n if numbered else None, _read_raw)
        for n, run in enumerate(raw)
    ]


def _read_raw(run: Run, *, keep_args: bool) -> TraceData:
    # The profiler's modules need Linux, and reading any other input must not.
    from rocprof_py.profiler.raw import RawRun
    from rocprof_py.profiler.results import read_trace

    trace = read_trace(RawRun.load(run.prefix)).with_info(format="rocprof-py raw data")
    return ranks.with_rank(trace, trace.ranks[0]) if trace.ranks else trace


def on_gpu(trace: TraceData, gpu: str | None) -> TraceData:
    """The trace with the GPU that the user names, if any, in place of what its files say."""
    return trace if gpu is None else trace.with_info(gpus=(gpus.named(gpu),))
