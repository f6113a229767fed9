"""What a Python process sets up when it starts under the profiler. It has to stay quick to import."""

from __future__ import annotations

import atexit
import os
import sys
from types import TracebackType

from rocprof_py import imports

_FRAMEWORKS = {
    "torch": "PyTorch",
    "cupy": "CuPy",
    "cupy_backends": "CuPy",
    "cupyx": "CuPy",
    "jax": "JAX",
    "tensorflow": "TensorFlow",
}
_EXTRAS = {"CuPy": ("cupy", "cupy-rocm-7-0"), "JAX": ("jax", "jax-rocm7-pjrt")}
"""Of each framework that runs on the simulator: our extra, and the distribution that it runs through."""
_GPU_WORDS = ("cuda", "hip", "rocm", "gpu", "nvidia")


def install() -> None:
    imports.offer_simulator()
    if "ROCPROF_PY_SAMPLER" in os.environ and (spool := os.environ.get("ROCPROF_PY_SPOOL")):
        from rocprof_py.recording import sampling

        sampling.start(spool)
        if sys.orig_argv:  # What follows a Python program's exit handlers is mostly the simulator's teardown.
            atexit.register(sampling.stop)
        sys.meta_path.insert(0, sampling.UntimedImports())
    show = sys.excepthook

    def explain(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        from rocprof_py.errors import RocprofError

        if needed := _unavailable(error):
            print(f"rocprof-py: error: {refusal(needed)}", file=sys.stderr)
        elif isinstance(error, RocprofError | KeyboardInterrupt):
            _show_user_frames(error)
        else:
            show(kind, error, traceback)

    sys.excepthook = explain


def refusal(needed: str) -> str:
    from rocprof_py.sdk import libraries, stand_ins

    if needed == "PyTorch":
        from rocprof_py.frameworks.torch import REMEDY

        return f"this program needs PyTorch on the GPU. {REMEDY}"
    if needed in _EXTRAS:
        extra, distribution = _EXTRAS[needed]
        return (
            f"this program needs {needed} on the GPU. The simulator runs AMD's {distribution}: install "
            f"rocprof-py's extra [{extra}], and no build for CUDA beside it"
        )
    if needed in libraries.INSTALLABLE:
        return f"this program needs {needed}, which was not found. {libraries.INSTALL}"
    if needed.lower() in stand_ins.NAMES:
        return f"this program needs {needed}, and got neither the real one nor a stand-in. {stand_ins.REMEDY}"
    return (
        f"this program needs {needed} on the GPU, which the simulator cannot run: collect the profile with "
        "rocprof on real hardware, and open its files with rp.load"
    )


def _show_user_frames(error: BaseException) -> None:
    """The program's own lines that led to one of our errors, and the error, without our internals."""
    import traceback

    package = os.path.dirname(sys.modules["rocprof_py"].__file__ or "") + os.sep
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(package)
    ]
    cause = "KeyboardInterrupt" if isinstance(error, KeyboardInterrupt) else f"rocprof-py: error: {error}"
    print(
        *traceback.format_list(frames),
        "\n".join([cause, *getattr(error, "__notes__", ())]),
        sep="",
        file=sys.stderr,
    )


def _unavailable(error: BaseException) -> str | None:
    """The name of what the program needed from a real GPU, if that is what ended it."""
    import traceback
    from importlib import metadata

    from rocprof_py.sdk.libraries import LIBRARIES
    from rocprof_py.sdk.stand_ins import NAMES

    text = str(error).lower()
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    packages = [module.partition(".")[0] for module in modules]
    framework = None
    if isinstance(error, ImportError) and (missing := (error.name or "").partition(".")[0]) in _FRAMEWORKS:
        framework = _FRAMEWORKS[missing]
    elif packages and packages[-1] in _FRAMEWORKS and any(word in text + modules[-1] for word in _GPU_WORDS):
        framework = _FRAMEWORKS[packages[-1]]
    if framework:  # An error of one that runs here is the program's own.
        is_served = framework in _EXTRAS and any(metadata.distributions(name=_EXTRAS[framework][1]))
        is_served |= framework == "PyTorch" and "rocprof_py.frameworks.torch.device" in sys.modules
        return None if is_served else framework
    if isinstance(error, ImportError | AttributeError) or "dlopen" in text:
        # Where there is a stand-in, a missing Python module is only that.
        quoted = [name for name in LIBRARIES if f"'{name.lower()}'" in text and name.lower() not in NAMES]
        return next((name for name in LIBRARIES if name in quoted or f"lib{name.lower()}." in text), None)
    return None
