"""Making, copying and joining tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rocprof_py.frameworks.torch import allocator, eager, internals, layouts, streams
from rocprof_py.frameworks.torch.operators.table import fills, serves
from rocprof_py.runtime import api as runtime

_BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


@serves("empty.memory_format")
def _empty(
    size: Sequence[int], dtype: Any, layout: Any, device: Any, pin_memory: Any, memory_format: Any
) -> Any:
    like = torch.empty(size, dtype=dtype, device="meta", memory_format=memory_format)
    return allocator.empty(like.shape, like.stride(), like.dtype)


@serves("empty_strided")
def _empty_strided(size: Any, stride: Any, dtype: Any, layout: Any, device: Any, pin_memory: Any) -> Any:
    like = torch.empty_strided(size, stride, dtype=dtype, device="meta")
    return allocator.empty(size, stride, like.dtype)


@serves("resize_")
def _resize(self: Tensor, size: Sequence[int], memory_format: Any) -> Any:
    if self.untyped_storage().nbytes():
        streams.settle()
    return internals.cpu_kernel(torch.ops.aten.resize_.default, self, size, memory_format=memory_format)


@serves("set_")
def _set(self: Tensor) -> Any:
    return self.set_(internals.new_storage(0), 0, (0,), (1,))


@serves("record_stream")
def _record_stream(self: Tensor, s: object) -> None:
    allocator.share(self.untyped_storage().data_ptr())


@serves("_local_scalar_dense")
def _item(self: Tensor) -> Any:
    return self.cpu().item()


@serves("equal")
def _equal(self: Tensor, other: Tensor) -> Any:
    return self.shape == other.shape and bool((self == other).all())


@serves("copy_")
def _copy(self: Tensor, src: Tensor, non_blocking: bool) -> Any:
    if src.is_meta:
        raise NotImplementedError("Cannot copy out of meta tensor; no data!")
    src = src if src.shape == self.shape else src.expand(self.shape)
    if not self.numel():
        return self
    if layouts.has_same_bytes(self, src):
        if self.data_ptr() != src.data_ptr():
            _transfer(self, src, non_blocking)
    elif self.device != src.device:
        # Each side converts for itself, and the host does so where it can.
        dtype = self.dtype if self.is_cuda else src.dtype
        near = self if self.dtype == dtype and layouts.is_dense(self) else torch.empty_like(self, dtype=dtype)
        far = torch.empty_like(near, device=src.device)
        internals.copy_lazy_signs(near, far)
        _transfer(
            near, src if layouts.has_same_bytes(near, src) else far.copy_(src), non_blocking and self.is_cuda
        )
        if near is not self:
            self.copy_(near)
    elif (self.is_conj(), self.is_neg()) != (src.is_conj(), src.is_neg()):
        return NotImplemented
    elif self.dtype == src.dtype and self.element_size() in _BITS and not (self.is_conj() or self.is_neg()):
        bits = _BITS[self.element_size()]
        eager.elementwise("copy", "x", self.view(bits), bits, x=src.view(bits))
    elif self.dtype in eager.TYPES and src.dtype in eager.TYPES:
        eager.elementwise("convert", "x", self, src.dtype, x=src)
    else:
        return NotImplemented
    return self


def _transfer(target: Tensor, source: Tensor, non_blocking: bool) -> None:
    eager.flush()
    between_devices = target.is_cuda and source.is_cuda and target.device != source.device
    ends = [torch.cuda.current_stream(each.device) for each in (source, target)] if between_devices else []
    with streams.on_device((source if source.is_cuda else target).device.index):
        if ends:
            ends[0].wait_stream(ends[1])
        runtime.memcpy_async(target.data_ptr(), source.data_ptr(), target.nbytes, streams.current())
        if ends:
            ends[1].wait_stream(ends[0])
        elif not non_blocking and target.device != source.device:
            runtime.stream_synchronize(streams.current())


@fills("fill")
def _fill(out: Tensor, self: Tensor, value: Any) -> Any:
    if isinstance(value, Tensor) and value.is_cuda:
        return out.copy_(value)
    held = torch.full((), value, dtype=out.dtype, device="cpu")  # which refuses what does not fit
    bits = _BITS[out.element_size()]
    return eager.elementwise("fill", "value", out.view(bits), bits, value=held.view(bits))


@fills("zero")
def _zero(out: Tensor, self: Tensor) -> Any:
    return _fill(out, self, 0)


@fills("arange")
def _arange(out: Tensor, start: Any, end: Any, step: Any) -> None:
    kind, compute = (float, torch.float64) if out.is_floating_point() else (int, torch.int64)
    inputs = {"start": kind(start), "by": kind(step), "i": eager.axis(0, 1)}
    eager.launch("arange", "out = start + i * by", [out.numel()], compute, {"out": out.view(-1)}, inputs)


@fills("eye")
def _eye(out: Tensor, n: int, m: int = 0) -> None:
    eager.elementwise("eye", "!offset", out, out.dtype, offset=eager.View(None, (1, -1)))


@fills("cat")
def _cat(out: Tensor, tensors: Sequence[Tensor], dim: int) -> None:
    start = 0
    for tensor in (tensor for tensor in tensors if tensor.numel()):
        part = out.narrow(dim, start, tensor.size(dim))
        eager.elementwise("cat", "x", part, out.dtype, x=tensor)
        start += tensor.size(dim)


@fills("flip")
def _flip(out: Tensor, self: Tensor, dims: Sequence[int]) -> None:
    flipped = {dim % self.dim() for dim in dims if self.dim()}
    strides = [-step if dim in flipped else step for dim, step in enumerate(self.stride())]
    last = sum((self.size(dim) - 1) * self.stride(dim) for dim in flipped)
    eager.elementwise("flip", "x", out, out.dtype, x=eager.View(self, strides, last))


def _triangle(name: str, comparison: str) -> None:
    @fills(name)
    def triangle(out: Tensor, self: Tensor, diagonal: int) -> None:
        above = eager.View(None, [0] * (self.dim() - 2) + [-1, 1], -diagonal)
        eager.elementwise(name, f"above {comparison} 0 ? x : T(0)", out, out.dtype, x=self, above=above)


_triangle("tril", "<=")
_triangle("triu", ">=")
