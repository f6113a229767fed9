"""How far a simulated counter can be trusted."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable
from dataclasses import dataclass

COUNTER_ERRORS = "counter_errors.toml"
"""In `counters/`. `make validate` writes it."""
VALIDATED_PERCENT = 15


class Basis(enum.IntEnum):
    """From the weakest."""

    NOT_MODELLED = 0
    UNMEASURED = 1
    MEASURED = 2
    EXACT = 3


@dataclass(frozen=True, slots=True)
class Fidelity:
    """False if the counter is not modelled. As text it is the label of the listings."""

    basis: Basis
    percent: float = 0
    """The measured error. It is infinite for a count where hardware has none."""
    kernels: int = 0
    """The families of kernels on which it was measured."""

    def __bool__(self) -> bool:
        return self.basis is not Basis.NOT_MODELLED

    def __str__(self) -> str:
        if self.basis is Basis.MEASURED and self.percent <= VALIDATED_PERCENT:
            return "modelled, validated"
        return {Basis.NOT_MODELLED: "not modelled", Basis.EXACT: "exact"}.get(
            self.basis, "modelled, unvalidated"
        )

    @property
    def evidence(self) -> str:
        """What the label of a modelled counter rests on."""
        if self.basis is not Basis.MEASURED:
            return "no measurement" if self.basis is Basis.UNMEASURED else ""
        error = "not 0 where hardware reads 0" if math.isinf(self.percent) else f"{self.percent:.0f}% off"
        return f"{error} on {self.kernels} kernel{'s' * (self.kernels > 1)}"


NOT_MODELLED, UNMEASURED, EXACT = map(Fidelity, (Basis.NOT_MODELLED, Basis.UNMEASURED, Basis.EXACT))


def weakest(fidelities: Iterable[Fidelity]) -> Fidelity:
    return min(fidelities, key=lambda each: (each.basis, -each.percent, each.kernels))
