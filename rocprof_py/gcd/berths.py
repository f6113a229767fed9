"""What a run holds while it is under way, kept for the next one."""

from __future__ import annotations

from rocprof_py.gcd import packet
from rocprof_py.gcd.bindings import Simulator
from rocprof_py.gcd.memory import AddressSpace, Allocation, Area, MemoryKind

_KEPT = 4


class Berth:
    """A simulator, and device memory for a dispatch's packet, arguments and scratch."""

    def __init__(self, memory: AddressSpace, device: int, number: int) -> None:
        self._memory, self._device, self.number = memory, device, number
        self._allocations: dict[str, Allocation] = {}
        self.simulator = Simulator()
        if number == 1:
            self._allocations["queue"] = memory.allocate(packet.queue_bytes(0), MemoryKind.DEVICE, device)

    def reserve(self, queue_bytes: int, scratch_bytes: int) -> tuple[int, int]:
        """The addresses of the queue and of the scratch memory."""
        queue = self._at_least("queue", queue_bytes)
        return queue, self._at_least("scratch", scratch_bytes) if scratch_bytes else 0

    def free(self) -> None:
        for allocation in self._allocations.values():
            self._memory.free(allocation.address)

    def _at_least(self, purpose: str, size: int) -> int:
        held = self._allocations.get(purpose)
        if held is None or held.size < size:
            if held:
                self._memory.free(self._allocations.pop(purpose).address)
            held = self._allocations[purpose] = self._memory.allocate(
                size, device=self._device, area=Area.EXECUTION
            )
        return held.address


class Berths:
    """A run gets the first that is free, so that a loop's launches keep their addresses and figures."""

    def __init__(self, memory: AddressSpace, device: int) -> None:
        self._memory, self._device = memory, device
        self._free: list[Berth] = []
        self._made = 0
        self.first: Simulator | None = None

    def open(self) -> None:
        """Make the first."""
        if not self._made:
            self.give_back(self.take())

    def take(self) -> Berth:
        if self._free:
            return self._free.pop()
        self._made += 1
        berth = Berth(self._memory, self._device, self._made)
        self.first = self.first or berth.simulator
        return berth

    def take_first(self) -> Berth | None:
        """The one that was made first, if it is free."""
        return self._free.pop() if self._free and self._free[-1].number == 1 else None

    def give_back(self, berth: Berth) -> None:
        self._free.append(berth)
        if len(self._free) > 1:
            self._free.sort(key=lambda free: -free.number)
            if len(self._free) > _KEPT:
                self._free.pop(0).free()
