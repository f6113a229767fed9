"""`numba.cuda.testing`, which the test suites of programs for Numba import."""

from __future__ import annotations

import importlib.util
import sys
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from rocprof_py import hip
from rocprof_py.frameworks.numba import conversion

_NEVER_SKIPPED = """
    skip_on_cudasim skip_if_external_memmgr skip_under_cuda_memcheck skip_with_nvdisasm skip_on_arm
    skip_on_wsl2 skip_on_nvjitlink_13_1_sm_120
"""
_ALWAYS_SKIPPED = """
    skip_unless_cudasim skip_unless_conda_cudatoolkit skip_without_nvdisasm skip_if_nvjitlink_missing
"""
_UNCHANGED = """
    skip_unless_cc_50 skip_unless_cc_53 skip_unless_cc_60 skip_unless_cc_75 skip_unless_cc_90
    skip_if_cudadevrt_missing skip_if_cuda_includes_missing
"""


class CUDATestCase(unittest.TestCase):
    FLOAT16_RTOL = np.finfo(np.float16).eps

    def setUp(self) -> None:
        """Tests launch small grids on host arrays, and are spared the warnings."""
        config = sys.modules["numba"].config
        self.enterContext(
            mock.patch.multiple(config, CUDA_LOW_OCCUPANCY_WARNINGS=0, CUDA_WARN_ON_IMPLICIT_COPY=0)
        )

    @property
    def random(self) -> np.random.RandomState:
        """A generator that starts alike in every test."""
        generator: np.random.RandomState = vars(self).setdefault("_random", np.random.RandomState(42))
        return generator

    def make_dummy_type(self) -> tuple[type, type]:
        """A new class with no contents, and the class of its type, for tests of extensions."""
        numba, extending = sys.modules["numba"], importlib.import_module("numba.extending")
        host, kind = type("Dummy", (), {}), type(f"Dummy for {self.id()}", (numba.types.Opaque,), {})
        extending.register_model(kind)(extending.models.OpaqueModel)
        extending.typeof_impl.register(host)(lambda value, context: kind("dummy"))
        return host, kind

    def assertPreciseEqual(
        self,
        first: Any,
        second: Any,
        prec: str = "exact",
        ulps: int = 1,
        msg: str | None = None,
        ignore_sign_on_zero: bool = False,
        abs_tol: float | str | None = None,
    ) -> None:
        """Equal in kind, shape and value, where NaN equals NaN and the zeros differ.

        With a `prec` of "single" or "double", floats may differ in their last `ulps` bits. The parts of a
        complex number are both held to its magnitude.
        """
        if isinstance(first, tuple | list) and isinstance(second, tuple | list):
            self.assertEqual(len(first), len(second), msg)
            for a, b in zip(first, second, strict=True):
                self.assertPreciseEqual(a, b, prec, ulps, msg, ignore_sign_on_zero, abs_tol)
            return
        a, b = np.asarray(first), np.asarray(second)
        self.assertEqual(a.shape, b.shape, msg)
        if hasattr(first, "dtype") and hasattr(second, "dtype"):
            self.assertEqual(a.dtype, b.dtype, msg)
        self.assertEqual(a.dtype.kind.replace("u", "i"), b.dtype.kind.replace("u", "i"), msg)
        if a.dtype.kind not in "fc":
            np.testing.assert_array_equal(a, b, msg or "")
            return
        step = {"exact": 0.0, "single": 2.0**-24, "double": 2.0**-53}[prec]
        floor = float(np.finfo(a.dtype).eps if abs_tol == "eps" else abs_tol or 0)
        allowed = sum(
            2 ** (ulps - 1) * step * abs(np.nan_to_num(each, posinf=0, neginf=0)) for each in (a, b)
        )
        for x, y in (a.real, b.real), (a.imag, b.imag):
            with np.errstate(all="ignore"):
                near = abs(x - y) <= np.maximum(floor, allowed)
            same = (x == y) | (np.isnan(x) & np.isnan(y)) | (near & np.isfinite(x) & np.isfinite(y))
            if not ignore_sign_on_zero:
                same &= (x != 0) | (y != 0) | (np.signbit(x) == np.signbit(y))
            if not np.all(same):
                self.fail(f"{first!r} != {second!r}" + (f": {msg}" if msg else ""))


class ForeignArray:
    """An array of another library: it offers nothing but `__cuda_array_interface__`."""

    def __init__(self, arr: Any) -> None:
        self._arr = arr
        self.__cuda_array_interface__ = arr.__cuda_array_interface__


def _unchanged(test: Callable[..., Any]) -> Callable[..., Any]:
    return test


def names() -> dict[str, Any]:
    """Tests run as on a real GPU, not as under Numba's own simulator."""
    installed = importlib.util.find_spec("numba")
    return {
        **dict.fromkeys(_NEVER_SKIPPED.split(), lambda reason: _unchanged),
        **dict.fromkeys(_ALWAYS_SKIPPED.split(), unittest.skip),
        **dict.fromkeys(_UNCHANGED.split(), _unchanged),
        **dict.fromkeys(("CUDATestCase", "ContextResettingTestCase"), CUDATestCase),
        "ForeignArray": ForeignArray,
        "cc_X_or_above": lambda *least: hip.get_current_device().compute_capability >= least,
        "skip_if_curand_kernel_missing": unittest.skip("cuRAND is NVIDIA's"),
        "skip_on_standalone_numba_cuda": unittest.skipUnless(conversion.has_numba(), "it needs Numba"),
        "test_data_dir": Path((installed and installed.origin) or ".").parent / "cuda" / "tests" / "data",
        "unittest": unittest,
        "xfail_unless_cudasim": unittest.expectedFailure,
    }
