"""The report: one HTML file that needs no network. Text from a profile is always escaped."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
import plotly.graph_objects as go
import plotly.offline

from rocprof_py._version import __version__
from rocprof_py.analysis import breakdown, counters, roofline, speed_of_light
from rocprof_py.analysis.frames import NotCollected
from rocprof_py.analysis.summary import Summary
from rocprof_py.report import annotated_source, display, figures, lanes
from rocprof_py.trace import names, units
from rocprof_py.trace.model import TraceData

_ASSETS = Path(__file__).with_name("assets")
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_ROWS, _FOLDED_ROWS = 100, 10
_MAX_COUNTER_KERNELS = 6
_MAX_LISTINGS = 8
_PARTS = dict(
    zip(
        breakdown.PARTS,
        ("Compute", "Exposed communication", "Exposed copies", "Filtered out", "Idle"),
        strict=True,
    )
)
_MARKS = {
    "simulated": "Simulated: these figures come from a model, not from a GPU",
    "partial": "Partial: the run or its file ended early",
    "extrapolated": "Extrapolated: some grids were modelled in part",
}
_DIRECTORIES = re.compile(r"(?<![\w/])(?:[A-Za-z]:\\|/|[\w.~-]+/)(?:[^\s/\\,:]+[/\\])*(?=[^\s/\\])")
_KERNEL_TABLES = ("kernels", "bottlenecks", "roofline", "memory", "occupancy")


def report(summary: Summary, trace: TraceData, title: str) -> str:
    page = _Page(summary, trace)
    summary.ask(roofline=lambda: roofline.roofline(trace))
    job = summary.job
    chapters = {
        "Findings": [page.findings()],
        "Timeline": [page.timeline()],
        "Kernels": [page.table("kernels"), page.figure(lambda: figures.distributions(trace))],
        "Ranks": [
            *map(page.table, ("imbalance", "ranks")),
            *(
                page.figure(draw)
                for draw in (lambda: figures.rank_activity(job), lambda: figures.messages(job))
            ),
            *map(page.table, ("mpi", "clocks")),
        ]
        if job
        else [],
        "Source": [_listings(trace, _MAX_LISTINGS)],
        "Roofline": [page.figure(lambda: figures.roofline_chart(trace)), page.table("roofline")],
        "Counters": [*map(page.table, ("bottlenecks", "memory")), page.counters()],
        "Occupancy": [page.table("occupancy")],
        "Time": [
            *map(
                page.table,
                ("critical_path", "idle", "launches", "transfers", "copies", "ranges", "operators", "api"),
            )
        ],
        "Not collected": [_list(display.not_collected(summary), "hints")],
    }
    return page.document(title, chapters, page.overview())


def roofline_page(summary: Summary, trace: TraceData, title: str) -> str:
    page = _Page(summary, trace)
    chart = page.figure(lambda: figures.roofline_chart(trace))
    return page.document(title, {"Roofline": [chart, page.table("roofline"), page.table("roofs")]})


def card(summary: Summary, trace: TraceData) -> str:
    """A fragment for a notebook, with no script."""
    page = _Page(summary, TraceData())
    body = page.header("Trace") + page.findings() + page.table("kernels") + _listings(trace, 3)
    return f'<style>{_asset("card.css")}</style><div class="rocprof">{body}</div>'


def _listings(trace: TraceData, top: int) -> str:
    return (
        "".join(map(annotated_source.as_html, annotated_source.listings(trace, top, isa=False)))
        if trace.instructions.num_rows
        else ""
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _list(items: list[str], style: str) -> str:
    return (
        f'<ul class="{style}">{"".join(f"<li>{escape(item)}</li>" for item in items)}</ul>' if items else ""
    )


def _data_script(name: str, value: object) -> str:
    """With no `<` in it, nothing in the data can end the element."""
    text = msgspec.json.encode(value).decode().replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>'


class _Page:
    def __init__(self, summary: Summary, trace: TraceData) -> None:
        self.summary, self.trace = summary, trace
        self.figures: list[Any] = []
        self.scripts: list[str] = []
        self.chapter_titles: set[str] = {"Kernels", "Roofline", "Occupancy"}
        self.ranked = (
            list(summary.tables["kernels"]["name"].head(len(figures.PALETTE)))
            if "kernels" in summary.tables
            else []
        )

    def document(self, title: str, chapters: dict[str, list[str]], opening: str = "") -> str:
        filled = {name: "".join(parts) for name, parts in chapters.items() if any(parts)}
        anchors = {name: name.lower().replace(" ", "-") for name in filled}
        links = "".join(f'<a href="#{anchors[name]}">{name}</a>' for name in filled)
        body = "".join(
            f'<section id="{anchors[name]}"><h2>{name}</h2>{filled[name]}</section>' for name in filled
        )
        if self.figures:
            self.scripts += [
                _data_script("figure-data", self.figures),
                f"<script>{plotly.offline.get_plotlyjs()}</script>",
            ]
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><link rel="icon" href="data:,">'
            f"<title>{escape(title)} · "
            f"rocprof-py</title><style>{_asset('card.css')}{_asset('page.css')}</style></head>"
            f"<body><nav><b>rocprof-py</b>{links}</nav>"
            f'<main class="rocprof">{self.header(title)}{opening}{body}'
            f"<footer>Written by rocprof-py {__version__}</footer></main>"
            f"{''.join(self.scripts)}<script>{_asset('page.js')}</script></body></html>\n"
        )

    def header(self, title: str) -> str:
        """Reports get shared, so directories are cut from the warnings."""
        marks = "".join(f'<span class="mark">{_MARKS[mark]}</span>' for mark in display.marks(self.summary))
        notes = _list([_DIRECTORIES.sub("", note) for note in display.notes(self.summary)][:20], "notes")
        facts = escape(" · ".join(display.facts(self.summary)))
        return f'<header><h1>{escape(title)}</h1><p class="facts">{facts}</p>{marks}{notes}</header>'

    def overview(self) -> str:
        kernels, gpus = self.summary.tables["kernels"], self.summary.tables.get("breakdown", pd.DataFrame())
        tiles = {"Dispatches": f"{kernels['calls'].sum():,}", "Distinct kernels": f"{len(kernels):,}"}
        tiles["Kernel time"] = display.cell("total_ns", kernels["total_ns"].sum(min_count=1))
        bar = ""
        if not gpus.empty and (window_ns := gpus["window_ns"].mean()):
            means = {key: gpus[key].mean() for key in _PARTS if gpus[key].any()}
            tiles["GPU window" if len(gpus) == 1 else f"Mean window of {len(gpus):,} GPUs"] = units.duration(
                window_ns
            )
            tiles["GPU busy"] = f"{1 - gpus['idle_ns'].mean() / window_ns:.1%}"
            pieces = "".join(
                f'<i class="{key}" style="width:{ns / window_ns:.4%}"></i>' for key, ns in means.items()
            )
            legend = "".join(
                f'<span><i class="{key}"></i>{_PARTS[key]} '
                f"<b>{units.duration(ns)}</b> {ns / window_ns:.1%}</span>"
                for key, ns in means.items()
            )
            bar = f'<div class="split">{pieces}</div><div class="legend">{legend}</div>'
        shown = "".join(f"<div><b>{value}</b>{label}</div>" for label, value in tiles.items())
        return f'<section><div class="tiles">{shown}</div>{bar}</section>'

    def findings(self) -> str:
        items = []
        for row in self.summary.tables["findings"].head(_FOLDED_ROWS).itertuples():
            saving = (
                "<b>?</b>saving unknown"
                if pd.isna(row.saving_ns)
                else f"<b>{units.duration(row.saving_ns)}</b>estimated saving"
            )
            items.append(
                f'<li><div class="saving">{saving}</div><div><p><span class="kind">{row.kind}</span>'
                f'<b>{escape(row.finding)}</b></p><p class="evidence">{escape(row.evidence)}</p>'
                f"<p>{escape(row.remedy)}</p></div></li>"
            )
        if not items:
            return f'<p class="facts">{escape(display.no_findings(self.summary))}</p>'
        return f'<ol class="findings">{"".join(items)}</ol>'

    def timeline(self) -> str:
        data = lanes.packed(self.trace, self.ranked)
        if data is None:
            return ""
        self.scripts += [
            _data_script("timeline-data", data | {"palette": figures.PALETTE}),
            f"<script>{_asset('timeline.js')}</script>",
        ]
        hint = (
            "Drag to zoom in. Ctrl and the wheel zoom, Shift and a drag pans, a double click "
            "shows everything."
        )
        if data["isCut"]:
            hint += f" Only the first {lanes.MAX_EVENTS:,} events are here; choose others with --time."
        if data["rowsLeftOut"]:
            hint += f" {data['rowsLeftOut']:,} more rows are left out; choose them with --rank or --device."
        return (
            '<div class="timeline"><canvas id="timeline-axis"></canvas>'
            '<div class="rows"><canvas id="timeline-rows" tabindex="0">'
            f'</canvas></div><div id="timeline-tip" hidden></div></div><p class="hint">{hint}</p>'
        )

    def figure(self, draw: Callable[[], go.Figure]) -> str:
        try:
            figure = draw()
        except NotCollected:
            return ""
        self.figures.append(msgspec.Raw(figure.to_json().encode()))
        return f'<div class="figure" style="height:{figure.layout.height}px"></div>'

    def table(self, name: str) -> str:
        if name not in display.sections(self.summary):
            return ""
        shown = display.shown(
            display.LAYOUTS[name],
            self.summary.tables[name],
            _ROWS if self.trace.event_count else _FOLDED_ROWS,
        )
        rows = [[escape(text) for text in row] for row in shown.rows]
        if shown.keys[0] == "name":
            for row, full, short in zip(
                rows, shown.frame["name"], display.short_names(self.summary, shown, 72), strict=True
            ):
                row[0] = self._name(full, short, coloured=name in _KERNEL_TABLES)
        if "percent" in shown.keys:
            column = shown.keys.index("percent")
            for row, percent in zip(rows, shown.frame["percent"].fillna(0), strict=True):
                row[column] = _with_bar(row[column], percent)
        title = "" if shown.title in self.chapter_titles else f"<h3>{shown.title}</h3>"
        more = f'<p class="hint">and {shown.hidden_rows:,} more</p>' if shown.hidden_rows else ""
        return title + _table(shown.headings, rows, list(map(shown.is_text, shown.keys))) + more

    def _name(self, full: str, short: str, *, coloured: bool) -> str:
        """Short, with the whole name a click away."""
        swatch = ""
        if coloured and self.ranked:
            colour = figures.PALETTE[self.ranked.index(full)] if full in self.ranked else "#9aa3b5"
            swatch = f'<i class="swatch" style="background:{colour}"></i>'
        label = f"{swatch}<code>{escape(short)}</code>"
        if full == short:
            return label
        return f"<details><summary>{label}</summary><pre>{escape(full)}</pre></details>"

    def counters(self) -> str:
        """The speed of light and the counters of the longest kernels, side by side."""
        parts = []
        with contextlib.suppress(NotCollected):
            means = counters.counter_means(self.trace).head(_MAX_COUNTER_KERNELS).set_index("name")
            labels = [escape(name) for name in names.short_names(list(means.index), 24)]
            is_text = [True] + [False] * len(labels)
            collected = [name for name in means.columns[2:] if "[" not in name]
            rows = [
                [f"<code>{escape(name)}</code>", *(display.cell("", value) for value in means[name])]
                for name in collected
            ]
            parts.append("<h3>Counters, per dispatch</h3>" + _table(["Counter", *labels], rows, is_text))
            light = speed_of_light.speed_of_light(self.trace)
            rows = []
            for (metric, unit), own in light[light["name"].isin(means.index)].groupby(
                ["metric", "unit"], sort=False
            ):
                own = own.set_index("name").reindex(means.index)
                if own["value"].any():
                    cells = [
                        _with_bar(display.cell("", value), percent)
                        for value, percent in zip(own["value"], own["percent"].fillna(0), strict=True)
                    ]
                    rows.append([f'{metric} <span class="facts">{unit}</span>', *cells])
            parts.insert(
                0,
                "<h3>Speed of light: a full bar is the peak</h3>"
                + _table(["Metric", *labels], rows, is_text, fold=False),
            )
        return "".join(parts)


def _with_bar(text: str, percent: float) -> str:
    return f'{text}<span class="bar"><i style="width:{min(max(percent, 0), 100):.1f}%"></i></span>'


def _table(headings: list[str], rows: list[list[str]], is_text: list[bool], *, fold: bool = True) -> str:
    """From cells that are HTML already."""

    def line(tag: str, cells: list[str], attributes: str = "") -> str:
        styles = (' class="text"' if text else "" for text in is_text)
        marked = (f"<{tag}{style}>{cell}</{tag}>" for cell, style in zip(cells, styles, strict=True))
        return f"<tr{attributes}>{''.join(marked)}</tr>"

    visible = _FOLDED_ROWS if fold and len(rows) > _FOLDED_ROWS + 2 else len(rows)
    body = "".join(line("td", row, "" if number < visible else " hidden") for number, row in enumerate(rows))
    button = f'<button class="more">Show {len(rows) - visible} more</button>' if len(rows) > visible else ""
    head = line("th", headings)
    return f'<div class="table"><table><thead>{head}</thead><tbody>{body}</tbody></table>{button}</div>'
