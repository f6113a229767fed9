"""From what the chip has noticed to a finding, in words."""

from __future__ import annotations

import linecache
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rocprof_py import gcd
from rocprof_py.gcd import SourceLine
from rocprof_py.gcd.checking.code import CheckedCode
from rocprof_py.gcd.checking.layout import NO_SITE, Hazard, HazardKind
from rocprof_py.gcd.checking.waits import EarlyUse
from rocprof_py.gcd.inspection.source_lines import source_map
from rocprof_py.recording.findings import Finding
from rocprof_py.runtime.checking.callers import Caller, place_of

_BLITS = {"__amd_rocclr_fillBufferAligned": "a memset", "__amd_rocclr_copyBuffer": "a copy"}
_BARRIER = (
    "barrier",
    "only some of a workgroup's threads reach a barrier",
    "Move the barrier out of the branch or loop that differs between threads.",
)
_WORDS = {
    HazardKind.OUT_OF_BOUNDS: (
        "out_of_bounds",
        "an access beyond the workgroup's LDS",
        "Check the index, and the dynamic LDS given at the launch.",
    ),
    HazardKind.INDEX: ("out_of_bounds", "an index is beyond the end of its array", "Check the index."),
    HazardKind.UNINITIALISED: (
        "uninitialised",
        "a read of {} that nothing has written",
        "Fill it first: its contents are not defined.",
    ),
    HazardKind.LANES_DISAGREE: (
        "race",
        "lanes of one wave store different values to one address of {}",
        "Give each lane an address of its own, or let one lane store.",
    ),
    HazardKind.LOST_UPDATE: (
        "race",
        "lanes of one wave all update one address of {}, and only one update counts",
        "Use an atomic, or let one lane store.",
    ),
    HazardKind.MISSED_BARRIER: _BARRIER,
    HazardKind.ENDED_EARLY: _BARRIER,
    HazardKind.OTHER_BARRIER: _BARRIER,
}
_RACES = {
    "wave": (
        "race",
        "a race in {}: two waves, with no barrier between them",
        "Add __syncthreads(), or use atomics.",
    ),
    "workgroup": (
        "race",
        "a race in {}: two workgroups, which nothing orders",
        "Write to another buffer, or use atomics. A flag or a lock needs __threadfence() before its release.",
    ),
    "stream": (
        "stream_race",
        "a race in {}: work on two streams, which no event orders",
        "Record an event after the first, and let the other stream wait for it.",
    ),
    "host": (
        "host_race",
        "the host touches memory that the GPU may still be using",
        "Synchronise with that stream first.",
    ),
}


@dataclass(frozen=True)
class Origin:
    """What an operation is, and where the program asked for it."""

    caller: Caller
    stream: str | None
    """As `stream_name` gives it, or None for the host itself."""
    kernel: str | None = None
    code_object: gcd.CodeObject | None = None
    code: CheckedCode | None = None

    @property
    def is_ours(self) -> bool:
        return self.kernel is None or self.kernel in _BLITS


class Memory(NamedTuple):
    allocation: gcd.Allocation
    caller: Caller | None
    variable: str | None = None


class _Party(NamedTuple):
    role: str
    kernel: str | None
    place: SourceLine | str
    rows: list[str]


def stream_name(number: int, gcd: int) -> str:
    return (f"stream {number}" if number else "the null stream") + f" of GPU {gcd}" * bool(gcd)


def quoted(place: SourceLine | str) -> str:
    text = linecache.getline(place.path, place.line).strip() if isinstance(place, SourceLine) else ""
    return f"{place}: {text}" if text else str(place)


def file_and_line(place: SourceLine | str | None) -> tuple[str, int] | tuple[None, None]:
    return (place.path, place.line) if isinstance(place, SourceLine) else (None, None)


def _party(role: str, origin: Origin, pc: int | None, who: str = "", *, launch: bool = False) -> _Party:
    stream = origin.stream
    if origin.is_ours or origin.code_object is None:
        what = (
            "the host"
            if origin.stream is None
            else f"{_BLITS.get(origin.kernel or '', 'a copy')} on {stream}"
        )
        return _Party(role, None, place_of(origin.caller), [f"by {what}"])
    name = (origin.kernel or "").partition("(")[0].removeprefix("void ")
    place = None if pc is None else source_map(origin.code_object).line(pc)
    rows = [f"in {name}" + f", {who}" * bool(who)]
    rows += [f"launched on {stream} at {place_of(origin.caller)}"] if launch else []
    return _Party(role, name, place or f"{name}+{pc or 0:#x} (build with -g for the line)", rows)


def _position(group: int, groups: gcd.Shape) -> gcd.Shape:
    return group % groups[0], group // groups[0] % groups[1], group // (groups[0] * groups[1])


def _verb(writes: int) -> str:
    return "write" if writes else "read"


def of_hazard(
    hazard: Hazard, origin: Origin, other: Origin, groups: gcd.Shape, memory: Memory | None, writes: bool
) -> Finding | None:
    """`other` is `origin` unless the hazard is with another operation. `writes` is for one without code."""
    kind, code = HazardKind(hazard.kind), origin.code
    if kind is HazardKind.ENDED_EARLY and not (code and code.lies_beyond(hazard.other_site, hazard.step)):
        return None
    words = _WORDS.get(kind) or _RACES[_sides(hazard, origin, other)]
    if words is _BARRIER and (origin.kernel or "").startswith("__omp_offloading"):
        return None  # Its runtime parks workers at barriers of their own.
    crosses, workgroup = other is not origin, _position(hazard.group, groups)
    who = f"workgroup {workgroup}, wave {hazard.wave}, lane {hazard.lane}"
    roles = {HazardKind.UNINITIALISED: "read", HazardKind.INDEX: "index", HazardKind.OTHER_BARRIER: "waits"}
    role = roles.get(
        kind, "goes on" if words is _BARRIER else _verb(code.writes(hazard.step) if code else writes)
    )
    role = "access" if origin.stream is None and not writes else role
    parties = [_party(role, origin, code.pcs[hazard.step] if code else None, who, launch=crosses)]
    parties += _other_party(hazard, origin, other, groups, parties[0])
    space = None if words is _BARRIER or kind is HazardKind.INDEX else "lds" if hazard.in_lds else "global"
    lane = None if origin.is_ours else (workgroup, hazard.wave, hazard.lane)
    return _finding(words, parties, space, hazard.address, memory if space == "global" else None, lane)


def _sides(hazard: Hazard, origin: Origin, other: Origin) -> str:
    if other is not origin:
        return "host" if origin.stream is None else "stream"
    return "wave" if hazard.group == hazard.other_group else "workgroup"


def _other_party(
    hazard: Hazard, origin: Origin, other: Origin, groups: gcd.Shape, first: _Party
) -> Iterator[_Party]:
    kind, code = HazardKind(hazard.kind), other.code
    if code and _WORDS.get(kind) is _BARRIER:
        yield _party("barrier", other, code.pcs[hazard.other_site])
    elif kind is HazardKind.LANES_DISAGREE:
        yield first._replace(rows=[f"and lane {hazard.other_lane}"])
    elif kind in (HazardKind.RACE, HazardKind.LOST_UPDATE):
        pc = code.pcs[code.site_steps[hazard.other_site]] if code and hazard.other_site != NO_SITE else None
        who = f"workgroup {_position(hazard.other_group, groups)}, wave {hazard.other_wave}"
        who = "" if other is not origin or kind is HazardKind.LOST_UPDATE else who
        yield _party(_verb(hazard.other_writes), other, pc, who, launch=other is not origin)


def of_early_use(use: EarlyUse, origin: Origin) -> Finding:
    words = (
        "missing_wait",
        f"{use.register} is used before its load is sure to have ended",
        f"Put an s_waitcnt {use.counter} between them.",
    )
    parties = [_party("use", origin, use.pc), _party("load", origin, use.load_pc)]
    return _finding(words, parties, None, 0, None, None)


def _finding(
    words: tuple[str, str, str],
    parties: Sequence[_Party],
    space: str | None,
    address: int,
    memory: Memory | None,
    lane: tuple[gcd.Shape, int, int] | None,
) -> Finding:
    kind, headline, remedy = words
    rows = [
        (party.role * (not index), text)
        for party in parties
        for index, text in enumerate([quoted(party.place), *party.rows])
    ]
    offset = address - memory.allocation.address if memory else address if space == "lds" else None
    allocated = place_of(memory.caller) if memory and memory.caller else None
    if memory:
        whose = (
            memory.variable
            or f"the {memory.allocation.size:,} allocated at {quoted(allocated or 'an unknown place')}"
        )
        rows.append(("memory", f"byte {offset:,} of {whose}"))
    elif space == "lds":
        rows.append(("memory", f"LDS byte {address}"))
    first, second = parties[0], parties[-1] if len(parties) > 1 else _Party("", None, "", [])
    files, lines = zip(*map(file_and_line, (first.place, second.place, allocated)), strict=True)
    workgroup, wave, number = lane or (None, None, None)
    opening = headline.format("LDS" if space == "lds" else "global memory")
    return Finding(
        kind=kind,
        memory=space,
        kernel=first.kernel,
        file=files[0],
        line=lines[0],
        other_kernel=second.kernel,
        other_file=files[1],
        other_line=lines[1],
        workgroup=workgroup,
        wave=wave,
        lane=number,
        offset=offset,
        allocation_bytes=memory and memory.allocation.size,
        allocation_file=files[2],
        allocation_line=lines[2],
        message="\n".join([opening, *(f"  {role:9}  {text}" for role, text in rows), f"  {remedy}"]),
    )
