"""Clang's offload bundles, in which a program carries its code objects."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable, Iterator, Mapping

from rocprof_py.errors import CompileError

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
ALIGNMENT = 4096
_MAX_ENTRIES = 4096
_MAX_NAME_BYTES = 256


def wrap(code: Mapping[str, bytes]) -> bytes:
    """A bundle of the code for each target, which is an architecture's name with any features."""
    header, body = MAGIC + struct.pack("<Q", len(code)), b""
    for target, content in code.items():
        name = f"hipv4-amdgcn-amd-amdhsa--{target}".encode()
        body += bytes(-len(body) % ALIGNMENT)
        header += struct.pack("<3Q", ALIGNMENT + len(body), len(content), len(name)) + name
        body += content
    return header.ljust(ALIGNMENT, b"\0") + body


def entries(read: Callable[[int, int], bytes]) -> Iterator[tuple[str, int, int]]:
    """The target, offset and size of a plain bundle's GPU entries. Raises `struct.error` if it ends early."""
    (count,), position = struct.unpack("<Q", read(len(MAGIC), 8)), len(MAGIC) + 8
    for _ in range(min(count, _MAX_ENTRIES)):
        offset, size, length = struct.unpack("<3Q", read(position, 24))
        name = read(position + 24, min(length, _MAX_NAME_BYTES)).decode(errors="replace")
        if not name.startswith("host"):
            yield name.partition("amdhsa")[2].lstrip("-") or name, offset, size
        position += 24 + length


def by_architecture(data: bytes) -> dict[str, bytes]:
    """The entries of a plain bundle, as far as it is whole."""
    found: dict[str, bytes] = {}
    with contextlib.suppress(struct.error):
        for target, offset, size in entries(lambda at, count: data[at : at + count]):
            found.setdefault(target.partition(":")[0], data[offset : offset + size])
    return found


def unwrap(data: bytes, architecture: str) -> bytes:
    """A plain bundle's entry for an architecture. Anything else is returned as it is."""
    if not data.startswith(MAGIC):
        return data
    if (code := by_architecture(data).get(architecture)) is None:
        remedy = f"Build it with --offload-arch={architecture}."
        raise CompileError(f"the bundle holds no {architecture} code", remedy=remedy)
    return code
