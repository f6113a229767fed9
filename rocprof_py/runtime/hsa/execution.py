"""The runtime's side of a dispatch: its chip, its printing, its progress and its record."""

from __future__ import annotations

import functools
import sys
from dataclasses import dataclass

from rocprof_py import gcd
from rocprof_py.gcd.command_processor import PacketQueue, Task
from rocprof_py.recording import spool
from rocprof_py.recording.recorder import Recorder
from rocprof_py.runtime.host.progress import Progress
from rocprof_py.runtime.host.tuning import simulator_options
from rocprof_py.runtime.hsa.printf import Printer
from rocprof_py.targets import Device

_limits = functools.cache(gcd.Limits)


@dataclass(frozen=True, eq=False)
class LoadedKernel:
    """A kernel on one agent."""

    kernel: gcd.Kernel
    name: str
    """Demangled."""
    printer: Printer | None


class Executor:
    """The simulated chips of a process. They follow the session, which changes in a notebook."""

    def __init__(self, model: Device, memory: gcd.AddressSpace) -> None:
        self.model, self._memory = model, memory
        self.kernel_ns = 0
        """The sum of the durations that the dispatches so far have when alone."""
        self.progress = Progress()
        self._session: spool.Session | None = None
        self._chips: dict[gcd.Options, dict[int, gcd.Gcd]] = {}
        self._options = simulator_options(None)
        self._current = self._chips.setdefault(self._options, {})
        self._reported: set[tuple[object, ...]] = set()

    def chip(self, index: int, session: spool.Session | None) -> gcd.Gcd:
        if session is not self._session:
            self._session, self._options = session, simulator_options(session)
            self._current = self._chips.setdefault(self._options, {})
        if index not in self._current:
            self._current[index] = gcd.Gcd(self.model, self._memory, index, self._options)
        return self._current[index]

    def chips(self, index: int) -> list[gcd.Gcd]:
        """All that stand for one GCD."""
        return [chips[index] for chips in self._chips.values() if index in chips]

    def report(self, kernel: str, hazard: gcd.Hazard) -> None:
        if (key := (kernel, hazard.kind, hazard.sources)) not in self._reported:
            self._reported.add(key)
            print(f"rocprof-py: check: {hazard.message}", file=sys.stderr)


@dataclass(slots=True, eq=False)
class Ticket:
    """What goes along with a dispatch packet. It is the command processor's `Submitter`."""

    executor: Executor
    chip: gcd.Gcd
    loaded: LoadedKernel
    launch: gcd.Launch
    queue: PacketQueue
    queue_index: int
    number: int
    """Among the process's dispatches."""
    stream: int
    correlation: int
    tid: int
    submitted_ns: int
    recorder: Recorder | None
    alone: bool
    shows_progress: bool
    origin: tuple[str, int] | None
    """The file and line of a Python program's launch."""
    arguments: object
    """Keeps the memory alive that the packet points to."""
    _recorded: tuple[int, int, int, gcd.DispatchResult] | None = None

    @property
    def name(self) -> str:
        return self.loaded.name

    def start(self, kernel: gcd.Kernel, launch: gcd.Launch, private_bytes: int) -> gcd.Run:
        if self.shows_progress:
            self.executor.progress.begin(self.number, self.loaded.name)
        limits = _limits(private_bytes - kernel.info.descriptor.scratch_bytes)
        clock_ns = self.executor.kernel_ns
        return self.chip.start(kernel, launch, clock_ns=clock_ns, warm=not self.alone, limits=limits)

    def paused(self, run: gcd.Run, pause: gcd.Pause) -> None:
        if pause is gcd.Pause.MESSAGE and self.loaded.printer:
            self.loaded.printer.on_message()
        elif self.shows_progress and pause is gcd.Pause.SLICE:
            self.executor.progress.update(*run.progress)
        elif self.shows_progress:
            self.executor.progress.end()

    def ended(self, result: gcd.DispatchResult, begin_ns: int, end_ns: int) -> None:
        """It is recorded at once, so that a kill loses no kernel that has run."""
        self.abandoned()
        executor, recorder, launch = self.executor, self.recorder, self.launch
        executor.kernel_ns += result.duration_ns
        for hazard in result.hazards:
            executor.report(self.loaded.name, hazard)
        if recorder:
            times = (begin_ns, end_ns, end_ns + executor.model.queue.completion_latency_ns)
            row = (
                *(self.number, self.correlation, self.tid, recorder.name(self.loaded.name)),
                *(self.queue.gcd, self.queue.number, self.queue_index, self.stream),
                *launch.grid,
                *launch.workgroup,
                *_resources(self.loaded, launch.dynamic_lds_bytes, executor.model.chip.lds_granule_bytes),
                self.submitted_ns,
                *times,
            )
            self._recorded = recorder.dispatch(row, self.loaded.name, result), begin_ns, end_ns, result

    def timed(self, task: Task) -> None:
        if not (self.recorder and self._recorded):
            return
        (row, *times, result), begin, end = self._recorded, task.begin_ns, task.end_ns
        if times != [begin, end]:
            self.recorder.retime(row, (begin, end, end + self.executor.model.queue.completion_latency_ns))
        if result.migrated_bytes:
            name, span = self.recorder.name("PageFaultHostToDevice"), (begin, begin + result.migration_ns)
            what = (name, self.queue.gcd, self.stream, result.migrated_bytes, False)
            self.recorder.copy((*span, self.correlation, self.tid, *what))

    def abandoned(self) -> None:
        if self.shows_progress:
            self.executor.progress.end()
        if self.loaded.printer:
            self.loaded.printer.flush()


@functools.lru_cache(maxsize=256)
def _resources(loaded: LoadedKernel, dynamic_lds_bytes: int, lds_granule_bytes: int) -> tuple[int, ...]:
    """The fields of a dispatch record from `lds_bytes` to `code_address`."""
    descriptor = loaded.kernel.info.descriptor
    lds_bytes = descriptor.lds_bytes + dynamic_lds_bytes
    registers = (descriptor.arch_vgprs, descriptor.accum_vgprs, descriptor.sgprs)
    return (
        lds_bytes + -lds_bytes % lds_granule_bytes,
        descriptor.scratch_bytes,
        *registers,
        loaded.kernel.address,
    )
