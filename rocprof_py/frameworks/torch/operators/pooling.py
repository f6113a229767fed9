"""Pooling over the last two axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from rocprof_py.frameworks.torch import eager
from rocprof_py.frameworks.torch.eager import View
from rocprof_py.frameworks.torch.operators.convolution import Windows, for_each_axis
from rocprof_py.frameworks.torch.operators.table import fills

_SPAN = "const i32 {low} = {at} * {whole} / {parts}, {high} = (({at} + 1) * {whole} + {parts} - 1) / {parts};"
"""The elements that a part of an axis touches."""


def _windows(
    size: Sequence[int], stride: Sequence[int], padding: Sequence[int], dilation: Sequence[int]
) -> Windows:
    return Windows(*(for_each_axis(values, 2) for values in (size, stride or size, padding, dilation)))


def _pool(
    name: str, body: str, image: Tensor, windows: Windows, outputs: dict[str, Tensor], **numbers: Any
) -> None:
    test, inputs = windows.over(image)
    *leading, height, width = outputs["out"].shape
    laid = {key: View(out, [*out.stride()[:-2], 0, 0, *out.stride()[-2:]]) for key, out in outputs.items()}
    shape, axes = [*leading, *windows.size, height, width], [len(leading), len(leading) + 1]
    eager.launch(
        name, body.replace("INSIDE", f"({test})"), shape, image.dtype, laid, inputs | numbers, axes, 1
    )


@fills("max_pool2d_with_indices")
def _max_pool(
    out: Any, self: Tensor, kernel_size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> None:
    body = """
    T best = lowest<T>(); i64 found = -1;
    EACH(if (INSIDE) {
      const T value = x_at(0); const i64 own = at0 * size1 + at1;
      if (found < 0 || value > best || value != value || (value == best && own < found))
        best = value, found = own;
    })
    out = best, place = found"""
    _pool(
        "max_pool",
        body,
        self,
        _windows(kernel_size, stride, padding, dilation),
        {"out": out[0], "place": out[1]},
    )


@fills("max_pool2d_with_indices_backward")
def _max_pool_backward(
    out: Tensor,
    grad_output: Tensor,
    self: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
    indices: Tensor,
) -> None:
    grad_output, rank = grad_output.contiguous(), out.dim()
    term = "INSIDE && place_at(OFFSET) == own ? g_at(OFFSET) : 0"
    inputs = {
        "place": View(indices.contiguous(), [*grad_output.stride()[:-2], 0, 0, 0, 0]),
        "own": View(None, [*[0] * (rank - 2), out.size(-1), 1, 0, 0]),
    }
    _spread(
        "max_pool_backward", term, out, grad_output, _windows(kernel_size, stride, padding, dilation), inputs
    )


def _spread(
    name: str, term: str, out: Tensor, grad: Tensor, windows: Windows, inputs: dict[str, Any]
) -> None:
    """Each element of the image adds a term for each window that it lies in."""
    test, offset, needed = windows.onto(grad.shape[-2:], grad.stride()[-2:], out.dim() - 2)
    inputs = inputs | needed | {"g": View(grad, [*grad.stride()[:-2], 0, 0, 0, 0])}
    body = f"out = SUM({term.replace('INSIDE', f'({test})').replace('OFFSET', offset)})"
    outputs, axes = {"out": View(out, [*out.stride(), 0, 0])}, [out.dim(), out.dim() + 1]
    eager.launch(name, body, [*out.shape, *windows.size], out.dtype, outputs, inputs, axes, 1)


def _divisor(
    image: Tensor, windows: Windows, counts_padding: bool, given: int | None, start: str
) -> tuple[str, dict[str, int]]:
    """What a window's sum is divided by. `start` is its first coordinate on the axis `{0}`."""
    numbers = {"divisor": given or 0}
    for axis in range(2):
        margin = windows.padding[axis] * counts_padding
        numbers |= {f"low{axis}": -margin, f"high{axis}": image.size(axis - 2) + margin}
        numbers |= {f"span{axis}": windows.size[axis], f"pad{axis}": windows.padding[axis]}
    extent = f"(min({start} + span{{0}}, high{{0}}) - max({start}, low{{0}}))"
    return f"T(divisor ? divisor : {extent.format(0)} * {extent.format(1)})", numbers


@fills("avg_pool2d")
def _average_pool(
    out: Tensor,
    self: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> None:
    windows = _windows(kernel_size, stride, padding, [1])
    divisor, numbers = _divisor(self, windows, count_include_pad, divisor_override, "at{0}")
    _pool("avg_pool", f"out = SUM(INSIDE ? x_at(0) : 0) / {divisor}", self, windows, {"out": out}, **numbers)


@fills("avg_pool2d_backward")
def _average_pool_backward(
    out: Tensor,
    grad_output: Tensor,
    self: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> None:
    windows = _windows(kernel_size, stride, padding, [1])
    divisor, numbers = _divisor(self, windows, count_include_pad, divisor_override, "at{0} - pad{0}")
    _spread("avg_pool_backward", f"INSIDE ? g_at(OFFSET) / {divisor} : 0", out, grad_output, windows, numbers)


def _adaptive(name: str, term: str, result: str, out: Tensor, source: Tensor) -> None:
    """Each element of `out` adds a term for each one of `source` that it overlaps."""
    inputs: dict[str, Any] = {"x": View(source, [*source.stride()[:-2], 0, 0])}
    body = ""
    for n in range(2):
        inputs |= {f"at{n}": eager.axis(out.dim() - 2 + n, out.dim()), f"step{n}": source.stride(n - 2)}
        inputs |= {f"whole{n}": source.size(n - 2), f"parts{n}": out.size(n - 2)}
        body += _SPAN.format(
            low=f"low{n}", high=f"high{n}", at=f"i32(at{n})", whole=f"i32(whole{n})", parts=f"i32(parts{n})"
        )
    body += (
        "T total = 0; for (i32 i0 = low0; i0 < high0; i0++) for (i32 i1 = low1; i1 < high1; i1++)"
        f"{{ const T value = x_at(i0 * step0 + i1 * step1); {term}; }} out = {result}"
    )
    eager.launch(name, body, out.shape, out.dtype, {"out": out}, inputs)


@fills("_adaptive_avg_pool2d")
def _adaptive_pool(out: Tensor, self: Tensor, output_size: Any) -> None:
    _adaptive("adaptive_avg_pool", "total += value", "total / ((high0 - low0) * (high1 - low1))", out, self)


@fills("_adaptive_avg_pool2d_backward")
def _adaptive_pool_backward(out: Tensor, grad_output: Tensor, self: Tensor) -> None:
    spans = "".join(
        _SPAN.format(
            low=f"from{n}", high=f"to{n}", at=f"i{n}", whole=f"i32(parts{n})", parts=f"i32(whole{n})"
        )
        for n in range(2)
    )
    term = f"{spans} total += value / ((to0 - from0) * (to1 - from1))"
    _adaptive("adaptive_avg_pool_backward", term, "total", out, grad_output)
