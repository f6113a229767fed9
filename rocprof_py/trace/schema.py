"""The tables of a trace, with the type and the meaning of each column.

Times are integer nanoseconds on one clock and intervals are half-open. Any cell may be null, which
means "not recorded", never zero. Rows come in no particular order.
"""

from __future__ import annotations

from typing import NamedTuple

import pyarrow as pa

VERSION = 3
"""Of the tables as a stored format. A reader refuses a newer one."""

TEXT = pa.dictionary(pa.int32(), pa.string())
INT32, INT64, ADDRESS, FLAG = pa.int32(), pa.int64(), pa.uint64(), pa.bool_()
REAL = pa.float64()


class Column(NamedTuple):
    type: pa.DataType
    meaning: str


_EVENT = {
    "name": Column(TEXT, "As the source spells it"),
    "begin_ns": Column(INT64, "Start"),
    "end_ns": Column(INT64, "End"),
    "rank": Column(INT32, "MPI rank; null outside a parallel job"),
    "pid": Column(INT32, "Process id"),
    "tid": Column(INT64, "Host thread; for device work, the thread that enqueued it"),
}
_OPERATION = _EVENT | {
    "device": Column(INT32, "GPU, numbered as in the source"),
    "queue": Column(INT32, "Hardware queue"),
    "stream": Column(INT32, "Stream number within the process; 0 is the null stream"),
    "correlation_id": Column(INT64, "That of the API call, in the same process, which enqueued the work"),
}

INPUTS = {
    "input_shapes": Column(TEXT, "The sizes of each argument of an operator, as a JSON list"),
    "input_types": Column(TEXT, "Likewise their types, as PyTorch spells them"),
    "input_strides": Column(TEXT, "Likewise their strides, in elements"),
    "input_values": Column(TEXT, "Likewise the values, as text, of those that are not tensors"),
}
COLLECTIVE = {
    "collective": Column(TEXT, "The collective that it performs, as PyTorch names it: allreduce"),
    "in_elements": Column(INT64, "Elements that this rank puts into the collective"),
    "out_elements": Column(INT64, "Elements that this rank gets from it"),
    "element_type": Column(TEXT, "Their type, as PyTorch spells it: BFloat16"),
    "group_size": Column(INT64, "Ranks in the process group"),
    "group_name": Column(TEXT, "A name that all members of the group share"),
    "group_ranks": Column(TEXT, "Their world ranks, as a list that PyTorch shortens if it is long"),
    "group_sequence": Column(INT64, "Position among the collectives of the group"),
}

COSTS = {
    "executions": Column(INT64, "Times that a wave ran it: its share of SQ_INSTS"),
    "active_lanes": Column(INT64, "Active lanes, added over those"),
    "issue_cycles": Column(REAL, "Time of waves in issuing it, or in waiting for its unit"),
    "wait_cycles": Column(REAL, "Time of waves in waiting for its result, or at it if it is a barrier"),
    "requested_bytes": Column(INT64, "What its active lanes asked of global memory"),
    "l1_lookups": Column(INT64, "Its share of TCP_TOTAL_CACHE_ACCESSES"),
    "l2_requests": Column(INT64, "Requests of 64 bytes from L1 to L2"),
    "l2_hits": Column(INT64, "Its share of TCC_HIT"),
    "l2_misses": Column(INT64, "Its share of TCC_MISS"),
    "fabric_read_bytes": Column(INT64, "What L2 read for it"),
    "fabric_write_bytes": Column(INT64, "What L2 wrote back for it"),
    "lds_cycles": Column(INT64, "Its share of SQ_LDS_IDX_ACTIVE"),
    "lds_conflict_cycles": Column(INT64, "Its share of SQ_LDS_BANK_CONFLICT"),
}

COLUMNS: dict[str, dict[str, Column]] = {
    "kernels": _OPERATION
    | {
        "dispatch_id": Column(INT64, "Position among the dispatches of the process"),
        "queue_index": Column(INT64, "Position of the packet in its queue"),
        "dispatch_ns": Column(INT64, "When the packet was submitted"),
        "complete_ns": Column(INT64, "When the host saw the completion"),
        "grid_size": Column(INT64, "Work-items in the grid"),
        "workgroup_size": Column(INT32, "Work-items in a workgroup"),
        **{f"grid_{axis}": Column(INT64, f"Work-items of the grid along {axis}") for axis in "xyz"},
        **{f"workgroup_{axis}": Column(INT32, f"Work-items of a workgroup along {axis}") for axis in "xyz"},
        "lds_bytes": Column(INT32, "LDS allocated per workgroup"),
        "scratch_bytes": Column(INT32, "Scratch memory per work-item"),
        "arch_vgprs": Column(INT32, "Architectural vector registers allocated per lane"),
        "accum_vgprs": Column(INT32, "Accumulation vector registers allocated per lane"),
        "sgprs": Column(INT32, "Scalar registers allocated per wave"),
        "wave_size": Column(INT32, "Lanes in a wave"),
        "signal": Column(ADDRESS, "Handle of the completion signal"),
        "code_address": Column(ADDRESS, "Address of the kernel descriptor"),
        "filtered": Column(FLAG, "True if it was traced but a counter file's filters passed it over"),
        "extrapolated": Column(
            FLAG, "True if the simulator's model saw only a part of the grid, or only a like launch"
        ),
        "regime": Column(TEXT, "The kind of kernel that the simulator takes it for, such as streaming"),
        "expected_error_percent": Column(
            INT32, "How far its simulated time may be off; null if no such kernel has been measured"
        ),
        **COLLECTIVE,
    },
    "copies": _OPERATION
    | {
        "direction": Column(TEXT, "HtoD, DtoH, DtoD, HtoH or fill"),
        "bytes": Column(INT64, "Bytes moved or filled"),
        "pageable": Column(FLAG, "True if the host side is not pinned"),
    },
    "barriers": _OPERATION,
    "api": _EVENT
    | {
        "domain": Column(TEXT, "hip, hsa, kfd or rccl"),
        "correlation_id": Column(INT64, "Unique within the process and the domain"),
        "args": Column(TEXT, "Arguments as rocprof v1 prints them: `( dst(0x10) sizeBytes(64))` for HIP"),
        "stream": Column(INT32, "Number of the stream that the call names"),
        "event": Column(ADDRESS, "Handle of the event that the call records or waits for"),
    },
    "ranges": _EVENT
    | {
        "kind": Column(
            TEXT,
            "mark, push (nested in its thread), start (any thread), operator, python, function (native and "
            "instrumented), or sampled (a frame of sampled host stacks)",
        ),
        **INPUTS,
        "sequence": Column(INT64, "Autograd's number, within a thread, for the node that it makes or runs"),
        "backward": Column(FLAG, "True if it runs that node, and false if it is of the forward pass"),
        "flow": Column(
            INT64, "An id, within the process, that a forward operator shares with its backward one"
        ),
        **COLLECTIVE,
    },
    "allocations": _EVENT
    | {
        "kind": Column(
            TEXT, "tensor (of a framework's allocator), runtime, scratch, or failed (not granted)"
        ),
        "device": Column(INT32, "GPU whose memory it is; null for the host's"),
        "address": Column(ADDRESS, "First address"),
        "bytes": Column(INT64, "Bytes allocated, or if negative freed; 0 if a release has only its address"),
        "allocated_bytes": Column(INT64, "All that the allocator has handed out there, after this event"),
        "reserved_bytes": Column(INT64, "All that it holds there, with what it has cached"),
    },
    "tracks": _EVENT
    | {
        "device": Column(INT32, "GPU that was measured; null for the host"),
        "value": Column(REAL, "The reading"),
        "unit": Column(TEXT, "Its unit, as the source spells it"),
    },
    "migrations": _EVENT
    | {
        "device": Column(INT32, "GPU that the pages moved to or from"),
        "direction": Column(TEXT, "HtoD, DtoH or DtoD"),
        "bytes": Column(INT64, "Bytes moved"),
        "address": Column(ADDRESS, "First address moved"),
    },
    "mpi": _EVENT
    | {
        "communicator": Column(INT64, "An id that all members share; 0 is MPI_COMM_WORLD"),
        "communicator_size": Column(INT32, "Ranks in the communicator"),
        "sequence": Column(INT64, "Position among the collectives of the communicator; null for other calls"),
        "peer": Column(INT32, "World rank of the destination, the source or the root"),
        "bytes": Column(INT64, "Size of this rank's buffer"),
    },
    "messages": {
        "name": Column(TEXT, "send or receive: each side records its own half of a message"),
        "begin_ns": Column(INT64, "Start of the MPI call that posted it"),
        "end_ns": Column(INT64, "End of the MPI call that completed it"),
        **{name: _EVENT[name] for name in ("rank", "pid", "tid")},
        "peer": Column(INT32, "World rank of the other side"),
        "communicator": Column(INT64, "As in the mpi table"),
        "tag": Column(INT32, "The tag that was sent, never a wildcard"),
        "bytes": Column(INT64, "Bytes sent"),
    },
    "instructions": {
        "name": Column(TEXT, "Its kernel"),
        **{name: _EVENT[name] for name in ("rank", "pid")},
        "pc": Column(INT64, "Address in the code object"),
        "text": Column(TEXT, "Disassembly"),
        "file": Column(TEXT, "Source file; null without line tables"),
        "line": Column(INT32, "Source line"),
        "unit": Column(TEXT, "What executes it, such as valu, lds or flat"),
        **COSTS,
        "lane_stride_bytes": Column(
            INT64, "Distance between neighbouring lanes' addresses, if it is regular"
        ),
    },
    "pc_samples": {
        "name": Column(TEXT, "Its kernel; null if the dispatch was not traced"),
        **{name: _EVENT[name] for name in ("rank", "pid")},
        "dispatch_id": Column(INT64, "The dispatch of the sampled waves"),
        "pc": Column(INT64, "Address in the code object"),
        "text": Column(TEXT, "Disassembly of the instruction that the waves would issue next"),
        "file": Column(TEXT, "Source file; null without line tables"),
        "line": Column(INT32, "Source line"),
        "state": Column(TEXT, "ISSUED, or why not, as in WAITCNT; null unless sampling was stochastic"),
        "samples": Column(INT64, "Number of samples"),
        "active_lanes": Column(INT64, "Active lanes, added over those"),
    },
    "sources": {
        "name": Column(TEXT, "Source file"),
        "rank": _EVENT["rank"],
        "line": Column(INT32, "Line number, from 1"),
        "text": Column(TEXT, "The line as it was when the program ran"),
    },
    "what_ifs": {
        "name": Column(TEXT, "Its kernel"),
        **{name: _EVENT[name] for name in ("rank", "pid")},
        "dispatch_id": Column(INT64, "The dispatch that was modelled again"),
        "grid_size": Column(INT64, "Work-items in its grid"),
        "duration_ns": Column(INT64, "What it takes alone, as it is"),
        "removed": Column(
            TEXT,
            "nothing, strides, pitch, conflicts, retries, contention, scratch, idle lanes, arithmetic or "
            "occupancy limit",
        ),
        "amount": Column(
            REAL, "For arithmetic the share removed, and for the occupancy limit the waves per CU"
        ),
        "changed_ns": Column(INT64, "What it takes without that"),
    },
    "totals": {
        "name": _EVENT["name"],
        "kind": Column(TEXT, "kernel, copy, range or an API domain"),
        "rank": _EVENT["rank"],
        "calls": Column(INT64, "Number of events"),
        "total_ns": Column(INT64, "Sum of their durations"),
        "min_ns": Column(INT64, "Shortest"),
        "max_ns": Column(INT64, "Longest"),
    },
}

MEANINGS = {
    "kernels": "A row per dispatch. Every further column is a counter or metric, under AMD's name.",
    "copies": "A row per copy or fill.",
    "barriers": "A row per barrier or marker packet. These are not work.",
    "api": "A row per call of a GPU runtime.",
    "ranges": "A row per roctx range or mark, annotation, operator or function of PyTorch, or sampled frame.",
    "allocations": "A row per allocation or release of memory.",
    "tracks": "A row per reading of a quantity that is followed over time, named after its track.",
    "migrations": "A row per migration of managed pages, named after its cause.",
    "mpi": "A row per MPI call.",
    "messages": "A row per side of a point-to-point message. Sides pair up in the order they were posted.",
    "instructions": "A row per instruction of each simulated kernel, with its costs over all dispatches.",
    "pc_samples": "Counts of the samples that hardware took of waves. Several rows may have one place.",
    "sources": "A row per line of source at or near those instructions.",
    "what_ifs": "A row per cost that a simulated dispatch was modelled without.",
    "totals": "A row per name, from statistics files, which hold no single events.",
}

TIME_COLUMNS = ("begin_ns", "end_ns", "dispatch_ns", "complete_ns")
EVENT_TABLES = tuple(table for table in COLUMNS if "begin_ns" in COLUMNS[table])


def json_schema() -> dict[str, object]:
    """The content of `schemas/tables.schema.json`."""

    def of_table(name: str) -> dict[str, object]:
        kinds = {TEXT: "string", FLAG: "boolean", REAL: "number"}
        cells = {
            column: {"type": [kinds.get(spec.type, "integer"), "null"], "description": spec.meaning}
            for column, spec in COLUMNS[name].items()
        }
        counters = {"type": ["number", "null"]} if name == "kernels" else False
        row = {"type": "object", "properties": cells, "additionalProperties": counters}
        return {"description": MEANINGS[name], "type": "array", "items": row}

    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"The tables of a trace, version {VERSION}",
        "description": "Times are integer nanoseconds on one clock. Null means not recorded.",
        "type": "object",
        "properties": {name: of_table(name) for name in COLUMNS},
        "additionalProperties": False,
    }
