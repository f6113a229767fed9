"""Finding the syntax tree of a Python function, and the objects that its free names refer to."""

from __future__ import annotations

import ast
import builtins
import functools
import linecache
import os
import sys
import textwrap
import weakref
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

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

    def is_local(self, name: str) -> bool:
        return name in self.function.__code__.co_varnames + self.function.__code__.co_cellvars

    def captured(self, name: str) -> Any:
        """What a closure variable, a global or a built-in is now. Raises `KeyError` if it is unset."""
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


def read_text(function: FunctionType) -> list[str]:
    """The lines of a function's file, as first seen: a later edit must not change a kernel."""
    if function not in _texts:
        name = function.__code__.co_filename
        linecache.checkcache(name)
        lines = linecache.getlines(name, function.__globals__)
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
            remedy="Define kernels in a file or a notebook cell, not in exec() or at the plain prompt.",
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
