"""A call from C: it is unpacked by its prototype, handled and traced."""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Callable
from typing import Any

from rocprof_py.runtime.abi import layouts, state, table
from rocprof_py.runtime.abi.layouts import MEMORY
from rocprof_py.runtime.host import calls
from rocprof_py.runtime.status import HipError

_WORD = (1 << 64) - 1
_REMEMBERED_TEXTS = 64
_unpack_shape = struct.Struct("3I").unpack_from


def _shape(address: int) -> tuple[int, ...]:
    return _unpack_shape(MEMORY, address) if address else (0, 0, 0)


_READERS: dict[str, Callable[[int], Any]] = {"dim3": _shape, "const char*": layouts.string}
"""For the inputs of which a trace shows what they point to."""


def _word_format(item: table.Parameter) -> str:
    """For `struct`. What a word holds beyond a narrower argument is left over from its register."""
    scalar = layouts.ctype(item.type)
    if item.output or layouts.is_struct(item.type) or scalar is ctypes.c_uint64:
        return "Q"
    return f"{scalar._type_}{8 - ctypes.sizeof(scalar)}x"


def _finder(call: str, type_name: str, per_thread: bool) -> Callable[[int], Any] | None:
    """From a handle or the address of a struct to the object that a handler takes."""
    pointee = type_name.removeprefix("const ").removesuffix("*")
    if type_name == "hipStream_t" and per_thread:
        return lambda word: state.lookup(call, type_name, max(word, state.PER_THREAD_STREAM))
    if type_name in state.HANDLE_TYPES:
        return functools.partial(state.lookup, call, type_name)
    if layouts.is_struct(pointee) and type_name not in _READERS:
        return lambda address: layouts.ctype(pointee).from_address(_not_null(address))
    return None


def _encoder(pointee: str) -> Callable[[int, Any], Any]:
    """Stores an output at an address, and returns it as a trace shows it."""
    kind, is_struct = layouts.ctype(pointee), layouts.is_struct(pointee)

    def store(address: int, value: Any) -> Any:
        if pointee == "dim3":
            (ctypes.c_uint * 3).from_address(address)[:] = value
            return value
        if is_struct:
            return layouts.store(pointee, address, value)
        value = state.publish(value) if pointee in state.HANDLE_TYPES else value
        kind.from_address(address).value = value
        return value

    return store


def _printer(item: table.Parameter) -> Callable[[Any], str]:
    """From an argument's value to its text in a trace. An output that was not stored is 0."""
    type_name = item.type[:-1] if item.output else item.type
    if type_name == "dim3":
        return lambda shape: "{{z={2}, y={1}, x={0}}}".format(*shape or (0, 0, 0))
    if type_name == "const char*":
        return layouts.string if item.output else str
    if type_name == "float":
        return "{:g}".format
    if layouts.is_struct(type_name):
        return lambda value: "{}"
    scalar = layouts.ctype(type_name)
    if scalar is ctypes.c_uint64 and type_name != "size_t":
        return lambda word: f"{word:#x}" if word else "0"
    return lambda word: str(scalar(word).value)


def _not_null(address: int) -> int:
    if not address:
        raise HipError("hipErrorInvalidValue", "a pointer argument is null")
    return address


class Binding:
    """One exported function, ready to be called."""

    def __init__(self, export: table.Export, per_thread: bool) -> None:
        """`per_thread` makes the null stream the thread's own."""
        self._handler, self._returns_status = export.handler, export.returns_status
        self._unpack = struct.Struct("=" + "".join(map(_word_format, export.parameters))).unpack_from
        inputs = {index: item.type for index, item in enumerate(export.parameters) if not item.output}
        outputs = {index: item for index, item in enumerate(export.parameters) if item.output}
        self._inputs = list(inputs)
        self._readers = [(index, _READERS[name]) for index, name in inputs.items() if name in _READERS]
        finders = ((index, _finder(export.name, name, per_thread)) for index, name in inputs.items())
        self._finders = [(index, find) for index, find in finders if find]
        self._outputs = [(index, _encoder(item.type[:-1]), item.optional) for index, item in outputs.items()]
        pointees = {index: item.type[:-1] for index, item in outputs.items()}
        self._scalar_outputs = [
            (index, layouts.ctype(name)) for index, name in pointees.items() if not layouts.is_struct(name)
        ]
        self._printers = [(item.name, _printer(item)) for item in export.parameters]
        self.text = functools.lru_cache(maxsize=_REMEMBERED_TEXTS)(self._text)
        """The arguments as a trace shows them, from their values."""
        traced = export.library == "hip" and not export.name.startswith(("__hipRegister", "__hipUnregister"))
        self._trace_name = export.name.removesuffix("R0600").removesuffix("R0000") if traced else ""

    def call(self, address: int) -> int:
        """Takes the address of the arguments' words, and returns the result's word."""
        values = [*self._unpack(MEMORY, address)]
        for index, read in self._readers:
            values[index] = read(values[index])
        shown = values.copy()
        with calls.current().begin(self._trace_name, "") as caller:
            try:
                if self._outputs:
                    result = self._call_with_outputs(values, shown)
                else:
                    for index, find in self._finders:
                        values[index] = find(values[index])
                    result = self._handler(*values)
            finally:
                if self._trace_name and (caller.recorder or caller.process.logs_calls):
                    caller.describe(self.text(*shown))
        if self._returns_status:
            return 0
        return state.constant(result) if isinstance(result, str) else (result or 0) & _WORD

    def _call_with_outputs(self, values: list[Any], shown: list[Any]) -> Any:
        try:
            for index, _, _ in self._outputs:
                shown[index] = 0
            for index, _, optional in self._outputs:
                _not_null(values[index] or optional)
            for index, find in self._finders:
                values[index] = find(values[index])
            result = self._handler(*[values[index] for index in self._inputs])
            results = [result] if len(self._outputs) == 1 else result
            for (index, store, _), value in zip(self._outputs, results, strict=True):
                shown[index] = store(values[index], value) if values[index] else 0
        except HipError:
            for index, scalar in self._scalar_outputs:  # unchecked calls count on a zero
                if values[index]:
                    scalar.from_address(values[index]).value = 0
            raise
        return result

    def _text(self, *values: Any) -> str:
        pairs = zip(self._printers, values, strict=True)
        return ", ".join([f"{name}={text(value)}" for (name, text), value in pairs])
