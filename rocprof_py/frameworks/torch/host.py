"""Operators that have no kernel of ours run on the host, in place, and take no simulated time."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from rocprof_py.frameworks.torch import allocator, eager, internals, ranges, streams
from rocprof_py.frameworks.torch.operators.random import generator_of


def run(operator: internals.Operator, schema: internals.Schema, args: Any, options: dict[str, Any]) -> Any:
    if not (schema.has_own_cpu_kernel or schema.is_composite):
        raise NotImplementedError(
            f"{operator.name()} has no kernel for the simulated GPU, and none for the CPU"
        )
    eager.flush()
    streams.settle()
    originals: dict[int, Tensor] = {}
    copies: list[tuple[Tensor, Tensor]] = []

    def lent(tensor: Tensor, may_grow: bool = False) -> Tensor:
        alias = internals.on_host(tensor) if tensor.is_cuda else tensor
        if may_grow and tensor.is_cuda:
            copies.append((tensor, alias := alias.clone()))
        originals[id(alias)] = tensor
        return alias

    def returned(result: Tensor) -> Tensor:
        if id(result) in originals:
            return originals[id(result)]
        if result.layout != torch.strided or result.is_quantized:
            raise NotImplementedError(f"{schema.name} makes a kind of tensor that the simulated GPU lacks")
        layout = torch.empty_like(result, device="meta")
        tensor = allocator.empty(layout.shape, layout.stride(), layout.dtype)
        internals.on_host(tensor).copy_(result)
        return tensor

    outs = {item.name for item in schema.parameters if item.is_out}
    args = internals.mapped(lent, args)
    options = {
        name: internals.mapped(lambda tensor, name=name: lent(tensor, name in outs), value)
        for name, value in options.items()
    }
    if "device" in options:
        options["device"] = torch.device("cpu")
    if "generator" in [item.name for item in schema.parameters[len(args) :]]:
        device = torch.device("cuda", streams.current_device())
        options["generator"] = generator_of(device, options.get("generator"))
    results = operator(*args, **options)
    for tensor, copy in copies:
        if tensor.shape != copy.shape:
            tensor.resize_(copy.shape)
            if not copy.is_contiguous():
                tensor.as_strided_(copy.shape, torch.empty_like(copy, device="meta").stride())
        internals.on_host(tensor).copy_(copy)
    results = internals.mapped(returned, results)
    ranges.ran_on_host(schema.name)
    return results
