"""`rp.compare`: one program on several simulated devices."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

import pandas as pd

from rocprof_py.analysis import across_devices
from rocprof_py.console import say
from rocprof_py.errors import RocprofError
from rocprof_py.profiler import tour
from rocprof_py.profiler.options import Options
from rocprof_py.report import side_by_side

_Path = str | os.PathLike[str]


def compare(program: _Path | Sequence[_Path], devices: str | Iterable[_Path]) -> pd.DataFrame:
    """Run a program on each simulated device, and return a row for every kernel on every device.

    `program` is a file, or a command as a list of words. A row has the kernel's time, its `ratio` to the
    time on the first device, what bounds it, and its occupancy. `failure` says why a run fell short.
    """
    words = [os.fspath(word) for word in ([program] if isinstance(program, str | os.PathLike) else program)]
    visits = tour.visit_all(words, devices, Options())
    notes = side_by_side.notes(visits)
    if not any(visit.trace.kernels.num_rows for visit in visits):
        raise RocprofError("no kernel ran on any device", remedy="\n".join(notes))
    for note in notes:
        say(f"warning: {note}")
    return across_devices.kernels(visits)
