"""How a dispatch is described to its waves: the packet, the arguments, scratch, and the user SGPRs."""

from __future__ import annotations

import ctypes
import math
import struct

from rocprof_py.gcd.code_object import Descriptor
from rocprof_py.gcd.engine.layout import Dispatch
from rocprof_py.gcd.interface import Launch, Limits
from rocprof_py.gcd.isa.instruction import PRIVATE_APERTURE, SHARED_APERTURE
from rocprof_py.gcd.module import Kernel
from rocprof_py.targets import WAVE_SIZE

# One allocation holds the queue's descriptor, the packet and the arguments, in that order.
_PACKET_OFFSET = 256
_KERNARG_OFFSET = 512
_LEAST_KERNARG_ROOM = 4096
_QUEUE_APERTURES = struct.Struct("<64xII")
_PACKET = struct.Struct("<2H3H2x3I2I2Q")
_KERNEL_DISPATCH_HEADER = 0x1502

_SCRATCH_GRANULE = 1024
_SWIZZLED = 1 << 31
_SCRATCH_FORMAT = 0xE0_0000  # Each lane adds its number, and 64 lanes interleave.


def _private_bytes(descriptor: Descriptor, limits: Limits) -> int:
    """Of one work-item, in whole words."""
    return -(-(descriptor.scratch_bytes + limits.stack_bytes * descriptor.uses_dynamic_stack) // 4) * 4


def scratch_bytes_per_wave(descriptor: Descriptor, limits: Limits) -> int:
    return -(-_private_bytes(descriptor, limits) * WAVE_SIZE // _SCRATCH_GRANULE) * _SCRATCH_GRANULE


def queue_bytes(kernarg_bytes: int) -> int:
    return _KERNARG_OFFSET + max(kernarg_bytes, _LEAST_KERNARG_ROOM)


def describe(dispatch: Dispatch, kernel: Kernel, launch: Launch, limits: Limits, queue: int) -> bytes:
    """Fill in how waves start. Returns what goes at `queue`, before the arguments."""
    descriptor = kernel.info.descriptor
    packet, kernarg = queue + _PACKET_OFFSET, queue + _KERNARG_OFFSET
    private_bytes = _private_bytes(descriptor, limits)
    # In the order of the descriptor's bits. The engine adds each wave's own address to the first and the
    # sixth, and each run sets the fifth, its packet's id.
    offered = (
        struct.pack("<4I", 0, _SWIZZLED, 0xFFFF_FFFF, _SCRATCH_FORMAT),
        *(struct.pack("<Q", value) for value in (packet, queue, kernarg, 0, 0)),
        struct.pack("<I", private_bytes),
    )
    words = b""
    for bit, value in enumerate(offered):
        if descriptor.properties >> bit & 1:
            if bit in (0, 5):
                dispatch.scratch_sgpr[bit > 0] = len(words) // 4 + 1
            words += value
    ctypes.memmove(dispatch.user_sgprs, words, len(words))
    dispatch.user_sgpr_count = descriptor.rsrc2 >> 1 & 31
    dispatch.preload[:] = (descriptor.first_preloaded_sgpr, *descriptor.preloaded_words)
    dispatch.rsrc2, dispatch.mode = descriptor.rsrc2, descriptor.float_mode
    dispatch.work_item_ids = descriptor.work_item_ids
    dispatch.packed_ids = descriptor.architecture.packed_work_item_ids
    dispatch.queue, dispatch.packet, dispatch.kernarg.begin = queue, packet, kernarg
    dispatch.kernarg_bytes = len(launch.kernarg)
    dispatch.kernarg.end = kernarg + max(len(launch.kernarg), _LEAST_KERNARG_ROOM)
    dispatch.grid[:], dispatch.workgroup[:] = launch.grid, launch.workgroup
    dispatch.groups[:] = [
        -(-items // size) for items, size in zip(launch.grid, launch.workgroup, strict=True)
    ]
    dispatch.group_count = math.prod(dispatch.groups)

    dimensions = max((axis + 1 for axis, items in enumerate(launch.grid) if items > 1), default=1)
    sizes = (*launch.workgroup, *launch.grid, private_bytes, dispatch.lds_bytes_asked)
    return _QUEUE_APERTURES.pack(SHARED_APERTURE >> 32, PRIVATE_APERTURE >> 32).ljust(
        _PACKET_OFFSET, b"\0"
    ) + _PACKET.pack(_KERNEL_DISPATCH_HEADER, dimensions, *sizes, kernel.address, kernarg).ljust(
        _KERNARG_OFFSET - _PACKET_OFFSET, b"\0"
    )
