"""Which dispatches get what-ifs. However long a program runs, each kernel gets only a few."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from rocprof_py import gcd
from rocprof_py.recording.recorder import Recorder

_MOST = 6
"""For one kernel. After that it takes a dispatch twice as long as any of them."""
_ALIKE = 1.3
"""Durations within this ratio are taken to have the same causes."""


@dataclass
class _Tried:
    shapes: set[object] = field(default_factory=set)
    durations_ns: list[int] = field(default_factory=list)
    has_changed: bool = False


class Rehearsals:
    """A kernel's first dispatch of each shape gets them, and so does the next after one unlike those."""

    def __init__(self) -> None:
        self._tried: dict[str, _Tried] = defaultdict(_Tried)
        self._under_way: dict[int, tuple[int, list[gcd.WhatIf]]] = {}

    def before(
        self, number: int, kernel: str, launch: gcd.Launch, rehearse: Callable[[], list[gcd.WhatIf]]
    ) -> None:
        tried, shape = self._tried[kernel], (launch.grid, launch.workgroup, launch.dynamic_lds_bytes)
        if tried.has_changed or (shape not in tried.shapes and len(tried.durations_ns) < _MOST):
            tried.shapes.add(shape)
            tried.has_changed = False
            self._under_way[number] = math.prod(launch.grid), rehearse()

    def after(self, number: int, kernel: str, result: gcd.DispatchResult, recorder: Recorder) -> None:
        tried, duration_ns = self._tried[kernel], result.duration_ns - result.migration_ns
        known = tried.durations_ns
        if number in self._under_way:
            grid_size, found = self._under_way.pop(number)
            known.append(duration_ns)
            for what_if in found:
                recorder.what_if(kernel, number, grid_size, duration_ns, what_if)
        elif len(known) < _MOST:
            tried.has_changed |= not any(1 / _ALIKE < duration_ns / other < _ALIKE for other in known)
        elif duration_ns > 2 * max(known):
            known.append(duration_ns)  # The next may be short again, and this one must not count twice.
            tried.has_changed = True
