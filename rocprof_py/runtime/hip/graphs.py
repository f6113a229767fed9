"""Running a graph."""

from __future__ import annotations

import graphlib

from rocprof_py.runtime.hip.captures import enqueue
from rocprof_py.runtime.hip.devices import find_stream
from rocprof_py.runtime.hip.objects import NON_BLOCKING, Graph, Node, Stream, handles, joined
from rocprof_py.runtime.host.calls import Host, call
from rocprof_py.runtime.hsa.agents import Signals
from rocprof_py.runtime.status import HipError

_LANES = 4
"""The streams over which HIP spreads a graph's branches."""


class ExecutableGraph:
    """A snapshot of a graph. A chain of nodes runs on one hardware queue, and a branch takes the next."""

    def __init__(self, graph: Graph) -> None:
        self.handle = next(handles)
        self.update(graph)

    def update(self, graph: Graph) -> None:
        dependencies = {node: list(node.dependencies) for node in graph.nodes}
        if any(other not in dependencies for node in graph.nodes for other in node.dependencies):
            raise HipError("hipErrorInvalidValue", "a node depends on one in another graph")
        try:
            order = list(graphlib.TopologicalSorter(dependencies).static_order())
        except graphlib.CycleError as error:
            raise HipError("hipErrorInvalidValue", "the graph has a cycle") from error
        self.dependencies, self.operations = dependencies, {node: node.operation for node in graph.nodes}
        self._lanes: dict[Node, int] = {}
        tails: dict[Node, int] = {}
        for node in order:
            before = next((other for other in dependencies[node] if other in tails), None)
            chain = len(tails) if before is None else tails.pop(before)
            tails[node], self._lanes[node] = chain, chain % _LANES

    def run(self, host: Host, stream: Stream, after: Signals) -> Signals:
        ends: dict[Node, Signals] = {}
        for node, lane in self._lanes.items():
            before = self.dependencies[node]
            ready = joined(*(ends[other] for other in before)) if before else after
            ends[node] = self.operations[node](host, _lane(stream, lane), ready)
        return joined(after, *ends.values())


def _lane(stream: Stream, lane: int) -> Stream:
    if lane and lane not in stream.branches:
        stream.branches[lane] = Stream(stream.gpu, stream.number, flags=NON_BLOCKING)
    return stream.branches[lane] if lane else stream


def graph_launch(executable: ExecutableGraph, stream: Stream | None = None) -> None:
    with call("hipGraphLaunch") as host:
        enqueue(host, find_stream(host, stream), executable.run)
