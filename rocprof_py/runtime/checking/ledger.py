"""What has been found in a process, each thing once, and whose memory it was in."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable

from rocprof_py import gcd
from rocprof_py.console import say
from rocprof_py.gcd.checking.layout import HazardKind
from rocprof_py.gcd.checking.watch import Watch
from rocprof_py.gcd.inspection.source_lines import demangled
from rocprof_py.recording import findings, spool
from rocprof_py.recording.findings import Finding, Unfreed
from rocprof_py.runtime.checking import callers, reports
from rocprof_py.runtime.checking.reports import Memory, Origin
from rocprof_py.runtime.host.calls import Process


class Ledger:
    def __init__(self, process: Process, memory: gcd.AddressSpace) -> None:
        self._process, self._memory = process, memory
        self.origins: list[Origin] = []
        """By the number of an operation that has begun."""
        self.allocators: dict[int, callers.Caller] = {}
        self.modules: dict[int, gcd.Module] = {}
        self._seen: set[tuple[object, ...]] = set()
        self._unfreed: set[int] = set()

    def forget(self, address: int) -> None:
        self.modules.pop(address, None)
        self.allocators.pop(address, None)
        if address in self._unfreed:
            self._record(Unfreed(address))

    def note_unfreed(self, addresses: Iterable[int]) -> None:
        for address in addresses:
            if (caller := self.allocators.get(address)) and (allocation := self._memory.find(address)):
                place = callers.place_of(caller)
                self._unfreed.add(address)
                self._record(
                    Unfreed(address, allocation.size, reports.quoted(place), *reports.file_and_line(place))
                )

    def report(
        self, watch: Watch, groups: gcd.Shape, target: range = range(0), origin: Origin | None = None
    ) -> list[Finding]:
        """What it has met so far. `target` is what a copy or the host writes. Returns the new findings."""
        origin = origin or self.origins[watch.native.own.operation]
        found: list[Finding | None] = [reports.of_early_use(use, origin) for use in watch.early_uses]
        for hazard in watch.hazards:
            crosses = hazard.kind == HazardKind.RACE and hazard.other_operation != watch.native.own.operation
            other = dataclasses.replace(self.origins[hazard.other_operation]) if crosses else origin
            if self._is_new(origin, other, hazard.kind, hazard.step, hazard.other_site):
                memory = None if hazard.in_lds else self._whose(hazard.address)
                found.append(
                    reports.of_hazard(hazard, origin, other, groups, memory, hazard.address in target)
                )
        new = [finding for finding in found if finding and self._is_new(*_identity(finding))]
        for finding in new:
            say(finding.message, "rocprof-py: check: ")
            self._record(finding)
        return new

    def warn(self, text: str) -> None:
        if self._is_new(text):
            self._process.note(spool.WARNING, text)

    def _whose(self, address: int) -> Memory | None:
        allocation = self._memory.find(address)
        if module := allocation and self.modules.get(allocation.address):
            for name, symbol in module.code.variables.items():
                if 0 <= address - module.base - symbol.offset < symbol.size:
                    extent = gcd.Allocation(module.base + symbol.offset, symbol.size, gcd.MemoryKind.DEVICE)
                    return Memory(extent, None, f"the variable {demangled(name)}")
        return Memory(allocation, self.allocators.get(allocation.address)) if allocation else None

    def _is_new(self, *key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _record(self, item: Finding | Unfreed) -> None:
        if self._process.recorder:
            with contextlib.suppress(OSError):
                findings.append(self._process.recorder.directory, item)


def _identity(finding: Finding) -> tuple[object, ...]:
    """The same for a pair of lines, whichever came first."""
    first = (finding.file or finding.kernel, finding.line)
    return (
        finding.kind,
        finding.memory,
        frozenset([first, (finding.other_file or finding.other_kernel, finding.other_line)]),
    )
