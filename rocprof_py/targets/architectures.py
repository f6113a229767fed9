"""Architectures as values. `counters/architectures.toml` holds and explains every field."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from rocprof_py.targets import catalogue

_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}


@dataclass(frozen=True, slots=True)
class Architecture:
    name: str
    series: str
    aliases: Sequence[str]
    hip_version: Sequence[int]
    elf_machine: int
    other_elf_machines: Sequence[int]
    wave_size: int
    simds_per_cu: int
    max_workgroup_size: int
    cu_positions: int
    real_time_mhz: int
    scalar_caches: int
    unified_registers: bool
    vgpr_granule: int
    sgpr_granule: int
    lds_banks: int
    l2_channels: int
    l2_bytes_per_channel_cycle: int
    l1_line_bytes: int
    l2_line_bytes: int
    l2_is_even: bool
    memory_keeps_coherence: bool
    cus_per_scalar_cache: int
    instruction_cache_bytes: int
    partitioned: bool
    paired_in_nodes: bool
    telling_counters: Sequence[str]
    renamed_counters: Mapping[str, str]
    counts_operations: bool
    scalar_memory_is_coherent: bool
    counts_opening_invalidation: bool
    packed_work_item_ids: bool
    architected_scratch: bool
    scope_bits: bool
    die_register: bool
    float_atomics_return: bool
    flushes_half_products: bool
    matrix_negation: bool
    matrix_speedup: int
    matrix_valu_quads: int
    matrix_types_on_valu: Sequence[str]
    valu_quads: Mapping[str, int]
    crossed_lds_reads: bool
    halved_vgprs_without_accum: bool
    halved_vgprs_by: str
    halved_fetch_size_by: str
    metrics_low_by_dies: Sequence[str]
    workload_models: Mapping[str, str]
    chip: Mapping[str, int]
    """Defaults. A device file may change them, so read them from a device's own `chip`."""
    per_cu_cycle: Mapping[str, int]
    traffic: Mapping[str, Sequence[str]]

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def lds_bytes_per_cycle(self) -> int:
        return 4 * self.lds_banks

    def respelled(self, text: str) -> str:
        """A counter's name, or any text with such names in it, in this architecture's spelling."""
        for usual, own in self.renamed_counters.items():
            text = text.replace(usual, own)
        return text

    def traffic_bytes(self, path: str, counter: Callable[[str], Any]) -> list[Any]:
        """The bytes on a path of `traffic` by each of its formulas, the best first.

        `counter` gives a counter's sum over its instances, as a number or an array.
        """
        return [_evaluated(ast.parse(formula, mode="eval").body, counter) for formula in self.traffic[path]]


def _evaluated(node: ast.expr, counter: Callable[[str], Any]) -> Any:
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_evaluated(node.left, counter), _evaluated(node.right, counter))
    return counter(node.id.removesuffix("_sum")) if isinstance(node, ast.Name) else ast.literal_eval(node)


@cache
def architectures() -> Mapping[str, Architecture]:
    return {
        name: Architecture(name, **entry) for name, entry in catalogue.entries("architectures.toml").items()
    }


def find_architecture(target: str) -> Architecture | None:
    """By its name, an alias, or a target id such as `amdgcn-amd-amdhsa--<name>:xnack-`."""
    name = target.strip().lower().partition(":")[0].rpartition("--")[2]
    return next((known for known in architectures().values() if name in (known.name, *known.aliases)), None)


def architecture_of_elf(flags: int) -> Architecture | None:
    """The first that runs a code object with these flags in its header."""
    known = architectures().values()
    return next((one for one in known if flags & 0xFF in (one.elf_machine, *one.other_elf_machines)), None)


def architecture_with(counters: Iterable[str]) -> Architecture | None:
    """The latest architecture that these counters' names tell of."""
    names = {name.partition("[")[0].removesuffix("_sum") for name in counters}
    latest_first = reversed(list(architectures().values()))
    return next((known for known in latest_first if names.intersection(known.telling_counters)), None)
