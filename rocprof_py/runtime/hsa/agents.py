"""The HSA layer: agents, their queues and copy engines, and when the work on them begins and ends."""

from __future__ import annotations

import collections
import functools
import os
from dataclasses import dataclass, field
from typing import NamedTuple

from rocprof_py import gcd
from rocprof_py.errors import GpuFault
from rocprof_py.recording import halts, spool
from rocprof_py.runtime.host.calls import Host
from rocprof_py.runtime.host.visibility import visible_gcds
from rocprof_py.runtime.hsa.compute import ComputeTimeline
from rocprof_py.runtime.hsa.driver import Driver
from rocprof_py.runtime.hsa.execution import Executor, LoadedKernel, end_program
from rocprof_py.targets import Device

QUEUE_PACKETS = 16384
_SUBMIT_CALLS = ("hsa_queue_add_write_index_screlease", "hsa_signal_store_screlease")


@dataclass(eq=False)
class Agent:
    """A GCD, with an engine for kernels and one for each direction of copying."""

    index: int
    compute: ComputeTimeline = field(default_factory=ComputeTimeline)
    engine_idle_ns: collections.Counter[str] = field(default_factory=collections.Counter)


@dataclass(eq=False)
class Queue:
    """A hardware queue. Its packets run one after another, and the host waits when it is full."""

    id: int
    agent: Agent
    write_index: int = 0
    packet_ends: collections.deque[int] = field(default_factory=lambda: collections.deque([0], QUEUE_PACKETS))


class Transfer(NamedTuple):
    name: str
    """Its cause and its direction, as in `CopyHostToDevice`."""
    size: int
    gb_per_s: float = 0.0
    pageable: bool = False


class Hsa:
    """Each public method stands for the HSA calls under whose names it is traced."""

    def __init__(self, host: Host, model: Device) -> None:
        begin = host.now
        self.model = model
        self.driver = Driver(host, model)
        self.memory = self.driver.memory
        gcds, self.hip_agents = visible_gcds(os.environ)
        self.agents = [Agent(index) for index in range(len(gcds))]
        self.kernel_ns = 0
        """The sum of the durations of all dispatches."""
        self._executor = Executor(model, self.memory)
        self._queues: list[Queue] = []
        self._dispatches = 0
        self._submit_ns = sum(model.hsa_ns.get(name, model.hsa_ns["default"]) for name in _SUBMIT_CALLS)
        host.lower_call("hsa", "hsa_init", "", begin)

    def create_queue(self, host: Host, agent: Agent) -> Queue:
        host.lower_call("hsa", "hsa_queue_create", f"{{handle={agent.index}}}, {QUEUE_PACKETS}")
        self._queues.append(Queue(len(self._queues), agent))
        return self._queues[-1]

    def allocate(self, host: Host, agent: Agent, size: int, kind: gcd.MemoryKind) -> int:
        begin = host.now
        address = self.driver.allocate(host, size, kind, agent.index).address
        host.lower_call("hsa", "hsa_amd_memory_pool_allocate", f"{size}, {address:#x}", begin)
        return address

    def free(self, host: Host, allocation: gcd.Allocation) -> None:
        begin = host.now
        self.driver.free(host, allocation.address)
        registered = allocation.kind is gcd.MemoryKind.REGISTERED
        name = "hsa_amd_memory_unlock" if registered else "hsa_amd_memory_pool_free"
        host.lower_call("hsa", name, f"{allocation.address:#x}", begin)

    def lock(self, host: Host, address: int, size: int) -> None:
        begin = host.now
        self.driver.register(host, address, size)
        host.lower_call("hsa", "hsa_amd_memory_lock_to_pool", f"{address:#x}, {size}", begin)

    def load(self, host: Host, agent: Agent, code: gcd.CodeObject) -> gcd.Module:
        module = self._executor.chip(agent.index, host.process.session).load(code)
        host.lower_call("hsa", "hsa_executable_load_agent_code_object", f"{{handle={agent.index}}}")
        host.lower_call("hsa", "hsa_executable_freeze", f"{{handle={module.base}}}")
        return module

    def wait(self, host: Host, end_ns: int) -> None:
        """Block the host until it sees that work has ended."""
        begin, seen = host.now, end_ns + self.model.queue.completion_latency_ns
        if seen > begin:
            self.driver.wait(host, seen)
            host.lower_call("hsa", "hsa_signal_wait_scacquire", "", begin)

    def barrier(self, host: Host, queue: Queue, after_ns: int) -> int:
        """Submit a packet that does nothing, and return when it is reached."""
        time = self._submit(host, queue, after_ns)
        queue.packet_ends.append(time)
        return time

    def copy(self, host: Host, agent: Agent, copy: Transfer, after_ns: int, stream: int) -> int:
        """Book the engine for its direction. Returns the copy's end."""
        host.lower_call(
            "hsa", "hsa_amd_memory_async_copy", f"{{handle={agent.index}}}, {copy.size}", enqueues=True
        )
        return self._book_copy(host, agent, copy, after_ns, stream)

    def prefetch(
        self, host: Host, agent: Agent, span: tuple[int, int], to_host: bool, after_ns: int, stream: int
    ) -> int:
        """Migrate a span (address, size) of managed memory. Returns when it has arrived."""
        begin = host.now
        moved = self.driver.migrate(host, *span, None if to_host else agent.index)
        host.lower_call("hsa", "hsa_amd_svm_prefetch_async", f"{span[0]:#x}, {span[1]}", begin)
        if not moved:
            return after_ns
        name = "PrefetchDeviceToHost" if to_host else "PrefetchHostToDevice"
        copy = Transfer(name, moved, self.model.copy.migration_gb_per_s)
        return self._book_copy(host, agent, copy, after_ns, stream)

    def dispatch(
        self, host: Host, queue: Queue, loaded: LoadedKernel, launch: gcd.Launch, after_ns: int, stream: int
    ) -> int:
        """Run a kernel now, and place it on the timeline. Returns its end."""
        agent, index, recorder = queue.agent, self._dispatches, host.recorder
        session = host.process.session
        if session and index == session.max_dispatches:
            host.process.note(spool.DISPATCH_LIMIT, f"stopped after {index} dispatches")
            end_program()
        try:
            result = self._executor.run(agent.index, loaded, launch, index, session)
        except GpuFault as fault:
            self._report(host, fault, queue)
            raise
        self._dispatches += 1
        self.kernel_ns += result.duration_ns
        earliest = self._submit(host, queue, after_ns)
        if session and session.serialize:
            earliest = max(earliest, agent.compute.idle_ns)
        earliest += -earliest % self.model.queue.timestamp_step_ns
        begin = agent.compute.place(earliest, result.duration_ns, result.resident_share or 1.0)
        end = begin + result.duration_ns
        queue.packet_ends.append(end)
        if recorder:
            row = (
                *(index, host.correlation, host.tid, recorder.name(loaded.name)),
                *(agent.index, queue.id, queue.write_index - 1, stream),
                *launch.grid,
                *launch.workgroup,
                *_resources(loaded, launch.dynamic_lds_bytes, self.model.chip.lds_granule_bytes),
                *(host.now, begin, end, end + self.model.queue.completion_latency_ns),
            )
            recorder.dispatch(row, loaded.name, result)
            if result.migrated_bytes:
                span = (begin, begin + result.migration_ns)
                _record_copy(
                    host, agent, Transfer("PageFaultHostToDevice", result.migrated_bytes), span, stream
                )
        return end

    def _report(self, host: Host, fault: GpuFault, queue: Queue) -> None:
        recorder, halt = host.process.recorder, getattr(fault, "halt", None)
        host.process.note(spool.FAULT, fault.message)
        if recorder and halt and recorder.session.saves_halts:
            queues = [
                (item.id, item.agent.index, item.write_index + (item is queue)) for item in self._queues
            ]
            halts.save(recorder.directory, halt, str(fault), queues, queue.id, self._dispatches)
            if recorder.session.stops_at_halt:
                end_program()

    def _submit(self, host: Host, queue: Queue, after_ns: int) -> int:
        """Write a packet and ring the doorbell. Returns the earliest time at which the packet can start."""
        if len(queue.packet_ends) == QUEUE_PACKETS:
            host.now = max(host.now, queue.packet_ends[0])
        if host.recorder and host.recorder.traces_lower_layers:
            host.lower_call("hsa", _SUBMIT_CALLS[0], f"{queue.id}, 1")
            host.lower_call("hsa", _SUBMIT_CALLS[1], f"{{handle={queue.id}}}, {queue.write_index}")
        else:
            host.now += self._submit_ns
        queue.write_index += 1
        return max(after_ns, queue.packet_ends[-1], host.now + self.model.queue.dispatch_latency_ns)

    def _book_copy(self, host: Host, agent: Agent, copy: Transfer, after_ns: int, stream: int) -> int:
        engine = copy.name.removeprefix("Copy").removeprefix("Prefetch")
        begin = max(after_ns, agent.engine_idle_ns[engine], host.now + self.model.queue.dispatch_latency_ns)
        end = agent.engine_idle_ns[engine] = (
            begin + self.model.copy.latency_ns + round(copy.size / copy.gb_per_s)
        )
        _record_copy(host, agent, copy, (begin, end), stream)
        return end


@functools.lru_cache(maxsize=256)
def _resources(loaded: LoadedKernel, dynamic_lds_bytes: int, lds_granule_bytes: int) -> tuple[int, ...]:
    """The fields of a dispatch record from `lds_bytes` to `code_address`."""
    descriptor = loaded.kernel.info.descriptor
    lds_bytes = descriptor.lds_bytes + dynamic_lds_bytes
    registers = (descriptor.arch_vgprs, descriptor.accum_vgprs, descriptor.sgprs)
    return (
        lds_bytes + -lds_bytes % lds_granule_bytes,
        descriptor.scratch_bytes,
        *registers,
        loaded.kernel.address,
    )


def _record_copy(host: Host, agent: Agent, copy: Transfer, span: tuple[int, int], stream: int) -> None:
    if recorder := host.recorder:
        name = recorder.name(copy.name)
        recorder.copy(
            (*span, host.correlation, host.tid, name, agent.index, stream, copy.size, copy.pageable)
        )
