"""`rocprof-py report`: one HTML file."""

from pathlib import Path
from typing import Annotated

import typer

from rocprof_py.cli import _analysis as shared


def command(
    inputs: shared.Inputs,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="Where to write it.")] = Path(
        "report.html"
    ),
    gpu: shared.Gpu = None,
    communication: shared.Communication = None,
    scheduler: shared.Scheduler = None,
    whole: shared.Whole = False,
    kernel: shared.Kernel = None,
    range_name: shared.Range = None,
    device: shared.Device = None,
    rank: shared.Rank = None,
    time: shared.Time = None,
) -> None:
    """Write a self-contained HTML report: findings, a timeline, kernels, the roofline and counters."""
    with shared.importing():
        from rocprof_py.formats.io.staging import write_text
        from rocprof_py.loading import cluster, jobs
        from rocprof_py.report import page

    request = shared.request(inputs, gpu, kernel, range_name, device, rank, time, communication)
    with cluster.connected(scheduler) as client:
        summary, trace = request.summarised(client, whole=whole)
    shared.warn(summary.info.lasting_warnings)
    text = page.report(summary, trace, shared.title(inputs))
    shared.announce([write_text(output, text, jobs.files(request.members))])
