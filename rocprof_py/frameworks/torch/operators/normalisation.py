"""Softmax, and the normalisations of layers and batches. Each is one kernel, with more for its weights."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from rocprof_py.frameworks.torch import eager
from rocprof_py.frameworks.torch.operators.reductions import axes_of, kept, reduce
from rocprof_py.frameworks.torch.operators.table import fills

_EXPONENTIALS = "const T top = MAX(x), sum = SUM(exp(x - top));"
_SOFTMAXES = {
    "_softmax": f"{_EXPONENTIALS} EACH(out = exp(x - top) / sum)",
    "_log_softmax": f"{_EXPONENTIALS} const T shift = log(sum); EACH(out = x - top - shift)",
}
_SOFTMAX_GRADIENTS = {
    "_softmax_backward_data": "const T sum = SUM(g * y); EACH(out = y * (g - sum))",
    "_log_softmax_backward_data": "const T sum = SUM(g); EACH(out = g - exp(y) * sum)",
}
_MOMENTS = "const T centre = SUM(x) / length, variance = SUM(square(x - centre)) / length;"
_AFFINE = "EACH(out = (x - centre) * scale * (has_weight ? weight : 1) + bias)"


def _softmax(name: str, out: Tensor, self: Tensor, dim: int, half_to_float: bool) -> Any:
    if not self.is_floating_point():
        return NotImplemented
    return eager.launch(
        name, _SOFTMAXES[name], self.shape, self.dtype, {"out": out}, {"x": self}, axes_of(self, dim)
    )


def _softmax_gradient(
    name: str, out: Tensor, grad_output: Tensor, output: Tensor, dim: int, input_dtype: Any
) -> None:
    inputs, axes = {"g": grad_output, "y": output}, axes_of(output, dim)
    eager.launch(name, _SOFTMAX_GRADIENTS[name], output.shape, output.dtype, {"out": out}, inputs, axes)


for _name in _SOFTMAXES:
    fills(_name)(functools.partial(_softmax, _name))
for _name in _SOFTMAX_GRADIENTS:
    fills(_name)(functools.partial(_softmax_gradient, _name))


@fills("native_layer_norm")
def _layer_norm(
    out: Any, input: Tensor, normalized_shape: Sequence[int], weight: Any, bias: Any, eps: float
) -> Any:
    if not input.numel():
        return NotImplemented
    body = f"{_MOMENTS} const T scale = rsqrt(variance + eps); ONCE mean = centre, rstd = scale; {_AFFINE}"
    outputs = dict(zip(("out", "mean", "rstd"), out, strict=True))
    inputs = {"x": input, "weight": weight, "bias": bias, "eps": eps}
    axes = range(input.dim() - len(normalized_shape), input.dim())
    return eager.launch("layer_norm", body, input.shape, input.dtype, outputs, inputs, axes)


@fills("native_layer_norm_backward")
def _layer_norm_backward(
    out: Any,
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: Sequence[int],
    mean: Tensor,
    rstd: Tensor,
    weight: Any,
    bias: Any,
    output_mask: Sequence[bool],
) -> None:
    shape, split = input.shape, input.dim() - len(normalized_shape)
    axes = range(split, len(shape))
    inputs = {"g": grad_out, "x": input, "mean": kept(mean, shape, axes), "rstd": kept(rstd, shape, axes)}
    scaled, unit = "g * (has_weight ? weight : 1)", "(x - mean) * rstd"
    if out[0] is not None:
        body = (
            f"const T level = SUM({scaled}) / length, slope = SUM({scaled} * {unit}) / length;"
            f"EACH(out = rstd * ({scaled} - level - {unit} * slope))"
        )
        name = "layer_norm_backward"
        eager.launch(name, body, shape, input.dtype, {"out": out[0]}, inputs | {"weight": weight}, axes)
    if out[1] is not None:
        formula = "SUM", f"g * {unit}", "total"
        reduce("layer_norm_backward_weight", formula, out[1], shape, range(split), input.dtype, **inputs)
    if out[2] is not None:
        reduce("sum", ("SUM", "x", "total"), out[2], shape, range(split), input.dtype, x=grad_out, count=1.0)


def _by_channel(like: Tensor, **vectors: Tensor | None) -> dict[str, Any]:
    """Those that are absent or empty become None."""
    for name, vector in vectors.items():
        if vector is not None and vector.numel() not in (0, like.size(1)):
            raise RuntimeError(f"{name} should contain {like.size(1)} elements not {vector.numel()}")
    rest = [0] * (like.dim() - 2)
    return {
        name: eager.View(vector, [0, vector.stride(0), *rest])
        if vector is not None and vector.numel()
        else None
        for name, vector in vectors.items()
    }


def _given(operands: dict[str, Any]) -> dict[str, Any]:
    return {name: operand for name, operand in operands.items() if operand is not None}


@fills("native_batch_norm", "_native_batch_norm_legit")
def _batch_norm(
    out: Any,
    input: Tensor,
    weight: Any,
    bias: Any,
    training: bool,
    momentum: float,
    eps: float,
    running_mean: Any = None,
    running_var: Any = None,
) -> Any:
    if not input.numel():
        return NotImplemented
    inputs = {"x": input, "eps": eps, "momentum": momentum}
    inputs |= _by_channel(input, weight=weight, bias=bias, running_mean=running_mean, running_var=running_var)
    outputs = {"out": out[0]} | _given(_by_channel(input, mean=out[1], rstd=out[2]))
    body = _MOMENTS if training else "const T centre = running_mean, variance = running_var;"
    body += "const T scale = rsqrt(variance + eps);" + "ONCE mean = centre, rstd = scale;" * (
        "mean" in outputs
    )
    if training and running_mean is not None:
        outputs |= _by_channel(input, next_mean=running_mean, next_var=running_var)
        body += (
            "ONCE next_mean = running_mean + momentum * (centre - running_mean),"
            "next_var = running_var + momentum * (variance * length / (length - 1) - running_var);"
        )
    axes = [0, *range(2, input.dim())]
    if not training:  # Each element is a row of its own.
        axes = []
    return eager.launch("batch_norm", body + _AFFINE, input.shape, input.dtype, outputs, inputs, axes)


@fills("native_batch_norm_backward")
def _batch_norm_backward(
    out: Any,
    grad_out: Tensor,
    input: Tensor,
    weight: Any,
    running_mean: Any,
    running_var: Any,
    save_mean: Any,
    save_invstd: Any,
    train: bool,
    eps: float,
    output_mask: Sequence[bool],
) -> None:
    mean, spread = (save_mean, save_invstd) if train else (running_mean, running_var)
    inputs = {"g": grad_out, "x": input, "eps": eps} | _by_channel(
        input, weight=weight, mean=mean, spread=spread
    )
    outputs = _given({"out": out[0]} | _by_channel(input, grad_weight=out[1], grad_bias=out[2]))
    gradient = "g - level / length - (x - mean) * rstd * slope / length" if train else "g"
    statements = {
        "out": f"EACH(out = (has_weight ? weight : 1) * rstd * ({gradient}))",
        "grad_weight": "ONCE grad_weight = slope;",
        "grad_bias": "ONCE grad_bias = level;",
    }
    body = f"const T rstd = {'spread' if train else 'rsqrt(spread + eps)'};"
    body += "const T level = SUM(g), slope = SUM(g * (x - mean)) * rstd;" + "".join(
        map(statements.__getitem__, outputs)
    )
    axes = [0, *range(2, input.dim())]
    eager.launch("batch_norm_backward", body, input.shape, input.dtype, outputs, inputs, axes)
