"""`rp.waves`: the state of a halted dispatch, as DataFrames."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from rocprof_py.errors import RocprofError
from rocprof_py.profiler import halts
from rocprof_py.profiler.options import Options

_WAVE_COLUMNS = (
    "shader_engine",
    "compute_unit",
    "simd",
    "slot",
    "pc",
    "file",
    "line",
    "exec",
    "vcc",
    "scc",
    "m0",
    "status",
)


class Halt:
    """A dispatch as it stood when it stopped. As in rocgdb, everything in it is numbered from 1.

    Waves are shown where a round-robin dispatcher would put them. After a fault or a timeout, a register that
    no later instruction reads may hold an older value.
    """

    def __init__(self, saved: halts.SavedHalt) -> None:
        facts, chip, architecture = saved.facts, saved.device.chip, saved.device.architecture
        self._registers = saved.registers
        self._lds_rows = [wave["lds"] for wave in facts["waves"]]
        self.reason: str = facts["reason"]
        """`breakpoint`, `timeout`, or the kind of fault: `memory`, `scratch`, `trap`, `refused` or `jump`."""
        self.message: str = facts["message"]
        cores = chip.compute_units * architecture.simds_per_cu
        self.agents = _numbered(
            "agent",
            {
                index + 1: {
                    "name": chip.name,
                    "architecture": architecture.name,
                    "simds": cores,
                    "wave_slots": cores * chip.waves_per_simd,
                }
                for index in range(saved.gcds)
            },
        )
        self.queues = _numbered(
            "queue",
            {number + 1: {"agent": gpu + 1, "packets": packets} for number, gpu, packets in facts["queues"]},
        )
        agent, queue, dispatch = facts["device"] + 1, facts["queue"] + 1, facts["dispatch"] + 1
        shape = {name: tuple(facts[name]) for name in ("grid", "workgroup")}
        self.dispatches = _numbered(
            "dispatch", {dispatch: {"agent": agent, "queue": queue, **shape, "kernel": facts["kernel"]}}
        )
        columns = ("die", *_WAVE_COLUMNS) if chip.dies > 1 else _WAVE_COLUMNS

        def row(number: int, wave: dict[str, Any]) -> dict[str, Any]:
            place = f"({','.join(map(str, wave['workgroup']))})/{wave['index']}"
            identity = {"target_id": f"AMDGPU Wave {agent}:{queue}:{dispatch}:{number} {place}"}
            position = {"workgroup": tuple(wave["workgroup"]), "wave_in_group": wave["index"]}
            return identity | position | {name: wave[name] for name in columns}

        self.waves = _numbered(
            "wave", {number: row(number, wave) for number, wave in enumerate(facts["waves"], 1)}
        )
        """The resident waves. `pc` is an offset in the code object; `exec` has a bit per active lane."""
        if len(self.waves):
            masks = {
                name: np.array([wave[name] for wave in facts["waves"]], np.uint64) for name in ("exec", "vcc")
            }
            self.waves = self.waves.assign(**masks).astype({"line": "Int64"})

    def __repr__(self) -> str:
        return f"<Halt of {self.dispatches['kernel'].iloc[0]} ({self.reason}), with {len(self.waves)} waves>"

    def sgprs(self, wave: int, dtype: DTypeLike = np.uint32) -> pd.DataFrame:
        """A wave's scalar registers, a row each. A 64-bit `dtype` reads aligned pairs."""
        values = _viewed(self._registers["sgprs"][self._place(wave)], dtype)
        return pd.DataFrame({"value": values}, index=_register_names("s", values))

    def vgprs(self, wave: int, dtype: DTypeLike = np.uint32) -> pd.DataFrame:
        """A wave's vector registers: a row for each lane and a column for each register, or aligned pair."""
        lanes = _viewed(np.ascontiguousarray(self._registers["vgprs"][self._place(wave)].T), dtype)
        return pd.DataFrame(lanes, columns=_register_names("v", lanes)).rename_axis("lane")

    def lds(self, wave: int, dtype: DTypeLike = np.uint32) -> pd.DataFrame:
        """The LDS of a wave's workgroup, by byte address."""
        data, size = self._registers["lds"][self._lds_rows[self._place(wave)]], np.dtype(dtype).itemsize
        values = data[: len(data) // size * size].view(dtype)
        return pd.DataFrame({"value": values}, index=pd.RangeIndex(0, values.nbytes, size, name="address"))

    def _place(self, wave: int) -> int:
        if wave not in self.waves.index:
            raise RocprofError(f"there is no wave {wave}", remedy=f"The waves are 1 to {len(self.waves)}.")
        return wave - 1


def _numbered(name: str, rows: dict[int, dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name=name))


def _viewed(words: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    if np.dtype(dtype).itemsize not in (4, 8):
        raise RocprofError(
            f"registers cannot be read as {np.dtype(dtype)}", remedy="Give a type of 32 or 64 bits."
        )
    return words.view(dtype)


def _register_names(file: str, values: NDArray[Any]) -> list[str]:
    numbers = range(values.shape[-1])
    return [f"{file}{n}" if values.itemsize == 4 else f"{file}[{2 * n}:{2 * n + 1}]" for n in numbers]


def waves(
    program: str | os.PathLike[str] | Sequence[str] | Callable[[], object],
    break_at: str | None = None,
    *,
    timeout: float | None = None,
) -> Halt:
    """Run until a dispatch halts, and return its waves.

    `program` is a file, a command as a list of words, or a function to call in this process. A dispatch
    halts at `break_at` (`FILE:LINE` or a kernel's name), at a fault, or after `timeout` real seconds.
    """
    options = Options(breakpoint=break_at, kernel_timeout_seconds=timeout)
    if callable(program):
        return Halt(halts.halt_function(program, options))
    words = [os.fspath(program)] if isinstance(program, str | os.PathLike) else list(map(os.fspath, program))
    return Halt(halts.halt_program(words, options))
