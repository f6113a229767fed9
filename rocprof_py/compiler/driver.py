"""The stand-in for hipcc: whole HIP programs, compiled for the host and for the GPU and linked."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import struct
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rocprof_py.compiler import device_code, host, nvcc, offload, toolchain
from rocprof_py.compiler.command import HIP_SUFFIXES, Command, Source, Target, parse
from rocprof_py.console import say
from rocprof_py.errors import CompileError, RocprofError
from rocprof_py.native import bundles, cache, zig
from rocprof_py.sdk import installation, libraries, stand_ins, users_rocm
from rocprof_py.sdk.cuda import refusals, toolkit
from rocprof_py.targets import DEFAULT_ARCHITECTURE, Architecture
from rocprof_py.targets.architectures import architectures

_BITCODE_MARK = b"rocprof-py device bitcode\0"
"""Precedes the length and the bundled bitcode that an object built with `-fgpu-rdc` carries to the link."""
_USAGE = """\
Usage: rocprof-py cc [OPTIONS] FILES

Compile and link HIP programs for the simulated GPU. It takes hipcc's options, which are mostly clang's.
Sources ending in .hip, .cu or .cpp are HIP, and the default is -O3. Without --offload-arch, the code is for
the device that ROCPROF_PY_DEVICE names, or else the default one. --check adds what `rocprof-py --check`
needs to see overruns of arrays and to name the host's lines."""
_CPP_STANDARD, _DEBUG_LEVEL = re.compile(r"-std=\w+\+\+"), re.compile(r"-g(gdb)?[1-3]?")
_SUFFIXES = {"object": ".o", "assembly": ".s"}
_ACTIONS = {"assembly": "-S", "preprocessed": "-E", "checked": "-fsyntax-only"}
_LENIENT = ["-Wno-missing-template-arg-list-after-template-kw"]
"""What ROCm's own, older clang accepts, and its libraries' headers do."""
_COMMANDS, _PATHS, _ARGUMENTS = 1, 2, 4
"""What the bits of HIPCC_VERBOSE print."""


@dataclass
class Build:
    """Carries out one command."""

    command: Command
    root: Path
    """The directory that is shaped like a ROCm installation."""
    scratch: Path
    log: list[str] = field(default_factory=list)
    """What the compiler and the linker said."""
    echoes: bool = False
    """Whether to print the commands that compile the sources and link the program."""

    def run(self) -> None:
        command = self.command
        if not any(isinstance(item, Source) or not item.startswith("-") for item in command.link_order):
            raise RocprofError("no input files")
        with contextlib.ExitStack() as stack:
            stack.enter_context(libraries.explained())
            if command.cuda_flags:
                stack.enter_context(refusals.explained())
                stack.enter_context(nvcc.hiding_toolkits())
            if command.stage == "device linked":
                self._link_device_code()
                return
            if command.stage == "linked" and not command.device_only:
                self._link()
                return
            if command.output and len(command.sources) > 1:
                raise RocprofError("-o names one file, but each source makes its own")
            for source in command.sources:
                self._compile(source, command.output or self._default_output(source))

    def _default_output(self, source: Source) -> str:
        if self.command.stage in ("preprocessed", "checked"):
            return "-"
        middle = f"-hip-amdgcn-amd-amdhsa-{self.command.targets[0]}" * self.command.device_only
        return Path(source.path).stem + middle + _SUFFIXES.get(self.command.stage, ".hsaco")

    def _temporary(self, suffix: str) -> Path:
        path = self.scratch / f"{len(list(self.scratch.iterdir()))}{suffix}"
        path.touch()
        return path

    @property
    def _users_rocm(self) -> list[Path]:
        return [place] if (place := users_rocm.directory()) else []

    def _echo(self, *words: str) -> None:
        if self.echoes or self.command.verbose:
            print(f"hipcc-cmd: {shlex.join(words)}", flush=True)

    def _clang(self, source: Source, target: Target, flags: Sequence[str], output: str | Path) -> None:
        include = self.root / "include"
        if source.language == "hip":
            # Both passes derive the names of a file's private device symbols from this.
            identity = cache.digest([str(Path(source.path).absolute()), *self.command.device_flags])
            start = [*toolchain.hip(target.architecture, target.features), f"-cuid={identity}"]
            start += ["-std=gnu++17", "-includerocprof/hosted.h", *_LENIENT]
            start += [f"-include{toolkit.FORCED_HEADER}"] * bool(self.command.cuda_flags)
            start += [
                f"-isystem{include / 'rocprof' / 'wrappers'}",
                *["-fgpu-rdc"] * self.command.relocatable,
            ]
        else:
            start = ["-x", source.language, "-target", zig.host_triple(), "-D__HIP_PLATFORM_AMD__"]
        if source.language == "c":
            flags = [flag for flag in flags if not _CPP_STANDARD.match(flag)]
        theirs = stand_ins.include_flags(self.root)
        theirs += [f"-isystem{place / 'include'}" for place in self._users_rocm]
        common = [f"-isystem{include}", *theirs, *host.standard_library(), "-fPIC", "-Qunused-arguments"]
        printed = output == "-"
        output = self._temporary(".txt") if printed else output
        words = [
            "clang",
            *toolchain.deferring_macros([*start, *self.command.cuda_flags, *common, *flags]),
            source.path,
            "-o",
            str(output),
        ]
        self._echo(str(zig.root() / "zig"), *words)
        self.log.append(zig.run(words))
        if printed:
            sys.stdout.write(Path(output).read_text(errors="replace"))

    def _device_pass(self, source: Source, target: Target, action: Sequence[str], output: str | Path) -> None:
        flags, library = self.command.device_flags, toolchain.device_library(target.architecture)
        # Line tables leave the code as it is, and let faults and hot spots name a line.
        lines = [] if any(map(_DEBUG_LEVEL.fullmatch, flags)) else [toolchain.LINE_TABLES]
        self._clang(source, target, [*action, *flags, *lines, *library], output)

    def _code_object(self, source: Source, target: Target) -> bytes:
        unlinked = self._temporary(".o")
        self._device_pass(source, target, toolchain.DEVICE_OBJECT, unlinked)
        if self.command.keeps_temporaries:
            name = f"{Path(source.path).stem}-hip-amdgcn-amd-amdhsa-{target}.s"
            self._device_pass(source, target, toolchain.DEVICE_ASSEMBLY, name)
            self.log.pop()  # It has all been said once.
        return toolchain.link_code_object([unlinked])

    def _bundle(self, source: Source) -> bytes:
        return bundles.wrap({str(each): self._code_object(source, each) for each in self.command.targets})

    def _embedding(self, source: Source) -> Sequence[str]:
        """Compile the device code, and give the flags that put it into the host's object."""
        carried = self._temporary(".bin")
        if not self.command.relocatable:
            carried.write_bytes(self._bundle(source))
            return toolchain.front_end("-fcuda-include-gpubinary", str(carried))
        bitcode = {}
        # Without features, it links with whatever else was built for its architecture.
        for target in dict.fromkeys(Target(each.architecture) for each in self.command.targets):
            self._device_pass(source, target, toolchain.DEVICE_BITCODE, carried)
            bitcode[str(target)] = carried.read_bytes()
        bundle = bundles.wrap(bitcode)
        carried.write_bytes(_BITCODE_MARK + struct.pack("<Q", len(bundle)) + bundle)
        return toolchain.front_end(f"-fembed-offload-object={carried}")

    def _compile(self, source: Source, output: str) -> None:
        command, action = self.command, _ACTIONS.get(self.command.stage, "-c")
        first = command.targets[0]
        if source.language != "hip" and command.offloads and self._has_target_regions(source):
            self._offload(source, action, output)
            return
        self._warn_of_host_regions(source)
        if source.language != "hip":
            self._clang(source, first, [action, *command.host_flags], output)
        elif not command.device_only:
            embedding = self._embedding(source) if action == "-c" else ()
            self._clang(source, first, ["--cuda-host-only", action, *embedding, *command.host_flags], output)
        elif action != "-c":
            self._device_pass(source, first, [*toolchain.DEVICE_ONLY, action], output)
        elif command.relocatable or "-emit-llvm" in command.device_flags:
            self._device_pass(source, first, toolchain.DEVICE_BITCODE, output)
        else:
            _write(output, self._bundle(source))

    def _has_target_regions(self, source: Source) -> bool:
        """Other sources keep our compiler, so that host OpenMP needs nothing installed."""
        if source.path == "-":
            return False
        text, flags = self._temporary(".i"), [*self.command.host_flags, "-w", "-E", "-P"]
        try:
            self._clang(source, self.command.targets[0], ["--cuda-host-only", *flags], text)
        except CompileError:  # It may include a header that only an offloading compiler has.
            return bool(offload.IN_SOURCE.search(_with_local_headers(Path(source.path))))
        return bool(offload.IN_SOURCE.search(text.read_text(errors="replace")))

    def _warn_of_host_regions(self, source: Source) -> None:
        """Any clang compiles them for the host alone here, and says nothing."""
        if not (self.command.has_openmp and os.path.isfile(source.path)):
            return
        if offload.REGION.search(_with_local_headers(Path(source.path))) and self._has_target_regions(source):
            remedy = "Build them as C or C++, with amdclang++ -fopenmp --offload-arch=native."
            self.log.append(f"{offload.ON_HOST} in {source.path}. {remedy}\n")

    def _offload(self, source: Source, action: str, output: str) -> None:
        command, places = self.command, [self.root, *self._users_rocm]
        flags = [
            flag for flag in command.host_flags if source.language != "c" or not _CPP_STANDARD.match(flag)
        ]
        # After its own, among which is its omp.h.
        includes = [
            *(f"-idirafter{place / 'include'}" for place in places),
            *stand_ins.include_flags(self.root),
        ]
        lines = [] if any(map(_DEBUG_LEVEL.fullmatch, flags)) else ["-Xarch_device", toolchain.LINE_TABLES]
        words = ["-D__HIP_PLATFORM_AMD__", "-fPIC", *lines, *flags, *command.offload_flags, *includes, action]
        self._run_offloading(
            [*words, "-x", source.language, source.path, "-o", output], source.language != "c"
        )

    def _run_offloading(self, words: Sequence[str], as_cpp: bool) -> None:
        compiler = offload.find()
        self._echo(str(compiler.path), *words)
        self.log.append(compiler.run(self.command.targets, words, as_cpp=as_cpp))

    def _linker_arguments(self) -> list[str]:
        """With the sources compiled."""
        arguments = []
        for item in self.command.link_order:
            if isinstance(item, Source):
                arguments.append(str(self._temporary(".o")))
                self._compile(item, arguments[-1])
            else:
                arguments.append(item)
        return arguments

    def _link_device_code(self) -> None:
        """nvcc's step of its own, after which any linker can do the rest."""
        contents = [path.read_bytes() for path in _object_files(self._linker_arguments())]
        output = self.command.output or "a_dlink.o"
        if linked := self._relocatable_device_code(contents):
            _write(output, Path(linked[0]).read_bytes())
        else:
            self._clang(Source(os.devnull, "c"), self.command.targets[0], ["-c"], output)

    def _link(self) -> None:
        arguments = self._linker_arguments()
        objects = _object_files(arguments)
        contents = [path.read_bytes() for path in objects]
        output = self.command.output or "a.out"
        if self.command.static_library:
            Path(output).unlink(missing_ok=True)
            zig.run(["ar", "rcsD", output, *objects, *self._relocatable_device_code(contents)])
            return
        offloads = any(map(offload.IN_OBJECT.search, contents))
        if not offloads and any(b"\0__kmpc_" in content or b"\0omp_get_" in content for content in contents):
            arguments.append(str(host.openmp_runtime()))
        arguments += self._relocatable_device_code(contents)
        library = self.root / "lib"
        theirs = stand_ins.link_flags(self.root, arguments)
        theirs += [f"{flag}{place / 'lib'}" for place in self._users_rocm for flag in ("-L", "-Wl,-rpath,")]
        defaults = [f"-Wl,-rpath,{library}", *theirs, "-lamdhip64", "-lpthread", "-lm", "-lrt"]
        arguments = [f"-L{library}", *arguments, *defaults, "-o", output]
        if offloads:
            arguments += offload.find().printing(contents, self.scratch)
            levels = [flag for flag in self.command.host_flags if flag.startswith("-O")]
            self._run_offloading(
                [*levels, *arguments, *offload.find().runtime_flags(self.scratch)], as_cpp=True
            )
            return
        self._echo(str(host.system_compiler() or "c++"), *arguments)
        self.log.append(host.link(arguments))
        self.log += [f"nvcc: note: {nvcc.NOTE}\n"] * bool(self.command.cuda_flags)

    def _relocatable_device_code(self, contents: Sequence[bytes]) -> list[str]:
        """Link the bitcode that the objects carry, into one more object that defines what they refer to."""
        modules = []
        for content in contents:
            for mark in re.finditer(re.escape(_BITCODE_MARK) + b"(.{8})", content, re.DOTALL):
                modules.append(content[mark.end() :][: int.from_bytes(mark[1], "little")])
        if not modules:
            return []
        bundle, assembly, output = (self._temporary(suffix) for suffix in (".bin", ".s", ".o"))
        bundle.write_bytes(_link_device_code(modules))

        def labels(prefix: bytes) -> str:
            names = {
                name for content in contents for name in re.findall(prefix + rb"_[0-9a-f]+(?=\0)", content)
            }
            return "".join(
                f".weak {name}\n.hidden {name}\n{name}:\n" for name in sorted(map(bytes.decode, names))
            )

        assembly.write_text(
            f'.section .hip_fatbin,"a"\n.p2align 12\n{labels(b"__hip_fatbin")}'
            f".incbin {device_code.quote(str(bundle))}\n"
            f'.bss\n.p2align 3\n{labels(b"__hip_gpubin_handle")}.zero 8\n.section .note.GNU-stack,""\n'
        )
        zig.run(["clang", "-target", zig.host_triple(), "-c", assembly, "-o", output])
        return [str(output)]


def _link_device_code(carried: Sequence[bytes]) -> bytes:
    """A bundle of code objects, for each architecture that all the objects have bitcode for."""
    # The first release's objects carry plain bitcode.
    objects = [
        bundles.by_architecture(data) if data.startswith(bundles.MAGIC) else {DEFAULT_ARCHITECTURE.name: data}
        for data in dict.fromkeys(carried)
    ]
    common = [known for name, known in architectures().items() if all(name in code for code in objects)]
    if not common:
        built = " and for ".join(sorted({", ".join(code) for code in objects}))
        remedy = "Compile them all with the same --offload-arch."
        raise RocprofError(f"the objects have device code for {built}, which cannot be linked", remedy=remedy)
    return bundles.wrap(
        {each.name: toolchain.link_bitcode([code[each.name] for code in objects], each) for each in common}
    )


def _object_files(arguments: Sequence[str]) -> list[Path]:
    """The objects and archives among a linker's arguments."""
    directories = [Path(word[2:]) for word in arguments if word.startswith("-L")]
    archives = [
        place / f"lib{word[2:]}.a" for word in arguments if word.startswith("-l") for place in directories
    ]
    named = [
        Path(word) for word in arguments if not word.startswith("-") and ".so" not in Path(word).suffixes
    ]
    return [path for path in named + archives if path.is_file()]


def _write(path: str, content: bytes) -> None:
    try:
        Path(path).write_bytes(content)
    except OSError as error:
        raise RocprofError(f"cannot write the output: {error.strerror}", path=path) from error


def main(argv: Sequence[str], root: Path, *, as_hipcc: bool = True) -> int:
    """Run hipcc's command line, or clang++'s, against the ROCm-shaped directory. Gives the status."""
    if list(argv) in (["--help"], ["-h"]):
        print(_USAGE)
        return 0
    if "--version" in argv or list(argv) in (["-v"], ["-v", "-print-targets"]):
        clang = zig.run(["clang", "--version"]).splitlines()[0]
        print(f"HIP version: {installation.VERSION_TEXT}\n{clang} (rocprof-py)")
        print(f"Target: {zig.host_triple()}")
        print(f"Found HIP installation: {root}, version {installation.VERSION_TEXT}")
        return 0
    if list(argv) in (["-dumpversion"], ["-dumpmachine"]):
        print(zig.run(["clang", "-target", zig.host_triple(), *argv]), end="")
        return 0
    asked = os.environ.get("HIPCC_VERBOSE", "")
    verbose = int(asked) if as_hipcc and asked.isdecimal() else 0
    if verbose & _PATHS:
        print(f"HIP_PATH={root}\nHIP_PLATFORM=amd\nHIP_COMPILER=clang\nHIP_RUNTIME=rocclr\nROCM_PATH={root}")
    if verbose & _ARGUMENTS:
        print(f"hipcc-args: {shlex.join(argv)}")
    return carry_out("hipcc", lambda: parse(argv, as_hipcc=as_hipcc), root, bool(verbose & _COMMANDS))


def carry_out(compiler: str, read: Callable[[], Command], root: Path, echoes: bool = False) -> int:
    """Read a command and run it, with messages on standard error. Gives the status."""
    with toolchain.scratch_directory() as scratch:
        log: list[str] = []
        try:
            Build(read(), root, scratch, log, echoes).run()
        except RocprofError as error:
            is_diagnostics = isinstance(error, CompileError) and error.remedy is None
            sys.stderr.write("".join(log) + ("" if is_diagnostics else f"{compiler}: error: ") + f"{error}\n")
            return 1
    sys.stderr.write("".join(log))
    return 0


def build_program(
    source: Path, root: Path, flags: Sequence[str] = (), architecture: Architecture = DEFAULT_ARCHITECTURE
) -> Path:
    """The executable for one HIP or CUDA file, which is cached until it or a header of the user's changes.

    MPI, OpenMP, roctx, hiprtc, BLAS, FFT and RCCL are linked if the program uses them.
    """
    try:
        text = source.read_bytes()
    except OSError as error:
        raise RocprofError(f"cannot read the program: {error.strerror}", path=source) from error
    flags = [f"--offload-arch={architecture.name}", *flags]
    key: list[str | bytes] = [str(source.absolute()), text, str(root), str(host.system_compiler())]
    key += [*flags, os.environ.get("HIPCC_COMPILE_FLAGS_APPEND", ""), str(users_rocm.directory())]
    key += [stand_ins.mode(), *stand_ins.serving(""), os.environ.get(offload.VARIABLE, "")]
    if may_be_cuda := source.suffix == ".cu" and nvcc.may_be_cuda(_with_local_headers(source)):
        key += [str(toolkit.directory(root)), Path(nvcc.__file__).read_bytes()]

    def build() -> device_code.Product:
        if may_be_cuda:  # What also builds as HIP is HIP.
            with contextlib.suppress(CompileError):
                return _build_program(source, root, flags, as_cuda=False)
        return _build_program(source, root, flags, as_cuda=may_be_cuda)

    product = device_code.cached("programs", key, build)
    if product.log:
        say(product.log)
    directory = cache.entry("programs", [product.content])
    executable = directory / source.stem
    if cache.read(executable) is None:
        cache.write(executable, product.content)
    return executable


def _build_program(source: Path, root: Path, flags: Sequence[str], *, as_cuda: bool) -> device_code.Product:
    text = _with_local_headers(source)
    flags = [*flags, *(nvcc.binaries(text) if as_cuda else ())]
    libraries = {"roctx": "-lroctx64", "roctracer": "-lroctx64", "hiprtc": "-lhiprtc"}
    flags = [*flags, *dict.fromkeys(flag for word, flag in libraries.items() if word in text)]
    flags += [
        f"-l{name}" for name in stand_ins.NAMES if re.search(rf'include\s*[<"](\w+/)?{name}(Xt)?\.h', text)
    ]
    if re.search(r"#\s*pragma\s+omp\b|<omp\.h>", text):
        flags.append("-fopenmp")
    if re.search(r'^\s*#\s*include\s*[<"]mpi\.h', text, re.MULTILINE):
        flags += host.mpi_flags()
    with toolchain.scratch_directory() as scratch:
        output, rules = scratch / "program", scratch / "rules"
        has_kernels = source.suffix in HIP_SUFFIXES or re.search(
            r"__global__|__device__|<<<|hipLaunch|thrust::", text
        )
        language = (
            "c"
            if source.suffix == ".c"
            else "c++"
            if offload.REGION.search(text) and not has_kernels
            else "hip"
        )
        arguments = [
            "-x",
            language,
            str(source.absolute()),
            "-w",
            "-MMD",
            "-MF",
            str(rules),
            *flags,
            "-o",
            str(output),
        ]
        command = parse(arguments)
        log: list[str] = []
        Build(nvcc.as_cuda(command, root) if as_cuda else command, root, scratch, log).run()
        notes = [nvcc.NOTE] * as_cuda + [line.strip() for line in log if line.startswith(offload.ON_HOST)]
        includes = device_code.file_digests(device_code.prerequisites(rules))
        return device_code.Product(output.read_bytes(), "\n".join(notes), includes)


def _with_local_headers(source: Path) -> str:
    """The text of a source, and of the files that it includes with quotation marks, directly or not."""
    found = [source.resolve()]
    for path in found:
        names = re.findall(r'#\s*include\s*"([^"]+)"', path.read_text(errors="replace"))
        found += [h for name in names if (h := (path.parent / name).resolve()).is_file() and h not in found]
    return "\n".join(path.read_text(errors="replace") for path in found)


def _run_as(root: str, compiler: str, *argv: str) -> int:
    """Be one of the compilers in the ROCm-shaped directory. Cray's `CC` is clang++ with MPI built in."""
    implied: list[str] = []
    if compiler == "CC":
        with contextlib.suppress(RocprofError):
            implied = host.mpi_flags()
    return main([*argv, *implied], Path(root), as_hipcc=compiler == "hipcc")


if __name__ == "__main__":
    sys.exit(_run_as(*sys.argv[1:]))
