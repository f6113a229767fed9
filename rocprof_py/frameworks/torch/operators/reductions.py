"""Sums, extremes, norms and scans along axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rocprof_py.frameworks.torch import eager
from rocprof_py.frameworks.torch.operators.table import fills
from rocprof_py.runtime import api as runtime

_LEAST_FOR_A_THREAD = 32
"""Terms, below which a second launch costs more than it saves."""
_BLOCKS_FOR_A_UNIT = 4
_LEAST_TO_COALESCE = 1 << 17
"""Elements, below which short rows matter more than whole cache lines."""
_NORMS = {
    0: ("SUM", "x != 0", "total"),
    1: ("SUM", "fabs(x)", "total"),
    2: ("SUM", "x * x", "sqrt(total)"),
    math.inf: ("MAX", "fabs(x)", "total"),
    -math.inf: ("MIN", "fabs(x)", "total"),
}


def axes_of(tensor: Tensor, dim: int | Sequence[int] | None) -> list[int]:
    """None, and an empty list, stand for all."""
    given = [dim] if isinstance(dim, int) else dim or range(tensor.dim())
    return sorted({each % tensor.dim() for each in given}) if tensor.dim() else []


def kept(out: Tensor, shape: Sequence[int], axes: Sequence[int]) -> eager.View:
    """A reduction's result, which may or may not have kept the axes, over the whole shape."""
    steps = iter(step for size, step in zip(out.shape, out.stride(), strict=True) if size != 1)
    return eager.View(
        out, [0 if axis in axes or size == 1 else next(steps) for axis, size in enumerate(shape)]
    )


def reduce(
    name: str,
    formula: tuple[str, str, str],
    out: Tensor,
    shape: Sequence[int],
    axes: Sequence[int],
    compute: torch.dtype,
    **inputs: Any,
) -> None:
    """`formula` is the macro that folds, its term, and the result from the `total` and the numbers."""
    fold, term, result = formula
    length, first = math.prod(shape[axis] for axis in axes), next(iter(inputs.values()))
    is_along_memory = any(eager.broadcast(first, shape).strides[axis] == 1 for axis in axes)
    rows = out.numel()
    is_across = not is_along_memory and rows >= eager.LANES and rows * length >= _LEAST_TO_COALESCE
    width = 1 if is_across else eager.row_width(rows, length, True)
    threads = _BLOCKS_FOR_A_UNIT * eager.THREADS * runtime.device_model().chip.compute_units
    parts = min(length // (width * _LEAST_FOR_A_THREAD), threads // max(rows * width, 1))
    if parts > 1:
        partial = out.new_empty((parts, *out.shape), dtype=eager.wide(compute))
        body = f"const T total = {fold}({term}); ONCE out[part * k.rows] = total"
        outputs = {"out": kept(partial[0], shape, axes)}
        eager.launch(name, body, shape, compute, outputs, inputs, axes, width, parts)
        numbers = {key: value for key, value in inputs.items() if isinstance(value, int | float)}
        inputs, shape, axes, term = {"x": partial, **numbers}, partial.shape, [0], "x"
        width = eager.row_width(rows, parts, rows == 1)
    body = f"const T total = {fold}({term}); ONCE out = {result}"
    eager.launch(name, body, shape, compute, {"out": kept(out, shape, axes)}, inputs, axes, width)


def _simple(
    name: str,
    formula: tuple[str, str, str],
    out: Tensor,
    self: Tensor,
    dim: Any = None,
    keepdim: bool = False,
    dtype: Any = None,
) -> None:
    axes = axes_of(self, dim)
    count = float(math.prod(self.size(axis) for axis in axes))
    # Each term is rounded to the result's type first.
    source = self if torch.promote_types(self.dtype, out.dtype) == out.dtype else self.to(out.dtype)
    reduce(name, formula, out, self.shape, axes, out.dtype, x=source, count=count)


for _name, _formula in {
    "sum": ("SUM", "x", "total"),
    "nansum": ("SUM", "x != x ? 0 : x", "total"),
    "mean": ("SUM", "x", "total / count"),
    "prod": ("PRODUCT", "x", "total"),
    "amax": ("MAX", "x", "total"),
    "amin": ("MIN", "x", "total"),
}.items():
    fills(_name)(functools.partial(_simple, _name, _formula))


def _logical(name: str, fold: str, out: Tensor, self: Tensor, dim: Any = None, keepdim: bool = False) -> None:
    axes = [] if dim == [] else axes_of(self, dim)
    source = self if self.dtype is not torch.float64 else self != 0
    reduce(name, (fold, "x != 0", "total > 0"), out, self.shape, axes, torch.float32, x=source)


fills("any")(functools.partial(_logical, "any", "MAX"))
fills("all")(functools.partial(_logical, "all", "MIN"))


def _extreme(name: str, out: Any, self: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The value, its first place, or both."""
    fold, axes = name[-3:].upper(), axes_of(self, dim)
    if not self.numel():
        return NotImplemented
    if isinstance(out, Tensor) and not name.startswith("arg"):
        return reduce(name, (fold, "x", "total"), out, self.shape, axes, self.dtype, x=self)
    results = {"place": out} if isinstance(out, Tensor) else {"value": out[0], "place": out[1]}
    steps = [math.prod(self.size(later) for later in axes if later > axis) for axis in range(self.dim())]
    position = eager.View(None, [step * (axis in axes) for axis, step in enumerate(steps)])
    body = (
        f"const T best = {fold}(x); const u32 found = FOLD(smaller, ~0u, same(T(x), best) ? position : ~0u);"
        f"ONCE {{ place = found; {'value = best;' * ('value' in results)} }}"
    )
    outputs = {key: kept(tensor, self.shape, axes) for key, tensor in results.items()}
    return eager.launch(name, body, self.shape, self.dtype, outputs, {"x": self, "position": position}, axes)


for _name in ("max", "min", "argmax", "argmin"):
    fills(_name)(functools.partial(_extreme, _name))


@fills("linalg_vector_norm")
def _vector_norm(out: Tensor, self: Tensor, ord: float, dim: Any, keepdim: bool, dtype: Any) -> Any:
    if not self.numel():
        return NotImplemented
    formula = _NORMS.get(ord, ("SUM", "pow(fabs(x), order)", "pow(total, 1 / order)"))
    return reduce("norm", formula, out, self.shape, axes_of(self, dim), out.dtype, x=self, order=float(ord))


def _spread(name: str, out: Any, self: Tensor, dim: Any, correction: Any, keepdim: bool) -> None:
    axes = axes_of(self, dim)
    count = math.prod(self.size(axis) for axis in axes)
    spread, mean = (out, None) if isinstance(out, Tensor) else out
    centre = torch.empty_like(spread, dtype=eager.wide(self.dtype))
    reduce(
        "mean",
        ("SUM", "x", "total / count"),
        centre,
        self.shape,
        axes,
        self.dtype,
        x=self,
        count=float(count),
    )
    formula = (
        "SUM",
        "square(x - centre)",
        "sqrt(total / count)" if name.startswith("std") else "total / count",
    )
    inputs = {
        "centre": kept(centre, self.shape, axes),
        "count": max(count - (1.0 if correction is None else correction), 0) * 1.0,
    }
    reduce(name, formula, spread, self.shape, axes, self.dtype, x=self, **inputs)
    if mean is not None:
        mean.copy_(centre)


for _name in ("var", "std", "var_mean", "std_mean"):
    fills(_name)(functools.partial(_spread, _name))


def _scan(name: str, combine: str, unit: int, out: Tensor, self: Tensor, dim: int, dtype: Any) -> None:
    body = f"""
    T carried = {unit};
    EACH(T own = x;
         for (u32 gap = 1; gap < width; gap *= 2) {{
           const T lower = from_lane(own, threadIdx.x - gap);
           if (lane >= gap) own = {combine}(lower, own);
         }}
         out = own = {combine}(carried, own);
         carried = from_lane(own, threadIdx.x | width - 1))"""
    width = eager.LANES if self.dim() and self.stride(dim) == 1 else 1
    inputs = {"x": self if torch.promote_types(self.dtype, out.dtype) == out.dtype else self.to(out.dtype)}
    eager.launch(name, body, self.shape, out.dtype, {"out": out}, inputs, axes_of(self, dim), width)


fills("cumsum")(functools.partial(_scan, "cumsum", "plus", 0))
fills("cumprod")(functools.partial(_scan, "cumprod", "times", 1))
