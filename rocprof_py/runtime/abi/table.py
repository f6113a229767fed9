"""The one table of the C API."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

Handler = TypeVar("Handler", bound=Callable[..., Any])

_MODULES = (
    "device_calls",
    "memory_calls",
    "pool_calls",
    "managed_calls",
    "texture_calls",
    "stream_calls",
    "launch_calls",
    "configurations",
    "graph_calls",
    "rtc_calls",
    "marker_calls",
)
_PROTOTYPE = re.compile(r"(?:(?P<result>[\w *]+) )?(?P<name>\w+)\((?P<parameters>.*)\)")
_PARAMETER = re.compile(r"(?P<role>out |optional )?(?P<type>[^=]+) (?P<name>\w+)(?: = (?P<default>.+))?")
_LIBRARIES = {"hiprtc": "hiprtc", "roctx": "roctx", "roctracer": "roctracer"}


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str
    output: bool
    """The handler returns its value rather than taking it."""
    optional: bool
    """An output that may be a null pointer."""
    default: str | None


@dataclass(frozen=True)
class Export:
    """A function of the C API, and the Python that does its work.

    The handler takes the inputs in order. It returns the outputs, as a tuple if there are several, or else
    the result of a function that does not return a status.
    """

    name: str
    prototype: str
    handler: Callable[..., Any]
    no_effect: bool

    @property
    def library(self) -> str:
        return next(
            (library for prefix, library in _LIBRARIES.items() if self.name.startswith(prefix)), "hip"
        )

    @functools.cached_property
    def _parts(self) -> re.Match[str]:
        match = _PROTOTYPE.fullmatch(self.prototype)
        assert match is not None, self.prototype
        return match

    @property
    def result(self) -> str:
        return self._parts["result"] or ("hiprtcResult" if self.library == "hiprtc" else "hipError_t")

    @property
    def returns_status(self) -> bool:
        return self._parts["result"] is None

    @functools.cached_property
    def parameters(self) -> list[Parameter]:
        matches = (_PARAMETER.fullmatch(text.strip()) for text in self._parts["parameters"].split(","))
        return [
            Parameter(m["type"], m["name"], bool(m["role"]), m["role"] == "optional ", m["default"])
            for m in matches
            if m
        ]


_exports: dict[str, Export] = {}


def export(*prototypes: str, no_effect: bool = False) -> Callable[[Handler], Handler]:
    """Put a handler in the table, under one C prototype or several.

    A prototype without a result type returns a status. `out` marks a pointer through which a value is
    returned, and `optional` one that may also be null. `= value` is a default in C++. A call has
    `no_effect` if it only checks its arguments, as the real one does.
    """

    def add(handler: Handler) -> Handler:
        for prototype in prototypes:
            name = prototype.partition("(")[0].split()[-1]
            _exports[name] = Export(name, prototype, handler, no_effect)
        return handler

    return add


@functools.cache
def exports() -> dict[str, Export]:
    for module in _MODULES:
        importlib.import_module(f"{__package__}.{module}")
    return _exports


def symbol_versions() -> dict[str, str | None]:
    """Every name of libamdhip64, implemented or not, with its symbol version."""
    versions: dict[str, str | None] = {
        name: None for name, item in exports().items() if item.library == "hip"
    }
    version = None
    for word in re.sub(r"#.*", "", Path(__file__).with_name("symbols.txt").read_text()).split():
        if word.startswith("["):
            version = word.strip("[]") if word.startswith("[hip_") else None
        else:
            versions[word] = version
    return versions


@functools.cache
def first_release() -> set[str]:
    return set(re.sub(r"#.*", "", Path(__file__).with_name("first_release.txt").read_text()).split())


def find(name: str) -> Export | None:
    """The call behind a symbol. Those for a per-thread default stream share the ordinary ones."""
    return exports().get(name.removesuffix("_spt"))
