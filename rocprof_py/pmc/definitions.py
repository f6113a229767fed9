"""Counters and metrics, and what a name asks of the hardware."""

from __future__ import annotations

import dataclasses
import difflib
import enum
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from rocprof_py.errors import RocprofError
from rocprof_py.pmc.expression import Expression, Name, Operation, Reduction, parse
from rocprof_py.pmc.fidelity import NOT_MODELLED, Fidelity, weakest
from rocprof_py.targets import DEFAULT_ARCHITECTURE, Architecture

CONSTANTS = ("MAX_WAVE_SIZE", "CU_NUM", "SIMD_NUM", "SE_NUM", "XCC_NUM")
ACCUMULATORS = {"SQ_ACCUM_PREV_HIRES": 1, "SQ_ACCUM_PREV": 4}
"""Counters that integrate the SQ counter listed before them, with the cycles between their samples."""
LEVELS = (
    "SQ_LEVEL_WAVES",
    "SQ_INST_LEVEL_VMEM",
    "SQ_INST_LEVEL_SMEM",
    "SQ_INST_LEVEL_LDS",
    "SQ_IFETCH_LEVEL",
)

_REQUEST = re.compile(r"(?P<name>\w+)(?:\[(?P<instance>\d{1,9})\])?(?::(?P<event>\d{1,9}))?", re.ASCII)
_MAX_NODES = 600


class Origin(enum.Enum):
    """Who defines a name for an architecture."""

    ROCPROF = "rocprof"
    OTHER_TOOLS = "rocprofv3 or rocprofiler-compute"
    OURS = "rocprof-py"


@dataclass(frozen=True, slots=True)
class Block:
    name: str
    slots: int
    """The counters that each instance can collect in one pass."""
    instances: int


@dataclass(frozen=True, slots=True)
class Counter:
    """An event of a hardware block."""

    name: str
    block: Block
    event: int | None
    """None if the hardware has no such event, and the simulator counts it for the sake of a metric."""
    description: str = ""
    fidelity: Fidelity = NOT_MODELLED
    origin: Origin = Origin.ROCPROF


@dataclass(frozen=True, slots=True)
class Metric:
    """A derived metric, with its place if a user's file defines it."""

    name: str
    text: str
    description: str = ""
    path: str | None = None
    line: int | None = None
    origin: Origin = Origin.ROCPROF
    fidelity: Fidelity | None = None
    """If it has been compared with hardware itself. Otherwise it has that of its weakest input."""


@dataclass(frozen=True, slots=True)
class Reading:
    """A leaf of a resolved expression: some instances of a counter, reduced to one number."""

    counter: Counter
    instances: range
    function: str = "sum"


@dataclass(frozen=True, slots=True)
class Combination:
    operator: str
    left: Formula
    right: Formula


Formula = float | str | Reading | Combination
"""An expression over hardware counters alone. A string is one of `CONSTANTS`."""


@dataclass(frozen=True)
class Request:
    """A name in a counter file, which becomes a column."""

    name: str
    formula: Formula
    derived: bool

    @functools.cached_property
    def readings(self) -> tuple[Reading, ...]:
        return tuple(dict.fromkeys(_leaves(self.formula)))

    @functools.cached_property
    def inputs(self) -> tuple[tuple[Counter, int], ...]:
        """The distinct counter instances behind it, in order of first use."""
        return tuple(
            dict.fromkeys((item.counter, index) for item in self.readings for index in item.instances)
        )

    @property
    def fidelity(self) -> Fidelity:
        """That of its weakest input. An accumulator is as good as the level that it follows."""
        counters = [reading.counter for reading in self.readings]
        known = [
            counter
            for counter, before in zip(counters, [None, *counters], strict=False)
            if not (counter.name in ACCUMULATORS and before and before.name in LEVELS)
        ]
        return weakest(counter.fidelity for counter in known)


def _leaves(formula: Formula) -> Iterable[Reading]:
    if isinstance(formula, Reading):
        yield formula
    elif isinstance(formula, Combination):
        yield from _leaves(formula.left)
        yield from _leaves(formula.right)


@dataclass
class Definitions:
    """The built-in names, or those of a `-m` file. A faulty metric is an error only when it is asked for."""

    counters: dict[str, Counter] = field(default_factory=dict)
    metrics: dict[str, Metric] = field(default_factory=dict)
    architecture: Architecture = DEFAULT_ARCHITECTURE
    blocks: dict[str, Block] = field(default_factory=dict)
    events: dict[tuple[str, int], Counter] = field(default_factory=dict)
    """The hardware's counters by block and number, whatever a `-m` file calls them."""
    foreign: dict[str, str] = field(default_factory=dict)
    """A remedy for each name, in upper case, that belongs to other architectures."""

    def request(self, text: str, *, sum_instances: bool = False) -> Request:
        """Resolve `NAME`, `NAME[instance]` or `BLOCK[instance]:event`, in any letter case.

        With `sum_instances`, as in rocprofv3, a counter of several instances may go without an index.
        """
        match = _REQUEST.fullmatch(text)
        if match is None:
            raise self._unknown(text)
        instance = None if match["instance"] is None else int(match["instance"])
        if match["event"] is not None:
            counter = self.counter_for_event(match["name"].upper(), int(match["event"]))
            return Request(text.upper(), self._instance(counter, instance), derived=False)
        if (name := self.spelling(match["name"])) is None or not self.offers(name):
            raise self._unknown(match["name"])
        label = name if instance is None else f"{name}[{instance}]"
        if sum_instances and instance is None and name in self.counters:
            counter = self.counters[name]
            return Request(label, Reading(counter, range(counter.block.instances)), derived=False)
        request = Request(label, self._resolve(Name(name, instance), (), [0]), name in self.metrics)
        if not request.readings:
            raise RocprofError(f"the metric {name} uses no counter, so it cannot be collected")
        return request

    def spelling(self, name: str) -> str | None:
        """The defined name that differs from this one in letter case at most, if there is just one."""
        if name in self.counters or name in self.metrics:
            return name
        alike = [known for known in (*self.counters, *self.metrics) if known.lower() == name.lower()]
        return alike[0] if len(alike) == 1 else None

    def offers(self, name: str) -> bool:
        """Whether a counter file may ask for a name, as it is spelled."""
        return name in self.metrics or (name in self.counters and self.counters[name].event is not None)

    def counter_for_event(self, block: str, event: int) -> Counter:
        """The built-in counter for an event number, or else one that is not modelled."""
        if block not in self.blocks:
            problem = f"{self.architecture.name} has no counter block {block!r}"
            raise RocprofError(problem, remedy=f"It has {', '.join(self.blocks)}.")
        return self.events.get((block, event)) or Counter(f"{block}:{event}", self.blocks[block], event)

    def _instance(self, counter: Counter, instance: int | None) -> Reading:
        count = counter.block.instances
        if instance is None and count > 1:
            whole = f"{counter.name}_sum"
            remedy = f"Ask for one, as {counter.name}[0]" + (
                f", or for {whole}." if whole in self.metrics else "."
            )
            raise RocprofError(f"{counter.name} has {count} instances", remedy=remedy)
        instance = instance or 0
        if not 0 <= instance < count:
            problem = f"{counter.name} has no instance {instance} on {self.architecture.name}"
            raise RocprofError(f"{problem}, only 0 to {count - 1}")
        return Reading(counter, range(instance, instance + 1))

    def _resolve(self, node: Expression, within: tuple[str, ...], visited: list[int]) -> Formula:
        visited[0] += 1
        if visited[0] > _MAX_NODES:
            raise RocprofError(f"the metric {within[0]} expands to too large an expression")
        if isinstance(node, float):
            return node
        if isinstance(node, Operation):
            left, right = (
                self._resolve(node.left, within, visited),
                self._resolve(node.right, within, visited),
            )
            return Combination(node.operator, left, right)
        written = node.name
        node = dataclasses.replace(node, name=self.spelling(written) or written.upper())
        if node.name in self.counters:
            counter = self.counters[node.name]
            if isinstance(node, Name):
                return self._instance(counter, node.instance)
            self._instance(counter, node.count - 1)
            return Reading(counter, range(node.count), node.function)
        if node.name not in self.metrics and node.name not in CONSTANTS:
            raise self._unknown(written)
        if isinstance(node, Reduction) or node.instance is not None:
            raise RocprofError(f"{node.name} is not a basic counter, so it has no instances")
        if node.name not in self.metrics:
            return node.name
        if node.name in within or len(within) > 50:
            raise RocprofError(f"the metric {node.name} is defined through itself")
        metric = self.metrics[node.name]
        try:
            return self._resolve(parse(metric.text), (*within, node.name), visited)
        except RocprofError as error:
            if error.path is None and metric.path is not None:
                error.path, error.line = metric.path, metric.line
                error.message = f"in the metric {metric.name}: {error.message}"
            raise

    def _unknown(self, name: str) -> RocprofError:
        names = {known.lower(): known for known in filter(self.offers, (*self.counters, *self.metrics))}
        nearest = [
            names[key] for key in difflib.get_close_matches(name[:100].lower(), names, n=3, cutoff=0.7)
        ]
        remedy = "It may belong to another GPU. --list-basic and --list-derived print the names."
        if nearest:
            remedy = f"Did you mean {' or '.join(nearest)}? {remedy}"
        problem = f"input metric '{name}' is not supported on this hardware: {self.architecture.name}"
        return RocprofError(problem, remedy=self.foreign.get(name.upper(), remedy))
