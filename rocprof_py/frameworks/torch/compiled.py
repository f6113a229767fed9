"""`torch.compile` and Triton, whose kernels are the real ones."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import torch

from rocprof_py import imports
from rocprof_py.frameworks.torch import internals, ranges, streams
from rocprof_py.runtime.host import calls


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    """Off the clock, and out of the profile: the trial runs differ with what is cached."""
    recorder = calls.current().process.recorder if torch.cuda.is_initialized() else None
    was_started = bool(recorder and recorder.started)
    with calls.paused():
        if recorder:
            recorder.switch(False)
        try:
            yield
        finally:
            if recorder:
                recorder.switch(was_started)


def _measure(function: Callable[[], object]) -> object:
    from rocprof_py.frameworks.triton import do_bench

    with _compiling():
        return do_bench(function, warmup=0)


def _serve_triton(_: ModuleType) -> None:
    from rocprof_py.frameworks import triton

    class Tensors(triton.Tensors):
        def device(self) -> int:
            if torch.cuda.is_initialized():
                calls.current().device = streams.current_device()
            return super().device()

        def stream(self, device: int) -> int:
            return streams.current_handle(device)

        def torch_device(self) -> Any:
            return torch.device("cuda", self.device())

        @contextlib.contextmanager
        def launching(self, name: str, arguments: Sequence[Any]) -> Iterator[None]:
            if not any(isinstance(argument, torch.Tensor) for argument in arguments):
                yield
                return
            with calls.paused(), ranges.operator(name, arguments):
                yield

    triton.tensors = Tensors()


def install() -> None:
    imports.offer_simulator(["triton"])
    imports.when_imported("triton", _serve_triton)
    internals.adapt_compiler(_compiling, _measure)
