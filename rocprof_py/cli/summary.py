"""`rocprof-py summary`: what to fix first, and the tables behind it."""

from rocprof_py.cli import _analysis as shared


def command(
    inputs: shared.Inputs,
    top: shared.Top = 8,
    as_json: shared.AsJson = False,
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
    """Say what to fix first in any AMD profile, and where its time went."""
    with shared.importing():
        from rocprof_py.loading import cluster
        from rocprof_py.report import as_json as json_output
        from rocprof_py.report import terminal

    request = shared.request(inputs, gpu, kernel, range_name, device, rank, time, communication)
    with cluster.connected(scheduler) as client:
        summary, _ = request.summarised(client, whole=whole)
    if as_json:
        print(json_output.document(summary))
    else:
        terminal.show(summary, shared.title(inputs), top)
