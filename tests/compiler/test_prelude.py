"""Headers that are parsed once for many kernels."""

import os
import shutil

from rocprof_py import sdk
from rocprof_py.compiler import device_code
from rocprof_py.targets import DEFAULT_ARCHITECTURE

SOURCE = """#include <rocprof/python.h>
__global__ void decay(py::Array<f32, 1, 'C'> y) { y(threadIdx.x) = expf(py::mod(y(0), y(1))); }"""


def test_a_prelude_changes_no_byte_even_after_the_headers_were_installed_again(monkeypatch, tmp_path):
    def build(**options):
        return device_code.build_hip(SOURCE, ["-w"], architecture=DEFAULT_ARCHITECTURE, **options).content

    monkeypatch.setattr(sdk, "INCLUDE", shutil.copytree(sdk.INCLUDE, tmp_path / "include"))
    monkeypatch.setattr(device_code, "cached", lambda kind, key, make: make())
    plain = build()

    assert build(prelude="rocprof/python.h") == plain
    os.utime(sdk.INCLUDE / "rocprof" / "python.h", (0, 0))
    assert build(prelude="rocprof/python.h") == plain
