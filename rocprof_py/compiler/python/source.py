"""Finding the syntax tree of a Python function, and the objects that its free names refer to."""

from __future__ import annotations
import __future__

import ast
import builtins
import collections
import contextlib
import dis
import functools
import linecache
import os
import sys
import textwrap
import warnings
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np

from rocprof_py.errors import CompileError


@dataclass(frozen=True)
class Source:
    """A Python function with its text."""

    function: FunctionType
    node: ast.FunctionDef | ast.Lambda
    lines: list[str]

    @property
    def path(self) -> str:
        name = self.function.__code__.co_filename
        return os.path.abspath(name) if os.path.isfile(name) else name

    @property
    def body(self) -> list[ast.stmt]:
        if isinstance(self.node, ast.Lambda):
            return [ast.copy_location(ast.Return(self.node.body), self.node.body)]
        return self.node.body

    def _own_nodes(self) -> Iterator[ast.AST]:
        """Not those of inner functions."""
        pending: list[ast.AST] = list(self.body)
        for node in pending:
            yield node
            pending += () if isinstance(node, ast.FunctionDef | ast.Lambda) else ast.iter_child_nodes(node)

    @functools.cached_property
    def nonlocals(self) -> tuple[str, ...]:
        statements = (node for node in self._own_nodes() if isinstance(node, ast.Nonlocal))
        return tuple(name for statement in statements for name in statement.names)

    @property
    def returns_value(self) -> bool:
        values = (node.value for node in self._own_nodes() if isinstance(node, ast.Return))
        return any(value and ast.unparse(value) != "None" for value in values)

    def is_local(self, name: str) -> bool:
        return name in self.function.__code__.co_varnames + self.function.__code__.co_cellvars

    def inner(self, node: ast.FunctionDef | ast.Lambda) -> FunctionType:
        """The function that a `def` or a `lambda` in this one makes, with empty cells for our variables."""
        outer = self.function
        code = next(c for c in outer.__code__.co_consts if isinstance(c, CodeType) and _defines(node, c))
        cells = dict(zip(outer.__code__.co_freevars, outer.__closure__ or (), strict=True))
        closure = tuple(cells.get(name) or CellType() for name in code.co_freevars)
        function = with_text(FunctionType(code, outer.__globals__, closure=closure), self.lines)
        _frozen[function] = {k: v for k, v in _frozen.get(outer, {}).items() if not self.is_local(k)}
        return function

    def captured(self, name: str) -> Any:
        """What a closure variable, a global or a built-in is now. Raises `KeyError` if it is unset."""
        if name in _frozen.get(self.function, ()):
            return _frozen[self.function][name]
        cells = dict(zip(self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True))
        if name in cells:
            try:
                return cells[name].cell_contents
            except ValueError:
                raise KeyError(name) from None
        scope = self.function.__globals__
        return scope[name] if name in scope else vars(builtins)[name]

    def excerpt(self, node: ast.expr | ast.stmt) -> str:
        """The line of a node, with a mark under it."""
        line = self.lines[node.lineno - 1].rstrip().encode()
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        before, inside = line[: node.col_offset].decode(), line[node.col_offset : end].decode()
        return textwrap.indent(
            f"{line.decode().lstrip()}\n{' ' * len(before.lstrip())}{'^' * len(inside)}", "    "
        )


_texts: weakref.WeakKeyDictionary[FunctionType, list[str]] = weakref.WeakKeyDictionary()
_frozen: weakref.WeakKeyDictionary[FunctionType, dict[str, Any]] = weakref.WeakKeyDictionary()
_compiled: collections.deque[str] = collections.deque(maxlen=4096)
"""The latest texts that defined a function and came from no file."""


def with_text(function: FunctionType, lines: list[str]) -> FunctionType:
    _texts[function] = lines
    return function


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def frozen(function: FunctionType, anew: bool = False) -> FunctionType:
    """A copy, which is translated with the values that its outer variables have now.

    What was frozen before stays so, unless `anew`.
    """
    code = function.__code__
    copy = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
    functools.update_wrapper(with_text(copy, read_text(function)), function)
    copy.__kwdefaults__ = function.__kwdefaults__
    del copy.__wrapped__  # type: ignore[attr-defined]
    loads = (step for inner in _nested(code) for step in dis.get_instructions(inner))
    names = {step.argval for step in loads if step.opname == "LOAD_GLOBAL"} & function.__globals__.keys()
    values = {name: function.__globals__[name] for name in names}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It is still unset.
            values[name] = cell.cell_contents
    values.pop(code.co_name, None)  # A recursive call is of the function that is being defined.
    values |= {name: value.copy() for name, value in values.items() if type(value) is np.ndarray}
    _frozen[copy] = values if anew else {**values, **_frozen.get(function, {})}
    return copy


@functools.cache
def remember_compiled_text() -> None:
    """From now on, functions that `exec` or `eval` makes have their source too."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "compile" and isinstance(arguments[0], str | bytes):
            text = arguments[0] if isinstance(arguments[0], str) else arguments[0].decode(errors="replace")
            if ("def" in text or "lambda" in text) and arguments[1] and not os.path.isfile(arguments[1]):
                _compiled.append(text)

    sys.addaudithook(hook)


def _remembered_text(code: CodeType) -> list[str]:
    """The text that compiles to the very same code."""
    for text in reversed(list(_compiled)):
        if code.co_name.strip("<>") in text:
            with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                flags = code.co_flags & __future__.annotations.compiler_flag
                if code in _nested(compile(text, "", "exec", flags, dont_inherit=True)):
                    return text.splitlines(keepends=True)
    return []


def read_text(function: FunctionType) -> list[str]:
    """The lines of a function's file, as first seen: a later edit must not change a kernel."""
    if function not in _texts:
        code = function.__code__
        name = code.co_filename
        linecache.checkcache(name)
        lines = [] if os.path.isfile(name) else _remembered_text(code)
        lines = lines or linecache.getlines(name, function.__globals__)
        if not lines and name == "<string>" and "-c" in sys.orig_argv[:-1]:
            lines = sys.orig_argv[sys.orig_argv.index("-c") + 1].splitlines(keepends=True)
        _texts[function] = lines
    return _texts[function]


def find_source(function: FunctionType) -> Source:
    code, lines = function.__code__, read_text(function)
    candidates = [node for node in _functions("".join(lines)) if _defines(node, code)]
    if not candidates:
        raise CompileError(
            f"cannot find the source of {function.__name__}, which is needed to compile it",
            path=code.co_filename,
            remedy="Define kernels in a file or a notebook cell. exec() works once numba.cuda is imported.",
        )
    return Source(function, candidates[-1], lines)


@functools.lru_cache(maxsize=16)
def _functions(text: str) -> list[ast.FunctionDef | ast.Lambda]:
    try:
        tree = compile(text, "", "exec", ast.PyCF_ONLY_AST | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError:
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]


def _defines(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    # Several lambdas may share a line, so the columns of the instructions have to agree too.
    starts_here = (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno)
    return starts_here and all(_within(position, node) for position in code.co_positions())


def _within(position: tuple[int | None, ...], node: ast.Lambda) -> bool:
    line, _, column, end_column = position
    if line is None or not column or not end_column:
        return True
    return (
        (node.lineno, node.col_offset) <= (line, column) <= (node.end_lineno or 0, node.end_col_offset or 0)
    )
