"""Telling the ranks of the latest job from those that an earlier one left in the same place."""

from __future__ import annotations

import contextlib
import json
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import msgspec

from rocprof_py.errors import RocprofError
from rocprof_py.formats.registry import read_file
from rocprof_py.loading.discovery import Run, sysinfo_of
from rocprof_py.trace.losses import Lost
from rocprof_py.trace.model import Rank

RAW_RUN = "rocprof-py-run.json"
_LISTED = 5


class _Launch(NamedTuple):
    job: str
    size: int | None


def of_the_latest(found: list[Run]) -> list[Run]:
    """The runs less the stale ones, which a warning names.

    An earlier job's run stays if it can be another pass over the same ranks: the jobs are of one size, and
    the latest has that rank too.
    """
    stated = {run: rank for run in found if (rank := _stated(run))}
    launches: dict[_Launch, list[Rank]] = defaultdict(list)
    for rank in stated.values():
        launches[_Launch(rank.job, rank.size)].append(rank)
    if len(launches) < 2:
        return found
    latest = max(launches, key=lambda launch: max(rank.began_ns or 0 for rank in launches[launch]))
    present = {(rank.rank, rank.size) for rank in launches[latest]}
    stale = {run for run, rank in stated.items() if (rank.rank, rank.size) not in present}
    if not stale:
        return found
    names = [
        str(run.prefix.parent if run.files[0].name == RAW_RUN else run.prefix)
        for run in found
        if run in stale
    ]
    listed = ", ".join(names[:_LISTED]) + (
        f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    )
    loss = Lost.LEFT_OUT_RUN(f"stale files of an earlier job were left out: {listed}", len(stale))
    return [replace(run, losses=(*run.losses, loss)) for run in found if run not in stale]


def _stated(run: Run) -> Rank | None:
    """What our description of the run says, if it is of one rank. Early ones lack the job and the time."""
    is_raw = run.files[0].name == RAW_RUN
    # Whatever is wrong with the file is reported when the run is read.
    with contextlib.suppress(
        RocprofError, OSError, ValueError, OverflowError, TypeError, KeyError, RecursionError
    ):
        path = run.files[0] if is_raw else sysinfo_of(run.prefix)
        if not path.is_file():
            return None
        if is_raw:
            stored = json.loads(path.read_bytes())
            number, size = stored["job"]
            rank = Rank(
                int(number),
                size and int(size),
                job=str(stored["job_id"]),
                began_ns=int(stored.get("began_ns", 0)),
            )
        else:
            (rank,) = read_file(path).info.ranks
        return msgspec.structs.replace(rank, began_ns=rank.began_ns or path.stat().st_mtime_ns)
    return None
