"""A drop-in for AMD's rocprof that needs no GPU, and an analysis suite for AMD GPU profiles.

A profiled program imports this package too, so whatever needs pandas, pyarrow or plotly is imported
on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from rocprof_py._version import __version__
from rocprof_py.errors import RocprofError

if TYPE_CHECKING:
    from rocprof_py.api.profile import profile

__all__ = ["RocprofError", "__version__", "profile"]

_HOMES = {"profile": "profile"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"rocprof_py.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
