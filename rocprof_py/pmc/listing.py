"""The text of `--list-basic` and `--list-derived`: rocprof's layout, with each name's fidelity."""

from __future__ import annotations

from collections.abc import Iterator

from rocprof_py.errors import RocprofError
from rocprof_py.pmc.definitions import Definitions


def list_basic(definitions: Definitions) -> Iterator[str]:
    yield "Basic HW counters:"
    for name, counter in definitions.counters.items():
        block = counter.block
        instances = f"[0-{block.instances - 1}]" if block.instances > 1 else ""
        yield f"\n  gpu-agent0 : {name}{instances} : {counter.description}. [{counter.fidelity}]"
        yield f"      block {block.name} has {block.slots} counters"


def list_derived(definitions: Definitions) -> Iterator[str]:
    yield "Derived metrics:"
    for name, metric in definitions.metrics.items():
        try:
            standing = str(definitions.request(name).fidelity)
        except RocprofError as error:
            standing = f"unavailable: {error.message}"
        yield f"\n  gpu-agent0 : {name} : {metric.description.rstrip('.')}. [{standing}]"
        yield f"      {name} = {metric.text}"
