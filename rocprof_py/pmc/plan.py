"""Planning: from any counters and counter files to one text file for real rocprof."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rocprof_py.errors import RocprofError
from rocprof_py.pmc import counter_file, schedule
from rocprof_py.pmc.definitions import Definitions, Request
from rocprof_py.pmc.passes import Filters, format_passes

JSON_VERSION = 1


@dataclass(frozen=True)
class Plan:
    passes: list[list[Request]]
    least_passes: int
    """No plan can have fewer."""
    filters: dict[str, str]
    """By keyword, as a text file has them."""
    warnings: list[str]
    architecture: str

    def as_text(self) -> str:
        count = len(self.passes)
        bound = (
            "the fewest possible"
            if count == self.least_passes
            else f"the slots allow no fewer than {self.least_passes}"
        )
        filters = "".join(f"{keyword}: {text}\n" for keyword, text in self.filters.items())
        heading = f"# {count} {'pass' if count == 1 else 'passes'} on {self.architecture}; {bound}\n"
        return heading + format_passes(self.passes) + filters

    def as_json(self) -> dict[str, object]:
        passes = [[request.name for request in line] for line in self.passes]
        return {
            "version": JSON_VERSION,
            "passes": passes,
            "least_passes": self.least_passes,
            "filters": self.filters,
        }


def make_plan(words: Sequence[str], definitions: Definitions) -> Plan:
    """Each word is a list of names, a counter file, or the name of a ready-made one."""
    content = counter_file.gather(words, definitions)
    requests = [_for_rocprof(request, definitions) for item in content.passes for request in item.requests]
    filters, warnings = {item.filters for item in content.passes if item.line}, content.warnings
    if not requests:
        raise RocprofError("there are no counters to plan")
    kept = next(iter(filters)) if len(filters) == 1 else Filters()
    if len(filters) > 1 or kept.include or kept.exclude or kept.iterations:
        warnings.append("filters that differ between passes, or that only rocprofv3 has, are left out")
    return Plan(
        schedule.plan(requests),
        schedule.least_passes(requests),
        _filter_lines(kept),
        warnings,
        definitions.architecture.name,
    )


def _for_rocprof(request: Request, definitions: Definitions) -> Request:
    """rocprofv3 adds up a counter's instances when it is named alone. rocprof wants `_sum` for that."""
    whole = not request.derived and len(request.inputs) > 1
    return definitions.request(f"{request.name}_sum") if whole else request


def _filter_lines(filters: Filters) -> dict[str, str]:
    span = filters.dispatches
    lines = {
        "range": ""
        if span is None
        else f"{span.start}:{'' if span.stop == counter_file.UNBOUNDED else span.stop}",
        "gpu": " ".join(map(str, filters.gpus)),
        "kernel": " ".join(filters.kernels),
    }
    return {keyword: text for keyword, text in lines.items() if text}
