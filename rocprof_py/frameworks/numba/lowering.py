"""Numba's low-level extension API in kernels: `intrinsic`, `lower`, and types with a data model.

Numba types each use, and the extension writes its LLVM IR into a function that is linked with the kernel and
inlined. Only an installed Numba can import this.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba.core import errors, extending, target_extension
from numba.core import types as theirs

from rocprof_py.compiler.python import arrays, extensions, types
from rocprof_py.compiler.python.expressions import ExpressionTranslator
from rocprof_py.compiler.python.types import Unsupported
from rocprof_py.compiler.python.values import Value, cast, pack, static
from rocprof_py.compiler.python.writer import Lines
from rocprof_py.frameworks.numba import contexts, conversion, marshalling
from rocprof_py.frameworks.numba.extending import TARGETS
from rocprof_py.frameworks.numba.marshalling import NewSlots, Slots
from rocprof_py.native import cache

Generate = Callable[[Any, Any, list[Any]], Any]
"""Writes the IR for a result, given a context, a builder and the arguments."""
_NUMBAS_OWN = {*sys.stdlib_module_names, "numpy"}
"""Numba's versions of these packages' functions are for the CPU."""
_PLACEHOLDER = "extension_to_be_named"
_NVIDIAS = re.compile(r'llvm\.nvvm\.[\w.]+|__nv_\w+|(?<= asm )[a-z ]*"[^"]*"')
_ALLOCATION = re.compile(r'^  %"(.*)" = (alloca .*)$', re.MULTILINE)


@contextlib.contextmanager
def _running(name: str) -> Iterator[Any]:
    try:
        with target_extension.target_override("cuda"):
            yield contexts.refreshed()
    except (errors.NumbaError, NotImplementedError) as error:
        raise Unsupported(f"the extension {name} fails here: {error}") from None


def _kinds(context: Any, values: Sequence[Value], literal: bool) -> list[Any]:
    def kind(value: Value) -> Any:
        found = conversion.type_of_value(value, literal)
        if isinstance(value.type, types.Static) and type(found) is theirs.Opaque:
            with contextlib.suppress(ValueError):
                return context.typing_context.resolve_value_type(value.static)
        return found

    return list(map(kind, values))


class _Use:
    """One use of an extension in a kernel."""

    def __init__(self, translator: ExpressionTranslator, name: str) -> None:
        self._translator, self._name = translator, name
        self._callbacks: list[str] = []

    def write(
        self, result: Any, kinds: Sequence[Any], arguments: Sequence[Value], generate: Generate
    ) -> Value:
        writer, context = self._translator, contexts.target()
        function = ir.Function(ir.Module(), marshalling.FUNCTION, _PLACEHOLDER)
        function.attributes.add("alwaysinline")
        builder = ir.IRBuilder(function.append_basic_block())
        slots = Slots(context, builder, function.args[0])
        place, given, passed = slots.places(result), [], list[Value]()
        for kind, value in zip(kinds, arguments, strict=True):
            if isinstance(kind, theirs.Literal) or isinstance(value.type, types.Static):
                writer.discard(value)
                given.append(_constant(context, builder, kind, value))
            else:
                passed += marshalling.parts(writer, cast(value, types.as_type(kind)))
                given.append(slots.load(kind, slots.places(kind)))
        outer, context.python_call = context.python_call, functools.partial(self._call_back, slots)
        try:
            made = generate(context, builder, given)
        finally:
            context.python_call = outer
        if made is None and result != theirs.none:
            raise Unsupported(f"the extension {self._name} has to give {result}, but its code gives nothing")
        slots.store(result, place, made)
        builder.ret_void()

        outcome = marshalling.assembled(types.as_type(result), functools.partial(writer.variable, "result"))
        addresses = [f"&{part.code}" for part in marshalling.parts(writer, outcome)]
        for part in passed:
            copy = writer.variable("argument", part.type)
            writer.emit(f"{copy.code} = {part.code};")
            addresses.append(f"&{copy.code}")
        writer.emit(
            f"::{self._linked(str(function.module))}({marshalling.array_of(addresses + self._callbacks)});"
        )
        return outcome

    def _linked(self, text: str) -> str:
        if found := _NVIDIAS.search(text):
            remedy = "Write it in Python, or with LLVM's portable instructions."
            raise Unsupported(f"the extension {self._name} uses {found[0]}, which is NVIDIA's", remedy=remedy)
        # On this GPU the stack is an address space of its own.
        text = _ALLOCATION.sub(
            r'  %"\1.stack" = \2, addrspace(5)\n  %"\1" = addrspacecast ptr addrspace(5) %"\1.stack" to ptr',
            text,
        )
        name = f"py_extension_{cache.digest([text])[:16]}"
        self._translator.unit.generated[name] = text.replace(_PLACEHOLDER, name)
        return name

    def _call_back(
        self, slots: Slots, builder: Any, function: Any, signature: Any, given: Sequence[Any]
    ) -> Any:
        """The Python function is translated as any other is, and the IR gets its address."""
        writer, positions = self._translator, itertools.count()

        def part(kind: types.Type) -> Value:
            return Value(f"(*({kind.cpp}*)index[{next(positions)}])", kind, stable=True)

        result, *arguments = (
            marshalling.assembled(types.as_type(kind), part)
            for kind in (signature.return_type, *signature.args)
        )
        with writer.into(Lines(depth=0)) as lines:
            value = writer.snapshot(cast(writer.call_function(function, arguments, {}), result.type))
            for target, item in zip(
                *(marshalling.parts(writer, each) for each in (result, value)), strict=True
            ):
                writer.emit(f"{target.code} = {item.code};")
        body = " ".join(line for _, line in lines)
        self._callbacks.append(f"+[](void** index) {{ {writer.take_declarations(body)} {body} }}")

        own = NewSlots(contexts.target(), builder)
        place = own.places(signature.return_type)
        for kind, item in zip(signature.args, given, strict=True):
            own.store(kind, own.places(kind), item)
        own.call(slots.next(marshalling.FUNCTION))
        return own.load(signature.return_type, place)


def _constant(context: Any, builder: Any, kind: Any, value: Value) -> Any:
    if isinstance(kind, theirs.Dummy):
        return context.get_dummy_value()
    thing = value.static if value.constant is None else value.constant
    return context.get_constant_generic(builder, theirs.unliteral(kind), thing)


def _in_order(
    function: inspect.Signature | None, name: str, values: Sequence[Value], keywords: Any
) -> list[Value]:
    """An argument for each parameter, with a tuple for the starred one."""
    if function is None:
        return [*values, *keywords.values()]
    try:
        bound = function.bind(*values, **keywords)
    except TypeError as error:
        raise Unsupported(f"wrong arguments for {name}: {error}") from None
    bound.apply_defaults()
    given = bound.arguments.values()
    return [
        item if isinstance(item, Value) else pack(item) if isinstance(item, tuple) else static(item)
        for item in given
    ]


def _function_type(function: Any) -> Any:
    with contextlib.suppress(ValueError):
        kind = contexts.refreshed().typing_context.resolve_value_type(function)
        return kind if isinstance(kind, theirs.Function) else None
    return None


def _typed(context: Any, function: Any, kinds: list[Any], named: dict[str, Any]) -> tuple[Any, Any] | None:
    """The signature of a call, and what writes it."""
    if isinstance(function, extending._Intrinsic):
        typer = function._defn
        found = typer(context.typing_context, *kinds, **named)
        parameters = list(inspect.signature(typer).parameters.values())[1:]
        return found and (found[0].replace(pysig=inspect.Signature(parameters)), found[1])
    callee = function if isinstance(function, theirs.Type) else _function_type(function)
    signature = context.typing_context.resolve_function_type(callee, tuple(kinds), named)
    if signature is None:
        return None
    implementation = context.get_function(callee, signature)
    return signature, lambda context, builder, signature, given: implementation(builder, given)


def _call(
    translator: ExpressionTranslator,
    function: Any,
    arguments: Sequence[Value],
    keywords: dict[str, Value],
    *owner: Value,
) -> Value | None:
    name, complaint = getattr(function, "__name__", str(function)), None
    with _running(name) as context:
        for literal in (True, False) if getattr(function, "_prefer_literal", False) else (False, True):
            named = dict(zip(keywords, _kinds(context, list(keywords.values()), literal), strict=True))
            try:
                found = _typed(context, function, _kinds(context, arguments, literal), named)
            except errors.TypingError as error:
                found, complaint = None, error
            if found:
                signature, generate = found
                values = [*owner, *_in_order(signature.pysig, name, arguments, keywords)]
                signature = signature.as_function()
                return _Use(translator, name).write(
                    signature.return_type,
                    signature.args,
                    values[: len(signature.args)],
                    lambda context, builder, given: generate(context, builder, signature, given),  # noqa: B023
                )
        if complaint and isinstance(function, extending._Intrinsic):
            raise complaint
    return None


class Extensions(extensions.LowLevel):
    def defines(self, function: Any) -> bool:
        if isinstance(function, extending._Intrinsic):
            return function._ctor_kwargs.get("target", "generic") in TARGETS
        package = (getattr(function, "__module__", None) or "builtins").partition(".")[0]
        return package not in _NUMBAS_OWN and _function_type(function) is not None

    def call(
        self, translator: Any, function: Any, arguments: Sequence[Value], keywords: dict[str, Value]
    ) -> Value | None:
        return _call(translator, function, arguments, keywords) if _function_type(function) else None

    def cast(self, translator: Any, value: Value, target: types.Type) -> Value | None:
        source, result = conversion.numba_type(value.type), conversion.numba_type(target)
        name = f"that converts {source} to {result}"
        with _running(name):
            return _Use(translator, name).write(
                result,
                [source],
                [value],
                lambda context, builder, given: context.cast(builder, *given, source, result),
            )

    def attribute(self, translator: Any, owner: Value, name: str) -> Value | None:
        kind = conversion.numba_type(owner.type)
        with _running(f"{kind}.{name}") as context:
            result = context.typing_context.resolve_getattr(kind, name)
            if isinstance(result, theirs.BoundFunction):
                return static(arrays.Method(functools.partial(_method, result), translator.snapshot(owner)))
            if result is None:
                return None
            get = context.get_getattr(kind, name)
            return _Use(translator, f"{kind}.{name}").write(
                result,
                [kind],
                [owner],
                lambda context, builder, given: get(context, builder, kind, *given, name),
            )


def _method(bound: Any, translator: Any, owner: Value, *arguments: Value, **keywords: Value) -> Value:
    if (value := _call(translator, bound, arguments, keywords, owner)) is None:
        raise Unsupported(f"this method of {owner.type} does not take {pack(arguments).type}")
    return value


def foreign_type(kind: Any) -> types.Type | None:
    """Ours for a type that the program defined, and gave a data model."""
    if conversion.is_numbas(getattr(sys.modules.get(type(kind).__module__), "__file__", None) or ""):
        return None
    context = contexts.target()
    try:
        stored = context.get_data_type(kind)
    except KeyError:
        return None
    return types.Foreign(kind, max(context.get_abi_sizeof(stored), 1), context.get_abi_alignment(stored))


def install() -> None:
    extensions.low_level = Extensions()
    types.FOREIGN.append(foreign_type)
