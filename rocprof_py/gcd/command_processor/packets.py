"""The 64-byte packets of HSA's Architected Queuing Language (AQL)."""

import struct

PACKET_BYTES = 64
KERNEL_DISPATCH, BARRIER_AND = 2, 3
"""Packet types, which are a header's low byte."""
IN_ORDER = 0x1500
"""The rest of a header: wait for the packets before it, with fences of system scope at both ends."""

DISPATCH_HEAD = struct.Struct("<2H3H2x3I2IQ")
"""Header, dimensions, workgroup, grid, private and group bytes, and the kernel."""
DISPATCH_TAIL = struct.Struct("<Q8xQ")
"""The arguments, and the completion signal."""
DISPATCH = struct.Struct(DISPATCH_HEAD.format + DISPATCH_TAIL.format[1:])
BARRIER = struct.Struct("<H6x5Q8xQ")
"""Header, the signals to wait for and the completion signal."""
BARRIER_SIGNALS = 5


def pointers_in(kernarg: bytes) -> memoryview:
    """The words of a kernel's arguments, of which any may be an address."""
    return memoryview(kernarg)[: len(kernarg) // 8 * 8].cast("Q")
