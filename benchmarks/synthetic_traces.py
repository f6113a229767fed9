"""Large traces with known contents, for the analysis benchmarks."""

import numpy as np

from rocprof_py.trace import columns
from rocprof_py.trace.model import Gpu, Rank, RunInfo, TraceData, make_table

NAMES = [
    f"void solver::detail::stencil_kernel_{number:03}<double, 256, true>(double const*, double*, int)"
    for number in range(200)
]
GCD = Gpu(arch="gfx90a", product="AMD Instinct MI250X", compute_units=110, clock_mhz=1700)
_LAUNCH_ARGS = (
    "( function_address(0x{:x}) numBlocks({{}}) dimBlocks({{}}) args(0x7ffd04fafbe8) "
    "sharedMemBytes(0) stream(1))"
)
_LAUNCHES_PER_STEP = 100


def launches(events, *, rank=None, ranks=None, slowdown=1.0, clock_offset_ns=0):
    """Half launch calls and half kernels. In a job, every hundredth call is an all-reduce instead."""
    count = events // 2
    random = np.random.default_rng(rank or 0)
    begin = 10**13 + clock_offset_ns + 40_000 * np.arange(count)
    kernel = random.integers(len(NAMES), size=count)
    duration = (random.integers(5_000, 20_000, count) * slowdown).astype(np.int64)
    shared = {"rank": rank, "pid": 4242, "tid": 4242, "correlation_id": 1 + np.arange(count), "stream": 1}
    args = [_LAUNCH_ARGS.format(0x200EE0 + 8 * number) for number in range(len(NAMES))]
    call = {"name": "hipLaunchKernel", "domain": "hip", "args": columns.text(kernel, args)}
    work = {"name": columns.text(kernel, NAMES), "device": 0, "queue": 0, "dispatch_id": np.arange(count)}
    work |= {"begin_ns": begin + 6_000, "end_ns": begin + 6_000 + duration}
    work |= {
        "dispatch_ns": begin + 1_000,
        "complete_ns": begin + 7_000 + duration,
        "queue_index": np.arange(count),
    }
    work |= {"grid_size": 256 << (kernel % 12), "workgroup_size": 256, "lds_bytes": 0, "scratch_bytes": 0}
    work |= {"arch_vgprs": 8 + kernel % 8 * 8, "accum_vgprs": 0, "sgprs": 32, "wave_size": 64, "signal": 0}
    work["code_address"] = 0x7F00_0000_0000 + 64 * kernel
    trace = TraceData(
        api=make_table("api", shared | call | {"begin_ns": begin, "end_ns": begin + 2_000}),
        kernels=make_table("kernels", shared | work),
        info=RunInfo(gpus=(GCD,)),
    )
    if rank is None:
        return trace
    last = np.arange(_LAUNCHES_PER_STEP - 1, count, _LAUNCHES_PER_STEP)
    reduction = {"name": "MPI_Allreduce", "rank": rank, "pid": 4242, "tid": 4242, "bytes": 8}
    reduction |= {"communicator": 0, "communicator_size": ranks, "sequence": np.arange(len(last))}
    reduction |= {"begin_ns": (begin + 6_000 + duration)[last], "end_ns": begin[last] + 39_000}
    others = np.ones(count, bool)
    others[last] = False
    trace = trace.replace(mpi=make_table("mpi", reduction), api=columns.select(trace.api, others))
    return trace.with_info(ranks=(Rank(rank, ranks, f"node{rank // 8}"),))
