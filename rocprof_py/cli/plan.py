"""`rocprof-py plan`: a counter file with the fewest passes."""

import json
from typing import Annotated

import typer

from rocprof_py.console import say
from rocprof_py.targets import DEFAULT_DEVICE, DEVICE_VARIABLE, load_device


def command(
    names: Annotated[
        list[str], typer.Argument(metavar="COUNTER|FILE...", help="Counters, metrics and counter files.")
    ],
    metrics: Annotated[
        str | None, typer.Option("-m", metavar="FILE", help="Metric definitions of your own.")
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="NAME", help="The GPU to plan for.", envvar=DEVICE_VARIABLE)
    ] = DEFAULT_DEVICE,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
) -> None:
    """Pack counters into the fewest passes, and print a counter file that real rocprof accepts."""
    from rocprof_py.pmc.plan import make_plan
    from rocprof_py.profiler.collection import load_definitions

    plan = make_plan(names, load_definitions(metrics, load_device(device).architecture))
    for warning in plan.warnings:
        say(f"warning: {warning}")
    print(json.dumps(plan.as_json(), indent=2) if as_json else plan.as_text().rstrip("\n"))
