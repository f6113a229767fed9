"""The text of `--list-basic` and `--list-derived`: rocprof's layout, with each name's fidelity."""

from __future__ import annotations

from collections.abc import Iterator

from rocprof_py.errors import RocprofError
from rocprof_py.pmc.definitions import Definitions, Origin, Reading
from rocprof_py.pmc.fidelity import Fidelity


def list_basic(definitions: Definitions) -> Iterator[str]:
    yield "Basic HW counters:"
    for name, counter in definitions.counters.items():
        if not definitions.offers(name):
            continue
        block = counter.block
        instances = f"[0-{block.instances - 1}]" if block.instances > 1 else ""
        description = _described(counter.description, counter.origin)
        yield f"\n  gpu-agent0 : {name}{instances} : {description}{_standing(counter.fidelity)}"
        yield f"      block {block.name} has {block.slots} counters"


def list_derived(definitions: Definitions) -> Iterator[str]:
    yield "Derived metrics:"
    for name, metric in definitions.metrics.items():
        try:
            request = definitions.request(name)
            is_direct = metric.fidelity or (
                isinstance(request.formula, Reading) and request.formula.function == "sum"
            )
            standing = _standing(metric.fidelity or request.fidelity, "" if is_direct else "Weakest input: ")
        except RocprofError as error:
            standing = f" [unavailable: {error.message}]"
        yield f"\n  gpu-agent0 : {name} : {_described(metric.description, metric.origin)}{standing}"
        yield f"      {name} = {metric.text}"


def _standing(fidelity: Fidelity, subject: str = "") -> str:
    """Scripts may read the label, which ends the line, so the evidence for it comes before."""
    return (
        f" {subject or 'Against hardware: '}{fidelity.evidence}." * bool(fidelity.evidence) + f" [{fidelity}]"
    )


def _described(description: str, origin: Origin) -> str:
    source = "" if origin is Origin.ROCPROF else f" From {origin.value}: rocprof lacks it on this GPU."
    return f"{description.rstrip('.')}.{source}"
