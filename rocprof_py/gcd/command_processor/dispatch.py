"""A dispatch on its way through the command processor.

Most run to their end in one go, and are one task on the timeline. One that polls memory for somebody else's
write lets the other queues run meanwhile. It becomes several tasks, each of which follows what released it.
"""

from __future__ import annotations

from typing import Protocol

from rocprof_py.gcd.command_processor.costs import dispatch_work
from rocprof_py.gcd.command_processor.timeline import Task, Timeline, Work
from rocprof_py.gcd.interface import DispatchResult, Launch, Pause
from rocprof_py.gcd.module import Kernel
from rocprof_py.gcd.run import Run
from rocprof_py.targets import Device


class Submitter(Protocol):
    """The runtime's side of a dispatch packet."""

    @property
    def alone(self) -> bool:
        """Whether the GCD's dispatches run one at a time, as they do while counters are collected."""

    @property
    def name(self) -> str:
        """The kernel's, for people."""

    def start(self, kernel: Kernel, launch: Launch, stack_bytes: int) -> Run: ...

    def paused(self, run: Run, pause: Pause) -> None: ...

    def ended(self, result: DispatchResult, begin_ns: int, end_ns: int) -> None:
        """It has run. The times are those that it has unless other work gets in its way."""

    def timed(self, task: Task) -> None:
        """The task's begin and end are the dispatch's, for good."""

    def abandoned(self) -> None: ...


class Polling:
    """The timing of a dispatch that has stopped to wait. Times are the model's, from the dispatch's start."""

    def __init__(self, timeline: Timeline, device: Device, gcd: int, ready_ns: int, after: list[Task | None]):
        self._timeline, self._device, self._gcd = timeline, device, gcd
        self._ready_ns, self._after = ready_ns, after
        self._first: Task | None = None
        self._entered_ns = self._paused_ns = 0
        self._used_until_entered: dict[str, float] = {}
        self._used_until_paused: dict[str, float] = {}
        self._waits = False
        self.stuck = False
        """Whether it cannot end unless somebody else changes memory."""
        self._seen: Task | None = None

    def pause(self, run: Run, pause: Pause, latest: Task | None, now_ns: int) -> Task | None:
        """It has ended a turn. Returns the task for what it got done before it came to wait, if anything."""
        waits, task, used = pause is not Pause.TURN, None, run.used_ns()
        busy_ns = run.busy_ns if waits else run.elapsed_ns
        if busy_ns > self._paused_ns:
            self._resume(latest, now_ns)
        if waits and busy_ns > self._entered_ns:
            task = self._enter(Task(self._work_until(busy_ns, used), self._ready_ns))
            self._entered_ns, self._used_until_entered = busy_ns, used
        self._waits, self.stuck, self._seen = waits, pause is Pause.STUCK, task or latest
        self._paused_ns, self._used_until_paused = run.elapsed_ns, used
        return task

    def follow(self, writer: Task) -> None:
        """What it polled was there at once, but only because the writer was executed ahead of its time."""
        if not self._first:
            self._enter(Task(self._work_until(0, {}), self._ready_ns))
        self._after.append(writer)

    def finish(self, result: DispatchResult, submitter: Submitter, latest: Task | None, now_ns: int) -> Task:
        self._resume(latest, now_ns)

        def report(task: Task) -> None:
            task.begin_ns = (self._first or task).begin_ns
            submitter.timed(task)

        used = {name: share * result.duration_ns for name, share in result.demands.items()}
        return self._enter(Task(self._work_until(result.duration_ns, used), self._ready_ns, report))

    def _resume(self, latest: Task | None, now_ns: int) -> None:
        """It has got on. If it was released, then the wait for that takes the place of the time it polled."""
        if self._waits and latest is not self._seen:
            self._after.append(latest)
        elif self.stuck:
            self._ready_ns = max(self._ready_ns, now_ns)
        else:
            return
        self._entered_ns, self._used_until_entered = self._paused_ns, self._used_until_paused

    def _work_until(self, end_ns: int, used_ns: dict[str, float]) -> Work:
        duration_ns = max(end_ns - self._entered_ns, 1)
        before = self._used_until_entered
        demands = {name: (used - before.get(name, 0)) / duration_ns for name, used in used_ns.items()}
        return dispatch_work(self._device, self._gcd, duration_ns, demands, 0.0)

    def _enter(self, task: Task) -> Task:
        self._timeline.add(task, self._after)
        self._first, self._after = self._first or task, [task]
        return task
