"""The enums and the plain structs of the API's headers, for Python."""

from __future__ import annotations

import ctypes
import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

HEADERS = [Path(__file__).with_name(f"{name}.h") for name in ("types", "texture_types", "refused_types")]
MEMORY = memoryview((ctypes.c_char * (1 << 62)).from_address(0)).cast("B")
"""The process's, by address. It is several times as quick as making a ctypes object for each access."""
_SCALARS: dict[str, Any] = {
    "char": ctypes.c_char,
    "unsigned char": ctypes.c_uint8,
    "unsigned short": ctypes.c_uint16,
    "int": ctypes.c_int,
    "hipDevice_t": ctypes.c_int,
    "hipError_t": ctypes.c_int,
    "hiprtcResult": ctypes.c_int,
    "hiprtcJITInputType": ctypes.c_int,
    "unsigned": ctypes.c_uint,
    "bool": ctypes.c_bool,
    "float": ctypes.c_float,
}
_DEFINITION = re.compile(r"typedef (enum|struct) (\w+) \{([^{}]*)\}")
_DECLARATOR = re.compile(r"(\w+)(?:\[(\d+)\]| : (\d+))?")


@functools.cache
def _definitions() -> dict[str, tuple[str, str]]:
    text = "".join(header.read_text() for header in HEADERS).replace("const ", "")
    found = {name: (kind, " ".join(body.split())) for kind, name, body in _DEFINITION.findall(text)}
    return found | {"dim3": ("struct", "unsigned x, y, z;")}


def is_struct(name: str) -> bool:
    return _definitions().get(name, ("", ""))[0] == "struct"


@functools.cache
def enumerators(name: str) -> dict[int, str]:
    names, value = {}, -1
    for item in _definitions()[name][1].split(","):
        enumerator, _, given = item.partition("=")
        value = int(given) if given else value + 1
        names[value] = enumerator.strip()
    return names


@functools.cache
def ctype(name: str) -> Any:
    """The ctypes type for a C type. Pointers, handles and sizes are all 64-bit words."""
    if name not in _definitions():
        return _SCALARS.get(name, ctypes.c_uint64)
    kind, body = _definitions()[name]
    if kind == "enum":
        return ctypes.c_int
    fields: list[tuple[Any, ...]] = []
    for declaration in body.rstrip(";").split(";"):
        type_name, _, declarators = declaration.strip().partition(" ")
        for field, length, bits in _DECLARATOR.findall(declarators):
            item = ctype(type_name) * int(length) if length else ctype(type_name)
            fields.append((field, item, int(bits)) if bits else (field, item))
    return type(name, (ctypes.Structure,), {"_fields_": fields})


def store(name: str, address: int, values: Mapping[str, Any]) -> None:
    """Fill the struct at an address from the values that it has fields for. Other fields are zero."""
    struct = ctype(name)
    filled = struct(**{field[0]: values[field[0]] for field in struct._fields_ if field[0] in values})
    ctypes.memmove(address, ctypes.byref(filled), ctypes.sizeof(filled))


def word(address: int) -> int:
    return ctypes.c_uint64.from_address(address).value


def words(address: int, count: int) -> list[int]:
    return list((ctypes.c_uint64 * count).from_address(address)) if address and count > 0 else []


def array(first: Any, count: int) -> Any:
    """The structs from one on."""
    return (type(first) * count).from_address(ctypes.addressof(first))


def string(address: int) -> str:
    return ctypes.string_at(address).decode(errors="replace") if address else ""
