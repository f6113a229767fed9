"""HIP's answers to bad arguments, as ROCm's unit tests require them."""

from __future__ import annotations

import re

from rocprof_py.runtime.abi import layouts
from rocprof_py.runtime.status import HipError

# Calls, types of handle, and the errors for a null one and a dead one. The first row that fits holds.
_BAD_HANDLES = (
    (r"hip(Malloc\w*Async|FreeAsync|StreamWaitEvent)", "hipStream_t", "InvalidHandle", "InvalidHandle"),
    (r"hip\w*(LaunchKernel\w*|ModuleLaunch\w+)", "hipStream_t|hipEvent_t", "InvalidValue", "InvalidValue"),
    (r".*", "hipStream_t", "InvalidHandle", "ContextIsDestroyed"),
    (r"hipEventDestroy", "hipEvent_t", "InvalidHandle", "ContextIsDestroyed"),
    (r"hipGraphDestroy", "hipGraph_t", "InvalidValue", "IllegalState"),
    (r"hipGraph\w+", ".*", "InvalidValue", "InvalidValue"),
    (r".*", "hipMemPool_t", "InvalidValue", "InvalidValue"),
    (r".*", "hipModule_t", "InvalidHandle", "NotFound"),
    (r".*", ".*", "InvalidHandle", "InvalidHandle"),
)


def bad_handle(call: str, type_name: str, handle: int) -> HipError:
    null, dead = next(
        errors
        for calls, types, *errors in _BAD_HANDLES
        if re.fullmatch(calls, call) and re.fullmatch(types, type_name)
    )
    return HipError(f"hipError{dead if handle else null}", f"{handle:#x} is not a live {type_name}")


def require(condition: object, fault: str, status: str = "hipErrorInvalidValue") -> None:
    if not condition:
        raise HipError(status, fault)


def require_flags(flags: int, known: int, exclusive: int = 0) -> None:
    """Only `known` bits may be set, and at most one of those that are `exclusive`."""
    require(not flags & ~known, f"{flags & ~known:#x} is not among this call's flags")
    require((flags & exclusive).bit_count() < 2, f"the flags {flags & exclusive:#x} exclude each other")


def enumerator(type_name: str, value: int, status: str = "hipErrorInvalidValue") -> str:
    """The name of a value, which the enum has to have."""
    if value not in layouts.enumerators(type_name):
        raise HipError(status, f"{value} is not a {type_name}")
    return layouts.enumerators(type_name)[value]
