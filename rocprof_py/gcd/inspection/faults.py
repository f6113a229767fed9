"""Saying why a dispatch stopped: what ROCm would say, and then what it does not."""

from __future__ import annotations

import collections
import linecache
from dataclasses import dataclass

from rocprof_py.errors import GpuFault, RocprofError
from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.layout import Access, FaultKind
from rocprof_py.gcd.engine.lowering import refusal
from rocprof_py.gcd.execution import Execution
from rocprof_py.gcd.inspection.source_lines import demangled, source_map
from rocprof_py.gcd.inspection.stopped_waves import WaveSnapshot, group_position, resident_waves
from rocprof_py.gcd.interface import Pause, Shape, SourceLine
from rocprof_py.gcd.isa.decoder import decode
from rocprof_py.gcd.isa.disassembler import disassemble
from rocprof_py.gcd.isa.operands import UndecodableError
from rocprof_py.gcd.memory import AddressSpace, Allocation
from rocprof_py.targets import WAVE_SIZE

_NULL_PAGE = 1 << 20
_NEARBY = 1 << 34
_MOST_PLACES = 8
_VERBS = {Access.LOAD: "read", Access.STORE: "wrote", Access.ATOMIC: "updated"}


@dataclass(frozen=True, slots=True)
class Halt:
    """A dispatch that stopped early, as it stood."""

    reason: str
    """`memory`, `scratch`, `trap`, `refused`, `jump`, `breakpoint`, `timeout`, `deadlock` or `interrupt`."""
    kernel: str
    device: int
    grid: Shape
    workgroup: Shape
    waves: list[WaveSnapshot]


class WaveHalt(GpuFault):
    def __init__(self, message: str, halt: Halt | None = None, remedy: str | None = None) -> None:
        super().__init__(message, remedy=remedy)
        self.halt = halt


def explain(execution: Execution, memory: AddressSpace, cause: BaseException | Pause) -> BaseException:
    """The exception for a dispatch that stopped by a fault, or else for the `cause` of `Run.explain`."""
    dispatch, plan = execution.dispatch, execution.plan
    fault = layout.Fault.from_buffer_copy(dispatch.fault)
    kind, name = FaultKind(fault.kind), demangled(plan.kernel.info.name)
    if kind is FaultKind.HOST_MEMORY:
        return RocprofError(
            f"there is not enough host memory to simulate {name}", remedy="Raise `ulimit -v`."
        )
    reason = kind.name.lower() if kind else _reason(cause)
    halt = Halt(
        reason,
        name,
        dispatch.device,
        tuple(dispatch.grid),
        tuple(dispatch.workgroup),
        resident_waves(execution),
    )
    if kind:
        headline, detail, remedy = _describe(execution, memory, fault)
        return WaveHalt("\n".join([headline, *_location(execution, fault, name), *detail]), halt, remedy)
    progress = f"{dispatch.groups_done} of {dispatch.group_count} workgroups had ended"
    if isinstance(cause, GpuFault):
        message = f"{cause.message}\nIn the kernel {name}, {progress}.\n{_whereabouts(halt.waves)}"
        return WaveHalt(message, halt, cause.remedy)
    if isinstance(cause, BaseException):
        cause.add_note(f"Interrupted in the kernel {name}: {progress}.\n{_whereabouts(halt.waves)}")
        return cause
    if reason == "deadlock":
        problem = "waits for memory that nothing is going to change"
        remedy = (
            "Check who is to write there. Workgroups that wait for each other must all fit on the device."
        )
    else:
        problem = f"was still running after {plan.options.timeout_s:g} s"
        remedy = "If it is only slow, raise --kernel-timeout."
    return WaveHalt(f"The kernel {name} {problem}: {progress}.\n{_whereabouts(halt.waves)}", halt, remedy)


def fault_message(execution: Execution) -> str:
    """While the wave that has faulted still stands."""
    headline, detail, _ = _describe(execution, execution.plan.memory, execution.dispatch.fault)
    return "\n".join([headline, *detail])


def _reason(cause: BaseException | Pause) -> str:
    if cause is Pause.SLICE:
        return "timeout"
    return "deadlock" if isinstance(cause, Pause | GpuFault) else "interrupt"


def _whereabouts(waves: list[WaveSnapshot]) -> str:
    places = collections.Counter((wave.source or f"{wave.pc:#x}", wave.status) for wave in waves)
    polls = collections.Counter(wave.poll for wave in waves if wave.poll)
    lines = [
        *(
            (count, f"{status} at {_quoted(place)}")
            for (place, status), count in places.most_common(_MOST_PLACES)
        ),
        *(
            (count, f"last polled address {address:#x} at {_quoted(place)}")
            for (address, place), count in polls.most_common(_MOST_PLACES)
        ),
    ]
    return "\n".join(f"  {count} wave{'s' * (count > 1)} {what}" for count, what in lines)


def _quoted(place: SourceLine | str) -> str:
    text = linecache.getline(place.path, place.line).strip() if isinstance(place, SourceLine) else ""
    return f"{place}: {text}" if text else str(place)


def _location(execution: Execution, fault: layout.Fault, name: str) -> list[str]:
    code, pc = execution.plan.kernel.module.code, int(execution.plan.program.steps["pc"][fault.step])
    place = source_map(code).line(pc)
    try:
        text = disassemble(decode(code.image, pc, code.architecture))
    except UndecodableError:
        text = code.image[pc : pc + 8].hex(" ")
    across, down, _ = execution.dispatch.workgroup
    item = fault.wave * WAVE_SIZE + fault.lane
    thread = (item % across, item // across % down, item // (across * down))
    return [
        f"  kernel       {name}",
        f"  line         {_quoted(place) if place else 'unknown (build with -g)'}",
        f"  instruction  {text}  (at {pc:#x})",
        f"  where        workgroup {group_position(execution, fault.group)}, wave {fault.wave}, "
        f"lane {fault.lane}: thread {thread}",
    ]


def _describe(
    execution: Execution, memory: AddressSpace, fault: layout.Fault
) -> tuple[str, list[str], str | None]:
    """A headline, further lines, and a remedy."""
    plan, node = execution.plan, f"GPU node-{execution.dispatch.device}"
    step = plan.program.steps[fault.step]
    match FaultKind(fault.kind):
        case FaultKind.MEMORY:
            what, remedy = whereabouts_of(memory, fault.address)
            access = f"{_VERBS[Access(step['access'])]} {step['bytes']} bytes at {fault.address:#x}"
            headline = (
                f"Memory access fault by {node} on address {fault.address & ~0xFFF:#x}. "
                "Reason: Page not present or supervisor privilege."
            )
            return headline, [f"  access       {access}, {what}"], remedy
        case FaultKind.SCRATCH:
            size = execution.dispatch.scratch_bytes // WAVE_SIZE
            headline = (
                f"Memory access fault by {node}: a work-item went beyond its {size} bytes of private memory."
            )
            return headline, [], "Check the index into a local array, and the depth of any recursion."
        case FaultKind.TRAP:
            return (
                f"HSA_STATUS_ERROR_EXCEPTION on {node}: a wave trapped, by a failed assert or abort().",
                [],
                None,
            )
        case FaultKind.JUMP:
            headline = (
                f"Memory access fault by {node}: a wave jumped to {fault.address:#x}, "
                "which is no function of its code object."
            )
            return (
                headline,
                [],
                "Function pointers and virtual tables that were made on the host are not valid here.",
            )
        case FaultKind.REFUSED:
            try:
                instruction = decode(plan.kernel.module.code.image, int(step["pc"]), plan.device.architecture)
                problem = f"{instruction.name} cannot run: {refusal(instruction)}"
            except UndecodableError as error:
                target = plan.device.architecture.name
                problem = f"a wave reached something that is no {target} instruction: {error}"
            return (
                f"Illegal instruction on {node}: {problem}.",
                [],
                "The manual's page on opcodes lists what the simulator runs.",
            )
    return f"Halted at {plan.options.breakpoint}.", [], None


def whereabouts_of(memory: AddressSpace, address: int) -> tuple[str, str]:
    """What an address is near, and the likely cure."""

    def named(allocation: Allocation) -> str:
        kind = allocation.kind.name.lower().split("_")[0]
        return f"{kind} allocation of {allocation.size} bytes at {allocation.address:#x}"

    def distance(allocation: Allocation) -> int:
        return max(allocation.address - address, address - allocation.end + 1, 0)

    if address < _NULL_PAGE or -address % (1 << 64) < _NULL_PAGE:
        return "through a null pointer", "Allocate the array on the device before the launch."
    freed = next((gone for gone in reversed(memory.recently_freed) if not distance(gone)), None)
    nearest = min(memory.allocations(), key=distance)
    if freed:
        return f"in a freed {named(freed)}", "Keep the allocation until the kernel has been launched."
    if distance(nearest) < _NEARBY:
        if address < nearest.address:
            place = f"{nearest.address - address} bytes before"
        else:
            place = (
                f"{address - nearest.end} bytes past the end of"
                if address >= nearest.end
                else "across the end of"
            )
        return f"{place} the {named(nearest)}", "Check the index against the array's size."
    remedy = "Pass device, pinned or managed memory. Kernels reach plain host memory only with HSA_XNACK=1."
    return f"which is in no allocation; the nearest is the {named(nearest)}", remedy
