"""The HIP state of a process, and the calls that choose a device."""

from __future__ import annotations

import collections
import itertools
import weakref
from collections.abc import Callable
from typing import NamedTuple

from rocprof_py.runtime.hip.advice import Advice
from rocprof_py.runtime.hip.objects import Capture, Gpu, Stream
from rocprof_py.runtime.hip.pools import Pool
from rocprof_py.runtime.host.calls import Host, call, current
from rocprof_py.runtime.hsa.agents import Hsa, Signals
from rocprof_py.runtime.status import HipError
from rocprof_py.targets import Device

streams_by_handle: weakref.WeakValueDictionary[int, Stream] = weakref.WeakValueDictionary()
"""So that a stream made through one API can be used through another."""


class Origin(NamedTuple):
    """How the program asked for an allocation."""

    flags: int = 0
    pool: Pool | None = None


class Platform:
    """Made by the process's first call that needs a device."""

    def __init__(self, host: Host) -> None:
        self.hsa = Hsa(host)
        self.gpus = [Gpu(self.hsa, agent, ordinal) for ordinal, agent in enumerate(self.hsa.hip_agents)]
        self.stream_numbers = itertools.count(1)
        self.captures: list[Capture] = []
        self.allocations: dict[int, Origin] = {}
        """What the program has allocated or registered, by address."""
        self._leaving: dict[frozenset[object], collections.deque[tuple[Callable[[Host], None], Signals]]] = {}
        """By the queues that are awaited, each of which runs in order."""
        self.advice = Advice()

    def free_after(self, users: Signals, free: Callable[[Host], None]) -> None:
        """For memory or a module that the program has given up, and that some work may still use."""
        queues = frozenset(signal.queue for signal in users)
        self._leaving.setdefault(queues, collections.deque()).append((free, users))

    def reclaim(self, host: Host) -> None:
        """Free what the devices are done with. Running their work first makes later addresses repeatable."""
        if self._leaving:
            self.hsa.scheduler.execute(host)
            for queues, waiting in list(self._leaving.items()):
                while waiting and not any(signal.value for signal in waiting[0][1]):
                    waiting.popleft()[0](host)
                if not waiting:
                    del self._leaving[queues]

    @property
    def used(self) -> bool:
        return self.hsa.memory.used

    def drain(self, host: Host) -> None:
        self.hsa.scheduler.drain(host)

    def close(self, host: Host, drains: bool) -> None:
        self.hsa.scheduler.close(host, drains)
        if self.hsa.checker:
            self.hsa.checker.close(self.allocations)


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
    return process.platform  # type: ignore[return-value]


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
        gpus = platform(host).gpus
        stream = (gpus[host.device] if 0 <= host.device < len(gpus) else find_gpu(host)).null_stream
    elif stream.gpu.hsa is not platform(host).hsa or (stream.number and stream.queue is None):
        raise HipError("hipErrorInvalidHandle", "the stream has been destroyed")
    if host.stream < 0:
        host.stream = stream.number
    return stream


def device_model() -> Device:
    """The parameters of the simulated devices, which are all alike."""
    return current().process.settled_model()


def kernel_time_ns() -> int:
    """The sum of the durations of all dispatches so far, each alone, after which the caches are emptied.

    Asking takes no time and leaves no record.
    """
    with call() as host:
        hsa = platform(host).hsa
        hsa.scheduler.drain(host)
        for gpu in platform(host).gpus:
            hsa.forget(gpu.agent, hsa.memory.base, hsa.memory.size)
        return hsa.executor.kernel_ns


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
