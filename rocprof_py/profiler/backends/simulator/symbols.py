"""Names for addresses in the host's programs and libraries, from their symbols and debugging information."""

from __future__ import annotations

import bisect
import contextlib
import mmap
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rocprof_py.trace.names import normalised

_SYMBOL = np.dtype("<u4, u1, u1, <u2, <u8, <u8")
_ALL_SYMBOLS, _EXPORTED_SYMBOLS = (b".symtab", b".strtab"), (b".dynsym", b".dynstr")
_FUNCTION_TYPES = (2, 10)
_MAX_DEBUG_BYTES = 2 << 20
"""Of the units that are searched for inlined functions, which takes about two seconds for each megabyte."""
_UNREADABLE = "could not be read in full, so some of its sampled functions have no names"
_STRIPPED = "is stripped, so its sampled functions have no names"
_TOO_LARGE = (
    "has too much debugging information to search, so inlined functions count as their callers. "
    "Build it with -g1 in place of -g"
)


class Found(NamedTuple):
    functions: list[list[str]]
    """For each address its function, if that is known, and then those inlined there."""
    lack: str = ""
    """What the file would need for more names."""


def functions_at(path: str, addresses: Sequence[int], *, with_inlined: bool) -> Found:
    """The addresses ascend."""
    found: list[list[str]] = [[] for _ in addresses]
    lack = _UNREADABLE
    # A damaged file raises exceptions of many kinds, and a name is never worth the profile.
    with contextlib.suppress(Exception), open(path, "rb") as file:
        sections = _sections(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
        table, strings = _ALL_SYMBOLS if _ALL_SYMBOLS[0] in sections else _EXPORTED_SYMBOLS
        symbols = _symbols(np.frombuffer(sections[table], _SYMBOL), bytes(sections[strings]), addresses)
        found = [[_readable(name)] if name else [] for name in symbols]
        unnamed = "" if _ALL_SYMBOLS[0] in sections or all(found) else _STRIPPED
        if with_inlined and b".debug_info" in sections:
            from elftools.elf.elffile import ELFFile

            dwarf = ELFFile(file).get_dwarf_info(relocate_dwarf_sections=False)
            for position, name in _inlined(dwarf, addresses):
                if not name:
                    unnamed = _TOO_LARGE
                elif [_readable(name)] != found[position][-1:]:  # GCC inlines a part of a function in itself.
                    found[position].append(_readable(name))
        lack = unnamed
    return Found(found, lack)


def _sections(elf: mmap.mmap) -> dict[bytes, memoryview]:
    """By name. pyelftools would parse each one, which for a few libraries takes longer than all the rest."""
    offset, count, of_names = struct.unpack_from("<Q12xHH", elf, 40)
    headers = [struct.unpack_from("<I20xQQ", elf, offset + 64 * number) for number in range(count)]
    names = headers[of_names][1]
    return {
        elf[names + name : elf.find(b"\0", names + name)]: memoryview(elf)[start : start + size]
        for name, start, size in headers
    }


def _readable(symbol: bytes) -> str:
    """The compiler's copies of a function, such as `f.cold` and `f.constprop.0`, are that function."""
    name = symbol.decode(errors="replace")
    return normalised(name.partition(".")[0] or name).partition("@")[0]


def _symbols(rows: Any, strings: bytes, addresses: Sequence[int]) -> Iterator[bytes]:
    rows = rows[np.isin(rows["f1"] & 15, _FUNCTION_TYPES) & (rows["f5"] > 0)]
    rows = rows[np.argsort(rows["f4"], kind="stable")]
    name, begin, size = (rows[field].astype(np.int64) for field in ("f0", "f4", "f5"))
    for address, after in zip(addresses, np.searchsorted(begin, addresses, side="right"), strict=True):
        is_inside = after and address < begin[after - 1] + size[after - 1]
        aliases = name[np.searchsorted(begin, begin[after - 1]) : after] if is_inside else ()
        spellings = (strings[start : strings.index(0, start)] for start in aliases)
        yield min(spellings, key=lambda text: (text.startswith(b"_"), len(text)), default=b"")


def _inlined(dwarf: Any, addresses: Sequence[int]) -> Iterator[tuple[int, bytes]]:
    """Positions among the addresses, each with the functions inlined there, the outermost first.

    An empty name stands for a unit that was too large to search.
    """
    from rocprof_py.gcd.inspection.source_lines import code_spans

    def within(unit: Any, entry: Any) -> list[int]:
        return [
            position
            for span in code_spans(dwarf, unit, entry)
            for position in range(*(bisect.bisect_left(addresses, edge) for edge in (span.start, span.stop)))
        ]

    def search(unit: Any, parent: Any) -> Iterator[tuple[int, bytes]]:
        for entry in parent.iter_children():
            if entry.tag in ("DW_TAG_namespace", "DW_TAG_lexical_block"):
                yield from search(unit, entry)
            elif entry.tag in ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine") and (
                positions := within(unit, entry)
            ):
                if entry.tag == "DW_TAG_inlined_subroutine" and (name := _name(entry)):
                    yield from ((position, name) for position in positions)
                yield from search(unit, entry)

    room = _MAX_DEBUG_BYTES
    for unit in dwarf.iter_CUs():
        positions = within(unit, unit.get_top_DIE())
        if positions and unit.size > room:
            yield positions[0], b""
        elif positions:
            room -= unit.size
            yield from search(unit, unit.get_top_DIE())


def _name(entry: Any) -> bytes:
    for link in ("DW_AT_abstract_origin", "DW_AT_specification"):
        if link in entry.attributes and "DW_AT_linkage_name" not in entry.attributes:
            entry = entry.get_DIE_from_attribute(link)
    name = entry.attributes.get("DW_AT_linkage_name") or entry.attributes.get("DW_AT_name")
    return bytes(name.value) if name else b""
