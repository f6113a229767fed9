"""Functions of C++ that kernels call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rocprof_py.compiler.device_code import quote
from rocprof_py.compiler.python import types
from rocprof_py.compiler.python.library import Intrinsic
from rocprof_py.compiler.python.types import Unsupported
from rocprof_py.compiler.python.values import NONE, Value, call, cast
from rocprof_py.compiler.python.writer import Writer
from rocprof_py.errors import RocprofError

_BINARIES = (".ptx", ".cubin", ".fatbin", ".ltoir", ".o", ".a")
HEADERS = {
    **dict.fromkeys(("cuda.h", "cuda_runtime.h"), ""),
    "cooperative_groups.h": "#include <hip/hip_cooperative_groups.h>",
    "cuda_fp16.h": "#include <hip/hip_fp16.h>",
    "cuda_bf16.h": "#include <hip/hip_bf16.h>\ntypedef __hip_bfloat16 __nv_bfloat16, nv_bfloat16;",
}
"""What stands for CUDA's headers in C++ that was written for Numba."""


@dataclass(frozen=True)
class CUSource:
    """C++ to link, as text."""

    data: Any
    name: str | None = None

    @property
    def text(self) -> str:
        data = self.data.getvalue() if hasattr(self.data, "getvalue") else self.data
        text = data.decode() if isinstance(data, bytes) else data
        return f"#line 1 {quote(self.name or '<CUSource>')}\n{text}"


def sources(link: Any) -> tuple[str, ...]:
    """The C++ for what a `link=` option names."""
    items = link if isinstance(link, Sequence | set) and not isinstance(link, str) else [link] if link else []
    return tuple(item.text if isinstance(item, CUSource) else _included(item) for item in items)


def _included(path: str | Path) -> str:
    if Path(path).suffix in _BINARIES or not Path(path).is_file():
        raise RocprofError("link= takes files of HIP or CUDA C++ source, and this is none", path=path)
    return f'#include "{Path(path).resolve()}"'


def declare_device(
    name: str, sig: Any, link: Any = None, use_cooperative: bool = False, abi: str = "numba"
) -> Intrinsic:
    """A function of the C++ given to `link=`, here or in `jit`.

    As in Numba, it is `extern "C" __device__ int name(Result* result, arguments...)` and returns 0. With
    `abi="c"` it returns its result.
    """
    signature, linked = types.as_signature(sig), dict.fromkeys(sources(link))
    if not (name.isascii() and name.isidentifier()):
        raise RocprofError(f"{name!r} is not the name of a C function")
    if abi not in ("numba", "c"):
        raise RocprofError(f"there is no ABI {abi!r}", remedy="Give 'numba' or 'c'.")
    kind = signature.return_type or types.void

    def lower(writer: Writer, *arguments: Value) -> Value:
        if len(arguments) != len(signature.args):
            raise Unsupported(f"{name} takes {len(signature.args)} arguments, not {len(arguments)}")
        writer.unit.linked.update(linked)
        writer.unit.cooperative |= use_cooperative
        converted = list(map(cast, arguments, signature.args))
        if abi == "c":
            return call(f"::{name}", converted, kind)
        result = writer.variable("result", types.int64 if kind == types.void else kind)
        codes = [f"&{result.code}", *(value.code for value in converted)]
        writer.emit(f"py::call_linked(::{name}, {', '.join(codes)});")
        return NONE if kind == types.void else result

    return Intrinsic(lower, name)
