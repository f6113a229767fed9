"""The libraries' kernels. Each is a struct in `device/`, compiled for the device at its first launch."""

from __future__ import annotations

import functools
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rocprof_py import gcd
from rocprof_py.compiler.device_code import compile_hip
from rocprof_py.gcd.isa.opcodes import opcodes
from rocprof_py.runtime import api
from rocprof_py.runtime.hip.objects import Gpu
from rocprof_py.runtime.host.calls import call
from rocprof_py.targets import Architecture

SOURCES = Path(__file__).with_name("device")
THREADS = 256
"""In every workgroup, as in `device/numbers.h`."""
launched = 0
"""How many of these kernels have been."""


class Kernel(NamedTuple):
    source: str
    """The stem of its file."""
    template: str
    parameters: tuple[object, ...]
    name: str
    """What profiles show, after `standin_`."""

    def load(self, gpu: Gpu) -> None:
        """Ahead of a launch, which would otherwise take the time for that."""
        with call() as host:
            _function(self, api.device_model().architecture).on(host, gpu)

    def launch(
        self,
        blocks: gcd.Shape,
        fields: Iterable[int | float],
        stream: api.Stream | None,
        shared_bytes: int = 0,
    ) -> None:
        """`fields` are the struct's, each of which has eight bytes."""
        global launched
        launched += 1
        data = b"".join(
            struct.pack("<d", field) if isinstance(field, float) else struct.pack("<Q", field % (1 << 64))
            for field in fields
        )
        function = _function(self, api.device_model().architecture)
        assert function.slots == [(0, len(data))], self
        api.launch(function, blocks, (THREADS, 1, 1), data, shared_bytes, stream)


def blocks_for(count: int, each: int = THREADS) -> int:
    return -(-count // each)


@functools.cache
def _function(kernel: Kernel, architecture: Architecture) -> api.Function:
    path, name = SOURCES / f"{kernel.source}.hip", f"standin_{kernel.name}"
    instance = f"{kernel.template}<{', '.join(str(item).lower() for item in kernel.parameters)}>"
    entry = f"KERNEL void {name}({instance} k) {{ k.run(); }}"
    known = (opcode.name for opcode in opcodes(architecture).values())
    macros = [f"-DHAS_{name.removeprefix('v_mfma_')}" for name in known if name.startswith("v_mfma_")]
    code = compile_hip(
        path.read_text() + entry, [f"-I{SOURCES}", *macros], str(path), architecture=architecture
    )
    return api.Module(gcd.CodeObject(code), {}).functions[name]
