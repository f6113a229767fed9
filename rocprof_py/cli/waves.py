"""`rocprof-py waves`: halt a dispatch and look at its waves."""

import enum
from typing import Annotated, Any

import typer

from rocprof_py.cli import _device


class View(enum.StrEnum):
    HEX = "hex"
    INT32 = "int32"
    FLOAT32 = "float32"
    FLOAT64 = "float64"


def runs_a_program(first: str, parsed: dict[str, Any]) -> bool:
    return True


def command(
    program: Annotated[list[str], typer.Argument(metavar="PROGRAM", help="What to run, with its arguments.")],
    break_at: Annotated[
        str | None,
        typer.Option("--break", metavar="WHERE", help="FILE:LINE or a kernel's name. Without it, a fault."),
    ] = None,
    wave: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="Show this wave's registers and LDS. May be repeated."),
    ] = None,
    view: Annotated[View, typer.Option("--as", help="How to read them.")] = View.HEX,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="Waves to list.")] = 32,
    kernel_timeout: Annotated[
        float | None,
        typer.Option(metavar="SEC", help="Halt a kernel after this much real time."),
    ] = None,
    device: _device.Device = None,
    partition: _device.Partition = None,
    gcds: Annotated[int | None, typer.Option(metavar="N", help="How many GPUs.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every row as JSON instead.")] = False,
) -> None:
    """Halt a dispatch at a line, a kernel or a fault, and list its waves as rocgdb would."""
    from rocprof_py.api.waves import Halt
    from rocprof_py.profiler.halts import halt_program
    from rocprof_py.profiler.options import Options
    from rocprof_py.report import halted_dispatch as report

    options = Options(
        divert_output=as_json,
        breakpoint=break_at,
        kernel_timeout_seconds=kernel_timeout,
        device=device,
        partition=partition,
        gcds=gcds,
    )
    halt = Halt(halt_program(program, options))
    dtype = "uint32" if as_json or view is View.HEX else view.value
    chosen = {
        number: report.Registers(
            halt.sgprs(number, dtype), halt.vgprs(number, dtype), halt.lds(number, dtype)
        )
        for number in wave or ()
    }
    tables = {
        "agents": halt.agents,
        "queues": halt.queues,
        "dispatches": halt.dispatches,
        "waves": halt.waves,
    }
    if as_json:
        print(report.as_json(halt.reason, halt.message, tables, chosen))
    else:
        print(halt.message, report.as_text(tables, chosen, top, view is View.HEX), sep="\n")
