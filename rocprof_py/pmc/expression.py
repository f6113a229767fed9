"""rocprof's language for derived metrics, parsed into a tree.

Unlike in rocprof, `+` and `-` group from the left, and white space and decimal fractions are allowed.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from rocprof_py.errors import RocprofError

REDUCTIONS = ("sum", "avr", "min", "max")
_TOKEN = re.compile(r"\d+(?:\.\d+)?(?:[eE][-+]?\d+)?(?!\w)|\w+|\S", re.ASCII)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_MAX_TOKENS = 400


@dataclass(frozen=True, slots=True)
class Name:
    """A counter, one of its instances, a metric or a constant."""

    name: str
    instance: int | None = None


@dataclass(frozen=True, slots=True)
class Reduction:
    """One of `REDUCTIONS` over the first `count` instances of a basic counter."""

    function: str
    name: str
    count: int


@dataclass(frozen=True, slots=True)
class Operation:
    operator: str
    left: Expression
    right: Expression


Expression = float | Name | Reduction | Operation


def parse(text: str) -> Expression:
    parser = _Parser(text)
    expression = parser.terms()
    parser.expect("")
    return expression


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = ["", *reversed(_TOKEN.findall(text))]
        if len(self._tokens) > _MAX_TOKENS:
            raise RocprofError("the expression is too long", remedy="Split it into several metrics.")

    def terms(self) -> Expression:
        result = self._factors()
        while self._tokens[-1] in ("+", "-"):
            result = Operation(self._tokens.pop(), result, self._factors())
        return result

    def expect(self, token: str) -> None:
        if self._tokens[-1] != token:
            raise self._error(repr(token) if token else "an operator")
        self._tokens.pop()

    def _factors(self) -> Expression:
        result = self._operand()
        while self._tokens[-1] in ("*", "/"):
            result = Operation(self._tokens.pop(), result, self._operand())
        return result

    def _operand(self) -> Expression:
        token = self._tokens[-1]
        if token == "-":
            return Operation(self._tokens.pop(), 0.0, self._operand())
        if token == "(":
            self.expect("(")
            inner = self.terms()
            self.expect(")")
            return inner
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?", token):
            return float(self._tokens.pop())
        name = self._name()
        if self._tokens[-1] == "[":
            return Name(name, self._integer("[", "]"))
        if self._tokens[-1] != "(":
            return Name(name)
        if name.lower() not in REDUCTIONS:
            remedy = f"The functions are {', '.join(REDUCTIONS)}, as in sum(TCC_HIT,32)."
            raise RocprofError(f"unknown function {name!r} in {self._text!r}", remedy=remedy)
        self.expect("(")
        return Reduction(name.lower(), self._name(), self._integer(",", ")"))

    def _name(self) -> str:
        if not _NAME.fullmatch(self._tokens[-1]):
            raise self._error("a name or a number")
        return self._tokens.pop()

    def _integer(self, before: str, after: str) -> int:
        self.expect(before)
        if not re.fullmatch(r"[0-9]{1,9}", self._tokens[-1]):
            raise self._error("a whole number")
        value = int(self._tokens.pop())
        self.expect(after)
        return value

    def _error(self, wanted: str) -> RocprofError:
        found = repr(self._tokens[-1]) if self._tokens[-1] else "the end"
        return RocprofError(f"expected {wanted} but found {found} in the expression {self._text!r}")
