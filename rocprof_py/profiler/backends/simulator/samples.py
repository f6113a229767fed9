"""From the sampler's tables to rows of `ranges`: the program's own frames, by name, on each thread's time."""

from __future__ import annotations

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rocprof_py.profiler.backends.simulator import symbols
from rocprof_py.recording import spool
from rocprof_py.trace import columns, links, nesting, stacks
from rocprof_py.trace.columns import Ints
from rocprof_py.trace.losses import Lost
from rocprof_py.trace.model import TraceData, concat_tables

_FRAME = np.dtype([("symbol", "<u4"), ("address", "<u4")])
_OUR_LIBRARY = re.compile(r"/(?:(?:runtime|simulator)/[0-9a-f]{32}\.so|rocm/[0-9a-f]{32}\.d/lib/[^/]+)$")
_OUR_PYTHON = re.compile(r"(?:^|/)rocprof_py/(?!api/magic\.py|frameworks/numba/cpu\.py)")
_OUR_PACKAGES = re.compile(r"/(?:numpy|numpy\.libs|llvmlite)/")
"""The simulator's own. Their threads and exit handlers are left out, but not a program's calls of them."""
_UNSHOWN = re.compile(r"^<frozen importlib|^<shim>|^\[vdso\]|(?:^|/)rocprof_py/")
_ENTRY_POINT = re.compile(r"hip|__hip|roctx|roctracer|MPI_|kokkosp_|rocprof_py_(?:call|enter|leave)")
_START_UP = re.compile(r"_start$|.*\[lib(?:c|pthread|stdc\+\+)[.-][^ ]*\]$")
_INTERPRETER = re.compile(r"^(?:lib)?python[\d.]*")
_CHANGED = "changed after the run, so its sampled functions have no names"
_NO_SAMPLES = "no host stacks were sampled. Only processes that call HIP or roctx are"


class _Frame(NamedTuple):
    path: str
    functions: list[str]
    """The outermost first. There are several where functions were inlined."""
    is_python: bool
    is_ours: bool


def with_stacks(trace: TraceData, directory: Path) -> TraceData:
    """Add the samples of a spool's processes. Those that never used the runtime are on another clock."""
    writers = spool.processes(directory)
    ranks = {writer.pid: writer.rank for writer in reversed(writers)}
    sampled = [
        _Process(path, pid, ranks.get(pid))
        for pid, path in spool.sampled_processes(directory)
        if pid in ranks or not writers
    ]
    parts = [table for process in sampled for table in process.ranges(trace)]
    trace = trace.with_warnings(*sorted({lack for process in sampled for lack in process.lacks}))
    if not any(len(process.rows) for process in sampled):
        trace = trace.with_warnings(_NO_SAMPLES)
    damage = (
        Lost.ENDS_EARLY(f"{process.directory.name} is damaged after its row {len(process.rows):,}")
        for process in sampled
        if process.is_cut
    )
    return trace.replace(ranges=concat_tables("ranges", [trace.ranges, *parts])).with_losses(*damage)


class _Process:
    def __init__(self, directory: Path, pid: int, rank: int | None) -> None:
        self.directory, self._pid, self._rank = directory, pid, rank
        self.lacks: set[str] = set()
        """Why functions have no names."""
        samples = spool.read_table(directory, "samples")
        self._symbols = spool.read_table(directory, "symbols")
        self.rows, self.is_cut = samples.rows, samples.is_cut
        times = np.concatenate([self.rows["begin_ns"], self.rows["end_ns"]])
        if (self.rows["text_end"] % _FRAME.itemsize).any() or ((times < 0) | (times >= 1 << 62)).any():
            raise spool.damaged(directory / "samples.rows", "a row is impossible")
        distinct: dict[bytes, int] = {}
        self._raw_stack = np.array(
            [distinct.setdefault(text, len(distinct)) for text in samples.blobs()], int
        )
        raw: list[list[tuple[int, int]]] = [np.frombuffer(text, _FRAME).tolist() for text in distinct]
        frames = self._frames(set(itertools.chain(*raw)))
        self._raw_stacks = [[frames[key] for key in reversed(keys) if key in frames] for keys in raw]

    def _frames(self, keys: set[tuple[int, int]]) -> dict[tuple[int, int], _Frame]:
        addresses = defaultdict(list)
        for symbol, address in sorted(keys):
            addresses[symbol].append(address)
        found = {}
        for symbol, (row, text) in enumerate(zip(self._symbols.rows, self._symbols.blobs(), strict=True), 1):
            if symbol in addresses and row["is_python"]:
                name, _, path = text.decode("utf-32-le", "replace").partition("\0")
                found[symbol, 0] = _python_frame(name, path, row["line"])
            elif symbol in addresses:
                native = self._native_frames(os.fsdecode(text), row, addresses[symbol])
                found |= {(symbol, at): frame for at, frame in zip(addresses[symbol], native, strict=True)}
        return found

    def _native_frames(self, path: str, row: Any, addresses: list[int]) -> Iterator[_Frame]:
        file = os.fsencode(os.path.basename(path)).decode(errors="replace")
        is_ours, library = bool(_OUR_LIBRARY.search(path)), stacks.library_of(path)
        is_programs = not (library or is_ours or _UNSHOWN.search(path))
        if _is_unchanged(path, row):
            functions, lack = symbols.functions_at(path, addresses, with_inlined=is_programs)
        else:
            functions, lack = [[] for _ in addresses], _CHANGED
        if lack and is_programs and not _INTERPRETER.search(file):
            self.lacks.add(f"{file} {lack}")
        for own in functions:
            if not is_ours:
                shown = [stacks.labelled(name, library) for name in own]
                yield _Frame(path, shown or [stacks.labelled("", library or file)], False, False)
            elif "simulator/" in path or not own or _ENTRY_POINT.match(own[0]):
                yield _Frame(path, own, False, True)
            else:  # The clock stands in for the C library's timers, which are the program's time.
                yield _Frame(path, [], False, False)

    def ranges(self, trace: TraceData) -> Iterator[pa.Table]:
        for rows in columns.groups(self.rows["tid"]):
            own = self.rows[rows]
            kind, tid, raw = own["kind"], int(own["tid"][0]), self._raw_stack[rows]
            begin, end = (own[key].astype(np.int64) for key in ("begin_ns", "end_ns"))
            waiting = np.maximum.accumulate(np.where(kind == spool.SAMPLE_WAITING, np.arange(len(rows)), 0))
            raw = np.where(kind == spool.SAMPLE_UNCHANGED, raw[waiting], raw)
            call, calls = self._calls(trace, tid, begin, end)
            is_call = kind == spool.SAMPLE_CALL
            is_aside = ~is_call & (kind != spool.SAMPLE_RUNNING) & (tid != self._pid)
            stack = columns.group_ids([raw, np.where(is_call, call, -1), is_aside])
            shown = []
            for first in columns.first_rows(stack):
                names = _shown(self._raw_stacks[raw[first]], calls[call[first]] if is_call[first] else None)
                # The threads of MPI, or of a notebook's kernel, would fill the flame graph with their waits.
                shown.append([] if is_aside[first] and not any(map(stacks.is_programs_own, names)) else names)
            begin, end, row = _flattened(begin, end, kind)
            yield stacks.as_ranges(begin, end, stack[row], shown, rank=self._rank, pid=self._pid, tid=tid)

    def _calls(self, trace: TraceData, tid: int, begin: Ints, end: Ints) -> tuple[Ints, list[str]]:
        """The traced call that each sample stands for, as a position among names of which the first is empty.

        It is the one that fills most of the sample, or else the one that ended it.
        """
        last, longest, names = np.zeros(len(end), np.int64), np.zeros(len(end), np.int64), [""]
        thread = {"pid": np.full(len(end), self._pid), "tid": np.full(len(end), tid)}
        for table, eligible in (
            (trace.api, columns.among(trace.api["domain"], "hip")),
            (trace.mpi, np.ones(trace.mpi.num_rows, np.bool_)),
        ):
            indices, known = columns.codes(table["name"])
            duration = columns.ints(table["end_ns"]) - columns.ints(table["begin_ns"])
            for found, times, least_ns in (
                (last, end - 1, 0),
                (longest, (begin + end) // 2, (end - begin) // 2),
            ):
                row = links.enclosing(table, eligible, thread, times, tuple(thread))
                holds = np.append(duration, -1)[row] >= least_ns
                found[holds] = indices[row[holds]] + len(names)
            names += known
        return np.where(longest, longest, last), names


def _is_unchanged(path: str, row: Any) -> bool:
    try:
        file = os.stat(path)
    except (OSError, ValueError):
        return False
    # What the compile cache holds is named after its content, and is touched whenever it is used.
    is_cached = re.search(r"/[0-9a-f]{32}\b", path)
    return bool(file.st_size == row["bytes"] and (is_cached or int(file.st_mtime) == row["modified_s"]))


def _python_frame(name: str, path: str, line: int) -> _Frame:
    function = stacks.labelled(f"{name} ({os.path.basename(path)}:{line})", stacks.package_of(path))
    return _Frame(path, [function], True, bool(_OUR_PYTHON.search(path)))


def _shown(frames: Sequence[_Frame], call: str | None) -> list[str]:
    """A stack as the program has it. In the simulator there is none, but for a call's own time."""
    ours = next((depth for depth, frame in enumerate(frames) if frame.is_ours), len(frames))
    if not frames or (call is None and ours < len(frames)):
        return []
    if any(_OUR_PACKAGES.search(frame.path) for frame in frames[: 1 if frames[0].is_python else ours]):
        return []
    kept = [name for frame in frames[:ours] if not _UNSHOWN.search(frame.path) for name in frame.functions]
    # What starts the program or a thread, or runs a notebook's cell, is left out.
    first = next((depth for depth, name in enumerate(kept) if stacks.is_programs_own(name)), 0)
    names: list[str] = []
    for name in itertools.dropwhile(_START_UP.match, kept[first:]):
        if not (name.startswith("[") and names[-1:] == [name]):
            names.append(name)
    if call is not None:
        entered = [
            name for frame in frames[ours : ours + 1] if not frame.is_python for name in frame.functions
        ]
        names.append(stacks.labelled(call or "".join(entered), stacks.RUNTIME))
    return names


def _flattened(begin: Ints, end: Ints, kind: Ints) -> tuple[Ints, Ints, Ints]:
    """The stretches between all edges, each with the sample that holds there.

    A running thread's sample reaches back to the last one, over any waits and calls, which are drawn on top.
    """
    edges = np.unique(np.concatenate([begin, end]))
    row = np.full(len(edges) - 1, -1)
    for layer in (
        (spool.SAMPLE_RUNNING,),
        (spool.SAMPLE_WAITING, spool.SAMPLE_UNCHANGED),
        (spool.SAMPLE_CALL,),
    ):
        own = np.flatnonzero(np.isin(kind, layer))
        found = nesting.innermost(begin[own], end[own], edges[:-1])
        row[found >= 0] = own[found[found >= 0]]
    return edges[:-1][row >= 0], edges[1:][row >= 0], row[row >= 0]
