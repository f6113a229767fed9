"""Running one dispatch on the simulator, with all that a person or the profiler wants to know meanwhile."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from dataclasses import dataclass
from typing import NoReturn

from rocprof_py import gcd
from rocprof_py.recording import spool
from rocprof_py.runtime.host.progress import Progress
from rocprof_py.runtime.host.tuning import simulator_options
from rocprof_py.runtime.hsa.printf import Printer
from rocprof_py.targets import Device

interrupted: ctypes.c_int | None = None
"""In a C program, the flag that its handler of Ctrl-C sets while a call is running."""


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
        self._model, self._memory = model, memory
        self._session: spool.Session | None = None
        self._options = simulator_options(None)
        self._chips: dict[gcd.Options, dict[int, gcd.Gcd]] = {}
        self._current = self._chips.setdefault(self._options, {})
        self._progress = Progress()
        self._busy_ns = 0
        self._reported: set[tuple[object, ...]] = set()

    def chip(self, index: int, session: spool.Session | None) -> gcd.Gcd:
        if session is not self._session:
            self._session, self._options = session, simulator_options(session)
            self._current = self._chips.setdefault(self._options, {})
        if index not in self._current:
            self._current[index] = gcd.Gcd(self._model, self._memory, index, self._options)
        return self._current[index]

    def run(
        self, index: int, loaded: LoadedKernel, launch: gcd.Launch, number: int, session: spool.Session | None
    ) -> gcd.DispatchResult:
        """Run the process's dispatch `number` on the GCD `index`."""
        printer, shows_progress = loaded.printer, session and session.progress
        if shows_progress:
            self._progress.begin(number, loaded.name)
        run = self.chip(index, session).start(loaded.kernel, launch, clock_ns=self._busy_ns, warm=False)
        try:
            while isinstance(result := run.advance(), gcd.Pause):
                try:
                    if printer and result is gcd.Pause.MESSAGE:
                        printer.on_message()
                    self._on_progress(*run.progress)
                except KeyboardInterrupt as interrupt:
                    raise run.explain(interrupt) from None
            self._busy_ns += result.duration_ns
        finally:
            if shows_progress:
                self._progress.end()
            if printer:
                printer.flush()
        for hazard in result.hazards:
            if (key := (loaded.name, hazard.kind, hazard.sources)) not in self._reported:
                self._reported.add(key)
                print(f"rocprof-py: check: {hazard.message}", file=sys.stderr)
        return result

    def _on_progress(self, finished: int, total: int) -> None:
        if interrupted:
            raise KeyboardInterrupt
        if self._session and self._session.progress:
            self._progress.update(finished, total)


def end_program(status: int = 0) -> NoReturn:
    """End the process in a way that it cannot catch, with its output whole."""
    flush_output()
    os._exit(status)


def flush_output() -> None:
    ctypes.CDLL(None).fflush(None)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()
