"""Everything about a launch that does not depend on its arguments, worked out once."""

from __future__ import annotations

import ctypes
import math
from typing import Any

import numpy as np

from rocprof_py.errors import GpuFault
from rocprof_py.gcd import packet
from rocprof_py.gcd.engine import layout, tier2
from rocprof_py.gcd.engine.program import Program
from rocprof_py.gcd.interface import Launch, Options
from rocprof_py.gcd.memory import AddressSpace
from rocprof_py.gcd.model import layout as model_layout
from rocprof_py.gcd.module import Kernel
from rocprof_py.targets import L2_CHANNELS, MAX_WORKGROUP_SIZE, NODE_GCDS, Device, occupancy, peer_links

_BATCH_WAVES = 256
_MOST_ITEMS = (1 << 32) - 1

BLOCK_COUNTS = np.dtype(layout.BlockCounts)
CU_COUNTS = np.dtype(model_layout.CuCounts)
CHANNEL_COUNTS = np.dtype(model_layout.ChannelCounts)
TOTALS = np.dtype(model_layout.Totals)


class Plan:
    """The native descriptions of a launch, and the arrays in which it is counted."""

    def __init__(
        self, device: Device, kernel: Kernel, program: Program, launch: Launch, options: Options
    ) -> None:
        self.device, self.kernel, self.program, self.options = device, kernel, program, options
        chip, descriptor, tables = device.chip, kernel.info.descriptor, program.tables
        size = math.prod(launch.workgroup)
        if not 0 < size <= MAX_WORKGROUP_SIZE or not all(0 < items <= _MOST_ITEMS for items in launch.grid):
            raise GpuFault(
                f"{kernel.info.name} cannot run as {launch.grid} work-items in groups of {launch.workgroup}"
            )
        lds_bytes = descriptor.lds_bytes + launch.dynamic_lds_bytes
        self.fit = fit = occupancy(device, size, descriptor.vgprs, descriptor.sgprs, lds_bytes)
        if not fit.groups_per_cu:
            raise GpuFault(
                f"a workgroup of {kernel.info.name} does not fit on a compute unit: {size} work-items with "
                f"{descriptor.vgprs} vector registers each, and {fit.lds_bytes} bytes of LDS",
                remedy="Launch smaller workgroups, or give the kernel a __launch_bounds__ of this size.",
            )
        groups = math.prod(
            -(-items // step) for items, step in zip(launch.grid, launch.workgroup, strict=True)
        )
        self.resident_groups = chip.compute_units * fit.groups_per_cu
        self.device_share = min(groups / self.resident_groups, 1.0)
        self.waves = groups * fit.waves_per_group
        # Waves that talk to each other, and waves that are to be looked at, run in the model's order.
        self.ordered = tables.ordered or options.check
        threads = 1 if self.ordered or options.hotspots else options.threads
        batch = 1 if self.ordered else max(_BATCH_WAVES // fit.waves_per_group, 1)

        blocks, steps = len(program.blocks), len(program.steps)
        self.counts: Any = np.zeros((threads, blocks + layout.THREAD_GAP), BLOCK_COUNTS)
        self.count_bytes = self.counts.view(np.uint8)
        """The same memory, which is several times as quick to clear this way."""
        self.reads = np.zeros((threads, steps + layout.THREAD_GAP), np.uint64)
        self.dispatch = layout.Dispatch(
            steps=program.steps.ctypes.data,
            blocks=program.blocks.ctypes.data,
            step_count=steps,
            block_count=blocks,
            entry=tables.entry,
            rows=tables.rows,
            cleared_rows=program.cleared_rows.ctypes.data,
            code_base=kernel.module.base,
            row_width=tier2.row_width(launch.workgroup),
            ordered=self.ordered,
            waves_per_group=fit.waves_per_group,
            lds_bytes=fit.lds_bytes,
            lds_bytes_asked=descriptor.lds_bytes + launch.dynamic_lds_bytes,
            scratch_bytes=packet.scratch_bytes_per_wave(descriptor),
            threads=threads,
            slots=min(groups, self.resident_groups + 2 * batch),
            batch_groups=batch,
            taken_work=layout.IDLE_WORK * min(round(device.model["taken_branch_cycles"] / 4), 64),
            clock_mhz=chip.clock_mhz,
            compute_units=chip.compute_units,
            shader_engines=chip.shader_engines,
            counts=self.counts.ctypes.data,
            reads=self.reads.ctypes.data,
        )
        self.scratch_bytes = self.dispatch.scratch_bytes * self.dispatch.slots * fit.waves_per_group
        self.setup = model_layout.Setup(
            *(device.model[name] for name in model_layout.PARAMETERS),
            memory_gb_per_s=chip.memory_gb_per_s,
            l1_bytes=chip.l1_bytes,
            l2_bytes=chip.l2_bytes,
            groups_per_cu=fit.groups_per_cu,
        )
        self.queue = 0
        self._head = b""

    def place(self, memory: AddressSpace, index: int, launch: Launch, queue: int, scratch: int) -> None:
        """Write the packet and the arguments, and tell the dispatch about memory."""
        dispatch = self.dispatch
        if queue != self.queue:
            self.queue, self._head = queue, packet.describe(dispatch, self.kernel, launch, queue)
            self.setup.peer_links = sum(peer_links(index, peer) << 4 * peer for peer in range(NODE_GCDS))
            dispatch.arena_base, dispatch.arena_size, dispatch.table = (
                memory.base,
                memory.size,
                memory.table.ctypes.data,
            )
            dispatch.xnack, dispatch.device = memory.xnack, index
        dispatch.scratch_base = scratch
        if not dispatch.affine_entry:
            dispatch.affine_entry = self.program.affine_entry(self.waves, dispatch.row_width)
        ctypes.memmove(queue, self._head + launch.kernarg, len(self._head) + len(launch.kernarg))
        dispatch.may_migrate = memory.claim_managed(index)
        if memory.registered or dispatch.registered_count:
            regions = [layout.Region(region.address, region.end) for region in memory.registered]
            self._regions = (layout.Region * len(regions))(*regions)
            dispatch.registered, dispatch.registered_count = ctypes.addressof(self._regions), len(regions)

    def block_counts(self) -> Any:
        """What all threads have counted so far, by block."""
        return self.counts.view(np.uint64).sum(axis=0).view(BLOCK_COUNTS)[: len(self.program.blocks)]

    def new_tallies(self) -> tuple[Any, Any]:
        return np.zeros(self.device.chip.compute_units, CU_COUNTS), np.zeros(L2_CHANNELS, CHANNEL_COUNTS)
