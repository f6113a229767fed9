"""What the `args` of PyTorch's events hold, as columns."""

from __future__ import annotations

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rocprof_py.formats.io.collector import loose_array
from rocprof_py.formats.io.fields import each, integers
from rocprof_py.formats.io.input_file import Source
from rocprof_py.trace import columns
from rocprof_py.trace.columns import Array
from rocprof_py.trace.schema import COLLECTIVE, INPUTS, TEXT

_KEYS = {
    "input_shapes": "Input Dims",
    "input_types": "Input type",
    "input_strides": "Input Strides",
    "input_values": "Concrete Inputs",
    "sequence": "Sequence number",
    "forward_thread": "Fwd thread id",
    "collective": "Collective name",
    "in_elements": "In msg nelems",
    "out_elements": "Out msg nelems",
    "element_type": "dtype",
    "group_size": "Group size",
    "group_name": "Process Group Name",
    "group_ranks": "Process Group Ranks",
    "group_sequence": "Seq",
    "address": "Addr",
    "changed_bytes": "Bytes",
    "allocated_bytes": "Total Allocated",
    "reserved_bytes": "Total Reserved",
    "device_type": "Device Type",
    "device_id": "Device Id",
}
_CPU = 0
_TRIPLES = pa.list_(pa.int64(), 3)
_UNSTATED = msgspec.Raw()


class Args(msgspec.Struct, frozen=True, gc=False, rename=_KEYS):
    """Users put what they like under these keys too, so no value may cost an event its place."""

    correlation: int | None = None
    device: int | str | None = None
    stream: int | str | None = None
    bytes: int | str | None = None
    grid: list[Any] | str | int | None = None
    block: list[Any] | str | int | None = None
    input_shapes: msgspec.Raw = _UNSTATED
    input_types: msgspec.Raw = _UNSTATED
    input_strides: msgspec.Raw = _UNSTATED
    input_values: msgspec.Raw = _UNSTATED
    sequence: Any = None
    forward_thread: Any = None
    collective: Any = None
    in_elements: Any = None
    out_elements: Any = None
    element_type: Any = None
    group_size: Any = None
    group_name: Any = None
    group_ranks: Any = None
    group_sequence: Any = None
    address: Any = None
    changed_bytes: Any = None
    allocated_bytes: Any = None
    reserved_bytes: Any = None
    device_type: Any = None
    device_id: Any = None
    rank: Any = None
    pid_raw: Any = None


def lanes(values: list[int | str | None]) -> Array:
    """As `ids`, and quicker."""
    try:
        return integers(values)
    except (pa.ArrowException, OverflowError):
        return ids(values)


def ids(values: list[Any]) -> Array:
    """Some lanes have names where others have numbers."""
    try:
        return pa.array(values, pa.int64())
    except (pa.ArrowException, OverflowError):
        digits = [str(value).removeprefix("stream ") for value in values]
        return pa.array(
            [int(text) if text.isdecimal() and len(text) < 19 else None for text in digits], pa.int64()
        )


def of_ranks(args: list[Args]) -> dict[str, Array]:
    """TraceLens's TraceFuse gives every event its rank, and moves process ids apart, beyond 32 bits."""
    if args[0].pid_raw is None or args[0].rank is None:
        return {}
    return {"rank": ids(each(args, "rank")), "pid": ids(each(args, "pid_raw"))}


def of_launches(args: list[Args]) -> dict[str, Array]:
    return _sizes("grid", each(args, "grid")) | _sizes("workgroup", each(args, "block"))


def _is_shape(value: object) -> bool:
    return isinstance(value, list) and list(map(type, value)) == [int] * 3 and max(map(abs, value)) < 2**63


def _sizes(size: str, shapes: list[Any]) -> dict[str, Array]:
    if not any(shapes):
        return {}
    try:
        triples = pa.array(shapes).cast(_TRIPLES)  # Given the type at once, it would truncate fractions.
    except (pa.ArrowException, OverflowError):
        triples = pa.array([shape if _is_shape(shape) else None for shape in shapes], _TRIPLES)
    return {f"{size}_{axis}": pc.list_element(triples, position) for position, axis in enumerate("xyz")}


def of_inputs(args: list[Args], source: Source) -> dict[str, Array]:
    """The lists stay JSON text, in one spelling. Few differ, and an analysis parses each of those once."""
    if not any(each(args, "input_shapes")):
        return {}
    found = {}
    for name in INPUTS:
        joined = pa.array([source.valid_text(b"\0".join(each(args, name)))], pa.large_binary())
        encoded = pc.split_pattern(joined, "\0").values.dictionary_encode()
        texts = [
            msgspec.json.format(text, indent=-1).decode() if text.startswith(b"[") else None
            for text in encoded.dictionary.to_pylist()
        ]
        found[name] = columns.text(np.asarray(encoded.indices), texts)
    return found


def of_autograd(args: list[Args]) -> dict[str, Array]:
    sequence = ids(each(args, "sequence"))
    if columns.is_absent(sequence):
        return {}
    is_backward = columns.ints(ids(each(args, "forward_thread")), 0) > 0
    return {"sequence": sequence, "backward": pa.array(is_backward, mask=~columns.present(sequence))}


def of_collectives(args: list[Args]) -> dict[str, Array]:
    if not any(each(args, "collective")):
        return {}
    rows = [row for row, one in enumerate(args) if one.collective]
    position = np.full(len(args), -1)
    position[rows] = np.arange(len(rows))
    found = {}
    for name, spec in COLLECTIVE.items():
        values = [getattr(args[row], name) for row in rows]
        texts = [None if value is None else str(value) for value in values]
        found[name] = columns.gather(
            pa.array(texts, pa.string()) if spec.type == TEXT else ids(values), position
        )
    return found


def of_memory(args: list[Args]) -> dict[str, Array]:
    device = columns.ints(ids(each(args, "device_id")))
    on_host = columns.ints(ids(each(args, "device_type"))) == _CPU
    numbers = {name: name for name in ("address", "allocated_bytes", "reserved_bytes")}
    return {"device": pa.array(device, mask=on_host | (device < 0))} | {
        name: loose_array(each(args, field)) for name, field in (numbers | {"bytes": "changed_bytes"}).items()
    }
