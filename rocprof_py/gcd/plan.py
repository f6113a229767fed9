"""Everything about a launch that does not depend on its arguments, worked out once."""

from __future__ import annotations

import ctypes
import functools
import math
import random
from typing import Any

import numpy as np

from rocprof_py.errors import GpuFault
from rocprof_py.gcd import packet
from rocprof_py.gcd.debugging.layout import CALL_ROWS
from rocprof_py.gcd.engine import layout, tier2, tier3
from rocprof_py.gcd.engine.program import Program
from rocprof_py.gcd.interface import Launch, Limits, Options
from rocprof_py.gcd.memory import AddressSpace
from rocprof_py.gcd.model import layout as model_layout
from rocprof_py.gcd.module import Kernel
from rocprof_py.targets import Device, occupancy

_BATCH_WAVES = 256
_LEADS_IN_RESIDENT = 4
_MOST_ITEMS = (1 << 32) - 1
_MOST_PLACEMENTS = 8
_LEAST_SAMPLED_FILLS = 16
_LEAST_LOCKSTEP_WAVES = 64


def describe_device(device: Device, index: int) -> model_layout.Setup:
    """The model's parameters for the GCD `index` of a node."""
    chip, architecture = device.chip, device.architecture
    set_bytes = architecture.l2_line_bytes * model_layout.L2_WAYS
    setup = model_layout.Setup(
        *(device.model[name] for name in model_layout.PARAMETERS),
        memory_gb_per_s=chip.memory_gb_per_s,
        compute_units=chip.compute_units,
        dies=chip.dies,
        shader_engines=chip.shader_engines,
        l1_bytes=chip.l1_bytes,
        l1_line_bytes=architecture.l1_line_bytes,
        l2_line_bytes=architecture.l2_line_bytes,
        l2_is_even=architecture.l2_is_even,
        memory_keeps_coherence=architecture.memory_keeps_coherence,
        infinity_cache_lines=chip.infinity_cache_bytes // model_layout.LINE_BYTES,
        cus_per_scalar_cache=architecture.cus_per_scalar_cache,
        l2_channels=architecture.l2_channels,
        l2_sets_per_channel=max(chip.l2_bytes // (set_bytes * architecture.l2_channels), 1),
        node_gcds=min(device.node_gcds, model_layout.MOST_GCDS),
    )
    setup.peer_links[: setup.node_gcds] = [device.peer_links(index, peer) for peer in range(setup.node_gcds)]
    return setup


class Plan:
    """The native descriptions of a launch. Runs copy them, so any number can share a plan."""

    def __init__(
        self,
        device: Device,
        index: int,
        memory: AddressSpace,
        kernel: Kernel,
        program: Program,
        launch: Launch,
        limits: Limits,
        options: Options,
        probed: bool = False,
    ) -> None:
        self.device, self.memory, self.options = device, memory, options
        self.kernel, self.program, self._launch, self._limits = kernel, program, launch, limits
        self.probed = probed
        chip, descriptor, tables = device.chip, kernel.info.descriptor, program.tables
        size = math.prod(launch.workgroup)
        if not 0 < size <= device.architecture.max_workgroup_size or not all(
            0 < items <= _MOST_ITEMS for items in launch.grid
        ):
            raise GpuFault(
                f"{kernel.info.name} cannot run as {launch.grid} work-items in groups of {launch.workgroup}"
            )
        if descriptor.unsimulated:
            raise GpuFault(f"{kernel.info.name} asks for {descriptor.unsimulated}, which the simulator lacks")
        self.dispatch_id_sgpr = descriptor.dispatch_id_sgpr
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
        self.resident_share = groups / self.resident_groups if groups <= self.resident_groups else 0.0
        self.waves = groups * fit.waves_per_group
        # Waves that talk to each other run in the model's order, unless the launch is reused.
        self.ordered = tables.ordered
        batch = 1 if self.ordered else max(_BATCH_WAVES // fit.waves_per_group, 1)
        # So many workgroups can wait for a die that is behind, before they hold up the other dies.
        lead = 0 if chip.dies == 1 else -(-self.resident_groups // _LEADS_IN_RESIDENT)
        self.taken_work = layout.IDLE_WORK * min(round(device.model["taken_branch_cycles"] / 4), 64)
        threads = 1 if options.hotspots or probed else options.threads
        rows = tables.rows + CALL_ROWS * program.is_gated
        self._partings = ctypes.c_uint64()
        self._dispatch = layout.Dispatch(
            steps=program.steps.ctypes.data,
            blocks=program.blocks.ctypes.data,
            step_count=len(program.steps),
            block_count=len(program.blocks),
            entry=tables.entry,
            rows=rows,
            wave_bytes=layout.wave_bytes(rows),
            cleared_rows=program.cleared_rows.ctypes.data,
            code_base=kernel.module.base,
            row_width=tier2.row_width(launch.workgroup),
            partings=ctypes.addressof(self._partings),
            ordered=self.ordered,
            waves_per_group=fit.waves_per_group,
            lds_bytes=fit.lds_bytes,
            lds_bytes_asked=lds_bytes,
            scratch_bytes=packet.scratch_bytes_per_wave(descriptor, limits),
            arena_base=memory.base,
            arena_size=memory.size,
            table=memory.table.ctypes.data,
            xnack=memory.xnack,
            outside_entry=memory.outside_entry(index),
            device=index,
            threads=threads if tables.takes_threads else 1,
            slots=min(groups, self.resident_groups + lead + 2 * batch),
            batch_groups=batch,
            taken_work=self.taken_work,
            clock_mhz=chip.clock_mhz,
            real_time_mhz=device.architecture.real_time_mhz,
            l1_line_bits=device.architecture.l1_line_bytes.bit_length() - 1,
        )
        is_plain = not (probed or self.ordered or self._dispatch.scratch_bytes)
        is_worth_asking = self.waves >= _LEAST_LOCKSTEP_WAVES or options.tier == "3"
        self._formation = tier3.formation(launch.workgroup) if is_plain and is_worth_asking else None
        if options.shuffle is not None:
            self._shuffle(options.shuffle, groups)
        self.setup = describe_device(device, index)
        self.setup.groups_per_cu, self.setup.lead_groups, self.setup.threads = (
            fit.groups_per_cu,
            lead,
            threads,
        )

        large = not tables.ordered and groups >= _LEAST_SAMPLED_FILLS * self.resident_groups
        self.may_sample = large and options.extrapolate and not options.hotspots
        # Between samples each thread has a slot of its own. Addresses must not depend on the options.
        slots = self._dispatch.slots + layout.MOST_THREADS * large
        self.scratch_bytes = self._dispatch.scratch_bytes * slots * fit.waves_per_group
        self.queue_bytes = packet.queue_bytes(len(launch.kernarg))
        self._placed: dict[tuple[int, int], tuple[layout.Dispatch, bytes]] = {}

    def _shuffle(self, seed: int, groups: int) -> None:
        """Workgroups that may wait for earlier ones change places only with fellow residents."""
        window = min(groups, max(self.resident_groups // 2, 1) if self.ordered else _MOST_ITEMS)
        numbers = random.Random(f"{seed} {self.kernel.info.name}")
        steps = iter(lambda: numbers.randrange(1, 1 << 31), None)
        dispatch = self._dispatch
        dispatch.shuffle_step = next(
            step for step in steps if math.gcd(step, window * (groups % window or 1)) == 1
        )
        dispatch.shuffle_window, dispatch.shuffle_start = window, numbers.randrange(1 << 31)

    @functools.cached_property
    def scratch_steps(self) -> Any:
        """By step: whether it accesses private memory, for which older architectures use buffers."""
        in_buffers = self.scratch_bytes and not self.device.architecture.architected_scratch
        return np.isin(
            self.program.tables.routines, ["scratch_access", *["buffer_access"] * bool(in_buffers)]
        )

    def placed(self, addresses: tuple[int, int]) -> layout.Dispatch:
        """The description for one more launch, with its queue and its scratch memory at these addresses."""
        if addresses not in self._placed:
            if len(self._placed) == _MOST_PLACEMENTS:
                del self._placed[next(iter(self._placed))]
            dispatch = layout.Dispatch.from_buffer_copy(self._dispatch)
            queue, dispatch.scratch_base = addresses
            image = packet.describe(dispatch, self.kernel, self._launch, self._limits, queue)
            dispatch.queue_image = ctypes.cast(ctypes.c_char_p(image), ctypes.c_void_p)
            self._placed[addresses] = dispatch, image
        dispatch = self._placed[addresses][0]
        self.offer_tier2(dispatch)
        return dispatch

    def offer_tier2(self, dispatch: layout.Dispatch) -> None:
        """To the workgroups that have yet to start."""
        if not (dispatch.affine_entry or self.probed):
            dispatch.affine_entry = self.program.affine_entry(dispatch.row_width)

    def offer_tier3(self, dispatch: layout.Dispatch, counts: Any) -> None:
        """To a launch that is not modelled. `counts` are its `BlockCounts`, if it repeats another."""
        shape, program = self._formation, self.program
        if not shape or dispatch.lockstep_entry:
            return
        if program.has_repaid_tier3(shape, None if counts is None else counts["entries"].astype(np.int64)):
            dispatch.lockstep_entry, dispatch.lockstep_width = program.lockstep_entry(shape), shape.width
            self._formation = shape if dispatch.lockstep_entry else None
