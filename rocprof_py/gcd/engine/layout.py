"""The data that Python, generated code and the native engine share. `gcd/bindings.py` writes it as C++."""

from __future__ import annotations

import enum
from ctypes import Structure, c_double, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

from rocprof_py.gcd.isa.instruction import SCC

# Scalar registers of our own, after the hardware's.
MODE = SCC + 1
SAVED_EXEC = SCC + 2
CALL_DEPTH = SCC + 4
SCALAR_REGISTERS = SCC + 8
VSKIP_BIT = 1 << 28
"""In MODE."""

# Vector registers are rows of 64 words. Two rows for temporaries come first, then v0.
TEMPORARY_ROW = 0
FIRST_ROW = 2
ROW_BYTES = 256

STEP_OPERANDS = 8
ABSENT = (1 << 64) - 1

# A wave's ALU work since its last record: four counts of quad-cycles in one word.
WORK_BITS = 16
VALU_WORK, MATRIX_WORK, SCALAR_WORK, IDLE_WORK = (1 << WORK_BITS * n for n in range(4))
WORK_DUE = 0xF000 * (VALU_WORK | MATRIX_WORK | SCALAR_WORK | IDLE_WORK)
"""Once a count reaches these bits, the work gets a record of its own."""

RECORD_LIMIT = 4096
"""A wave yields at its next check once its buffer holds this many bytes."""
RECORD_SLACK = 8192
"""What it may write between two checks."""
MOST_LINES = 128
"""The cache lines that one record can list."""
MOST_THREADS = 32
MOST_OUTCOMES = 1 << 20
UNDO_BYTES = 512 << 20
THREAD_GAP = 64
"""Unused entries after each thread's counts, which keep the threads out of each other's cache lines."""
PREFETCH_AHEAD = 512
"""A later workgroup usually goes on where this one is, in an order that the host cannot foresee."""
STAGE_GAP = 16
STAGE_BYTES = 64 * 16 + 8 * STAGE_GAP
"""Room for what a load of tier 2 reads, with a gap after each row of lanes."""
TOUCHED_BITS = 1 << 20
"""Cache lines that are so many apart share a bit in the map of those that a dispatch has touched."""
KERNARG_SLOTS = 63
"""Which of the first words of the arguments a load read is logged exactly; the rest count as one."""


class Condition(enum.IntEnum):
    """How a block chooses between `next` and `taken`."""

    NEVER = 0
    ALWAYS = 1
    SCC0 = 2
    SCC1 = 3
    VCCZ = 4
    VCCNZ = 5
    EXECZ = 6
    EXECNZ = 7
    VSKIP = 8
    """`next` is a vector instruction, which `s_setvskip` may have asked to pass over."""


class Access(enum.IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2


Atomic = enum.IntEnum(
    "Atomic",
    "SWAP CMPSWAP ADD SUB RSUB INC DEC SMIN SMAX UMIN UMAX AND OR XOR MSKOR WRAP "
    "FCMPSWAP FADD FMIN FMAX PK_FADD PK_BFADD",
    start=0,
)
Element = enum.IntEnum("Element", "F32 F16 BF16 I8 F64 XF32 FP8 BF8", start=0)


class Flag(enum.IntFlag):
    """Properties of a step."""

    GLC = 1
    SLC = 2
    SIGNED = 4
    D16 = 8
    """A narrow load fills half of its register and keeps the other."""
    HIGH = 16
    """The data is in the upper half of its register."""
    OFFEN = 32
    IDXEN = 64
    ROUNDS_F32 = 128
    """The MODE register may ask for another rounding of this step."""
    ROUNDS_F64 = 256
    BUFFER = 512
    SAME_ADDRESSES = 1024
    """An LDS access like the block's previous one, but for its offset."""
    POLLS = 2048
    """A wave may be using it to wait for another."""
    AWAITS = 4096
    """A load that polls, in a loop that stores nothing."""
    COHERENT = 8192
    """A load that is meant to see what other compute units write."""
    CROSSED = 16384
    """An LDS read whose lanes go to the banks in the groups of `crossed_lds_reads`."""


class Slot(enum.IntEnum):
    """The operands of a memory step."""

    RESULT = 0
    DATA = 1
    DATA2 = 2
    VADDR = 3
    SBASE = 4
    SOFFSET = 5
    OFFSET = 6
    OFFSET2 = 7


class Status(enum.IntEnum):
    """Of a wave."""

    READY = 0
    SLICED = 1
    """It has done its share of ALU work for this turn."""
    PARKED = 2
    """It goes on once the model has caught up with it."""
    AT_BARRIER = 3
    HALTED = 4
    DONE = 5


class Stop(enum.IntEnum):
    """Why a dispatch came back."""

    FINISHED = 0
    FAULTED = 1
    TIME = 2
    MESSAGE = 3
    POLLING = 4
    STUCK = 5
    MARK = 6
    """It has got as far through the grid as it was asked to."""
    TURN = 7


class FaultKind(enum.IntEnum):
    NONE = 0
    MEMORY = 1
    SCRATCH = 2
    TRAP = 3
    REFUSED = 4
    JUMP = 5
    HOST_MEMORY = 6
    BREAKPOINT = 7
    SURPRISE = 8  # A launch has not repeated another as was expected. What it wrote is undone.


class Step(Structure):
    """An instruction, or a part of one, as a routine and its operands."""

    _fields_ = (
        ("routine", c_void_p),
        ("work", c_uint64),  # The ALU work between the block's previous record and this step's.
        ("operand", c_uint64 * STEP_OPERANDS),  # A scalar register, a row, or a constant's bits.
        ("pc", c_uint32),
        ("index", c_uint32),
        ("flags", c_uint16),
        ("constants", c_uint8),  # A bit per operand.
        ("indexed", c_uint8),  # A bit per operand whose row is relative to M0.
        ("access", c_uint8),
        ("atomic", c_uint8),
        ("bytes", c_uint16),
        ("kept", c_uint16 * 6),  # A count, then the rows whose inactive lanes must survive the routine.
    )


class Block(Structure):
    """Steps that always run together, under one EXEC mask."""

    _fields_ = (
        ("code", c_void_p),  # Its tier 1 function, once it has one.
        ("work", c_uint64),  # The ALU work after its last record.
        ("pc", c_uint32),
        ("first_step", c_uint32),
        ("step_count", c_uint32),
        ("next", c_uint32),
        ("taken", c_uint32),
        ("condition", c_uint8),
        ("checks", c_uint8),  # Whether a wave may yield before it.
        ("is_target", c_uint8),  # Whether `s_setpc_b64` may land on it.
    )


class BlockCounts(Structure):
    _fields_ = (("entries", c_uint64), ("lanes", c_uint64), ("taken", c_uint64))


class StepLog(Structure):
    """What a step's accesses have touched in a modelled run."""

    _fields_ = (
        ("reads", c_uint64),  # A bit per kernarg slot, and bit 63 for other memory.
        ("not_begin", c_uint64),  # The least address, inverted so that the log starts as zeros.
        ("end", c_uint64),
    )


class WavePlace(Structure):
    """Where the dispatcher has put a wave. Each part counts within the one before."""

    _fields_ = tuple((name, c_uint8) for name in ("die", "shader_engine", "compute_unit", "simd", "slot"))


class WaveState(Structure):
    """The part of a wave that generated code and Python touch. Its rows follow at `ROWS_OFFSET`."""

    _fields_ = (
        ("sgpr", c_uint32 * SCALAR_REGISTERS),
        ("work", c_uint64),
        ("cursor", c_void_p),
        ("limit", c_void_p),
        ("counts", c_void_p),
        ("taken_work", c_uint64),
        ("lds", c_void_p),
        ("folded", c_void_p),  # While it pauses in tier 2: the rows that are not written out.
        ("group", c_uint64),
        ("block", c_uint32),
        ("index", c_uint32),  # Within its workgroup.
        ("status", c_uint32),
        ("stopped_at", c_uint32),  # The step, when it is halted or at a barrier.
        ("polled_step", c_uint32),
        ("gws_generation", c_uint32),  # Of the grid barrier at which it waits, or zero.
        ("polled_address", c_uint64),  # Of its latest poll, or zero.
        ("place", c_void_p),  # WavePlace, valid once the model has caught up with the wave.
    )


ROWS_OFFSET = 768


def wave_bytes(rows: int) -> int:
    """From one wave of a workgroup to the next. Spare rows let the last register start a wide operand."""
    return ROWS_OFFSET + (rows + 3) * ROW_BYTES


class Fault(Structure):
    _fields_ = (
        ("kind", c_uint32),
        ("step", c_uint32),
        ("group", c_uint64),
        ("wave", c_uint32),
        ("lane", c_uint32),
        ("address", c_uint64),
    )


class Stride(Structure):
    """A majority vote on the distance between neighbouring lanes of one step."""

    _fields_ = (("bytes", c_int64), ("lead", c_uint64), ("votes", c_uint64))


class Removal(enum.IntEnum):
    """What a what-if takes from a step."""

    NOTHING = 0
    ACCESS = 1
    CONFLICTS = 2
    PITCH = 3
    RETRIES = 4
    CONTENTION = 5


SENT_BITS = 20


class StepEdit(Structure):
    _fields_ = (
        ("removal", c_uint32),
        ("is_swap", c_uint32),
        ("saved_work", c_uint64),
        ("stride", c_uint64),  # Between its lanes, if they are to be brought side by side.
        ("allocation_start", c_uint64),  # Of the array that it reached last, as offsets into the arena.
        ("allocation_end", c_uint64),
    )


class Edits(Structure):
    """A what-if, as changes to the records."""

    _fields_ = (
        ("steps", c_void_p),  # StepEdit by step.
        ("work_shares", c_double * 4),  # What is left of each of the counts of work.
        ("work_owed", c_double * 4),
        ("latest_accesses", c_void_p),  # A step for each stream.
        ("sent", c_void_p),  # A table of 2 ** SENT_BITS hashes, of the atomics that workgroups have sent.
    )


class Traits(Structure):
    """Of the records on a tape. All are sums but the last."""

    _fields_ = (
        *((f"{way}_{unit}", c_uint64) for way in ("read", "written") for unit in ("lines", "sectors")),
        *((name, c_uint64) for name in ("remote_lines", "address_cycles", "lds_cycles")),
        ("lateness", c_uint64),  # The waves' efforts, each times its place in the grid.
        ("longest", c_uint64),  # The greatest effort of a wave.
    )


class Region(Structure):
    _fields_ = (("begin", c_uint64), ("end", c_uint64))


class Outcome(Structure):
    """Digests of what a wave's atomics have come to so far: without their returned values, and with."""

    _fields_ = (("of_swaps", c_uint64), ("of_all", c_uint64))


class Dispatch(Structure):
    """Everything that the engine is told about a dispatch, and what it reports."""

    _fields_ = (
        # The program
        ("steps", c_void_p),
        ("blocks", c_void_p),
        ("step_count", c_uint32),
        ("block_count", c_uint32),
        ("entry", c_uint32),
        ("rows", c_uint32),
        ("wave_bytes", c_uint64),
        ("cleared_rows", c_void_p),  # A count, then the rows that may be read before they are written.
        ("affine_entry", c_void_p),  # Tier 2, or null.
        ("row_width", c_uint32),  # The lanes in each row of a wave, for tier 2.
        ("lockstep_entry", c_void_p),  # Tier 3, or null.
        ("lockstep_width", c_uint32),  # The work-items in each row of a workgroup, for tier 3.
        ("partings", c_void_p),  # How many workgroups have left tier 3 early, as a u64 that outlasts the run.
        ("code_base", c_uint64),
        ("ordered", c_uint32),  # Waves of different workgroups talk, so the model decides their order.
        # The launch
        ("grid", c_uint32 * 3),
        ("workgroup", c_uint32 * 3),
        ("groups", c_uint32 * 3),
        ("group_count", c_uint64),
        ("waves_per_group", c_uint32),
        ("lds_bytes", c_uint32),
        ("lds_bytes_asked", c_uint32),  # Before rounding.
        ("user_sgprs", c_uint32 * 32),
        ("user_sgpr_count", c_uint32),
        ("preload", c_uint32 * 3),  # Arguments that start in SGPRs: first register, first word, how many.
        ("work_item_ids", c_uint32),  # How many of x, y and z a wave is given.
        ("packed_ids", c_uint32),  # Whether they share v0.
        ("rsrc2", c_uint32),
        ("mode", c_uint32),
        ("scratch_sgpr", c_uint32 * 2),  # Where the scratch descriptor and the flat address go, plus one.
        ("scratch_base", c_uint64),
        ("scratch_bytes", c_uint64),  # Per wave.
        ("queue", c_uint64),  # The queue's descriptor, which the packet and then the arguments follow.
        ("queue_image", c_void_p),  # What goes there, up to the arguments.
        ("packet", c_uint64),
        ("kernarg", Region),
        ("kernarg_bytes", c_uint64),
        # The memory
        ("outside_entry", c_uint64),  # What stands for a table entry for host memory outside the arena.
        ("arena_base", c_uint64),
        ("arena_size", c_uint64),
        ("table", c_void_p),
        ("registered", c_void_p),
        ("registered_count", c_uint32),
        ("xnack", c_uint32),
        ("device", c_uint32),
        # How to run it
        ("threads", c_uint32),
        ("slots", c_uint32),  # Workgroups that can be under way at once.
        ("batch_groups", c_uint32),  # How many are started together, ahead of the model.
        ("modelled_groups", c_uint64),  # So many workgroups feed the model.
        ("sampled", c_uint32),  # Whether that may become fewer than all.
        ("tape_bytes", c_uint64),  # Unless this is zero, it is recorded before the model sees any of it.
        ("taken_work", c_uint64),
        ("clock", c_int64),  # Cycles before this dispatch, for `s_memtime`.
        ("clock_mhz", c_uint32),
        ("real_time_mhz", c_uint32),
        ("l1_line_bits", c_uint32),
        ("edits", c_void_p),  # Null except in a what-if.
        ("watch", c_void_p),  # Null unless it is checked.
        ("gates", c_void_p),  # Null unless it is being debugged.
        ("logs_outcomes", c_uint32),
        ("expected", c_void_p),  # Null, or one digest of each `Outcome` that may come, in order of size.
        ("expected_count", c_uint64),
        ("expects_all", c_uint32),
        ("shuffle_window", c_uint64),  # Unless this is zero, so many workgroups at a time change places.
        ("shuffle_step", c_uint64),
        ("shuffle_start", c_uint64),
        # What happened
        ("counts", c_void_p),  # BlockCounts by thread and block.
        ("logs", c_void_p),  # StepLog by thread and step.
        ("strides", c_void_p),  # Stride by step, or null.
        ("outcomes", c_void_p),  # The first `MOST_OUTCOMES`, if they are logged.
        ("fault", Fault),
        ("gap", c_uint8 * 64),  # What follows changes while other threads read what precedes.
        ("groups_done", c_uint64),
        ("awaited_address", c_uint64),  # What a step that awaits has read last, or zero.
        ("groups_started", c_uint64),
        ("spread", c_uint64),  # Roughly the cache lines that all accesses touched, if it is sampled.
        ("flat_lds_accesses", c_uint64),  # Through generic pointers.
        ("outcome_count", c_uint64),
        ("migrated_pages", c_uint64),
        ("migrated_bytes", c_uint64),
        ("traits", Traits),
        (
            "touched",
            c_void_p,
        ),  # Two maps of the tape's lines: as they are, and apart for each fill of the device.
        ("tape_is_full", c_uint32),
    )
