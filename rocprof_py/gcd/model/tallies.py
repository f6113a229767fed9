"""What the model has counted, and the time and the demands that follow from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rocprof_py.gcd.model import layout
from rocprof_py.targets import Device

CU_COUNTS, CHANNEL_COUNTS = np.dtype(layout.CuCounts), np.dtype(layout.ChannelCounts)
TOTALS, BUSY = np.dtype(layout.Totals), np.dtype(layout.Busy)


@dataclass(frozen=True, slots=True)
class Tallies:
    """Structured arrays: `CuCounts` by unit, `ChannelCounts` by channel, one `Totals` and one `Busy`."""

    cus: Any
    channels: Any
    totals: Any
    busy: Any

    def flattened(self) -> Any:
        """Every count in one vector, for arithmetic."""
        return np.concatenate(
            [part.view(np.int64) for part in (self.cus, self.channels, self.totals, self.busy)]
        )

    def like(self, flattened: Any) -> Tallies:
        """The way back from such a vector."""
        parts = (self.cus, self.channels, self.totals, self.busy)
        pieces = np.split(
            np.rint(flattened).astype(np.int64), np.cumsum([part.nbytes // 8 for part in parts[:-1]])
        )
        return Tallies(*(piece.view(part.dtype) for piece, part in zip(pieces, parts, strict=True)))


def nanoseconds(ticks: int, device: Device) -> float:
    return ticks / layout.TICKS_PER_CYCLE * 1000 / device.chip.clock_mhz


def demands(tallies: Tallies, device: Device, resident_groups: int, duration_ns: float) -> dict[str, float]:
    """See `DispatchResult.demands`. The device has room for `resident_groups` of its workgroups."""
    busy = layout.Busy.from_buffer_copy(tallies.busy)
    cus, channels = device.chip.compute_units, device.l2_channels
    simds = cus * device.architecture.simds_per_cu
    ticks = {
        "slots": busy.slots / resident_groups,
        "valu": busy.valu / simds,
        "matrix": busy.matrix / simds,
        "scalar": busy.scalar / cus,
        "lds": busy.lds / cus,
        "address": busy.address / cus,
        "dispatcher": busy.dispatcher / device.chip.dies,
        "l2": max(busy.l2, busy.l2_atomics) / channels,
        "fabric": busy.fabric / channels,
        "hbm": max(busy.hbm, busy.memory_atomics / layout.ATOMIC_UNITS) / channels,
        "from_host": busy.host.inward,
        "to_host": busy.host.outward,
    }
    if any(bytes(busy.peers)):
        for peer, link in enumerate(busy.peers):
            ticks |= {f"from_peer:{peer}": link.inward, f"to_peer:{peer}": link.outward}
    per_tick = nanoseconds(1, device) / duration_ns
    return {name: min(used * per_tick, 1.0) for name, used in ticks.items() if used > 0}
