"""The error that is stated for each regime of kernel, and how often it holds."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import numpy as np

from rocprof_py.targets import Regime
from validation.comparison import APPLICATIONS, DURATION, Row, grouped, slowness
from validation.refit import ARCHITECTURE

_COVERED = 0.9
_LEAST, _STEP = 10, 5


def by_architecture(rows: Iterable[Row]) -> dict[str, dict[str, int]]:
    """In percent. Only one architecture is cross-validated, so no other is given less than it has."""
    found = {
        str(name): {
            regime: _stated(own, regime) for regime in Regime if any(row.regime == regime for row in own)
        }
        for name, own in grouped(_kernels(rows), lambda row: row.architecture).items()
    }
    return {
        name: {regime: max(error, found[ARCHITECTURE].get(regime, 0)) for regime, error in errors.items()}
        for name, errors in found.items()
    }


def as_toml(errors: dict[str, dict[str, int]]) -> Iterator[str]:
    yield "# The expected error of a kernel's time, in percent, by regime. `make validate` writes this file."
    for name, own in errors.items():
        yield f"\n[{name}]"
        yield from (f'"{regime}" = {error}' for regime, error in own.items())


def held(rows: Iterable[Row]) -> tuple[float, float]:
    """The share of cases that are inside the error which the other families state, and the median of that."""
    kernels = _kernels(rows)
    stated = {
        (family, regime): _stated([row for row in kernels if row.family != family], regime)
        for family, regime in {(row.family, row.regime) for row in kernels}
    }
    own, weights = [stated[row.family, row.regime] for row in kernels], _weights(kernels)
    inside = [_time_error(row) <= error for row, error in zip(kernels, own, strict=True)]
    return float(np.average(inside, weights=weights)), _quantile(own, weights, 0.5)


def _kernels(rows: Iterable[Row]) -> list[Row]:
    return [row for row in DURATION.chosen(rows) if row.regime]


def _stated(rows: list[Row], regime: str) -> int:
    """A few benchmarks promise too much, so the kernels of all applications count as one more family."""
    own, others = [row for row in rows if row.regime == regime], APPLICATIONS.chosen(rows)
    prior = _weights(others)
    weights = [*_weights(own), *(weight / sum(prior) for weight in prior)]
    error = _quantile([_time_error(row) for row in (*own, *others)], weights, _COVERED)
    return max(_STEP * math.ceil(error / _STEP), _LEAST)


def _time_error(row: Row) -> float:
    return 100 * abs(slowness(row, row.simulated) / slowness(row, row.measured) - 1)


def _weights(rows: list[Row]) -> list[float]:
    families = grouped(rows, lambda row: row.family)
    return [1 / len(families[row.family]) for row in rows]


def _quantile(values: list[float] | list[int], weights: list[float], share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))
