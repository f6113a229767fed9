"""Watching global memory and LDS for changes."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass

from rocprof_py.errors import RocprofError
from rocprof_py.gcd.debugging import layout
from rocprof_py.gcd.debugging.expressions import parse
from rocprof_py.gcd.debugging.live_waves import Wave
from rocprof_py.gcd.debugging.values import Lane, Value
from rocprof_py.gcd.isa.instruction import PRIVATE_APERTURE, SHARED_APERTURE
from rocprof_py.recording.debug_link import Point


@dataclass
class _Watched:
    value: Value
    address: int
    data: bytes
    workgroup: tuple[int, int] | None
    """For LDS: the dispatch and the workgroup."""


class Watchpoints:
    def __init__(self) -> None:
        self._watched: dict[int, _Watched] = {}

    def add(self, point: Point, lane: Lane, dispatch: int) -> str:
        """It stays with the address that its expression has now."""
        value = parse(point.where)(lane)
        if value.address is None or value.address >> 32 << 32 == PRIVATE_APERTURE:
            raise RocprofError(
                "only global memory and LDS can be watched", remedy="Give an element, as in y[i]."
            )
        if value.type.size > layout.MOST_WATCHED_BYTES or len(self._watched) >= layout.MOST_WATCHPOINTS:
            raise RocprofError(
                f"{layout.MOST_WATCHPOINTS} watchpoints of {layout.MOST_WATCHED_BYTES} bytes are the most"
            )
        workgroup = (
            (dispatch, lane.wave.state.group) if value.address >> 32 << 32 == SHARED_APERTURE else None
        )
        self._watched[point.number] = _Watched(value, value.address, lane.bytes_of(value), workgroup)
        point.size = value.type.size
        return f"Watchpoint {point.number}: {point.where}"

    def refresh(self) -> None:
        """What copies and the host have written stops nothing."""
        for watched in self._watched.values():
            if not watched.workgroup:
                watched.data = ctypes.string_at(watched.address, len(watched.data))

    def drop_those_of(self, dispatch: int) -> list[int]:
        ended = [
            number
            for number, item in self._watched.items()
            if item.workgroup and item.workgroup[0] == dispatch
        ]
        self._watched = {number: item for number, item in self._watched.items() if number not in ended}
        return ended

    def arm(self, gates: layout.Gates, points: list[Point], dispatch: int) -> None:
        self._watched = {
            point.number: self._watched[point.number] for point in points if point.number in self._watched
        }
        own = [item for item in self._watched.values() if not item.workgroup or item.workgroup[0] == dispatch]
        gates.watchpoint_count = len(own)
        for native, item in zip(gates.watchpoints, own, strict=False):
            native.address = item.address - SHARED_APERTURE * bool(item.workgroup)
            native.group, native.bytes = (
                item.workgroup[1] if item.workgroup else layout.EVERY_GROUP,
                len(item.data),
            )
            native.value[: len(item.data)] = item.data

    def changes(self, wave: Wave, points: list[Point]) -> Iterator[tuple[Point, str, int]]:
        """What the wave's latest instruction has changed, each with its text and the lane that did it."""
        for point in points:
            item = self._watched.get(point.number)
            if not item or (item.workgroup and item.workgroup[1] != wave.state.group):
                continue
            place = item.address - SHARED_APERTURE + wave.state.lds if item.workgroup else item.address
            before, item.data = item.data, ctypes.string_at(place, len(item.data))
            if before != item.data and point.is_enabled:
                number = wave.lane_that_stored(item.address, len(before))
                lane = Lane(
                    wave, next(iter(wave.active_lanes), 0) if number is None else number, wave.frames[0]
                )
                old, new = (lane.text(Value(item.value.type, None, data)) for data in (before, item.data))
                unknown = "\nWhich lane stored it is not known." * (number is None)
                yield point, f"Old value = {old}\nNew value = {new}{unknown}", lane.number
