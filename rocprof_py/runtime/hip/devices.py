"""HIP's devices and streams, as the state that all calls share."""

from __future__ import annotations

import itertools
import os
import weakref
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rocprof_py import gcd
from rocprof_py.runtime.host.calls import Host, call, current
from rocprof_py.runtime.hsa.agents import Agent, Hsa, Queue
from rocprof_py.runtime.hsa.execution import LoadedKernel
from rocprof_py.runtime.status import HipError
from rocprof_py.targets import Device

if TYPE_CHECKING:
    from rocprof_py.runtime.hip.graphs import Capture

NON_BLOCKING = 1
"""The flag of a stream that is not ordered with the null stream."""
_DEFAULT_HARDWARE_QUEUES = 4

handles = itertools.count(0x10000, 0x10)
"""Stand for objects in traces and in C. They are not addresses, so that traces repeat."""


@dataclass(eq=False)
class Stream:
    gpu: Gpu
    number: int
    """0 for a null stream, then in order of creation."""
    handle: int = 0
    flags: int = 0
    priority: int = 0
    queue: Queue | None = None
    end_ns: int = 0
    """When the work enqueued so far ends."""
    capture: Capture | None = None

    def ready_ns(self) -> int:
        """When the next operation may begin: the null stream and blocking streams wait for each other."""
        if self.number == 0:
            return self.gpu.blocking_end_ns
        return self.end_ns if self.flags & NON_BLOCKING else max(self.end_ns, self.gpu.null_stream.end_ns)

    def advance(self, end_ns: int) -> None:
        """Work that began no earlier than `ready_ns` ends at this time."""
        gpu, self.end_ns = self.gpu, end_ns
        if end_ns > gpu.end_ns:
            gpu.end_ns = end_ns
        if end_ns > gpu.blocking_end_ns and not self.flags & NON_BLOCKING:
            gpu.blocking_end_ns = end_ns

    def hardware_queue(self, host: Host) -> Queue:
        if self.queue is None:
            self.queue = self.gpu.acquire_queue(host)
        return self.queue


streams_by_handle: weakref.WeakValueDictionary[int, Stream] = weakref.WeakValueDictionary()
"""So that a stream made through one API can be used through another."""


@dataclass(eq=False)
class Gpu:
    """A HIP device."""

    hsa: Hsa
    agent: Agent
    ordinal: int
    end_ns: int = 0
    blocking_end_ns: int = 0
    queue_users: dict[Queue, int] = field(default_factory=dict)
    modules: dict[object, gcd.Module] = field(default_factory=dict)
    kernels: dict[object, LoadedKernel] = field(default_factory=dict)
    """What has been loaded here, by the `Module` and the `Function`."""
    peers: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.null_stream = Stream(self, 0)

    def acquire_queue(self, host: Host) -> Queue:
        """Streams share a few hardware queues, as many as `GPU_MAX_HW_QUEUES` allows."""
        given = os.environ.get("GPU_MAX_HW_QUEUES", "")
        limit = max(int(given), 1) if given.isdecimal() else _DEFAULT_HARDWARE_QUEUES
        if len(self.queue_users) < limit and all(self.queue_users.values()):
            self.queue_users[self.hsa.create_queue(host, self.agent)] = 0
        queue = min(self.queue_users, key=self.queue_users.__getitem__)
        self.queue_users[queue] += 1
        return queue


class Platform:
    """The HIP state of a process, made by its first call that needs a device."""

    def __init__(self, host: Host) -> None:
        self.hsa = Hsa(host, host.process.model)
        agents = [self.hsa.agents[index] for index in self.hsa.hip_agents]
        self.gpus = [Gpu(self.hsa, agent, ordinal) for ordinal, agent in enumerate(agents)]
        self.stream_numbers = itertools.count(1)
        self.allocations: set[int] = set()
        """The addresses that the program has allocated or registered."""


def platform(host: Host) -> Platform:
    process = host.process
    if process.platform is None:
        if process.forked_from_used_gpu:
            raise HipError(
                "hipErrorNotInitialized",
                "this process was forked after its parent had used the GPU, and cannot share that state",
                remedy="Fork before the first GPU call, or use multiprocessing's 'spawn' start method.",
            )
        process.platform = Platform(host)
    return process.platform


def find_gpu(host: Host, ordinal: int | None = None) -> Gpu:
    """A device by its ordinal, or the thread's current one."""
    gpus = platform(host).gpus
    ordinal = host.device if ordinal is None else ordinal
    if not gpus:
        remedy = "Check HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES against --gcds."
        raise HipError("hipErrorNoDevice", "no GPU is visible", remedy=remedy)
    if not 0 <= ordinal < len(gpus):
        detail = f"there is no device {ordinal} among the {len(gpus)} visible"
        raise HipError("hipErrorInvalidDevice", detail, remedy="Simulate more with --gcds N.")
    return gpus[ordinal]


def find_stream(host: Host, stream: Stream | None) -> Stream:
    """The stream that a call works on. None is the current device's null stream."""
    if stream is None:
        stream = find_gpu(host).null_stream
    elif stream.gpu.hsa is not platform(host).hsa or (stream.number and stream.queue is None):
        raise HipError("hipErrorInvalidHandle", "the stream has been destroyed")
    if host.stream < 0:
        host.stream = stream.number
    return stream


def device_model() -> Device:
    """The parameters of the simulated devices, which are all alike."""
    return current().process.model


def kernel_time_ns() -> int:
    """The sum of the durations of all dispatches so far. Asking takes no time and leaves no record."""
    with call() as host:
        return platform(host).hsa.kernel_ns


def device_count() -> int:
    with call("hipGetDeviceCount") as host:
        count = len(platform(host).gpus)
        host.describe(f"count={count}")
        return count


def get_device() -> int:
    with call("hipGetDevice") as host:
        host.describe(f"deviceId={host.device}")
        return find_gpu(host).ordinal


def set_device(ordinal: int) -> None:
    with call("hipSetDevice", f"deviceId={ordinal}") as host:
        host.device = find_gpu(host, ordinal).ordinal


def device_synchronize() -> None:
    with call("hipDeviceSynchronize") as host:
        gpu = find_gpu(host)
        gpu.hsa.wait(host, gpu.end_ns)
