"""Run by every Python that starts under the profiler, which puts this directory on `PYTHONPATH`."""

import importlib.machinery
import importlib.util
import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    # Another environment's Python can borrow our packages, if it is of the same version.
    tag, *directories = os.environ.get("ROCPROF_PY_SITE", "").split(os.pathsep)
    if tag == sys.implementation.cache_tag:
        if importlib.util.find_spec("rocprof_py") is None:
            sys.path += directories
        from rocprof_py.profiler.backends.simulator import startup

        startup.install()
    shadowed = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if shadowed and shadowed.loader:
        shadowed.loader.exec_module(importlib.util.module_from_spec(shadowed))


_start()
