"""What the runtime hands to a GCD, and what it gets back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

Shape = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class Launch:
    """One dispatch packet."""

    grid: Shape
    """Work-items, not workgroups, in each dimension."""
    workgroup: Shape
    kernarg: bytes
    """The whole argument segment, hidden arguments included."""
    dynamic_lds_bytes: int = 0


@dataclass(frozen=True, slots=True)
class Hooks:
    """How a running dispatch calls back, always on the dispatching thread."""

    on_message: Callable[[], None] | None = None
    """A wave sent an interrupt with `s_sendmsg`, as a hostcall does. All waves stand still meanwhile."""
    on_progress: Callable[[int, int], None] | None = None
    """Called several times a second with the workgroups finished and their total. It may raise."""


@dataclass(frozen=True, slots=True)
class DispatchResult:
    """The time and the raw counters of one dispatch, modelled alone and from cold caches."""

    duration_ns: int
    """Includes `migration_ns`."""
    counters: Mapping[str, tuple[int, ...]]
    """Basic counters by AMD's names, a value per instance. Those that are not modelled are absent.

    `SQ_ACCUM_PREV_HIRES:<level counter>` holds the integral of that level counter over time.
    """
    device_share: float
    """The part of the GCD's wave slots, registers or LDS that the dispatch holds, up to 1."""
    migrated_bytes: int = 0
    """Managed memory that the dispatch pulled to the device by touching it."""
    migration_ns: int = 0
    extrapolated: bool = False
    """Whether the model saw only a part of the grid. The kernel itself always runs in full."""
