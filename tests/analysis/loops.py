"""A program that launches a kernel and waits for it, eleven times over. Arguments are in microseconds."""

from rocprof_py.trace.model import RunInfo, TraceData
from tests.traces import table


def loop(kernel=96, extra=(), host=1, load=0, copy=0, size=8, hidden=False, simulated=True, kind="push"):
    """An upload of 40. Then in each step: host code, a launch of 4, a wait, and perhaps a copy.

    `extra` calls come between the steps, and `load` lengthens the first allocation and the first launch.
    """
    calls, kernels, copies, ranges = [], [], [], []
    now = 1000

    def call(name, length):
        nonlocal now
        calls.append((name, now, now := now + 1000 * length, {"correlation_id": len(calls)}))
        return {"correlation_id": len(calls) - 1}

    def transfer(name, length, direction, count):
        copies.append(("copy", now, now + 1000 * length, {"direction": direction, "bytes": count}))
        copies[-1][3].update(call(name, length))

    call("hipMalloc", 500 + load)
    transfer("hipMemcpy", 40, "HtoD", 4096)
    for step in range(11):
        now += 1000 * host
        start = now
        for name, length in extra if step else ():
            call(name, length)
        link = call("hipLaunchKernel", 4 + (0 if step else load))
        kernels.append(("step", now, end := now + 1000 * kernel, link))
        if copy and hidden:
            transfer("hipMemcpyAsync", copy, "DtoH", size)
        call("hipDeviceSynchronize", (end - now) // 1000)
        if copy and not hidden:
            transfer("hipMemcpy", copy, "DtoH", size)
        ranges.append(("iteration", start, now))
    where = {"pid": 1, "tid": 1}
    return TraceData(
        api=table("api", *calls, domain="hip", **where),
        kernels=table("kernels", *kernels, device=0, stream=0, **where),
        copies=table("copies", *copies, device=0, stream=0, **where),
        ranges=table("ranges", *ranges, kind=kind, **where),
        info=RunInfo(simulated=simulated),
    )
