"""Compiling device code that has no host code around it, into cached code objects."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from rocprof_py import sdk
from rocprof_py.compiler import toolchain
from rocprof_py.native import cache, zig
from rocprof_py.sdk import libraries
from rocprof_py.targets import DEFAULT_ARCHITECTURE, Architecture


class Product(msgspec.Struct, frozen=True):
    """What a compilation made."""

    content: bytes
    log: str
    """The compiler's warnings and remarks."""
    includes: dict[str, str]
    """The digest of each of the user's files that went into it."""
    is_new: bool = False
    """Whether the compiler ran for it just now. In the cache, none is."""


def compile_hip(
    source: str,
    options: Sequence[str] = (),
    name: str = "kernel.hip",
    *,
    architecture: Architecture = DEFAULT_ARCHITECTURE,
) -> bytes:
    """Compile HIP device code to a linked code object, or fetch it from the cache.

    `options` are clang's, and `name` is the file that errors and line tables cite. The built-ins need no
    `#include`. A mistake in the source raises `CompileError` with the compiler's diagnostics.
    """
    return build_hip(source, options, name, architecture=architecture).content


def build_hip(
    source: str,
    options: Sequence[str] = (),
    name: str = "kernel.hip",
    *,
    architecture: Architecture,
    headers: Mapping[str, str] | None = None,
    bitcode: bool = False,
    prelude: str | None = None,
) -> Product:
    """As `compile_hip`, with named headers given as text, and optionally stopping at LLVM bitcode.

    `prelude` is a header of ours that the source begins with. It is parsed once for all sources that have
    the same options.
    """
    flags = [
        *toolchain.hip(architecture),
        *(toolchain.DEVICE_BITCODE if bitcode else toolchain.DEVICE_OBJECT),
        toolchain.LINE_TABLES,
        *("-std=c++17", "-O3", "-D__HIPCC_RTC__", f"-isystem{sdk.INCLUDE}", "-includerocprof/rtc.h"),
        *toolchain.bundled_standard_library(),
        # Sources for hiprtc often define these themselves, and as long long.
        *["-D__ROCPROF_OWN_INT64"]
        * bool(re.search(r"long\s+(int\s+)?u?int64_t\s*;|using\s+u?int64_t\b", source)),
        *toolchain.clang_flags([option for option in options if bitcode or option != "-fgpu-rdc"]),
    ]
    parsed = functools.partial(toolchain.precompiled, prelude, tuple(flags)) if prelude else tuple
    flags.append(f"-cuid={cache.digest([source])}")
    return build(source, flags, name, headers or {}, architecture, link=not bitcode, shortcuts=parsed)


def build(
    source: str,
    flags: Sequence[str],
    name: str,
    headers: Mapping[str, str],
    architecture: Architecture,
    *,
    link: bool,
    shortcuts: Callable[[], Sequence[str]] = tuple,
) -> Product:
    """Run clang on source text with these flags, through the cache.

    `shortcuts` gives further flags, which save time and leave the product as it is.
    """

    def run() -> Product:
        with toolchain.scratch_directory() as scratch:
            for header, text in headers.items():
                _write_header(scratch / "include", header, text)
            main, output, rules = scratch / "source", scratch / "output", scratch / "rules"
            text = source.replace("\ufeff", "", 1)  # A byte order mark is allowed only at the very start.
            main.write_text(f"#line 1 {quote(name)}\n{text}\n", errors="surrogateescape")
            places = [f"-I{scratch / 'include'}", "-iquote.", f"-ffile-prefix-map={scratch}=."]
            files = [
                *toolchain.front_end("-dependency-file", str(rules), "-MT", "output"),
                str(main),
                "-o",
                str(output),
            ]
            with libraries.explained():
                log = zig.run(
                    [
                        "clang",
                        *toolchain.deferring_macros(flags),
                        *toolchain.device_library(architecture),
                        *shortcuts(),
                        *places,
                        *files,
                    ]
                )
            content = toolchain.link_code_object([output]) if link else output.read_bytes()
            includes = (path for path in prerequisites(rules) if not path.startswith(str(scratch)))
            return Product(content, log, file_digests(includes))

    return cached(
        "kernels", [source, name, *flags, *(part for item in headers.items() for part in item)], run
    )


def _write_header(directory: Path, name: str, text: str) -> None:
    path = directory.joinpath(*(part for part in Path(name).parts if part not in ("/", "..")))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, errors="surrogateescape")


def cached(kind: str, key: Sequence[str | bytes], make: Callable[[], Product]) -> Product:
    """The product for a key, built again if a file that it included has changed since."""
    whole_key = [*toolchain.fingerprint(), *key]
    is_new = False

    def encoded() -> bytes:
        nonlocal is_new
        is_new = True
        return msgspec.msgpack.encode(make())

    product = msgspec.msgpack.decode(cache.fetch(kind, whole_key, encoded), type=Product)
    if file_digests(product.includes) != product.includes:
        cache.write(cache.entry(kind, whole_key), stored := encoded())
        product = msgspec.msgpack.decode(stored, type=Product)
    return msgspec.structs.replace(product, is_new=is_new)


def file_digests(paths: Iterable[str]) -> dict[str, str]:
    """The digest of each file's content; that of a missing file is empty."""
    return {path: cache.digest([Path(path).read_bytes()]) if Path(path).is_file() else "" for path in paths}


def prerequisites(rules: Path) -> list[str]:
    """The files that the make rule written by clang's `-MMD` depends on."""
    if not rules.exists():
        return []
    text = rules.read_text(errors="surrogateescape").replace("\\\n", " ").partition(": ")[2]
    words = re.findall(r"(?:\\.|\S)+", text)
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def quote(text: str) -> str:
    """`text` as a C string literal."""
    data = text.encode(errors="surrogateescape")
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in data)
    return '"' + "".join(plain).replace("\\012", "\\n") + '"'
