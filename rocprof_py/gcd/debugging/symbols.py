"""A code object's functions, scopes and statements, from DWARF."""

from __future__ import annotations

import contextlib
import functools
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.elf.elffile import ELFFile

from rocprof_py.gcd.code_object import CodeObject, KernelInfo
from rocprof_py.gcd.debugging.types import Type, attribute, declaration_of, is_overaligned, name_of, type_of
from rocprof_py.gcd.inspection.source_lines import (
    breakpoints,
    code_spans,
    demangled,
    files_of,
    is_users,
    names_function,
    names_line,
    source_map,
)
from rocprof_py.gcd.interface import SourceLine

_FUNCTIONS = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
_VARIABLES = ("DW_TAG_variable", "DW_TAG_formal_parameter")
BUILT_INS = ("threadIdx", "blockIdx", "blockDim", "gridDim")
_FRAME_POINTER = 32 + 33
"""DWARF's number for s33."""


class Variable(NamedTuple):
    name: str
    type: Type
    is_argument: bool
    offset: int | None
    """In its function's frame of private memory. None if it is not there."""
    constant: int | None
    die: Any


@dataclass(eq=False)
class Scope:
    """A function, an inlined call of one, or a block."""

    die: Any
    spans: list[range]
    parent: Scope | None
    call: SourceLine | None = None
    """Where it is inlined."""
    children: list[Scope] = field(default_factory=list)
    is_kernel: bool = False

    @property
    def is_function(self) -> bool:
        return self.die.tag in _FUNCTIONS

    @property
    def function(self) -> Scope:
        return self if self.is_function or not self.parent else self.parent.function

    @property
    def outermost(self) -> Scope:
        return self.parent.outermost if self.parent else self

    @functools.cached_property
    def variables(self) -> list[Variable]:
        base = _operation(self.outermost.die, "frame_base")
        has_frame = base == ("DW_OP_regx", _FRAME_POINTER) or self.outermost.is_kernel
        found = []
        for die in self.die.iter_children():
            if die.tag in _VARIABLES and name_of(die):
                operation, offset = _operation(die, "location")
                offset = offset if has_frame and operation == "DW_OP_fbreg" else None
                constant = attribute(die, "const_value") if type_of(die).kind in "iub" else None
                is_argument = die.tag == _VARIABLES[1]
                found.append(Variable(name_of(die), type_of(die), is_argument, offset, constant, die))
        return found

    @property
    def namespaces(self) -> list[str]:
        return _namespaces(self.die)

    @property
    def placeless(self) -> list[Variable]:
        """In unoptimised code, these are `__shared__`."""
        return [item for item in self.variables if item.offset is None and item.constant is None]

    @functools.cached_property
    def is_unoptimised(self) -> bool:
        """Whether every argument has its place in the frame."""
        arguments = [variable for variable in self.outermost.variables if variable.is_argument]
        return all(item.offset is not None for item in arguments) and any(
            item.offset is not None for item in self.outermost.variables
        )


def _namespaces(die: Any) -> list[str]:
    """And classes, the outermost first."""
    names, owner = [], declaration_of(die).get_parent()
    while owner and owner.get_parent():
        names.append(name_of(owner))
        owner = owner.get_parent()
    return list(filter(None, reversed(names)))


def _operation(die: Any, name: str) -> tuple[str, Any]:
    """The only operation of an expression, and its first operand."""
    own = die.attributes.get(f"DW_AT_{name}")
    if own and own.form in ("DW_FORM_exprloc", "DW_FORM_block1"):
        with contextlib.suppress(KeyError):  # AMD's compiler has operations of its own.
            operations = DWARFExprParser(die.cu.structs).parse_expr(own.value)
            if len(operations) == 1 and operations[0].args:
                return operations[0].op_name, operations[0].args[0]
    return "", None


class Place(NamedTuple):
    """One function's part in an instruction."""

    function: str
    line: SourceLine | None
    scope: Scope | None


class Symbols:
    def __init__(self, code: CodeObject) -> None:
        self.code = code
        self._functions: list[Scope] = []
        self.statements: set[int] = set()
        """The addresses at which one begins."""
        self._bodies: list[int] = []
        self._has_global_lds = False
        self.globals: dict[str, tuple[int, Type]] = {}
        # pyelftools reports damage with exceptions of many kinds, and the debugger can do without symbols.
        with contextlib.suppress(Exception):
            dwarf: Any = ELFFile(io.BytesIO(code.data)).get_dwarf_info(relocate_dwarf_sections=False)
            for unit in dwarf.iter_CUs():
                program = dwarf.line_program_for_CU(unit)
                rows = [entry.state for entry in program.get_entries() if entry.state]
                self.statements |= {row.address for row in rows if row.is_stmt and row.line}
                self._bodies += [row.address for row in rows if row.prologue_end]
                self._read(dwarf, unit.get_top_DIE(), None, files_of(program, unit))
        self.places, self.body = functools.cache(self._places), functools.cache(self._body)

    def _read(self, dwarf: Any, owner: Any, parent: Scope | None, files: dict[int, str]) -> None:
        for die in owner.iter_children():
            if die.tag == "DW_TAG_namespace":
                self._read(dwarf, die, None, files)
            elif die.tag == "DW_TAG_variable" and not parent:
                name = os.fsdecode(attribute(die, "linkage_name") or b"") or name_of(die)
                if name in self.code.variables:
                    full = "::".join([*_namespaces(die), name_of(die)])
                    self.globals[full] = self.code.variables[name].offset, type_of(die)
                elif attribute(die, "const_value") is None and name_of(die) not in BUILT_INS and name_of(die):
                    self._has_global_lds = True
            elif spans := list(code_spans(dwarf, die.cu, die)):
                line = attribute(die, "call_line")
                scope = Scope(
                    die, spans, parent, line and SourceLine(files[attribute(die, "call_file")], line)
                )
                scope.is_kernel = not parent and any(
                    k.entry == spans[0].start for k in self.code.kernels.values()
                )
                (parent.children if parent else self._functions).append(scope)
                self._read(dwarf, die, scope, files)

    def _innermost(self, pc: int) -> Scope | None:
        scope, candidates = None, self._functions
        while inner := next((item for item in candidates if any(pc in span for span in item.spans)), None):
            scope, candidates = inner, inner.children
        return scope

    def _places(self, pc: int) -> list[Place]:
        """The innermost first. What is inlined from a library into the user's code is left out."""
        scope, line = self._innermost(pc), source_map(self.code).innermost(pc)
        if scope is None:
            names = (name for name, at in self.code.functions.items() if 0 <= pc - at.offset < at.size)
            return [Place(demangled(next(names, "??")).partition("(")[0], line, None)]
        places = []
        while scope:
            function = scope.function
            places.append(Place(name_of(function.die), line, scope))
            scope, line = function.parent, function.call
        first = next((index for index, place in enumerate(places) if place.line and is_users(place.line)), 0)
        return places[first:]

    def _body(self, scope: Scope) -> int:
        """Where a function's arguments are in place."""
        if scope.namespaces == ["python"] and scope.is_unoptimised:  # Its first line sets up the variables.
            lines, head = source_map(self.code), attribute(scope.die, "decl_line")
            own = (pc for pc in self.statements if any(pc in span for span in scope.spans))
            if later := [pc for pc in own if (line := lines.innermost(pc)) and line.line != head]:
                return min(later)
        if scope.parent:
            return min((pc for pc in self.statements if pc in scope.spans[0]), default=scope.spans[0].start)
        return min((pc for pc in self._bodies if pc in scope.spans[0]), default=scope.spans[0].start)

    def lds_offsets(self, kernel: Scope, lds_bytes: int) -> dict[str, int]:
        """Of a kernel's `__shared__` variables, for which DWARF has no place.

        LLVM sorts them by alignment, size and symbol. That is followed only where they fill the LDS with no
        gap, and nothing else could be there.
        """

        def order(variable: Variable) -> tuple[int, int, str]:
            size = variable.type.size
            return -min(1 << (size - 1).bit_length(), 16), -size, f"{len(variable.name)}{variable.name}"

        others = _all([*kernel.children, *(scope for scope in self._functions if not scope.is_kernel)])
        if self._has_global_lds or not kernel.is_unoptimised or any(scope.placeless for scope in others):
            return {}
        offsets, end = {}, 0
        for variable in sorted(kernel.placeless, key=order):
            is_unusual = attribute(variable.die, "alignment") or is_overaligned(variable.die)
            if end % order(variable)[0] or (is_unusual and len(kernel.placeless) > 1):
                return {}
            offsets[variable.name], end = end, end + variable.type.size
        return offsets if end == lds_bytes or (len(offsets) == 1 and 0 < lds_bytes - end < 16 <= end) else {}

    def stops(self, kernel: KernelInfo, where: str) -> set[int]:
        """For `FILE:LINE`, a function's name or `*ADDRESS`."""
        if where.startswith("*"):
            return {int(where[1:], 0)}
        own = self._innermost(kernel.entry)
        if not (own and own.is_unoptimised):
            return set(breakpoints(self.code, kernel, where))
        if not where.rpartition(":")[2].isdigit():
            functions = (scope for scope in _all(self._functions) if scope.is_function)
            return {self.body(scope) for scope in functions if names_function(where, _mangled(scope))}
        first: dict[Scope, int] = {}
        for pc in sorted(self.statements):
            if names_line(where, source_map(self.code).line(pc)):
                scope = self.places(pc)[0].scope
                if scope and pc >= self.body(scope.outermost):
                    first.setdefault(scope.function, pc)
        return set(first.values())


def _mangled(scope: Scope) -> str:
    return os.fsdecode(attribute(scope.die, "linkage_name") or b"") or name_of(scope.die)


def _all(scopes: list[Scope]) -> Iterator[Scope]:
    for scope in scopes:
        yield scope
        yield from _all(scope.children)


@functools.lru_cache(maxsize=16)
def symbols_of(code: CodeObject) -> Symbols:
    return Symbols(code)
