"""What `Trace.inspect` returns."""

from __future__ import annotations

import io

import pandas as pd
from rich.console import Console

from rocprof_py.analysis import kernel_summary
from rocprof_py.report import display, document
from rocprof_py.report.in_depth import html, text
from rocprof_py.report.in_depth.view import views
from rocprof_py.trace.model import TraceData

_WIDTH = 110


class Inspection:
    """A kernel in depth. It shows as charts in a notebook and as text elsewhere."""

    def __init__(self, trace: TraceData) -> None:
        self._summary = kernel_summary.of_longest_kernels(trace, 1)
        (self._view,) = views(self._summary, trace)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The figures, under the names that `rocprof-py inspect --json` gives them."""
        return dict(self._summary.tables)

    def __repr__(self) -> str:
        shown = io.StringIO()
        text.show(Console(file=shown, width=_WIDTH, force_jupyter=False, color_system=None), self._view)
        return "".join(f"[{mark}] " for mark in display.marks(self._summary)) + shown.getvalue().strip()

    def _repr_html_(self) -> str:
        header = document.Document(self._summary, []).header("A kernel in depth")
        return document.fragment(header + html.panel(self._view))
