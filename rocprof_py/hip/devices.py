"""Choosing and describing devices, in Numba's terms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rocprof_py.errors import RocprofError
from rocprof_py.hip.allocations import Deallocations, free_released
from rocprof_py.runtime import api as runtime


class MemoryInfo(NamedTuple):
    free: int
    total: int


# Numba's attributes that are not HIP's properties in capitals and with underscores.
_PROPERTY_OF = {
    **{f"MAX_BLOCK_DIM_{axis}": "maxThreadsDim" for axis in "XYZ"},
    **{f"MAX_GRID_DIM_{axis}": "maxGridSize" for axis in "XYZ"},
    "MAX_SHARED_MEMORY_PER_BLOCK": "sharedMemPerBlock",
    "MAX_REGISTERS_PER_BLOCK": "regsPerBlock",
    "GLOBAL_MEMORY_BUS_WIDTH": "memoryBusWidth",
    "TOTAL_CONSTANT_MEMORY": "totalConstMem",
    "COMPUTE_CAPABILITY_MAJOR": "major",
    "COMPUTE_CAPABILITY_MINOR": "minor",
}
_ALWAYS_ZERO = ("PCI_DEVICE_ID", "PCI_DOMAIN_ID", "COMPUTE_MODE", "KERNEL_EXEC_TIMEOUT")


class _ArchitectureName:
    """An attribute of the class too, since a process's devices are all alike."""

    def __get__(self, device: object, owner: type) -> str:
        return runtime.device_model().architecture.name


@dataclass
class Device:
    """A simulated GCD. In a `with` block it is the current device.

    Attributes such as `WARP_SIZE` and `MULTIPROCESSOR_COUNT` have the names that Numba gives them.
    """

    id: int
    _outer: list[int] = field(default_factory=list, repr=False, compare=False)
    arch = _ArchitectureName()
    supports_float16 = True

    def _properties(self) -> dict[str, Any]:
        # The C API's tables take a while to load, and few programs ask.
        with runtime.paused():
            from rocprof_py.runtime.abi.device_calls import properties

            return {name.lower(): value for name, value in properties(self.id).items()}

    @property
    def name(self) -> bytes:
        return bytes(self._properties()["name"])

    @property
    def uuid(self) -> str:
        return f"GPU-{self._properties()['uuid'][0].decode()}"

    @property
    def compute_capability(self) -> tuple[int, int]:
        return self.COMPUTE_CAPABILITY_MAJOR, self.COMPUTE_CAPABILITY_MINOR

    def __getattr__(self, name: str) -> int:
        key = _PROPERTY_OF.get(name, name.replace("_", "")).lower()
        value = self._properties().get(key, 0 if name in _ALWAYS_ZERO else None) if name.isupper() else None
        if value is None:
            raise AttributeError(f"a device has no attribute {name!r}")
        return int(value[0] if isinstance(value, tuple) else value)

    def __enter__(self) -> Device:
        self._outer.append(runtime.get_device())
        runtime.set_device(self.id)
        return self

    def __exit__(self, *error: object) -> None:
        runtime.set_device(self._outer.pop())

    def reset(self) -> None:
        """Wait for the device, and free the memory of the arrays that are gone."""
        with self:
            runtime.device_synchronize()
            free_released()


@dataclass(frozen=True)
class Context:
    """Numba's handle on a device. HIP needs none, so it only forwards."""

    device: Device

    def get_memory_info(self) -> MemoryInfo:
        """The free and total bytes of the device."""
        with self.device:
            free_released()
            return MemoryInfo(*runtime.mem_get_info())

    @property
    def deallocations(self) -> Deallocations:
        """`deallocations.clear()` frees the memory of the arrays that are gone."""
        return Deallocations()

    @property
    def memory_manager(self) -> Context:
        return self

    def can_access_peer(self, peer_device: int) -> bool:
        """Whether kernels here can reach the memory of the device with this number."""
        with runtime.paused():
            from rocprof_py.runtime.abi.device_calls import _can_access

            return _can_access(self.device.id, peer_device)

    def synchronize(self) -> None:
        with self.device:
            runtime.device_synchronize()

    def reset(self) -> None:
        self.device.reset()


class DeviceList:
    """The visible devices, as a sequence."""

    def __len__(self) -> int:
        return runtime.device_count()

    def __iter__(self) -> Iterator[Device]:
        return map(Device, range(len(self)))

    def __getitem__(self, index: int) -> Device:
        return list(self)[index]

    def __repr__(self) -> str:
        return ", ".join(f"<Managed Device {device.id}>" for device in self)

    @property
    def current(self) -> Device:
        return get_current_device()

    @property
    def lst(self) -> list[Device]:
        return list(self)


gpus = DeviceList()


def list_devices() -> DeviceList:
    return gpus


def get_current_device() -> Device:
    return Device(runtime.get_device())


def select_device(device_id: int) -> Device:
    """Make a device the current one of this thread."""
    runtime.set_device(device_id)
    return Device(device_id)


def current_context(devnum: int | None = None) -> Context:
    return Context(get_current_device() if devnum is None else select_device(devnum))


def close() -> None:
    """Finish with the current device."""
    get_current_device().reset()


def is_available() -> bool:
    """Whether kernels can run here."""
    try:
        return runtime.device_count() > 0
    except RocprofError:
        return False


def detect() -> bool:
    """Print the visible devices, and say whether there are any."""
    print(f"Found {len(gpus)} HIP devices")
    for device in gpus:
        print(f"id {device.id}    {device.name.decode()} ({device.arch}, simulated)    [SUPPORTED]")
    return len(gpus) > 0
