"""The C API for graphs and stream capture."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from rocprof_py.gcd import Shape
from rocprof_py.runtime.abi import layouts, state
from rocprof_py.runtime.abi.launch_calls import find_function, pack_arguments
from rocprof_py.runtime.abi.memory_calls import pattern, regions_3d
from rocprof_py.runtime.abi.stream_calls import host_function
from rocprof_py.runtime.abi.table import accept, export
from rocprof_py.runtime.hip import captures, graphs, kernels, streams, transfers
from rocprof_py.runtime.hip.graphs import ExecutableGraph
from rocprof_py.runtime.hip.objects import Graph, Node, Operation, Stream
from rocprof_py.runtime.hip.transfers import Region
from rocprof_py.runtime.host.calls import current
from rocprof_py.runtime.status import HipError


def _shape(dimensions: Any) -> Shape:
    return dimensions.x, dimensions.y, dimensions.z


def _kernel(parameters: Any) -> Operation:
    function, threads = find_function(parameters.func), _shape(parameters.blockDim)
    arguments = pack_arguments(function, parameters.kernelParams, parameters.extra)
    grid = kernels.grid_of(_shape(parameters.gridDim), threads)
    return kernels.launching(function, grid, threads, arguments, parameters.sharedMemBytes)


def _memset(parameters: Any) -> Operation:
    if parameters.elementSize not in (1, 2, 4):
        raise HipError("hipErrorInvalidValue", "a memset's elements have 1, 2 or 4 bytes")
    extent = (parameters.width * parameters.elementSize, parameters.height, 1)
    region = Region(parameters.dst, parameters.pitch)
    return transfers.filling(current(), region, pattern(parameters.value, parameters.elementSize), extent)


def _memcpy_1d(destination: int, source: int, size: int, kind: int) -> Operation:
    return transfers.copying(current(), Region(destination), Region(source), (size, 1, 1))


def _nodes(address: int, count: int) -> list[Node]:
    return [state.lookup("hipGraphNode_t", handle) for handle in layouts.words(address, count)]


def _add(
    make: Callable[..., Operation], graph: Graph, dependencies: int, count: int, *parameters: Any
) -> Node:
    return graph.add(make(*parameters), _nodes(dependencies, count))


def _set(make: Callable[..., Operation], node: Node, *parameters: Any) -> None:
    node.operation = make(*parameters)


def _set_in(
    make: Callable[..., Operation], executable: ExecutableGraph, node: Node, *parameters: Any
) -> None:
    if node not in executable.operations:
        raise HipError("hipErrorInvalidValue", "the node is not in this graph")
    executable.operations[node] = make(*parameters)


# A kind of node, the call that changes one, its parameters, and what makes its operation from them.
_NODE_KINDS: list[tuple[str, str | None, str, Callable[..., Operation]]] = [
    ("KernelNode", "KernelNodeSetParams", ", const hipKernelNodeParams* pNodeParams", _kernel),
    ("MemsetNode", "MemsetNodeSetParams", ", const hipMemsetParams* pNodeParams", _memset),
    (
        "MemcpyNode",
        "MemcpyNodeSetParams",
        ", const hipMemcpy3DParms* pCopyParams",
        lambda parameters: transfers.copying(current(), *regions_3d(parameters)),
    ),
    (
        "MemcpyNode1D",
        "MemcpyNodeSetParams1D",
        ", void* dst, const void* src, size_t count, hipMemcpyKind kind",
        _memcpy_1d,
    ),
    (
        "HostNode",
        "HostNodeSetParams",
        ", const hipHostNodeParams* pNodeParams",
        lambda parameters: streams.calling(host_function(parameters.fn, parameters.userData)),
    ),
    ("EventRecordNode", "EventRecordNodeSetEvent", ", hipEvent_t event", streams.recording),
    ("EventWaitNode", "EventWaitNodeSetEvent", ", hipEvent_t event", streams.waiting_for),
    ("ChildGraphNode", None, ", hipGraph_t childGraph", lambda graph: ExecutableGraph(graph).run),
    ("EmptyNode", None, "", lambda: lambda host, stream, after: after),
]
for _kind, _setter, _parameters, _make in _NODE_KINDS:
    export(
        f"hipGraphAdd{_kind}(out hipGraphNode_t* pGraphNode, hipGraph_t graph, "
        "const hipGraphNode_t* pDependencies, "
        f"size_t numDependencies{_parameters})"
    )(functools.partial(_add, _make))
    if _setter:
        export(f"hipGraph{_setter}(hipGraphNode_t node{_parameters})")(functools.partial(_set, _make))
        export(f"hipGraphExec{_setter}(hipGraphExec_t hGraphExec, hipGraphNode_t node{_parameters})")(
            functools.partial(_set_in, _make)
        )


@export(
    "hipGraphAddDependencies(hipGraph_t graph, const hipGraphNode_t* from, const hipGraphNode_t* to, "
    "size_t count)"
)
def _add_dependencies(graph: Graph, sources: int, targets: int, count: int) -> None:
    for source, target in zip(_nodes(sources, count), _nodes(targets, count), strict=False):
        target.dependencies.append(source)


def _list_nodes(roots_only: bool, graph: Graph, address: int, count_address: int) -> None:
    if not count_address:
        raise HipError("hipErrorInvalidValue", "the count is null")
    nodes = [node for node in graph.nodes if not (roots_only and node.dependencies)]
    if address:
        nodes = nodes[: layouts.word(count_address)]
        (ctypes.c_uint64 * len(nodes)).from_address(address)[:] = [state.publish(node) for node in nodes]
    ctypes.c_size_t.from_address(count_address).value = len(nodes)


@export("hipGraphClone(out hipGraph_t* pGraphClone, hipGraph_t originalGraph)")
def _clone(graph: Graph) -> Graph:
    clone = Graph()
    twins = {node: clone.add(node.operation, []) for node in graph.nodes}
    for node, twin in twins.items():
        twin.dependencies = [twins[other] for other in node.dependencies]
    return clone


@export("hipGraphDestroy(hipGraph_t graph)")
def _destroy(graph: Graph) -> None:
    state.destroy(graph, *graph.nodes)


@export(
    "hipGraphExecUpdate(hipGraphExec_t hGraphExec, hipGraph_t hGraph, "
    "optional hipGraphNode_t* hErrorNode_out, "
    "optional hipGraphExecUpdateResult* updateResult_out)"
)
def _update(executable: ExecutableGraph, graph: Graph) -> tuple[None, int]:
    executable.update(graph)
    return None, 0


def _capture_info(stream: Stream | None) -> tuple[int, int]:
    """The `hipStreamCaptureStatus`, and an id of the capture."""
    capture = stream and stream.capture
    return (1 + capture.invalidated, capture.graph.handle) if capture else (0, 0)


export("hipGraphCreate(out hipGraph_t* pGraph, unsigned flags)")(lambda flags: Graph())
export("hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t* nodes, size_t* numNodes)")(
    functools.partial(_list_nodes, False)
)
export("hipGraphGetRootNodes(hipGraph_t graph, hipGraphNode_t* nodes, size_t* numNodes)")(
    functools.partial(_list_nodes, True)
)
export(
    "hipGraphInstantiate(out hipGraphExec_t* pGraphExec, hipGraph_t graph, hipGraphNode_t* pErrorNode = 0, "
    "char* pLogBuffer = 0, size_t bufferSize = 0)",
    "hipGraphInstantiateWithFlags(out hipGraphExec_t* pGraphExec, hipGraph_t graph, uint64_t flags)",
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
accept("hipGraphUpload(hipGraphExec_t graphExec, hipStream_t stream)")


@export("hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode)")
def _exchange_mode(address: int) -> None:
    if not address:
        raise HipError("hipErrorInvalidValue", "the mode is null")
    mode = ctypes.c_int.from_address(address)
    mode.value = captures.exchange_mode(mode.value)
