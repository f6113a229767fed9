"""Saving the waves of a dispatch that stopped, for the profiler to show."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rocprof_py.recording import spool

if TYPE_CHECKING:
    from rocprof_py.gcd.inspection.faults import Halt

_FIELDS = (
    "workgroup",
    "index",
    "die",
    "shader_engine",
    "compute_unit",
    "simd",
    "slot",
    "pc",
    "status",
    "exec",
    "vcc",
    "scc",
    "m0",
)


def save(
    directory: Path, halt: Halt, message: str, queues: list[tuple[int, int, int]], queue: int, dispatch: int
) -> None:
    """`queues` holds each queue's id, GPU and number of packets, and `queue` is the dispatch's."""
    lds = {wave.workgroup: np.frombuffer(wave.lds, np.uint8) for wave in halt.waves}
    places = {workgroup: place for place, workgroup in enumerate(lds)}
    waves = [
        {name: getattr(wave, name) for name in _FIELDS}
        | {
            "file": wave.source and wave.source.path,
            "line": wave.source and wave.source.line,
            "lds": places[wave.workgroup],
        }
        for wave in halt.waves
    ]
    np.savez(
        directory / spool.HALT_REGISTERS,
        sgprs=np.array([wave.sgprs for wave in halt.waves]),
        vgprs=np.array([wave.vgprs for wave in halt.waves]),
        lds=np.array(list(lds.values())),
    )
    facts = {name: getattr(halt, name) for name in ("reason", "kernel", "device", "grid", "workgroup")}
    facts |= {"message": message, "queues": queues, "queue": queue, "dispatch": dispatch, "waves": waves}
    (directory / spool.HALT).write_text(json.dumps({"version": spool.VERSION, **facts}))
