"""Graphs: recorded operations with dependencies, made node by node or by capturing streams."""

from __future__ import annotations

import graphlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from rocprof_py.runtime.hip.devices import NON_BLOCKING, Stream, find_stream, handles
from rocprof_py.runtime.host.calls import Host, call
from rocprof_py.runtime.status import HipError

Operation = Callable[[Host, Stream, int], int]
"""Does some work, for a stream, starting no earlier than a time. Returns when it ends."""


@dataclass(eq=False)
class Node:
    operation: Operation
    dependencies: list[Node]
    handle: int = field(default_factory=handles.__next__)


@dataclass(eq=False)
class Graph:
    nodes: list[Node] = field(default_factory=list)
    handle: int = field(default_factory=handles.__next__)

    def add(self, operation: Operation, dependencies: Iterable[Node]) -> Node:
        self.nodes.append(Node(operation, list(dependencies)))
        return self.nodes[-1]


@dataclass(eq=False)
class Capture:
    """The streams that are recording into a graph, each with the nodes that its next operation follows."""

    graph: Graph
    origin: Stream
    tails: dict[Stream, list[Node]]


class ExecutableGraph:
    """A snapshot of a graph. A chain of nodes runs on one hardware queue, and a branch takes another."""

    def __init__(self, graph: Graph) -> None:
        self.handle = next(handles)
        self._branches: dict[tuple[int, int], Stream] = {}
        self.update(graph)

    def update(self, graph: Graph) -> None:
        self.dependencies = {node: list(node.dependencies) for node in graph.nodes}
        self.operations = {node: node.operation for node in graph.nodes}
        if any(other not in self.operations for node in graph.nodes for other in node.dependencies):
            raise HipError("hipErrorInvalidValue", "a node depends on one in another graph")
        try:
            self._order = list(graphlib.TopologicalSorter(self.dependencies).static_order())
        except graphlib.CycleError as error:
            raise HipError("hipErrorInvalidValue", "the graph has a cycle") from error

    def run(self, host: Host, stream: Stream, after_ns: int) -> int:
        ends: dict[Node, int] = {}
        last: list[Node] = []  # by lane
        for node in self._order:
            before = self.dependencies[node]
            lane = next((lane for lane, tail in enumerate(last) if tail in before), len(last))
            last[lane : lane + 1] = [node]
            ready = max((ends[other] for other in before), default=after_ns)
            ends[node] = self.operations[node](host, self._lane(stream, lane), ready)
        return max(ends.values(), default=after_ns)

    def _lane(self, stream: Stream, lane: int) -> Stream:
        if not lane:
            return stream
        key = (stream.handle or stream.gpu.ordinal, lane)
        return self._branches.setdefault(key, Stream(stream.gpu, stream.number, flags=NON_BLOCKING))


def enqueue(host: Host, stream: Stream, operation: Operation) -> None:
    """Do an operation in a stream's order, or add it to the graph that the stream is capturing."""
    if capture := stream.capture:
        capture.tails[stream] = [capture.graph.add(operation, capture.tails[stream])]
    else:
        stream.hardware_queue(host)  # the null stream pays for its queue at its first use, whatever that is
        stream.advance(operation(host, stream, stream.ready_ns()))


def begin_capture(stream: Stream | None) -> None:
    with call("hipStreamBeginCapture") as host:
        stream = find_stream(host, stream)
        if stream.number == 0:
            raise HipError("hipErrorStreamCaptureUnsupported", "the null stream cannot be captured")
        if stream.capture:
            raise HipError("hipErrorIllegalState", "the stream is being captured already")
        stream.capture = Capture(Graph(), stream, {stream: []})


def end_capture(stream: Stream | None) -> Graph:
    with call("hipStreamEndCapture") as host:
        stream = find_stream(host, stream)
        capture = stream.capture
        if capture is None:
            raise HipError("hipErrorIllegalState", "the stream is not being captured")
        if capture.origin is not stream:
            raise HipError("hipErrorStreamCaptureUnmatched", "the capture began on another stream")
        for member in capture.tails:
            member.capture = None
        return capture.graph


def graph_launch(executable: ExecutableGraph, stream: Stream | None = None) -> None:
    with call("hipGraphLaunch") as host:
        enqueue(host, find_stream(host, stream), executable.run)
