"""`rocprof-py compare`: one program on several simulated devices."""

from typing import Annotated, Any

import typer

from rocprof_py.cli import Finished
from rocprof_py.cli import _analysis as shared


def runs_a_program(first: str, parsed: dict[str, Any]) -> bool:
    return True


def command(
    program: Annotated[list[str], typer.Argument(metavar="PROGRAM", help="What to run, with its arguments.")],
    devices: Annotated[
        str,
        typer.Option(
            metavar="LIST",
            help="Names or device files, as in mi250x,mi300x,mi300x:cpx. Ratios are to the first.",
        ),
    ],
    kernel: shared.Kernel = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="Kernels to list.")] = 20,
    no_extrapolate: Annotated[
        bool, typer.Option("--no-extrapolate", help="Model every workgroup of every launch.")
    ] = False,
    as_json: shared.AsJson = False,
) -> None:
    """Run a program on each device, and show its kernels' time, limit and occupancy side by side."""
    from rocprof_py.analysis import across_devices
    from rocprof_py.profiler import tour
    from rocprof_py.profiler.options import Options
    from rocprof_py.report import side_by_side

    visits = tour.visit_all(program, devices, Options(divert_output=as_json, no_extrapolate=no_extrapolate))
    kernels = across_devices.kernels(visits, kernel)
    totals = across_devices.totals(visits, kernels)
    if as_json:
        print(side_by_side.document(visits, kernels, totals))
    else:
        side_by_side.show(visits, kernels, totals, shared.title(program[:1]), top)
    raise Finished(next((visit.status or 1 for visit in visits if visit.failure), 0))
