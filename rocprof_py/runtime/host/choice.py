"""Which device a process simulates: the one that its environment names, or else one that suits its code."""

from __future__ import annotations

import contextlib
import ctypes
import os

from rocprof_py.console import say
from rocprof_py.errors import RocprofError
from rocprof_py.recording import native, spool
from rocprof_py.targets import DEFAULT_DEVICE, DEVICE_VARIABLE, Device, device_for, load_device

offered: list[list[str]] = []
"""The targets of each image that the program brought before its device was settled."""


def is_open() -> bool:
    return not os.environ.get(DEVICE_VARIABLE)


def announcement(device: Device) -> str:
    """For a device other than the default that a program's code has selected."""
    return (
        f"the program is built for {device.architecture.name}, so the device is {device.key}, "
        f"an {device.chip.name}"
    )


def settle(model: Device, session: spool.Session | None) -> Device:
    """`model` is the one that the environment gave."""
    with contextlib.suppress(OSError, AttributeError):  # No library has come, or one of the first release's.
        ctypes.CDLL(native.BRIDGE, os.RTLD_NOLOAD).rocprof_py_take_declarations()
    key = device_for(offered) if is_open() else None
    if key not in (None, DEFAULT_DEVICE):
        model = load_device(key)
        say(announcement(model))
    if session and session.counters and session.architecture not in ("", model.architecture.name):
        raise RocprofError(
            f"the profiler collects {session.architecture} counters, but {DEVICE_VARIABLE} names {model.key}",
            remedy=f"Give the profiler --device {model.key}.",
        )
    return model
