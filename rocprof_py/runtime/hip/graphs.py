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
        self._adopt({node: node for node in graph.nodes})

    def update(self, graph: Graph) -> tuple[str, Node | None] | None:
        """Take over the work of a graph of the same shape. Its own nodes still name that work.

        If it cannot, returns the end of a `hipGraphExecUpdateResult`'s name, and the node at fault.
        """
        if len(graph.nodes) != len(self.operations):
            return "TopologyChanged", None
        theirs = _canonical({node: node.dependencies for node in graph.nodes})
        ours = dict(zip(theirs, _canonical(self.dependencies), strict=True))
        for new, old in ours.items():
            if new.kind != old.kind:
                return "NodeTypeChanged", new
            if len({new.direction, self.directions[old]} - {None}) > 1:
                return "ParametersChanged", new
            if len(new.dependencies) != len(self.dependencies[old]):
                return "TopologyChanged", new
        self._adopt({node: ours[node] for node in graph.nodes})
        return None

    def _adopt(self, names: dict[Node, Node]) -> None:
        """Copy some nodes, each under the name of one."""
        dependencies = {name: [names[other] for other in node.dependencies] for node, name in names.items()}
        order = _in_order(dependencies)
        self.dependencies = dependencies
        self.operations = {name: node.operation for node, name in names.items()}
        self.directions = {name: node.direction for node, name in names.items()}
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
            ends[node] = self.operations[node](host, _lane(host, stream, lane), ready)
        return joined(after, *ends.values())


def _in_order(dependencies: dict[Node, list[Node]]) -> list[Node]:
    try:
        return list(graphlib.TopologicalSorter(dependencies).static_order())
    except graphlib.CycleError as error:
        raise HipError("hipErrorInvalidValue", "the graph has a cycle") from error


def _canonical(dependencies: dict[Node, list[Node]]) -> list[Node]:
    """An order in which graphs of one shape agree, however they were built. Like nodes stay as they came."""
    depths: dict[Node, int] = {}
    for node in _in_order(dependencies):
        depths[node] = max((depths[other] + 1 for other in dependencies[node]), default=0)
    return sorted(dependencies, key=lambda node: (depths[node], node.kind, len(dependencies[node])))


def _lane(host: Host, stream: Stream, lane: int) -> Stream:
    if lane and lane not in stream.branches:
        queue = stream.gpu.acquire_queue(host, [other.queue for other in (stream, *stream.branches.values())])
        stream.branches[lane] = Stream(stream.gpu, stream.number, flags=NON_BLOCKING, queue=queue)
    return stream.branches[lane] if lane else stream


def graph_launch(executable: ExecutableGraph, stream: Stream | None = None) -> None:
    with call("hipGraphLaunch") as host:
        enqueue(host, find_stream(host, stream), executable.run, "ChildGraph")
