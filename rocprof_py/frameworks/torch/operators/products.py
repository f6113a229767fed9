"""Products of matrices, which go to the stand-in for BLAS."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from rocprof_py.frameworks.torch import eager, streams
from rocprof_py.frameworks.torch.operators.reductions import reduce
from rocprof_py.frameworks.torch.operators.table import fills
from rocprof_py.libraries import elements
from rocprof_py.libraries.blas import products
from rocprof_py.libraries.blas.operands import Array, Handle, Job, Scalar

ELEMENTS = {
    torch.float16: elements.F16,
    torch.bfloat16: elements.BF16,
    torch.float32: elements.F32,
    torch.float64: elements.F64,
}


def _array(tensor: Tensor) -> Array:
    """The transpose, since BLAS counts down columns."""
    batch_step = tensor.stride(0) if tensor.dim() == 3 else 0
    down, across = (1 if tensor.size(dim) == 1 else tensor.stride(dim) for dim in (-1, -2))
    return Array(ELEMENTS[tensor.dtype], tensor.data_ptr(), False, batch_step, 0, down, across)


def _factor(tensor: Tensor) -> Tensor:
    return tensor if 1 in (*tensor.stride()[-2:], *tensor.shape[-2:]) else tensor.contiguous()


def multiply(out: Tensor, a: Tensor, b: Tensor, added: Any = None, alpha: Any = 1, beta: Any = 0) -> Any:
    """`out = alpha a b + beta added`, of matrices or of batches of them."""
    if a.dtype != b.dtype or (added is not None and added.dtype != out.dtype):
        given = ", ".join(str(each.dtype) for each in (added, a, b) if each is not None)
        raise RuntimeError(f"expected the matrices to have the same dtype, but got {given}")
    if a.dtype not in ELEMENTS or out.dtype not in (a.dtype, eager.wide(a.dtype)):
        return NotImplemented
    if out.numel():
        a, b, added = _factor(a), _factor(b), out if added is None else added.expand(out.shape)
        job = Job(Handle(0, streams.current_handle(out.device.index)), out.size(0) if out.dim() == 3 else 1)
        scalar = ELEMENTS[a.dtype].wide
        shape = out.size(-1), out.size(-2), a.size(-1)
        scalars = Scalar(scalar, alpha), Scalar(scalar, beta)
        products.multiply(job, shape, scalars, (_array(b), _array(a), _array(added), _array(out)))
    return None


@fills("mm", "bmm")
def _mm(out: Tensor, self: Tensor, mat2: Tensor, out_dtype: Any = None) -> Any:
    return multiply(out, self, mat2)


@fills("addmm")
def _addmm(out: Tensor, self: Tensor, mat1: Tensor, mat2: Tensor, beta: Any, alpha: Any) -> Any:
    return multiply(out, mat1, mat2, self, alpha, beta)


@fills("baddbmm")
def _baddbmm(out: Tensor, self: Tensor, batch1: Tensor, batch2: Tensor, beta: Any, alpha: Any) -> Any:
    return multiply(out, batch1, batch2, self, alpha, beta)


@fills("addmv")
def _addmv(out: Tensor, self: Tensor, mat: Tensor, vec: Tensor, beta: Any, alpha: Any) -> Any:
    return multiply(out[None], vec[None], mat.t(), self, alpha, beta)


@fills("dot", "vdot")
def _dot(out: Tensor, self: Tensor, tensor: Any = None, other: Any = None) -> Any:
    second = other if tensor is None else tensor
    if second.dtype != self.dtype or second.shape != self.shape:
        return NotImplemented
    return reduce("dot", ("SUM", "x * y", "total"), out, self.shape, [0], self.dtype, x=self, y=second)
