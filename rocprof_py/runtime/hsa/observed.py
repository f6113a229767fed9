"""A dispatch under `--check`, under the debugger, or both."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from rocprof_py import gcd
from rocprof_py.runtime.hsa.execution import Ticket

if TYPE_CHECKING:
    from rocprof_py.gcd.checking.watch import Watch
    from rocprof_py.gcd.run import Probe
    from rocprof_py.runtime.checking.checker import Checked, Checker
    from rocprof_py.runtime.debugging.session import Debugged, Session


class ObservedTicket(Ticket):
    check: tuple[Checker, Checked] | None = None
    debugger: Session | None = None
    _watch: Watch | None = None
    _debugged: Debugged | None = None

    def start(
        self, kernel: gcd.Kernel, launch: gcd.Launch, stack_bytes: int, probe: Probe | None = None
    ) -> gcd.Run:
        x, y, z = (-(-items // step) for items, step in zip(launch.grid, launch.workgroup, strict=True))
        self._groups = x, y, z
        if self.check:
            probe = self._watch = self.check[0].begin(self.check[1])
        if self.debugger:
            from rocprof_py.runtime.debugging.session import Debugged

            news = (
                functools.partial(self.check[0].ledger.report, self._watch, self._groups)
                if self.check and self._watch
                else list
            )
            has_calls = "set_pc" in self._chip.program(kernel).tables.routines
            source = (*self._source[:2], self.number)
            probe = self._debugged = Debugged(self.debugger, kernel, has_calls, source, self._watch, news)
        run = super().start(kernel, launch, stack_bytes, probe)
        if self.check and self._watch:
            self.check[0].identify(self._watch, kernel.module.code)
        return run

    def paused(self, run: gcd.Run, pause: gcd.Pause) -> None:
        super().paused(run, pause)
        if self._debugged:
            self._debugged.paused()

    def ended(self, result: gcd.DispatchResult, begin_ns: int, end_ns: int) -> None:
        super().ended(result, begin_ns, end_ns)
        self._stop_showing()
        self._report()

    def abandoned(self) -> None:
        """What it did before a fault may be the cause."""
        super().abandoned()
        self._report()

    def _report(self) -> None:
        watch, self._watch = self._watch, None
        if watch and self.check:
            self.check[0].end(self.check[1], watch, self._groups)
