"""Indexing, slicing and the attributes of arrays, records, tuples and numbers."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rocprof_py.compiler.python import operators, reductions, types
from rocprof_py.compiler.python.types import (
    Array,
    Narrow,
    Pointer,
    Record,
    Scalar,
    Static,
    Tuple,
    Unsupported,
    Vector,
)
from rocprof_py.compiler.python.values import (
    NONE,
    Value,
    all_present,
    call,
    cast,
    common,
    number,
    pack,
    static,
    truth,
)
from rocprof_py.compiler.python.writer import Writer

_LARGEST, _SMALLEST = number((1 << 63) - 1), number(-(1 << 63))


@dataclass(frozen=True, eq=False)
class Slice:
    start: Value
    stop: Value
    step: Value


@dataclass(frozen=True, eq=False)
class Method:
    """A method of a value, not yet called."""

    lower: Callable[..., Value]
    owner: Value


def _is_static(value: Value, kind: Any) -> bool:
    return isinstance(value.type, Static) and isinstance(value.static, kind)


def _is_single(value: Value) -> bool:
    return isinstance(value.type, Array) and value.type.single


def subscript(writer: Writer, owner: Value, index: Value) -> Value:
    """`owner[index]`. For an element of an array, the code can be assigned to."""
    if _is_static(index, str) and _is_static(owner, enum.EnumType):
        return writer.lift(owner.static[index.static])
    if _is_static(index, str):
        return field(owner, index.static)
    if isinstance(owner.type, Tuple):
        return _tuple_item(writer, owner, index)
    if isinstance(owner.type, Record) and owner.type.dtype.names:
        return field(owner, _tuple_item(writer, writer.lift(owner.type.dtype.names), index).static)
    if isinstance(owner.type, Pointer) and owner.type.dtype != types.void:
        return element(Array(owner.type.dtype, 1, "C"), f"{owner.operand}[{index.integer('an index').code}]")
    if not isinstance(owner.type, Array):
        raise Unsupported(
            f"{owner.type} cannot be indexed in a kernel", remedy="Use a NumPy array or a tuple."
        )
    # An array of no dimensions arrives as one of one element, and [()] reads it.
    given = list(writer.unpack(index)) or [number(0)] * (owner.type.ndim == 1)
    given = [subscript(writer, item, number(0)) if _is_single(item) else item for item in given]
    indices = _expand_ellipsis(given, owner.type.ndim)
    if len(indices) > owner.type.ndim:
        raise Unsupported(f"{len(indices)} indices for an array of {owner.type.ndim} dimensions")
    indices = [item if _is_static(item, Slice) else item.integer("an index") for item in indices]
    if len(indices) == owner.type.ndim and not any(_is_static(item, Slice) for item in indices):
        return element(owner.type, call(owner.operand, indices, owner.type.dtype).code)
    axis = 0
    for item in indices:
        owner = (
            _slice(writer, owner, axis, item.static) if _is_static(item, Slice) else _pick(owner, axis, item)
        )
        axis += _is_static(item, Slice)
    return owner


def element(array: Array, code: str) -> Value:
    return Value(f"(&{code})" if isinstance(array.dtype, Record) else code, array.dtype)


def element_type(dtype: Value) -> types.Type:
    """The type that a `dtype` argument names."""
    kind = types.as_type(dtype.static)
    if isinstance(kind, Array | Static):
        raise Unsupported(f"an array cannot hold {kind}")
    return kind


def _expand_ellipsis(indices: list[Value], ndim: int) -> list[Value]:
    for position, item in enumerate(indices):
        if item.type == Static(...):
            whole = static(Slice(NONE, NONE, NONE))
            return indices[:position] + [whole] * (ndim - len(indices) + 1) + indices[position + 1 :]
    return indices


def _layout_after(array: Array, axis: int) -> str:
    """Narrowing an array's outermost axis leaves it contiguous."""
    return array.layout if (array.layout, axis) in (("C", 0), ("F", array.ndim - 1)) else "A"


def _pick(owner: Value, axis: int, index: Value) -> Value:
    layout = _layout_after(owner.array, axis)
    view = replace(owner.array, ndim=owner.array.ndim - 1, layout=layout)
    return call(f"{owner.operand}.pick<{axis}, '{layout}'>", [index], view)


def _slice(writer: Writer, owner: Value, axis: int, bounds: Slice) -> Value:
    given = [
        None if part.type == types.void else cast(part.integer("a slice's bound"), types.int64)
        for part in (bounds.start, bounds.stop, bounds.step)
    ]
    if not any(given):
        return owner
    step = writer.hold(given[2] or number(1))
    backward = operators.binary("<", step, number(0))
    start = given[0] or select(backward, _LARGEST, number(0))
    stop = given[1] or select(backward, _SMALLEST, _LARGEST)
    layout = _layout_after(owner.array, axis) if step.constant == 1 else "A"
    view = replace(owner.array, layout=layout)
    return call(f"{owner.operand}.slice<{axis}, '{layout}'>", [start, stop, step], view)


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    condition = truth(condition)
    a, b = common([if_true, if_false])
    if condition.constant is not None:
        return a if condition.constant else b
    if isinstance(a.type, Static) and not (a.code or b.code):
        return a
    return Value(f"{condition.operand} ? {a.operand} : {b.operand}", a.type, compound=True)


def _tuple_item(writer: Writer, owner: Value, index: Value) -> Value:
    items = writer.unpack(writer.hold(owner))
    if _is_static(index, Slice):
        bounds = (index.static.start, index.static.stop, index.static.step)
        start, stop, step = (None if b.type == types.void else b.known("a tuple's slice") for b in bounds)
        if step == 0:
            raise Unsupported("a slice's step cannot be zero")
        return pack(items[start:stop:step])
    if index.integer("an index").constant is not None or not items:
        if not items or not -len(items) <= index.constant < len(items):
            raise Unsupported(f"the index is out of range for a tuple of {len(items)}")
        return items[int(index.constant)]
    choices, count = common(items), len(items)
    if not types.is_storable(choices[0].type):
        index.known("the index into this tuple")
    index = writer.checked(
        index, f"u64(py::wrap({{0}}, {count})) < {count}", IndexError, "tuple index out of range"
    )
    return call(
        "py::choose", [call("py::wrap", [index, number(len(items))], types.int64), *choices], choices[0].type
    )


def field(owner: Value, name: str) -> Value:
    """A field of a record, or the view of that field in an array of records."""
    record = owner.type.dtype if isinstance(owner.type, Array) else owner.type
    if not isinstance(record, Record) or name not in (record.dtype.fields or ()):
        raise Unsupported(f"{owner.type} has no attribute {name!r} that kernels can use")
    assert record.dtype.fields is not None
    dtype, offset = record.dtype.fields[name][:2]
    kind = types.from_dtype(dtype.base)
    if isinstance(owner.type, Array):
        if dtype.shape:
            raise Unsupported(
                f"the field {name!r} holds arrays", remedy="Pick a record first, then its field."
            )
        return _reinterpret(owner, kind, offset)
    # A packed field has to be marked so, or the compiler may read it with a load that ignores the low bits.
    packed = isinstance(kind, Scalar) and not dtype.shape and not _is_aligned(record, name)
    stored = f"py::Unaligned<{kind.cpp}>" if packed else types.storage(kind)
    address = Value(f"(({stored}*)({owner.operand}->bytes + {offset}))", kind)
    if packed:
        return Value(f"{address.code}->value", kind)
    if dtype.shape:
        return call("py::array", [address, *map(number, dtype.shape)], Array(kind, len(dtype.shape), "C"))
    return address if isinstance(kind, Record) else Value(f"*{address.code}", kind, compound=True)


def _is_aligned(record: Record, name: str) -> bool:
    assert record.dtype.fields is not None
    dtype, offset = record.dtype.fields[name][:2]
    return not (offset % dtype.alignment or record.dtype.itemsize % dtype.alignment)


def _reinterpret(owner: Value, kind: types.Type, offset: int) -> Value:
    view = replace(owner.array, dtype=kind, layout="A")
    return Value(f"{owner.operand}.as<'A', {types.storage(kind)}>({offset})", view)


def store(writer: Writer, target: Value, value: Value, may_overlap: bool = False) -> None:
    """Assign to an element, a record or a whole view."""
    if isinstance(target.type, Record) and target.type.dtype.kind in "SU" and _is_static(value, str | bytes):
        content = "".join(f"\\{byte:o}" for byte in np.array(value.static, target.type.dtype).tobytes())
        writer.emit(f'__builtin_memcpy({target.code}, "{content}", {target.type.dtype.itemsize});')
    elif isinstance(target.type, Record):
        writer.emit(f"*{target.operand} = *{cast(value, target.type).operand};")
    elif not isinstance(target.type, Array):
        writer.emit(f"{target.code} = {cast(value, target.type).code};")
    elif isinstance(value.type, Tuple):
        view = writer.hold(target)
        for position, item in enumerate(writer.unpack(writer.snapshot(value))):
            store(writer, subscript(writer, view, number(position)), item)
    else:
        elementwise(writer, target, [value], lambda item: item, may_overlap)


def elementwise(
    writer: Writer,
    target: Value,
    inputs: Sequence[Value],
    compute: Callable[..., Value],
    may_overlap: bool = False,
) -> None:
    """Fill an array from numbers and broadcast arrays, in a loop that one work-item runs.

    If it may overlap the last input, the loop's direction is the one that suits a shift.
    """
    require_writable(target)
    target = writer.hold(target)
    operands, source = [], None
    for value in map(writer.hold, inputs):
        if isinstance(value.type, Array):
            if value.type.ndim > target.array.ndim:
                raise Unsupported(f"cannot broadcast {value.type} into {target.type}")
            source, value = value, element(value.type, f"{value.operand}.broadcast(index)")
        operands.append(value)
    writer.emit(f"{target.operand}.each([&](auto index) {{")
    with writer.into(writer.slot(indent=1)):
        if may_overlap and source:
            writer.emit(f"index = {target.operand}.ahead_of({source.operand}.data, index);")
        store(writer, element(target.array, f"{target.operand}[index]"), compute(*operands))
    writer.emit("});")


def require_writable(owner: Value) -> None:
    if isinstance(owner.type, Tuple):
        raise Unsupported("a tuple cannot be changed", remedy="Use hip.local.array.")
    if isinstance(owner.type, Array) and owner.type.readonly:
        remedy = "Pass it to the kernel as an argument."
        raise Unsupported(
            "an array from outside the kernel is a constant, and cannot be changed", remedy=remedy
        )


def shape(owner: Value) -> list[Value]:
    code = f"{owner.operand}.length"
    return [Value(f"{code}({axis})", types.int64, stable=owner.stable) for axis in range(owner.array.ndim)]


def unravel(writer: Writer, position: Value, lengths: Sequence[Value]) -> Value:
    """The index of the element at a position in C order."""
    rest = writer.hold(cast(position, types.uint64))
    index: list[Value] = []
    for length in lengths[:0:-1]:
        index.insert(0, writer.hold(operators.binary("%", rest, cast(length, types.uint64))))
        rest = writer.hold(operators.binary("//", rest, cast(length, types.uint64)))
    return pack([rest, *index])


def attribute(writer: Writer, owner: Value, name: str) -> Value:
    if isinstance(owner.type, Array):
        return _array_attribute(writer, writer.hold(owner), name)
    if isinstance(owner.type, Scalar | Narrow):
        return _number_attribute(owner, name)
    if isinstance(owner.type, Vector) and name in (owner.type.dtype.names or ()):
        return Value(f"{owner.operand}.at[{'xyzw'.index(name)}]", owner.type.element, stable=owner.stable)
    if isinstance(owner.type, Tuple) and name in owner.type.names:
        return _tuple_item(writer, owner, number(owner.type.names.index(name)))
    return field(owner, name)


def _real_type(kind: Scalar) -> Scalar:
    return types.scalar(f"f{kind.dtype.itemsize // 2}")


def _number_attribute(owner: Value, name: str) -> Value:
    if name in ("real", "imag") and owner.scalar.kind == "c":
        return Value(f"{owner.operand}.{name}", _real_type(owner.scalar), stable=owner.stable)
    if name in ("real", "imag"):
        return owner if name == "real" else number(0, owner.scalar)
    if name == "value":  # of an enum's member
        return all_present(owner)
    if name in _NUMBER_METHODS:
        return static(Method(_NUMBER_METHODS[name], owner))
    return field(owner, name)


def _array_attribute(writer: Writer, owner: Value, name: str) -> Value:
    array, size = owner.array, Value(f"{owner.operand}.size()", types.int64, stable=True)
    itemsize = types.as_dtype(array.dtype).itemsize
    if name in _ARRAY_METHODS:
        return static(Method(_ARRAY_METHODS[name], owner))
    if name == "flat":
        return owner if array.ndim == 1 else _reshape(writer, owner, number(-1))
    if name == "ctypes":
        return pack([Value(f"u64({owner.operand}.data)", types.uint64, stable=True)], ("data",))
    if name == "real" and isinstance(array.dtype, Scalar) and array.dtype.kind != "c":
        return owner
    if name in ("real", "imag") and isinstance(array.dtype, Scalar) and array.dtype.kind == "c":
        return _reinterpret(owner, _real_type(array.dtype), itemsize // 2 * (name == "imag"))
    strides = [
        Value(f"{owner.operand}.stride({axis})", types.int64, stable=True) for axis in range(array.ndim)
    ]
    attributes = {
        "shape": pack(shape(owner)),
        "strides": pack(strides),
        "size": size,
        "ndim": number(array.ndim),
        "dtype": static(array.dtype),
        "itemsize": number(itemsize),
        "nbytes": operators.binary("*", size, number(itemsize)),
        "T": _transpose(writer, owner),
    }
    return attributes.get(name) or field(owner, name)


def _transpose(writer: Writer, owner: Value) -> Value:
    layout = (
        owner.array.layout if owner.array.ndim == 1 else {"C": "F", "F": "C", "A": "A"}[owner.array.layout]
    )
    return Value(
        f"{owner.operand}.transposed<'{layout}'>()", replace(owner.array, layout=layout), stable=True
    )


def _reshape(writer: Writer, owner: Value, *lengths: Value) -> Value:
    if owner.array.layout != "C":
        raise Unsupported(f"only a C-contiguous array can be reshaped, and this is {owner.type}")
    given = [
        cast(item.integer("a length"), types.int64) for length in lengths for item in writer.unpack(length)
    ]
    if not given or sum(item.constant is not None and item.constant < 0 for item in given) > 1:
        raise Unsupported("a new shape needs at least one length, and can leave only one of them open")
    return call(f"{owner.operand}.reshaped", given, replace(owner.array, ndim=len(given)))


def _copy(writer: Writer, owner: Value) -> Value:
    """Into the work-item's own memory, whose size has to be known."""
    frozen = next((array for array, value, _ in writer.unit.tables.values() if value == owner), None)
    if frozen is None:
        raise Unsupported(
            "only a NumPy array from outside the kernel can be copied, and by its own name",
            remedy="Make an array with hip.local.array, and assign to it: copy[:] = original.",
        )
    kind = replace(owner.array, readonly=False)
    name = writer.declare("storage", f"{types.storage(kind.dtype)} {{}}[{frozen.size}];")
    copy = Value(f"py::array({name}, {', '.join(map(str, frozen.shape))})", kind, stable=True)
    store(writer, copy, owner)
    return copy


def _view_array(writer: Writer, owner: Value, dtype: Value) -> Value:
    kind = types.as_type(dtype.static)
    resized = types.as_dtype(kind).itemsize != types.as_dtype(owner.array.dtype).itemsize
    if resized and owner.array.layout != "C":
        raise Unsupported("only a C-contiguous array can be viewed as a type of another size")
    return Value(f"{owner.operand}.reinterpreted<{types.storage(kind)}>()", replace(owner.array, dtype=kind))


def _view_number(writer: Writer, owner: Value, dtype: Value) -> Value:
    kind = types.as_type(dtype.static)
    if types.as_dtype(kind).itemsize != types.as_dtype(owner.type).itemsize:
        raise Unsupported(f"cannot view {owner.type} as {kind}, which has another size")
    return call(f"__rocprof::bit_cast<{kind.cpp}>", [owner], kind)


def _bit_count(writer: Writer, owner: Value) -> Value:
    """As in Numba, of the bits as they are stored, where Python counts those of the magnitude."""
    kind = owner.integer("the owner of bit_count").scalar
    return Value(f"{kind.cpp}(__builtin_popcountg(u{kind.bitwidth}({owner.code})))", kind)


def conjugate(writer: Writer, owner: Value) -> Value:
    return call("cmath::conjugate", [owner], owner.type) if owner.scalar.kind == "c" else owner


def vector(writer: Writer, kind: Vector, *arguments: Value) -> Value:
    """A vector from numbers and from shorter vectors."""
    items: list[Value] = []
    for value in map(writer.hold, arguments):
        names = value.type.dtype.names if isinstance(value.type, Vector) else None
        items += [attribute(writer, value, name) for name in names] if names else [value]
    if len(items) != kind.count:
        raise Unsupported(f"{kind} is made of {kind.count} numbers, not {len(items)}")
    codes = ", ".join(cast(item, kind.element).code for item in items)
    return Value(f"{kind.cpp}{{{{{codes}}}}}", kind, compound=True)


def _fill(writer: Writer, owner: Value, value: Value) -> Value:
    store(writer, owner, value)
    return NONE


_NUMBER_METHODS: dict[str, Callable[..., Value]] = {
    "bit_count": _bit_count,
    "conjugate": conjugate,
    "view": _view_number,
}
_ARRAY_METHODS: dict[str, Any] = {
    "reshape": _reshape,
    "ravel": lambda writer, owner: _reshape(writer, owner, number(-1)),
    "transpose": _transpose,
    "view": _view_array,
    "copy": _copy,
    "fill": _fill,
    "item": lambda writer, owner: element(owner.array, f"(*{owner.operand}.data)"),
    **{name: reductions.BY_NAME[name] for name in reductions.METHODS},
}
