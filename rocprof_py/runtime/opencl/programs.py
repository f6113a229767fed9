"""Programs, their kernels, and launches."""

from __future__ import annotations

import ctypes
import math
import shlex

from rocprof_py import gcd
from rocprof_py.compiler import opencl
from rocprof_py.errors import CompileError, RocprofError
from rocprof_py.runtime.hip import launches
from rocprof_py.runtime.hip.devices import device_model
from rocprof_py.runtime.host.calls import call
from rocprof_py.runtime.opencl import table
from rocprof_py.runtime.opencl.buffers import Buffer
from rocprof_py.runtime.opencl.commands import Queue, enqueue
from rocprof_py.runtime.opencl.devices import MAX_WORKGROUP, Context, Device
from rocprof_py.runtime.opencl.table import (
    U32,
    Answers,
    Object,
    Refusal,
    Status,
    export,
    require,
    text,
    u32,
    u64,
)

_BUILT, _NOT_BUILT, _FAILED = 0, -1, -2
_EXECUTABLE, _NO_ACCESS = 4, 0x11A3
_LAUNCH = 0x11F0
_SPACES = {"global": 0x119B, "local": 0x119C, "constant": 0x119D, None: 0x119E}
_Notice = ctypes.CFUNCTYPE(None, ctypes.c_uint64, ctypes.c_uint64)


class Program(Object):
    INVALID = Status.INVALID_PROGRAM

    def __init__(self, context: Context, source: str = "", image: bytes = b"") -> None:
        super().__init__(context)
        self.context, self.source, self.image = context, source, image
        self.options, self.log, self.state = "", "", _NOT_BUILT
        self.module: launches.Module | None = None

    @property
    def functions(self) -> dict[str, launches.Function]:
        if self.module is None:
            raise Refusal(Status.INVALID_PROGRAM_EXECUTABLE)
        return self.module.functions

    def destroy(self) -> None:
        if self.module:
            launches.module_unload(self.module)


class Kernel(Object):
    INVALID = Status.INVALID_KERNEL

    def __init__(self, program: Program, function: launches.Function) -> None:
        super().__init__(program)
        self.program, self.function, self.info = program, function, function.kernel
        self.slots = [slot for slot in self.info.arguments if not slot.hidden]
        self.values: list[bytes | int | None] = [None] * len(self.slots)
        """For a pointer to local memory, the bytes that it is to have."""

    def packed(self) -> tuple[bytes, int]:
        """The arguments that are set, and the bytes of LDS that it takes with them."""
        packed, lds_bytes = b"", self.info.descriptor.lds_bytes
        for slot, value in zip(self.slots, self.values, strict=True):
            if isinstance(value, int):
                start = lds_bytes + -lds_bytes % (slot.pointee_align or 16)
                lds_bytes = start + value
                value = start.to_bytes(slot.size, "little")
            packed = packed.ljust(slot.offset, b"\0") + (value or b"")
        return packed, lds_bytes


table.export_counting(Program, "Program")
table.export_counting(Kernel, "Kernel")


@export("clCreateProgramWithSource")
def _from_source(context: Context, count: U32, strings: int, lengths: int) -> Program:
    addresses = table.words(strings, count)
    require(count and all(addresses))
    sizes = table.words(lengths, count) if lengths else [0] * count
    parts = (ctypes.string_at(address, size or -1) for address, size in zip(addresses, sizes, strict=True))
    return Program(context, b"".join(part.rstrip(b"\0") for part in parts).decode(errors="surrogateescape"))


@export("clCreateProgramWithBinary")
def _from_binary(
    context: Context, count: U32, devices: int, lengths: int, images: int, statuses: int
) -> Program:
    """The devices are all alike, so the first one's serves."""
    require(count)
    [address], [size] = table.words(images, 1), table.words(lengths, 1)
    require(address and size)
    image = ctypes.string_at(address, size)
    try:
        fits = gcd.CodeObject(image).architecture is device_model().architecture
    except RocprofError:
        fits = False
    table.store(statuses, u32(0 if fits else Status.INVALID_BINARY) * count)
    require(fits, Status.INVALID_BINARY)
    return Program(context, image=image)


@export("clBuildProgram")
def _build(program: Program, count: U32, devices: int, options: str, notify: int, data: int) -> None:
    try:
        words = shlex.split(options)
    except ValueError as error:
        raise Refusal(Status.INVALID_BUILD_OPTIONS, str(error)) from error
    program.destroy()
    program.options, program.module, program.state = options, None, _FAILED
    try:
        if program.source or not program.image:
            product = opencl.build_for_host(program.source, words, device_model().architecture)
            program.image, program.log = product.content, product.log
        program.module, program.state = launches.Module(gcd.CodeObject(program.image), {}), _BUILT
    except CompileError as error:
        program.image, program.log = b"", str(error)
    if notify:
        _Notice(notify)(program.handle, data)
    first = next((line for line in program.log.splitlines() if "error" in line), program.log)
    require(program.module, Status.BUILD_PROGRAM_FAILURE, first[:300] or "the compiler failed")


@export("clGetProgramInfo")
def _program_info(program: Program, name: U32, room: int, address: int, size_address: int) -> None:
    """The binaries go where a list of pointers says, so this query takes its question itself."""
    count = len(program.context.devices)

    def write_binaries() -> bytes:
        places = table.words(address, count) if address and room >= 8 * count else [0] * count
        for place in places:
            table.store(place, program.image)
        return u64(*places)

    figures: tuple[table.Answer, ...] = (
        *(u32(program.references), u64(program.context.handle), u32(count), program.context.listing()),
        *(text(program.source), u64(*[len(program.image)] * count), write_binaries),
        lambda: u64(len(program.functions)),
        lambda: text(";".join(program.functions)),
    )
    table.answer(dict(enumerate(figures, 0x1160)), name, room, address, size_address)


@export("clGetProgramBuildInfo")
def _build_info(program: Program, device: Device) -> Answers:
    figures = (
        u32(program.state),
        text(program.options),
        text(program.log),
        u32(_EXECUTABLE * bool(program.image)),
    )
    return dict(enumerate(figures, 0x1181))


@export("clCreateKernel")
def _kernel(program: Program, name: str) -> Kernel:
    require(name in program.functions, Status.INVALID_KERNEL_NAME)
    return Kernel(program, program.functions[name])


@export("clCreateKernelsInProgram")
def _all_kernels(program: Program, room: U32, address: int, count_address: int) -> None:
    functions = program.functions.values()
    require(not address or room >= len(functions))
    if address:
        table.store(address, u64(*(Kernel(program, function).handle for function in functions)))
    table.store(count_address, u32(len(functions)))


@export("clSetKernelArg")
def _set_argument(kernel: Kernel, index: U32, size: int, address: int) -> None:
    require(
        index < len(kernel.slots), Status.INVALID_ARG_INDEX, f"{kernel.info.name} has no argument {index}"
    )
    slot, subject = kernel.slots[index], f"argument {index} of {kernel.info.name}"
    if slot.value_kind == "dynamic_shared_pointer":
        require(not address, Status.INVALID_ARG_VALUE, f"{subject} is local, and takes no value")
        require(size, Status.INVALID_ARG_SIZE)
        kernel.values[index] = size
        return
    require(size == slot.size, Status.INVALID_ARG_SIZE, f"{subject} has {slot.size} bytes, not {size}")
    if slot.value_kind == "global_buffer":
        handle = table.words(address, 1)[0] if address else 0
        kernel.values[index] = u64(Buffer.find(handle).address if handle else 0)
    else:
        require(address, Status.INVALID_ARG_VALUE)
        kernel.values[index] = ctypes.string_at(address, size)


@export("clGetKernelInfo")
def _kernel_info(kernel: Kernel) -> Answers:
    figures = (
        *(text(kernel.info.name), u32(len(kernel.slots)), u32(kernel.references)),
        *(u64(kernel.program.context.handle), u64(kernel.program.handle), text("")),
    )
    return dict(enumerate(figures, 0x1190))


@export("clGetKernelArgInfo")
def _argument_info(kernel: Kernel, index: U32) -> Answers:
    require(index < len(kernel.slots), Status.INVALID_ARG_INDEX)
    slot = kernel.slots[index]
    require(slot.name and slot.type_name, Status.KERNEL_ARG_INFO_NOT_AVAILABLE)
    qualifiers = sum(
        1 << bit for bit, name in enumerate(("const", "restrict", "volatile")) if name in slot.qualifiers
    )
    figures = (
        *(u32(_SPACES[slot.address_space]), u32(_NO_ACCESS)),
        *(text(slot.type_name or ""), u64(qualifiers), text(slot.name or "")),
    )
    return dict(enumerate(figures, 0x1196))


@export("clGetKernelWorkGroupInfo")
def _workgroup_info(kernel: Kernel, device: int) -> Answers:
    info = kernel.info
    figures = (
        *(
            u64(info.max_workgroup_size),
            u64(*(info.required_workgroup or (0, 0, 0))),
            u64(kernel.packed()[1]),
        ),
        *(u64(device_model().architecture.wave_size), u64(info.descriptor.scratch_bytes)),
    )
    return dict(enumerate(figures, 0x11B0))


def _shape(address: int, dimensions: int, rest: int) -> gcd.Shape:
    x, y, z = (*(table.words(address, dimensions) if address else ()), rest, rest, rest)[:3]
    return x, y, z


def _chosen_workgroup(grid: gcd.Shape, most: int) -> gcd.Shape:
    """The largest sizes that divide the grid, from the first dimension on."""
    sizes: list[int] = []
    for items in grid:
        sizes.append(max(size for size in range(1, most // math.prod(sizes) + 1) if not items % size))
    return sizes[0], sizes[1], sizes[2]


@export("clEnqueueNDRangeKernel")
def _launch(
    queue: Queue, kernel: Kernel, dimensions: U32, offsets: int, sizes: int, local_sizes: int,
    count: U32, awaited: int, result: int,
) -> None:  # fmt: skip
    info, name = kernel.info, kernel.info.name
    require(1 <= dimensions <= 3, Status.INVALID_WORK_DIMENSION, f"{name} is given {dimensions} dimensions")
    require(None not in kernel.values, Status.INVALID_KERNEL_ARGS, f"an argument of {name} is not set")
    grid = _shape(sizes, dimensions, 1)
    fits = sizes and min(grid) and max(grid) <= launches.MAX_GRID_SIZE
    require(fits, Status.INVALID_GLOBAL_WORK_SIZE, f"{name} cannot run on a grid of {grid}")
    workgroup = (
        _shape(local_sizes, dimensions, 1)
        if local_sizes
        else info.required_workgroup or _chosen_workgroup(grid, min(info.max_workgroup_size, MAX_WORKGROUP))
    )
    divides = min(workgroup) and not any(items % size for items, size in zip(grid, workgroup, strict=True))
    is_allowed = math.prod(workgroup) <= info.max_workgroup_size and info.required_workgroup in (
        None,
        workgroup,
    )
    reason = f"{name} cannot run on a grid of {grid} in workgroups of {workgroup}"
    require(divides and is_allowed, Status.INVALID_WORK_GROUP_SIZE, reason)
    hidden = zip(
        (f"hidden_global_offset_{axis}" for axis in "xyz"), _shape(offsets, dimensions, 0), strict=True
    )
    arguments, lds_bytes = kernel.packed()
    with call("hipLaunchKernel"):
        operation = launches.launching(
            kernel.function,
            grid,
            workgroup,
            arguments,
            lds_bytes - info.descriptor.lds_bytes,
            hidden=(*hidden, ("hidden_grid_dims", dimensions)),
        )
        enqueue(queue, _LAUNCH, operation, (count, awaited), result)


@export("clEnqueueTask")
def _launch_one(queue: Queue, kernel: Kernel, count: U32, awaited: int, result: int) -> None:
    one = ctypes.c_uint64(1)
    _launch(queue, kernel, U32(1), 0, ctypes.addressof(one), ctypes.addressof(one), count, awaited, result)
