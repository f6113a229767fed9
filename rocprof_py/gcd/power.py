"""The clock under sustained load: a device does no more work than its power cap pays for.

The cap takes hold only after `boost_ms` of work above it. Pauses between kernels earn nothing back, because
their length is the host's and no duration may depend on that. Work below the cap does.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping

import numpy as np

from rocprof_py.gcd.interface import DispatchResult
from rocprof_py.gcd.model.instruction_counters import Executed
from rocprof_py.targets import Device

_WIDE = re.compile(r"v_pk_\w+_f32|v_\w+_f64")
_NARROW_ENERGY = 0.5
"""Of a vector instruction that works on 32 bits a lane, against one that works on 64."""


def load_of(device: Device, executed: Executed, demands: Mapping[str, float]) -> float:
    """The power that a dispatch would draw at the peak clock, in multiples of the cap."""
    model = device.model
    if not model["alu_power"]:
        return model["hbm_power"] * demands.get("hbm", 0)
    opcodes = executed.tables.opcodes
    runs = executed.blocks["entries"][executed.tables.owners] * np.char.startswith(opcodes, "v_")
    energies = [1 if _WIDE.match(name) else _NARROW_ENERGY for name in opcodes]
    alus = demands.get("valu", 0) * float(runs @ energies) / max(int(runs.sum()), 1)
    return model["alu_power"] * (alus + demands.get("matrix", 0)) + model["hbm_power"] * demands.get("hbm", 0)


class Governor:
    """Follows a GCD's dispatches in the order in which they end."""

    def __init__(self, device: Device) -> None:
        self._step_ns = device.queue.timestamp_step_ns
        self._boost_ns = self._left_ns = device.model["boost_ms"] * 1e6

    def paced(self, result: DispatchResult) -> DispatchResult:
        """The dispatch, with its part beyond the boost slowed down to the cap."""
        duration, excess = result.duration_ns, result.power - 1
        if excess <= 0:
            self._left_ns = min(self._left_ns - excess * duration, self._boost_ns)
            return result
        capped_ns, self._left_ns = max(duration - self._left_ns, 0), max(self._left_ns - duration, 0)
        if not (delay := round(capped_ns * excess / self._step_ns) * self._step_ns):
            return result
        pace = duration / (duration + delay)
        demands = {name: share if name == "slots" else share * pace for name, share in result.demands.items()}
        demands["power"] = min(result.power * pace, 1.0)
        return dataclasses.replace(result, duration_ns=duration + delay, demands=demands)
