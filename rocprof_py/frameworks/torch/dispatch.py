"""An operator's way: to a kernel of ours, or else to PyTorch's decomposition of it, or else to the host."""

from __future__ import annotations

import functools
import importlib
import keyword
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from rocprof_py import imports
from rocprof_py.frameworks.torch import allocator, eager, host, internals, layouts, operators, ranges, streams
from rocprof_py.frameworks.torch.operators import pointwise, table
from rocprof_py.recording import clock

_METADATA = {
    *("as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex", "is_set_to"),
    *("set_", "_efficientzerotensor"),
}
"""The CPU's kernels for these touch no data, and serve any device."""
_UNRECORDED = {*_METADATA, "empty", "empty_strided", "resize_", "record_stream"}
_MIXING_DEVICES = {
    "copy_",
    "index",
    "_index_put_impl_",
    "_ctc_loss",
    "_ctc_loss_backward",
    "_use_cudnn_ctc_loss",
    "_use_miopen_ctc_loss",
    "set_",
    "is_set_to",
}
_ALLOWING_OVERLAP = {"fill_", "zero_", "resize_", "set_", "masked_fill_", "_index_put_impl_", "record_stream"}
_MOST_LAYOUTS = 4096
_CLOCK = clock.load()


class _Running(threading.local):
    def __init__(self) -> None:
        self.decomposed: set[str] = set()
        self.depth = 0


_running = _Running()


def register() -> None:
    for family in operators.FAMILIES:
        importlib.import_module(f"{operators.__name__}.{family}")
    _register("aten")
    imports.when_imported("torchvision", lambda _: _register("torchvision"))


def _register(namespace: str) -> None:
    merged = (name for name in internals.operator_names() if _is_merged(name))
    names = {*internals.names_with_kernels(), *table.WHOLE, *merged}
    internals.register(
        namespace, {name: _Kernel(name).run for name in names if name.startswith(f"{namespace}::")}
    )


def _is_merged(name: str) -> bool:
    """Whether it is an operator on lists of tensors that takes one kernel for each."""
    base = name.removeprefix("aten::_foreach_").partition(".")[0].removesuffix("_")
    is_pointwise = base in pointwise.FLOATING or base in pointwise.ARITHMETIC or base in ("pow", "zero")
    return name.startswith("aten::_foreach_") and is_pointwise and not name.endswith("out")


def _tensors(values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


def _signature(value: Any) -> Any:
    """All of an argument that the layout of a result can depend on."""
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype
    if isinstance(value, list | tuple):
        return tuple(map(_signature, value))
    return None if isinstance(value, torch.Generator) else (type(value), value)


class _Kernel:
    """What the dispatcher calls for one overload."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._base = name.partition("::")[2].partition(".")[0]
        self._layouts: dict[object, Any] = {}

    @functools.cached_property
    def _operator(self) -> internals.Operator:
        return internals.find_operator(self._name)

    @functools.cached_property
    def _schema(self) -> internals.Schema:
        return internals.schema_of(self._operator)

    @functools.cached_property
    def _inputs(self) -> dict[str, int]:
        """The position of each argument that is not an `out`, by its name in Python."""
        return {
            item.name + "_" * keyword.iskeyword(item.name): place
            for place, item in enumerate(self._schema.parameters)
            if not item.is_out
        }

    @functools.cached_property
    def _tensor_places(self) -> list[int]:
        """Of the arguments that have to be tensors when we pass them on."""
        places = [place for place, item in enumerate(self._schema.parameters) if item.takes_tensor]
        return [] if internals.takes_numbers(self._base) else places

    @functools.cached_property
    def _handler(self) -> table.Handler | None:
        return table.find(self._name, self._inputs)

    @internals.untraced
    def run(self, /, *args: Any, **options: Any) -> Any:
        if _running.depth:
            return self._run(args, options)
        # All this Python is the simulator's, so the clock stops first and goes on last.
        now = _CLOCK.enter()
        _running.depth += 1
        try:
            return self._run_recorded(args, options)
        finally:
            _running.depth -= 1
            _CLOCK.leave(now)

    def _run_recorded(self, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        name, parameters = self._schema.name, self._schema.parameters
        is_work = self._base not in _UNRECORDED
        with (
            internals.as_kernel(),
            ranges.operator(name, self._values(args, options), parameters) if is_work else ranges.view(name),
        ):
            return self._run(args, options)

    def _values(self, args: tuple[Any, ...], options: dict[str, Any]) -> list[Any]:
        rest = self._schema.parameters[len(args) :]
        return [*args, *(options.get(item.name, item.default) for item in rest)]

    def _run(self, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if self._base in _METADATA and self._name not in table.WHOLE:
            return internals.cpu_kernel(self._operator, *args, **options)
        if self._tensor_places:
            args = self._with_tensors(args)
        values = self._values(args, options)
        tensors = list(_tensors(values))
        if self._base.startswith("_foreach_") and self._schema.is_composite:
            merges = _is_merged(self._name) and len({each.device for each in tensors if each.is_cuda}) == 1
            with streams.on_device(self._device(tensors[:1], options)), eager.merged(merges):
                return internals.cpu_kernel(self._operator, *args, **options)
        with streams.on_device(self._device(tensors, options)):
            self._refuse_overlap(values)
            result = self._by_handler(args, options, values, tensors)
            if result is NotImplemented:
                result = self._by_others(args, options, tensors)
            if result is NotImplemented:
                result = host.run(self._operator, self._schema, args, options)
            return result

    def _with_tensors(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """A number that C++ has wrapped in a tensor reaches Python bare."""
        return tuple(
            torch.tensor(value, dtype=torch.result_type(next(_tensors(args)), value), device="cpu")
            if isinstance(value, int | float | complex) and place in self._tensor_places
            else value
            for place, value in enumerate(args)
        )

    def _device(self, tensors: list[Tensor], options: dict[str, Any]) -> int:
        first = next((tensor.device for tensor in tensors if tensor.is_cuda), options.get("device"))
        if self._base not in _MIXING_DEVICES:
            for tensor in tensors:
                if first and tensor.device != first and (tensor.is_cuda or tensor.dim()):
                    raise RuntimeError(
                        "Expected all tensors to be on the same device, but found at least two devices, "
                        f"{first} and {tensor.device}! (in {self._schema.name})"
                    )
        return streams.current_device() if first is None or first.index is None else int(first.index)

    def _refuse_overlap(self, values: list[Any]) -> None:
        """Threads would race."""
        for value, item in zip(values, self._schema.parameters, strict=True):
            if item.is_written and isinstance(value, Tensor) and self._base not in _ALLOWING_OVERLAP:
                layouts.refuse_overlap(value, [other for other in values if isinstance(other, Tensor)])

    def _by_handler(
        self, args: Any, options: dict[str, Any], values: list[Any], tensors: list[Tensor]
    ) -> Any:
        if not (handler := self._handler):
            return NotImplemented
        named = {name: values[place] for name, place in self._inputs.items()}
        if not handler.fills:
            return handler.function(**named)
        if any(tensor.dtype not in eager.TYPES or tensor.is_neg() for tensor in tensors):
            return NotImplemented
        if any(isinstance(value, complex) for value in values):
            return NotImplemented
        out = self._results(args, options)
        if any(tensor.dtype not in eager.TYPES or not tensor.is_cuda for tensor in _tensors([out])):
            return NotImplemented
        return NotImplemented if handler.function(out, **named) is NotImplemented else out

    def _results(self, args: Any, options: dict[str, Any]) -> Any:
        """New tensors, or the arguments that are written. The meta kernel also checks the arguments."""
        given = list(_tensors([args, list(options.values())]))
        key = _signature(args), tuple(options), _signature(list(options.values())), torch.get_default_dtype()
        if key not in self._layouts:
            if len(self._layouts) == _MOST_LAYOUTS:
                self._layouts.clear()
            meta_args, meta_options = internals.mapped(_as_meta, (args, options))
            meta_options |= {"generator": None} if "generator" in options else {}
            places = {
                id(each): n for n, each in enumerate(_tensors([meta_args, list(meta_options.values())]))
            }
            self._layouts[key] = self._operator(*meta_args, **meta_options), places, (meta_args, meta_options)
        results, places, _ = self._layouts[key]

        def real(layout: Tensor) -> Tensor:
            if id(layout) not in places:
                return allocator.empty(layout.shape, layout.stride(), layout.dtype)
            if (tensor := given[places[id(layout)]]).shape != layout.shape:
                if not any(item.is_out for item in self._schema.parameters):
                    raise RuntimeError(
                        f"output with shape {list(tensor.shape)} doesn't match the broadcast shape "
                        f"{list(layout.shape)}"
                    )
                tensor.resize_(layout.shape)
            return tensor

        return internals.mapped(real, results)

    def _by_others(self, args: Any, options: dict[str, Any], tensors: list[Tensor]) -> Any:
        if self._schema.is_composite and not self._schema.has_own_cpu_kernel and not self._handler:
            return internals.cpu_kernel(self._operator, *args, **options)
        decomposition = internals.decomposition(self._operator)
        if not decomposition or self._handler or self._name in _running.decomposed:
            return NotImplemented
        if any(tensor.dtype not in eager.TYPES or not tensor.numel() for tensor in tensors):
            return NotImplemented
        _running.decomposed.add(self._name)
        try:
            return decomposition(*args, **options)
        finally:
            _running.decomposed.remove(self._name)


def _as_meta(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
