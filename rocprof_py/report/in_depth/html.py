"""A kernel in depth, for a page or a notebook. It needs no script."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from html import escape
from itertools import pairwise

from rocprof_py.report import markup
from rocprof_py.report.display import cell
from rocprof_py.report.in_depth.view import Bar, Curve, Level, Section, View

_PLACES = {
    "LDS": "lds",
    "vL1D": "l1",
    "Scalar cache": "scalar",
    "Instruction cache": "code",
    "L2": "l2",
    "HBM": "hbm",
}
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 300, 150, 40, 280, 10, 112
_TICKS = 4


def panel(view: View, links: str = "") -> str:
    verdict = f'<p class="verdict">{escape(view.verdict)}</p>' if view.verdict else ""
    heading = f'<h3><code>{escape(view.title)}</code></h3><p class="facts">{view.facts}</p>{verdict}'
    return f'{heading}{links}<div class="depth">{"".join(map(_section, view.sections))}</div>'


def _section(shown: Section) -> str:
    parts = [
        _bars(shown.bars),
        _chart(shown.levels) if shown.levels else "",
        _below(shown),
    ]
    return f'<div class="{markup.anchor(shown.title)}"><h4>{shown.title}</h4>{"".join(parts)}</div>'


def side_by_side(views: dict[str, View | None]) -> str:
    """One kernel in several runs, by their labels, with a row for each figure that any of them has."""
    rows = [f"<tr><th></th>{''.join(f'<th colspan=2>{label}</th>' for label in views)}</tr>"]

    def add(label: str, cells: Iterable[str]) -> None:
        rows.append(
            f'<tr><td class="text">{label}</td>{"".join(f"<td colspan=2>{html}</td>" for html in cells)}</tr>'
        )

    add("Time", (view.facts if view else "It did not run" for view in views.values()))
    add("Bound", (escape(view.verdict) if view else "" for view in views.values()))
    sides = [{own.title: own for own in view.sections} if view else {} for view in views.values()]
    for title in dict.fromkeys(title for side in sides for title in side):
        sections = [side.get(title, Section(title)) for side in sides]
        rows.append(f'<tr><th class="text" colspan="{1 + 2 * len(sides)}"><h4>{title}</h4></th></tr>')
        rows += _aligned([own.bars for own in sections])
        levels = [
            {level.name: ", ".join(level.asked + level.facts) for level in own.levels} for own in sections
        ]
        for name in dict.fromkeys(name for side in levels for name in side):
            add(name, (escape(side.get(name, "")) for side in levels))
        rest = [_below(own) for own in sections]
        if any(rest):
            add("", rest)
    return f'<table class="bars sides">{"".join(rows)}</table>'


def _aligned(sides: list[list[Bar]]) -> Iterator[str]:
    groups: dict[str, dict[str, dict[int, Bar]]] = {}
    for side, bars in enumerate(sides):
        group = ""
        for bar in bars:
            if bar.is_heading:
                group = bar.label
            else:
                groups.setdefault(group, {}).setdefault(bar.label, {})[side] = bar
    for group, rows in groups.items():
        yield f'<tr><th class="text" colspan="{1 + 2 * len(sides)}">{escape(group)}</th></tr>' * bool(group)
        for own in rows.values():
            cells = (_figures(own.get(side, Bar(""))) for side in range(len(sides)))
            yield f"<tr>{_label(next(iter(own.values())))}{''.join(cells)}</tr>"


def _below(shown: Section) -> str:
    curves = f'<div class="curves">{"".join(map(_curve, shown.curves))}</div>' * bool(shown.curves)
    return (
        curves
        + "".join(map(markup.hint, shown.notes))
        + (markup.missing(shown.missing) if shown.missing else "")
    )


def _bars(bars: list[Bar]) -> str:
    """A table for each heading."""
    starts = [place for place, bar in enumerate(bars) if bar.is_heading or not place]
    groups = ("".join(map(_bar, bars[start:end])) for start, end in pairwise([*starts, len(bars)]))
    return (
        '<div class="groups">' + "".join(f'<table class="bars">{rows}</table>' for rows in groups) + "</div>"
    )


def _bar(bar: Bar) -> str:
    if bar.is_heading:
        return f'<tr><th class="text" colspan="3">{escape(bar.label)}</th></tr>'
    return f"<tr>{_label(bar)}{_figures(bar)}</tr>"


def _label(bar: Bar) -> str:
    return f'<td class="text{" part" * bar.is_part}">{escape(bar.label)}</td>'


def _figures(bar: Bar) -> str:
    share = "" if bar.percent is None else markup.with_bar(cell("percent", bar.percent), bar.percent)
    return f'<td>{bar.value}</td><td class="share">{share}</td>'


def _chart(levels: list[Level]) -> str:
    parts = ['<div class="level cu"><b>Compute units</b></div>']
    for level in levels:
        place = _PLACES[level.name]
        fill = "" if level.percent is None else markup.with_bar("", level.percent)
        parts.append(f'<div class="link" style="grid-area:to-{place}">{"<br>".join(level.asked)}</div>')
        facts = "".join(f"<span>{escape(fact)}</span>" for fact in level.facts)
        parts.append(f'<div class="level" style="grid-area:{place}"><b>{level.name}</b>{facts}{fill}</div>')
    return f'<div class="chart">{"".join(parts)}</div>'


def _curve(curve: Curve) -> str:
    """Steps, with a dot where the launch is."""
    most = curve.steps[-1][0]

    def x(amount: float) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * min(amount / most, 1):.1f}"

    def y(waves: float) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * waves / curve.slots:.1f}"

    parts = []
    for tick in range(_TICKS + 1):
        amount, waves = most * tick // _TICKS, curve.slots * tick // _TICKS
        parts.append(f'<path class="rule" d="M{_LEFT} {y(waves)}H{_RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 14}" y="{y(waves)}" dy="4">{waves}</text>')
        parts.append(f'<text x="{x(amount)}" y="{_BOTTOM + 15}">{amount:,}</text>')
    line = "".join(f"V{y(waves)}H{x(amount)}" for amount, waves, _ in curve.steps)
    parts.append(f'<path class="steps" d="M{_LEFT} {y(curve.steps[0][1])}{line}"/>')
    for _, waves, is_current in curve.steps:
        if is_current:
            tip = f"<title>{curve.amount:,}: {waves} waves per CU</title>"
            parts.append(f'<circle cx="{x(curve.amount)}" cy="{y(waves)}" r="4.5">{tip}</circle>')
    parts.append(
        f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_HEIGHT - 4}">{curve.resource}: now {curve.amount:,}</text>'
    )
    parts.append(f'<text transform="translate(10 {(_TOP + _BOTTOM) / 2}) rotate(-90)">Waves per CU</text>')
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img">{"".join(parts)}</svg>'
