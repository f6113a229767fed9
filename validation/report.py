"""The accuracy page and its plot."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Iterator
from pathlib import Path
from string import Template

from validation import comparison
from validation.comparison import DURATION, FIGURES, Row

_PLOT_SIZE, _MARGIN = 520, 56
_PLOTTED = {
    "time or rate": (DURATION.metrics, "#2f6fde"),
    "traffic": (("fetch_bytes", "write_bytes"), "#d9772b"),
    "hit rate": (("l2_hit", "l1_hit"), "#2e9e6b"),
}


def write(rows: list[Row], docs: Path) -> None:
    template = Template(Path(__file__).with_name("accuracy.md.in").read_text())
    page = template.substitute(
        cases=len({row.case for row in rows}),
        measurements=len(rows),
        summary="\n".join(_summary(rows)),
        families="\n".join(_families(rows)),
        details="\n".join(_details(rows)),
    )
    (docs / "accuracy.md").write_text(page)
    (docs / "images").mkdir(exist_ok=True)
    (docs / "images" / "accuracy.svg").write_text("\n".join(_plot(rows)) + "\n")


def _summary(rows: list[Row]) -> Iterator[str]:
    yield "| Quantity | Families | Median error | Mean error | Worst family | Target for the median |"
    yield "|---|--:|--:|--:|---|--:|"
    for figure in FIGURES:
        errors, unit = figure.families(rows), figure.unit
        median, worst = statistics.median(errors.values()), max(errors, key=errors.__getitem__)
        target = f"{figure.target:g}{unit}" + ("" if median <= figure.target else ", **missed**")
        yield (
            f"| {figure.title} | {len(errors)} | {median:.1f}{unit} "
            f"| {statistics.mean(errors.values()):.1f}{unit} "
            f"| `{worst}` {errors[worst]:.1f}{unit} | {target} |"
        )
    pairs, wrong = comparison.orderings(rows)
    yield ""
    yield (
        f"Of {pairs} pairs of variants whose times on hardware differ by more than 15%, the simulator puts "
        f"{100 - 100 * len(wrong) / pairs:.1f}% in the same order (target: 98%). A tie counts as wrong."
    )


def _families(rows: list[Row]) -> Iterator[str]:
    errors = DURATION.families(rows)
    bands = {"up to 5%": 5, "5 to 10%": 10, "10 to 25%": 25, "over 25%": math.inf}
    yield "| Error in duration or rate | Families |"
    yield "|---|---|"
    for (label, most), least in zip(bands.items(), (-1, *bands.values()), strict=False):
        members = (f"`{family}`" for family, error in errors.items() if least < error <= most)
        yield f"| {label} | {', '.join(members)} |"


def _details(rows: list[Row]) -> Iterator[str]:
    for family, members in itertools.groupby(
        sorted(rows, key=lambda row: row.family), lambda row: row.family
    ):
        yield f"<details><summary><code>{family}</code></summary>\n"
        yield "| Case | Device | Metric | Unit | Measured | Simulated | Error | Source |"
        yield "|---|---|---|---|--:|--:|--:|---|"
        for row in members:
            error = (
                "n/a" if math.isinf(row.error) else f"{row.error:+.1f}{' points' if row.is_hit_rate else '%'}"
            )
            cells = (
                row.case,
                row.device,
                row.metric,
                row.unit,
                f"{row.measured:.5g}",
                f"{row.simulated:.5g}",
            )
            yield f"| {' | '.join(cells)} | {error} | {row.source} |"
        yield "\n</details>\n"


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
