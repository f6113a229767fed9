"""Passing values between a kernel's C++ and an extension's LLVM IR.

Either side calls the other with one argument: an array of addresses, for the parts of the result and then for
those of the arguments. A tuple's parts are its items'. Once the call is inlined, the array is gone.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core import types as theirs

from rocprof_py.compiler.python import types
from rocprof_py.compiler.python.values import Value, pack, static
from rocprof_py.compiler.python.writer import Writer
from rocprof_py.frameworks.numba import contexts
from rocprof_py.hip.errors import BadType

ADDRESS = ir.IntType(8).as_pointer()
FUNCTION = ir.FunctionType(ir.VoidType(), [ADDRESS.as_pointer()])
_WORD = ir.IntType(64)


def parts(writer: Writer, value: Value) -> Iterator[Value]:
    if isinstance(value.type, types.Tuple):
        for item in writer.unpack(value):
            yield from parts(writer, item)
    elif not isinstance(value.type, types.Static):
        yield value


def assembled(kind: types.Type, part: Any) -> Value:
    """A value of a type, from a function that gives each next part for its type."""
    if isinstance(kind, types.Tuple):
        return pack([assembled(item, part) for item in kind.types], kind.names)
    return static(kind.value) if isinstance(kind, types.Static) else part(kind)


class Slots:
    """The IR's side of such an array, which is gone through once. The types are Numba's."""

    def __init__(self, context: Any, builder: Any, array: Any) -> None:
        self._context, self._builder, self._array = context, builder, array
        self._count = 0

    def next(self, pointee: Any) -> Any:
        slot = self._builder.gep(self._array, [_WORD(self._count)])
        self._count += 1
        return self._builder.bitcast(self._builder.load(slot), pointee.as_pointer())

    def places(self, kind: Any) -> Any:
        """The addresses of a value's parts, nested as its tuples are."""
        if isinstance(kind, theirs.BaseTuple):
            return [self.places(item) for item in kind]
        return None if kind == theirs.none else self.next(self._stored_as(kind))

    def _stored_as(self, kind: Any) -> Any:
        if isinstance(kind, theirs.Array):
            axes = ir.ArrayType(_WORD, kind.ndim)
            return ir.LiteralStructType([self._context.get_data_type(kind.dtype).as_pointer(), axes, axes])
        return self._context.get_value_type(kind) if _is_record(kind) else self._context.get_data_type(kind)

    def load(self, kind: Any, place: Any) -> Any:
        context, builder = self._context, self._builder
        if isinstance(kind, theirs.BaseTuple):
            return context.make_tuple(builder, kind, list(map(self.load, kind, place)))
        if place is None:
            return context.get_dummy_value()
        if not isinstance(kind, theirs.Array):
            return builder.load(place) if _is_record(kind) else context.unpack_value(builder, kind, place)
        data, shape, strides = cgutils.unpack_tuple(builder, builder.load(place))
        array = context.make_array(kind)(context, builder)
        itemsize = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
        )
        return array._getvalue()

    def store(self, kind: Any, place: Any, value: Any) -> None:
        context, builder = self._context, self._builder
        if isinstance(kind, theirs.BaseTuple):
            for position, item in enumerate(kind):
                self.store(item, place[position], builder.extract_value(value, position))
        elif isinstance(kind, theirs.Array):
            array = context.make_array(kind)(context, builder, value)
            builder.store(
                cgutils.make_anonymous_struct(builder, [array.data, array.shape, array.strides]), place
            )
        elif _is_record(kind):
            builder.store(value, place)
        elif place is not None:
            context.pack_value(builder, kind, value, place)


class NewSlots(Slots):
    """For a call from the IR, which has to find the memory for the parts."""

    def __init__(self, context: Any, builder: Any) -> None:
        super().__init__(context, builder, None)
        self._addresses: list[Any] = []

    def next(self, pointee: Any) -> Any:
        self._addresses.append(cgutils.alloca_once(self._builder, pointee))
        return self._addresses[-1]

    def call(self, function: Any) -> None:
        builder, addresses = self._builder, self._addresses
        array = cgutils.alloca_once(builder, ADDRESS, size=len(addresses) + 1)
        for position, address in enumerate(addresses):
            builder.store(builder.bitcast(address, ADDRESS), builder.gep(array, [_WORD(position)]))
        builder.call(function, [array])


def array_of(addresses: Sequence[str]) -> str:
    """The C++ of such an array."""
    return f"py::Slots<{len(addresses)}>{{{{{', '.join(f'(void*){each}' for each in addresses)}}}}}.at"


def packed(kind: types.Foreign, members: Any) -> bytes:
    """The bytes of a value, from the numbers of its members."""
    context = contexts.target()
    fields, numbers = list(_fields(context.get_data_type(kind.origin))), list(_numbers(members))
    if len(fields) != len(numbers) or not all(isinstance(number, Real | np.bool_) for number in numbers):
        raise BadType(f"prepare_args has to give {len(fields)} numbers for {kind}, not {members!r}")
    data = bytearray(kind.size)
    for (offset, field), number in zip(fields, numbers, strict=True):
        letter = "i" if isinstance(field, ir.IntType | ir.PointerType) else "f"
        encoded = np.array(number).astype(f"{letter}{context.get_abi_sizeof(field)}").tobytes()
        data[offset : offset + len(encoded)] = encoded
    return bytes(data)


def _fields(stored: Any, offset: int = 0) -> Iterator[tuple[int, Any]]:
    if not isinstance(stored, ir.Aggregate):
        yield offset, stored
        return
    context = contexts.target()
    for element in stored.elements:
        offset += -offset % context.get_abi_alignment(element)
        yield from _fields(element, offset)
        offset += context.get_abi_sizeof(element)


def _numbers(members: Any) -> Iterator[Any]:
    if isinstance(members, tuple):
        for member in members:
            yield from _numbers(member)
    else:
        yield from (members.real, members.imag) if isinstance(members, complex | np.complex64) else (members,)


def _is_record(kind: Any) -> bool:
    return isinstance(kind, theirs.Record)
