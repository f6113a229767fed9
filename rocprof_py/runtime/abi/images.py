"""Finding a device's code object in what a program hands to HIP: an ELF file or an offload bundle."""

from __future__ import annotations

import contextlib
import mmap
import struct
import zlib
from collections.abc import Callable

from rocprof_py.native import bundles
from rocprof_py.runtime.status import HipError
from rocprof_py.targets import DEVICE_VARIABLE, architecture_of_elf, device_for, find_architecture

Read = Callable[[int, int], bytes]
"""Gives the bytes at an offset. A program passes its images by address alone, so their size is unknown."""

_COMPRESSED_HEADERS = {1: "<8xI8x", 2: "<12xI8x", 3: "<16xQ8x"}  # by version; the field is the plain size
_LARGEST = 1 << 31
_CHUNK = 256
_TABLE_BYTES = 1 << 16
_NOBITS = 8
_EM_AMDGPU = 224


def from_bytes(data: bytes | mmap.mmap, start: int = 0) -> Read:
    return lambda offset, size: data[start + offset : start + offset + size]


def code_object(read: Read, architecture: str, xnack: bool = False) -> bytes:
    read, places = _contents(read)
    ours = [target for target in places if find_architecture(target) == find_architecture(architecture)]
    if not ours:
        device = device_for([places])
        other = (
            f"Run it with --device {device} or {DEVICE_VARIABLE}={device}, or rebuild"
            if device
            else "Rebuild"
        )
        raise HipError(
            "hipErrorNoBinaryForGpu",
            f"the program has GPU code for {', '.join(places) or 'no device'}, and none for {architecture}",
            remedy=f"{other} it with --offload-arch={architecture}.",
        )
    other_mode = "xnack-" if xnack else "xnack+"
    return read(*places[min(ours, key=lambda target: (other_mode in target, architecture not in target))])


def targets(read: Read) -> list[str]:
    """The GPUs that an image has code for. A damaged one has none, and is refused when it is loaded."""
    with contextlib.suppress(HipError):
        return list(_contents(read, wants_code=False)[1])
    return []


def _contents(read: Read, wants_code: bool = True) -> tuple[Read, dict[str, tuple[int, int]]]:
    """The image uncompressed, and the offset and size of its code for each target."""
    try:
        if read(0, 4) == b"CCOB":
            read = from_bytes(_decompress(read, wants_code))
        if read(0, 4) == b"\x7fELF":
            return read, {_elf_target(read): (0, _elf_size(read))}
        if read(0, 4) == bundles.MAGIC[:4] and read(0, len(bundles.MAGIC)) == bundles.MAGIC:
            return read, _unbundle(read)
    except (struct.error, ValueError) as error:
        raise HipError("hipErrorInvalidImage", f"the GPU code is damaged: {error}") from error
    raise HipError("hipErrorInvalidImage", "this is neither a code object nor an offload bundle")


def _unpack(read: Read, offset: int, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, read(_bounded(offset), struct.calcsize(layout)))


def _bounded(size: int) -> int:
    if size > _LARGEST:
        raise ValueError(f"a size or an offset of {size}")
    return size


def _elf_target(read: Read) -> str:
    machine, model = _unpack(read, 18, "<H28xB")
    if machine != _EM_AMDGPU:
        raise ValueError("it is an ELF file, but not for an AMD GPU")
    known = architecture_of_elf(model)
    return known.name if known else f"another GPU (ELF machine {model:#x})"


def _elf_size(read: Read) -> int:
    table, entry_size, count = _unpack(read, 40, "<Q10xHH")
    sections = (_unpack(read, table + index * entry_size, "<4xI16xQQ") for index in range(count))
    ends = [offset + size for kind, offset, size in sections if kind != _NOBITS]
    return _bounded(max([table + count * entry_size, *ends]))


def _unbundle(read: Read) -> dict[str, tuple[int, int]]:
    entries = bundles.entries(lambda at, count: read(_bounded(at), count))
    return {target: (_bounded(offset), _bounded(size)) for target, offset, size in entries}


def _decompress(read: Read, wants_code: bool) -> bytes:
    """Without its code, a bundle's table is enough. A framework has gigabytes of code that it never runs."""
    import zstandard

    version, method = _unpack(read, 4, "<HH")
    if version not in _COMPRESSED_HEADERS or method > 1:
        raise ValueError(f"compression {method} of version {version} is unknown")
    size = _bounded(_unpack(read, 0, _COMPRESSED_HEADERS[version])[0])
    decompressor = zstandard.ZstdDecompressor().decompressobj() if method else zlib.decompressobj()
    plain, position = bytearray(), struct.calcsize(_COMPRESSED_HEADERS[version])
    try:
        # Small reads, since the first version does not say where it ends.
        while not decompressor.eof and len(plain) <= size and (chunk := read(position, _CHUNK)):
            plain += decompressor.decompress(chunk)
            position += len(chunk)
            if not wants_code and len(plain) >= _TABLE_BYTES and plain.startswith(bundles.MAGIC):
                return bytes(plain)
    except (zlib.error, zstandard.ZstdError) as error:
        raise ValueError(str(error)) from error
    if len(plain) != size:
        raise ValueError(f"it unpacks to {len(plain)} bytes instead of {size}")
    return bytes(plain)
