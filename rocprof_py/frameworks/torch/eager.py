"""Eager kernels: HIP that is generated around a body of a few lines, and serves every shape and layout.

A body runs for each element of a shape. The `inner` axes of that shape are left to the body, whose threads go
along them together with the macros of `kernels.h`. There `T` is the type to compute in, and an operand `x`:

| Given as | In the body |
|---|---|
| An output | `x = value`, `x[offset] = value` |
| A tensor or a `View` | `x`, its element, and `x_at(offset)`. Floating point comes as `T` |
| A number | `x`, as `T` or `i64` |
| None | `has_x` is false |
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import re
import struct
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from rocprof_py import gcd
from rocprof_py.compiler.device_code import build_hip
from rocprof_py.errors import RocprofError
from rocprof_py.frameworks.torch import streams
from rocprof_py.runtime import api as runtime
from rocprof_py.targets import Architecture

TYPES = {
    torch.bool: "bool",
    torch.uint8: "u8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
THREADS, LANES, _PACKED = 256, 64, 4
"""As in `kernels.h`."""
_HEADER = Path(__file__).with_name("kernels.h")
_MOST_ELEMENTS = 1 << 31
_USUAL_AXES = 6
_LEAST_TO_PACK = 1 << 16
"""Below this, a launch takes as long either way, and one kernel less has to be compiled."""
_MERGED = 24
"""Launches in one, whose arguments stay below HIP's 4 KiB."""


class View(NamedTuple):
    """An operand with a stride for each axis of the kernel's shape."""

    tensor: torch.Tensor | None
    """Without one, the operand is the offset itself."""
    strides: Sequence[int]
    offset: int = 0


def axis(number: int, rank: int) -> View:
    """The position along an axis."""
    return View(None, [int(each == number) for each in range(rank)])


def wide(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def broadcast(tensor: torch.Tensor, shape: Sequence[int]) -> View:
    strides = [0 if size == 1 else step for size, step in zip(tensor.shape, tensor.stride(), strict=True)]
    if any(size not in (1, whole) for size, whole in zip(tensor.shape[::-1], shape[::-1], strict=False)):
        raise RuntimeError(f"a tensor of size {list(tensor.shape)} does not broadcast to {list(shape)}")
    return View(tensor, ([0] * len(shape) + strides)[len(strides) :])


class _Form(NamedTuple):
    """All that a kernel's code depends on."""

    name: str
    body: str
    compute: str
    operands: tuple[tuple[str, str, str], ...]
    """The name, the role and the type of each."""
    inner_axes: int
    outer_axes: int
    """At most."""
    is_elementwise: bool
    is_packed: bool = False
    is_merged: bool = False


_OUTPUT, _INPUT, _POSITION, _NUMBER, _ABSENT = "output", "input", "position", "number", "absent"


def _source(form: _Form) -> str:
    laid = [operand for operand in form.operands if operand[1] in (_OUTPUT, _INPUT, _POSITION)]
    axes = form.inner_axes + form.outer_axes
    fields = ["i64 rows, length, shift, rank", f"i64 sizes[{axes}]"]
    fields += [f"i64 {name}, {name}_steps[{axes}]" for name, _, _ in laid]
    fields += [f"{kind} {name}" for name, role, kind in form.operands if role == _NUMBER]

    # An operand that the body reads only at offsets may have no element of its own, as in an image's padding.
    words = set(re.findall(r"\w+", form.body))

    def move(prefix: str, index: str, distance: str) -> str:
        return "".join(f"{name}_{prefix} += {distance} * k.{name}_steps[{index}]; " for name, _, _ in laid)

    def loaded(kind: str) -> str:
        return "T" if (form.is_elementwise and kind != "u64") or "f" in kind else kind

    def bind(prefix: str) -> str:
        forms = {
            _OUTPUT: "const Place<{kind}> {name}{{{place}}}; ",
            _INPUT: "const auto {name}_at = [&](i64 by) {{ return convert<{loaded}>({place}[by]); }}; ",
            _POSITION: "const i64 {name} = {place}; ",
        }
        return "".join(
            forms[role].format(name=name, kind=kind, loaded=loaded(kind), place=f"{name}_{prefix}")
            + f"const auto {name} = {name}_at(0); " * (role == _INPUT and name in words)
            for name, role, kind in laid
        )

    inner = "".join(f"auto {name}_inner = {name}_outer; " for name, _, _ in laid) + "u32 left = step; "
    for index in range(form.inner_axes):
        is_last = index == form.inner_axes - 1
        inner += move("inner", str(index), "left" if is_last else f"left % u32(k.sizes[{index}])")
        inner += "" if is_last else f"left /= u32(k.sizes[{index}]); "
    lines = [
        f"constexpr bool has_{name} = {str(role != _ABSENT).lower()};" for name, role, _ in form.operands
    ]
    for name, role, kind in form.operands:
        if role in (_NUMBER, _ABSENT):
            lines.append(f"const auto {name} = {loaded(kind)}({f'k.{name}' if role == _NUMBER else 0});")
    if form.is_packed:
        packs = {name: f"global<Pack<{kind}>>(k.{name})[pack]" for name, _, kind in laid}
        lines += [
            "const u32 pack = thread; if (pack >= k.rows) return;",
            *(
                f"Pack<{kind}> {name}_pack{f' = {packs[name]}' * (role == _INPUT)};"
                for name, role, kind in laid
            ),
            "for (int item = 0; item < PACKED; item++) { const u32 row = pack * PACKED + item;",
            *(f"auto {name}_outer = {name}_pack.item + item;" for name, _, _ in laid),
            f"{bind('outer')}\n{form.body}; }}",
            *(f"{packs[name]} = {name}_pack;" for name, role, _ in laid if role == _OUTPUT),
        ]
    else:
        lines += [
            "const u32 width = 1 << k.shift, length = k.length, part = blockIdx.y, parts = gridDim.y;",
            f"const u32 row = thread{' >> k.shift' * bool(form.inner_axes)}, lane = thread & width - 1;",
            "if (row >= k.rows) return;",
            *(
                f"auto {name}_outer = {f'k.{name}' if role == _POSITION else f'global<{kind}>(k.{name})'};"
                for name, role, kind in laid
            ),
            f"u32 rest = row, axis = {form.inner_axes};",
            '_Pragma("nounroll") for (; axis + 1 < k.rank; axis++) { const u32 size = k.sizes[axis];',
            f"{move('outer', 'axis', 'rest % size')} rest /= size; }}",
            move("outer", "axis", "rest"),
            f"{{ {bind('outer')}\n{form.body}; }}",
        ]
    if form.is_merged:
        parameter = f"struct All {{ u32 starts[{_MERGED}]; Arguments each[{_MERGED}]; }};"
        start = (
            f"u32 which = 0; for (int i = 1; i < {_MERGED}; i++) which += blockIdx.x >= all.starts[i];\n"
            "const Arguments& k = all.each[which]; const u64 block = blockIdx.x - all.starts[which];"
        )
    else:
        parameter, start = "using All = Arguments;", "const Arguments& k = all; const u64 block = blockIdx.x;"
    return "\n".join(
        [
            f'#include "{_HEADER.name}"',
            f"using T = {form.compute};",
            f"struct Arguments {{ {'; '.join(fields)}; }}; {parameter}",
            f"#define INNER {inner}{bind('inner')}",
            f'extern "C" __global__ __launch_bounds__(THREADS) void {_kernel_name(form)}(const All all) {{',
            start,
            "const u64 thread = block * THREADS + threadIdx.x;",
            *lines,
            "}",
        ]
    )


def _kernel_name(form: _Form) -> str:
    types = dict.fromkeys(kind for _, role, kind in form.operands if role in (_OUTPUT, _INPUT))
    return "_".join(["standin_aten", *["foreach"] * form.is_merged, form.name.strip("_"), *types])


@functools.cache
def _function(form: _Form, architecture: Architecture) -> runtime.Function:
    name = _kernel_name(form)
    options = [f"-I{_HEADER.parent}", "-w", "-fwrapv"]
    code = build_hip(
        _source(form), options, f"{name}.hip", architecture=architecture, prelude="rocprof/device.h"
    ).content
    return runtime.Module(gcd.CodeObject(code), {}).functions[name]


def _coalesced(shape: Sequence[int], axes: Sequence[int], views: Sequence[View]) -> list[list[int]]:
    """For each axis that is left, the fastest first: its size, and its stride in each view."""
    found: list[list[int]] = []
    columns = ([shape[each], *(view.strides[each] for view in views)] for each in axes if shape[each] != 1)
    for size, *steps in sorted(columns, key=lambda column: [abs(step) or math.inf for step in column[1:]]):
        if found and steps == [found[-1][0] * step for step in found[-1][1:]]:
            found[-1][0] *= size
        else:
            found.append([size, *steps])
    return found or [[1] + [0] * len(views)]


def row_width(rows: int, length: int, is_along_memory: bool) -> int:
    """How many threads share a row."""
    if not is_along_memory and rows >= LANES * length // 8:
        return 1
    return THREADS if length > 16 * LANES else min(LANES, 1 << max(length // 4, 1).bit_length() - 1)


def launch(
    name: str,
    body: str,
    shape: Sequence[int],
    compute: torch.dtype,
    outputs: Mapping[str, torch.Tensor | View],
    inputs: Mapping[str, Any],
    inner: Sequence[int] | None = None,
    width: int | None = None,
    parts: int = 1,
    is_elementwise: bool = False,
) -> None:
    """Tensors are broadcast to `shape`. With several `parts`, each of as many grids takes a share of a row.

    An elementwise body gets every input as `T`, and writes each output once, at its own place.
    """
    views: list[View] = []
    numbers, operands = b"", []
    for key, value in itertools.chain(outputs.items(), inputs.items()):
        if isinstance(value, torch.Tensor):
            value = broadcast(value, shape) if value.is_cuda else value.item()
        if isinstance(value, View):
            views.append(value)
            role = _OUTPUT if key in outputs else _POSITION if value.tensor is None else _INPUT
            operands.append((key, role, "i64" if value.tensor is None else TYPES[value.tensor.dtype]))
        elif value is None:
            operands.append((key, _ABSENT, "f64"))
        elif isinstance(value, float) or (is_elementwise and compute.is_floating_point and key != "seed"):
            numbers += struct.pack("<d", value)
            operands.append((key, _NUMBER, "f64"))
        else:
            numbers += struct.pack("<Q", value % (1 << 64))
            operands.append((key, _NUMBER, "u64" if key == "seed" else "i64"))
    outer = _coalesced(shape, [each for each in range(len(shape)) if each not in (inner or ())], views)
    along = [] if inner is None else _coalesced(shape, inner, views)
    rows, length = (math.prod(column[0] for column in columns) for columns in (outer, along))
    if not rows:
        return
    if max(rows, length) >= _MOST_ELEMENTS:
        raise RocprofError(f"{name} on {rows * length:,} elements is more than the simulated GPU takes")
    width = width or (row_width(rows, length, 1 in along[0][1:]) if along else 1)
    addresses = [
        offset if tensor is None else tensor.data_ptr() + offset * tensor.element_size()
        for tensor, _, offset in views
    ]
    is_merged = is_elementwise and _merging.launches is not None and len(outer) == 1
    is_packed = (
        is_elementwise
        and not is_merged
        and rows >= _LEAST_TO_PACK
        and outer == [[rows] + [1] * len(views)]
        and rows % _PACKED == 0
        and all(
            view.tensor is not None and address % (_PACKED * view.tensor.element_size()) == 0
            for address, view in zip(addresses, views, strict=True)
        )
    )
    rows //= _PACKED if is_packed else 1
    room = 1 if is_merged or is_packed else max(len(outer), _USUAL_AXES)
    sizes, *steps = zip(*along, *outer, *[[0] * (len(views) + 1)] * (room - len(outer)), strict=True)
    words = [rows, length, width.bit_length() - 1, len(along) + len(outer), *sizes]
    for address, own in zip(addresses, steps, strict=True):
        words += [address, *own]
    data = struct.pack(f"<{len(words)}q", *words) + numbers
    kind = TYPES[wide(compute)]
    form = _Form(name, body, kind, tuple(operands), len(along), room, is_elementwise, is_packed, is_merged)
    blocks = -(-rows * width // THREADS)
    if _merging.launches and (_merging.launches[0].form != form or len(_merging.launches) == _MERGED):
        flush()
    if is_merged and _merging.launches is not None:
        _merging.launches.append(_Launch(form, blocks, data, views))
    else:
        _enqueue(form, (blocks, parts, 1), data)


def _enqueue(form: _Form, blocks: gcd.Shape, data: bytes) -> None:
    function = _function(form, runtime.device_model().architecture)
    runtime.launch(function, blocks, (THREADS, 1, 1), data, 0, streams.current())


def elementwise(name: str, expression: str, out: torch.Tensor, compute: torch.dtype, **inputs: Any) -> None:
    launch(name, f"out = {expression}", out.shape, compute, {"out": out}, inputs, is_elementwise=True)


class _Launch(NamedTuple):
    form: _Form
    blocks: int
    data: bytes
    views: list[View]
    """They keep the memory alive."""


class _Merging(threading.local):
    launches: list[_Launch] | None = None


_merging = _Merging()


@contextlib.contextmanager
def merged(wanted: bool = True) -> Iterator[None]:
    """Successive launches of an elementwise kernel become one. None may need another's results."""
    _merging.launches = [] if wanted else None
    try:
        yield
    finally:
        try:
            flush()
        finally:
            _merging.launches = None


def flush() -> None:
    """Launch what waits to be merged."""
    if launches := _merging.launches:
        _merging.launches = []
        *starts, total = itertools.accumulate((each.blocks for each in launches), initial=0)
        data = struct.pack(f"<{_MERGED}I", *starts, *[total] * (_MERGED - len(starts)))
        data += b"".join(each.data for each in launches).ljust(_MERGED * len(launches[0].data), b"\0")
        _enqueue(launches[0].form, (total, 1, 1), data)
