"""The host's faults on managed memory: their time, and their records."""

from __future__ import annotations

import functools

from rocprof_py.gcd import AddressSpace, Allocation, MemoryKind
from rocprof_py.gcd.command_processor import Task
from rocprof_py.gcd.command_processor.costs import return_work
from rocprof_py.gcd.command_processor.timeline import Timeline
from rocprof_py.gcd.host_touches import MOST_WATCHED, HostTouches
from rocprof_py.recording import spool
from rocprof_py.runtime.host.calls import Host, Process

_NO_CALL = _NO_STREAM = 0
_UNSEEN = (
    "the host's touches of some managed memory are not seen, so its pages never migrate back. That needs "
    f"/proc/self/pagemap, and no more than {MOST_WATCHED} managed allocations at a time"
)


class PageFaults:
    """Faults are found afterwards, so they take their time before the next call or after a callback."""

    def __init__(self, process: Process, memory: AddressSpace, timeline: Timeline) -> None:
        self._process, self._memory, self._timeline = process, memory, timeline
        self.touches = HostTouches(memory)
        self._watches = self._has_warned = False

    def allocated(self, allocation: Allocation) -> bool:
        """Returns whether it is watched."""
        if allocation.kind is not MemoryKind.MANAGED or self._memory.integrated:
            return False
        if self.touches.add(allocation):
            self._watches = True
            return True
        if not self._has_warned:
            self._has_warned = True
            self._process.note(spool.WARNING, _UNSEEN)
        return False

    def hold(self, host: Host) -> None:
        """Move a thread's time on by the faults so far. They need too little of a link to be slowed."""
        for device, pages, size in self.touches.bring_back():
            task = Task(return_work(self._process.model, device, pages, size), host.now)
            self._timeline.add(task, ())
            host.now = task.end_ns
            self._record(device, size, host.tid, task)

    def follow(self, task: Task | None, tid: int) -> Task | None:
        """Put a callback's faults after a task. Returns the last of them all."""
        for device, pages, size in self.touches.bring_back() if self._watches else ():
            record = functools.partial(self._record, device, size, tid)
            before, task = task, Task(return_work(self._process.model, device, pages, size), 0, record)
            self._timeline.add(task, (before,))
        return task

    def _record(self, device: int, size: int, tid: int, task: Task) -> None:
        begin_ns = task.begin_ns if task.timed else task.ready_ns
        if (recorder := self._process.recorder) and recorder.is_recording(begin_ns):
            what = (recorder.name("PageFaultDeviceToHost"), device, _NO_STREAM, size, False)
            recorder.copy((begin_ns, task.end_ns, _NO_CALL, tid, *what))
