"""Capturing streams into a graph, and what a program may not do meanwhile."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import NoReturn

from rocprof_py.runtime.hip.devices import find_stream, platform
from rocprof_py.runtime.hip.objects import NON_BLOCKING, Capture, Event, Graph, Operation, Stream
from rocprof_py.runtime.host.calls import Host, call
from rocprof_py.runtime.status import HipError

GLOBAL, THREAD_LOCAL, RELAXED = MODES = range(3)
"""The values of `hipStreamCaptureMode`."""

_thread = threading.local()


def enqueue(host: Host, stream: Stream, operation: Operation) -> None:
    """Submit an operation in a stream's order, or add it to the graph that the stream is capturing."""
    if capture := stream.capture:
        require_valid(capture)
        capture.tails[stream] = [capture.graph.add(operation, capture.tails[stream])]
    else:
        if not stream.number and platform(host).captures:
            require_outside(host, stream)
        stream.submit(host, operation)


def begin_capture(stream: Stream | None, mode: int = GLOBAL) -> None:
    with call("hipStreamBeginCapture") as host:
        stream = find_stream(host, stream)
        if stream.number == 0:
            raise HipError("hipErrorStreamCaptureUnsupported", "the null stream cannot be captured")
        _require_mode(mode)
        if stream.capture:
            raise HipError("hipErrorIllegalState", "the stream is being captured already")
        stream.capture = Capture(Graph(), stream, {stream: []}, mode, host.tid)
        platform(host).captures.append(stream.capture)


def end_capture(stream: Stream | None) -> Graph:
    with call("hipStreamEndCapture") as host:
        stream = find_stream(host, stream)
        capture = stream.capture
        if capture is None:
            raise HipError("hipErrorIllegalState", "the stream is not being captured")
        if capture.origin is not stream:
            raise HipError("hipErrorStreamCaptureUnmatched", "the capture began on another stream")
        if capture.mode != RELAXED and capture.tid != host.tid:
            raise HipError("hipErrorStreamCaptureWrongThread", "the capture began on another thread")
        give_up(host, capture)
        require_valid(capture)
        followed = {other for node in capture.graph.nodes for other in node.dependencies}
        if set(capture.graph.nodes) - followed - set(capture.tails[stream]):
            detail = "a stream that joined the capture has work that the first one never waited for"
            raise HipError("hipErrorStreamCaptureUnjoined", detail)
        return capture.graph


def give_up(host: Host, capture: Capture) -> None:
    """Let its streams run again."""
    for member in capture.tails:
        member.capture = None
    platform(host).captures.remove(capture)


def exchange_mode(mode: int) -> int:
    """Set how far this thread's calls heed captures, and return the mode before."""
    _require_mode(mode)
    before, _thread.mode = getattr(_thread, "mode", GLOBAL), mode
    return before


def follow(stream: Stream, event: Event) -> None:
    """Make a stream wait for an event, where either is being captured."""
    if not (event.captured and event.captured[0].active):
        if event.signal and stream.capture:
            spoil([stream.capture], "Isolation", "a captured stream cannot wait for work outside its capture")
        return
    capture, nodes = event.captured
    if not stream.number:
        spoil([capture], "Implicit", "the null stream cannot wait for a captured event")
    if stream.capture not in (None, capture):
        spoil([capture, stream.capture], "Merge", "the event belongs to another capture")
    stream.capture = capture
    capture.tails[stream] = list(dict.fromkeys(capture.tails.get(stream, []) + nodes))


def require_valid(capture: Capture) -> None:
    if capture.invalidated:
        raise HipError("hipErrorStreamCaptureInvalidated", "an earlier call has spoilt the capture")


def require_safe(host: Host) -> None:
    """For a call that acts at once, such as an allocation, which a graph would silently lack."""
    if captures := platform(host).captures:
        mode = getattr(_thread, "mode", GLOBAL)
        heeded = [
            capture
            for capture in captures
            if (
                RELAXED not in (mode, capture.mode)
                if capture.tid == host.tid
                else mode == capture.mode == GLOBAL
            )
        ]
        if heeded:
            spoil(heeded, "Unsupported", "this call is not allowed during a capture that is not relaxed")


def require_outside(host: Host, stream: Stream) -> None:
    """For running or awaiting a stream's work. The null stream would take its blocking streams along."""
    if stream.capture:
        spoil([stream.capture], "Unsupported", "a stream cannot be waited for during its capture")
    if not stream.number and (blocking := _captures_on(host, stream, NON_BLOCKING)):
        spoil(blocking, "Implicit", "the null stream cannot be used while a blocking stream is captured")


def require_none_on(host: Host, null_stream: Stream) -> None:
    """For awaiting a whole device."""
    if captures := _captures_on(host, null_stream, 0):
        spoil(captures, "Unsupported", "a device cannot be waited for while one of its streams is captured")


def require_recorded_outside(event: Event) -> None:
    if event.captured and event.captured[0].active:
        event.captured[0].invalidated = True
        raise HipError("hipErrorCapturedEvent", "the event was recorded in a capture, and has no time")


def spoil(captures: Iterable[Capture | None], status: str, detail: str) -> NoReturn:
    for capture in filter(None, captures):
        capture.invalidated = True
    raise HipError(f"hipErrorStreamCapture{status}", detail)


def _captures_on(host: Host, stream: Stream, unless_flags: int) -> list[Capture]:
    return [
        capture
        for capture in platform(host).captures
        if any(member.gpu is stream.gpu and not member.flags & unless_flags for member in capture.tails)
    ]


def _require_mode(mode: int) -> None:
    if mode not in MODES:
        raise HipError("hipErrorInvalidValue", f"{mode} is not a hipStreamCaptureMode")
