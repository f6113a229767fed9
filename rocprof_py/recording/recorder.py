"""What a profiled process writes to its spool, and when."""

from __future__ import annotations

import array
import functools
import itertools
import os
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

from rocprof_py.gcd import DispatchResult, WhatIf
from rocprof_py.gcd.interface import InstructionCost
from rocprof_py.pmc import ABSENT
from rocprof_py.recording import sampling, spool
from rocprof_py.recording.ranks import find_job
from rocprof_py.recording.writer import TableWriter

_REGIME_CODES = {regime: 2 * position for position, regime in enumerate(spool.REGIMES)}
_REMEMBERED_ROWS, _REMEMBERED_CALLS = 64, 256


class Recorder:
    """One process's tables. The caller holds the runtime's lock."""

    def __init__(self, directory: Path, start_ns: int) -> None:
        self.session = session = spool.Session.load(directory)
        self.traces_lower_layers = "hsa" in session.domains or "kfd" in session.domains
        self._start_ns = start_ns
        job = find_job(os.environ)
        self.directory = spool.add_process(directory, job.rank if job else None)
        self._table = functools.cache(functools.partial(TableWriter, self.directory))
        self._calls, self._dispatches = self._table("calls"), self._table("dispatches")
        self._described = functools.lru_cache(maxsize=_REMEMBERED_CALLS)(self._describe)
        self._counter_rows: dict[int, tuple[object, bytes]] = {}
        self._cost_sets: dict[int, tuple[object, int]] = {}
        self._cost_set_numbers = itertools.count(1)
        self._operator_rows = itertools.count()
        self._names: dict[str, int] = {}
        self._domains = {name: spool.DOMAINS.index(name) for name in session.domains if name in spool.DOMAINS}
        self.name("")
        self.switch(session.started)
        if "host" in session.domains:
            for lack in sampling.start(directory):
                self.note(spool.WARNING, lack)

    def switch(self, on: bool) -> None:
        """As the program does with `roctracer_start` and `roctracer_stop`."""
        self.started = on
        self.is_steady = on and self.session.period_ns is None
        """Whether it is recording at any time, which spares asking."""
        if "host" in self.session.domains:
            sampling.record_when(on, self._start_ns, self.session.period_ns)

    def is_recording(self, now: int) -> bool:
        if self.session.period_ns is None:
            return self.started
        delay, length, rate = self.session.period_ns
        elapsed = now - self._start_ns - delay
        return self.started and elapsed >= 0 and elapsed % rate < length

    def name(self, text: str) -> int:
        """The row of a text in the table of names."""
        number = self._names.get(text)
        if number is None:
            number = self._names[text] = len(self._names)
            self._table("names").append((), _encode(text))
        return number

    def call(
        self,
        domain: str,
        name: str,
        begin: int,
        end: int,
        correlation: int,
        tid: int,
        text: str,
        stream: int = -1,
        event: int = 0,
    ) -> None:
        """An API call. `text` is its arguments."""
        number, row, data = self._described(domain, name, text)
        if row:
            self._calls.append((begin, end, correlation, tid, number, row, stream, event), data)

    def _describe(self, domain: str, name: str, text: str) -> tuple[int, int, bytes]:
        """The domain's number, the name's row and the text's bytes. The row is 0 for a call not traced."""
        number = self._domains.get(domain)
        only = self.session.functions.get(domain)
        if number is None or (only is not None and name not in only):
            return 0, 0, b""
        return number, self.name(name), _as_rocprof_prints(domain, text)

    def dispatch(self, values: tuple[int, ...], kernel: str, result: DispatchResult) -> int:
        """`values` are the fields of `dispatches` up to `complete_ns`. Returns the row's place."""
        if self.session.counters:
            self._table("counters").append((), self._counter_row(result.counters))
        cost_set = self._cost_set(kernel, result.costs) if result.costs else 0
        modelling = _REGIME_CODES[result.regime] + result.extrapolated
        return self._dispatches.append((*values, modelling, cost_set))

    def what_if(self, kernel: str, dispatch_id: int, grid_size: int, duration_ns: int, found: WhatIf) -> None:
        changed = (self.name(found.removed), found.amount, round(duration_ns * found.time_share))
        self._table("what_ifs").append((self.name(kernel), dispatch_id, grid_size, duration_ns, *changed))

    def retime(self, row: int, times: tuple[int, int, int]) -> None:
        """Correct a dispatch's begin, end and completion."""
        self._dispatches.correct(row, "begin_ns", struct.pack("<3q", *times))

    def _cost_set(self, kernel: str, costs: Sequence[InstructionCost]) -> int:
        if id(costs) not in self._cost_sets:
            if len(self._cost_sets) == _REMEMBERED_ROWS:
                self._cost_sets.clear()
            number = next(self._cost_set_numbers)
            for cost in costs:
                file, line = (cost.source.path, cost.source.line) if cost.source else ("", 0)
                stride = spool.NO_STRIDE if cost.lane_stride_bytes is None else cost.lane_stride_bytes
                place = (cost.pc, self.name(cost.text), self.name(file), line, self.name(cost.unit))
                sums = (getattr(cost, field) for field in spool.COST_FIELDS)
                self._table("costs").append((number, self.name(kernel), *place, stride, *sums))
            self._cost_sets[id(costs)] = costs, number
        return self._cost_sets[id(costs)][1]

    def _counter_row(self, counters: Mapping[str, Sequence[int]]) -> bytes:
        # A repeated launch brings the very same object. Holding it keeps its id from being reused.
        if id(counters) not in self._counter_rows:
            if len(self._counter_rows) == _REMEMBERED_ROWS:
                self._counter_rows.clear()
            row = array.array("Q")
            for name, instances in self.session.counters:
                row.extend(counters.get(name) or [ABSENT] * instances)
            self._counter_rows[id(counters)] = counters, row.tobytes()
        return self._counter_rows[id(counters)][1]

    def copy(self, values: tuple[int, ...]) -> None:
        self._table("copies").append(values)

    def marker(self, values: tuple[int, ...], message: str) -> None:
        if "roctx" in self.session.domains:
            self._table("markers").append(values, _encode(message))

    def operator(self, values: tuple[int, ...], name: str, inputs: str = "") -> int:
        """`values` are the fields of `operators` up to `sequence`. Returns the row's number."""
        self._table("operators").append((*values, self.name(name)), _encode(inputs))
        return next(self._operator_rows)

    def note(self, kind: int, message: str) -> None:
        self._table("notes").append((kind,), _encode(message))


def _as_rocprof_prints(domain: str, arguments: str) -> bytes:
    """Unbalanced brackets and all."""
    return _encode(
        f"( {arguments.replace('=', '(').replace(',', ')')}))" if domain == "hip" else f"({arguments})"
    )


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")
