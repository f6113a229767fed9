"""Convolutions, as products with a matrix that has a column for each window of the image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rocprof_py.frameworks.torch import eager, internals
from rocprof_py.frameworks.torch.eager import View
from rocprof_py.frameworks.torch.operators.products import ELEMENTS, multiply
from rocprof_py.frameworks.torch.operators.table import serves


def for_each_axis(values: Sequence[int], rank: int) -> list[int]:
    return list(values) * rank if len(values) == 1 else list(values)


class Windows(NamedTuple):
    """Each has a value for each axis of the image."""

    size: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]

    def over(self, image: Tensor) -> tuple[str, dict[str, Any]]:
        """For a shape of the image's leading axes, the window's and the result's: the element `x` of the
        image, its coordinates `at0` and so on, and the test for whether it is not padding."""
        rank = len(self.size)
        leading, steps = image.stride()[:-rank], image.stride()[-rank:]
        strides = [*leading, *map(int.__mul__, steps, self.dilation), *map(int.__mul__, steps, self.stride)]
        inputs: dict[str, Any] = {"x": View(image, strides, -sum(map(int.__mul__, steps, self.padding)))}
        for axis in range(rank):
            own = [0] * len(strides)
            own[axis - 2 * rank], own[axis - rank] = self.dilation[axis], self.stride[axis]
            inputs |= {
                f"at{axis}": View(None, own, -self.padding[axis]),
                f"size{axis}": image.size(axis - rank),
            }
        return " && ".join(f"u64(at{axis}) < size{axis}" for axis in range(rank)), inputs

    def onto(
        self, sizes: Sequence[int], steps: Sequence[int], leading: int
    ) -> tuple[str, str, dict[str, Any]]:
        """For a shape of the image and then the window: whether a window of a result of these `sizes` has
        that element there, the offset of that window by these `steps`, and what both need."""
        rank = len(self.size)
        inputs: dict[str, Any] = {}
        for axis in range(rank):
            own = [0] * (leading + 2 * rank)
            own[axis - 2 * rank], own[axis - rank] = 1, -self.dilation[axis]
            inputs[f"at{axis}"] = View(None, own, self.padding[axis])
            inputs |= {f"by{axis}": self.stride[axis], f"size{axis}": sizes[axis], f"step{axis}": steps[axis]}
        test = " && ".join(
            f"u64(at{n}) < size{n} * by{n} && u32(at{n}) % u32(by{n}) == 0" for n in range(rank)
        )
        return test, " + ".join(f"u32(at{n}) / u32(by{n}) * step{n}" for n in range(rank)), inputs


def _columns(image: Tensor, windows: Windows, sizes: Sequence[int], groups: int) -> Tensor:
    """As [group, channel and place in the window, image and window]."""
    (images, channels), rank = image.shape[:2], len(sizes)
    columns = image.new_empty((channels, *windows.size, images, *sizes))
    test, inputs = windows.over(image)
    out = columns.movedim(rank + 1, 0)
    eager.launch("im2col", f"out = {test} ? x_at(0) : 0", out.shape, image.dtype, {"out": out}, inputs)
    return columns.view(groups, -1, images * math.prod(sizes))


def _by_group(result: Tensor, groups: int) -> Tensor:
    """As [group, channel, image and window]."""
    return result.transpose(0, 1).reshape(groups, result.size(1) // groups, -1)


def _product(a: Tensor, b: Tensor, dtype: torch.dtype) -> Tensor:
    out = a.new_empty((a.size(0), a.size(1), b.size(2)), dtype=dtype)
    multiply(out, a, b)
    return out


def _bias(bias: Tensor | None, rank: int) -> View | None:
    return None if bias is None else View(bias, [0, bias.stride(0), *[0] * rank])


def _forward(out: Tensor, image: Tensor, weight: Tensor, bias: Any, windows: Windows, groups: int) -> None:
    columns = _columns(image, windows, out.shape[2:], groups)
    product = _product(weight.reshape(groups, -1, columns.size(1)), columns, eager.wide(out.dtype))
    laid = product.view(out.size(1), out.size(0), *out.shape[2:]).transpose(0, 1)
    eager.elementwise("convolution_bias", "x + bias", out, out.dtype, x=laid, bias=_bias(bias, out.dim() - 2))


def _backward(out: Tensor, result: Tensor, weight: Tensor, bias: Any, windows: Windows, groups: int) -> None:
    """The gradient of the image, which is also a transposed convolution."""
    rank, factor = out.dim() - 2, weight.reshape(groups, weight.size(0) // groups, -1).mT
    columns = _product(factor, _by_group(result, groups), eager.wide(out.dtype))
    columns = columns.view(out.size(1), *windows.size, out.size(0), *result.shape[2:])
    steps = columns.stride()
    test, offset, inputs = windows.onto(result.shape[2:], steps[-rank:], 2)
    inputs |= {"x": View(columns, [steps[rank + 1], steps[0], *[0] * rank, *steps[1 : rank + 1]])}
    inputs |= {"bias": _bias(bias, 2 * rank)}
    body = f"out = SUM({test} ? x_at({offset}) : 0) + bias"
    outputs, shape = {"out": View(out, [*out.stride(), *[0] * rank])}, [*out.shape, *windows.size]
    eager.launch("col2im", body, shape, out.dtype, outputs, inputs, range(rank + 2, len(shape)), 1)


def _windows(weight: Tensor, *settings: Sequence[int]) -> Windows:
    return Windows(weight.shape[2:], *(for_each_axis(values, weight.dim() - 2) for values in settings))


def _is_served(input: Tensor, weight: Tensor) -> bool:
    return bool(input.dtype in ELEMENTS and input.numel() and weight.numel())


@serves("convolution")
def _convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Any:
    if not _is_served(input, weight):
        return NotImplemented
    for name, other in {"weight": weight, "bias": bias}.items():
        if other is not None and other.dtype != input.dtype:
            raise RuntimeError(
                f"Input type ({input.dtype}) and {name} type ({other.dtype}) should be the same"
            )
    settings = stride, padding, dilation, transposed, output_padding, groups
    layout = internals.convolution_layout(input, weight, bias, *settings)  # which checks the shapes too
    windows = _windows(weight, stride, padding, dilation)
    extra = for_each_axis(output_padding, weight.dim() - 2)
    sizes = [
        (length - 1) * step - 2 * pad + gap * (size - 1) + more + 1
        if transposed
        else (length + 2 * pad - gap * (size - 1) - 1) // step + 1
        for length, size, step, pad, gap, more in zip(input.shape[2:], *windows, extra, strict=True)
    ]
    shape = input.size(0), weight.size(1) * groups if transposed else weight.size(0), *sizes
    out = torch.empty(shape, dtype=input.dtype, device=input.device, memory_format=layout)
    (_backward if transposed else _forward)(out, input, weight, bias, windows, groups)
    return out


@serves("convolution_backward")
def _convolution_backward(
    grad_output: Tensor,
    input: Tensor,
    weight: Tensor,
    bias_sizes: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    output_mask: Sequence[bool],
) -> Any:
    if not _is_served(input, weight):
        return NotImplemented
    settings = stride, padding, dilation, transposed, output_padding, groups
    layout = internals.convolution_layout(input, weight, None, *settings)
    windows = _windows(weight, stride, padding, dilation)
    of_input = of_weight = of_bias = None
    if output_mask[0]:
        of_input = torch.empty_like(input, memory_format=layout)
        (_forward if transposed else _backward)(of_input, grad_output, weight, None, windows, groups)
    if output_mask[1]:
        image, result = (grad_output, input) if transposed else (input, grad_output)
        columns = _columns(image, windows, result.shape[2:], groups)
        of_weight = _product(_by_group(result, groups), columns.mT, weight.dtype)
        of_weight = of_weight.view(weight.shape).contiguous(memory_format=layout)
    if output_mask[2]:
        of_bias = grad_output.sum([0, *range(2, grad_output.dim())])
    return of_input, of_weight, of_bias
