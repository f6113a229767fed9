"""Where calls from C arrive: each goes to its binding, and is answered with a status."""

from __future__ import annotations

import _thread
import ctypes
import functools
import gc
import importlib
import signal
import sys
from collections.abc import Callable

from rocprof_py.recording import spool
from rocprof_py.runtime.abi import configurations, layouts, state, table
from rocprof_py.runtime.abi.binding import Binding
from rocprof_py.runtime.host import calls, ending
from rocprof_py.runtime.opencl import table as opencl
from rocprof_py.runtime.status import STATUSES, HipError, RtcError

_NOT_SUPPORTED, _NOT_READY, _UNKNOWN = (
    STATUSES[f"hipError{name}"][0] for name in ("NotSupported", "NotReady", "Unknown")
)
_RTC_CODES = {"hipErrorInvalidHandle": 4, "hipErrorInvalidValue": 3}
_RTC_INTERNAL_ERROR = 11


@functools.cache
def _bind(label_address: int) -> tuple[int, str, Callable[[int], int] | None]:
    """A stand-in names the call as `<ROCm's major version>:<symbol>`.

    A layer above puts `<module>:` before the symbol, and that module's `bind` gives the function.
    """
    release, *modules, name = layouts.string(label_address).split(":")
    if modules:
        return int(release), name, importlib.import_module(modules[0]).bind(name)
    export = table.find(name)
    if export and ending.has_first_libraries and export.name not in table.first_release():
        export = None
    return int(release), name, Binding(export, name.endswith("_spt")).call if export else None


def _dispatch(label_address: int, arguments_address: int, held_address: int = 0) -> int:
    state.thread.release, name, binding = _bind(label_address)
    try:
        if held_address:
            configurations.take_over(held_address)
        if binding is None and name.startswith("cl"):
            return opencl.dispatch(name, arguments_address)
        if binding is None:
            with calls.call(name):
                _say_once(f"{name} is not supported, and returns hipErrorNotSupported")
            return _fail(_NOT_SUPPORTED)
        return binding(arguments_address)
    except RtcError as error:
        return error.code
    except HipError as error:
        if name.startswith("hiprtc"):
            return _RTC_CODES.get(error.status, _RTC_INTERNAL_ERROR)
        # Most programs never check these, and would only show a wrong result.
        if "Launch" in name or (name == "hipEventElapsedTime" and error.code == _NOT_READY):
            _warn_once(str(error))
        if error.status == "hipErrorNoBinaryForGpu":  # The program cannot know of --device.
            _say_once(str(error))
        return _fail(error.code)
    except KeyboardInterrupt as interrupt:  # it cannot cross the C frames, so it is raised again behind them
        ending.flush_output()
        print(*getattr(interrupt, "__notes__", ()), sep="\n", file=sys.stderr, flush=True)
        if ending.interrupted is None:
            _thread.interrupt_main()
    except Exception as error:
        ending.fail(error, aborts=True)
    return _fail(_UNKNOWN)


def _fail(code: int) -> int:
    if code != _NOT_READY:
        state.thread.last_error = code
    return code


@functools.cache
def _say_once(message: str) -> None:
    print(f"rocprof-py: {message}", file=sys.stderr, flush=True)


@functools.cache
def _warn_once(message: str) -> None:
    with calls.call() as caller:
        caller.process.note(spool.WARNING, ". ".join(message.splitlines()))


@functools.cache
def _callback(words: int) -> ctypes.c_void_p:
    function = ctypes.CFUNCTYPE(ctypes.c_uint64, *[ctypes.c_uint64] * words)(_dispatch)
    return ctypes.cast(function, ctypes.c_void_p)


def connect(slot_address: int, interrupt_address: int, version: int = 1, terms_address: int = 0) -> None:
    """Called by bridge.c, to be given our entry point. Inside a C program it has a flag for Ctrl-C."""
    table.exports()
    ending.has_first_libraries = version == 1
    configurations.terms_address = terms_address
    if interrupt_address:
        gc.set_threshold(10_000)  # The interpreter is ours alone, and queued launches are many small objects.
        ending.interrupted = ctypes.c_int.from_address(interrupt_address)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # importing `signal` took Ctrl-C from the program
    ctypes.c_void_p.from_address(slot_address).value = _callback(3 if version > 2 else 2).value
