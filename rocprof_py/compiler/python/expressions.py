"""Translating Python's expressions."""

from __future__ import annotations

import abc
import ast
import contextlib
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rocprof_py.compiler.python import arrays, library, operators, types
from rocprof_py.compiler.python.intrinsics import Coordinates, Intrinsic
from rocprof_py.compiler.python.source import Source
from rocprof_py.compiler.python.types import Static, Tuple, Unsupported
from rocprof_py.compiler.python.values import NONE, Value, cast, number, pack, static, truth
from rocprof_py.compiler.python.writer import Lines, Unit, Writer
from rocprof_py.errors import CompileError
from rocprof_py.targets import WAVE_SIZE

SYMBOLS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Pow: "**", ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.USub: "-", ast.UAdd: "+", ast.Invert: "~", ast.Not: "not"},
}
# How code written for NVIDIA finds its lane and its warp.
_WARP_ARITHMETIC = {("%", 32), ("//", 32), ("&", 31), (">>", 5)}
_ALLOCATION = "A kernel cannot allocate memory. Pass an array in, or use hip.local.array or hip.shared.array."
_REFUSALS: dict[type[ast.AST], tuple[str, str | None]] = {
    **dict.fromkeys((ast.List, ast.ListComp), ("lists", "Use a tuple, or hip.local.array.")),
    **dict.fromkeys((ast.Dict, ast.DictComp), ("dictionaries", None)),
    **dict.fromkeys((ast.Set, ast.SetComp), ("sets", None)),
    **dict.fromkeys((ast.GeneratorExp, ast.Yield, ast.YieldFrom), ("generators", "Write a for loop.")),
    **dict.fromkeys((ast.Lambda, ast.FunctionDef), ("inner functions", "Use @hip.jit(device=True) outside.")),
    ast.JoinedStr: ("f-strings", "Give print the values as separate arguments."),
    ast.Try: ("try statements", None),
    ast.With: ("with statements", None),
}


@dataclass(frozen=True)
class Conflict:
    """A variable that reaches a join with types that nothing unifies. It is an error only if it is read."""

    kinds: frozenset[types.Type]


Variables = dict[str, Value | Conflict]


class Unassigned(CompileError):
    """A variable was read before any assignment that has been seen so far."""


def refusal(node: ast.AST) -> Unsupported:
    what, remedy = _REFUSALS.get(type(node), (f"{type(node).__name__} constructs", None))
    return Unsupported(f"{what} are not supported in kernels", remedy=remedy)


@dataclass
class Place:
    translator: ExpressionTranslator
    node: ast.expr | ast.stmt

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Unsupported):
            raise self.translator.located(CompileError, error.message, self.node, error.remedy) from None


class ExpressionTranslator(Writer, abc.ABC):
    """Turns the expressions of one function into values, given the types of its variables."""

    def __init__(self, unit: Unit, source: Source) -> None:
        super().__init__(unit, source.path, source.node.lineno)
        self.source = source
        self.variables: Variables = {}

    @abc.abstractmethod
    def call_function(self, function: Any, arguments: Sequence[Value], keywords: dict[str, Value]) -> Value:
        """Call a function that is itself translated from Python."""

    @abc.abstractmethod
    def assign(self, target: ast.expr, value: Value) -> None: ...

    def at(self, node: ast.expr | ast.stmt) -> Place:
        """Give the errors of a `with` block this node's place."""
        return Place(self, node)

    def located(
        self, kind: type[CompileError], message: str, node: ast.expr | ast.stmt, remedy: str | None = None
    ) -> CompileError:
        return kind(
            f"{message}\n{self.source.excerpt(node)}", path=self.path, line=node.lineno, remedy=remedy
        )

    def evaluate(self, node: ast.expr) -> Value:
        with self.at(node):
            return self._evaluate(node)

    def _evaluate(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(constant):
                return self.lift(constant)
            case ast.Name():
                return self._name(node)
            case ast.Tuple(items):
                return pack(self._arguments(items))
            case ast.Attribute(owner, name):
                return self._attribute(self.evaluate(owner), name)
            case ast.Subscript(owner, index):
                return arrays.subscript(self, self.evaluate(owner), self.evaluate(index))
            case ast.Slice(start, stop, step):
                return static(arrays.Slice(*(self.evaluate(b) if b else NONE for b in (start, stop, step))))
            case ast.UnaryOp(operator, operand):
                return operators.unary(SYMBOLS[type(operator)], self.evaluate(operand))
            case ast.BinOp(left, operator, right):
                return self.binary(operator, self.evaluate(left), self.evaluate(right))
            case ast.BoolOp(operator, operands):
                return self._short_circuit(isinstance(operator, ast.And), operands)
            case ast.Compare(left, comparisons, rights):
                return self._chain(self.evaluate(left), list(zip(comparisons, rights, strict=True)))
            case ast.IfExp(test, body, otherwise):
                return self._conditional(test, body, otherwise)
            case ast.NamedExpr(target, value):
                self.assign(target, self.evaluate(value))
                return self._name(target)
            case ast.Call():
                return self._call(node)
        raise refusal(node)

    def condition(self, node: ast.expr) -> Value:
        """An expression of which only the truth matters."""
        with self.at(node):
            if not isinstance(node, ast.BoolOp):
                return truth(self.evaluate(node))
            tests = [functools.partial(self.condition, operand) for operand in node.values]
            return self._connect(isinstance(node.op, ast.And), tests)

    def lazily(self, compute: Callable[[], Value]) -> Value:
        """A value that may not be evaluated. A variable that `:=` sets within it may keep its old value."""
        before = dict(self.variables)
        value = self.enclosed(compute)
        for name, old in before.items():
            new = self.variables[name]
            if new == old or not (isinstance(old, Value) and isinstance(new, Value)):
                continue
            if not new.code or types.unify([old.type, new.type]) != new.type:
                self.variables[name] = Conflict(frozenset((old.type, new.type)))
                continue
            if old.type != new.type:
                self.emit(f"{new.code} = {cast(old, new.type).code};")
            self.variables[name] = replace(new, constant=None, items=None)
        return value

    def enclosed(self, compute: Callable[[], Value]) -> Value:
        """A value, with the statements that it needs kept inside it."""
        with self.into(Lines(depth=0)) as statements:
            value = compute()
        text = " ".join(line for _, line in statements)
        return Value(f"({{ {text} {value.code}; }})", value.type) if text else value

    def _name(self, node: ast.Name) -> Value:
        binding = self.variables.get(node.id)
        if isinstance(binding, Conflict):
            kinds = " or ".join(sorted(map(repr, binding.kinds)))
            raise Unsupported(
                f"{node.id} is {kinds} here, depending on the path", remedy="Use separate variables."
            )
        if binding is not None:
            return binding
        if self.source.is_local(node.id):
            raise self.located(Unassigned, f"{node.id} is used before it is assigned", node)
        try:
            return self.lift(self.source.captured(node.id), node.id)
        except KeyError:
            raise Unsupported(f"the name {node.id} is not defined") from None

    def _attribute(self, owner: Value, name: str) -> Value:
        if not isinstance(owner.type, Static):
            return arrays.attribute(self, owner, name)
        thing = owner.static
        if isinstance(thing, types.Scalar) and name in ("type", "itemsize"):
            thing = thing.dtype
        try:
            return self.lift(getattr(thing, name), name)
        except AttributeError:
            remedy = "It has x, y and z." if isinstance(thing, Coordinates) else None
            raise Unsupported(f"{owner.type} has no attribute {name!r}", remedy=remedy) from None

    def binary(self, operator: ast.operator, left: Value, right: Value) -> Value:
        if type(operator) not in SYMBOLS:
            raise Unsupported("@ is not supported in kernels", remedy="Write the product as a loop.")
        symbol = SYMBOLS[type(operator)]
        if symbol == "+" and isinstance(left.type, Tuple) and isinstance(right.type, Tuple):
            return pack(self.unpack(left) + self.unpack(right))
        if (symbol, right.constant) in _WARP_ARITHMETIC and left.constant is None:
            self.assumes_32_lanes(
                f"'{symbol} {right.constant}' suggests warps of 32, but a wave has {WAVE_SIZE} lanes"
            )
        return operators.binary(symbol, left, right)

    def _connect(self, both: bool, tests: Sequence[Callable[[], Value]]) -> Value:
        """`and` or `or` of conditions. What follows a deciding constant is not even typed."""
        terms: list[Value] = []
        for test in tests:
            term = self.lazily(test) if terms else test()
            if term.constant is None or term.constant != both:
                terms.append(term)
            if term.constant is not None and term.constant != both:
                break
        if len(terms) < 2:
            return terms[0] if terms else number(both)
        return Value(
            (" && " if both else " || ").join(term.operand for term in terms), types.boolean, compound=True
        )

    def _short_circuit(self, both: bool, operands: Sequence[ast.expr]) -> Value:
        first = self.evaluate(operands[0])
        if len(operands) == 1:
            return first
        if (known := truth(first).constant) is not None:
            return self._short_circuit(both, operands[1:]) if known == both else first
        rest = self.lazily(lambda: self._short_circuit(both, operands[1:]))
        if first.type == rest.type == types.boolean:
            return self._connect(both, [lambda: first, lambda: rest])
        first = self.hold(first)
        return arrays.select(first, rest, first) if both else arrays.select(first, first, rest)

    def _chain(self, left: Value, links: Sequence[tuple[ast.cmpop, ast.expr]]) -> Value:
        comparison, node = links[0]
        if isinstance(comparison, ast.In | ast.NotIn) and isinstance(node, ast.List | ast.Set):
            node = ast.copy_location(ast.Tuple(node.elts), node)
        right = self.evaluate(node)
        if len(links) == 1:
            return self._compare(comparison, left, right)
        middle = self.hold(right)
        return self._connect(
            True, [lambda: self._compare(comparison, left, middle), lambda: self._chain(middle, links[1:])]
        )

    def _compare(self, comparison: ast.cmpop, left: Value, right: Value) -> Value:
        negated = isinstance(comparison, ast.NotEq | ast.IsNot | ast.NotIn)
        if isinstance(comparison, ast.In | ast.NotIn):
            if not isinstance(right.type, Tuple):
                raise Unsupported(f"'in' works on tuples only, not on {right.type}")
            item = self.hold(left)
            result = self._connect(
                False, [functools.partial(self._equal, item, x) for x in self.unpack(right)]
            )
        elif isinstance(comparison, ast.Is | ast.IsNot) or (
            isinstance(comparison, ast.Eq | ast.NotEq) and not isinstance(left.type, types.Scalar)
        ):
            result = self._equal(left, right)
        else:
            return operators.binary(SYMBOLS[type(comparison)], left, right)
        return operators.unary("not", result) if negated else result

    def _equal(self, left: Value, right: Value) -> Value:
        if isinstance(left.type, Static) and isinstance(right.type, Static):
            a, b = (_number_type(side.static) or side.static for side in (left, right))
            return number(bool(a == b))
        if isinstance(left.type, Static) or isinstance(right.type, Static):
            return number(False)
        if isinstance(left.type, Tuple) and isinstance(right.type, Tuple):
            if len(left.type.types) != len(right.type.types):
                return number(False)
            pairs = zip(self.unpack(left), self.unpack(right), strict=True)
            return self._connect(True, [functools.partial(self._equal, a, b) for a, b in pairs])
        return operators.binary("==", left, right)

    def _conditional(self, test: ast.expr, body: ast.expr, otherwise: ast.expr) -> Value:
        condition = self.condition(test)
        if condition.constant is not None:
            return self.evaluate(body if condition.constant else otherwise)
        branches = [self.lazily(functools.partial(self.evaluate, node)) for node in (body, otherwise)]
        return arrays.select(condition, *branches)

    def _arguments(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values.extend(self.unpack(self.evaluate(node.value)))
            else:
                values.append(self.evaluate(node))
        return values

    def _call(self, node: ast.Call) -> Value:
        callee = self.evaluate(node.func)
        if not isinstance(callee.type, Static):
            raise Unsupported(f"{callee.type} cannot be called")
        function, name = callee.static, ast.unparse(node.func)
        lower = _lowering(function)
        if lower is None and python_function(function) is None:
            raise Unsupported(f"{name} cannot be called in a kernel", remedy=_advice(function))
        if any(keyword.arg is None for keyword in node.keywords):
            raise Unsupported("** arguments are not supported in kernels")
        arguments = self._arguments(node.args)
        keywords = {str(keyword.arg): self.evaluate(keyword.value) for keyword in node.keywords}
        if lower is None:
            return self.call_function(function, arguments, keywords)
        try:
            inspect.signature(lower).bind(self, *arguments, **keywords)
        except TypeError as error:
            raise Unsupported(f"wrong arguments for {name}: {error}") from None
        return lower(self, *arguments, **keywords)


def python_function(thing: Any) -> Any:
    """The Python function behind one that a `jit` or `vectorize` decorator made, ours or Numba's."""
    return getattr(getattr(thing, "_dispatcher", thing), "py_func", None)


def _number_type(thing: Any) -> types.Scalar | None:
    """The type that an object names, if it is one of NumPy's, Numba's or ours."""
    from_numpy = isinstance(thing, np.dtype) or (isinstance(thing, type) and issubclass(thing, np.generic))
    if from_numpy or isinstance(thing, types.Scalar) or type(thing).__module__.endswith("types.scalars"):
        kind = types.as_type(thing)
        return kind if isinstance(kind, types.Scalar) else None
    return None


def _lowering(function: Any) -> library.Lowering | None:
    if isinstance(function, Intrinsic):
        return function.lower
    if isinstance(function, arrays.Method):
        return _bound(function)
    if (kind := _number_type(function)) is not None:
        return lambda writer, x: cast(x, kind)
    if isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_fields"):
        return functools.partial(_named_tuple, function)
    if getattr(function, "__name__", None) == "prange":
        function = range
    with contextlib.suppress(TypeError):  # unhashable
        return library.FUNCTIONS.get(function)
    return None


def _named_tuple(kind: Any, writer: Writer, *arguments: Value, **keywords: Value) -> Value:
    try:
        items = kind(*arguments, **keywords)
    except TypeError as error:
        raise Unsupported(f"wrong arguments for {kind.__name__}: {error}") from None
    return pack([item if isinstance(item, Value) else writer.lift(item) for item in items], kind._fields)


def _bound(method: arrays.Method) -> library.Lowering:
    def lower(writer: Writer, *arguments: Value, **keywords: Value) -> Value:
        return method.lower(writer, method.owner, *arguments, **keywords)

    signature = inspect.signature(method.lower)
    first, _, *rest = signature.parameters.values()
    lower.__signature__ = signature.replace(parameters=[first, *rest])  # type: ignore[attr-defined]
    return lower


def _advice(function: Any) -> str | None:
    module = getattr(function, "__module__", None) or type(getattr(function, "__self__", None)).__module__
    if "random" in module:
        return "Use the generators of hip.random."
    if module.startswith("numpy"):
        return _ALLOCATION
    return "Decorate it with @hip.jit(device=True)." if inspect.isfunction(function) else None
