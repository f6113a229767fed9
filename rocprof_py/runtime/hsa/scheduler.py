"""Giving the command processor its turns.

The device advances on the thread that waits for it or asks about it, so it knows all the work that overlaps.
If nobody does for a while, a thread of our own runs it, since the host may be watching memory instead.
"""

from __future__ import annotations

import itertools
import math
import sys
import threading
import time
from collections.abc import Callable

from rocprof_py.errors import GpuFault
from rocprof_py.gcd import MemoryKind
from rocprof_py.gcd.command_processor import CommandProcessor, Signal, Work, packets
from rocprof_py.recording import clock
from rocprof_py.runtime.host import ending, threads
from rocprof_py.runtime.host.calls import Host, Process
from rocprof_py.runtime.host.progress import Progress
from rocprof_py.runtime.hsa.alarms import Alarms
from rocprof_py.runtime.hsa.driver import Driver
from rocprof_py.runtime.hsa.execution import Ticket
from rocprof_py.runtime.hsa.handlers import Handler, Handlers
from rocprof_py.runtime.hsa.page_faults import PageFaults

# All in real seconds.
_PAUSE_WATCHED, _PAUSE_VISIBLE, _PAUSE_ASLEEP, _PAUSE_BUSY = 0.0005, 0.02, 0.2, 1.0
"""How long work lies untouched: where the host seems to watch it, could see it, sleeps, or computes. Running
it beside a host that computes slows that down, which counts as the program's own time."""
_CALLBACK_GRACE = 0.1
"""Other work waits this long for a callback, so that a short one does not change the order of execution."""
_BRIEF_SLICES = 4
"""The simulator's first slices of a dispatch, which are some 40 ms in all."""
_TIMED_TOGETHER, _RUN_TOGETHER, _ENTRIES_LOOKED_AT = 32, 64, 16
_LONGEST_TURN, _NAP, _LONGEST_NAP = 0.005, 0.0002, 0.02
_DEADLOCK_AFTER, _WARNING_AFTER = 1.0, 10.0


class Deadlock(GpuFault):
    """The device waits for the host, and the host for the device."""


class Scheduler:
    """Its methods are called with the process's lock held. They let go of it while they wait."""

    def __init__(
        self,
        process: Process,
        processor: CommandProcessor,
        driver: Driver,
        faults: PageFaults,
        progress: Progress,
        explain: Callable[[BaseException], BaseException],
    ) -> None:
        """`explain` is told of what stops the device, and gives the exception to raise for it."""
        self._process, self._processor, self._driver, self._explain = process, processor, driver, explain
        self._clock, self._faults, self._progress = clock.load(), faults, progress
        self._turn = threading.Condition(process.lock)
        self._handlers, self.alarms = Handlers(), Alarms(process)
        self._thread: threading.Thread | None = None
        self._has_work, self._hurry = threading.Event(), threading.Event()
        self._waiting_threads: set[int | None] = set()
        self._failure: BaseException | None = None
        self._visits = 0
        self._spare_slices, self._most_untimed = _BRIEF_SLICES, _TIMED_TOGETHER
        self._unattended = self._overdue = self._closed = False

    def submitted(self, host: Host) -> None:
        """There is new work."""
        if self._closed or ending.has_first_libraries or not (self._thread or self._start()):
            self.drain(host)
            return
        if not self._has_work.is_set():
            self._has_work.set()
        if self._overdue:  # The program submits without a break, and never waits.
            self._overdue, self._spare_slices = False, _BRIEF_SLICES
            self.run_briefly(host, overdue=True)

    def run_briefly(self, host: Host, overdue: bool = False, steps: float = math.inf) -> bool:
        """Run what ends soon, in at most so many steps, and return whether that was all.

        Once something has not ended soon, this does nothing until the host next waits or asks.
        """
        processor = self._processor
        if processor.shuffle and not overdue:  # Work has to gather, if its order is to change.
            return False
        try:
            if self._handlers.under_way:
                self._serve_handlers()
            while self._spare_slices and processor.busy and steps and processor.step(host.now):
                steps -= 1
                if processor.running:
                    self._spare_slices -= processor.current in processor.running
                if self._handlers.waiting:
                    self._serve_handlers()
            if len(processor.timeline.untimed) > self._most_untimed:
                processor.settle(None, host.now)
                self._most_untimed = len(processor.timeline.untimed) + _TIMED_TOGETHER
        except BaseException as error:
            raise self._stop(error) from None
        finally:
            if self._progress.is_working:
                self._progress.rest()
        return not processor.busy

    def take_faults(self, host: Host) -> None:
        """Charge a thread for the managed pages that were touched, unless a callback may have done that."""
        if not self._handlers.under_way:
            self._faults.hold(host)

    def add_handler(self, handler: Handler) -> None:
        self._handlers.add(handler)
        self._hurry.set()

    def wait(self, host: Host, signal: Signal | None) -> None:
        """Until the signal is settled, or else all work. Host time runs only while that needs the host."""
        if not ((signal and signal.settled) or self._reach(signal, host.now)):
            self._waiting_threads.add(host.tid)
            try:
                self._wait_for_host(host, signal)
            finally:
                self._waiting_threads.discard(host.tid)
        if self._failure:
            self._raise_failure()

    def wait_for_room(self, host: Host, oldest: Signal) -> None:
        """As `wait`, for a full ring's oldest packet. Running those after it too spares the next launches."""
        if self._failure or self._handlers.waiting or self._handlers.under_way:
            return self.wait(host, oldest)
        if oldest.value:
            self._visit()
            self.run_briefly(host, steps=_RUN_TOGETHER)
        if not self._processor.settle(oldest, math.inf):
            self.wait(host, oldest)

    def wait_a_while(self, host: Host, signal: Signal, seconds: float) -> None:
        """As `wait`, but it gives up once the signal has hung on the host for so many real seconds."""
        waited = 0.0
        while not (signal.settled or self._reach(signal, host.now)) and waited < seconds:
            if self._needs_host():
                pause = min(max(waited / 4, _NAP), _LONGEST_NAP)
                self._nap(host, pause)
                waited += pause

    def foresee(self, host: Host, signal: Signal) -> bool:
        """Settle a signal, unless that needs the host. The host's clock stays where it is."""
        return not self._closed and (signal.settled or self._reach(signal, host.now))

    def poll(self, host: Host, signal: Signal) -> bool:
        """Whether the signal has become 0 by the host's time."""
        if self._failure or not signal.settled:
            self._visit()
            self._advance(signal, host.now, host.now)
        return signal.settled and signal.time_ns <= host.now

    def execute(self, host: Host) -> None:
        """Give all work a turn, and time it as far as the host's clock, which stays where it is."""
        self._visit()
        self._advance(None, host.now, host.now)

    def drain(self, host: Host) -> None:
        """Run and time all that can end without the host. The host's clock stays where it is."""
        while not (self._reach(None, host.now) or self._needs_host()):
            pass

    def close(self, host: Host, drains: bool) -> None:
        """At exit, where HIP waits for the device too. What the last destructors submit runs at once."""
        self._closed = True
        self._has_work.set()
        try:
            if drains:
                self.wait(host, None)
        except KeyboardInterrupt as interrupt:
            print(*getattr(interrupt, "__notes__", ()), sep="\n", file=sys.stderr, flush=True)
            if ending.interrupted is None:
                ending.end_program(130)
        except Exception as error:
            ending.fail(error, aborts=ending.interrupted is not None)
        self._cancel()
        self.alarms.ring(math.inf)
        self._handlers.close()

    def _reach(self, signal: Signal | None, now_ns: int) -> bool:
        self._visit()
        return self._advance(signal, math.inf, now_ns) or not (
            signal or self._processor.busy or self._handlers.under_way
        )

    def _visit(self) -> None:
        self._visits += 1
        self._unattended = self._overdue = False
        self._spare_slices, self._most_untimed = _BRIEF_SLICES, _TIMED_TOGETHER
        self._processor.changes += 1  # The host may have written what a kernel polls.

    def _advance(self, goal: Signal | None, until_ns: float, now_ns: int) -> bool:
        """Returns whether the goal is settled, or cannot be by `until_ns`. Without one, all runs that can."""
        processor, handlers, contenders = self._processor, self._handlers, self._process.contenders
        if self._failure:
            self._raise_failure()
        turn_ends, unsettled = 0.0, 0
        try:
            while True:
                if handlers.waiting or handlers.under_way:
                    self._serve_handlers()
                # While the goal is yet to run and nothing else is queued, timing can be done in batches.
                if 0 < unsettled < _TIMED_TOGETHER and goal and goal.value and len(processor.busy) == 1:
                    unsettled += 1
                elif processor.settle(goal, until_ns) and goal:
                    return True
                else:
                    unsettled = int(until_ns == math.inf)
                if not processor.busy or not processor.step(now_ns):
                    if unsettled < 2:
                        return False
                    unsettled = 0
                if ending.interrupted:
                    raise KeyboardInterrupt
                if contenders:
                    if threading.current_thread() is self._thread:
                        return False
                    turn_ends = turn_ends or time.monotonic() + _LONGEST_TURN
                    if time.monotonic() > turn_ends:
                        turn_ends = 0.0
                        self._progress.rest()
                        self._turn.wait(_NAP)
        except BaseException as error:
            raise self._stop(error) from None
        finally:
            if self._progress.is_working:
                self._progress.rest()

    def _raise_failure(self) -> None:
        """What a callback raised, or what stopped the device while nobody was waiting."""
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _serve_handlers(self) -> None:
        handlers = self._handlers
        handlers.collect(self._complete)
        if self._progress.is_working and any(
            not queued[0].trigger.value for queued in handlers.waiting.values()
        ):
            self._progress.rest()
        if handlers.set_off():
            deadline = time.monotonic() + _CALLBACK_GRACE
            while handlers.under_way and time.monotonic() < deadline:
                if self._process.contenders:  # which may be the callback itself, leaving a marker
                    self._turn.wait(_NAP)
                else:
                    handlers.returned.wait(_NAP)
                handlers.collect(self._complete)

    def _complete(self, handler: Handler, work: Work, error: BaseException | None) -> None:
        self._failure = self._failure or error
        thread = self._handlers.thread
        after = self._faults.follow(handler.trigger.task, (thread and thread.native_id) or 0)
        self._processor.complete(handler.completion, work, after)

    def _stop(self, error: BaseException) -> BaseException:
        entries = (entry[2] for queue in self._processor.busy for entry in queue.pending)
        dropped = sum(entry is not None for entry in entries) - bool(self._processor.running)
        try:
            error = self._explain(error)
        finally:
            self._cancel()
        if dropped > 0:
            error.add_note(f"The kernels and copies that were still queued are dropped: {dropped}.")
        return error

    def _cancel(self) -> None:
        self._handlers.waiting.clear()
        self._processor.cancel()

    def _needs_host(self) -> bool:
        """Whether nothing that is left can end by itself, as a kernel that polls with a timeout may."""
        return all(running.polling and running.polling.stuck for running in self._processor.running.values())

    def _wait_for_host(self, host: Host, signal: Signal | None) -> None:
        """The signal hangs on a callback, or on a kernel that polls for what another thread has yet to do."""
        processor = self._processor
        latest, since, suspicions, warned = processor.latest, time.monotonic(), 0, False
        while True:
            waited = time.monotonic() - since
            try:
                if self._needs_host():
                    self._nap(host, min(max(waited / 20, _NAP), _LONGEST_NAP) if processor.running else _NAP)
                    suspicions = suspicions + 1 if waited > _DEADLOCK_AFTER and self._host_is_asleep() else 0
                    if suspicions > 2:
                        raise Deadlock(self._report("Deadlock: every host thread waits, and so does"))
                    if waited > _WARNING_AFTER and not warned:
                        warned = True
                        report = self._report(f"rocprof-py: for {waited:.0f} s nothing has moved on")
                        print(report, file=sys.stderr, flush=True)
            except BaseException as error:
                raise self._stop(error) from None
            if self._reach(signal, host.now):
                return
            if processor.latest is not latest:
                latest, since = processor.latest, time.monotonic()

    def _nap(self, host: Host, seconds: float) -> None:
        self._clock.idle(True)
        try:
            self._turn.wait(seconds)
        finally:
            host.now = max(host.now, self._clock.idle(False))
        if ending.interrupted:
            raise KeyboardInterrupt
        for running in self._processor.running.values():
            running.run.real_s += seconds

    def _host_is_asleep(self) -> bool:
        memory = self._driver.memory
        if self._closed and not self._handlers.under_way:
            return True
        if self._processor.running and (memory.registered or memory.xnack):
            return False  # Another process may share what the kernel polls.
        ours = self._thread.native_id if self._thread else None
        return threads.all_asleep(but={*self._waiting_threads, ours})

    def _report(self, opening: str) -> str:
        return "\n  ".join([f"{opening} every busy queue.", *self._processor.waits()])

    def _start(self) -> threading.Thread | None:
        if threading.main_thread().is_alive():  # Otherwise Python is exiting, and may never call `close`.
            self._thread = threads.start("device", self._attend)
        return self._thread

    def _attend(self) -> None:
        """The thread of our own."""
        self._clock.simulating(1)
        processor, lock = self._processor, self._process.lock
        waited = 0.0
        while self._has_work.wait() and not self._closed:
            submissions, visits, cpu_seconds = processor.submissions, self._visits, time.process_time()
            is_watched = (
                self._handlers.waiting or self._handlers.under_way or (self._unattended and processor.busy)
            )
            pause = (
                _PAUSE_WATCHED
                if is_watched
                else _PAUSE_VISIBLE
                if self._driver.shares_memory
                else _PAUSE_ASLEEP
            )
            if self._hurry.wait(pause):
                self._hurry.clear()
                continue
            waited = 0.0 if visits != self._visits else waited + pause
            is_asleep = time.process_time() - cpu_seconds < pause / 4
            is_due = waited >= (_PAUSE_ASLEEP if is_asleep else _PAUSE_BUSY)
            if not waited or not (is_due or is_watched or self._is_visible()):
                continue
            if submissions != processor.submissions:
                self._overdue, self._unattended = True, False
            elif lock.acquire(False):
                try:
                    self._run_unattended()
                finally:
                    lock.release()
            waited = waited if self._has_work.is_set() else 0.0

    def _is_visible(self) -> bool:
        """Whether one of the next kernels is given memory that the host could be watching."""
        memory = self._driver.memory
        entries = [
            list(itertools.islice(queue.pending, _ENTRIES_LOOKED_AT)) for queue in list(self._processor.busy)
        ]
        tickets = (entry[2] for entry in itertools.chain(*entries) if isinstance(entry[2], Ticket))
        given = (memory.find(word) for ticket in tickets for word in packets.pointers_in(ticket.arguments))
        return memory.xnack or any(found and found.kind is not MemoryKind.DEVICE for found in given)

    def _run_unattended(self) -> None:
        processor, handlers = self._processor, self._handlers
        if self._closed:
            return
        self._unattended = self._unattended or bool(processor.busy)
        processor.changes += 1
        now_ns = self._clock.peek()
        try:
            self._advance(None, now_ns, now_ns)
        except BaseException as error:
            if ending.interrupted is not None:
                ending.fail(error, aborts=True)
            self._failure = error
        if self._failure or (not (processor.timeline.untimed or processor.busy or handlers.under_way)):
            self._has_work.clear()
