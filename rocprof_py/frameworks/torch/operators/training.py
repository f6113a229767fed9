"""Optimisers, the scaling of gradients, and the cells of recurrent layers."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rocprof_py.frameworks.torch import eager
from rocprof_py.frameworks.torch.operators.table import serves

_ADAM = """
if (found_inf) return;
T g = has_grad_scale ? grad / grad_scale : grad, value = param;
if (has_grad_scale) new_grad = g;
if (maximize) g = -g;
if (decoupled) value -= lr * weight_decay * value; else g += weight_decay * value;
const T first = mean + rest1 * (g - mean), second = (1 - rest2) * power + rest2 * g * g;
const T used = has_peak ? larger(peak, second) : second;
new_mean = first, new_power = second;
if (has_peak) new_peak = used;
const T bias1 = -expm1(steps * log1p(-rest1)), bias2 = -expm1(steps * log1p(-rest2));
new_param = value - lr / bias1 * first / (sqrt(used / bias2) + eps)"""


def _adam(
    decoupled: bool,
    self: Sequence[Tensor],
    grads: Sequence[Tensor],
    exp_avgs: Sequence[Tensor],
    exp_avg_sqs: Sequence[Tensor],
    max_exp_avg_sqs: Sequence[Tensor],
    state_steps: Sequence[Tensor],
    lr: Any,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
    grad_scale: Tensor | None,
    found_inf: Tensor | None,
) -> None:
    common = {"lr": lr, "rest1": 1 - beta1, "rest2": 1 - beta2, "weight_decay": weight_decay, "eps": eps}
    common |= {"maximize": maximize, "decoupled": decoupled, "grad_scale": grad_scale, "found_inf": found_inf}
    with eager.merged():
        for n, param in enumerate(self):
            state = {"param": param, "grad": grads[n], "mean": exp_avgs[n], "power": exp_avg_sqs[n]}
            outputs = {f"new_{name}": tensor for name, tensor in state.items()}
            outputs["new_peak"] = max_exp_avg_sqs[n] if amsgrad else param
            inputs = (
                state | common | {"peak": max_exp_avg_sqs[n] if amsgrad else None, "steps": state_steps[n]}
            )
            eager.launch("adam", _ADAM, param.shape, param.dtype, outputs, inputs, is_elementwise=True)


serves("_fused_adam_", "_fused_adam_.tensor_lr")(functools.partial(_adam, False))
serves("_fused_adamw_", "_fused_adamw_.tensor_lr")(functools.partial(_adam, True))


@serves("_amp_foreach_non_finite_check_and_unscale_")
def _unscale(self: Sequence[Tensor], found_inf: Tensor, inv_scale: Tensor) -> None:
    body = "if (!isfinite(x)) found = 1; out = x * scale"
    with eager.merged():
        for tensor in self:
            outputs, inputs = {"out": tensor, "found": found_inf}, {"x": tensor, "scale": inv_scale}
            eager.launch("unscale", body, tensor.shape, tensor.dtype, outputs, inputs, is_elementwise=True)


@serves("_amp_update_scale_")
def _update_scale(
    self: Tensor,
    growth_tracker: Tensor,
    found_inf: Tensor,
    scale_growth_factor: float,
    scale_backoff_factor: float,
    growth_interval: int,
) -> Tensor:
    body = """
    const bool grows = !found && streak + 1 == interval;
    new_scale = found ? scale * backoff : grows && isfinite(scale * growth) ? scale * growth : scale;
    new_streak = found || grows ? 0 : streak + 1"""
    inputs = {"scale": self, "streak": growth_tracker, "found": found_inf, "interval": growth_interval}
    inputs |= {"growth": scale_growth_factor, "backoff": scale_backoff_factor}
    eager.launch(
        "update_scale", body, (), self.dtype, {"new_scale": self, "new_streak": growth_tracker}, inputs
    )
    return self


@serves(
    "_use_cudnn_ctc_loss", "_use_cudnn_ctc_loss.Tensor", "_use_miopen_ctc_loss", "_use_miopen_ctc_loss.Tensor"
)
def _uses_library(
    log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any, blank: int
) -> bool:
    return False


def _cell(name: str, body: str, like: Tensor, outputs: dict[str, Tensor], **inputs: Tensor | None) -> None:
    """A tensor that is several times as wide as `like` becomes the operands `x0`, `x1` and so on."""

    def split(tensors: dict[str, Any], gates: int = 4) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, tensor in tensors.items():
            parts = [None] * gates if tensor is None else tensor.split(like.size(1), -1)
            found |= {key: tensor} if len(parts) == 1 else {f"{key}{n}": part for n, part in enumerate(parts)}
        return found

    eager.launch(name, body, like.shape, like.dtype, split(outputs), split(inputs))


@serves("_thnn_fused_lstm_cell")
def _lstm(input_gates: Tensor, hidden_gates: Tensor, cx: Tensor, input_bias: Any, hidden_bias: Any) -> Any:
    body = """
    const T i = sigmoid(x0 + h0 + a0 + b0), f = sigmoid(x1 + h1 + a1 + b1);
    const T g = tanh(x2 + h2 + a2 + b2), o = sigmoid(x3 + h3 + a3 + b3), state = f * c + i * g;
    hy = o * tanh(state), cy = state, kept0 = i, kept1 = f, kept2 = g, kept3 = o"""
    outputs = {
        "hy": cx.new_empty(cx.shape),
        "cy": cx.new_empty(cx.shape),
        "kept": torch.empty_like(input_gates),
    }
    _cell("lstm_cell", body, cx, outputs, x=input_gates, h=hidden_gates, c=cx, a=input_bias, b=hidden_bias)
    return tuple(outputs.values())


@serves("_thnn_fused_lstm_cell_backward_impl")
def _lstm_backward(
    grad_hy: Any, grad_cy: Any, cx: Tensor, cy: Tensor, workspace: Tensor, has_bias: bool
) -> Any:
    body = """
    const T t = tanh(cy), state = gh * w3 * (1 - t * t) + gc;
    gates0 = state * w2 * w0 * (1 - w0), gates1 = state * cx * w1 * (1 - w1);
    gates2 = state * w0 * (1 - w2 * w2), gates3 = gh * t * w3 * (1 - w3), before = state * w1"""
    gates, before = torch.empty_like(workspace), cx.new_empty(cx.shape)
    gh, gc = (torch.zeros_like(cx) if grad is None else grad for grad in (grad_hy, grad_cy))
    _cell(
        "lstm_cell_backward",
        body,
        cx,
        {"gates": gates, "before": before},
        gh=gh,
        gc=gc,
        cx=cx,
        cy=cy,
        w=workspace,
    )
    return gates, before, gates.sum(0) if has_bias else None


@serves("_thnn_fused_gru_cell")
def _gru(input_gates: Tensor, hidden_gates: Tensor, hx: Tensor, input_bias: Any, hidden_bias: Any) -> Any:
    body = """
    const T r = sigmoid(x0 + h0 + a0 + b0), z = sigmoid(x1 + h1 + a1 + b1), n = tanh(x2 + a2 + r * (h2 + b2));
    hy = n + z * (hx - n), kept0 = r, kept1 = z, kept2 = n, kept3 = hx, kept4 = h2 + b2"""
    outputs = {"hy": hx.new_empty(hx.shape), "kept": hx.new_empty((hx.size(0), 5 * hx.size(1)))}
    _cell("gru_cell", body, hx, outputs, x=input_gates, h=hidden_gates, hx=hx, a=input_bias, b=hidden_bias)
    return tuple(outputs.values())


@serves("_thnn_fused_gru_cell_backward")
def _gru_backward(grad_hy: Tensor, workspace: Tensor, has_bias: bool) -> Any:
    body = """
    const T n = g * (1 - w1) * (1 - w2 * w2), r = n * w4 * w0 * (1 - w0), z = g * (w3 - w2) * w1 * (1 - w1);
    x0 = r, x1 = z, x2 = n, h0 = r, h1 = z, h2 = n * w0, before = g * w1"""
    batch, size = grad_hy.shape
    x, h, before = (grad_hy.new_empty((batch, gates * size)) for gates in (3, 3, 1))
    _cell("gru_cell_backward", body, grad_hy, {"x": x, "h": h, "before": before}, g=grad_hy, w=workspace)
    return x, h, before, *((x.sum(0), h.sum(0)) if has_bias else (None, None))
