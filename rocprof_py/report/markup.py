"""The pieces of HTML that pages share. Functions escape the text that they are given, unless it is `html`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import msgspec

_ASSETS = Path(__file__).with_name("assets")
_FOLDED_ROWS = 10
_FILTERED_FROM = 5


class Column(NamedTuple):
    heading: str
    legend: str
    """What it means, and its unit."""
    is_text: bool = False
    unit: str = ""
    """To show under the heading."""


class Cell(NamedTuple):
    html: str
    number: float | None = None
    """What it sorts by, if not by its text."""


def asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def anchor(title: str) -> str:
    return title.lower().replace(" ", "-")


def prose(text: str, verbatim: Iterable[str] = ()) -> str:
    """Our own sentences mark code with backticks. Those in `verbatim`, a user's names, are not marks."""
    kept = [re.escape(escape(name)) for name in verbatim if "`" in name]
    pattern = "|".join([*kept, "`([^`]+)`"])
    return re.sub(pattern, lambda found: f"<code>{found[1]}</code>" if found[1] else found[0], escape(text))


def hint(text: str) -> str:
    return f'<p class="hint">{prose(text)}</p>'


def missing(text: str, what: str = "") -> str:
    return f'<p class="missing">{f"<b>{escape(what)}:</b> " * bool(what)}{prose(text)}</p>'


def items(texts: list[str], style: str) -> str:
    return f'<ul class="{style}">{"".join(f"<li>{escape(text)}</li>" for text in texts)}</ul>' * bool(texts)


def link(html: str, **view: object) -> str:
    """To another view of the same page. `page.js` says what the keys mean."""
    return f'<a href="#{escape(urlencode(view, safe=":"))}">{html}</a>'


def with_bar(html: str, percent: float) -> str:
    return f'{html}<span class="bar"><i style="width:{min(max(percent, 0), 100):.1f}%"></i></span>'


def tiles(html_by_label: dict[str, str]) -> str:
    shown = "".join(f"<div><b>{html}</b>{escape(label)}</div>" for label, html in html_by_label.items())
    return f'<div class="tiles">{shown}</div>'


def data_script(name: str, value: object) -> str:
    """With no `<` in it, nothing in the data can end the element."""
    text = msgspec.json.encode(value).decode().replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>'


def head(columns: list[Column]) -> str:
    cells = (
        f'<th class="{"text" * column.is_text}" title="{escape(column.legend)}">{escape(column.heading)}'
        + f"<small>{escape(column.unit)}</small>" * (column.unit.lower() not in column.heading.lower())
        + "</th>"
        for column in columns
    )
    return f"<thead><tr>{''.join(cells)}</tr></thead>"


def legend(columns: list[Column]) -> str:
    entries = "".join(
        f"<dt>{escape(column.heading)}</dt><dd>{escape(column.legend)}</dd>" for column in columns
    )
    return f'<details class="columns"><summary>What the columns mean</summary><dl>{entries}</dl></details>'


def table(name: str | None, columns: list[Column], rows: list[list[Cell]]) -> str:
    """With a `name`, the page's script folds, sorts and filters it."""

    def row(cells: list[Cell]) -> str:
        return "".join(
            "<td"
            + ' class="text"' * column.is_text
            + ("" if cell.number is None else f' data-number="{cell.number}"')
            + f">{cell.html}</td>"
            for cell, column in zip(cells, columns, strict=True)
        )

    body = "".join(f"<tr>{row(cells)}</tr>" for cells in rows)
    whole = f'<div class="table"><table>{head(columns)}<tbody>{body}</tbody></table></div>'
    if name is None:
        return whole + legend(columns)
    search = '<input type="search" placeholder="Filter" aria-label="Filter the rows">' * (
        len(rows) >= _FILTERED_FROM
    )
    tools = f'<div class="tools">{legend(columns)}<button class="more" hidden></button></div>'
    return f'<div class="live" data-table="{name}" data-fold="{_FOLDED_ROWS}">{search}{whole}{tools}</div>'
