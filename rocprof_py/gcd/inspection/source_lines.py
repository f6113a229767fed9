"""From instructions to the user's source lines, through the code object's line tables."""

from __future__ import annotations

import bisect
import functools
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from rocprof_py.gcd.code_object import CodeObject, KernelInfo
from rocprof_py.gcd.interface import SourceLine

# Code from these places is charged to the line that called it.
_LIBRARIES = (str(Path(__file__).parents[2]) + os.sep, "/usr/", "/opt/rocm")
_LIBRARY_WORDS = ("/ziglang/", "/include/hip/", "/include/rocprof/", "/triton/language/")


def is_users(place: SourceLine) -> bool:
    return not place.path.startswith(_LIBRARIES) and not any(word in place.path for word in _LIBRARY_WORDS)


class SourceMap:
    """An ELF file's line tables. Without any, or with damaged ones, no address has a line."""

    def __init__(self, data: bytes, *, exact: bool = False) -> None:
        """What the compiler made up or merged stays with the line before it, or if `exact` has none."""
        self._exact = exact
        self._rows: list[tuple[int, SourceLine | None]] = []
        self._inlined: list[tuple[range, SourceLine]] = []
        try:
            elf = ELFFile(io.BytesIO(data))
            dwarf: Any = elf.get_dwarf_info(relocate_dwarf_sections=False)
            for unit in dwarf.iter_CUs() if dwarf.has_debug_info else ():
                self._read(dwarf, unit)
        except Exception:  # pyelftools reports damage with exceptions of many kinds, and lines are optional.
            self._rows, self._inlined = [], []
        self._rows.sort(key=lambda row: (row[0], row[1] is not None))
        self._addresses = [address for address, _ in self._rows]

    def line(self, pc: int) -> SourceLine | None:
        """The innermost of the user's own lines that an instruction belongs to."""
        index, innermost = bisect.bisect_right(self._addresses, pc) - 1, self.innermost(pc)
        if innermost is None or is_users(innermost):
            return innermost
        callers = [site for span, site in self._inlined if self._addresses[index] in span or pc in span]
        return next(filter(is_users, reversed(callers)), innermost)

    def innermost(self, pc: int) -> SourceLine | None:
        index = bisect.bisect_right(self._addresses, pc) - 1
        return self._rows[index][1] if index >= 0 else None

    def covers(self, pc: int) -> bool:
        return bool(self._rows) and self._addresses[0] <= pc < self._addresses[-1]

    def _read(self, dwarf: Any, unit: Any) -> None:
        program = dwarf.line_program_for_CU(unit)
        files = files_of(program, unit)
        for entry in program.get_entries():
            state = entry.state
            if state and (state.end_sequence or state.line or self._exact):
                has_line = state.line and not state.end_sequence
                self._rows.append(
                    (state.address, SourceLine(files[state.file], state.line) if has_line else None)
                )
        for die in unit.iter_DIEs():
            attributes = die.attributes
            if die.tag == "DW_TAG_inlined_subroutine" and "DW_AT_call_line" in attributes:
                site = SourceLine(
                    files[attributes["DW_AT_call_file"].value], attributes["DW_AT_call_line"].value
                )
                self._inlined += [(span, site) for span in code_spans(dwarf, unit, die) if site.line]


def files_of(program: Any, unit: Any) -> dict[int, str]:
    """Before DWARF 5, files count from 1 and directory 0 is left out."""
    modern = program["version"] >= 5
    home = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    root = home.value if home else b""
    directories = list(program["include_directory"]) if modern else [root, *program["include_directory"]]
    return {
        number: os.fsdecode(os.path.normpath(os.path.join(root, directories[entry.dir_index], entry.name)))
        for number, entry in enumerate(program["file_entry"], 0 if modern else 1)
    }


def code_spans(dwarf: Any, unit: Any, die: Any) -> Iterator[range]:
    attributes = die.attributes
    if "DW_AT_high_pc" in attributes:
        low, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
        yield range(low, high.value if high.form.startswith("DW_FORM_addr") else low + high.value)
    elif "DW_AT_ranges" in attributes:
        start = unit.get_top_DIE().attributes.get("DW_AT_low_pc")
        base = start.value if start else 0
        for entry in dwarf.range_lists().get_range_list_at_offset(attributes["DW_AT_ranges"].value, unit):
            if hasattr(entry, "base_address"):
                base = entry.base_address
            else:
                origin = 0 if entry.is_absolute else base
                yield range(origin + entry.begin_offset, origin + entry.end_offset)


@functools.lru_cache(maxsize=16)
def source_map(code: CodeObject) -> SourceMap:
    return SourceMap(code.data)


def demangled(name: str) -> str:
    if not name.startswith("_Z"):  # The demangler reads types too, and would take `f` for `float`.
        return name
    import pycxxfilt

    try:
        return str(pycxxfilt.demangle(name) or name)
    except ValueError:
        return name


def names_function(where: str, mangled: str) -> bool:
    full = demangled(mangled)
    plain = full.split("(")[0].split("<")[0].split(" ")[-1]
    return where in (mangled, full, plain, plain.split("::")[-1])


def names_line(where: str, place: SourceLine | None) -> bool:
    path, _, line = where.rpartition(":")
    tail = os.sep + os.path.normpath(path).lstrip(os.sep)
    return bool(place and place.line == int(line) and (os.sep + place.path).endswith(tail))


def breakpoints(code: CodeObject, kernel: KernelInfo, where: str) -> frozenset[int]:
    """Where waves halt in this kernel for `FILE:LINE` or for a kernel's name."""
    from rocprof_py.gcd.engine.flow import Flow

    if not where.rpartition(":")[2].isdigit():
        return frozenset([Flow(code, kernel).entry.pc] if names_function(where, kernel.name) else [])
    # The compiler hoists parts of a line far up, its scalar work most of all, and even above a barrier.
    code_in_order = [instruction for block in Flow(code, kernel).blocks for instruction in block.instructions]
    own = [
        instruction
        for instruction in code_in_order
        if names_line(where, source_map(code).line(instruction.pc))
    ]
    vector = [instruction.pc for instruction in own if not instruction.name.startswith("s_")]
    if not vector:
        return frozenset(instruction.pc for instruction in own[:1])
    accesses = [i.pc for i in own if not i.name.startswith(("s_", "v_"))] or vector
    barriers = [i.pc for i in code_in_order if i.name == "s_barrier" and i.pc < accesses[0]]
    return frozenset([next(pc for pc in vector if pc > max(barriers, default=-1))])
