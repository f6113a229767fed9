"""A drop-in for AMD's rocprof that needs no GPU, and an analysis suite for AMD GPU profiles.

A profiled program imports this package too, so whatever needs pandas, pyarrow or plotly is imported
on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from rocprof_py import imports as _imports
from rocprof_py._version import __version__
from rocprof_py.errors import RocprofError

if TYPE_CHECKING:
    from rocprof_py.api.across_devices import compare
    from rocprof_py.api.check import check
    from rocprof_py.api.cluster import summarise, to_parquet
    from rocprof_py.api.difference import diff, diff_counters
    from rocprof_py.api.load import load
    from rocprof_py.api.merge import merge
    from rocprof_py.api.profile import profile
    from rocprof_py.api.trace import Trace
    from rocprof_py.api.waves import waves

__all__ = [
    "RocprofError",
    "Trace",
    "__version__",
    "check",
    "compare",
    "diff",
    "diff_counters",
    "load",
    "merge",
    "profile",
    "summarise",
    "to_parquet",
    "waves",
]

_HOMES = {
    "Trace": "trace",
    "check": "check",
    "compare": "across_devices",
    "diff": "difference",
    "diff_counters": "difference",
    "load": "load",
    "load_ipython_extension": "magic",
    "merge": "merge",
    "profile": "profile",
    "summarise": "cluster",
    "to_parquet": "cluster",
    "waves": "waves",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"rocprof_py.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


_imports.offer_unless_real(["cupy", "cupyx"])  # whose build for ROCm could not even be imported otherwise
