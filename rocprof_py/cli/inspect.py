"""`rocprof-py inspect`: a kernel in depth."""

from typing import Annotated

import typer

from rocprof_py.cli import _analysis as shared


def command(
    inputs: shared.Inputs,
    dispatch: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Only this dispatch, as its file numbers it.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="Kernels to show, the longest first.")] = 1,
    output: shared.Page = None,
    as_json: shared.AsJson = False,
    gpu: shared.Gpu = None,
    kernel: shared.Kernel = None,
    range_name: shared.Range = None,
    device: shared.Device = None,
    rank: shared.Rank = None,
    time: shared.Time = None,
) -> None:
    """Show a kernel's speed of light, memory chart, instruction mix, stalls and occupancy."""
    from rocprof_py.analysis import kernel_summary
    from rocprof_py.formats.io.staging import write_text
    from rocprof_py.loading import jobs
    from rocprof_py.report import as_json as json_output
    from rocprof_py.report.in_depth import text
    from rocprof_py.trace import selection

    request = shared.request(inputs, gpu, kernel, range_name, device, rank, time)
    trace = selection.select(request.whole(), dispatch=dispatch)
    result = kernel_summary.of_longest_kernels(trace, top)
    written = []
    if output:
        from rocprof_py.report import page

        html = page.in_depth_page(result, trace, shared.title(inputs))
        written = [write_text(output, html, jobs.files(request.members))]
    if as_json:
        print(json_output.document(result))
    else:
        text.show_all(result, trace, shared.title(inputs))
        shared.announce(written)
