"""Operators that work element by element. An expression names their arguments as ATen does."""

from __future__ import annotations

import functools
import re
from typing import Any

import torch
from torch import Tensor

from rocprof_py.frameworks.torch import eager
from rocprof_py.frameworks.torch.operators.table import FILLING, Handler, fills

_LIBRARY = (
    "acos acosh asin asinh atan atanh cos cosh erf erfc erfinv exp exp2 expm1 lgamma log log10 log1p log2 "
    "rsqrt sin sinh sqrt tan tanh sigmoid"
)
_ROUNDINGS = {"ceil": "ceil", "floor": "floor", "round": "rint", "trunc": "trunc"}
_NORMAL_DENSITY = "T(0.3989422804014327) * exp(-self * self / 2)"
_GELU_TANH = "tanh(T(0.7978845608028654) * (self + T(0.044715) * self * self * self))"

FLOATING = {
    **{name: f"{name}(self)" for name in _LIBRARY.split()},
    **{name: f"{name}(self, other)" for name in ("atan2", "hypot", "copysign")},
    "reciprocal": "1 / self",
    "frac": "self - trunc(self)",
    "div": "self / other",
    "addcdiv": "self + value * (tensor1 / tensor2)",
    "lerp": "fabs(weight) < T(0.5) ? self + weight * (end - self) : end - (end - self) * (1 - weight)",
    "silu": "self * sigmoid(self)",
    "silu_backward": "grad_output * sigmoid(self) * (1 + self * (1 - sigmoid(self)))",
    "sigmoid_backward": "grad_output * (1 - output) * output",
    "tanh_backward": "grad_output * (1 - output * output)",
    "leaky_relu": "self > 0 ? self : self * negative_slope",
    "leaky_relu_backward": "(self_is_result, self > 0 ? grad_output : grad_output * negative_slope)",
    "elu": "self > 0 ? self * scale : expm1(self * input_scale) * alpha * scale",
    "elu_backward": "grad_output * (self_or_result > 0 ? scale : input_scale * "
    "(is_result ? self_or_result + alpha * scale : alpha * scale * exp(self_or_result * input_scale)))",
    "softplus": "self * beta > threshold ? self : log1p(exp(self * beta)) / beta",
    "softplus_backward": "self * beta > threshold ? grad_output : grad_output * sigmoid(self * beta)",
    "hardsigmoid": "smaller(larger(self + 3, T(0)), T(6)) / 6",
    "hardsigmoid_backward": "self > -3 && self < 3 ? grad_output / 6 : 0",
    "hardswish": "self * smaller(larger(self + 3, T(0)), T(6)) / 6",
    "hardswish_backward": "self <= -3 ? 0 : self < 3 ? grad_output * (self / 3 + T(0.5)) : grad_output",
    "mish": "self * tanh(log1p(exp(self)))",
    "native_dropout_backward": "grad_output * mask * scale",
}
"""Their results are floating point."""
ARITHMETIC = {
    "add": "self + alpha * other",
    "sub": "self - alpha * other",
    "rsub": "other - alpha * self",
    "mul": "self * other",
    "addcmul": "self + value * tensor1 * tensor2",
    "neg": "-self",
    "abs": "magnitude(self)",
    **dict.fromkeys(("sign", "sgn"), "(self > 0) - (self < 0)"),
    "floor_divide": "floored_quotient(self, other)",
    "remainder": "floored_remainder(self, other)",
    "fmod": "truncated_remainder(self, other)",
    "maximum": "larger(self, other)",
    "minimum": "smaller(self, other)",
    "clamp": "has_max ? smaller(has_min ? larger(self, min) : self, max) : larger(self, min)",
    "clamp_min": "larger(self, min)",
    "clamp_max": "smaller(self, max)",
    "relu": "larger(self, T(0))",
    "hardtanh": "smaller(larger(self, min_val), max_val)",
    "hardtanh_backward": "self <= min_val || self >= max_val ? T(0) : grad_output",
    "threshold": "self <= threshold ? value : self",
    "threshold_backward": "self <= threshold ? T(0) : grad_output",
    "where": "condition ? self : other",
    "masked_fill": "mask ? value : self",
}
INTEGRAL = {
    "bitwise_and": "self & other",
    "bitwise_or": "self | other",
    "bitwise_xor": "self ^ other",
    "bitwise_not": "__is_same(T, bool) ? T(!self) : T(~self)",
    **dict.fromkeys(("bitwise_left_shift", "__lshift__"), "u64(other) < 8 * sizeof(T) ? self << other : 0"),
    **dict.fromkeys(
        ("bitwise_right_shift", "__rshift__"),
        "self >> (u64(other) < 8 * sizeof(T) ? other : 8 * sizeof(T) - (T(-1) < 0))",
    ),
}
PREDICATES = {
    **{
        name: f"self {sign} other"
        for name, sign in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items()
    },
    "logical_and": "self && other",
    "logical_or": "self || other",
    "logical_xor": "!self != !other",
    "logical_not": "!self",
    "isnan": "self != self",
    "isposinf": "IS_FLOAT<T> && self == highest<T>()",
    "isneginf": "IS_FLOAT<T> && self == lowest<T>()",
}
_NOT_ARGUMENTS = {"T", "u64", "bool", "sizeof", "has_min", "has_max", "IS_FLOAT", "highest", "lowest"}
_SPECIAL_POWERS = {2: "self * self", 3: "self * self * self", 0.5: "sqrt(self)", -0.5: "rsqrt(self)"}
_QUOTIENTS = {
    None: "self / other",
    "trunc": "truncated_quotient(self, other)",
    "floor": ARITHMETIC["floor_divide"],
}


def _arithmetic(name: str, expression: str, out: Tensor, **inputs: Any) -> Any:
    """In the type of the result, or of a wider tensor if the result is given."""
    tensors = (value for value in inputs.values() if isinstance(value, Tensor) and value.dim())
    compute = functools.reduce(torch.promote_types, (tensor.dtype for tensor in tensors), out.dtype)
    is_refused = compute.is_floating_point and name in INTEGRAL
    if is_refused or (not compute.is_floating_point and name in FLOATING):
        return NotImplemented
    if compute is torch.bool and name not in (
        *INTEGRAL,
        "add",
        "mul",
        "where",
        "masked_fill",
        "maximum",
        "minimum",
    ):
        return NotImplemented
    if name == "masked_fill" and not isinstance(inputs["value"], Tensor):
        inputs["value"] = torch.full((), inputs["value"], dtype=out.dtype, device="cpu")
    return eager.elementwise(name, expression, out, compute, **inputs)


def _predicate(name: str, expression: str, out: Tensor, self: Tensor, **others: Any) -> None:
    common = torch.result_type(self, others.get("other", self))
    if others and eager.wide(common) != common:  # A number equals the half that it rounds to.
        narrow = eager.TYPES[common]
        expression = re.sub(r"self|other", rf"T(convert<{narrow}>(\g<0>))", expression)
    eager.elementwise(name, expression, out, common, self=self, **others)


for _expressions, _function in ((FLOATING | ARITHMETIC | INTEGRAL, _arithmetic), (PREDICATES, _predicate)):
    for _name, _expression in _expressions.items():
        _arguments = frozenset(re.findall(r"\b[A-Za-z]\w*\b(?!\()", _expression)) - _NOT_ARGUMENTS
        FILLING[_name].append(
            Handler(functools.partial(_function, _name, _expression), _arguments, _arguments, True)
        )


@fills("div")
def _divide(out: Tensor, self: Any, other: Any, rounding_mode: str | None) -> Any:
    return _arithmetic(f"div_{rounding_mode or ''}", _QUOTIENTS[rounding_mode], out, self=self, other=other)


@fills("pow")
def _power(out: Tensor, self: Any, exponent: Any) -> Any:
    if not isinstance(exponent, Tensor) and exponent < 0 and not out.is_floating_point():
        return NotImplemented
    special = None if isinstance(exponent, Tensor) else _SPECIAL_POWERS.get(exponent)
    return _arithmetic("pow", special or "power(self, exponent)", out, self=self, exponent=exponent)


def _rounding(name: str, out: Tensor, self: Tensor) -> Any:
    return _arithmetic(
        name, f"{_ROUNDINGS[name]}(self)" if self.is_floating_point() else "self", out, self=self
    )


for _name in _ROUNDINGS:
    fills(_name)(functools.partial(_rounding, _name))


@fills("gelu")
def _gelu(out: Tensor, self: Tensor, approximate: str) -> Any:
    curve = {"none": "erf(self * T(0.7071067811865476))", "tanh": _GELU_TANH}[approximate]
    return _arithmetic("gelu", f"self / 2 * (1 + {curve})", out, self=self)


@fills("gelu_backward")
def _gelu_backward(out: Tensor, grad_output: Tensor, self: Tensor, approximate: str) -> Any:
    slope = {
        "none": f"(1 + erf(self * T(0.7071067811865476))) / 2 + self * {_NORMAL_DENSITY}",
        "tanh": f"(1 + {_GELU_TANH}) / 2 + self / 2 * (1 - square({_GELU_TANH})) * T(0.7978845608028654)"
        " * (1 + T(0.134145) * self * self)",
    }[approximate]
    return _arithmetic("gelu_backward", f"grad_output * ({slope})", out, grad_output=grad_output, self=self)


@fills("log_sigmoid_forward")
def _log_sigmoid(out: Any, self: Tensor) -> Any:
    return _arithmetic("log_sigmoid", "smaller(self, T(0)) - log1p(exp(-fabs(self)))", out[0], self=self)


@fills("log_sigmoid_backward")
def _log_sigmoid_backward(out: Tensor, grad_output: Tensor, self: Tensor, buffer: Tensor) -> Any:
    return _arithmetic("log_sigmoid_backward", "g * sigmoid(-self)", out, g=grad_output, self=self)


@fills("nan_to_num")
def _nan_to_num(out: Tensor, self: Tensor, nan: Any, posinf: Any, neginf: Any) -> Any:
    if not self.is_floating_point():
        return out.copy_(self)
    most = torch.finfo(self.dtype).max
    values = {
        "zero": nan or 0.0,
        "high": most if posinf is None else posinf,
        "low": -most if neginf is None else neginf,
    }
    expression = "isnan(self) ? zero : !isinf(self) ? self : self > 0 ? high : low"
    return _arithmetic("nan_to_num", expression, out, self=self, **values)
