"""The C API of hiprtc: compiling and linking kernels at run time."""

from __future__ import annotations

import ctypes
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from rocprof_py.errors import CompileError
from rocprof_py.runtime.abi import layouts, state
from rocprof_py.runtime.abi.checks import require
from rocprof_py.runtime.abi.table import export
from rocprof_py.runtime.hip.devices import device_model
from rocprof_py.runtime.hip.objects import handles
from rocprof_py.runtime.status import RTC_RESULTS, RtcError

_MAJOR_VERSION = 9
_MINOR_VERSION = 0
"""Of hiprtc itself, on every device."""
_OWN_HALF = re.compile(r"\b(?:(?:struct|class|using|define)\s+|typedef\b[^;]*\s)(?:__)?half2?\b")
"""hiprtc knows half precision with no include. A source that defines its own is spared ours."""


@dataclass
class _Program:
    source: str
    name: str
    headers: dict[str, str]
    expressions: list[str] = field(default_factory=list)
    lowered: dict[str, str] | None = None
    code: bytes = b""
    bitcode: bytes = b""
    log: str = ""
    handle: int = field(default_factory=handles.__next__)


@dataclass
class _Link:
    inputs: list[bytes] = field(default_factory=list)
    output: ctypes.Array[ctypes.c_char] | None = None
    handle: int = field(default_factory=handles.__next__)


state.HANDLE_TYPES |= {"hiprtcProgram": _Program, "hiprtcLinkState": _Link}


def _strings(address: int, count: int) -> list[str]:
    return [layouts.string(pointer) for pointer in layouts.words(address, count)]


def _copy_out(address: int, data: bytes) -> None:
    require(address or not data, "the buffer is null")
    ctypes.memmove(address, data, len(data))


@export(
    "hiprtcCreateProgram(out hiprtcProgram* prog, const char* src, const char* name, int numHeaders, "
    "const char* const* headers, const char* const* includeNames)"
)
def _create(source: str, name: str, count: int, texts: int, names: int) -> _Program:
    require(count >= 0 and (not count or (texts and names)), "the headers are null")
    headers = dict(zip(_strings(names, count), _strings(texts, count), strict=False))
    return _Program(source, name or "kernel.hip", headers)


@export("hiprtcCompileProgram(hiprtcProgram prog, int numOptions, const char* const* options)")
def _compile(program: _Program, count: int, address: int) -> None:
    from rocprof_py.compiler import device_code, rtc

    options = _strings(address, count)
    text = " ".join([program.source, *program.headers.values()])
    if re.search(r"\b__half|\bhalf2?\b", text) and not _OWN_HALF.search(text):
        options.append("-includehip/hip_fp16.h")
    separate, architecture = "-fgpu-rdc" in options, device_model().architecture
    try:
        source, lowered = program.source, dict[str, str]()
        if program.expressions:
            source, lowered = rtc.instantiate(
                source, options, program.expressions, architecture, program.headers
            )
        product = device_code.build_hip(
            source,
            options,
            program.name,
            architecture=architecture,
            headers=program.headers,
            bitcode=separate,
        )
    except CompileError as error:
        program.log = str(error)
        raise RtcError("HIPRTC_ERROR_COMPILATION") from error
    program.log, program.lowered = product.log, lowered
    program.code, program.bitcode = (b"", product.content) if separate else (product.content, b"")


@export("hiprtcAddNameExpression(hiprtcProgram prog, const char* name_expression)")
def _add_expression(program: _Program, expression: str) -> None:
    if program.lowered is not None:
        raise RtcError("HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION")
    require(expression, "the expression is null or empty")
    program.expressions.append(expression)


@export(
    "hiprtcGetLoweredName(hiprtcProgram prog, const char* name_expression, out const char** lowered_name)"
)
def _lowered_name(program: _Program, expression: str) -> int:
    if program.lowered is None:
        raise RtcError("HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION")
    if expression not in program.lowered:
        raise RtcError("HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID")
    return state.constant(program.lowered[expression])


def _log(program: _Program) -> bytes:
    """Empty when there is nothing to say, because programs take any size above 0 for a message."""
    return program.log.encode() + b"\0" if program.log else b""


export("hiprtcVersion(out int* major, out int* minor)")(lambda: (_MAJOR_VERSION, _MINOR_VERSION))
export("const char* hiprtcGetErrorString(hiprtcResult result)")(
    lambda code: RTC_RESULTS.get(code, "Invalid HIPRTC error code")
)
export("hiprtcDestroyProgram(hiprtcProgram* prog)")(
    lambda address: state.destroy(
        state.lookup("hiprtcDestroyProgram", "hiprtcProgram", address and layouts.word(address))
    )
)
export("hiprtcGetProgramLogSize(hiprtcProgram prog, out size_t* logSizeRet)")(
    lambda program: len(_log(program))
)
export("hiprtcGetProgramLog(hiprtcProgram prog, char* log)")(lambda program, to: _copy_out(to, _log(program)))
export("hiprtcGetCodeSize(hiprtcProgram prog, out size_t* codeSizeRet)")(lambda program: len(program.code))
export("hiprtcGetCode(hiprtcProgram prog, char* code)")(lambda program, to: _copy_out(to, program.code))
export("hiprtcGetBitcodeSize(hiprtcProgram prog, out size_t* bitcode_size)")(
    lambda program: len(program.bitcode)
)
export("hiprtcGetBitcode(hiprtcProgram prog, char* bitcode)")(
    lambda program, to: _copy_out(to, program.bitcode)
)

export(
    "hiprtcLinkCreate(unsigned num_options, hiprtcJIT_option* options, void** values, "
    "out hiprtcLinkState* state)"
)(lambda *options: _Link())
export("hiprtcLinkDestroy(hiprtcLinkState state)")(state.destroy)


@export(
    "hiprtcLinkAddData(hiprtcLinkState state, hiprtcJITInputType input_type, void* image, size_t image_size, "
    "const char* name, unsigned num_options, hiprtcJIT_option* options, void** values)"
)
def _add_data(link: _Link, kind: int, address: int, size: int, *others: object) -> None:
    require(address and size, "the image is empty")
    link.inputs.append(ctypes.string_at(address, size))


@export(
    "hiprtcLinkAddFile(hiprtcLinkState state, hiprtcJITInputType input_type, const char* file_path, "
    "unsigned num_options, hiprtcJIT_option* options, void** values)"
)
def _add_file(link: _Link, kind: int, name: str, *others: object) -> None:
    try:
        link.inputs.append(Path(name).read_bytes())
    except OSError as error:
        raise RtcError("HIPRTC_ERROR_PROGRAM_CREATION_FAILURE") from error


@export("hiprtcLinkComplete(hiprtcLinkState state, out void** bin_out, out size_t* size_out)")
def _complete(link: _Link) -> tuple[int, int]:
    from rocprof_py.compiler import rtc

    try:
        code = rtc.link(link.inputs, device_model().architecture)
    except CompileError as error:
        print(f"rocprof-py: hiprtc cannot link: {error}", file=sys.stderr)  # the linker has no log to ask for
        raise RtcError("HIPRTC_ERROR_LINKING") from error
    link.output = ctypes.create_string_buffer(code)
    return ctypes.addressof(link.output), len(code)
