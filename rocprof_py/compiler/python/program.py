"""Translating a kernel, with the device functions that it calls, into one C++ file."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from rocprof_py.compiler.device_code import quote
from rocprof_py.compiler.python import types
from rocprof_py.compiler.python.callables import python_function
from rocprof_py.compiler.python.source import find_source
from rocprof_py.compiler.python.statements import StatementTranslator
from rocprof_py.compiler.python.types import Signature, Static, Tuple, Type, Unsupported, is_storable
from rocprof_py.compiler.python.values import NONE, Value, call, cast, number, pack, static
from rocprof_py.compiler.python.writer import Notice, Raised, Unit, identifiers, with_line_directives
from rocprof_py.errors import CompileError

# Numba does not assume that arrays of different types are apart, so neither may we.
COMPILER_OPTIONS = ("-fno-strict-aliasing", "-w")
HEADER = "rocprof/python.h"


@dataclass(frozen=True)
class Translation:
    """A kernel in HIP C++. Its parameters are the Python ones, with tuples flattened and None left out."""

    source: str
    name: str
    cooperative: bool
    """Whether it synchronises the whole grid."""
    warnings: tuple[Notice, ...]
    exceptions: tuple[Raised, ...]
    """Under `debug`, the first word of the variable `py_raised` counts into these from 1."""
    borrowed: tuple[object, ...]
    """The device arrays that have to live as long as the kernel."""
    links: bool
    """Whether it has C++ of the program's own."""
    generated: tuple[str, ...]
    """The modules of LLVM assembly to link with it."""
    variables: tuple[tuple[str, Type], ...]
    """The kernel's own variables. One that takes several types is there for each."""
    constant_bytes: int
    """Of the NumPy arrays that are frozen in it."""


Literals = tuple[int | None, ...]
"""For each of a function's C++ parameters, the integer that it is specialised for, if any."""


@dataclass
class Program(Unit):
    functions: dict[tuple[FunctionType, tuple[Type, ...], Literals], Function] = field(default_factory=dict)
    failures: dict[object, CompileError] = field(default_factory=dict)


class Function(StatementTranslator):
    """One Python function, specialised for the types of its arguments."""

    def __init__(self, program: Program, function: FunctionType, result: Type | None, name: str) -> None:
        super().__init__(program, find_source(function))
        self.program = program
        self.name = program.names.fresh(name)
        self.result = result
        """Known from a signature, or else once the body has been translated."""
        self.parameters: list[Value] = []
        self.recursive = False
        self.finished = False
        self._literals: Literals = ()

    def translate(self, arguments: dict[str, Type], literals: Literals = ()) -> None:
        self._literals = literals
        for name, kind in arguments.items():
            if isinstance(kind, Tuple) or not is_storable(kind) or literals:
                self.bind(name, self._parameter(name, kind))
            else:
                self.variables[name] = home = self.home(name, kind)
                if signpost := self.signpost(name, home):
                    self.emit(signpost)
                self.parameters.append(home)
                del self.declarations[home.code]
        self.block(self.source.body)
        if self.source.nonlocals and self.reachable:
            self._return(self.source.body[-1], NONE)
        if self.unassigned:
            raise self.unassigned[0]
        self._write_returns()
        self.finished = True

    def _parameter(self, name: str, kind: Type) -> Value:
        if isinstance(kind, Static):
            return static(kind.value)
        if isinstance(kind, Tuple):
            items = [self._parameter(f"{name}{position}", item) for position, item in enumerate(kind.types)]
            return pack(items, kind.names)
        self.parameters.append(Value(self.unit.names.fresh(name), kind, stable=True))
        literal = self._literals[len(self.parameters) - 1] if self._literals else None
        return self.parameters[-1] if literal is None else number(literal, self.parameters[-1].scalar)

    def _inferred_result(self) -> Type | None:
        kinds = [value.type for value, _, _ in self.returns]
        return types.unify(kinds) if kinds else types.void

    def _write_returns(self) -> None:
        gives = self.result or self._inferred_result()
        if self.reachable and gives != types.void:
            self.returns.append((NONE, self.slot(), self.source.body[-1]))
        self.result = self.result or self._inferred_result()
        for value, slot, node in self.returns:
            with self.at(node):
                if self.result is None:
                    kinds = " and ".join(dict.fromkeys(repr(value.type) for value, _, _ in self.returns))
                    raise Unsupported(f"the function returns {kinds}, which no one type holds")
                if value.type == types.void:
                    slot.add("return;" if self.result == types.void else "return {};")
                elif self.result == types.void:
                    raise Unsupported("this function cannot return a value", remedy="Store it in an array.")
                elif is_storable(self.result):
                    with self.into(slot):
                        value = self.converted(value, self.result)
                    slot.add(f"return {cast(value, self.result).code};")
                else:
                    raise Unsupported(f"a function cannot return {self.result}")

    def call_function(
        self,
        function: Any,
        arguments: Sequence[Value],
        keywords: dict[str, Value],
        outer: Sequence[tuple[str, Value]] = (),
    ) -> Value:
        original = python_function(function) or function
        self.unit.linked.update(dict.fromkeys(getattr(function, "linked", ())))
        values = self._bind(original, arguments, keywords)
        signature = choose_signature(
            _declared_signatures(function), [value.type for value in values.values()]
        )
        if signature is not None:
            pairs = zip(values.items(), signature.args, strict=True)
            values = {name: cast(value, kind) for (name, value), kind in pairs}
        values.update(outer)
        flat = [part for value in values.values() for part in self._flatten(value)]
        kinds = {name: value.type for name, value in values.items()}
        result = signature.return_type if signature else None
        literals = tuple(part.constant if isinstance(part.constant, int) else None for part in flat)
        try:
            callee = self._specialise(original, kinds, result, ())
        except CompileError:
            # It may need the value of a literal, as for the size of an array.
            if all(literal is None for literal in literals):
                raise
            callee = self._specialise(original, kinds, result, literals)
        assert callee.result is not None
        return call(callee.name, flat, callee.result)

    def _bind(
        self, function: FunctionType, arguments: Sequence[Value], keywords: dict[str, Value]
    ) -> dict[str, Value]:
        try:
            bound = inspect.signature(function, follow_wrapped=False).bind(*arguments, **keywords)
        except TypeError as error:
            raise Unsupported(f"wrong arguments for {function.__name__}: {error}") from None
        bound.apply_defaults()
        return {name: self._argument(given) for name, given in bound.arguments.items()}

    def _argument(self, given: Any) -> Value:
        if isinstance(given, tuple):
            return pack([self._argument(item) for item in given], getattr(given, "_fields", ()))
        return self.closed(given) if isinstance(given, Value) else self.lift(given)

    def _flatten(self, value: Value) -> Iterator[Value]:
        if isinstance(value.type, Tuple):
            for item in self.unpack(value):
                yield from self._flatten(item)
        elif not isinstance(value.type, Static):
            yield value

    def _specialise(
        self, function: FunctionType, arguments: dict[str, Type], result: Type | None, literals: Literals
    ) -> Function:
        key = function, tuple(arguments.values()), literals
        if key in self.program.failures:
            raise self.program.failures[key]
        if callee := self.program.functions.get(key):
            if not callee.finished:
                callee.recursive = True
                callee.result = callee.result or callee._result_so_far()
            return callee
        if sum(not other.finished for other in self.program.functions.values()) > 40:
            raise Unsupported(f"{function.__name__} calls itself with ever new argument types")
        callee = self.program.functions[key] = Function(self.program, function, result, function.__name__)
        try:
            callee.translate(arguments, literals)
        except CompileError as error:
            # What it called meanwhile may call it back.
            for later in list(self.program.functions)[list(self.program.functions).index(key) :]:
                del self.program.functions[later]
            kinds = ", ".join(map(repr, key[1]))
            message = f"{error.message}\nin {function.__name__}({kinds}), called at {self.path}:{self.line}"
            failure = types.placed(error)(message, path=error.path, line=error.line, remedy=error.remedy)
            raise self.program.failures.setdefault(key, failure) from None
        return callee

    def _result_so_far(self) -> Type:
        """The result of a recursive function, from the returns before the recursive call."""
        kind = self._inferred_result()
        arguments = [parameter.type for parameter in self.parameters]
        if kind is None or (
            self.source.returns_value and (kind == types.void or types.unify([kind, *arguments]) != kind)
        ):
            remedy = "Give it a signature, such as @hip.jit('float64(int64)', device=True)."
            raise Unsupported("cannot infer the result type of this recursive function", remedy=remedy)
        return kind

    def head(self, qualifiers: str) -> str:
        result = "void" if self.result is None or self.result == types.void else self.result.cpp
        parameters = ", ".join(f"{value.type.cpp} {value.code}" for value in self.parameters)
        return f"{qualifiers} {result} {self.name}({parameters})"

    @property
    def device_head(self) -> str:
        return self.head("static __device__" if self.recursive else "static __device__ __forceinline__")

    def definition(self, head: str) -> str:
        first, body = self.source.node.lineno, list(self.lines)
        used = identifiers(" ".join(text for _, text in body))
        declarations = [(first, f"  {text}") for name, text in self.declarations.items() if name in used]
        lines = [(first, f"{head} {{"), *declarations, *body, (self.source.node.end_lineno or first, "}")]
        return with_line_directives(self.path, lines)


def _declared_signatures(function: Any) -> list[Signature]:
    if hasattr(function, "declared_signatures"):
        return list(function.declared_signatures)
    # Numba's own dispatcher stops compiling new versions when it was given signatures.
    fixed = not getattr(function, "_can_compile", True)
    return [types.as_signature(each) for each in function.nopython_signatures] if fixed else []


def choose_signature(signatures: Sequence[Signature], kinds: Sequence[Type]) -> Signature | None:
    """The signature that arguments of these types fit best. None if there are no signatures."""
    rated = [
        (sorted(map(_distance, kinds, signature.args), reverse=True), position)
        for position, signature in enumerate(signatures)
        if len(signature.args) == len(kinds)
    ]
    rated = [rating for rating in rated if _IMPOSSIBLE not in rating[0]]
    if signatures and not rated:
        remedy = "No matching definition exists: add a signature, or convert the arguments."
        accepted = " or ".join(repr(Tuple(signature.args)) for signature in signatures)
        raise Unsupported(
            f"the arguments are {Tuple(tuple(kinds))}, but the signature takes {accepted}", remedy=remedy
        )
    return signatures[min(rated)[1]] if rated else None


_EXACT, _SAFE, _LOSSY, _IMPOSSIBLE = range(4)


def _distance(given: Type, wanted: Type) -> int:
    if given == wanted:
        return _EXACT
    try:
        cast(Value("", given, stable=True), wanted)
    except Unsupported:
        return _IMPOSSIBLE
    return _SAFE if types.unify([given, wanted]) == wanted else _LOSSY


def result_type(function: FunctionType, arguments: Sequence[Type]) -> Type:
    """What a device function returns for arguments of these types."""
    callee = Function(Program(), function, None, "function")
    callee.translate(_named(function, arguments))
    assert callee.result is not None
    return types.plain(callee.result)


def _named(function: FunctionType, arguments: Sequence[Type]) -> dict[str, Type]:
    try:
        bound = inspect.signature(function, follow_wrapped=False).bind(*arguments)
    except TypeError as error:
        code = function.__code__
        message = f"wrong arguments for {function.__name__}: {error}"
        raise CompileError(message, path=code.co_filename, line=code.co_firstlineno) from None
    named = {name: Tuple(kind) if isinstance(kind, tuple) else kind for name, kind in bound.arguments.items()}
    if rest := inspect.getfullargspec(function).varargs:
        named.setdefault(rest, Tuple(()))
    return named


def translate(
    function: FunctionType,
    arguments: Sequence[Type],
    attributes: str = "",
    linked: Sequence[str] = (),
    debug: bool = False,
    fast_math: bool = False,
) -> Translation:
    """Translate a kernel for arguments of these types.

    `attributes` go before its name in the C++, and `linked` before everything. With `debug`, it leaves its
    exceptions for the host to raise.
    """
    program = Program(linked=dict.fromkeys(linked), exceptions=[] if debug else None, fast_math=fast_math)
    kernel = Function(program, function, types.void, function.__name__)
    kernel.translate(_named(function, arguments))
    head = kernel.head(f"__global__ {attributes}".rstrip())
    # The assembler's name is the Python one even if C++ reserves it.
    definitions = [f"{head} asm({quote(function.__name__)});", kernel.definition(head)]
    called = _reachable(definitions[1], list(program.functions.values()))
    used = identifiers(" ".join([definitions[1], *(callee.definition("") for callee in called)]))
    generated = {name: text for name, text in program.generated.items() if name in used}
    sections = [
        *program.linked,
        f"#include <{HEADER}>",
        *(["__device__ int py_raised[7];"] if program.exceptions else []),
        *(f'extern "C" __device__ void {name}(void**);' for name in generated),
        "namespace python {",
        *(definition for _, _, definition in program.tables.values()),
        *(f"{callee.device_head};" for callee in called),
        definitions[0],
        *(callee.definition(callee.device_head) for callee in called),
        definitions[1],
        "}",
    ]
    warnings = tuple(program.warp_assumptions) if program.uses_lanes else ()
    exceptions, borrowed = tuple(program.exceptions or ()), tuple(program.borrowed)
    text = "\n\n".join(sections) + "\n"
    return Translation(
        text,
        function.__name__,
        program.cooperative,
        warnings,
        exceptions,
        borrowed,
        bool(program.linked),
        tuple(generated.values()),
        tuple(key for key, home in kernel.homes.items() if home.code in used),
        sum(array.nbytes for array, _, _ in program.tables.values()),
    )


def _reachable(text: str, functions: list[Function]) -> list[Function]:
    """The functions that the text calls, directly or not. The others were tried while types settled."""
    found: list[Function] = []
    pending = [text]
    while pending:
        used = identifiers(pending.pop())
        for function in functions:
            if function.name in used and function not in found:
                found.append(function)
                pending.append(function.definition(""))
    return found
