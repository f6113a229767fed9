"""Device files: the parameters of a simulated GPU, from `counters/devices/` or a user's own TOML."""

from __future__ import annotations

import difflib
import math
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from rocprof_py import resources
from rocprof_py.errors import RocprofError
from rocprof_py.targets.architectures import find_architecture
from rocprof_py.targets.products import Chip, Hardware, products

FORMAT_VERSION = 1
DEFAULT_DEVICE = "mi250x"
REAL = "real"
"""In place of a device: the GPU of this machine."""
DEVICE_VARIABLE = "ROCPROF_PY_DEVICE"
PARTITIONS = ("spx", "cpx")
"""The whole package as one device, or each die as one."""

_WHOLE = PARTITIONS[0]
_NODE_GCDS = 8
_MOST_LINKS = 255
_DIVIDED = (
    "compute_units",
    "dies",
    "shader_engines",
    "memory_bytes",
    "memory_bus_bits",
    "infinity_cache_bytes",
)
"""What the partitions of a package share out equally."""

_DIRECTORY = resources.COUNTERS / "devices"

MOST_DIES, MOST_SHADER_ENGINES = 16, 64
# Values that the model's structure bounds. Every other number only has to be positive, or zero if it is a
# delay.
_LIMITS = {
    "chip.compute_units": (1, 1024),
    "chip.dies": (1, MOST_DIES),
    "chip.shader_engines": (1, MOST_SHADER_ENGINES),
    "chip.clock_mhz": (10, 100_000),
    "chip.waves_per_simd": (4, 16),
    "chip.vgprs_per_simd": (128, 4096),
    "chip.sgprs_per_simd": (448, 4096),
    "chip.lds_bytes": (1024, 1 << 20),
    "chip.l1_bytes": (4096, 1 << 22),
    "chip.l2_bytes": (1 << 16, 1 << 30),
    "chip.infinity_cache_bytes": (0, 1 << 32),
    "chip.cpu_cores": (0, 1024),
    "chip.revision": (0, 255),
}
_RETIRED = {
    "unmerged_read_share": "reads now split where the L1 stalls",
    "hbm_jitter_cycles": "the spread now comes from hbm_bank_cycles",
    "hbm_turn_cycles": "hbm_turnaround_cycles now applies to each batch of writes",
}
"""Keys of `[model]` that earlier releases read. A file may still have them."""
_NEVER_ZERO = ("queue.timestamp_step_ns", "model.hbm_efficiency_share")
_MAY_BE_ZERO = ("_ns", "_cycles", "_share", "_ms", "_power")


@dataclass(frozen=True, slots=True)
class Queue:
    """The delays around a dispatch."""

    timestamp_step_ns: int
    dispatch_latency_ns: int
    completion_latency_ns: int


@dataclass(frozen=True, slots=True)
class Copy:
    """The costs of moving memory. A rate in GB/s is also bytes per nanosecond."""

    latency_ns: int
    pinned_gb_per_s: float
    pageable_gb_per_s: float
    peer_gb_per_s: float
    peer_link_gb_per_s: float
    migration_gb_per_s: float
    migration_fault_ns: int
    network_latency_ns: int
    network_gb_per_s: float


@dataclass(frozen=True)
class Device(Hardware):
    """A device file, with its base filled in. The files in `counters/` explain every value."""

    key: str
    """A built-in name or an absolute path, and any partition mode: what `load_device` takes to give it."""
    queue: Queue
    copy: Copy
    api_ns: Mapping[str, int]
    hsa_ns: Mapping[str, int]
    model: Mapping[str, float]
    partition: str = _WHOLE
    partitions: int = 1
    """How many such devices its package is split into. `chip` is the share of one."""

    @property
    def notes(self) -> list[str]:
        """What its file asks for in vain."""
        retired = (name for name in _RETIRED if name in self.model)
        return [f"{self.key}: model.{name} has no effect, and can go: {_RETIRED[name]}" for name in retired]

    @property
    def node_gcds(self) -> int:
        """The devices of a full node."""
        return _NODE_GCDS * self.partitions

    def peer_links(self, one: int, other: int) -> int:
        """The Infinity Fabric links on the way between two devices.

        Partitions of one package need none, so they get as many as carry what their memory can.
        """
        if self.partitions > 1 and one // self.partitions == other // self.partitions:
            return min(math.ceil(self.chip.memory_gb_per_s / self.model["peer_link_gb_per_s"]), _MOST_LINKS)
        if not self.architecture.paired_in_nodes:
            return 1
        if one // 2 == other // 2:
            return 4
        return 2 if {one % _NODE_GCDS, other % _NODE_GCDS} in ({0, 6}, {2, 4}) else 1


def built_in_devices() -> list[str]:
    """The names that `--device` takes in place of a file."""
    return sorted(path.stem for path in _DIRECTORY.glob("*.toml"))


def usual_devices() -> dict[str, str]:
    """The first built-in device of each architecture that can be simulated, by its name, oldest first."""
    found: dict[str, str] = {}
    simulated = built_in_devices()
    for key, product in products().items():
        if key in simulated:
            found.setdefault(product.architecture.name, key)
    return found


def device_for(images: Iterable[Iterable[str]]) -> str | None:
    """The built-in device that can run all of a program's GPU code, given the targets of each image.

    That is the default if it can, and otherwise the latest. Images for no simulated GPU have no say.
    """
    usual = usual_devices()
    named = ({known.name for known in map(find_architecture, each) if known} & set(usual) for each in images)
    voices = list(filter(None, named))
    fitting = [key for name, key in usual.items() if voices and all(name in voice for voice in voices)]
    return DEFAULT_DEVICE if DEFAULT_DEVICE in fitting else fitting[-1] if fitting else None


def split_partition(name: str) -> tuple[str, str | None]:
    """A device's name or path, and the partition mode after its colon."""
    place, colon, mode = name.rpartition(":")
    is_mode = colon and (
        mode.lower() in PARTITIONS or place.lower() in built_in_devices() or os.path.isfile(place)
    )
    return (place, mode.lower()) if is_mode and not os.path.isfile(name) else (name, None)


def chosen_device() -> Device:
    """The device that the environment names, or else the default."""
    return load_device(os.environ.get(DEVICE_VARIABLE))


def load_device(name: str | os.PathLike[str] | None = None, partition: str | None = None) -> Device:
    """A built-in device by name, or a device file by path, or the default.

    The partition mode is `partition`, or else what follows the name after a colon, or else the file's.
    """
    key, suffix = split_partition(os.fspath(name or DEFAULT_DEVICE))
    if key.lower() == REAL:
        remedy = "Only `rocprof-py --device real PROGRAM` uses a real GPU. `rocprofv3 -L` lists its counters."
        raise RocprofError("this needs a simulated device", remedy=remedy)
    key = key.lower() if key.lower() in built_in_devices() else os.path.abspath(key)
    product, tables, own_mode = _tables(key)
    architecture, chip = product.architecture, Chip(**tables["chip"])
    if chip.compute_units > chip.shader_engines * architecture.cu_positions:
        raise RocprofError(
            f"{chip.shader_engines} shader engines cannot hold {chip.compute_units} compute units",
            path=key,
            remedy=f"Each holds {architecture.cu_positions} at most: raise chip.shader_engines.",
        )
    if chip.compute_units % chip.dies or chip.shader_engines % chip.dies:
        raise RocprofError(
            f"{chip.dies} dies cannot share {chip.compute_units} compute units in {chip.shader_engines} "
            "shader engines equally",
            path=key,
            remedy="Make chip.compute_units and chip.shader_engines multiples of chip.dies.",
        )
    queue, copy = Queue(**tables["queue"]), Copy(**tables["copy"])
    whole = Device(architecture, chip, key, queue, copy, tables["api_ns"], tables["hsa_ns"], tables["model"])
    device = _partitioned(whole, str(partition or suffix or own_mode))
    return device if device.partition == own_mode else replace(device, key=f"{key}:{device.partition}")


def _partitioned(device: Device, mode: str) -> Device:
    path = device.key if os.path.isabs(device.key) else None
    if mode not in PARTITIONS:
        remedy = f"Use one of: {', '.join(PARTITIONS)}."
        raise RocprofError(f"unknown partition mode {mode!r}", path=path, remedy=remedy)
    if mode == _WHOLE:
        return device
    chip = device.chip
    if not device.architecture.partitioned:
        able = [key for key in built_in_devices() if products()[key].architecture.partitioned]
        remedy = f"Leave out {mode}, or choose one of: {', '.join(able)}."
        raise RocprofError(f"an {chip.name} cannot be partitioned", path=path, remedy=remedy)
    shares: dict[str, Any] = {name: getattr(chip, name) // chip.dies for name in _DIVIDED}
    if not (shares["memory_bytes"] and shares["memory_bus_bits"]):
        remedy = "Raise chip.memory_bytes and chip.memory_bus_bits."
        raise RocprofError(f"there is too little memory for {chip.dies} partitions", path=path, remedy=remedy)
    return replace(device, chip=replace(chip, **shares), partition=mode, partitions=chip.dies)


def _tables(key: str) -> tuple[Hardware, dict[str, dict[str, Any]], str]:
    """The product behind a device, its sections and its partition mode.

    A built-in device is the product of its name.
    """
    path = Path(key) if os.path.isabs(key) else _DIRECTORY / f"{key}.toml"
    document = _parse(path)
    if document.pop("version", None) != FORMAT_VERSION:
        raise RocprofError(
            f"this release reads device files of version {FORMAT_VERSION}",
            path=path,
            remedy=f"Put `version = {FORMAT_VERSION}` at its top. For a newer file, upgrade rocprof-py.",
        )
    if key == DEFAULT_DEVICE:
        return products()[key], document | {"chip": asdict(products()[key].chip)}, _WHOLE
    base, suffix = split_partition(str(document.pop("base", DEFAULT_DEVICE)))
    mode = str(document.pop("partition", suffix or _WHOLE)).lower()
    if base not in built_in_devices():
        raise _unknown("base", base, built_in_devices(), path)
    product, tables, _ = _tables(base)
    if key in products():
        product, tables["chip"] = products()[key], asdict(products()[key].chip)
    for section, values in document.items():
        if section not in tables or not isinstance(values, dict):
            raise _unknown("section", section, tables, path)
        for name, value in values.items():
            like = tables[section].get(name, tables[section].get("default"))
            if section == "model" and name in _RETIRED:
                like = 0.0
            elif like is None:
                raise _unknown(f"[{section}] parameter", name, tables[section], path)
            tables[section][name] = _checked(f"{section}.{name}", value, like, path)
    return product, tables, mode


def _parse(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        remedy = f"Give a TOML device file or one of: {', '.join(built_in_devices())}."
        raise RocprofError(f"cannot read the device: {error.strerror}", path=path, remedy=remedy) from error
    except (ValueError, RecursionError) as error:
        remedy = f"Compare it with {_DIRECTORY / DEFAULT_DEVICE}.toml."
        raise RocprofError(f"not valid TOML: {error}", path=path, remedy=remedy) from error


def _checked(name: str, value: object, like: object, path: Path) -> object:
    """A user's value, if it is of the same kind as the one it replaces, and in range."""
    if isinstance(like, str):
        valid, wanted = isinstance(value, str), "text in quotes"
    else:
        may_be_zero = name.endswith(_MAY_BE_ZERO) and name not in _NEVER_ZERO
        least = (
            0
            if may_be_zero or name.startswith(("api_ns.", "hsa_ns."))
            else 1
            if isinstance(like, int)
            else 0.01
        )
        most = 1 if name.endswith("_share") else 1 << 40 if not name.startswith("model.") else 1 << 22
        least, most = _LIMITS.get(name, (least, most))
        number = (
            float(value) if type(value) in (int, type(like)) and isinstance(value, int | float) else math.nan
        )
        valid = least <= number <= most
        wanted = f"a {'whole ' if isinstance(like, int) else ''}number from {least} to {most}"
    if not valid:
        raise RocprofError(f"{name} cannot be {value!r}", path=path, remedy=f"Give {wanted}.")
    return value


def _unknown(what: str, name: str, known: Iterable[str], path: Path) -> RocprofError:
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    remedy = f"Did you mean {nearest[0]}?" if nearest else f"Use one of: {', '.join(names)}."
    return RocprofError(f"unknown {what} {name!r}", path=path, remedy=remedy)
