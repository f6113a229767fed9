"""The pools that stream-ordered allocations come from."""

from __future__ import annotations

from dataclasses import dataclass, field

from rocprof_py.runtime.hsa.agents import Signals
from rocprof_py.runtime.status import HipError


@dataclass(eq=False)
class Pool:
    """A pool's account. What it holds idle is only counted, so that a use after free is still a fault."""

    handle: int
    ordinal: int
    """Of its device."""
    most_bytes: int = 0
    """0 for no limit."""
    used_bytes: int = 0
    reserved_bytes: int = 0
    """In use, and idle."""
    most_used_bytes: int = 0
    most_reserved_bytes: int = 0
    release_threshold_bytes: int = 0
    """What it may keep reserved when the host has waited for the device."""
    follows_events: int = 1
    is_opportunistic: int = 1
    adds_dependencies: int = 1
    """The three ways in which HIP may reuse a block that another stream has freed."""
    peers: dict[int, int] = field(default_factory=dict)
    """The `hipMemAccessFlags` of other devices."""
    leaving_bytes: int = 0
    last_users: Signals = ()
    """What streams have freed since the host last waited, and the work that came before."""

    def require_room(self, size: int) -> None:
        if self.most_bytes and self.used_bytes + size > self.most_bytes:
            room = self.most_bytes - self.used_bytes
            raise HipError("hipErrorOutOfMemory", f"{size:,} bytes were asked for, and the pool has {room:,}")

    def take(self, size: int) -> None:
        self.used_bytes += size
        self.reserved_bytes = max(self.reserved_bytes, self.used_bytes)
        self.most_used_bytes = max(self.most_used_bytes, self.used_bytes)
        self.most_reserved_bytes = max(self.most_reserved_bytes, self.reserved_bytes)

    def trim(self, kept_bytes: int) -> None:
        self.reserved_bytes = max(self.used_bytes, min(self.reserved_bytes, kept_bytes))
