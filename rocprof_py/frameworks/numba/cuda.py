"""The modules of `numba.cuda`, and the names in each."""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NoReturn

from rocprof_py import hip, roctx
from rocprof_py.compiler.python import bfloat16, float8, intrinsics, libdevice, linking, types
from rocprof_py.errors import CompileError, RocprofError
from rocprof_py.frameworks.numba import conversion, dispatcher, launchconfig, memory, streams, testing, ufuncs
from rocprof_py.hip import launch
from rocprof_py.hip.kernels import Kernel
from rocprof_py.hip.streams import Event, Stream
from rocprof_py.runtime.api import HipError
from rocprof_py.sdk import installation

Names = dict[str, Any]

_COPIES = {
    **{name: f"numba.{name}" for name in ("core", "cpython", "misc", "np")},
    **{name: f"numba.core.{name}" for name in ("cgutils", "config", "datamodel", "errors", "typeconv")},
    **{name: f"numba.core.{name}" for name in ("types", "typing", "utils")},
}
"""NVIDIA's package has copies of these parts of Numba, which know no target. The originals serve here."""
PORTABLE = ("deviceufunc", "libdevicefuncs")
"""Modules in Numba's own `cuda` folder that need nothing of NVIDIA's."""
_SETTINGS = ("CUDA_ENABLE_NRT", "CUDA_NRT_STATS", "CUDA_DEBUG_POLY", "CUDA_DEBUG_POLY_USE_TYPED_CONST")
"""Those that only NVIDIA's package has. All are off, and change nothing here."""
_NVIDIA_COMPILERS = (
    "compile compile_all compile_for_current_device compile_ptx compile_ptx_for_current_device"
)
_NVIDIA_BINARIES = "Archive Cubin Fatbin LTOIR Object PTXSource"
_ERRORS = dict.fromkeys(("CudaSupportError", "CudaAPIError", "CudaDriverError"), HipError)


def numbas_own(module: str) -> str | None:
    """The module of Numba that stands for one under `numba.cuda`."""
    first, dot, rest = module.partition(".")
    # The decorators of `np.ufunc` would run on the CPU.
    return _COPIES[first] + dot + rest if first in _COPIES and module != "np.ufunc" else None


def prepare() -> None:
    """Give our classes what scripts for Numba expect of them."""
    memory.extend_classes()
    theirs: Any = importlib.import_module("numba.core.errors").TypingError
    if theirs is CompileError:
        return
    importlib.import_module("rocprof_py.frameworks.numba.lowering").install()

    class TypingError(CompileError, theirs):  # type: ignore[misc]
        """What programs catch, whether they were written for Numba or for us."""

        __qualname__ = "TypingError"

        def __reduce__(self) -> tuple[Any, ...]:
            return CompileError, (str(self),)

    Kernel.typing_error = TypingError


def _refused(names: str, remedy: str) -> Names:
    def refuse(name: str, *arguments: Any, **keywords: Any) -> NoReturn:
        raise RocprofError(f"cuda.{name} is for NVIDIA's code, which an AMD GPU does not run", remedy=remedy)

    return {name: functools.partial(refuse, name) for name in names.split()}


def _compilers() -> Names:
    return _refused(_NVIDIA_COMPILERS, "kernel.inspect_asm() gives the instructions that run here.")


def _names_of(*modules: str) -> Names:
    items = (item for module in modules for item in vars(importlib.import_module(module)).items())
    return {name: value for name, value in items if not name.startswith("__")}


def _types() -> Names:
    theirs = _names_of("numba.core.types")
    return {**theirs, "bfloat16": conversion.numba_type(types.bfloat16)}


@contextlib.contextmanager
def _profiling() -> Iterator[None]:
    roctx.resume()
    try:
        yield
    finally:
        roctx.pause()


def _api() -> Names:
    return {
        **{name: getattr(hip, name) for name in hip.__all__},
        **memory.MAKERS,
        "external_stream": streams.ExternalStream,
        "jit": dispatcher.jit,
        "vectorize": ufuncs.vectorize,
        "guvectorize": ufuncs.guvectorize,
        "declare_device": dispatcher.declare_device,
        "open_ipc_array": memory.open_ipc_array,
        "legacy_default_stream": hip.default_stream,
        "per_thread_default_stream": hip.default_stream,
        **{f"is_{kind}_supported": lambda: True for kind in ("float16", "bfloat16", "fp8")},
        "require_context": lambda function: function,
        "profile_start": roctx.resume,
        "profile_stop": roctx.pause,
        "profiling": _profiling,
    }


def _top() -> Names:
    numba = importlib.import_module("numba")
    for name in _SETTINGS:
        vars(numba.config).setdefault(name, False)
    kinds = _types()
    return {
        **{name: kinds[name] for name in (*types.NAMES, "optional", "ffi") if name in kinds},
        **types.VECTORS,
        **intrinsics.CACHE_HINTS,
        **_api(),
        **_ERRORS,
        **_compilers(),
        **_refused(_NVIDIA_BINARIES, "Link C++ source, with cuda.CUSource or a path."),
        **{wrapper.__name__: wrapper for wrapper in (launch.In, launch.Out, launch.InOut)},
        **dict.fromkeys(("CUSource", "LinkableCode"), linking.CUSource),
        "HAS_NUMBA": conversion.has_numba(),
        "Reduce": hip.reduce,
        "config": numba.config,
        "cuda_error": lambda: None,
        "devicearray": SimpleNamespace(**_device_arrays()),
        "devices": SimpleNamespace(**_devices()),
        "fp16": intrinsics.fp16,
        "is_supported_version": lambda: True,
        "literal_unroll": intrinsics.literal_unroll,
        "pose_as_cuda": lambda: None,
        "runtime": SimpleNamespace(get_version=lambda: installation.VERSION[:2]),
    }


def _device_arrays() -> Names:
    return {
        "DeviceNDArray": memory.DeviceNDArray,
        "auto_device": memory.auto_device,
        "is_cuda_ndarray": hip.is_cuda_array,
        "from_array_like": memory.MAKERS["device_array_like"],
    }


def _driver() -> Names:
    driver = SimpleNamespace(
        is_available=hip.is_available(),
        get_device_count=hip.gpus.__len__,
        get_version=lambda: installation.VERSION[:2],
    )
    return {
        "Stream": Stream,
        "Event": Event,
        "driver": driver,
        "MemoryPointer": memory.MemoryPointer,
        "IpcHandle": memory.IpcHandle,
        "_have_nvjitlink": lambda: False,
        **_ERRORS,
    }


def _devices() -> Names:
    return {"get_context": hip.current_context, "gpus": hip.gpus, "reset": hip.close}


def _bfloat16() -> Names:
    return {**bfloat16.FUNCTIONS, **dict.fromkeys(("bfloat16", "nv_bfloat16"), _types()["bfloat16"])}


def _extending() -> Names:
    theirs = _names_of("numba.extending")
    return {**theirs, "core_models": theirs.get("models")}


def _contexts() -> Any:
    return importlib.import_module("rocprof_py.frameworks.numba.contexts")


def _registry(registry: Any, **methods: str) -> Names:
    return {"registry": registry, **{name: getattr(registry, method) for name, method in methods.items()}}


def _front_end(*names: str) -> Names:
    """Of Numba's compiler, which programs use to look at a function. Kernels do not go through it."""
    if not conversion.has_numba():
        return {}
    return {name: getattr(importlib.import_module("numba.core.compiler"), name) for name in names}


def _vector(kind: types.Vector) -> SimpleNamespace:
    element = conversion.numba_type(kind.element)
    return SimpleNamespace(
        name=str(kind), base_type=element, num_elements=kind.count, user_facing_object=kind
    )


def _allocator() -> Names:
    """Kernels cannot allocate, so there is nothing to count."""
    counts = SimpleNamespace(alloc=0, free=0, mi_alloc=0, mi_free=0)
    switches = dict.fromkeys(("memsys_enable_stats", "memsys_disable_stats"), lambda: None)
    return {"rtsys": SimpleNamespace(get_allocation_stats=lambda: counts, **switches)}


MODULES: dict[str, Callable[[], Names]] = {
    "": _top,
    "_internal": dict,
    "_internal.cuda_bf16": _bfloat16,
    "_internal.cuda_fp8": float8.NAMES.copy,
    "api": _api,
    "args": lambda: {name: getattr(launch, name) for name in ("In", "Out", "InOut", "wrap_arg")},
    "bf16": _bfloat16,
    "cg": lambda: vars(hip.cg),
    "compiler": lambda: _compilers() | _front_end("run_frontend", "CompilerBase", "PassManager"),
    "core.callconv": lambda: (
        _names_of("numba.core.callconv") | _refused("CUDACallConv", "Use cuda.declare_device to call C++.")
    ),
    "core.options": lambda: _names_of("numba.core.options", "numba.core.cpu_options"),
    "cudadecl": lambda: _registry(
        _contexts().DECLARATIONS,
        **{name: name for name in ("register", "register_attr", "register_global")},
    ),
    "cudadrv": dict,
    "cudadrv.devicearray": _device_arrays,
    "cudadrv.devices": _devices,
    "cudadrv.driver": _driver,
    "cudadrv.nvrtc": lambda: _refused("compile", "Link C++ source, with cuda.CUSource or a path."),
    "cudadrv.error": _ERRORS.copy,
    "cudaimpl": lambda: _registry(
        _contexts().IMPLEMENTATIONS,
        lower="lower",
        lower_attr="lower_getattr",
        lower_cast="lower_cast",
        lower_constant="lower_constant",
    ),
    "descriptor": lambda: {"cuda_target": _contexts().descriptor()},
    "dispatcher": lambda: {"CUDADispatcher": Kernel},
    "extending": _extending,
    "flags": lambda: _front_end("Flags"),
    "fp16": lambda: vars(intrinsics.fp16),
    "kernels": dict,
    "kernels.reduction": lambda: {"Reduce": hip.reduce},
    "kernels.transpose": lambda: {"transpose": memory.transpose},
    "launchconfig": lambda: _names_of(launchconfig.__name__),
    "libdevice": libdevice.FUNCTIONS.copy,
    "memory_management": _allocator,
    "memory_management.nrt": _allocator,
    "random": lambda: {name: getattr(hip.random, name) for name in hip.random.__all__},
    "target": lambda: {"CUDATypingContext": _contexts().TypingContext},
    "testing": testing.names,
    "types": _types,
    "vector_types": lambda: {"vector_types": {str(kind): _vector(kind) for kind in types.VECTORS.values()}},
}
"""By their names under `numba.cuda`, which itself has the empty one."""
