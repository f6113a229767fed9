"""When kernels run: a GCD's load over time."""

from __future__ import annotations

import bisect

_WHOLE = 1 << 20
_REMEMBERED_STEPS = 1 << 16


class ComputeTimeline:
    """Kernels overlap only where all of them fit. Overlap moves a kernel's start, never its duration."""

    def __init__(self) -> None:
        # A step function: the load is `_loads[i]` from `_times[i]` on, and always ends at zero.
        self._times = [0]
        self._loads = [0]

    @property
    def idle_ns(self) -> int:
        """When the last kernel ends."""
        return self._times[-1]

    def place(self, earliest_ns: int, duration_ns: int, share: float) -> int:
        """Book the first stretch with room for `share` of the device, and return its start."""
        times, loads = self._times, self._loads
        need = min(int(share * _WHOLE), _WHOLE)
        if len(times) > _REMEMBERED_STEPS:
            del times[: _REMEMBERED_STEPS // 2], loads[: _REMEMBERED_STEPS // 2]
        if earliest_ns >= times[-1]:  # the usual case, after everything else
            kept = len(times) - (earliest_ns == times[-1])
            times[kept:], loads[kept:] = (earliest_ns, earliest_ns + duration_ns), (need, 0)
            return earliest_ns
        begin = max(earliest_ns, times[0])
        step = bisect.bisect_right(times, begin) - 1
        while step < len(times) and times[step] < begin + duration_ns:
            if loads[step] + need > _WHOLE:
                begin = times[step + 1]
            step += 1
        for step in range(self._split(begin), self._split(begin + duration_ns)):
            loads[step] += need
        return begin

    def _split(self, time_ns: int) -> int:
        """The index of a step that starts at a time."""
        step = bisect.bisect_left(self._times, time_ns)
        if step == len(self._times) or self._times[step] != time_ns:
            self._times.insert(step, time_ns)
            self._loads.insert(step, self._loads[step - 1])
        return step
