"""The columns of one pass, computed from raw counters for all dispatches at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rocprof_py.pmc import ABSENT
from rocprof_py.pmc.definitions import ACCUMULATORS, Combination, Counter, Formula, Reading, Request
from rocprof_py.targets import Hardware

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Column:
    values: NDArray[Any]
    """Integers for a basic counter, floats for a derived metric."""
    missing: NDArray[Any]
    """Where an input is not modelled."""
    undefined: NDArray[Any]
    """Where the expression divides by zero. The value there is 0, as in rocprof."""


def _sources(requests: Sequence[Request]) -> Iterator[tuple[Request, dict[Counter, str]]]:
    """Each request with the simulator's names for its counters.

    An accumulator stands for the integral of the SQ counter before it, so its name depends on its place.
    """
    previous = ""
    for request in requests:
        names = {}
        for counter in dict.fromkeys(reading.counter for reading in request.readings):
            accumulates = counter.name in ACCUMULATORS
            names[counter] = f"SQ_ACCUM_PREV_HIRES:{previous}" if accumulates else counter.name
            if counter.block.name == "SQ" and not accumulates:
                previous = counter.name
        yield request, names


def raw_counters(requests: Sequence[Request]) -> dict[str, int]:
    """The raw counters that a pass needs, with their numbers of instances."""
    return {
        name: counter.block.instances for _, names in _sources(requests) for counter, name in names.items()
    }


def evaluate(
    requests: Sequence[Request], raw: Mapping[str, NDArray[Any]], device: Hardware
) -> dict[str, Column]:
    """`raw` holds each of `raw_counters` with a row per dispatch and a column per instance."""
    import numpy as np

    architecture, chip = device.architecture, device.chip
    constants = {
        "MAX_WAVE_SIZE": architecture.wave_size,
        "CU_NUM": chip.compute_units,
        "SIMD_NUM": chip.compute_units * architecture.simds_per_cu,
        "SE_NUM": chip.shader_engines,
        "XCC_NUM": chip.dies,
    }
    reductions: dict[str, Any] = {"sum": np.sum, "avr": np.mean, "min": np.min, "max": np.max}
    operators = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}

    def value(
        formula: Formula, names: Mapping[Counter, str], missing: NDArray[Any], undefined: NDArray[Any]
    ) -> Any:
        if isinstance(formula, Reading):
            counts = raw[names[formula.counter]][:, formula.instances.start : formula.instances.stop]
            missing |= counts[:, 0] == ABSENT
            counts = counts.astype(np.int64) // ACCUMULATORS.get(formula.counter.name, 1)
            return reductions[formula.function](counts, axis=1)
        if not isinstance(formula, Combination):
            return constants[formula] if isinstance(formula, str) else formula
        left, right = (value(side, names, missing, undefined) for side in (formula.left, formula.right))
        if formula.operator == "/":
            undefined |= right == 0
        return operators[formula.operator](left, right, dtype=np.float64)

    columns = {}
    for request, names in _sources(requests):
        missing, undefined = np.zeros((2, len(raw[next(iter(names.values()))])), bool)
        with np.errstate(all="ignore"):
            values = value(request.formula, names, missing, undefined)
        if request.derived:
            undefined |= ~np.isfinite(values)
            values = np.where(undefined, 0.0, values)
        columns[request.name] = Column(values, missing, undefined)
    return columns
