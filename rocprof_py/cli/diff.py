"""`rocprof-py diff`: what changed between two runs, and a gate for CI."""

import os
import re
from typing import Annotated

import typer

from rocprof_py.cli import Finished
from rocprof_py.cli import _analysis as shared
from rocprof_py.errors import RocprofError

_SIDE = "A profile, or several runs of it with commas between."


def command(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help=_SIDE)],
    after: Annotated[str, typer.Argument(metavar="AFTER", help=_SIDE)],
    fail_above: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT",
            help="End with status 1 if kernels, or added copies, calls and waits, slow it by more: 5%.",
        ),
    ] = None,
    top: shared.Top = 15,
    as_json: shared.AsJson = False,
    output: shared.Page = None,
    kernel: shared.Kernel = None,
    range_name: shared.Range = None,
    device: shared.Device = None,
    rank: shared.Rank = None,
    time: shared.Time = None,
) -> None:
    """Compare two runs: their time, kernels, copies, calls and ranges, and what changed in them."""
    from rocprof_py.analysis import compare_kernels, compare_runs, diff_summary
    from rocprof_py.formats.io.staging import write_text
    from rocprof_py.loading import jobs
    from rocprof_py.report import as_json as json_output
    from rocprof_py.report import terminal

    threshold = compare_kernels.DEFAULT_THRESHOLD if fail_above is None else _fraction(fail_above)
    requests = [
        [shared.request([run], None, kernel, range_name, device, rank, time) for run in _runs(side)]
        for side in (before, after)
    ]
    old, new = ([request.whole() for request in side] for side in requests)
    runs = compare_runs.Runs(old, new, threshold)
    result = diff_summary.compared(runs)
    failures = [] if fail_above is None else compare_kernels.failures(result.tables["changes"], threshold)
    if fail_above is not None and kernel is None:
        failures += runs.failures()
    if fail_above is not None and any(trace.info.partial for trace in new):
        failures.append("the second profile is partial")
    titles = [shared.title(_runs(side)) for side in (before, after)]
    verdict, written = None if fail_above is None else failures, []
    if output:
        from rocprof_py.report import diff_page

        inputs = [path for side in requests for request in side for path in jobs.files(request.members)]
        written = [write_text(output, diff_page.report(result, [old[0], new[0]], titles, verdict), inputs)]
    if as_json:
        print(json_output.document(result, failures=failures))
    else:
        terminal.show(result, " → ".join(titles), top)
        terminal.show_verdict(result, verdict)
        shared.announce(written)
    if failures:
        raise Finished(1)


def _runs(side: str) -> list[str]:
    return [side] if os.path.exists(side) else side.split(",")


def _fraction(text: str) -> float:
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(%?)\s*", text)
    if not found or (not found[2] and 0 < float(found[1]) < 1):
        raise RocprofError(
            f"--fail-above {text} is not clearly a percentage", remedy="Write it as 5% or 0.5%."
        )
    return float(found[1]) / 100
