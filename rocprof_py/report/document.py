"""One HTML file that needs no network, and its parts. Text from a profile is always escaped."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from html import escape
from typing import Any

import msgspec
import pandas as pd
import plotly.graph_objects as go
import plotly.offline

from rocprof_py._version import __version__
from rocprof_py.analysis import collecting
from rocprof_py.analysis.frames import NotCollected
from rocprof_py.analysis.summary import Summary
from rocprof_py.console import printable
from rocprof_py.report import display, figures, lanes, legends, markup
from rocprof_py.report.markup import Cell, Column
from rocprof_py.trace.model import TraceData

_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_ROWS, _NOTEBOOK_ROWS = 500, 10
_MARKS = {
    "simulated": "Simulated: these figures come from a model, not from a GPU",
    "partial": "Partial: the run or its file ended early",
    "extrapolated": "Extrapolated: some dispatches were modelled on samples",
}
_DIRECTORIES = re.compile(r"(?<![\w/])(?:[A-Za-z]:\\|/|[\w.~-]+/)(?:[^\s/\\,:]+[/\\])*(?=[^\s/\\])")
_KERNEL_TABLES = ("kernels", "bottlenecks", "roofline", "memory", "occupancy", "changes", "causes")
_ONLY_IF_THERE = ("operators", "messages", "operators_changes", "module_classes")
"""Most programs have nothing for these, so nobody is told to collect them."""


def fragment(html: str) -> str:
    """For a notebook, with no script."""
    return f'<style>{markup.asset("card.css")}</style><div class="rocprof">{html}</div>'


class Document:
    """`kernels` are names. A kernel's place among them gives it its colour, and stands for it in the URL."""

    def __init__(self, summary: Summary, kernels: list[str], *, is_live: bool = True) -> None:
        self.summary, self.is_live = summary, is_live
        self.kernels = {name: number for number, name in enumerate(dict.fromkeys(kernels))}
        self.targets: dict[str, str] = {}
        """The chapter that a kernel's name links to."""
        self._figures: list[Any] = []
        self._timelines: list[str] = []

    def whole(self, title: str, chapters: dict[str, list[str]], opening: str = "") -> str:
        filled = {name: "".join(parts) for name, parts in chapters.items() if any(parts)}
        links = "".join(markup.link(name, at=markup.anchor(name)) for name in filled)
        body = "".join(
            f'<section id="{markup.anchor(name)}"><h2>{name}</h2>'
            f"{html.removeprefix(f'<h3>{name}</h3>')}</section>"
            for name, html in filled.items()
        )
        data, scripts = list(self._timelines), [markup.asset("page.js")]
        if self._timelines:
            scripts += map(markup.asset, ("events.js", "selection.js", "timeline.js"))
        if self._figures:
            data.append(markup.data_script("figure-data", self._figures))
            scripts.insert(0, plotly.offline.get_plotlyjs())
        opened = (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><link rel="icon" href="data:,">'
            f"<title>{escape(printable(title))} · rocprof-py</title>"
            f"<style>{markup.asset('card.css')}{markup.asset('page.css')}</style></head>"
            f'<body class="rocprof"><nav><b>rocprof-py</b>{links}<button id="theme"></button></nav>'
            f"<main>{self.header(title)}{opening}{body}"
            f"<footer>Written by rocprof-py {__version__}</footer></main>"
        )
        # One join, since plotly alone is 10 MB in each copy.
        tagged = (piece for script in scripts for piece in ("<script>", script, "</script>"))
        return "".join([opened, *data, *tagged, "</body></html>\n"])

    def header(self, title: str) -> str:
        """Reports get shared, so directories are cut from the warnings."""
        marks = "".join(f'<span class="mark">{_MARKS[mark]}</span>' for mark in display.marks(self.summary))
        notes = markup.items(
            [_DIRECTORIES.sub("", note) for note in display.notes(self.summary)][:20], "notes"
        )
        facts = escape(" · ".join(display.facts(self.summary)))
        return (
            f'<header><h1>{escape(printable(title))}</h1><p class="facts">{facts}</p>{marks}{notes}</header>'
        )

    def timeline(self, trace: TraceData, kernels: list[str], span_ns: int = 0) -> str:
        """`kernels` are this trace's spellings of the document's. All timelines of a page show one window."""
        data = lanes.packed(trace, kernels)
        if data is None:
            return markup.missing(f"The profile has no events with times. {collecting.how(trace, 'times')}")
        number = str(len(self._timelines) + 1) if self._timelines else ""
        data |= {
            "palette": figures.PALETTE,
            "key": f"event{number}",
            "span": max(span_ns, data["span"]),
            "hasCalls": collecting.has_calls(trace),
            "callsRemedy": collecting.how(trace, "calls"),
        }
        name = f"lanes{number}"
        self._timelines.append(markup.data_script(f"{name}-data", data))
        hints = []
        if data["isCut"]:
            hints.append(f"Only the first {lanes.MAX_EVENTS:,} events are here; choose others with `--time`.")
        if data["rowsLeftOut"]:
            hints.append(
                f"{data['rowsLeftOut']:,} more rows are left out; choose them with `--rank` or `--device`."
            )
        return (
            f'<div class="timeline" id="{name}"><canvas id="{name}-axis"></canvas>'
            f'<div class="rows"><canvas id="{name}-rows" tabindex="0"></canvas></div>'
            f'<div class="tip" id="{name}-tip" hidden></div></div>'
            f'<dl class="selected" id="{name}-selected"></dl>' + "".join(map(markup.hint, hints))
        )

    def timeline_hint(self, *links: str) -> str:
        if not self._timelines:
            return ""
        views = " · ".join([markup.link("Whole run", view="", mark=""), *links])
        return (
            f'<p class="hint">{views} · Click an event for its launch or its work. Drag to zoom in. '
            "Ctrl and the wheel zoom, and Shift and a drag pan. A low mark stands for short events with gaps."
            "</p>"
        )

    def figure(self, draw: Callable[[], go.Figure]) -> str:
        try:
            figure = draw()
        except NotCollected:
            return ""
        self._figures.append(msgspec.Raw(figure.to_json().encode()))
        return f'<div class="figure" style="height:{figure.layout.height}px"></div>'

    def tables(self, *names: str) -> str:
        """Those that have rows, and then what to collect for the others, with each remedy once."""
        lacking = defaultdict(list)
        for name in names:
            if name in self.summary.unavailable and name not in _ONLY_IF_THERE:
                lacking[display.sentence(self.summary.unavailable[name])].append(display.LAYOUTS[name].title)
        shown = [self._table(name) for name in names if name in display.sections(self.summary)]
        return "".join(shown + [markup.missing(why, "; ".join(own)) for why, own in lacking.items()])

    def _table(self, name: str) -> str:
        most = _ROWS if self.is_live else _NOTEBOOK_ROWS
        shown = display.shown(display.LAYOUTS[name], self.summary.tables[name], most)
        frame, cells, columns = shown.frame, {}, []
        for key, heading, texts in zip(
            shown.keys, shown.headings, zip(*shown.rows, strict=True), strict=True
        ):
            meaning, unit = legends.of(name, key)
            columns.append(Column(heading, meaning, shown.is_text(key), unit))
            numbers = [None] * len(frame) if shown.is_text(key) else frame[key].astype(float).tolist()
            cells[key] = [
                Cell(escape(text), None if pd.isna(n) else n) for text, n in zip(texts, numbers, strict=True)
            ]

        def decorate(key: str, html: Callable[..., str], *values: Any) -> None:
            if key in cells:
                pairs = zip(cells[key], *values, strict=True)
                cells[key] = [cell._replace(html=html(cell.html, *own)) for cell, *own in pairs]

        if shown.keys[0] == "name":
            is_kernel, short = name in _KERNEL_TABLES, display.short_names(self.summary, shown, 72)
            decorate("name", lambda _, *own: self._name(*own, is_kernel=is_kernel), frame["name"], short)
        if "percent" in cells:
            decorate(
                "percent", lambda html, n: html if pd.isna(n) else markup.with_bar(html, n), frame["percent"]
            )
        if "after_ns" in cells and "before_ns" in cells:
            widths = 100 * frame[["before_ns", "after_ns"]].fillna(0)
            decorate("after_ns", _with_pair, (widths / max(widths.max(axis=None) / 100, 1)).to_numpy())
        decorate("status", lambda html: f'<span class="status-{html}">{html}</span>')
        rows = [list(row) for row in zip(*cells.values(), strict=True)]
        more = markup.hint(f"{shown.hidden_rows:,} more are left out.") if shown.hidden_rows else ""
        return (
            f"<h3>{shown.title}</h3>"
            + markup.table(name if self.is_live and name != "account" else None, columns, rows)
            + more
        )

    def _name(self, full: str, short: str, *, is_kernel: bool) -> str:
        """Short, with the whole name a click away."""
        label = f"<code>{escape(short)}</code>"
        if is_kernel and full in self.kernels:
            number = self.kernels[full]
            if full in self.targets:
                label = markup.link(label, kernel=number, event="", at=self.targets[full])
            colour = figures.PALETTE[number] if number < len(figures.PALETTE) else "#858ea3"
            label = f'<i class="swatch" style="background:{colour}"></i>{label}'
        if full == short:
            return label
        return f"<details><summary>{label}</summary><pre>{escape(full)}</pre></details>"

    def choice_of_kernel(self, panels: dict[str, tuple[str, str]]) -> str:
        """Shows one at a time, from each kernel's title and its HTML."""
        options = "".join(
            f'<option value="{self.kernels[name]}">{escape(title)}</option>'
            for name, (title, _) in panels.items()
        )
        shown = "".join(
            f'<div data-kernel="{self.kernels[name]}">{html}</div>' for name, (_, html) in panels.items()
        )
        return f'<select id="kernel" aria-label="Kernel">{options}</select>{shown}' if panels else ""


def _with_pair(html: str, widths: list[float]) -> str:
    return (
        f'{html}<span class="pair">' + "".join(f'<i style="width:{w:.1f}%"></i>' for w in widths) + "</span>"
    )
