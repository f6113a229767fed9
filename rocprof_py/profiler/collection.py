"""A collection: the passes that were asked for, spread over runs of the program."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from rocprof_py.pmc import counter_file
from rocprof_py.pmc.built_in import built_in
from rocprof_py.pmc.definitions import Definitions
from rocprof_py.pmc.evaluate import raw_counters
from rocprof_py.pmc.metric_file import read_metric_file
from rocprof_py.pmc.passes import Pass, Switch, check_fits
from rocprof_py.profiler.options import Options
from rocprof_py.recording import spool
from rocprof_py.targets import Architecture


@dataclass
class Collection:
    runs: list[list[Pass]]
    """The passes of each run. The first run also supplies the traces and all times."""
    functions: dict[str, list[str]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    switches: set[Switch] = field(default_factory=set)
    """The options that the counter file turns on."""

    def session(self, run: int, options: Options, progress: bool = False) -> spool.Session:
        counters = {
            name: count for item in self.runs[run] for name, count in raw_counters(item.requests).items()
        }
        collects = any(item.requests for passes in self.runs for item in passes)
        return spool.Session(
            domains=options.domains if run == 0 else [],
            functions=self.functions,
            counters=list(counters.items()),
            serialize=collects and not options.parallel_kernels,
            warm=options.warm_caches,
            started=not options.trace_start_off,
            period_ns=options.trace_period_ns,
            max_dispatches=options.max_dispatches,
            progress=progress,
            hotspots=run == 0 and options.hotspots,
            what_ifs=run == 0 and options.what_ifs,
            breakpoint=options.breakpoint,
            timeout_s=options.kernel_timeout_seconds,
            saves_halts=options.saves_halts,
            stops_at_halt=options.stops_at_halt,
        )


def load_definitions(metrics: str | None, architecture: Architecture) -> Definitions:
    return built_in(architecture) if metrics is None else read_metric_file(Path(metrics), architecture)


def plan_collection(options: Options, architecture: Architecture, under_launcher: bool) -> Collection:
    """Read and check the counter file."""
    if options.input is None and options.metrics is None:
        return Collection([[Pass()]])
    definitions = load_definitions(options.metrics, architecture)
    if options.input is None:
        return Collection([[Pass()]])
    path = counter_file.locate(options.input)
    content = counter_file.read_counter_file(path, definitions)
    single = options.single_pass
    for item in [] if single else content.passes:
        check_fits(item, str(path))
    passes = [item.verbose() if options.verbose else item for item in content.passes]
    notices = list(content.warnings)
    if under_launcher and len(passes) > 1 and not single:
        single = True
        notices.append(f"a rank cannot run twice, so the {len(passes)} passes are collected in one run")
    runs = [passes] if single else [[item] for item in passes]
    return Collection(runs, content.functions, notices, content.switches)
