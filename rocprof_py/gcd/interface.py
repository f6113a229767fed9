"""What the runtime hands to a GCD, and what it gets back."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rocprof_py.targets import Regime

Shape = tuple[int, int, int]


class Launch(NamedTuple):
    """One dispatch packet."""

    grid: Shape
    """Work-items, not workgroups, in each dimension."""
    workgroup: Shape
    kernarg: bytes
    """The whole argument segment, hidden arguments included."""
    dynamic_lds_bytes: int = 0
    packet_id: int = 0
    """Its index in its queue, which a kernel can read as its dispatch id."""


class Limits(NamedTuple):
    """What a program may set for its kernels."""

    stack_bytes: int = 16384
    """For each lane of a kernel with a dynamic stack, beyond what its descriptor states."""


class Pause(enum.Enum):
    """Why a run came back before its end. All its waves stand still until it is advanced again."""

    SLICE = enum.auto()
    """Real time has passed. Nothing that is simulated depends on when this comes."""
    MESSAGE = enum.auto()
    """A wave sent an interrupt with `s_sendmsg`, as a hostcall does."""
    POLLING = enum.auto()
    """Waves have polled some thousands of times, while none ended or changed any but its private memory."""
    TURN = enum.auto()
    """A kernel that polls, and gets on meanwhile, has had about a millisecond of modelled time."""
    STUCK = enum.auto()
    """As POLLING, and every wave is at a barrier or goes in a circle, so only a change of memory can help.

    This speaks of memory as it has stood since the run's last POLLING or STUCK, or its start. If anything
    has been written meanwhile, advance once more to be sure.
    """


@dataclass(frozen=True, slots=True)
class Options:
    """How a GCD simulates. Only `extrapolate`, `model` and `shuffle` can change a figure."""

    threads: int = 0
    """Host threads; zero for as many as the process may use."""
    tier: str = "auto"
    """`0`, `1` or `2` runs all that it can in that tier of the JIT."""
    model: bool = True
    """Without it kernels only execute, which is for benchmarks: there are no times and no cache counters."""
    reuse: bool = True
    """Skip the model for a launch that provably repeats an earlier one."""
    extrapolate: bool = True
    """Model only samples of a huge grid, and with `reuse` of a long row of like launches."""
    timeout_s: float | None = None
    """Stop a dispatch after this much real time."""
    hotspots: bool = False
    shuffle: int | None = None
    """A seed for the order of workgroups."""
    breakpoint: str | None = None
    """`FILE:LINE` or a kernel's name: a dispatch that gets there raises `WaveHalt`."""


@dataclass(frozen=True, slots=True)
class SourceLine:
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True, slots=True)
class InstructionCost:
    """What one instruction did in a dispatch, over all waves.

    The columns add up to the dispatch's counters.
    """

    pc: int
    text: str
    source: SourceLine | None
    """For inlined code of our own headers, the user's line that called it."""
    unit: str
    executions: int
    """SQ_INSTS"""
    active_lanes: int
    issue_cycles: float
    """Wave time spent issuing it, or waiting for its unit."""
    wait_cycles: float
    """Wave time spent waiting for its result, or at it if it is a barrier."""
    requested_bytes: int
    """What its active lanes asked of global memory."""
    l1_lookups: int
    """TCP_TOTAL_CACHE_ACCESSES"""
    l2_requests: int
    """TCP_TCC_*_REQ, of 64 bytes each"""
    l2_hits: int
    l2_misses: int
    fabric_read_bytes: int
    fabric_write_bytes: int
    lds_cycles: int
    """SQ_LDS_IDX_ACTIVE"""
    lds_conflict_cycles: int
    """SQ_LDS_BANK_CONFLICT"""
    lane_stride_bytes: int | None = None
    """For a global access: the distance between the addresses of neighbouring lanes, if most waves agree on
    one."""


class WhatIf(NamedTuple):
    """A dispatch, modelled again without one cost."""

    removed: str
    amount: float
    """What `gcd/what_ifs/removals.py` gives for that cost, or zero."""
    time_share: float
    """Of the time that it takes as it is."""


@dataclass(frozen=True, slots=True)
class DispatchResult:
    """The time and the raw counters of one dispatch, modelled alone."""

    duration_ns: int
    """Includes `migration_ns`."""
    counters: Mapping[str, tuple[int, ...]]
    """Basic counters by AMD's names, a value per instance. Those that are not modelled are absent.

    `SQ_ACCUM_PREV_HIRES:<level counter>` holds the integral of that level counter over time.
    """
    demands: Mapping[str, float]
    """The share, up to 1, of each shared resource's capacity that it uses on average over `duration_ns`.

    The keys are `slots` (room for workgroups), `valu`, `matrix`, `scalar`, `lds`, `address`, `dispatcher`,
    `l2`, `fabric`, `hbm`, `from_host`, `to_host`, `from_peer:N` and `to_peer:N`, and `power` if the cap has
    slowed it. One that it does not use is absent.
    """
    resident_share: float
    """The part of the GCD that it holds throughout if its whole grid is resident at once, and otherwise 0."""
    power: float = 0.0
    """What it draws at the peak clock, in multiples of the device's cap."""
    migrated_bytes: int = 0
    """Managed memory that the dispatch pulled to the device by touching it."""
    migration_ns: int = 0
    extrapolated: bool = False
    """Whether the model saw only a part of the grid, or a like launch. The kernel always runs in full."""
    regime: Regime | None = None
    """What its expected error follows from. None if it was not modelled."""
    awaited_address: int = 0
    """What it last polled in a loop that only waits, if it has one."""
    costs: tuple[InstructionCost, ...] = ()
    """With `Options.hotspots`: every instruction that ran."""

    def demands_with_delay(self, delay_ns: int) -> dict[str, float]:
        """If it did the same work in so much more time, holding its slots."""
        pace = self.duration_ns / (self.duration_ns + delay_ns)
        return {name: share if name == "slots" else share * pace for name, share in self.demands.items()}
