"""Clang's offload bundles, in which a program carries its code objects."""

from __future__ import annotations

import struct

from rocprof_py.errors import CompileError

_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_ALIGNMENT = 4096


def wrap(code_object: bytes) -> bytes:
    """A bundle of one gfx90a code object."""
    target = b"hipv4-amdgcn-amd-amdhsa--gfx90a"
    header = _MAGIC + struct.pack("<4Q", 1, _ALIGNMENT, len(code_object), len(target)) + target
    return header.ljust(_ALIGNMENT, b"\0") + code_object


def unwrap(data: bytes) -> bytes:
    """The gfx90a entry of a plain bundle. Anything else is returned as it is."""
    if not data.startswith(_MAGIC):
        return data
    position = len(_MAGIC) + 8
    while position + 24 <= len(data):
        offset, size, length = struct.unpack_from("<3Q", data, position)
        position += 24 + length
        if b"gfx90a" in data[position - length : position]:
            return data[offset : offset + size]
        if not length:
            break
    raise CompileError("the bundle holds no gfx90a code", remedy="Build it with --offload-arch=gfx90a.")
