"""`rocprof-py merge`: the ranks of a job on one clock."""

from pathlib import Path
from typing import Annotated

import typer

from rocprof_py.cli import _analysis as shared
from rocprof_py.console import printable


def command(
    inputs: shared.Inputs,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="PREFIX", help="Of the files to write.")
    ] = Path("merged"),
    pftrace: Annotated[
        bool, typer.Option("--pftrace", help="Write the timeline as .pftrace, not JSON.")
    ] = False,
    as_json: shared.AsJson = False,
) -> None:
    """Merge ranks into one CSV, statistics in all and by rank, and one Perfetto timeline."""
    from rocprof_py.analysis import job, summary
    from rocprof_py.api import merge
    from rocprof_py.report import as_json as json_output
    from rocprof_py.report import terminal

    trace, converted, _ = merge.merged(inputs, output, "csv,stats,db,pftrace" if pftrace else None)
    result = summary.described(trace.with_losses(*converted.losses)).ask(clocks=lambda: job.alignments(trace))
    if as_json:
        print(json_output.document(result, files=[printable(str(path)) for path in converted.paths]))
    else:
        terminal.show(result, output.name, top=64)
        shared.announce(converted.paths)
