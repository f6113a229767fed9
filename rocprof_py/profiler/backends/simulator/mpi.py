"""Setting up the layer over MPI (`recording/native/mpi.c`) for a rank, or for a launcher that we start."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from rocprof_py.native import cache
from rocprof_py.profiler import naming
from rocprof_py.profiler.backends.simulator.environment import preload
from rocprof_py.recording import clock, native, spool
from rocprof_py.recording.ranks import Job
from rocprof_py.targets import Device

_LAUNCHERS = ("mpiexec", "mpirun", "srun", "aprun", "prterun")
_SONAME = "librocprof_py_mpi.so"


def library() -> Path:
    source = spool.c_declarations("mpi", "messages", "notes") + '#include "mpi.c"'
    build = functools.partial(native.build_library, source, _SONAME, needed=[clock.library()])
    return cache.fetch_file("runtime", [_SONAME, source, native.digest()], ".so", build)


@contextlib.contextmanager
def layer(
    environment: dict[str, str], command: Sequence[str], job: Job | None, device: Device, traced: bool
) -> Iterator[None]:
    """Add the layer to the environment, if the command may be a parallel one."""
    if not (job or traced or Path(command[0]).name.startswith(_LAUNCHERS)):
        yield
        return
    preload(environment, library())
    link = device.copy
    environment["ROCPROF_PY_MPI"] = (
        f"{link.network_latency_ns} {round(link.network_gb_per_s * 1000)} {traced:d}"
    )
    if job is None:
        yield
        return
    # Ranks sign in before MPI_Init, which synchronises them. Afterwards each can tell if all are profiled.
    roster = cache.directory() / f"job-{naming.job_id(job)}"
    environment["ROCPROF_PY_MPI_ROSTER"] = os.fspath(roster)
    with contextlib.suppress(OSError), open(os.open(roster, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.seek(job.rank)
        file.write(b"+")
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            roster.unlink()
