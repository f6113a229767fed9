"""Jobs of any size, reduced rank by rank on this machine's cores or on a Dask cluster."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rocprof_py import meter
from rocprof_py.analysis import job
from rocprof_py.errors import RocprofError
from rocprof_py.formats import parquet
from rocprof_py.formats.io.staging import staged
from rocprof_py.loading import jobs
from rocprof_py.loading.jobs import Member
from rocprof_py.trace import clocks, columns
from rocprof_py.trace.model import Alignment, TraceData, concat

_CONNECT_SECONDS = 10


def write_parquet(members: list[Member], output: Path, client: Any) -> tuple[list[Path], TraceData]:
    """The files, and the description of the job."""
    directory = (
        output if output.suffix == ".parquet" else output.with_name(f"{output.name}.parquet")
    ).absolute()
    parquet.check_apart(directory, jobs.files(members))
    reduced, kept = reduce(members, client)
    own = {rank: (alignment,) for alignment in reduced.trace.info.alignments for rank in alignment.ranks}
    tasks = [(member, own.get(member.rank or 0, ())) for member in kept]
    with staged() as stage:
        # The ranks are written aside, so that one that fails leaves none of the others.
        stage.make_directory(directory)
        with tempfile.TemporaryDirectory(prefix=".rocprof-py-", dir=directory) as aside:
            for written in _mapped(partial(_write_rank, Path(aside)), tasks, client):
                for path in written:
                    path.replace(stage(directory / path.relative_to(aside)))
    parquet.remove_stale(directory, stage.paths)
    return stage.paths, reduced.trace


def _write_rank(directory: Path, task: tuple[Member, tuple[Alignment, ...]]) -> list[Path]:
    with staged() as stage:
        parquet.write(read_rank(*task, keep_args=True), directory, stage)
    return stage.paths


def read_rank(member: Member, alignments: tuple[Alignment, ...], *, keep_args: bool) -> TraceData:
    return jobs.on_reference_clock(jobs.read_member(member, keep_args=keep_args), alignments)


def _digest(member: Member) -> tuple[list[int], job.Digest] | RocprofError:
    try:
        trace = jobs.read_member(member, keep_args=False)
    except RocprofError as error:
        return error
    return trace.ranks, job.digest(trace)


def reduce(members: list[Member], client: Any = None) -> tuple[job.Job, list[Member]]:
    """The job, and the member behind each of its digests."""
    members = [member.anchored() for member in members] if client else members
    columns.reuse_freed_memory()
    roster = jobs.Roster()
    admitted = {}
    for member, result in zip(members, _mapped(_digest, members, client), strict=True):
        if isinstance(result, RocprofError):
            roster.lose(member, result)
        elif (rank := roster.admit(member, result[0], result[1].communication.info.ranks)) is not None:
            admitted[rank] = (
                replace(member, rank=rank),
                result[1] if result[0] else result[1].renumbered(rank),
            )
    losses = roster.close()
    kept, digests = map(list, zip(*(admitted[rank] for rank in sorted(admitted)), strict=True))
    settled = jobs.settled([digest.communication.info.alignments for digest in digests])
    alignments = settled or clocks.align([digest.evidence for digest in digests])
    own = {rank: alignment for alignment in (() if settled else alignments) for rank in alignment.ranks}
    parts, spans = [], []
    for member, digest in zip(kept, digests, strict=True):
        alignment, span = own.get(member.rank, Alignment((), "")), digest.evidence.span
        parts.append(clocks.applied(digest.communication, alignment))
        spans.append(span and tuple(clocks.mapped(np.array(span), alignment).tolist()))
    trace = concat(parts).with_info(alignments=alignments)
    return job.Job(digests, trace.with_losses(*losses, *jobs.clock_losses(alignments, trace)), spans), kept


def _mapped(function: Callable[[Any], Any], items: list[Any], client: Any) -> list[Any]:
    """The results in order. Dask runs again whatever a lost worker held."""
    if client is not None:
        return list(client.gather(client.map(function, items, pure=False)))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, len(items))
    results = []
    with meter.task(f"working on {len(items):,} ranks", len(items)):
        for result in _on_this_machine(function, items, workers):
            results.append(result)
            meter.advance()
    return results


def _on_this_machine(function: Callable[[Any], Any], items: list[Any], workers: int) -> Iterator[Any]:
    if sys.platform != "linux" or workers == 1:
        # A spawned process would run the user's script again, and only Linux forks safely.
        with ThreadPoolExecutor(workers) as threads:
            yield from threads.map(function, items)
        return
    try:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as processes:
            yield from processes.map(function, items, chunksize=max(1, min(8, len(items) // workers)))
    except BrokenProcessPool as error:
        remedy = "If memory ran out, use fewer cores, as with taskset, or a cluster with --scheduler."
        raise RocprofError("a worker process was killed", remedy=remedy) from error


@contextlib.contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """A Dask client for the scheduler at this address or in this scheduler file, or None."""
    if scheduler is None:
        yield None
        return
    try:
        import distributed
    except ImportError as error:
        raise RocprofError(
            "--scheduler needs Dask", remedy="Install it: pip install 'rocprof-py[dask]'"
        ) from error
    where = {"scheduler_file" if os.path.isfile(scheduler) else "address": scheduler}
    try:
        connect: Any = distributed.Client
        client = connect(**where, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RocprofError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        yield client
