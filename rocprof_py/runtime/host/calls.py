"""A host thread's view of the runtime: its simulated time, and the API call that it is in."""

from __future__ import annotations

import atexit
import collections
import contextlib
import itertools
import mmap
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import TracebackType
from typing import Protocol

from rocprof_py.errors import RocprofError
from rocprof_py.recording import clock, spool
from rocprof_py.recording.recorder import Recorder
from rocprof_py.runtime.host import choice
from rocprof_py.runtime.status import HipError
from rocprof_py.targets import Device, chosen_device

_WIPE_ON_FORK = 18
"""Linux's advice for memory that a forked child is to find empty."""


class Devices(Protocol):
    """What a process needs to know of its GPUs."""

    @property
    def used(self) -> bool: ...

    def drain(self, host: Host) -> None:
        """Run and record all that has been submitted, without holding the host."""

    def close(self, host: Host, drains: bool) -> None:
        """The process is ending."""


def _costs(model: Device) -> dict[str, int]:
    return collections.defaultdict(lambda: model.api_ns["default"], model.api_ns)


class Process:
    """What the threads of a process share. A forked child gets a new one."""

    def __init__(self, now: int) -> None:
        self.pid = os.getpid()
        self.is_current, self.is_quiet = (mmap.mmap(-1, 1, mmap.MAP_PRIVATE) for _ in range(2))
        """Bytes that any fork clears in the child. The first spares each call asking for the pid. While the
        second is set, C may answer a call that needs only its time and its record."""
        with contextlib.suppress(OSError):
            self.is_quiet.madvise(_WIPE_ON_FORK)
            self.is_current.madvise(_WIPE_ON_FORK)
            self.is_current[0] = True
        self.lock = threading.RLock()
        """Held through every call, and by whichever thread runs the device."""
        self.contenders: set[int] = set()
        """The threads that wait for the lock, for whom a long call makes way."""
        self.model = chosen_device()
        """Until it is settled, the program's GPU code may yet ask for another."""
        self.costs_ns = _costs(self.model)
        """Of each HIP call, by its name."""
        self.is_settled = False
        self.platform: Devices | None = None
        """Made by the first call that needs a device."""
        self.before_call: Callable[[Host], None] | None = None
        """Moves a thread's time on by what its own code has cost the devices since the last call."""
        self.waits_for_callbacks = False
        """Whether the program waits for its work outside HIP, so that its callbacks become alarms."""
        self.is_trial: Callable[[Host], bool] | None = None
        """While a compiler tunes its kernels, this tells its launches from the program's."""
        self.forked_from_used_gpu = any(
            other.platform and other.platform.used for other in _processes.values()
        )
        self.correlations = itertools.count(1)
        self.range_ids = itertools.count(1)
        self.logs_calls = os.environ.get("AMD_LOG_LEVEL", "") in ("3", "4", "5")
        directory = os.environ.get(spool.ENVIRONMENT_VARIABLE)
        # A daemon may outlive the profiler that started it.
        self.record_with(Recorder(Path(directory), now) if directory and os.path.isdir(directory) else None)
        # Workers are ended by their pool, without any exit handler, and that is no sign of trouble.
        workers = sys.modules.get("multiprocessing.process")
        if workers and workers.parent_process():
            from multiprocessing.util import Finalize

            self.note(spool.FINISHED, "")
            Finalize(None, self.finish, exitpriority=0)
        atexit.register(self.finish)

    def settled_model(self) -> Device:
        """The device, which stays the same from the first time that the program may learn of it."""
        if not self.is_settled:
            with self.lock, paused():
                if not self.is_settled:
                    self.model = choice.settle(self.model, self.session)
                    self.costs_ns, self.is_settled = _costs(self.model), True
                    self.note(spool.DEVICE, self.model.key)
        return self.model

    def precede_calls(self, before_call: Callable[[Host], None]) -> None:
        self.before_call, self.is_quiet[0] = before_call, False

    def record_with(self, recorder: Recorder | None) -> None:
        self.recorder, self.session = recorder, recorder.session if recorder else None

    def note(self, kind: int, text: str) -> None:
        """Leave word for the profiler, if there is one and its disk has room."""
        if self.recorder:
            with contextlib.suppress(RocprofError):
                self.recorder.note(kind, text)

    def finish(self) -> None:
        """Let the device catch up, and note that the program ran to its end unless an exception ended it."""
        if self is not _processes.get(os.getpid()):
            return
        error = getattr(sys, "last_value", None)
        if self.platform:
            with call() as host:
                self.platform.close(host, drains=not isinstance(error, KeyboardInterrupt))
        if error is None:
            self.note(spool.FINISHED, "")


class Host:
    """One thread. As a context manager it is an API call; a call inside another is part of the outer one."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.tid = threading.get_native_id()
        self.device = 0
        """The current device's HIP ordinal."""
        self.ranges: list[int] = []
        """The id of each open roctx range, innermost last."""
        self.now = 0
        """Simulated nanoseconds. Valid inside a call, which moves it on."""
        self.recorder: Recorder | None = None
        """Set inside a call that is being recorded."""
        self.correlation = 0
        self.stream = -1
        self.event = 0
        """The stream number and the event that the call names."""
        self.in_hsa = False
        """Whether the call is the program's own into HSA, so that the steps of our HSA are parts of it."""
        self.answered: list[tuple[str, int, str]] = []
        """Calls that C has answered, each with its begin and arguments. The next call records them."""
        self._enter, self._leave = clock.load().enter, clock.load().leave
        self._depth = self._begin = self._earliest_end = 0
        self._name = self._arguments = ""

    def begin(self, name: str, arguments: str) -> Host:
        process = self.process
        if not self._depth:
            self.now = self._begin = self._earliest_end = self._enter()
            if not process.lock.acquire(False):
                self._contend()
            if self.answered or process.before_call is not None:
                self._catch_up()
            recorder = process.recorder
            is_recorded = recorder is not None and (recorder.is_steady or recorder.is_recording(self.now))
            self.recorder = recorder if is_recorded else None
            self._name, self._arguments, self.stream, self.event = name, arguments, -1, 0
            self.correlation = next(process.correlations) if name else 0
        self._depth += 1
        if name and (end := self._begin + process.costs_ns[name]) > self._earliest_end:
            self._earliest_end = end
        return self

    def take_as_long_as(self, name: str) -> None:
        """The call ends no sooner than that one would."""
        if name != self._name:
            self._earliest_end = max(self._earliest_end, self._begin + self.process.costs_ns[name])

    def _contend(self) -> None:
        self.process.contenders.add(self.tid)
        try:
            self.process.lock.acquire()
        except BaseException:
            self._leave(self.now)
            raise
        finally:
            self.process.contenders.discard(self.tid)

    def _catch_up(self) -> None:
        """With what the thread has done since its last call."""
        process = self.process
        self._depth += 1  # A finalizer that makes a call meanwhile must not begin anew.
        try:
            if self.answered:
                answered, self.answered = self.answered, []
                recorder, costs = process.recorder, process.costs_ns
                for name, begin, text in answered:
                    correlation = next(process.correlations)
                    if recorder is not None and (recorder.is_steady or recorder.is_recording(begin)):
                        recorder.call("hip", name, begin, begin + costs[name], correlation, self.tid, text)
            if process.before_call is not None:
                process.before_call(self)
                self._begin = self._earliest_end = self.now
        except BaseException:
            process.lock.release()
            self._leave(self.now)
            raise
        finally:
            self._depth -= 1

    def __enter__(self) -> Host:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._depth -= 1
        if self._depth:
            return
        end = self.now if self.now > self._earliest_end else self._earliest_end
        try:
            if self._name and self.recorder:
                self.recorder.call(
                    "hip",
                    self._name,
                    self._begin,
                    end,
                    self.correlation,
                    self.tid,
                    self._arguments,
                    self.stream,
                    self.event,
                )
            if self._name and self.process.logs_calls:
                self._log(end, error)
        finally:
            self.process.lock.release()
            self._leave(end)

    def describe(self, arguments: str) -> None:
        """Give the call's arguments anew, once its results are known."""
        if self._depth == 1:
            self._arguments = arguments

    def lower_call(
        self, domain: str, name: str, arguments: str, begin: int | None = None, enqueues: bool = False
    ) -> None:
        """Account for a call into HSA or the driver, which began just now unless `begin` says otherwise.

        One that `enqueues` work shares the correlation id of the HIP call, which the work bears.
        """
        costs = self.process.model.hsa_ns
        begin = self.now if begin is None else begin
        self.now = max(self.now, begin + costs.get(name, costs["default"]))
        if self.recorder and self.recorder.traces_lower_layers and not (self.in_hsa and domain == "hsa"):
            correlation = self.correlation if enqueues else next(self.process.correlations)
            self.recorder.call(domain, name, begin, self.now, correlation, self.tid, arguments)

    def _log(self, end: int, error: BaseException | None) -> None:
        status = error.status if isinstance(error, HipError) else "hipErrorUnknown" if error else "hipSuccess"
        thread = f"[pid:{self.process.pid} tid:{self.tid:#x}]"
        sys.stderr.write(
            f":3:rocprof-py: {self._begin // 1000} us: {thread} {self._name} ( {self._arguments} )\n"
            f":3:rocprof-py: {end // 1000} us: {thread} {self._name}: Returned {status} :\n"
        )


class _Thread(threading.local):
    host: Host | None = None


_threads = _Thread()
_processes: dict[int, Process] = {}


def current() -> Host:
    """The calling thread."""
    # Python's fork hooks would miss a fork by a C program that embeds us.
    host = _threads.host
    if host is None or not (host.process.is_current[0] or host.process is _processes.get(os.getpid())):
        with paused() as now:
            pid = os.getpid()
            process = _processes.get(pid) or _processes.setdefault(pid, Process(now))
            host = _threads.host = Host(process)
    return host


def call(name: str = "", arguments: str = "") -> Host:
    """Begin the HIP call `name`, for a `with` block. Without a name it takes no time and leaves no record."""
    return current().begin(name, arguments)


@contextlib.contextmanager
def paused() -> Iterator[int]:
    """Keep the simulator's own work, such as compiling, off the simulated clock. Gives the time."""
    now = clock.load().enter()
    try:
        yield now
    finally:
        clock.load().leave(now)


def restart() -> None:
    """Forget all state, so that the next call starts a runtime from the environment as it then is."""
    for process in _processes.values():
        if process.platform and process.pid == os.getpid():
            with call() as host:
                process.platform.close(host, drains=False)
        process.platform = process.before_call = None
        process.is_current[0] = process.is_quiet[0] = False
    _processes.clear()
