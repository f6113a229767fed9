"""Calls on streams and events."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from rocprof_py.runtime.hip.devices import Stream, find_gpu, find_stream, handles, platform, streams_by_handle
from rocprof_py.runtime.hip.graphs import Capture, Node, Operation, enqueue
from rocprof_py.runtime.host.calls import Host, call
from rocprof_py.runtime.status import HipError

DISABLE_TIMING = 2
"""The flag of an event that only orders work."""


@dataclass(eq=False)
class Event:
    flags: int = 0
    handle: int = field(default_factory=handles.__next__)
    time_ns: int | None = None
    """When its stream reached it, or None if it was never recorded."""
    captured: tuple[Capture, list[Node]] | None = None


def handle_of(stream: Stream | None) -> str:
    """A stream as call arguments show it."""
    return f"{stream.handle:#x}" if stream and stream.handle else "0"


def stream_create(flags: int = 0, priority: int = 0) -> Stream:
    with call("hipStreamCreate") as host:
        number = next(platform(host).stream_numbers)
        stream = Stream(find_gpu(host), number, next(handles), flags, priority)
        stream.hardware_queue(host)
        streams_by_handle[stream.handle] = stream
        host.describe(f"stream={handle_of(stream)}")
        return stream


def stream_destroy(stream: Stream) -> None:
    with call("hipStreamDestroy", f"stream={handle_of(stream)}") as host:
        if find_stream(host, stream).number == 0:
            raise HipError("hipErrorInvalidHandle", "the null stream cannot be destroyed")
        stream.gpu.queue_users[stream.hardware_queue(host)] -= 1
        stream.queue = None


def stream_synchronize(stream: Stream | None = None) -> None:
    with call("hipStreamSynchronize", f"stream={handle_of(stream)}") as host:
        stream = find_stream(host, stream)
        stream.gpu.hsa.wait(host, _end_ns(stream))


def stream_query(stream: Stream | None = None) -> bool:
    """Whether the stream's work has ended on the simulated clock."""
    with call("hipStreamQuery", f"stream={handle_of(stream)}") as host:
        return _end_ns(find_stream(host, stream)) <= host.now


def _end_ns(stream: Stream) -> int:
    if stream.capture:
        raise HipError("hipErrorStreamCaptureUnsupported", "a stream cannot be waited for during its capture")
    return stream.end_ns if stream.number else stream.ready_ns()


def stream_wait_event(stream: Stream | None, event: Event) -> None:
    with call("hipStreamWaitEvent", f"stream={handle_of(stream)}, event={event.handle:#x}") as host:
        host.event = event.handle
        stream = find_stream(host, stream)
        if event.captured and event.captured[0].origin.capture is event.captured[0]:
            stream.capture, nodes = event.captured
            stream.capture.tails[stream] = list(dict.fromkeys(stream.capture.tails.get(stream, []) + nodes))
        else:
            enqueue(host, stream, waiting_for(event))


def waiting_for(event: Event) -> Operation:
    return lambda host, stream, after_ns: max(after_ns, event.time_ns or 0)


def launch_host_func(stream: Stream | None, function: Callable[[], object]) -> None:
    """Call a function in a stream's order. Like all work it runs at once, and it takes no simulated time."""
    with call("hipLaunchHostFunc", f"stream={handle_of(stream)}") as host:
        enqueue(host, find_stream(host, stream), calling(function))


def calling(function: Callable[[], object]) -> Operation:
    def operation(host: Host, stream: Stream, after_ns: int) -> int:
        function()
        return stream.gpu.hsa.barrier(host, stream.hardware_queue(host), after_ns)

    return operation


def event_create(flags: int = 0) -> Event:
    with call("hipEventCreate") as host:
        find_gpu(host)
        event = Event(flags)
        host.describe(f"event={event.handle:#x}")
        return event


def event_record(event: Event, stream: Stream | None = None) -> None:
    with call("hipEventRecord", f"event={event.handle:#x}, stream={handle_of(stream)}") as host:
        host.event = event.handle
        stream = find_stream(host, stream)
        event.captured = (stream.capture, stream.capture.tails[stream]) if stream.capture else None
        if not stream.capture:
            enqueue(host, stream, recording(event))


def recording(event: Event) -> Operation:
    def operation(host: Host, stream: Stream, after_ns: int) -> int:
        event.time_ns = stream.gpu.hsa.barrier(host, stream.hardware_queue(host), after_ns)
        return event.time_ns

    return operation


def event_synchronize(event: Event) -> None:
    with call("hipEventSynchronize", f"event={event.handle:#x}") as host:
        host.event = event.handle
        platform(host).hsa.wait(host, event.time_ns or 0)


def event_query(event: Event) -> bool:
    """Whether the event has been reached on the simulated clock."""
    with call("hipEventQuery", f"event={event.handle:#x}") as host:
        host.event = event.handle
        return (event.time_ns or 0) <= host.now


def event_elapsed_time(start: Event, stop: Event) -> float:
    """Milliseconds of simulated time between two events.

    HIP fails if one is still pending. Here the call waits instead, since a program that gets by on hardware
    through its own slowness has still asked a question with one answer.
    """
    with call("hipEventElapsedTime") as host:
        if start.time_ns is None or stop.time_ns is None or (start.flags | stop.flags) & DISABLE_TIMING:
            raise HipError("hipErrorInvalidHandle", "both events have to be recorded, with timing enabled")
        host.now = max(host.now, start.time_ns, stop.time_ns)
        milliseconds = (stop.time_ns - start.time_ns) / 1e6
        host.describe(f"ms={milliseconds:g}, start={start.handle:#x}, stop={stop.handle:#x}")
        return milliseconds
