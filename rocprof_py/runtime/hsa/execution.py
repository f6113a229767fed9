"""The runtime's side of a dispatch: its chip, its printing, its progress and its record."""

from __future__ import annotations

import functools
import re
import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from rocprof_py import gcd
from rocprof_py.gcd.command_processor import Task, packets
from rocprof_py.gcd.host_touches import HostTouches
from rocprof_py.recording import spool
from rocprof_py.runtime.host.calls import Host
from rocprof_py.runtime.host.progress import Progress
from rocprof_py.runtime.host.tuning import simulator_options
from rocprof_py.runtime.hsa.printf import Printer
from rocprof_py.runtime.hsa.rehearsals import Rehearsals
from rocprof_py.targets import Device

if TYPE_CHECKING:
    from rocprof_py.gcd.run import Probe

_limits = functools.cache(gcd.Limits)

_CAPPED = (
    "the simulated GPU's power cap lowered its clock under sustained load, first in {} (dispatch {}). "
    "For the peak clock throughout, raise model.boost_ms in a device file"
)


@dataclass(frozen=True, eq=False)
class LoadedKernel:
    """A kernel on one agent."""

    kernel: gcd.Kernel
    name: str
    """Demangled."""
    printer: Printer | None


class LaunchShape:
    """What the launches of a kernel with one grid share."""

    def __init__(
        self, loaded: LoadedKernel, launch: gcd.Launch, stack_bytes: int, lds_granule_bytes: int
    ) -> None:
        """The launch's `kernarg` is only the hidden arguments.

        Each work-item gets `stack_bytes` if the compiler could not tell its need.
        """
        kernel, descriptor = loaded.kernel, loaded.kernel.info.descriptor
        self.loaded, self.hidden = loaded, launch.kernarg
        self.kernarg = struct.Struct(f"{kernel.info.kernarg_bytes - len(self.hidden)}s{len(self.hidden)}s")
        """Of the explicit arguments, which it cuts or pads, and the hidden ones."""
        lds_bytes = descriptor.lds_bytes + launch.dynamic_lds_bytes
        private_bytes = descriptor.scratch_bytes + stack_bytes * descriptor.uses_dynamic_stack
        header = packets.IN_ORDER | packets.KERNEL_DISPATCH
        self.packet_head = packets.DISPATCH_HEAD.pack(
            header,
            len(launch.grid),
            *launch.workgroup,
            *launch.grid,
            private_bytes,
            lds_bytes,
            kernel.address,
        )
        self.recorded = (
            *(*launch.grid, *launch.workgroup, lds_bytes + -lds_bytes % lds_granule_bytes),
            *(descriptor.scratch_bytes, descriptor.arch_vgprs, descriptor.accum_vgprs, descriptor.sgprs),
            kernel.address,
        )
        """The fields of a dispatch record from `grid_x` to `code_address`."""


class Setting(NamedTuple):
    """How a session has the dispatches of one GCD run."""

    chip: gcd.Gcd
    progress: Progress | None
    alone: bool
    warm: bool


class Executor:
    """The simulated chips of a process. They follow the session, which changes in a notebook."""

    def __init__(
        self, model: Device, memory: gcd.AddressSpace, touches: HostTouches, progress: Progress
    ) -> None:
        self.model, self._memory, self.touches = model, memory, touches
        self.completion_latency_ns = model.queue.completion_latency_ns
        self.kernel_ns = 0
        """The sum of the durations that the dispatches so far have when alone."""
        self._progress = progress
        self.told_of_cap: object = None
        """The latest recorder that has a warning about the power cap."""
        self.rehearsals = Rehearsals()
        self._session: spool.Session | None = None
        self._chips: dict[gcd.Options, dict[int, gcd.Gcd]] = {}
        self._options = simulator_options(None)
        self._settings: dict[int, Setting] = {}

    def setting(self, index: int, session: spool.Session | None) -> Setting:
        if session is not self._session:
            self._session, self._options, self._settings = session, simulator_options(session), {}
        if index not in self._settings:
            chips = self._chips.setdefault(self._options, {})
            if index not in chips:
                chips[index] = gcd.Gcd(self.model, self._memory, index, self._options)
            alone = session is not None and session.serialize
            warm = session is None or session.warm or not (alone or session.counters)
            progress = self._progress if session and session.progress else None
            self._settings[index] = Setting(chips[index], progress, alone, warm)
        return self._settings[index]

    def chips(self, index: int) -> list[gcd.Gcd]:
        """All that stand for one GCD."""
        return [chips[index] for chips in self._chips.values() if index in chips]

    def unload(self, module: gcd.Module) -> None:
        for chip in self.chips(module.device):
            chip.unload(module)


def _as_trial(name: str) -> str:
    """With no namespace or arguments, so that no way of shortening a name loses the mark."""
    return "xla_trial_" + re.split("[<(]", name)[0].split()[-1].rpartition("::")[2]


class Ticket:
    """What goes along with a dispatch packet. It is the command processor's `Submitter`."""

    __slots__ = (
        *("_chip", "_correlation", "_executor", "_progress", "_recorded", "_recorder", "_shape", "_source"),
        *("_tid", "_warm", "alone", "arguments", "chunk", "is_trial", "number", "origin", "submitted_ns"),
    )

    def __init__(
        self,
        executor: Executor,
        host: Host,
        shape: LaunchShape,
        arguments: bytes,
        number: int,
        source: tuple[int, int, int, int],
    ) -> None:
        """`source` is the GCD, the queue, the packet's index and the stream."""
        self._executor, self._shape, self._source = executor, shape, source
        self._chip, self._progress, self.alone, self._warm = executor.setting(source[0], host.process.session)
        self._correlation, self._tid, self._recorder = host.correlation, host.tid, host.recorder
        self._recorded: tuple[int, int, int, gcd.DispatchResult] | None = None
        self.is_trial = host.process.is_trial is not None and host.process.is_trial(host)
        self.number = number
        """Among the process's dispatches."""
        self.origin: tuple[str, int] | None = None
        """The file and line of a Python program's launch."""
        self.submitted_ns = 0
        self.arguments = arguments
        self.chunk: object = None
        """Keeps the memory alive that the packet points to."""

    @property
    def name(self) -> str:
        return _as_trial(self._shape.loaded.name) if self.is_trial else self._shape.loaded.name

    def start(
        self, kernel: gcd.Kernel, launch: gcd.Launch, stack_bytes: int, probe: Probe | None = None
    ) -> gcd.Run:
        if self._progress:
            self._progress.begin(self.number, self.name)
        clock_ns, limits = self._executor.kernel_ns, _limits(stack_bytes)
        if self._recorder and self._recorder.session.what_ifs and not self.is_trial:
            rehearse = functools.partial(self._chip.what_ifs, kernel, launch, warm=self._warm, limits=limits)
            self._executor.rehearsals.before(self.number, self.name, launch, rehearse)
        return self._chip.start(
            kernel, launch, clock_ns=clock_ns, warm=self._warm, limits=limits, probe=probe
        )

    def paused(self, run: gcd.Run, pause: gcd.Pause) -> None:
        if pause is gcd.Pause.MESSAGE and (printer := self._shape.loaded.printer):
            self._stop_showing()
            printer.on_message()
        elif self._progress and pause in (gcd.Pause.SLICE, gcd.Pause.TURN):
            self._progress.update(*run.progress)
        else:
            self._stop_showing()

    def ended(self, result: gcd.DispatchResult, begin_ns: int, end_ns: int) -> None:
        """It is recorded at once, so that a kill loses no kernel that has run."""
        executor, recorder, loaded = self._executor, self._recorder, self._shape.loaded
        if loaded.printer:
            self.abandoned()
        executor.touches.watch()
        executor.kernel_ns += result.duration_ns
        if "power" in result.demands and recorder and recorder is not executor.told_of_cap:
            executor.told_of_cap = recorder
            recorder.note(spool.WARNING, _CAPPED.format(loaded.name, self.number))
        if recorder:
            name = self.name if self.is_trial else loaded.name
            call = (self.number, self._correlation, self._tid, recorder.name(name))
            times = (self.submitted_ns, begin_ns, end_ns, end_ns + executor.completion_latency_ns)
            row = call + self._source + self._shape.recorded + times
            self._recorded = recorder.dispatch(row, name, result), begin_ns, end_ns, result
            if recorder.session.what_ifs and not self.is_trial:
                executor.rehearsals.after(self.number, loaded.name, result, recorder)

    def timed(self, task: Task) -> None:
        if not (self._recorder and self._recorded):
            return
        place, begin_ns, end_ns, result = self._recorded
        if begin_ns != task.begin_ns or end_ns != task.end_ns:
            complete_ns = task.end_ns + self._executor.completion_latency_ns
            self._recorder.retime(place, (task.begin_ns, task.end_ns, complete_ns))
        if result.migrated_bytes:
            span, (device, _, _, stream) = (task.begin_ns, task.begin_ns + result.migration_ns), self._source
            what = (
                self._recorder.name("PageFaultHostToDevice"),
                device,
                stream,
                result.migrated_bytes,
                False,
            )
            self._recorder.copy((*span, self._correlation, self._tid, *what))

    def abandoned(self) -> None:
        self._stop_showing()
        if printer := self._shape.loaded.printer:
            printer.flush()

    def _stop_showing(self) -> None:
        """Something may be about to print."""
        if self._progress:
            self._progress.rest()
