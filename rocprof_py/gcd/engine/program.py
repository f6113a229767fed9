"""A kernel that is ready to run, and the choice of tier for each of its blocks."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import numpy.typing as npt

from rocprof_py.gcd.code_object import CodeObject, KernelInfo
from rocprof_py.gcd.engine import jit, layout, tables, tier0, tier1, tier2, tier3
from rocprof_py.gcd.engine.flow import Block, Flow
from rocprof_py.gcd.engine.liveness import Liveness
from rocprof_py.native import cache

# Tier 1 costs about as much to compile, per instruction, as tier 0 loses on this many executions of it.
_PAYBACK = 50_000
_WARM = _PAYBACK // 50
# Up to this size a kernel compiles whole about as quickly as its tier 0 routines would.
_SMALL_KERNEL = 400
_LARGE_LAUNCH = 2048
# The same for tier 2 against tier 1, and for tier 3 against tier 2.
_TIER2_PAYBACK = 500_000
_TIER3_PAYBACK = 500_000
_USUALLY_WHOLE = 60
"""The mean number of active lanes in a block whose waves seldom lack any."""

_routines: dict[str, int] = {}
_routine_libraries: list[jit.Library] = []


class Tier(enum.Enum):
    AUTOMATIC = "auto"
    ZERO = "0"
    ONE = "1"
    TWO = "2"
    THREE = "3"


def _outweighs(executed: int, sizes: npt.NDArray[np.int64], payback: int) -> bool:
    """Whether so many steps in a slower tier cost more than compiling blocks of these sizes."""
    return executed > payback * max(int(sizes.sum()), 32)


class Program:
    """The tables of one kernel, with the addresses of its code."""

    def __init__(
        self,
        code: CodeObject,
        kernel: KernelInfo,
        native: Mapping[str, int],
        tier: Tier,
        stops: frozenset[int] = frozenset(),
        gated: bool = False,
    ) -> None:
        """`native` has the addresses of the engine's own routines. Waves halt at the addresses in `stops`."""
        self._code, self._kernel, self._native, self._tier, self._stops = code, kernel, native, tier, stops
        self.is_gated = gated
        self._key = [jit.version(), code.digest, kernel.name, repr((sorted(stops), gated))]
        self.tables = msgspec.msgpack.decode(
            cache.fetch("tables", self._key, self._build), type=tables.Tables
        )
        self.steps = np.frombuffer(bytearray(self.tables.steps), np.dtype(layout.Step))
        self.blocks = np.frombuffer(bytearray(self.tables.blocks), np.dtype(layout.Block))
        self.cleared_rows = np.array([len(self.tables.cleared_rows), *self.tables.cleared_rows], np.uint16)
        self._sizes = self.blocks["step_count"].astype(np.int64) + 1
        self._executions = np.zeros(len(self.blocks), np.int64)
        self._translatable = np.isin(np.arange(len(self.blocks)), self.tables.translatable)
        self._libraries: list[jit.Library] = []
        """Of tier 1. Another thread's run may still be in an earlier one."""
        self._prepared = False
        self._lanes = np.zeros(len(self.blocks), np.int64)
        self._tier2_blocks: tuple[list[int], list[int]] | None = None
        """Once it has repaid itself: those that it takes, and of them the masked ones."""
        self._entries: dict[int | tier3.Formation, jit.Library | None] = {}
        self._repeated = np.zeros(len(self.blocks), np.int64)
        self._was_cached: dict[tier3.Formation, bool] = {}
        """Whether an earlier run has left its tier 3 code."""
        self.is_settled = tier is not Tier.AUTOMATIC
        """Whether `observe` can change nothing any more."""

    @functools.cached_property
    def flow(self) -> Flow:
        return Flow(self._code, self._kernel, stops=self._stops, gated=self.is_gated)

    @functools.cached_property
    def polls_by_loads(self) -> bool:
        return bool((self.steps["flags"] & int(layout.Flag.COHERENT)).any())

    @functools.cached_property
    def _liveness(self) -> Liveness:
        return Liveness(self.flow)

    def _build(self) -> bytes:
        return msgspec.msgpack.encode(tables.build(self.flow, self._liveness))

    def by_step(self, of_blocks: npt.NDArray[Any]) -> npt.NDArray[Any]:
        """Each block's value for each of its steps."""
        return of_blocks.repeat(self.blocks["step_count"])

    def prepare(self, waves: int) -> None:
        """Give every block code, before a launch of so many waves."""
        if self._prepared:
            return
        if self._tier is not Tier.ZERO:
            large = waves >= _LARGE_LAUNCH and len(self.steps) <= _SMALL_KERNEL
            if self._tier is not Tier.AUTOMATIC or large:
                self._promote(self.tables.translatable)
            elif remembered := cache.read(cache.entry("hot-blocks", self._key)):
                self._promote(msgspec.msgpack.decode(remembered))
        if self._tier in (Tier.TWO, Tier.THREE):
            self._tier2_blocks = self.tables.translatable, []
        elif self._tier is Tier.AUTOMATIC and (remembered := cache.read(self._tier2_entry)):
            self._tier2_blocks = msgspec.msgpack.decode(remembered)
        if not self.blocks["code"].all():
            self._link_steps()
        self._prepared = True

    def observe(self, entries: npt.NDArray[np.int64], lanes: npt.NDArray[np.int64]) -> None:
        """Take further executions of each block into account, and promote once that has become cheaper."""
        cold = self._translatable & (self.blocks["code"] == 0)
        self.is_settled = self._tier2_blocks is not None and not cold.any()
        self._executions += entries
        self._lanes += lanes
        chosen = self._translatable & (self._executions >= _WARM) | (self.blocks["code"] != 0)
        if self._repays(cold & chosen, chosen, _PAYBACK):
            indices = np.flatnonzero(chosen).tolist()
            self._promote(indices)
            cache.write(cache.entry("hot-blocks", self._key), msgspec.msgpack.encode(indices))
        ran = self._translatable & (self._executions > 0)
        if self._tier2_blocks is None and self._repays(ran, ran, _TIER2_PAYBACK):
            masked = self._lanes < _USUALLY_WHOLE * self._executions
            self._tier2_blocks = np.flatnonzero(ran).tolist(), np.flatnonzero(ran & masked).tolist()
            cache.write(self._tier2_entry, msgspec.msgpack.encode(self._tier2_blocks))

    def _repays(self, gaining: Any, compiled: Any, payback: int) -> bool:
        return _outweighs(
            int(self._sizes[gaining] @ self._executions[gaining]), self._sizes[compiled], payback
        )

    @property
    def _tier2_entry(self) -> Path:
        return cache.entry("tier2-blocks", self._key)

    def affine_entry(self, width: int) -> int | None:
        """The tier 2 code for waves in rows of a width. It never changes once there is some."""
        return self._entry(width, lambda: self.tier2_ir(width)) if width and self._tier2_blocks else None

    def has_repaid_tier3(self, shape: tier3.Formation, entries: npt.NDArray[np.int64] | None) -> bool:
        """Before a launch that nothing observes, with the executions of each block if they are known."""
        if entries is not None:
            self._repeated += entries
        if self._tier is not Tier.AUTOMATIC or not self._tier2_blocks:
            return self._tier is Tier.THREE
        if shape not in self._was_cached:
            self._was_cached[shape] = cache.entry("entry", self._entry_key(shape)).exists()
        lost, sizes = int(self._sizes @ self._repeated), self._sizes[self._repeated > 0]
        return self._was_cached[shape] or shape in self._entries or _outweighs(lost, sizes, _TIER3_PAYBACK)

    def lockstep_entry(self, shape: tier3.Formation) -> int | None:
        """The tier 3 code for workgroups of a shape, unless the kernel can have none."""
        return self._entry(shape, lambda: self.tier3_ir(shape))

    def _entry_key(self, form: int | tier3.Formation) -> list[str]:
        return [*self._key, repr([form, self._tier2_blocks])]

    def _entry(self, form: int | tier3.Formation, translate: Callable[[], str | None]) -> int | None:
        if form not in self._entries:
            code = cache.fetch(
                "entry", self._entry_key(form), lambda: jit.compile_object(ir) if (ir := translate()) else b""
            )
            self._entries[form] = jit.Library(code, self._native, ["entry"]) if code else None
            self._link_steps()
        library = self._entries[form]
        return library.address("entry") if library else None

    def _hot_blocks(self, can_take: Callable[[Block], bool]) -> tuple[set[Block], set[Block]] | None:
        assert self._tier2_blocks
        taken, masked = ({self.flow.blocks[index] for index in part} for part in self._tier2_blocks)
        taken = set(filter(can_take, taken))
        return (taken, masked) if self.flow.entry in taken else None

    def tier2_ir(self, width: int) -> str | None:
        blocks = self._hot_blocks(tier2.can_take)
        return tier2.translate("entry", self.flow, self._liveness, width, *blocks) if blocks else None

    def tier3_ir(self, shape: tier3.Formation) -> str | None:
        if not (tier3.suits(self.flow) and (blocks := self._hot_blocks(tier3.can_take))):
            return None
        return tier3.translate("entry", self.flow, self._liveness, shape, self.tables.rows, *blocks)

    def tier1_ir(self, indices: list[int]) -> str:
        return tier1.translate("kernel", [self.flow.blocks[index] for index in indices], self._liveness)

    def _promote(self, indices: list[int]) -> None:
        if indices:
            key = [*self._key, repr(indices)]
            object_code = cache.fetch("tier1", key, lambda: jit.compile_object(self.tier1_ir(indices)))
            self._libraries.append(jit.Library(object_code, self._native, ["kernel"]))
            self.blocks["code"][indices] = self._libraries[-1].address("kernel")

    def _link_steps(self) -> None:
        missing = sorted(set(self.tables.routines).difference(_routines, self._native))
        if missing:
            object_code = cache.fetch(
                "tier0", [jit.version(), *missing], lambda: self._compile_routines(missing)
            )
            _routine_libraries.append(jit.Library(object_code, {}, missing))
            _routines.update((name, _routine_libraries[-1].address(name)) for name in missing)
        self.steps["routine"] = [_routines.get(name) or self._native[name] for name in self.tables.routines]

    def _compile_routines(self, names: list[str]) -> bytes:
        steps = dict(zip(self.tables.routines, self.flow.steps, strict=True))
        return jit.compile_object(
            tier0.translate(tier0.shape(alu) for name in names if (alu := steps[name].alu))
        )
