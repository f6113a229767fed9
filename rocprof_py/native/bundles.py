"""Clang's offload bundles, in which a program carries its code objects."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable, Iterator

from rocprof_py.errors import CompileError
from rocprof_py.targets import TARGET

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_ALIGNMENT = 4096
_MAX_ENTRIES = 4096
_MAX_NAME_BYTES = 256


def wrap(code_object: bytes) -> bytes:
    """A bundle of one code object."""
    target = f"hipv4-amdgcn-amd-amdhsa--{TARGET}".encode()
    header = MAGIC + struct.pack("<4Q", 1, _ALIGNMENT, len(code_object), len(target)) + target
    return header.ljust(_ALIGNMENT, b"\0") + code_object


def entries(read: Callable[[int, int], bytes]) -> Iterator[tuple[str, int, int]]:
    """The name, offset and size of each entry of a plain bundle. Raises `struct.error` if it ends early."""
    (count,), position = struct.unpack("<Q", read(len(MAGIC), 8)), len(MAGIC) + 8
    for _ in range(min(count, _MAX_ENTRIES)):
        offset, size, length = struct.unpack("<3Q", read(position, 24))
        yield read(position + 24, min(length, _MAX_NAME_BYTES)).decode(errors="replace"), offset, size
        position += 24 + length


def unwrap(data: bytes) -> bytes:
    """A plain bundle's entry for the simulated GPU. Anything else is returned as it is."""
    if not data.startswith(MAGIC):
        return data
    with contextlib.suppress(struct.error):
        for name, offset, size in entries(lambda at, count: data[at : at + count]):
            if TARGET in name:
                return data[offset : offset + size]
    raise CompileError(f"the bundle holds no {TARGET} code", remedy=f"Build it with --offload-arch={TARGET}.")
