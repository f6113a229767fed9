"""Loading what a wheel for ROCm is linked with into this process, whose loader's path is settled by now.

The loader takes a library that it already has under the same name, so the wheel then finds ours.
"""

from __future__ import annotations

import ctypes
import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from rocprof_py.libraries import absent, catalogue, installation
from rocprof_py.native import cache
from rocprof_py.recording import native
from rocprof_py.runtime.abi import root
from rocprof_py.sdk import stand_ins

_SONAME = re.compile(r"lib([\w-]+)\.so(\.\d+)")
_FOR_REAL_LIBRARIES = ("libamdhip64.so.5", "libamdhip64.so.6", "libamdhip64.so.7")
_OPENED_LATER = "libhiprtc.so.7"


class _Needs(msgspec.Struct):
    libraries: list[str]
    symbols: list[str]


def _read_needs(binaries: Sequence[Path]) -> bytes:
    from elftools.elf.elffile import ELFFile

    libraries, symbols = set(), set()
    for path in binaries:
        with path.open("rb") as file:
            elf: Any = ELFFile(file)
            tags = (tag for section in elf.iter_sections("SHT_DYNAMIC") for tag in section.iter_tags())
            own = {tag.needed for tag in tags if tag["d_tag"] == "DT_NEEDED"}
            libraries |= own
            if any(name.startswith(f"lib{stem}.") for name in own for stem in absent.LIBRARIES):
                table = (
                    item for section in elf.iter_sections("SHT_DYNSYM") for item in section.iter_symbols()
                )
                symbols |= {item.name for item in table if item["st_shndx"] == "SHN_UNDEF"}
    return msgspec.json.encode(_Needs(sorted(libraries), sorted(symbols)))


def load_for(directories: Sequence[Path], mode: int = ctypes.RTLD_LOCAL) -> None:
    """Load ROCm's libraries for the binaries under these: real ones where they win, and otherwise ours."""
    binaries = sorted(path for directory in directories for path in directory.rglob("*.so"))
    key = [f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}" for path in binaries]
    stored = cache.fetch("runtime", ["needs", *absent.LIBRARIES, *key], lambda: _read_needs(binaries))
    needs = msgspec.json.decode(stored, type=_Needs)
    runtime = root.rocm_path() / "lib"
    names = {match[1]: match[0] for match in map(_SONAME.fullmatch, needs.libraries) if match}
    ours = {name: runtime for name in (*names.values(), _OPENED_LATER) if (runtime / name).exists()}
    real = _real_ones({stem: name for stem, name in names.items() if name not in ours})
    for stem, name in names.items():
        if stem in real:
            continue
        if stem in absent.LIBRARIES:
            _load_refusing(stem, f"rest-of-{name}" if stem in catalogue.NAMES else name, needs.symbols)
        if stem in catalogue.NAMES and stand_ins.mode() != stand_ins.NEVER:
            ours[name] = installation.provide(stem)
    _load_by_name(ours, mode)
    for name in _FOR_REAL_LIBRARIES if real else ():  # Each by itself, since their symbols are the same.
        _load_by_name({name: runtime})
    for path in real.values():
        ctypes.CDLL(str(path), mode)


def _real_ones(names: dict[str, str]) -> dict[str, Path]:
    """By stem. One of another release is of no use, and the real ones that need a driver never run here."""
    if stand_ins.mode() == stand_ins.ALWAYS:
        return {}
    files = {
        stem: stand_ins.real_file(stem, name.partition(".so")[2])
        for stem, name in names.items()
        if stem in catalogue.NAMES or (stem in absent.LIBRARIES and stem not in absent.NEED_A_DRIVER)
    }
    return {stem: path for stem, path in files.items() if path}


def _load_refusing(stem: str, soname: str, symbols: Sequence[str]) -> None:
    """A second package may need other symbols under the same name, so they are for all to see."""
    source, script = absent.source(stem, symbols), absent.LIBRARIES[stem].version_script
    bridge = root.rocm_path() / "lib" / native.BRIDGE
    ctypes.CDLL(str(bridge))
    make = functools.partial(
        native.build_library, source, soname, needed=[bridge], flags=["-O0"], version_script=script
    )
    ctypes.CDLL(
        str(cache.fetch_file("runtime", [soname, source, native.digest()], ".so", make)), ctypes.RTLD_GLOBAL
    )


def _load_by_name(places: dict[str, Path], mode: int = ctypes.RTLD_LOCAL) -> None:
    """Opened by its path, a library is known by its soname alone. So an empty one asks for each by name."""
    path = ":".join(dict.fromkeys(map(str, places.values())))
    make = functools.partial(
        native.build_library, "", "librocprof_py_anchor.so", named=list(places), path=path
    )
    ctypes.CDLL(
        str(cache.fetch_file("runtime", ["anchor", path, *places, native.digest()], ".so", make)), mode
    )
