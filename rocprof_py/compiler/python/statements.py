"""Translating Python's statements, and following the types of variables through branches and loops.

As in Numba, a variable may change its type at each assignment, and where paths join it takes the type that
holds them all. Each pair of a name and a type is one C++ variable, converted on the paths into a join.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from rocprof_py import sdk
from rocprof_py.compiler.device_code import quote
from rocprof_py.compiler.python import arrays, loops, types
from rocprof_py.compiler.python.expressions import (
    Conflict,
    ExpressionTranslator,
    Unassigned,
    Variables,
    refusal,
)
from rocprof_py.compiler.python.source import Source
from rocprof_py.compiler.python.types import Array, Tuple, Type, Unsupported, is_storable
from rocprof_py.compiler.python.values import NONE, Value, all_present, cast, number, pack, parts, present
from rocprof_py.compiler.python.writer import Lines, Unit
from rocprof_py.errors import CompileError


@dataclass(frozen=True)
class Path:
    """One way into a join: the variables on it, and the place for their conversions."""

    variables: Variables
    conversions: Lines


@dataclass
class Loop:
    breaks: list[Path] = field(default_factory=list)
    continues: list[Path] = field(default_factory=list)


class StatementTranslator(ExpressionTranslator):
    """Writes the body of one function."""

    def __init__(self, unit: Unit, source: Source) -> None:
        super().__init__(unit, source)
        self.returns: list[tuple[Value, Lines, ast.stmt]] = []
        """What each `return` gives. It is written once the function's result type is known."""
        self.reachable = True
        self.unassigned: list[Unassigned] = []
        self.homes: dict[tuple[str, Type], Value] = {}
        self._signposts: dict[str, str] = {}
        self._loops: list[Loop] = []

    def home(self, name: str, kind: Type) -> Value:
        """The C++ variable that holds a Python variable while it has a type."""
        if (name, kind) not in self.homes:
            self.homes[name, kind] = self.variable(name, kind)
        return self.homes[name, kind]

    def signpost(self, name: str, home: Value | None) -> str:
        """Under the debugger: C++ that tells it where a Python variable is from here on."""
        if not sdk.debug_flags():
            return ""
        if name not in self._signposts:
            self._signposts[name] = self.declare(f"pyvar_{name.encode().hex()}", "const void* {} = nullptr;")
        return f" {self._signposts[name]} = {f'&{home.code}' if home else 'nullptr'};"

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            if not self.reachable:
                return
            self.line = statement.lineno
            try:
                with self.at(statement):
                    self._statement(statement)
            except Unassigned as error:
                if self._loops:
                    self.unassigned.append(error)  # The loop may assign it further down, for its next round.
                elif any(name == error.name for name, _ in self.homes):
                    self._stop_unbound(error.name)
                else:
                    raise

    def _stop_unbound(self, name: str) -> None:
        """Only other paths assign the variable. As in Python, that is an error only if this one is taken."""
        text = f"{name} is used before it is assigned"
        self.emit(
            self._assertion(text) if self.unit.exceptions is None else self.raising(UnboundLocalError, text)
        )
        self.reachable = False

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Global() | ast.Delete() | ast.AnnAssign(value=None):
                pass
            case ast.Nonlocal(names) if set(names) <= self.variables.keys():
                pass
            case ast.Expr(expression):
                self.discard(self.evaluate(expression))
            case ast.Assign(targets, expression):
                value = self.evaluate_or_none(expression)
                if len(targets) > 1 or value.items is not None:
                    value = self.snapshot(value) if self._clobbers(targets, expression) else self.hold(value)
                for target in targets:
                    if isinstance(value.type, Array) and isinstance(target, ast.Subscript):
                        arrays.store(self, self._place(target), value, self._clobbers([target], expression))
                    else:
                        self.assign(target, value)
            case ast.AnnAssign(target, _, ast.expr() as expression):
                self.assign(target, self.evaluate_or_none(expression))
            case ast.AugAssign():
                self._update(node)
            case ast.If():
                self._if(node)
            case ast.While():
                self._while(node)
            case ast.For():
                self._for(node)
            case ast.Break():
                self._jump(self._loops[-1].breaks)
            case ast.Continue():
                self._jump(self._loops[-1].continues)
                self.emit("continue;")
            case ast.Return(expression):
                self._return(node, self.evaluate_or_none(expression) if expression else NONE)
            case ast.FunctionDef(name):
                self.bind(name, self.define(node))
            case ast.Assert(test, message):
                failure = self._failure(ast.unparse(test), None, [message] if message else [])
                self.emit(f"if (!{self.condition(test).operand}) {failure}")
            case ast.Raise(ast.Call(kind, arguments)):
                self.emit(self._failure(ast.unparse(node), kind, arguments))
                self.reachable = False
            case ast.Raise(kind):
                self.emit(self._failure(ast.unparse(node), kind, []))
                self.reachable = False
            case _:
                raise refusal(node)

    def _failure(self, text: str, exception: ast.expr | None, arguments: Sequence[ast.expr]) -> str:
        if self.unit.exceptions is not None:
            kind = self.evaluate(exception).static if exception else AssertionError
            if not (isinstance(kind, type) and issubclass(kind, BaseException)):
                raise Unsupported("only a class of exceptions can be raised")
            return self.raising(kind, *map(self._exception_argument, arguments))
        return self._assertion(text)

    def _assertion(self, text: str) -> str:
        function = quote(self.source.function.__name__)
        return f"::__assert_fail({quote(text)}, __FILE__, __LINE__, {function});"

    def _exception_argument(self, node: ast.expr) -> object:
        """A constant's value. The host cannot see a variable's, and gets its text."""
        with contextlib.suppress(CompileError):
            value = self.enclosed(lambda: self.evaluate(node))
            return value.static if value.constant is None else value.constant
        return ast.unparse(node)

    @staticmethod
    def _clobbers(targets: Sequence[ast.expr], expression: ast.expr) -> bool:
        """Whether an assignment changes a variable that its right side reads, as a swap does."""
        written, read = (
            {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
            for trees in (targets, [expression])
        )
        return bool(written & read)

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name) if not (self.source.is_local(name) or name in self.source.nonlocals):
                remedy = "Store it in an array."
                raise Unsupported(f"a kernel cannot change the outer variable {name}", remedy=remedy)
            case ast.Name(name):
                self.bind(name, value)
            case ast.Tuple(targets) | ast.List(targets):
                for inner, item in zip(targets, self._destructure(present(value), len(targets)), strict=True):
                    self.assign(inner, item)
            case _:
                place = self._place(target)
                arrays.store(self, place, self.converted(present(value), place.type))

    def bind(self, name: str, value: Value) -> None:
        if not is_storable(value.type):
            self.variables[name] = self.snapshot(value, name)
            if name in self._signposts:
                self.emit(self.signpost(name, None))
            return
        home = self.home(name, value.type)
        self.emit(f"{home.code} = {value.code};{self.signpost(name, home)}")
        self.variables[name] = _remembering(home, value)

    def _destructure(self, value: Value, count: int) -> Sequence[Value]:
        if isinstance(value.type, Array):
            array = self.snapshot(value)
            return self.unpack(
                self.snapshot(pack([arrays.subscript(self, array, number(i)) for i in range(count)]))
            )
        if not isinstance(value.type, Tuple) or len(value.type.types) != count:
            raise Unsupported(f"cannot unpack {value.type} into {count} variables")
        return self.unpack(value if value.items is not None else self.snapshot(value))

    def _place(self, target: ast.expr) -> Value:
        """The element, field or view that an assignment writes."""
        with self.at(target):
            if not isinstance(target, ast.Subscript | ast.Attribute):
                raise refusal(target)
            owner = self.evaluate(target.value)
            arrays.require_writable(owner)
            if isinstance(target, ast.Attribute):
                return arrays.field(owner, target.attr)
            return arrays.subscript(self, owner, all_present(self.evaluate(target.slice)))

    def _update(self, node: ast.AugAssign) -> None:
        named = isinstance(node.target, ast.Name)
        place = self.evaluate(node.target) if named else self._place(node.target)
        if isinstance(place.type, Array):
            place = self.hold(place)
            inputs = [place, self.evaluate(node.value)]
            overlaps = self._clobbers([node.target], node.value)
            arrays.elementwise(self, place, inputs, lambda a, b: self.binary(node.op, a, b), overlaps)
        elif named:
            self.assign(node.target, self._updated(node, place))
        else:
            if any(isinstance(inner, ast.Call) for inner in ast.walk(node.target)):
                pointer = self.declare("place", f"{place.scalar.cpp}* {{}};")
                self.emit(f"{pointer} = &{place.operand};")
                place = Value(f"*{pointer}", place.type, compound=True)
            arrays.store(self, place, self._updated(node, place))

    def _updated(self, node: ast.AugAssign, old: Value) -> Value:
        return self.binary(node.op, *self.in_order([lambda: old, lambda: self.evaluate(node.value)]))

    def _return(self, node: ast.stmt, value: Value) -> None:
        if value.type == types.void:
            self.discard(value)
        if names := self.source.nonlocals:  # The caller assigns them.
            changed = [self.evaluate_or_none(ast.copy_location(ast.Name(name), node)) for name in names]
            value = pack(
                [self.snapshot(NONE if value.type == types.void else value)] * self.source.returns_value
                + changed
            )
        self.returns.append((value, self.slot(), node))
        self.reachable = False

    def _here(self) -> list[Path]:
        return [Path(dict(self.variables), self.slot())] if self.reachable else []

    def _jump(self, paths: list[Path]) -> None:
        paths.extend(self._here())
        self.reachable = False

    def _merged(self, states: Sequence[Variables]) -> Variables:
        merged: Variables = {}
        for name in dict.fromkeys(name for state in states for name in state):
            bindings = [state[name] for state in states if name in state]
            kinds = frozenset().union(*(b.kinds if isinstance(b, Conflict) else {b.type} for b in bindings))
            kind = types.unify(sorted(kinds, key=repr))
            if all(binding == bindings[0] for binding in bindings):
                merged[name] = bindings[0]
            elif kind is None or not is_storable(kind) or any(isinstance(b, Conflict) for b in bindings):
                earlier = next((binding for binding in bindings if isinstance(binding, Conflict)), None)
                merged[name] = earlier or Conflict(kinds)
            else:
                merged[name] = self.home(name, kind)
        return merged

    def _convert(self, paths: Sequence[Path], merged: Variables) -> None:
        for path in paths:
            for name, before in path.variables.items():
                after = merged[name]
                if isinstance(before, Value) and isinstance(after, Value) and before.type != after.type:
                    converted = f"{after.code} = {cast(before, after.type).code};"
                    path.conversions.add(converted + self.signpost(name, after))

    def _join(self, paths: Sequence[Path]) -> None:
        self.reachable = bool(paths)
        self.variables = self._merged([path.variables for path in paths])
        self._convert(paths, self.variables)

    def _branch(self, statements: Sequence[ast.stmt], variables: Variables) -> tuple[Lines, list[Path]]:
        self.variables, self.reachable = dict(variables), True
        with self.into(Lines(self.lines.depth + 1)) as lines:
            self.block(statements)
            return lines, self._here()

    def _if(self, node: ast.If) -> None:
        condition = self.condition(node.test)
        if condition.constant is not None:
            self.block(node.body if condition.constant else node.orelse)
            return
        before = self.variables
        body, body_paths = self._branch(node.body, before)
        otherwise, other_paths = self._branch(node.orelse, before)
        self._join(body_paths + other_paths)
        self.lines.add(f"if ({condition.code}) {{", node.lineno)
        self.lines.entries.append(body)
        if any(otherwise) or node.orelse:
            self.emit("} else {")
            self.lines.entries.append(otherwise)
        self.emit("}")

    def _while(self, node: ast.While) -> None:
        def begin() -> tuple[str, bool]:
            condition = self.enclosed(lambda: self.condition(node.test))
            return f"while ({condition.code}) {{", condition.constant is not True

        self._loop(node, begin, lambda: None)

    def _for(self, node: ast.For) -> None:
        with self.at(node.iter):
            given = self.evaluate(node.iter)
            if (items := loops.unlike_items(self, given)) is not None:
                return self._unroll(node, items)
            source = loops.iteration(self, given)
        start, stop, step = source.bounds or (number(0), self.snapshot(source.count, "count"), number(1))
        wish = f"next_{node.target.id}" if isinstance(node.target, ast.Name) else "position"
        counter = Value(self.unit.names.fresh(wish), start.type, stable=True)
        if step.constant:
            test = f"{counter.code} {'<' if step.constant > 0 else '>'} {stop.code}"
        else:
            test = f"py::in_range({counter.code}, {stop.code}, {step.code})"
        header = (
            f"for ({start.type.cpp} {counter.code} = {start.code}; {test}; {counter.code} += {step.code}) {{"
        )

        def take_item() -> None:
            self.assign(node.target, counter if source.bounds else self.hold(source.item(counter)))

        self._loop(node, lambda: (header, True), take_item)

    def _unroll(self, node: ast.For, items: Sequence[Value]) -> None:
        breaks: list[Path] = []
        for item in items:
            if not self.reachable:
                break
            loop = Loop(breaks)
            self._loops.append(loop)
            self.line = node.lineno
            self.emit("do {")
            with self.into(self.slot(indent=1)):
                self.assign(node.target, item)
                self.block(node.body)
                loop.continues.extend(self._here())
            self.emit("} while (false);")
            self._loops.pop()
            self._join(loop.continues)
        self._leave_loop(node, Loop(breaks), unrolled=True)

    def _loop(
        self, node: ast.For | ast.While, begin: Callable[[], tuple[str, bool]], take_item: Callable[[], None]
    ) -> None:
        """Translate the body again and again, until the types at its top stop changing.

        `begin` gives the C++ header, and whether the loop can end other than by `break`.
        """
        entry = self._here()
        top = dict(self.variables)
        errors, returns = len(self.unassigned), len(self.returns)
        while True:
            del self.unassigned[errors:], self.returns[returns:]
            loop = Loop()
            self.variables, self.reachable, self.line = dict(top), True, node.lineno
            header, can_end = begin()
            at_end = dict(self.variables)
            self._loops.append(loop)
            with self.into(Lines(self.lines.depth + 1)) as body:
                take_item()
                self.block(node.body)
                loop.continues.extend(self._here())
            self._loops.pop()
            widened = self._merged([top, *(path.variables for path in loop.continues)])
            if widened == top:
                break
            top = widened
        self._convert(entry + loop.continues, top)
        self.line = node.lineno
        self.emit(header)
        self.lines.entries.append(body)
        self.emit("}")
        self.variables, self.reachable = at_end, can_end
        self._leave_loop(node, loop)

    def _leave_loop(self, node: ast.For | ast.While, loop: Loop, unrolled: bool = False) -> None:
        self.block(node.orelse)
        ending = self._here()
        self._join(ending + loop.breaks)
        # A break has to skip the else clause, and also the conversions for the loop's normal end.
        skips = loop.breaks and (unrolled or node.orelse or any(any(path.conversions) for path in ending))
        label = self.unit.names.fresh("after_loop") if skips else None
        for path in loop.breaks:
            path.conversions.add(f"goto {label};" if label else "break;")
        if label:
            self.emit(f"{label}:;")


def _remembering(home: Value, value: Value) -> Value:
    """A variable, with what is known of the value that it was just given."""
    if value.items is not None and any(item.constant is not None for item in value.items):
        pairs = zip(parts(home), value.items, strict=True)
        return replace(home, items=tuple(replace(part, constant=item.constant) for part, item in pairs))
    return replace(home, constant=value.constant)
