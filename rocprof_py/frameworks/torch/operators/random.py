"""Random numbers. Each call draws a seed from its generator, and each element hashes that with its number."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from rocprof_py.frameworks.torch import eager
from rocprof_py.frameworks.torch.operators.table import fills

_BITS = "random_bits(seed, row)"
_DIGITS = {torch.float16: 11, torch.bfloat16: 8, torch.float32: 24, torch.float64: 53, torch.bool: 0}


def generator_of(device: torch.device, given: torch.Generator | None) -> torch.Generator:
    return given or torch.cuda.default_generators[device.index]


def _seed(out: Tensor, generator: torch.Generator | None) -> int:
    return int(
        torch.empty((), dtype=torch.int64, device="cpu").random_(
            generator=generator_of(out.device, generator)
        )
    )


def _draw(name: str, expression: str, out: Tensor, generator: Any, **inputs: Any) -> Any:
    if not out.is_floating_point():
        return NotImplemented
    return eager.elementwise(name, expression, out, out.dtype, seed=_seed(out, generator), **inputs)


@fills("uniform")
def _uniform(out: Tensor, self: Tensor, from_: float, to: float, generator: Any) -> Any:
    # Rounding must not reach the upper bound.
    value = f"T(convert<{eager.TYPES[out.dtype]}>(low + (high - low) * uniform<T>({_BITS})))"
    return _draw("uniform", f"{value} >= high ? low : {value}", out, generator, low=from_, high=to)


@fills("normal")
def _normal(out: Tensor, mean: Any, std: Any, generator: Any, self: Any = None) -> Any:
    if not isinstance(std, Tensor) and std < 0:
        return NotImplemented
    return _draw("normal", f"mean + spread * normal<T>({_BITS})", out, generator, mean=mean, spread=std)


@fills("exponential")
def _exponential(out: Tensor, self: Tensor, lambd: float, generator: Any) -> Any:
    expression = f"-log(max(uniform<T>({_BITS}), T(0x1p-54))) / rate"
    return _draw("exponential", expression, out, generator, rate=lambd)


@fills("bernoulli")
def _bernoulli(out: Tensor, self: Tensor, generator: Any, p: Any = None) -> Any:
    if isinstance(p, float) and not 0 <= p <= 1:
        return NotImplemented
    inputs = {"seed": _seed(out, generator), "p": self if p is None else p}
    return eager.elementwise("bernoulli", f"uniform<T>({_BITS}) < p", out, torch.float32, **inputs)


@fills("random")
def _integers(out: Tensor, self: Tensor, generator: Any, from_: int = 0, to: int | None = None) -> Any:
    least, most = (
        (-(1 << _DIGITS[out.dtype]), 1 << _DIGITS[out.dtype])
        if out.dtype in _DIGITS
        else (torch.iinfo(out.dtype).min, torch.iinfo(out.dtype).max)
    )
    to = most + 1 if to is None else to
    if not least <= from_ < to <= most + 1:
        return NotImplemented
    expression = f"low + T(count ? {_BITS} % u64(count) : {_BITS})"
    inputs = {"seed": _seed(out, generator), "low": from_, "count": to - from_}
    return eager.elementwise("random", expression, out, torch.int64, **inputs)


@fills("native_dropout")
def _dropout(out: Any, input: Tensor, p: float, train: bool | None) -> None:
    p = 0.0 if train is False else p
    body = f"const bool keeps = uniform<f32>({_BITS}) >= p; mask = keeps, out = x * keeps * scale"
    inputs = {"x": input, "p": p, "scale": 1 / (1 - p) if p < 1 else 0.0, "seed": _seed(input, None)}
    outputs = {"out": out[0], "mask": out[1]}
    eager.launch("dropout", body, input.shape, input.dtype, outputs, inputs, is_elementwise=True)
