"""tinygrad's HIP backend on the simulator: our runtime, our compiler in place of comgr, and DLPack."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import shutil
import subprocess
import types
from typing import Any

import numpy as np

from rocprof_py import imports
from rocprof_py.compiler import device_code, toolchain
from rocprof_py.errors import CompileError
from rocprof_py.frameworks import versions
from rocprof_py.hip import arrays, dlpack
from rocprof_py.hip.allocations import view_of
from rocprof_py.native import zig
from rocprof_py.runtime import api as runtime
from rocprof_py.runtime.abi.root import rocm_path

TESTED = {"tinygrad": "0.14.0"}


def install() -> None:
    imports.when_imported("tinygrad.device", _prefer_hip)
    imports.when_imported("tinygrad.tensor", _add_dlpack)
    imports.when_imported("tinygrad.runtime.autogen.hip", _load_our_runtime)
    imports.when_imported("tinygrad.runtime.support.compiler_amd", _use_our_compiler)
    if "CC" not in os.environ and not shutil.which("clang"):
        imports.when_imported("tinygrad.runtime.support.compiler_cpu", _lend_our_clang)


def _prefer_hip(device: Any) -> None:
    """On a real GPU it would choose its AMD backend, which drives the kernel's driver itself."""
    versions.warn_unless_tested("tinygrad", TESTED)
    device.ALL_DEVICES.insert(0, "HIP")
    if vars(device.Device).get("_select_device", "HIP") != "HIP":
        versions.say("tinygrad has chosen its default device already. Make tensors with device='HIP'")


def _load_our_runtime(bindings: Any) -> None:
    with runtime.paused():
        bindings.dll.__init__("hip", str(rocm_path() / "lib" / "libamdhip64.so"))


def _use_our_compiler(module: Any) -> None:
    class Compiler(module.Compiler):  # type: ignore[misc]
        """It has no key for tinygrad's cache, which so never holds our kernels."""

        def __init__(self, arch: str) -> None:
            self.arch = arch
            super().__init__()
            _compile_off_the_clock()

        def compile(self, src: str) -> bytes:
            try:
                return _compile(src)
            except CompileError as error:
                raise module.CompileError(str(error)) from error

        def disassemble(self, lib: bytes) -> None:
            module.amdgpu_disassemble(lib)

    module.HIPCompiler = Compiler
    # Its own choice overlooks a name's features, and falls back on RDNA's instructions.
    cores: Any = importlib.import_module("tinygrad.codegen.opt.tc")
    choose = cores.get_amd
    cores.get_amd = lambda arch: [] if (found := choose(arch.partition(":")[0])) is cores.amd_rdna3 else found


def _lend_our_clang(module: Any) -> None:
    """Whatever the device, a tensor of constants is read through the CPU's backend."""

    def check_output(command: list[str], **options: Any) -> Any:
        return subprocess.check_output([zig.root() / "zig", *command], **options)

    module.subprocess = types.SimpleNamespace(check_output=check_output)


@functools.cache
def _compile_off_the_clock() -> None:
    """And in this process, since its workers may know nothing of the simulator."""
    importlib.import_module("tinygrad.helpers").PARALLEL.value = 0
    realize: Any = importlib.import_module("tinygrad.engine.realize")
    realize.lower_and_compile = runtime.paused()(realize.lower_and_compile)


@runtime.paused()
def _compile(source: str) -> bytes:
    """Its sources declare all that they use, so they get none of our headers."""
    architecture = runtime.device_model().architecture
    flags = [*toolchain.hip(architecture), *toolchain.DEVICE_OBJECT, "-std=c++14", "-O3", "-cuid=tinygrad"]
    return device_code.build(source, flags, "tinygrad.hip", {}, architecture, link=True).content


def _add_dlpack(module: Any) -> None:
    module.Tensor.__dlpack_device__, module.Tensor.__dlpack__ = _device_of, _export
    module.Tensor.from_dlpack = classmethod(_import)


def _device_of(tensor: Any) -> tuple[int, int]:
    backend, _, number = str(tensor.device).partition(":")
    if backend != "HIP":
        raise BufferError(f"only a tensor on one HIP device offers DLPack, and this is on {tensor.device}")
    return dlpack.ROCM, int(number or 0)


def _export(tensor: Any, **wishes: Any) -> Any:
    """A lazy tensor or a view is computed into a buffer first, and then stands for that."""
    _device_of(tensor)
    tensor.replace(tensor.contiguous().realize())
    if not tensor.uop.has_buffer_identity():
        tensor.replace(tensor.clone().realize())
    buffer = tensor.uop.buffer.ensure_allocated()
    if tensor.dtype.fmt is None:
        raise BufferError(f"a tensor of {tensor.dtype} offers no DLPack")
    address = ctypes.cast(buffer._buf, ctypes.c_void_p).value or 0
    view = view_of(address, tensor.shape, None, np.dtype(tensor.dtype.fmt), buffer)
    return arrays.DeviceArray(view).__dlpack__(**wishes)


def _import(kind: Any, source: Any) -> Any:
    array = arrays.from_dlpack(source)
    if not array.is_c_contiguous():
        raise BufferError("tinygrad takes only a contiguous array with no copy")
    dtype = getattr(importlib.import_module("tinygrad").dtypes, array.dtype.name)
    tensor = kind.empty(*array.shape, dtype=dtype, device=f"HIP:{array.device.id}")
    # `from_blob` would not do: the HIP backend allocates anew for it.
    buffer = tensor.uop.buffer.allocate(ctypes.c_void_p(array.data_ptr()), external_ptr=array.data_ptr())
    buffer.owner, buffer.allocator = array, _Borrowed(buffer.allocator)
    return tensor


class _Borrowed:
    """The allocator of a buffer that is another package's to free."""

    def __init__(self, allocator: object) -> None:
        self._allocator = allocator

    def __getattr__(self, name: str) -> Any:
        return getattr(self._allocator, name)

    def free(self, *buffer: object) -> None:
        pass
