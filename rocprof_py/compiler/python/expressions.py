"""Translating Python's expressions."""

from __future__ import annotations

import abc
import ast
import contextlib
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any, TypeVar

from rocprof_py.compiler.python import arrays, callables, extensions, library, operators, types
from rocprof_py.compiler.python.intrinsics import Coordinates
from rocprof_py.compiler.python.source import Source, find_source
from rocprof_py.compiler.python.types import Narrow, Optional, Static, Tuple, Unsupported
from rocprof_py.compiler.python.values import (
    NONE,
    Value,
    all_present,
    cast,
    number,
    pack,
    present,
    regardless,
    static,
    truth,
)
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
_Error = TypeVar("_Error", bound=CompileError)
_LOOPS = ("enumerate", "zip", "reversed", "literal_unroll")
_REFUSALS: dict[type[ast.AST], tuple[str, str | None]] = {
    **dict.fromkeys((ast.List, ast.ListComp), ("lists", "Use a tuple, or hip.local.array.")),
    **dict.fromkeys((ast.Dict, ast.DictComp), ("dictionaries", None)),
    **dict.fromkeys((ast.Set, ast.SetComp), ("sets", None)),
    **dict.fromkeys((ast.GeneratorExp, ast.Yield, ast.YieldFrom), ("generators", "Write a for loop.")),
    ast.Nonlocal: ("assignments to the host's variables", "Return the value, or store it in an array."),
    ast.JoinedStr: ("f-strings", "Give print the values as separate arguments."),
    ast.Try: ("try statements", None),
    ast.With: ("with statements", None),
}


@dataclass(frozen=True)
class Conflict:
    """A variable that reaches a join with types that nothing unifies. It is an error only if it is read."""

    kinds: frozenset[types.Type]


@dataclass(frozen=True, eq=False)
class Inner:
    """A function that is defined in a kernel.

    To be called or passed on, it is packed in a tuple with the present values of the variables that it reads.
    """

    function: FunctionType
    owner: ExpressionTranslator


Variables = dict[str, Value | Conflict]


class Unassigned(CompileError):
    """A variable was read before any assignment that has been seen so far."""

    name: str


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
            raise self.translator.located(
                types.placed(error), error.message, self.node, error.remedy
            ) from None


class ExpressionTranslator(Writer, abc.ABC):
    """Turns the expressions of one function into values, given the types of its variables."""

    def __init__(self, unit: Unit, source: Source) -> None:
        super().__init__(unit, source.function.__name__, source.path, source.node.lineno)
        self.source = source
        self.variables: Variables = {}
        self._inner: dict[tuple[Any, ...], Inner] = {}

    @abc.abstractmethod
    def call_function(
        self,
        function: Any,
        arguments: Sequence[Value],
        keywords: dict[str, Value],
        outer: Sequence[tuple[str, Value]] = (),
    ) -> Value:
        """Call a function that is itself translated from Python. An inner one reads the `outer` variables."""

    @abc.abstractmethod
    def assign(self, target: ast.expr, value: Value) -> None: ...

    def at(self, node: ast.expr | ast.stmt) -> Place:
        """Give the errors of a `with` block this node's place."""
        return Place(self, node)

    def located(
        self, kind: type[_Error], message: str, node: ast.expr | ast.stmt, remedy: str | None = None
    ) -> _Error:
        return kind(
            f"{message}\n{self.source.excerpt(node)}", path=self.path, line=node.lineno, remedy=remedy
        )

    def evaluate(self, node: ast.expr) -> Value:
        return present(self.evaluate_or_none(node))

    def evaluate_or_none(self, node: ast.expr) -> Value:
        with self.at(node):
            return self._evaluate(node)

    def _evaluate(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(constant):
                return self.lift(constant)
            case ast.Name():
                return self._name(node)
            case ast.Tuple(items):
                return pack(self._arguments(items, [])[0])
            case ast.Attribute(owner, name):
                return self._attribute(self.evaluate(owner), name)
            case ast.Subscript(owner, index):
                operands = self.evaluate(owner), all_present(self.evaluate(index))
                return self.extended("getitem", *operands) or arrays.subscript(self, *operands)
            case ast.Slice(start, stop, step):
                return static(arrays.Slice(*(self.evaluate(b) if b else NONE for b in (start, stop, step))))
            case ast.BinOp() if (literal := _literal(node)) is not None:
                return self.lift(literal)
            case ast.UnaryOp(operator, operand):
                inner = self.evaluate(operand)
                return self.extended(type(operator), inner) or operators.unary(SYMBOLS[type(operator)], inner)
            case ast.BinOp(left, operator, right):
                return self.binary(operator, *map(present, self._each([left, right])))
            case ast.BoolOp(operator, operands):
                return self._short_circuit(isinstance(operator, ast.And), operands)
            case ast.Compare(left, comparisons, rights):
                return self._chain(self.evaluate_or_none(left), list(zip(comparisons, rights, strict=True)))
            case ast.IfExp(test, body, otherwise):
                return self._conditional(test, body, otherwise)
            case ast.NamedExpr(target, value):
                self.assign(target, self.evaluate_or_none(value))
                return self._name(target)
            case ast.Call():
                return self._call(node)
            case ast.Lambda():
                return self.define(node)
        raise refusal(node)

    def condition(self, node: ast.expr) -> Value:
        """An expression of which only the truth matters."""
        with self.at(node):
            if not isinstance(node, ast.BoolOp):
                return truth(self.evaluate_or_none(node))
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
            error = self.located(Unassigned, f"{node.id} is used before it is assigned", node)
            error.name = node.id
            raise error
        try:
            return self.lift(self.source.captured(node.id), node.id)
        except KeyError:
            raise Unsupported(f"the name {node.id} is not defined") from None

    def define(self, node: ast.FunctionDef | ast.Lambda) -> Value:
        given = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        defaults = [self.snapshot(self.evaluate(default)) for default in given]
        if getattr(node, "decorator_list", None) or any(v.code and v.constant is None for v in defaults):
            raise Unsupported("an inner function can have no decorator, and only constants as defaults")
        if (key := (node, *defaults)) not in self._inner:
            function, count = self.source.inner(node), len(node.args.defaults)
            pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
            function.__defaults__ = tuple(defaults[:count])
            function.__kwdefaults__ = dict(zip((a.arg for a, d in pairs if d), defaults[count:], strict=True))
            self._inner[key] = Inner(function, self)
        return static(self._inner[key])

    def closed(self, value: Value, within: tuple[Inner, ...] = ()) -> Value:
        """A value in which our inner functions are packed, so that another function can call them."""
        if value.items is not None and isinstance(value.type, Tuple) and not _is_closure(value):
            items = [self.closed(item, within) for item in value.items]
            return value if items == list(value.items) else pack(items, value.type.names)
        inner = value.static if isinstance(value.type, Static) else None
        if not isinstance(inner, Inner) or inner.owner is not self:
            return value
        if inner in within:
            raise Unsupported("an inner function cannot be recursive", remedy="Make it a device function.")
        code = inner.function.__code__
        names = [name for name in code.co_freevars if name in self.variables or self.source.is_local(name)]
        place = {"lineno": code.co_firstlineno, "col_offset": 0, "end_lineno": None, "end_col_offset": None}
        read = [self.closed(self._name(ast.Name(name, **place)), (*within, inner)) for name in names]  # type: ignore[arg-type]
        return pack([value, *read], ("", *names))

    def _attribute(self, owner: Value, name: str) -> Value:
        if function := extensions.ATTRIBUTES.find(name, [owner], {}):
            return self.call_function(function, [owner], {})
        if _has_foreign([owner]) and (value := extensions.low_level.attribute(self, owner, name)):
            return value
        if not isinstance(owner.type, Static):
            return arrays.attribute(self, owner, name)
        thing = owner.static
        if isinstance(thing, types.Scalar) and name in ("type", "itemsize"):
            thing = thing.dtype
        if name == "from_buffer" and type(thing).__name__ == "FFI":
            return static(library.Intrinsic(callables.address_of, name))
        try:
            return self.lift(getattr(thing, name), name)
        except AttributeError:
            remedy = "It has x, y and z." if isinstance(thing, Coordinates) else None
            raise Unsupported(f"{owner.type} has no attribute {name!r}", remedy=remedy) from None

    def extended(self, operation: object, *operands: Value) -> Value | None:
        """An operator as an extension defines it, if one of the operands has an extension's type."""
        if not _has_foreign(operands) or operation not in extensions.OPERATORS:
            return None
        function = extensions.OPERATORS[operation]
        if chosen := extensions.FUNCTIONS.find(function, operands, {}):
            return self.call_function(chosen, operands, {})
        return extensions.low_level.call(self, function, operands, {})

    def converted(self, value: Value, target: types.Type) -> Value:
        """A value as an extension casts it to or from its own type. Any other is left as it is."""
        kinds = value.type, target
        if value.type == target or not any(isinstance(kind, types.Foreign) for kind in kinds):
            return value
        if isinstance(target, types.Array | Optional | Static) or isinstance(value.type, Optional | Static):
            return value
        return extensions.low_level.cast(self, value, target) or value

    def binary(self, operator: ast.operator, left: Value, right: Value) -> Value:
        if value := self.extended(type(operator), left, right):
            return value
        if type(operator) not in SYMBOLS:
            raise Unsupported("@ is not supported in kernels", remedy="Write the product as a loop.")
        symbol = SYMBOLS[type(operator)]
        if symbol == "+" and isinstance(left.type, Tuple) and isinstance(right.type, Tuple):
            return pack(self.unpack(left) + self.unpack(right))
        if (symbol, right.constant) in _WARP_ARITHMETIC and left.constant is None:
            self.assumes_32_lanes(
                f"'{symbol} {right.constant}' suggests warps of 32, but a wave has {WAVE_SIZE} lanes"
            )
        divides = symbol in ("//", "%") or (symbol == "/" and not self.unit.fast_math)
        if divides and isinstance(right.type, types.Scalar) and not right.constant:
            right = self.checked(right, "bool({0})", ZeroDivisionError, "division by zero")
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
        first = self.evaluate_or_none(operands[0])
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
        if len(links) == 1:
            return self._compare(
                comparison, *self.in_order([lambda: left, lambda: self.evaluate_or_none(node)])
            )
        left, middle = self.in_order([lambda: left, lambda: self.hold(self.evaluate_or_none(node))])
        return self._connect(
            True, [lambda: self._compare(comparison, left, middle), lambda: self._chain(middle, links[1:])]
        )

    def _compare(self, comparison: ast.cmpop, left: Value, right: Value) -> Value:
        if value := self.extended(type(comparison), left, right):
            return value
        negated = isinstance(comparison, ast.NotEq | ast.IsNot | ast.NotIn)
        if isinstance(comparison, ast.In | ast.NotIn):
            right = present(right)
            if not isinstance(right.type, Tuple):
                raise Unsupported(f"'in' works on tuples only, not on {right.type}")
            item = self.hold(left)
            result = self._connect(
                False, [functools.partial(self._equal, item, x) for x in self.unpack(right)]
            )
        elif isinstance(comparison, ast.Is | ast.IsNot):
            result = self._equal(left, right, identical=True)
        elif isinstance(comparison, ast.Eq | ast.NotEq) and not (
            isinstance(left.type, types.Scalar) and isinstance(right.type, types.Scalar)
        ):
            result = self._equal(left, right)
        else:
            return operators.binary(SYMBOLS[type(comparison)], present(left), present(right))
        return operators.unary("not", result) if negated else result

    def _equal(self, left: Value, right: Value, identical: bool = False) -> Value:
        if isinstance(right.type, Optional) and not isinstance(left.type, Optional):
            left, right = right, left
        if isinstance(left.type, Optional):
            left, right = self.hold(left), self.hold(right)
            there = Value(f"{left.operand}.present", types.boolean)
            return arrays.select(
                there, self._equal(present(left), right, identical), self._equal(NONE, right)
            )
        if any(isinstance(side.type, types.Record) for side in (left, right)) and NONE not in (left, right):
            raise Unsupported(f"cannot compare {left.type} with {right.type}")
        if isinstance(left.type, Static) and isinstance(right.type, Static):
            a, b = (types.named_by(side.static) or side.static for side in (left, right))
            return number(bool(a == b))
        if isinstance(left.type, Static) or isinstance(right.type, Static):
            return number(False)
        if isinstance(left.type, Tuple) and isinstance(right.type, Tuple):
            if len(left.type.types) != len(right.type.types):
                return number(False)
            pairs = zip(self.unpack(left), self.unpack(right), strict=True)
            return self._connect(True, [functools.partial(self._equal, a, b) for a, b in pairs])
        enums = {getattr(side.type, "owner", None) for side in (left, right)}
        if identical and len(enums) > 1:
            if None in enums:
                raise Unsupported(f"'is' cannot compare {left.type} with {right.type}", remedy="Use ==.")
            return regardless(pack([left, right]), False)
        return operators.binary("==", left, right)

    def _conditional(self, test: ast.expr, body: ast.expr, otherwise: ast.expr) -> Value:
        condition = self.condition(test)
        if condition.constant is not None:
            return self.evaluate_or_none(body if condition.constant else otherwise)
        branches = [self.lazily(functools.partial(self.evaluate_or_none, node)) for node in (body, otherwise)]
        return arrays.select(condition, *branches)

    def _each(self, nodes: Sequence[ast.expr]) -> list[Value]:
        return self.in_order(functools.partial(self.evaluate_or_none, node) for node in nodes)

    def _arguments(
        self, nodes: Sequence[ast.expr], keywords: Sequence[ast.keyword]
    ) -> tuple[list[Value], dict[str, Value]]:
        if any(keyword.arg is None for keyword in keywords):
            raise Unsupported("** arguments are not supported in kernels")

        def items(node: ast.expr) -> Value:
            if isinstance(node, ast.Starred):
                return pack(self.unpack(self.evaluate(node.value)))
            return pack([self.evaluate_or_none(node)])

        groups = self.in_order(
            functools.partial(items, node) for node in (*nodes, *(k.value for k in keywords))
        )
        values = [item for group in groups for item in self.unpack(group)]
        count = len(values) - len(keywords)
        return values[:count], {str(k.arg): value for k, value in zip(keywords, values[count:], strict=True)}

    def _call(self, node: ast.Call) -> Value:
        if isinstance(node.func, ast.Attribute) and node.func.attr in extensions.METHODS:
            owner = self.hold(self.evaluate(node.func.value))
            with self.into(Lines(self.lines.depth)) as lines:
                arguments, keywords = self._arguments(node.args, node.keywords)
            if method := extensions.METHODS.find(node.func.attr, [owner, *arguments], keywords):
                self.lines.entries.append(lines)
                return self.call_function(method, [owner, *arguments], keywords)
            callee = self._attribute(owner, node.func.attr)
        else:
            callee = self.closed(self.evaluate(node.func))
        if _is_closure(callee):
            return self._call_inner(callee, node)
        if not isinstance(callee.type, Static):
            raise Unsupported(f"{callee.type} cannot be called")
        function, name = callee.static, ast.unparse(node.func)
        lower, translated = callables.lowering(function), callables.python_function(function)
        generated = not (lower or translated) and extensions.low_level.defines(function)
        if not (lower or translated or generated or function in extensions.FUNCTIONS):
            raise Unsupported(f"{name} cannot be called in a kernel", remedy=callables.advice(function))
        arguments, keywords = self._arguments(node.args, node.keywords)
        if chosen := extensions.FUNCTIONS.find(function, arguments, keywords):
            return self.call_function(chosen, arguments, keywords)
        generated |= bool(lower) and function is not isinstance and _has_foreign(arguments)
        if generated and (
            value := extensions.low_level.call(self, function, list(map(all_present, arguments)), keywords)
        ):
            return value
        if lower:
            if not (callables.is_named_tuple(function) or function is isinstance):
                arguments = list(
                    map(present if getattr(function, "__name__", "") in _LOOPS else all_present, arguments)
                )
                keywords = {key: all_present(value) for key, value in keywords.items()}
            return self._lower(lower, name, arguments, keywords, callables.widens(function))
        if not translated:
            raise Unsupported(f"no overload of {name} takes {pack(arguments).type}")
        return self.call_function(function, arguments, keywords)

    def _call_inner(self, closure: Value, node: ast.Call) -> Value:
        assert isinstance(closure.type, Tuple)
        arguments, keywords = self._arguments(node.args, node.keywords)
        inner, names = self.unpack(closure)[0].static, closure.type.names[1:]
        if inner.owner is self:  # The arguments may have assigned to its outer variables.
            closure = self.closed(static(inner))
        named = list(zip(names, self.unpack(closure)[1:], strict=True))
        result = self.call_function(inner.function, arguments, keywords, named)
        source = find_source(inner.function)
        if not source.nonlocals:
            return result
        if inner.owner is not self:
            raise Unsupported(
                "a function with nonlocal variables can be called only by the one that defines it"
            )
        items = list(self.unpack(self.snapshot(result)))
        for name in reversed(source.nonlocals):
            self.assign(ast.copy_location(ast.Name(name), node), items.pop())
        return items[0] if items else NONE

    def _lower(
        self,
        lower: library.Lowering,
        name: str,
        arguments: list[Value],
        keywords: dict[str, Value],
        widens: bool,
    ) -> Value:
        try:
            inspect.signature(lower).bind(self, *arguments, **keywords)
        except TypeError as error:
            raise Unsupported(f"wrong arguments for {name}: {error}") from None
        if widens and any(isinstance(value.type, Narrow) for value in arguments):
            return operators.in_float32(functools.partial(lower, self, **keywords), *arguments)
        return lower(self, *arguments, **keywords)


def _literal(node: ast.expr) -> Any:
    """Arithmetic on literals alone, which Python does before Numba sees it: `10**-6` is a float."""
    match node:
        case ast.Constant(int() | float() | complex() as constant):
            return constant
        case ast.UnaryOp(ast.USub(), operand) if (value := _literal(operand)) is not None:
            return -value
        case ast.BinOp(left, operator, right) if (symbol := SYMBOLS.get(type(operator))) is not None:
            a, b = _literal(left), _literal(right)
            with contextlib.suppress(TypeError, ValueError, ArithmeticError):
                if not (symbol in ("**", "<<") and isinstance(a, int) and isinstance(b, int) and b > 128):
                    return operators.BINARY[symbol](a, b)
    return None


def _has_foreign(values: Sequence[Value]) -> bool:
    return any(isinstance(value.type, types.Foreign) for value in values)


def _is_closure(value: Value) -> bool:
    return isinstance(value.type, Tuple) and value.type.names[:1] == ("",)
