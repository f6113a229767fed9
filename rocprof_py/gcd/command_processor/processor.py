"""Running the queues of a process's GCDs.

Work is executed in the order of its submission, as far as signals and polling kernels allow, and is timed
afterwards. Neither depends on when the processor is given its turns, so the timeline of what one thread
submits is the same however the host is loaded. The order among several threads' submissions is the host's.
"""

from __future__ import annotations

import ctypes
import functools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rocprof_py.errors import GpuFault
from rocprof_py.gcd.command_processor import packets
from rocprof_py.gcd.command_processor.costs import dispatch_work
from rocprof_py.gcd.command_processor.dispatch import Polling, Submitter
from rocprof_py.gcd.command_processor.queues import Copy, PacketQueue, Queue, Signal
from rocprof_py.gcd.command_processor.timeline import Task, Timeline, Work
from rocprof_py.gcd.interface import DispatchResult, Launch, Pause
from rocprof_py.gcd.module import Kernel
from rocprof_py.gcd.run import Run
from rocprof_py.targets import Device

_REMEMBERED_RESULTS = 64
_NO_WORK = Work()
_make_launch = functools.partial(tuple.__new__, Launch)
"""Twice as quick as the named tuple's own constructor."""
_FLAG_BYTES = 256
"""How far beyond a pointer that a kernel is given it is taken to set flags."""


@functools.cache
def _bytes_type(size: int) -> type[ctypes.Array[ctypes.c_char]]:
    return ctypes.c_char * size


@dataclass(slots=True)
class Running:
    """The dispatch at the head of a queue, once it has started."""

    run: Run
    submitter: Submitter
    completion: int
    kernarg: bytes
    polling: Polling | None = None


class CommandProcessor:
    def __init__(self, device: Device, shuffle: int | None = None) -> None:
        """With a seed to `shuffle` by, the queues that can go on are taken at random."""
        self.device = device
        self.shuffle = None if shuffle is None else random.Random(shuffle)
        self.timeline = Timeline()
        self.kernels: dict[int, Kernel] = {}
        """The loaded kernels, by the address that packets give."""
        self.queues: list[PacketQueue] = []
        self.busy: dict[Queue, None] = {}
        """The queues with entries that have not run."""
        self.running: dict[Queue, Running] = {}
        self.current: Queue | None = None
        """The queue that had the latest turn."""
        self.submissions = 0
        self.changes = 0
        """Counts whatever may let a waiting queue go on."""
        self._signals: dict[int, Signal] = {}
        self.latest: Task | None = None
        """What has run last."""
        self._latest_dispatch: dict[int, Task] = {}
        self._works: dict[int, tuple[DispatchResult, Work]] = {}

    def handle(self, signal: Signal) -> int:
        """What stands for a signal in a packet."""
        signal.uses += 1
        self._signals[signal.handle] = signal
        return signal.handle

    def submit(self, queue: Queue, ready_ns: int, detail: Submitter | Copy | None) -> None:
        """The doorbell: the queue has one more entry, which cannot begin before `ready_ns`."""
        self.submissions += 1
        self.busy[queue] = None
        queue.pending.append((self.submissions, ready_ns, detail))

    def complete(self, signal: Signal, work: Work, after: Task | None, ready_ns: int = 0) -> None:
        """The host takes a signal to 0, after some work of its own."""
        task = Task(work, ready_ns)
        self.timeline.add(task, (after,))
        signal.value, signal.task = 0, task
        self.latest = task
        self.changes += 1

    def step(self, now_ns: int) -> bool:
        """Give a turn to the oldest entry that can use one, if there is any. `now_ns` is the host's time."""
        chosen = None
        for queue in self.busy:
            if queue.tried != self.changes and (chosen is None or queue.pending[0] < chosen.pending[0]):
                chosen = queue
        latest = self.running.get(self.current) if self.current else None
        if latest and latest.run.is_tentative:
            chosen = self.current
        elif self.shuffle and chosen:
            ready = [queue for queue in self.busy if queue.tried != self.changes]
            # A dispatch's slices end in real time, which must not change the order.
            chosen = self.current if latest and self.current in ready else self.shuffle.choice(ready)
        self.current = chosen
        if chosen is None:
            return False
        if not isinstance(chosen, PacketQueue):
            self._copy(chosen)
        elif chosen in self.running:
            running = self.running[chosen]
            self._take(chosen, running, running.run.advance(), now_ns)
        else:
            offset = chosen.read_index % chosen.size * packets.PACKET_BYTES
            if (kind := chosen.ring[offset]) == packets.KERNEL_DISPATCH:
                self._dispatch(chosen, offset, now_ns)
            elif kind == packets.BARRIER_AND:
                self._barrier(chosen, offset)
            else:
                raise GpuFault(f"{chosen.name} has a packet of type {kind}, which is not simulated")
        return True

    def settle(self, goal: Signal | None, until_ns: float) -> bool:
        """Time what has run, as far as work that has not run cannot change it, and no further than is asked.

        Returns whether that was enough: the goal is settled, or cannot be by `until_ns`.
        """
        unknown_ns = math.inf
        is_pending = goal is not None and goal.value
        for queue in self.busy:
            if is_pending or queue.tried != self.changes:
                ready_ns = queue.pending[0][1]
                if queue.last and queue.last.end_ns > ready_ns:
                    ready_ns = queue.last.end_ns
                if ready_ns < unknown_ns:
                    unknown_ns = ready_ns
        if is_pending and unknown_ns == until_ns == math.inf:
            return False
        self.timeline.run(unknown_ns if unknown_ns < until_ns else until_ns, goal.task if goal else None)
        return unknown_ns > until_ns or (goal is not None and goal.settled)

    def waits(self) -> Iterator[str]:
        """What each queue that cannot go on is waiting for."""
        for queue in self.busy:
            if running := self.running.get(queue):
                cause = f"the kernel {running.submitter.name} polls memory that nothing changes"
            elif awaited := [signal for signal in self._awaited(queue) if signal.value]:
                sources = (
                    f"work on {signal.queue.name} of GPU {signal.queue.gcd}" if signal.queue else "a callback"
                    for signal in awaited
                )
                cause = f"it waits for {' and '.join(dict.fromkeys(sources))} to end"
            else:
                cause = "it waits for that kernel, since kernels take turns while counters are collected"
            yield f"{queue.name} of GPU {queue.gcd}: {cause}"

    def cancel(self) -> None:
        """Drop all that has not run, and let nothing wait for it."""
        running, self.running = self.running, {}
        for queue in self.busy:
            copies = (entry[2] for entry in queue.pending if isinstance(entry[2], Copy))
            for copy in copies:
                copy.completion.value = 0
            if isinstance(queue, PacketQueue):
                queue.read_index = queue.write_index
            queue.pending.clear()
        for signal in self._signals.values():
            signal.value = signal.uses = 0
        self._signals.clear()
        self.busy.clear()
        self.changes += 1
        try:
            for dispatch in running.values():
                dispatch.run.abandon()
                dispatch.submitter.abandoned()
            self.timeline.run(math.inf)
        finally:
            self.timeline.abandon()

    def _awaited(self, queue: Queue) -> Sequence[Signal]:
        if not isinstance(queue, PacketQueue):
            copy: Copy = queue.pending[0][2]
            return copy.after
        header, *handles, _ = packets.BARRIER.unpack_from(queue.ring, queue.offset(queue.read_index))
        is_barrier = header & 0xFF == packets.BARRIER_AND
        return [self._signals[handle] for handle in handles if handle and is_barrier]

    def _copy(self, queue: Queue) -> None:
        _, ready_ns, copy = queue.pending[0]
        if any(signal.value for signal in copy.after):
            queue.tried = self.changes
            return
        work, report = copy.move()
        task = Task(work, ready_ns, report)
        self.timeline.add(task, (queue.last, *(signal.task for signal in copy.after)))
        self._retire(queue, task, copy.completion)

    def _barrier(self, queue: PacketQueue, offset: int) -> None:
        awaited = self._awaited(queue)
        if any(signal.value for signal in awaited):
            queue.tried = self.changes
            return
        task = Task(_NO_WORK, queue.pending[0][1])
        self.timeline.add(task, (queue.last, *(signal.task for signal in awaited)))
        self._retire_packet(queue, task, packets.BARRIER.unpack_from(queue.ring, offset)[-1])
        for signal in awaited:
            self._let_go(signal)

    def _dispatch(self, queue: PacketQueue, offset: int, now_ns: int) -> None:
        submitter: Submitter = queue.pending[0][2]
        if self.running and submitter.alone and any(other.gcd == queue.gcd for other in self.running):
            queue.tried = self.changes
            return
        _, _, x, y, z, items_x, items_y, items_z, private_bytes, lds_bytes, code, arguments, completion = (
            packets.DISPATCH.unpack_from(queue.ring, offset)
        )
        kernel = self.kernels[code]
        info = kernel.info
        kernarg = _bytes_type(info.kernarg_bytes).from_address(arguments).raw
        lds_bytes -= info.descriptor.lds_bytes
        launch = _make_launch(((items_x, items_y, items_z), (x, y, z), kernarg, lds_bytes, queue.read_index))
        run = submitter.start(kernel, launch, private_bytes - info.descriptor.scratch_bytes)
        running = self.running[queue] = Running(run, submitter, completion, kernarg)
        self._take(queue, running, run.advance(), now_ns)

    def _take(
        self, queue: PacketQueue, running: Running, outcome: DispatchResult | Pause, now_ns: int
    ) -> None:
        """Act on how a dispatch's slice has ended."""
        submitter = running.submitter
        if not isinstance(outcome, DispatchResult):
            submitter.paused(running.run, outcome)
            if outcome not in (Pause.SLICE, Pause.MESSAGE):
                self._set_aside(queue, running, outcome, now_ns)
            return
        del self.running[queue]
        if outcome.awaited_address and (writer := self._writer(queue, outcome.awaited_address)):
            self._polling(queue, running).follow(writer)
        if running.polling:
            task = running.polling.finish(outcome, submitter, self.latest, now_ns)
        else:
            # A repeated launch brings the very same result. Holding it keeps its id from being reused.
            _, work = self._works.get(id(outcome)) or self._learn(queue.gcd, outcome)
            task = Task(work, queue.pending[0][1], submitter.timed)
            self.timeline.add(task, self._predecessors(queue) if submitter.alone else (queue.last,))
        self._latest_dispatch[queue.gcd] = task
        queue.recent.append((task, running.kernarg, outcome.awaited_address))
        self._retire_packet(queue, task, running.completion)
        submitter.ended(outcome, task.end_ns - task.work.duration_ns, task.end_ns)

    def _writer(self, queue: PacketQueue, address: int) -> Task | None:
        """The latest dispatch of another queue that was given a pointer to a flag, and did not await it."""
        writers = (
            task
            for other in self.queues
            if other is not queue
            for task, kernarg, awaited in other.recent
            if task.end_ns > queue.pending[0][1]
            and awaited != address
            and any(0 <= address - word < _FLAG_BYTES for word in packets.pointers_in(kernarg))
        )
        return max(writers, key=lambda task: task.order, default=None)

    def _polling(self, queue: PacketQueue, running: Running) -> Polling:
        if running.polling is None:
            after = self._predecessors(queue) if running.submitter.alone else [queue.last]
            running.polling = Polling(self.timeline, self.device, queue.gcd, queue.pending[0][1], after)
        return running.polling

    def _set_aside(self, queue: PacketQueue, running: Running, pause: Pause, now_ns: int) -> None:
        task = self._polling(queue, running).pause(running.run, pause, self.latest, now_ns)
        if task or pause is Pause.TURN:
            self.latest = task or self.latest
            self.changes += 1
        queue.tried = self.changes

    def _predecessors(self, queue: Queue) -> list[Task | None]:
        """Of a dispatch that runs alone."""
        return [queue.last, self._latest_dispatch.get(queue.gcd)]

    def _learn(self, gcd: int, result: DispatchResult) -> tuple[DispatchResult, Work]:
        if len(self._works) == _REMEMBERED_RESULTS:
            self._works.clear()
        work = dispatch_work(self.device, gcd, result.duration_ns, result.demands, result.resident_share)
        self._works[id(result)] = result, work
        return result, work

    def _retire(self, queue: Queue, task: Task, completion: Signal | None) -> None:
        if completion:
            completion.task, completion.value = task, 0
        queue.last = self.latest = task
        queue.pending.popleft()
        if not queue.pending:
            del self.busy[queue]
        self.changes += 1

    def _retire_packet(self, queue: PacketQueue, task: Task, completion: int) -> None:
        signal = self._signals.get(completion)
        queue.read_index += 1
        self._retire(queue, task, signal)
        if signal:  # Only now, so that `cancel` finds it wherever Ctrl-C comes.
            self._let_go(signal)

    def _let_go(self, signal: Signal) -> None:
        signal.uses -= 1
        if not signal.uses:
            del self._signals[signal.handle]
