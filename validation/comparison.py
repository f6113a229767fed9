"""Measured against simulated: a row per measurement, and the figures that sum them up."""

from __future__ import annotations

import collections
import contextlib
import csv
import itertools
import math
import re
import statistics
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from rocprof_py.targets import load_device, products
from validation.cases import simulate
from validation.machine import Machine
from validation.observation import metric, traffic

MEASURED = Path(__file__).with_name("measured.csv")

_UNNAMED = {"MI200-104CU": "mi250"}
_TIMES = ("duration", "event_time", "wall_time", "load_latency", "timed_cycles")
_RATES = ("bandwidth", "flop_rate", "bytes_per_cycle", "speedup_vs_lap7")
_HIT_RATES = ("l2_hit", "l1_hit")
_DISTINCT = 1.15
_APPLICATIONS = r"lap7|jacobi|vcopy|memset|fd-|transpose|swe-|relu|fir|conv|im2col|tile9|spmv|mfma-gemm"


@dataclass(frozen=True)
class Row:
    case: str
    device: str
    metric: str
    unit: str
    source: str
    measured: float
    simulated: float = math.nan
    regime: str = ""

    @property
    def family(self) -> str:
        return self.case.split("/")[0]

    @property
    def product(self) -> str:
        return _UNNAMED.get(self.device, self.device.lower())

    @property
    def architecture(self) -> str:
        return products()[self.product].architecture.name

    @property
    def is_hit_rate(self) -> bool:
        return self.metric in _HIT_RATES

    @property
    def error(self) -> float:
        """In points for a hit rate, and otherwise in percent of the measurement."""
        if self.is_hit_rate:
            return self.simulated - self.measured
        if self.measured == 0:
            return 0 if self.simulated == 0 else math.inf
        return 100 * (self.simulated / self.measured - 1)


def measurements(pattern: str = "") -> list[Row]:
    """The measurements of the cases that match, with the traffic and hit rates that their counters imply."""
    with MEASURED.open(newline="") as file:
        rows = [
            Row(r["case"], r["device"], r["metric"], r["unit"], r["source"], float(r["value"]))
            for r in csv.DictReader(file)
            if re.match(pattern, r["case"])
        ]
    return [row for group in by_run(rows) for row in (*group, *_implied(group))]


def by_run(rows: Iterable[Row]) -> list[list[Row]]:
    return list(grouped(rows, lambda row: (row.case, row.device)).values())


def grouped(rows: Iterable[Row], key: Callable[[Row], object]) -> dict[object, list[Row]]:
    groups = collections.defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _implied(rows: list[Row]) -> Iterable[Row]:
    c = {row.metric.removesuffix("_sum"): row.measured for row in rows}
    architecture = products()[rows[0].product].architecture
    if architecture.respelled("TCC_EA_RDREQ") in c and c.get("TCP_TCC_READ_REQ", 1):
        yield replace(rows[0], metric="fetch_bytes", unit="B", measured=traffic(architecture, "hbm_read", c))
    if c.get(architecture.respelled("TCC_EA_WRREQ")):
        yield replace(rows[0], metric="write_bytes", unit="B", measured=traffic(architecture, "hbm_write", c))
    if "TCC_HIT" in c:
        yield replace(
            rows[0], metric="l2_hit", unit="%", measured=100 * c["TCC_HIT"] / (c["TCC_HIT"] + c["TCC_MISS"])
        )
        requests = c["TCP_TCC_READ_REQ"] + c["TCP_TCC_WRITE_REQ"]
        yield replace(
            rows[0], metric="l1_hit", unit="%", measured=100 * (1 - requests / c["TCP_TOTAL_CACHE_ACCESSES"])
        )


def compare(rows: list[Row], parameters: Mapping[str, float] | None = None) -> list[Row]:
    """Simulate one case on one device, with any of the model's `parameters` changed, and fill in its rows."""
    with _device_with(rows[0].product, parameters) as device:
        machine = Machine(device, threads=1, extrapolate=False)
        seen = simulate(machine, rows[0].case)
    return [
        replace(row, simulated=metric(seen, machine.device, row.metric, row.unit), regime=seen.regime)
        for row in rows
    ]


@contextlib.contextmanager
def _device_with(product: str, parameters: Mapping[str, float] | None) -> Iterator[str]:
    """As a file, since some cases are programs of their own."""
    if not parameters:
        yield product
        return
    usual = load_device(product).model
    with tempfile.TemporaryDirectory() as scratch:
        lines = (
            f"{name} = {round(value) if isinstance(usual[name], int) else value}"
            for name, value in parameters.items()
        )
        path = Path(scratch, "device.toml")
        path.write_text("\n".join(("version = 1", f'base = "{product}"', "[model]", *lines)))
        yield str(path)


@dataclass(frozen=True)
class Figure:
    """An error that sums up some rows: the median over families of each family's median."""

    title: str
    metrics: tuple[str, ...]
    cases: str = ""
    unit: str = "%"

    def chosen(self, rows: Iterable[Row]) -> list[Row]:
        return [row for row in rows if row.metric in self.metrics and re.match(self.cases, row.case)]

    def families(self, rows: Iterable[Row]) -> dict[object, float]:
        groups = grouped(self.chosen(rows), lambda row: row.family)
        return {
            family: statistics.median(abs(row.error) for row in group) for family, group in groups.items()
        }


_BUSY = ("SQ_WAVE_CYCLES", "wave_cycles", "resident_waves", "occupancy", "GRBM_GUI_ACTIVE", "SQ_BUSY_CYCLES")
DURATION = Figure("Duration or rate", _TIMES + _RATES)
APPLICATIONS = Figure("The same, for kernels of applications", DURATION.metrics, _APPLICATIONS)
BUSY = Figure(
    "Wave cycles and busy counters", (*_BUSY, "SQ_BUSY_CU_CYCLES", "TA_TA_BUSY_sum", "TCC_BUSY_sum")
)
WAIT = Figure("Wait counters", ("SQ_WAIT_ANY", "SQ_WAIT_INST_ANY", "wait_cycles", "issue_wait_cycles"))
FIGURES = (
    DURATION,
    APPLICATIONS,
    Figure("Bytes fetched and written", ("fetch_bytes", "write_bytes", "hbm_bytes")),
    Figure("L2 hit rate, in points", ("l2_hit",), unit=""),
    Figure("L1 hit rate, in points", ("l1_hit",), unit=""),
    BUSY,
    WAIT,
)


def slowness(row: Row, value: float) -> float:
    return value if row.metric in _TIMES else 1 / value


def orderings(rows: Iterable[Row]) -> tuple[int, list[tuple[Row, Row]]]:
    """How many pairs of variants hardware tells apart, and those that the simulator does not order the same
    way."""
    timed = [row for row in rows if row.metric in _TIMES + _RATES]
    timed += [
        replace(row, metric="speedup_vs_lap7", measured=1, simulated=1) for row in timed if row.case == "lap7"
    ]
    groups = grouped(timed, lambda row: (re.sub("^lap7.*", "lap7", row.family), row.device, row.metric))
    pairs = [
        (slow, fast)
        for group in groups.values()
        for slow, fast in itertools.permutations(group, 2)
        if slow.case != fast.case
        and slowness(slow, slow.measured) > _DISTINCT * slowness(fast, fast.measured)
    ]
    return len(pairs), [(a, b) for a, b in pairs if slowness(a, a.simulated) <= slowness(b, b.simulated)]
