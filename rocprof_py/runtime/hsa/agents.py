"""The HSA calls under HIP and `rocr`. Each is traced under its own name, where it does its work."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import itertools
import linecache
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from rocprof_py import gcd
from rocprof_py.errors import GpuFault
from rocprof_py.gcd.command_processor import (
    CommandProcessor,
    Copy,
    PacketQueue,
    Queue,
    Signal,
    Task,
    Work,
    packets,
)
from rocprof_py.gcd.command_processor.costs import copy_work
from rocprof_py.recording import halts, spool
from rocprof_py.runtime.host.calls import Host, call
from rocprof_py.runtime.host.ending import end_program
from rocprof_py.runtime.host.progress import Progress
from rocprof_py.runtime.host.visibility import visible_gcds
from rocprof_py.runtime.hsa import poison
from rocprof_py.runtime.hsa.driver import Driver
from rocprof_py.runtime.hsa.execution import Executor, LaunchShape, Ticket
from rocprof_py.runtime.hsa.handlers import Handler
from rocprof_py.runtime.hsa.observed import ObservedTicket
from rocprof_py.runtime.hsa.page_faults import PageFaults
from rocprof_py.runtime.hsa.scheduler import Deadlock, Scheduler
from rocprof_py.sdk import CHECK_VARIABLE, DEBUGGER_VARIABLE

if TYPE_CHECKING:
    from rocprof_py.runtime.checking.checker import Checker

_TIDIED_TOGETHER = 64
QUEUE_PACKETS = 16384
_SUBMIT_CALLS = ("hsa_signal_create", "hsa_queue_add_write_index_screlease", "hsa_signal_store_screlease")
_KERNARG_CHUNK = 1 << 16
_BARRIER_HEADER = packets.IN_ORDER | packets.BARRIER_AND

Signals = tuple[Signal, ...]


class HostQueue(PacketQueue):
    """A hardware queue, with what the runtime keeps beside it."""

    def __init__(self, number: int, gcd: int) -> None:
        super().__init__(number, gcd, QUEUE_PACKETS)
        self.completions: collections.deque[Signal] = collections.deque(maxlen=QUEUE_PACKETS)
        """Of the packets that the ring holds."""
        self.engines: dict[tuple[int | None, int | None], Queue] = {}
        """For the copies of the streams that use it, by their ends."""


class Transfer(NamedTuple):
    name: str
    """Its cause and its direction, as in `CopyHostToDevice`."""
    gcd: int
    """Whose engine does it."""
    source: int | None
    target: int | None
    """GCDs, or None for the host."""
    gb_per_s: float
    pageable: bool
    move: Callable[[], int]
    """Moves the data, and returns the bytes that had to move."""
    rows: Callable[[], Iterable[tuple[int, int, int]]] = tuple
    """For a copy: the target, the source and the size of each."""


class Hsa:
    def __init__(self, host: Host) -> None:
        begin, self._process = host.now, host.process
        self.model = model = host.process.settled_model()
        self.driver = Driver(host, model)
        self.memory = self.driver.memory
        gcds, self.hip_agents = visible_gcds(os.environ, model)
        self.agent_count = len(gcds)
        self._processor = CommandProcessor(model, gcd.options_from_environment().shuffle)
        self._faults = PageFaults(host.process, self.memory, self._processor.timeline)
        progress = Progress(lambda: self._dispatches)
        self.executor = Executor(model, self.memory, self._faults.touches, progress)
        self.scheduler = Scheduler(
            host.process, self._processor, self.driver, self._faults, progress, self._explain
        )
        self._handles = itertools.count(0x1000, 0x40)
        self._dispatches = 0
        self._launches_block = os.environ.get("HIP_LAUNCH_BLOCKING", "0") not in ("", "0")
        self._kernargs_used = self._renew_kernargs(0)
        self._submit_ns = sum(model.hsa_ns.get(name, model.hsa_ns["default"]) for name in _SUBMIT_CALLS)
        self.checker = self._new_checker() if os.environ.get(CHECK_VARIABLE) == "1" else None
        self._debugger = None
        if link := os.environ.get(DEBUGGER_VARIABLE):
            from rocprof_py.runtime.debugging.session import Session

            self._debugger = Session(link, self._processor, self.agent_count)
        host.lower_call("hsa", "hsa_init", "", begin)

    # Checks

    def _new_checker(self) -> Checker:
        from rocprof_py.runtime.checking.checker import Checker

        return Checker(self._process, self.driver, self._processor, self.scheduler.execute)

    @contextlib.contextmanager
    def checking(self, host: Host) -> Iterator[None]:
        """Check what is submitted within a `with` block. Earlier work counts as ended."""
        self.scheduler.drain(host)
        before, self.checker = self.checker, self._new_checker()
        try:
            yield
        finally:
            with call() as caller:
                self.scheduler.drain(caller)
                self.checker.release()
                self.checker = before

    # Memory and code

    def allocate(self, host: Host, agent: int, size: int, kind: gcd.MemoryKind) -> int:
        begin = host.now
        allocation = self.driver.allocate(host, size, kind, agent)
        if self._faults.allocated(allocation):
            host.process.precede_calls(self.scheduler.take_faults)
        if self.checker or self._processor.shuffle:
            wanted = self._processor.shuffle or (self.checker and self.checker.wants_poison)
            poisoned = bool(wanted) and poison.fill(allocation)
            if self.checker:
                self.checker.allocated(allocation, poisoned)
        address = allocation.address
        host.lower_call("hsa", "hsa_amd_memory_pool_allocate", f"{size}, {address:#x}", begin)
        return address

    def free(self, host: Host, allocation: gcd.Allocation) -> None:
        begin = host.now
        if self.checker:
            self.checker.freeing(allocation.address)
        self._faults.touches.remove(allocation)
        self.driver.free(host, allocation.address)
        self.forget(allocation.device, allocation.address, allocation.size)
        registered = allocation.kind is gcd.MemoryKind.REGISTERED
        name = "hsa_amd_memory_unlock" if registered else "hsa_amd_memory_pool_free"
        host.lower_call("hsa", name, f"{allocation.address:#x}", begin)

    def lock(self, host: Host, address: int, size: int) -> None:
        begin = host.now
        self.driver.register(host, address, size)
        host.lower_call("hsa", "hsa_amd_memory_lock_to_pool", f"{address:#x}, {size}", begin)

    def forget(self, agent: int, address: int, size: int) -> None:
        """Drop a range from an agent's caches."""
        for chip in self.executor.chips(agent):
            chip.forget(address, size)

    def load(self, host: Host, agent: int, code: gcd.CodeObject) -> gcd.Module:
        module = self.place(host, agent, code)
        self.freeze(host, module)
        return module

    def place(self, host: Host, agent: int, code: gcd.CodeObject) -> gcd.Module:
        """Put code into an agent's memory."""
        module = self.executor.setting(agent, host.process.session).chip.load(code)
        if self.checker:
            self.checker.placed(module)
        host.lower_call("hsa", "hsa_executable_load_agent_code_object", f"{{handle={agent}}}")
        return module

    def freeze(self, host: Host, module: gcd.Module) -> None:
        """Let packets name its kernels."""
        self._processor.kernels |= {kernel.address: kernel for kernel in module.kernels.values()}
        host.lower_call("hsa", "hsa_executable_freeze", f"{{handle={module.base}}}")

    def unload(self, host: Host, module: gcd.Module) -> None:
        """None of its kernels may be queued or running."""
        while module.kernels:
            self._processor.kernels.pop(module.kernels.popitem()[1].address, None)
        if self.checker:
            self.checker.freeing(module.base)
        self.executor.unload(module)
        self.forget(module.device, module.base, len(module.code.image))
        host.lower_call("hsa", "hsa_executable_destroy", f"{{handle={module.base}}}")

    # Signals

    def new_handle(self) -> int:
        return next(self._handles)

    def wait(self, host: Host, signal: Signal) -> None:
        """Block the host until it sees that the signal is 0."""
        begin, latency_ns = host.now, self.model.queue.completion_latency_ns
        if signal.awaited and signal.time_ns + latency_ns <= begin:
            return
        self.scheduler.wait(host, signal)
        signal.awaited = True
        if self.checker:
            self.checker.observe(signal)
        if signal.time_ns + latency_ns > begin:
            self.driver.wait(host, begin, signal.time_ns + latency_ns)
        if self.scheduler.alarms.pending:
            self.scheduler.alarms.ring(host.now)
        host.lower_call("hsa", "hsa_signal_wait_scacquire", f"{{handle={signal.handle}}}", begin)

    def is_done(self, host: Host, signal: Signal) -> bool:
        done = self.scheduler.poll(host, signal)
        if self.scheduler.alarms.pending:
            self.scheduler.alarms.ring(host.now)
        if done and self.checker:
            self.checker.observe(signal)
        host.lower_call("hsa", "hsa_signal_load_scacquire", f"{{handle={signal.handle}}}")
        return done

    def call_after(self, host: Host, trigger: Signal, function: Callable[[], object]) -> Signal:
        """Call a function once a signal is 0. The signal returned is 0 when the function has."""
        completion = self._signal(host, None)
        if self.checker:
            function = self.checker.around(function, trigger, completion)
        self.scheduler.add_handler(Handler(trigger, function, completion))
        host.lower_call("hsa", "hsa_amd_signal_async_handler", f"{{handle={trigger.handle}}}")
        return completion

    def host_signal(self, host: Host) -> Signal:
        """One that only `complete` takes to 0."""
        signal = self._signal(host, None)
        if self.checker:
            self.checker.order.follow(signal, ())
        return signal

    def complete(self, host: Host, signal: Signal) -> None:
        if self.checker:
            self.checker.order.hand_over(signal)
        self._processor.complete(signal, Work(), None, host.now)
        self.scheduler.submitted(host)

    def follow(self, after: tuple[Task | None, ...], duration_ns: int = 0) -> Task:
        """A stretch of the timeline that begins when some tasks have ended, and uses no device."""
        task = Task(Work(duration_ns), 0)
        self._processor.timeline.add(task, after)
        return task

    def wake(self, host: Host) -> None:
        """The host has changed a signal that something waits for."""
        self._processor.changes += 1
        self.scheduler.submitted(host)

    def _signal(self, host: Host, queue: Queue | None) -> Signal:
        signal = Signal(next(self._handles), queue)
        host.lower_call("hsa", "hsa_signal_create", f"1, {{handle={signal.handle}}}")
        return signal

    # Queues

    def create_queue(self, host: Host, agent: int) -> HostQueue:
        queue = HostQueue(len(self._processor.queues), agent)
        self._processor.queues.append(queue)
        host.lower_call("hsa", "hsa_queue_create", f"{{handle={agent}}}, {QUEUE_PACKETS}")
        return queue

    def barrier(self, host: Host, queue: HostQueue, after: Signals, given: Signal | None = None) -> Signal:
        """Submit packets that do nothing but wait for signals. Returns the last one's.

        Here and below, a completion signal is `given` by a program that has paid for submitting already.
        """
        completion = self._barrier(host, queue, after, given)
        if self.checker:
            self.checker.order.follow(completion, after, by_program=given is not None)
            self.checker.submitted(host)
        return completion

    def _barrier(self, host: Host, queue: HostQueue, after: Signals, given: Signal | None = None) -> Signal:
        awaited, floor_ns = _outstanding(after, queue)
        while True:
            completion, index = self._reserve(host, queue, given)
            handles = [self._processor.handle(signal) for signal in awaited[: packets.BARRIER_SIGNALS]]
            del awaited[: packets.BARRIER_SIGNALS]
            handles += [0] * (packets.BARRIER_SIGNALS - len(handles))
            packet = packets.BARRIER.pack(_BARRIER_HEADER, *handles, self._processor.handle(completion))
            self._ring(host, queue, index, packet, completion, floor_ns, None)
            if not awaited:
                return completion

    def dispatch(
        self,
        host: Host,
        queue: HostQueue,
        shape: LaunchShape,
        arguments: bytes,
        after: Signals,
        stream: int,
        given: Signal | None = None,
    ) -> Signal:
        """Submit a kernel, with its explicit arguments."""
        floor_ns = 0
        if len(after) > 1 or (after and after[0].queue is not queue):
            awaited, floor_ns = _outstanding(after, queue)
            if awaited:
                self._barrier(host, queue, tuple(awaited))
        session = host.process.session
        if session and self._dispatches == session.max_dispatches:
            self.scheduler.close(host, drains=True)
            host.process.note(spool.DISPATCH_LIMIT, f"stopped after {self._dispatches} dispatches")
            end_program()
        completion, index = self._reserve(host, queue, given)
        source = (queue.gcd, queue.number, index, stream)
        checker = self.checker
        if checker is None and self._debugger is None:
            ticket = Ticket(self.executor, host, shape, arguments, self._dispatches, source)
        else:
            ticket = ObservedTicket(self.executor, host, shape, arguments, self._dispatches, source)
            ticket.debugger = self._debugger
            if checker:
                operation = checker.order.follow(completion, after, by_program=given is not None)
                ticket.check = checker, checker.describe(operation, stream, queue.gcd, ticket.name)
                chip = self.executor.setting(queue.gcd, session).chip
                if chip.program(shape.loaded.kernel).polls_by_loads:
                    checker.poller = completion
        self._dispatches += 1

        begin, kernarg = self._kernargs_used, shape.kernarg
        if begin + kernarg.size > _KERNARG_CHUNK:
            begin = self._renew_kernargs(kernarg.size)
        kernarg.pack_into(self._kernargs, begin, arguments, shape.hidden)
        self._kernargs_used, ticket.chunk = begin + kernarg.size, self._kernargs

        tail = packets.DISPATCH_TAIL.pack(self._kernargs_address + begin, self._processor.handle(completion))
        self._ring(host, queue, index, shape.packet_head + tail, completion, floor_ns, ticket)
        if checker:
            checker.submitted(host)
        if self._launches_block and not given:
            self.wait(host, completion)
        return completion

    def note_origin(self, queue: HostQueue, path: str, line: int) -> None:
        """Where the program launched the queue's latest kernel, whose fault would come to light elsewhere."""
        if queue.pending and isinstance(ticket := queue.pending[-1][2], Ticket):
            ticket.origin = path, line

    def _renew_kernargs(self, size: int) -> int:
        """Arguments lie in chunks of memory, each of which goes when its last dispatch has run.

        Returns the offset of the new one's first.
        """
        chunk = ctypes.create_string_buffer(max(size, _KERNARG_CHUNK))
        self._kernargs, self._kernargs_address = memoryview(chunk).cast("B"), ctypes.addressof(chunk)
        return 0

    def _reserve(self, host: Host, queue: HostQueue, given: Signal | None) -> tuple[Signal, int]:
        """A signal for the queue's next packet, and that packet's index. A full ring holds the host."""
        completions = queue.completions
        if not (queue.read_index + len(queue.pending)) % _TIDIED_TOGETHER:
            _drop_ended(completions, host.now)
        while len(completions) == QUEUE_PACKETS:
            task = completions[0].task
            if (task and task.timed) or completions[0].settled:
                completions.popleft()
                if task and task.end_ns > host.now:
                    host.now = task.end_ns
            else:
                self.scheduler.wait_for_room(host, completions[0])
        if given:
            completion = given
        elif host.recorder and host.recorder.traces_lower_layers:
            completion = self._signal(host, queue)
            host.lower_call("hsa", _SUBMIT_CALLS[1], f"{queue.number}, 1")
        else:
            completion = Signal(next(self._handles), queue)
            host.now += self._submit_ns
        return completion, queue.read_index + len(queue.pending)

    def _ring(
        self,
        host: Host,
        queue: HostQueue,
        index: int,
        packet: bytes,
        completion: Signal,
        floor_ns: int,
        ticket: Ticket | None,
    ) -> None:
        """Write a packet, and ring the doorbell."""
        offset = index % queue.size * packets.PACKET_BYTES
        queue.ring[offset : offset + packets.PACKET_BYTES] = packet
        if host.recorder and host.recorder.traces_lower_layers and not host.in_hsa:
            host.lower_call("hsa", _SUBMIT_CALLS[2], f"{{handle={queue.number}}}, {index}")
        if ticket:
            ticket.submitted_ns = host.now
        ready_ns = host.now + self.model.queue.dispatch_latency_ns
        self._processor.submit(queue, ready_ns if ready_ns > floor_ns else floor_ns, ticket)
        queue.completions.append(completion)
        self.scheduler.submitted(host)

    # Copy engines

    def copy(
        self,
        host: Host,
        beside: HostQueue,
        transfer: Transfer,
        size: int,
        after: Signals,
        stream: int,
        given: Signal | None = None,
    ) -> Signal:
        """Submit a copy or a prefetch, for a stream whose packets go to `beside`."""
        ends = (transfer.source, transfer.target)
        if ends not in beside.engines:
            beside.engines[ends] = Queue(f"the copies beside {beside.name}", beside.gcd)
        queue = beside.engines[ends]
        completion = given or self._signal(host, queue)
        is_copy = transfer.name.startswith("Copy")
        name = "hsa_amd_memory_async_copy" if is_copy else "hsa_amd_svm_prefetch_async"
        host.lower_call("hsa", name, f"{{handle={transfer.gcd}}}, {size}", enqueues=is_copy)
        recorder, origin = host.recorder, (host.correlation, host.tid)

        def record(moved: int, task: Task) -> None:
            if recorder:
                what = (recorder.name(transfer.name), transfer.gcd, stream, moved, transfer.pageable)
                recorder.copy((task.begin_ns, task.end_ns, *origin, *what))

        checker = self.checker
        checked = checker and checker.describe(
            checker.order.follow(completion, after, by_program=given is not None), stream, beside.gcd
        )

        def move() -> tuple[Work, Callable[[Task], None] | None]:
            if checker and checked:
                checker.copy(checked, transfer.rows())
            moved = transfer.move()
            self._faults.touches.watch()
            if not moved:
                return Work(), None
            work = copy_work(self.model, transfer.gcd, *ends, moved, transfer.gb_per_s)
            return work, functools.partial(record, moved)

        ready_ns = host.now + self.model.queue.dispatch_latency_ns
        self._processor.submit(queue, ready_ns, Copy(move, after, completion))
        self.scheduler.submitted(host)
        if checker:
            checker.submitted(host)
        return completion

    def _explain(self, error: BaseException) -> BaseException:
        """Add what is known of the kernel under way to an error that stops the device, and record it."""
        processor, recorder = self._processor, self._process.recorder
        queue = (
            processor.current
            if processor.current in processor.running
            else next(iter(processor.running), None)
        )
        ticket = queue.pending[0][2] if queue else None
        if isinstance(error, Deadlock):
            self._process.note(spool.WARNING, "the program deadlocked, and the work that waited is missing")
        elif isinstance(error, GpuFault):
            self._process.note(spool.FAULT, error.message)
        if not (isinstance(queue, HostQueue) and isinstance(ticket, Ticket)):
            return error
        run = processor.running[queue].run
        if isinstance(error, KeyboardInterrupt | Deadlock) and not run.is_over:
            error = run.explain(error)
        if ticket.origin and isinstance(error, GpuFault):
            path, line = ticket.origin
            error.add_note(f"It was launched at {path}:{line}: {linecache.getline(path, line).strip()}")
        halt = getattr(error, "halt", None)
        if recorder and halt and recorder.session.saves_halts:
            queues = [(item.number, item.gcd, item.read_index + (item is queue)) for item in processor.queues]
            halts.save(recorder.directory, halt, str(error), queues, queue.number, ticket.number)
            if recorder.session.stops_at_halt:
                end_program()
        return error


def _drop_ended(completions: collections.deque[Signal], now_ns: int) -> None:
    """Freeing them while the host's caches still hold them makes a launch cheaper. The latest stays."""
    while len(completions) > 1 and (task := completions[0].task) and task.timed and task.end_ns <= now_ns:
        completions.popleft()


def _outstanding(after: Signals, queue: Queue) -> tuple[list[Signal], int]:
    """The signals that a packet has to wait for, and the latest time of those that the host has seen."""
    others = [signal for signal in after if signal.queue is not queue]
    floor_ns = max((signal.time_ns for signal in others if signal.awaited), default=0)
    return [signal for signal in others if not signal.awaited], floor_ns
