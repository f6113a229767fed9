"""What a program has added to the functions, methods and attributes that kernels can use."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from rocprof_py.compiler.python.types import Type
from rocprof_py.compiler.python.values import Value

Resolver = Callable[[Sequence[Value], dict[str, Value]], FunctionType | None]
"""Gives the Python function to call with some arguments and keywords, if it has one for their types."""
OPERATORS: dict[object, Callable[..., Any]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv},
    **{
        ast.FloorDiv: operator.floordiv,
        ast.Mod: operator.mod,
        ast.Pow: operator.pow,
        ast.MatMult: operator.matmul,
    },
    **{ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor},
    **{ast.LShift: operator.lshift, ast.RShift: operator.rshift, ast.Eq: operator.eq, ast.NotEq: operator.ne},
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
    **{ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert, ast.Not: operator.not_},
    "getitem": operator.getitem,
}
"""The functions by which an extension defines the operators of its own types."""


class Table:
    def __init__(self) -> None:
        self._resolvers: dict[Any, list[tuple[int, Resolver]]] = {}

    def add(self, key: Any, resolver: Resolver, precedence: int) -> None:
        entries = self._resolvers.setdefault(key, [])
        entries.append((precedence, resolver))
        entries.sort(key=lambda entry: -entry[0])

    def __contains__(self, key: Any) -> bool:
        return type(key).__hash__ is not None and key in self._resolvers

    def find(self, key: Any, arguments: Sequence[Value], keywords: dict[str, Value]) -> FunctionType | None:
        entries = self._resolvers[key] if key in self else ()
        return next(filter(None, (resolve(arguments, keywords) for _, resolve in entries)), None)


FUNCTIONS, METHODS, ATTRIBUTES = Table(), Table(), Table()


class LowLevel:
    """Extensions that write their own code, through the translator that they are given. These are none."""

    def defines(self, function: Any) -> bool:
        return False

    def call(
        self, translator: Any, function: Any, arguments: Sequence[Value], keywords: dict[str, Value]
    ) -> Value | None:
        """None if no extension takes these arguments."""
        return None

    def cast(self, translator: Any, value: Value, target: Type) -> Value | None:
        return None

    def attribute(self, translator: Any, owner: Value, name: str) -> Value | None:
        return None


low_level = LowLevel()
