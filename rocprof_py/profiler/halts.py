"""Running a program, or a function, until a dispatch halts."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rocprof_py.errors import GpuFault, RocprofError
from rocprof_py.profiler.in_process import Recording
from rocprof_py.profiler.options import Options
from rocprof_py.profiler.run import collecting
from rocprof_py.recording import spool
from rocprof_py.targets import Hardware


@dataclass(frozen=True)
class SavedHalt:
    facts: dict[str, Any]
    """As `runtime.halts.save` lists them."""
    registers: dict[str, Any]
    """`sgprs` and `vgprs` by wave, and `lds` by workgroup."""
    device: Hardware
    gcds: int


def halt_program(words: Sequence[str], options: Options) -> SavedHalt:
    options = dataclasses.replace(options, saves_halts=True, stops_at_halt=True)
    with collecting(words, options) as run:
        return _read(run.spool(0), options, run.device, run.gcds)


def halt_function(function: Callable[[], object], options: Options) -> SavedHalt:
    recording = Recording([], dataclasses.replace(options, saves_halts=True))
    recording.start()
    try:
        with contextlib.suppress(GpuFault):
            function()
            recording.drain()
        return _read(recording.directory, options, *recording.node())
    finally:
        recording.discard()


def _read(directory: Path, options: Options, device: Hardware, gcds: int) -> SavedHalt:
    import numpy as np

    writers = spool.processes(directory)
    for writer in writers:
        if (writer.directory / spool.HALT).exists():
            with np.load(writer.directory / spool.HALT_REGISTERS) as registers:
                return SavedHalt(
                    spool.read_header(writer.directory / spool.HALT), dict(registers), device, gcds
                )
    if options.breakpoint is None:
        raise RocprofError(
            "no kernel faulted", remedy="To halt a healthy one, give --break FILE:LINE or its name."
        )
    kernels: dict[str, None] = {}
    for writer in writers:
        ran = np.unique(spool.read_table(writer.directory, "dispatches").rows["name"])
        names = spool.read_table(writer.directory, "names").texts()
        kernels |= dict.fromkeys(names[index].partition("(")[0] for index in ran)
    raise RocprofError(
        f"no wave reached {options.breakpoint}; the kernels that ran are: {', '.join(kernels) or 'none'}",
        remedy="That line may have no code of its own. A hipcc binary needs -g for its lines.",
    )
