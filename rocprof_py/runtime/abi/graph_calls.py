"""The C API for graphs and stream capture."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from rocprof_py.gcd import Shape
from rocprof_py.runtime.abi import layouts, state
from rocprof_py.runtime.abi.checks import require, require_flags
from rocprof_py.runtime.abi.launch_calls import find_function, pack_arguments
from rocprof_py.runtime.abi.memory_calls import pattern, regions_3d, require_direction
from rocprof_py.runtime.abi.stream_calls import host_function
from rocprof_py.runtime.abi.table import export
from rocprof_py.runtime.hip import captures, graphs, launches, streams, transfers
from rocprof_py.runtime.hip.devices import find_stream
from rocprof_py.runtime.hip.graphs import ExecutableGraph
from rocprof_py.runtime.hip.objects import Graph, Node, Operation, Stream
from rocprof_py.runtime.hip.transfers import Region
from rocprof_py.runtime.host.calls import Host, current
from rocprof_py.runtime.hsa.agents import Signals
from rocprof_py.runtime.status import HipError

_INSTANTIATION_FLAGS = (0, 1, 2, 4, 8, 9)
_UPDATE_RESULTS = "hipGraphExecUpdateResult"


def _shape(dimensions: Any) -> Shape:
    return dimensions.x, dimensions.y, dimensions.z


def _kernel(parameters: Any) -> Operation:
    require(parameters.func, "the kernel is null")
    function, threads = find_function(parameters.func), _shape(parameters.blockDim)
    arguments = pack_arguments(function, parameters.kernelParams, parameters.extra)
    grid = launches.grid_of(_shape(parameters.gridDim), threads)
    return launches.launching(function, grid, threads, arguments, parameters.sharedMemBytes)


def _memset(parameters: Any) -> Operation:
    require(parameters.elementSize in (1, 2, 4), "a memset's elements have 1, 2 or 4 bytes")
    require(parameters.width and parameters.height, "the memset is empty")
    extent = (parameters.width * parameters.elementSize, parameters.height, 1)
    region = Region(parameters.dst, parameters.pitch)
    return transfers.filling(current(), region, pattern(parameters.value, parameters.elementSize), extent)


def _memcpy_1d(destination: int, source: int, size: int, kind: int) -> Operation:
    require(size, "the copy is empty")
    require_direction(kind)
    return transfers.copying(current(), Region(destination), Region(source), (size, 1, 1))


def _memcpy(parameters: Any) -> Operation:
    destination, source, extent = regions_3d(parameters)
    return _nothing if 0 in extent else transfers.copying(current(), destination, source, extent)


def _nothing(host: Host, stream: Stream, after: Signals) -> Signals:
    return after


class _NodeKind(NamedTuple):
    name: str
    setter: str | None
    """The end of the names of the calls that change one."""
    parameters: str
    make: Callable[..., Operation]
    direction: Callable[..., int | None] = lambda *parameters: None
    suffix: str = ""


def _nodes(graph: Graph, address: int, count: int) -> list[Node]:
    require(address or not count, "the nodes are null")
    # One at a time, so that a count that is too large is refused before it leads out of the array.
    words = (layouts.word(address + 8 * index) for index in range(count))
    nodes = [state.lookup("hipGraphAddDependencies", "hipGraphNode_t", handle) for handle in words]
    require(all(node.graph == graph.handle for node in nodes), "a node belongs to another graph")
    return nodes


def _add(kind: _NodeKind, graph: Graph, address: int, count: int, *parameters: Any) -> Node:
    dependencies = _nodes(graph, address, count)
    require(len(set(dependencies)) == count, "a dependency is given twice")
    node = graph.add(kind.make(*parameters), dependencies, kind.name)
    node.direction = kind.direction(*parameters)
    return node


def _replacement(kind: _NodeKind, node: Node, parameters: tuple[Any, ...]) -> Operation:
    require(node.kind == kind.name, f"this is a {node.kind} node, not a {kind.name} node")
    require(kind.suffix != "1D" or parameters[0] != parameters[1], "the source is the destination")
    return kind.make(*parameters)


def _set(kind: _NodeKind, node: Node, *parameters: Any) -> None:
    node.operation, node.direction = _replacement(kind, node, parameters), kind.direction(*parameters)


def _set_in(kind: _NodeKind, executable: ExecutableGraph, node: Node, *parameters: Any) -> None:
    require(node in executable.operations, "the node is not in this graph")
    direction = executable.directions[node]
    require(direction in (None, kind.direction(*parameters)), "a copy cannot change its hipMemcpyKind")
    executable.operations[node] = _replacement(kind, node, parameters)


_NODE_KINDS = (
    _NodeKind("Kernel", "SetParams", ", const hipKernelNodeParams* pNodeParams", _kernel),
    _NodeKind("Memset", "SetParams", ", const hipMemsetParams* pNodeParams", _memset),
    _NodeKind(
        "Memcpy", "SetParams", ", const hipMemcpy3DParms* pCopyParams", _memcpy, lambda copy: copy.kind
    ),
    _NodeKind(
        "Memcpy",
        "SetParams",
        ", void* dst, const void* src, size_t count, hipMemcpyKind kind",
        _memcpy_1d,
        lambda *parameters: parameters[-1],
        "1D",
    ),
    _NodeKind(
        "Host",
        "SetParams",
        ", const hipHostNodeParams* pNodeParams",
        lambda parameters: streams.calling(host_function(parameters.fn, parameters.userData)),
    ),
    _NodeKind("EventRecord", "SetEvent", ", hipEvent_t event", streams.recording),
    _NodeKind("EventWait", "SetEvent", ", hipEvent_t event", streams.waiting_for),
    _NodeKind("ChildGraph", "SetParams", ", hipGraph_t childGraph", lambda graph: ExecutableGraph(graph).run),
    _NodeKind("Empty", None, "", lambda: _nothing),
)
for _kind in _NODE_KINDS:
    export(
        f"hipGraphAdd{_kind.name}Node{_kind.suffix}(out hipGraphNode_t* pGraphNode, hipGraph_t graph, "
        f"const hipGraphNode_t* pDependencies, size_t numDependencies{_kind.parameters})"
    )(functools.partial(_add, _kind))
    if _kind.setter:
        _setter, _rest = (
            f"{_kind.name}Node{_kind.setter}{_kind.suffix}",
            f"hipGraphNode_t node{_kind.parameters}",
        )
        if _kind.name != "ChildGraph":  # HIP changes one only in an executable graph.
            export(f"hipGraph{_setter}({_rest})")(functools.partial(_set, _kind))
        export(f"hipGraphExec{_setter}(hipGraphExec_t hGraphExec, {_rest})")(
            functools.partial(_set_in, _kind)
        )


@export(
    "hipGraphAddDependencies(hipGraph_t graph, const hipGraphNode_t* from, const hipGraphNode_t* to, "
    "size_t count)"
)
def _add_dependencies(graph: Graph, sources: int, targets: int, count: int) -> None:
    for source, target in zip(_nodes(graph, sources, count), _nodes(graph, targets, count), strict=True):
        require(source is not target, "a node cannot depend on itself")
        require(source not in target.dependencies, "the dependency exists already")
        target.dependencies.append(source)


def _list_nodes(roots_only: bool, graph: Graph, address: int, count_address: int) -> None:
    require(count_address, "the count is null")
    nodes = [node for node in graph.nodes if not (roots_only and node.dependencies)]
    if address:
        room = layouts.word(count_address)
        nodes = nodes[:room]
        (ctypes.c_uint64 * room).from_address(address)[:] = [
            *map(state.publish, nodes),
            *[0] * (room - len(nodes)),
        ]
    ctypes.c_size_t.from_address(count_address).value = len(nodes)


@export("hipGraphClone(out hipGraph_t* pGraphClone, hipGraph_t originalGraph)")
def _clone(graph: Graph) -> Graph:
    clone = Graph()
    twins = {node: clone.add(node.operation, [], node.kind) for node in graph.nodes}
    for node, twin in twins.items():
        twin.dependencies, twin.direction = [twins[other] for other in node.dependencies], node.direction
    return clone


@export("hipGraphDestroy(hipGraph_t graph)")
def _destroy(graph: Graph) -> None:
    state.destroy(graph, *graph.nodes)


@export(
    "hipGraphExecUpdate(hipGraphExec_t hGraphExec, hipGraph_t hGraph, "
    "hipGraphNode_t* hErrorNode_out, hipGraphExecUpdateResult* updateResult_out)"
)
def _update(executable: ExecutableGraph, graph: Graph, node_address: int, result_address: int) -> None:
    """Its results matter most when it fails."""
    require(node_address and result_address, "a result is null")
    fault, node = executable.update(graph) or ("", None)
    results = {name: value for value, name in layouts.enumerators(_UPDATE_RESULTS).items()}
    ctypes.c_uint64.from_address(node_address).value = state.publish(node)
    ctypes.c_int.from_address(result_address).value = (
        results[f"hipGraphExecUpdateError{fault}"] if fault else 0
    )
    require(not fault, f"the graphs differ: {fault}", "hipErrorGraphExecUpdateFailure")


@export("hipGraphCreate(out hipGraph_t* pGraph, unsigned flags)")
def _create(flags: int) -> Graph:
    require_flags(flags, 0)
    return Graph()


@export("hipGraphInstantiateWithFlags(out hipGraphExec_t* pGraphExec, hipGraph_t graph, uint64_t flags)")
def _instantiate(graph: Graph, flags: int) -> ExecutableGraph:
    require(flags in _INSTANTIATION_FLAGS, f"{flags:#x} is not a way to instantiate a graph")
    return ExecutableGraph(graph)


def _capture_info(stream: Stream | None) -> tuple[int, int]:
    """The `hipStreamCaptureStatus`, and an id of the capture."""
    if stream is None and captures.blocking_captures(current(), find_stream(current(), None)):
        raise HipError("hipErrorStreamCaptureImplicit", "the null stream follows a stream that is captured")
    capture = stream and stream.capture
    return (1 + capture.invalidated, capture.graph.handle) if capture else (0, 0)


export("hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t* nodes, size_t* numNodes)")(
    functools.partial(_list_nodes, False)
)
export("hipGraphGetRootNodes(hipGraph_t graph, hipGraphNode_t* nodes, size_t* numNodes)")(
    functools.partial(_list_nodes, True)
)
export(
    "hipGraphInstantiate(out hipGraphExec_t* pGraphExec, hipGraph_t graph, hipGraphNode_t* pErrorNode = 0, "
    "char* pLogBuffer = 0, size_t bufferSize = 0)"
)(lambda graph, *others: ExecutableGraph(graph))
export("hipGraphLaunch(hipGraphExec_t graphExec, hipStream_t stream)")(graphs.graph_launch)
export("hipGraphExecDestroy(hipGraphExec_t graphExec)")(state.destroy)
export("hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode)")(captures.begin_capture)
export("hipStreamEndCapture(hipStream_t stream, out hipGraph_t* pGraph)")(captures.end_capture)
export("hipStreamIsCapturing(hipStream_t stream, out hipStreamCaptureStatus* pCaptureStatus)")(
    lambda stream: _capture_info(stream)[0]
)
export(
    "hipStreamGetCaptureInfo(hipStream_t stream, out hipStreamCaptureStatus* pCaptureStatus, "
    "optional unsigned long long* pId)"
)(_capture_info)
export("hipGraphUpload(hipGraphExec_t graphExec, hipStream_t stream)", no_effect=True)(lambda *handles: None)


@export("hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode)")
def _exchange_mode(address: int) -> None:
    require(address, "the mode is null")
    mode = ctypes.c_int.from_address(address)
    mode.value = captures.exchange_mode(mode.value)
