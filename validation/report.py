"""The accuracy page, its plot and its table of all measurements."""

from __future__ import annotations

import csv
import math
import statistics
from collections.abc import Iterable, Iterator
from pathlib import Path
from string import Template

from validation import comparison
from validation.comparison import DURATION, FIGURES, Figure, Row

_CHIPS = {
    "MI200": ("mi250x", "mi250", "mi210"),
    "MI300X, MI325X": ("mi300x", "mi325x"),
    "MI300A": ("mi300a",),
    "MI100": ("mi100",),
}
_PLOT_SIZE, _MARGIN = 520, 56
_PLOTTED = {
    "time or rate": (DURATION.metrics, "#2f6fde"),
    "traffic": (("fetch_bytes", "write_bytes"), "#d9772b"),
    "hit rate": (("l2_hit", "l1_hit"), "#2e9e6b"),
}


def write(rows: list[Row], docs: Path) -> None:
    by_chip = {title: [row for row in rows if row.product in names] for title, names in _CHIPS.items()}
    template = Template(Path(__file__).with_name("accuracy.md.in").read_text())
    page = template.substitute(
        cases=len(comparison.by_run(rows)),
        measurements=len(rows),
        summary="\n".join(_summary(by_chip)),
        families="\n".join(_families(by_chip)),
    )
    (docs / "accuracy.md").write_text(page)
    with (docs / "accuracy.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(_details(rows))
    (docs / "images").mkdir(exist_ok=True)
    (docs / "images" / "accuracy.svg").write_text("\n".join(_plot(rows)) + "\n")


def _table(corner: str, columns: Iterable[str], lines: dict[str, list[str]]) -> Iterator[str]:
    titles = [corner, *columns]
    for cells in (titles, ["---"] * len(titles), *([title, *cells] for title, cells in lines.items())):
        yield f"| {' | '.join(cells)} |"


def _summary(by_chip: dict[str, list[Row]]) -> Iterator[str]:
    def spread(figure: Figure, rows: list[Row]) -> str:
        errors = list(figure.families(rows).values())
        if not errors:
            return ""
        median, mean = (
            f"{average(errors):.1f}{figure.unit}" for average in (statistics.median, statistics.mean)
        )
        return f"{median}, {mean} ({len(errors)})"

    def in_order(rows: list[Row]) -> str:
        pairs, wrong = comparison.orderings(rows)
        return f"{100 - 100 * len(wrong) / pairs:.1f}% of {pairs}"

    lines = {figure.title: [spread(figure, rows) for rows in by_chip.values()] for figure in FIGURES}
    lines["Pairs of variants in the right order"] = list(map(in_order, by_chip.values()))
    return _table("Median, mean (families)", by_chip, lines)


def _families(by_chip: dict[str, list[Row]]) -> Iterator[str]:
    def within(rows: list[Row], least: float, most: float) -> str:
        errors = sorted(DURATION.families(rows).items(), key=lambda item: -item[1])
        return ", ".join(f"`{family}` {error:.0f}%" for family, error in errors if least < error <= most)

    bands = {"Over 25% off": (25, math.inf), "15 to 25% off": (15, 25)}
    lines = {chip: [within(rows, *band) for band in bands.values()] for chip, rows in by_chip.items()}
    return _table("Duration or rate", bands, lines)


def _details(rows: list[Row]) -> Iterator[tuple[str, ...]]:
    yield "case", "device", "metric", "unit", "measured", "simulated", "error", "source"
    for row in sorted(rows, key=lambda row: (row.family, row.device)):
        error = "" if math.isinf(row.error) else f"{row.error:.1f}"
        values = f"{row.measured:.6g}", f"{row.simulated:.6g}", error
        yield row.case, row.device, row.metric, row.unit, *values, row.source


def _plot(rows: list[Row]) -> Iterator[str]:
    """Simulated against measured on logarithmic axes, each in the unit of its measurement."""
    decades = 11

    def x(value: float) -> float:
        return _MARGIN + (math.log10(value) + 1) / decades * (_PLOT_SIZE - _MARGIN - 16)

    def y(value: float) -> float:
        return _PLOT_SIZE - x(value)

    def text(left: float, top: float, words: str, style: str = 'text-anchor="middle"') -> str:
        return f'<text x="{left:.0f}" y="{top:.0f}" {style}>{words}</text>'

    low, high = 0.1, 10.0 ** (decades - 1)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_PLOT_SIZE} {_PLOT_SIZE}"'
    yield f' width="{_PLOT_SIZE}" font-family="sans-serif" font-size="12">'
    yield '<rect width="100%" height="100%" fill="white"/>'
    for power in range(0, decades, 2):
        tick = 10.0**power
        grid = f"M{x(tick):.0f} {y(low):.0f}V{y(high):.0f}M{x(low):.0f} {y(tick):.0f}H{x(high):.0f}"
        yield f'<path d="{grid}" stroke="#e4e4e4"/>'
        yield text(x(tick), y(low) + 16, f"1e{power}") + text(x(low) - 18, y(tick) + 4, f"1e{power}")
    yield f'<path d="M{x(low):.0f} {y(low):.0f}L{x(high):.0f} {y(high):.0f}" stroke="#888"/>'
    yield text(_PLOT_SIZE / 2, _PLOT_SIZE - 14, "measured on hardware")
    yield text(-_PLOT_SIZE / 2, 16, "simulated", 'text-anchor="middle" transform="rotate(-90)"')
    for line, (label, (metrics, colour)) in enumerate(_PLOTTED.items()):
        yield text(_MARGIN + 14, 40 + 18 * line, f"● {label}", f'fill="{colour}"')
        for row in rows:
            if row.metric in metrics and all(low <= value <= high for value in (row.measured, row.simulated)):
                place = f'cx="{x(row.measured):.1f}" cy="{y(row.simulated):.1f}"'
                yield f'<circle {place} r="3" fill="{colour}" opacity=".5"><title>{row.case}</title></circle>'
    yield "</svg>"
