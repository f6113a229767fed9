"""Reading and writing at places that a tensor gives. An index out of range stops the kernel."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rocprof_py.frameworks.torch import eager
from rocprof_py.frameworks.torch.eager import View
from rocprof_py.frameworks.torch.operators.table import fills, serves

_INDEX_TYPES = (torch.int32, torch.int64)
_PLACE = "checked(index, size) * stride"
_MEAN, _NONE = 1, 0
"""Kinds of reduction of a loss."""


def _without(tensor: Tensor, dim: int) -> tuple[View, dict[str, int]]:
    """A tensor with one axis left to `_PLACE`."""
    strides = list(tensor.stride())
    stride, strides[dim] = strides[dim], 0
    return View(tensor, strides), {"size": tensor.size(dim), "stride": stride}


def _along(index: Tensor, dim: int, rank: int) -> View:
    strides = [0] * rank
    strides[dim] = index.stride(0) if index.dim() else 0
    return View(index, strides)


def _gather(name: str, out: Tensor, source: Tensor, dim: int, index: Any) -> None:
    view, axis = _without(source, dim)
    inputs = {"x": view, "index": index, **axis}
    eager.launch(name, f"out = x_at({_PLACE})", out.shape, out.dtype, {"out": out}, inputs)


def _scatter(
    name: str, out: Tensor, dim: int, shape: Any, index: Any, source: Any, alpha: Any = None
) -> None:
    """With an `alpha`, it adds."""
    view, axis = _without(out, dim)
    body = f"out[{_PLACE}]" + (" = x" if alpha is None else ".add_atomically(T(alpha * x))")
    eager.launch(
        name, body, shape, out.dtype, {"out": view}, {"x": source, "index": index, "alpha": alpha, **axis}
    )


@fills("index_select")
def _index_select(out: Tensor, self: Tensor, dim: int, index: Tensor) -> Any:
    if not self.dim() or index.dim() > 1 or index.dtype not in _INDEX_TYPES:
        return NotImplemented
    return _gather("index_select", out, self, dim, _along(index, dim, self.dim()))


@fills("gather")
def _gather_elements(out: Tensor, self: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> Any:
    return _gather("gather", out, self, dim, index) if self.dim() == index.dim() > 0 else NotImplemented


def _scatter_elements(
    alpha: int | None, out: Tensor, self: Tensor, dim: int, index: Tensor, src: Any = None, value: Any = None
) -> Any:
    if not self.dim() == index.dim() > 0 or (src is not None and src.dim() != self.dim()):
        return NotImplemented
    source = value if src is None else View(src, src.stride())
    return _scatter("scatter", out.copy_(self), dim, index.shape, index, source, alpha)


fills("scatter")(functools.partial(_scatter_elements, None))
fills("scatter_add")(functools.partial(_scatter_elements, 1))


@fills("index_add", "index_copy")
def _index_add(out: Tensor, self: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any = None) -> Any:
    if (
        not self.dim() == source.dim() > 0
        or index.numel() != source.size(dim)
        or index.dtype not in _INDEX_TYPES
    ):
        return NotImplemented
    if self.dtype != source.dtype or self.narrow(dim, 0, 0).shape != source.narrow(dim, 0, 0).shape:
        return NotImplemented
    return _scatter(
        "index_add", out.copy_(self), dim, source.shape, _along(index, dim, self.dim()), source, alpha
    )


@fills("embedding_dense_backward")
def _embedding_backward(
    out: Tensor,
    grad_output: Tensor,
    indices: Tensor,
    num_weights: int,
    padding_idx: int,
    scale_grad_by_freq: bool,
) -> Any:
    if scale_grad_by_freq:
        return NotImplemented
    total = out.new_zeros(out.shape, dtype=eager.wide(out.dtype)) if out.element_size() < 4 else out.zero_()
    body = f"if (index != padding) out[{_PLACE}].add_atomically(x)"
    outputs = {"out": View(total, [0] * indices.dim() + [total.stride(1)])}
    inputs = {"x": grad_output, "index": indices[..., None], "padding": padding_idx}
    inputs |= {"size": num_weights, "stride": total.stride(0)}
    eager.launch("embedding_backward", body, grad_output.shape, out.dtype, outputs, inputs)
    return out.copy_(total)


def _indexed(
    self: Tensor, indices: Sequence[Tensor | None]
) -> tuple[list[int], View, str, dict[str, Any]] | None:
    """The shape of `self[indices]`, `self` over that shape, and the offset into it with what that needs."""
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    if (
        not given
        or len(indices) > self.dim()
        or any(index.dtype not in _INDEX_TYPES for index in given.values())
    ):
        return None
    common = list(torch.broadcast_shapes(*(index.shape for index in given.values())))
    others = [dim for dim in range(self.dim()) if dim not in given]
    first = min(given) if max(given) - min(given) < len(given) else 0

    def spliced(outer: list[int], middle: Sequence[int]) -> list[int]:
        return [*outer[:first], *middle, *outer[first:]]

    inputs: dict[str, Any] = {}
    for number, (dim, index) in enumerate(given.items()):
        index = index.to(self.device)
        inputs[f"index{number}"] = View(
            index, spliced([0] * len(others), eager.broadcast(index, common).strides)
        )
        inputs |= {f"size{number}": self.size(dim), f"stride{number}": self.stride(dim)}
    offset = " + ".join(f"wrapped(index{n}, size{n}) * stride{n}" for n in range(len(given)))
    view = View(self, spliced([self.stride(dim) for dim in others], [0] * len(common)))
    return spliced([self.size(dim) for dim in others], common), view, offset, inputs


def _with_positions(self: Tensor, indices: Sequence[Tensor | None]) -> list[Tensor | None]:
    """Each mask becomes the positions that it selects."""
    found: list[Tensor | None] = []
    for index in indices:
        if index is None or index.dtype not in (torch.bool, torch.uint8):
            found.append(index)
        elif index.shape == self.shape[len(found) : len(found) + index.dim()] and index.dim():
            found += index.nonzero().unbind(1)
        else:
            return []
    return found


@serves("index.Tensor")
def _index(self: Tensor, indices: Sequence[Tensor | None]) -> Any:
    if self.dtype not in eager.TYPES or not self.is_cuda or self.is_neg() or not self.numel():
        return NotImplemented
    if not (found := _indexed(self, _with_positions(self, indices))):
        return NotImplemented
    shape, view, offset, inputs = found
    out = self.new_empty(shape)
    eager.launch("index", f"out = x_at({offset})", shape, self.dtype, {"out": out}, {"x": view, **inputs})
    return out


@serves("_index_put_impl_")
def _index_put(self: Tensor, indices: Sequence[Any], values: Tensor, accumulate: bool, unsafe: bool) -> Any:
    if self.dtype not in eager.TYPES or values.dtype != self.dtype or not self.is_cuda or not self.numel():
        return NotImplemented
    *skipped, mask = indices
    is_mask = mask is not None and mask.dtype is torch.bool and all(index is None for index in skipped)
    if is_mask and not values.dim() and not accumulate:
        end = len(skipped) + mask.dim()
        if mask.shape == self.shape[len(skipped) : end]:
            return self.masked_fill_(mask.to(self.device)[(..., *[None] * (self.dim() - end))], values)
    if not (found := _indexed(self, _with_positions(self, indices))):
        return NotImplemented
    shape, view, offset, inputs = found
    body = f"out[{offset}]" + (".add_atomically(T(x))" if accumulate else " = x")
    source = values.to(self.device) if values.dim() else values
    eager.launch("index_put", body, shape, self.dtype, {"out": view}, {"x": source, **inputs})
    return self


def _of_classes(self: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int) -> dict[str, Any]:
    if target.dtype not in (torch.int64, torch.uint8):
        raise RuntimeError(f"expected scalar type Long but found {target.dtype}")
    return {
        "target": target,
        "weight": None if weight is None else View(weight.contiguous(), [0] * target.dim()),
        "ignored": ignore_index,
        "size": self.size(-1),
    }


def _weight(weight: Tensor | None) -> str:
    return "T(1)" if weight is None else "weight_at(checked(target, size))"


@fills("nll_loss_forward")
def _nll_loss(out: Any, self: Tensor, target: Tensor, weight: Any, reduction: int, ignore_index: int) -> Any:
    if self.dim() != target.dim() + 1 or not self.numel():
        return NotImplemented
    inputs = _of_classes(self, target, weight, ignore_index)
    inputs |= {"x": View(self, self.stride()[:-1]), "stride": self.stride(-1)}
    loss = f"target == ignored ? T(0) : -{_weight(weight)} * x_at(checked(target, size) * stride)"
    outputs = {"out": out[0], "total_weight": out[1]}
    if reduction == _NONE and target.dim():
        return eager.launch(
            "nll_loss", f"out = {loss}; total_weight = 0", target.shape, self.dtype, outputs, inputs
        )
    body = (
        f"const T loss = SUM({loss}), count = SUM(target == ignored ? T(0) : {_weight(weight)});"
        f"ONCE total_weight = count, out = loss{' / count' * (reduction == _MEAN)}"
    )
    return eager.launch("nll_loss", body, target.shape, self.dtype, outputs, inputs, range(target.dim()))


@fills("nll_loss_backward")
def _nll_loss_backward(
    out: Tensor,
    grad_output: Tensor,
    self: Tensor,
    target: Tensor,
    weight: Any,
    reduction: int,
    ignore_index: int,
    total_weight: Tensor,
) -> Any:
    if self.dim() != target.dim() + 1 or not self.numel():
        return NotImplemented
    inputs = _of_classes(self, target, weight, ignore_index)
    inputs |= {"g": grad_output, "total_weight": total_weight, "stride": out.stride(-1)}
    gradient = f"-{_weight(weight)} * g{' / total_weight' * (reduction == _MEAN)}"
    body = f"if (target != ignored) out[checked(target, size) * stride] = {gradient}"
    outputs = {"out": View(out.zero_(), out.stride()[:-1])}
    return eager.launch("nll_loss_backward", body, target.shape, self.dtype, outputs, inputs)
