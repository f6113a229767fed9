"""Planning: from any counters and counter files to one text file for real rocprof."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rocprof_py.errors import RocprofError
from rocprof_py.pmc import counter_file, schedule
from rocprof_py.pmc.definitions import Definitions, Origin, Reading, Request
from rocprof_py.pmc.passes import Filters, format_passes

JSON_VERSION = 1


@dataclass(frozen=True)
class PassPlan:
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


def make_plan(words: Sequence[str], definitions: Definitions) -> PassPlan:
    """Each word is a list of names, a counter file, or the name of a ready-made one."""
    content = counter_file.gather(words, definitions)
    requests = [_for_rocprof(request, definitions) for item in content.passes for request in item.requests]
    filters, warnings = {item.filters for item in content.passes if item.line}, content.warnings
    requests, notes = _as_rocprof_has_them(requests, definitions)
    warnings += notes
    if not requests:
        raise RocprofError("there are no counters to plan")
    kept = next(iter(filters)) if len(filters) == 1 else Filters()
    if len(filters) > 1 or kept.include or kept.exclude or kept.iterations:
        warnings.append("filters that differ between passes, or that only rocprofv3 has, are left out")
    return PassPlan(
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


def _as_rocprof_has_them(
    requests: list[Request], definitions: Definitions
) -> tuple[list[Request], list[str]]:
    """Our own metrics give way to the counters behind them, from which the analyses get the same figures."""
    origins = {name: item.origin for name, item in (definitions.counters | definitions.metrics).items()}
    kept = []
    replaced: list[str] = []
    uncountable: list[str] = []
    for request in requests:
        if origins.get(request.name) is not Origin.OURS:
            kept.append(request)
            continue
        countable = [reading for reading in request.readings if reading.counter.event is not None]
        kept += [part for reading in countable for part in _named(reading, definitions)]
        (replaced if len(countable) == len(request.readings) else uncountable).append(request.name)
    others = [item.name for item in kept if origins.get(item.name.partition("[")[0]) is Origin.OTHER_TOOLS]
    target = definitions.architecture.name
    notes = {
        f"rocprof lacks these on {target}, so the plan has the counters behind them": replaced,
        f"{target} cannot count all that is behind these, so the plan has the rest": uncountable,
        f"on {target} these need the definitions of {Origin.OTHER_TOOLS.value}": others,
    }
    return kept, [f"{note}: {' '.join(dict.fromkeys(names))}" for note, names in notes.items() if names]


def _named(reading: Reading, definitions: Definitions) -> list[Request]:
    """The reading under one of AMD's names, or else each of its instances."""
    name = reading.counter.name
    if reading.counter.block.instances == 1:
        return [Request(name, reading, derived=False)]
    text = f"{reading.function}({name},{len(reading.instances)})"
    whole = [
        key for key, item in definitions.metrics.items() if item.text == text and item.origin != Origin.OURS
    ]
    return [definitions.request(word) for word in whole[:1] or [f"{name}[{n}]" for n in reading.instances]]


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
