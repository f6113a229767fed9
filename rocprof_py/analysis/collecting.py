"""How to collect what a profile lacks, in the words of the tool that made it."""

from __future__ import annotations

from rocprof_py.trace import columns
from rocprof_py.trace.losses import TIMING_RUN, Lost
from rocprof_py.trace.model import TraceData

_COMPUTE = "Run rocprof-compute profile -n NAME -- PROGRAM, and open its workload directory."
_SYS = "Profile with rocprof-sys-sample -- PROGRAM, and open its Perfetto trace."
_V3 = {
    **dict.fromkeys(("times", "sizes"), "Profile with rocprofv3 --kernel-trace."),
    "calls": "Profile with rocprofv3 --kernel-trace --hip-runtime-trace --memory-copy-trace.",
    "ranges": "Mark the program with roctx, and profile with rocprofv3 --marker-trace --hip-runtime-trace.",
    "mpi": "Put roctx ranges around the MPI calls, and profile with rocprofv3 --marker-trace.",
    "counters": _COMPUTE,
    "stacks": _SYS,
}
_V1 = {
    "times": "Profile with rocprof --stats, and open the .csv or the .db.",
    "calls": "Profile with rocprof --hip-trace.",
    "ranges": "Mark the program with roctx, and profile with rocprof --roctx-trace --hip-trace.",
    "mpi": "Put roctx ranges around the MPI calls, and profile with rocprof --roctx-trace --hip-trace.",
    "counters": _COMPUTE,
    "stacks": _SYS,
}
_OURS = {
    "times": "Profile with --stats, and open the .csv or the .db.",
    "calls": "Profile with --hip-trace.",
    "ranges": "Mark the program with roctx, and profile with --roctx-trace --hip-trace.",
    "mpi": "Profile with --mpi-trace.",
    "stacks": "Profile with --host-sampling.",
    "counters": "Profile with -i {} --stats.",
}
_ACTIVITIES = "Give torch.profiler.profile both ProfilerActivity.CPU and ProfilerActivity.CUDA."
_PYTORCH_ONLY = {
    "operators": _ACTIVITIES,
    "shapes": "Give torch.profiler.profile record_shapes=True.",
    "modules": "Give torch.profiler.profile with_stack=True.",
}
_TOOLS = {
    "PyTorch": _V3
    | {
        "times": _ACTIVITIES,
        "calls": _ACTIVITIES,
        "stacks": "Give torch.profiler.profile with_stack=True.",
        "ranges": "Mark the program with torch.profiler.record_function.",
        "steps": "Give torch.profiler.profile a schedule, and call its step() after each step.",
        "memory": "Give torch.profiler.profile profile_memory=True.",
        "mpi": "PyTorch's profiler does not record MPI. Mark such calls with torch.profiler.record_function.",
    },
    "JAX": _V3
    | dict.fromkeys(("times", "calls", "operators"), "Run the program on a GPU within jax.profiler.trace.")
    | {
        "stacks": "Leave python_tracer_level at 1 in jax.profiler.ProfileOptions.",
        "ranges": "Mark the program with jax.profiler.TraceAnnotation.",
        "steps": "Run each step within jax.profiler.StepTraceAnnotation.",
        "memory": "Open the .xplane.pb of a run that uses XLA's own allocator.",
        "shapes": "Open the .xplane.pb, which alone holds the compiled programs.",
        "modules": "Only PyTorch's traces have them.",
    },
    "rocprofv3": _V3,
    "rocprof v1": _V1,
    "rocprofv2": {need: text.replace("rocprof --", "rocprofv2 --") for need, text in _V1.items()}
    | {"times": "Profile with rocprofv2 --kernel-trace."},
}
"""By a part of the format's name. Any other file gets rocprofv3, which every recent ROCm has."""


def how(trace: TraceData, need: str, counter_file: str = "everything") -> str:
    """`need` is times, sizes (of launches), calls, ranges, steps, memory, mpi, counters, stacks, operators,
    shapes or modules."""
    tool = next((flags for name, flags in _TOOLS.items() if name in trace.info.format), _V3)
    tool = _OURS if trace.info.simulated else tool
    others = {
        "sizes": tool["times"],
        "steps": tool["ranges"],
        "memory": "Profile with rocprofv3 --memory-allocation-trace.",
    }
    return (_PYTORCH_ONLY | others | tool)[need].format(counter_file)


def framework(trace: TraceData) -> str | None:
    """PyTorch or JAX, if the profile is from its own profiler."""
    return next((name for name in ("PyTorch", "JAX") if name in trace.info.format), None)


def simulates_pytorch(trace: TraceData) -> bool:
    return trace.info.simulated and bool(columns.among(whole(trace).ranges["kind"], "operator").any())


def whole(trace: TraceData) -> TraceData:
    return trace.scope.whole if trace.scope else trace


def has_calls(trace: TraceData) -> bool:
    return bool(columns.among(whole(trace).api["domain"], "hip").any())


def has_collector_gaps(trace: TraceData) -> bool:
    """Whether its times are those of a counter pass on hardware, which stops around each dispatch."""
    joined = (loss.message for loss in trace.info.losses if loss.name == Lost.JOINED_PASSES.key)
    return bool(trace.counter_names) and not trace.info.simulated and not any(TIMING_RUN in m for m in joined)
