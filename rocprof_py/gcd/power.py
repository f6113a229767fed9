"""The clock under sustained load: a device does no more work than its power cap pays for.

The cap takes hold only after `boost_ms` of work above it. Pauses between kernels earn nothing back, because
their length is the host's and no duration may depend on that. Work below the cap does.
"""

from __future__ import annotations

import dataclasses
import functools
import re

from rocprof_py.gcd.interface import DispatchResult
from rocprof_py.gcd.isa.units import matrix_quads, valu_quads
from rocprof_py.gcd.model.instruction_counters import Executed
from rocprof_py.targets import Architecture, Device

_WIDE = re.compile(r"v_pk_\w+_f32|v_\w+_f64")
_NARROW_ENERGY = 0.5
"""Of a vector instruction that works on 32 bits a lane, against one that works on 64."""


def load_of(device: Device, executed: Executed, hbm_share: float, duration_ns: int) -> float:
    """The power that a dispatch would draw at the peak clock, in multiples of the cap."""
    model, architecture, alus = device.model, device.architecture, 0.0
    if model["alu_power"]:
        runs = executed.blocks["entries"][executed.tables.owners].tolist()
        quads = sum(
            n * _energy(name, architecture) for n, name in zip(runs, executed.tables.opcodes, strict=True)
        )
        alus = 4 * quads / (architecture.simds_per_cu * device.cu_cycles_per_ns * duration_ns)
    return model["alu_power"] * alus + model["hbm_power"] * hbm_share


@functools.cache
def _energy(opcode: str, architecture: Architecture) -> float:
    """In quad-cycles of one SIMD at full power."""
    weight = 1 if _WIDE.match(opcode) else _NARROW_ENERGY
    return matrix_quads(opcode, architecture) or weight * valu_quads(opcode, architecture)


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
        demands = result.demands_with_delay(delay)
        demands["power"] = min(result.power * duration / (duration + delay), 1.0)
        return dataclasses.replace(result, duration_ns=duration + delay, demands=demands)
