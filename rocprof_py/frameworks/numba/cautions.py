"""Numba's performance warnings, under the settings of `numba.config` that switch them."""

from __future__ import annotations

import importlib
import math
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from rocprof_py.gcd import Shape
from rocprof_py.hip.arrays import is_cuda_array
from rocprof_py.runtime import api as runtime

_ENOUGH_BLOCKS = 128
"""Numba is content with so many on any device, and where it is silent so are we."""


def _wanted(setting: str) -> bool:
    config = sys.modules["numba"].config
    return getattr(config, setting) and not config.DISABLE_PERFORMANCE_WARNINGS


def _warn(message: str) -> None:
    """At the program's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("rocprof_py."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, importlib.import_module("numba.core.errors").NumbaPerformanceWarning, level)


def of_small_grid(blocks: Shape) -> None:
    count = math.prod(blocks)
    if 0 < count < _ENOUGH_BLOCKS and _wanted("CUDA_LOW_OCCUPANCY_WARNINGS"):
        units = runtime.device_model().chip.compute_units
        if count < units:
            _warn(f"Grid size {count} leaves {units - count} of {units} compute units idle: low occupancy.")


def of_host_arrays(name: str, arguments: Sequence[Any]) -> None:
    copied = any(isinstance(item, np.ndarray) and not is_cuda_array(item) for item in arguments)
    if copied and _wanted("CUDA_WARN_ON_IMPLICIT_COPY"):
        _warn(f"Host array given to {name}: each launch copies it there and back. Use cuda.to_device.")
