"""Perfetto's own tools on any trace: its UI in a browser, and SQL through its trace processor."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pandas as pd

from rocprof_py.api import convert
from rocprof_py.errors import RocprofError
from rocprof_py.trace.model import TraceData

UI = "https://ui.perfetto.dev"
PROCESSOR_VARIABLE = "ROCPROF_PY_TRACE_PROCESSOR"
_OFFLINE_REMEDY = (
    "On a machine with no network, copy `trace_processor_shell` from Perfetto's releases, and put "
    "it on the PATH, "
    f"name it in {PROCESSOR_VARIABLE}, or pass it as `processor`."
)


@contextlib.contextmanager
def _as_pftrace(trace: TraceData) -> Iterator[convert.Converted]:
    with tempfile.TemporaryDirectory(prefix="rocprof-py-") as directory:
        yield convert.convert(trace, Path(directory, "trace.pftrace"))


def query(trace: TraceData, sql: str, processor: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """With no processor given or found, the `perfetto` package downloads one on first use."""
    from perfetto.trace_processor import TraceProcessor, TraceProcessorConfig, TraceProcessorException

    found = processor or os.environ.get(PROCESSOR_VARIABLE) or shutil.which("trace_processor_shell")
    with _as_pftrace(trace) as converted:
        try:
            config = TraceProcessorConfig(bin_path=found and os.fspath(found), load_timeout=30)
            running = TraceProcessor(trace=str(converted.paths[0]), config=config)
        except Exception as error:  # It raises plain Exception, and whatever its download does.
            raise RocprofError(
                f"Perfetto's trace processor did not start: {error}", remedy=_OFFLINE_REMEDY
            ) from error
        with running:
            try:
                return running.query(sql).as_pandas_dataframe().infer_objects()
            except TraceProcessorException as error:
                raise RocprofError(f"the query failed: {error}") from error


class Viewer(ThreadingHTTPServer):
    """Serves one file on loopback, under a path that other users of the machine cannot guess."""

    def __init__(self, converted: convert.Converted, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.file, self.warnings = converted.paths[0], converted.warnings
        self.path = f"/{secrets.token_urlsafe(12)}/{self.file.name}"
        self.file_url = f"http://127.0.0.1:{self.server_port}{self.path}"
        self.ui_url = f"{UI}/#!/?url={self.file_url}"


class _Handler(BaseHTTPRequestHandler):
    server: Viewer

    def do_GET(self) -> None:
        if self.path != self.server.path:
            return self.send_error(HTTPStatus.NOT_FOUND)
        self._begin(
            {
                "Content-Type": "application/octet-stream",
                "Content-Length": str(self.server.file.stat().st_size),
            }
        )
        with self.server.file.open("rb") as file, contextlib.suppress(ConnectionError):
            shutil.copyfileobj(file, self.wfile)

    def do_OPTIONS(self) -> None:
        """A browser asks first before it lets a public site reach loopback."""
        self._begin({"Access-Control-Allow-Private-Network": "true"})

    def _begin(self, headers: dict[str, str]) -> None:
        self.send_response(HTTPStatus.OK)
        for name, value in (
            headers | {"Access-Control-Allow-Origin": UI, "Cache-Control": "no-store"}
        ).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not news."""


@contextlib.contextmanager
def viewer(trace: TraceData, port: int) -> Iterator[Viewer]:
    with _as_pftrace(trace) as converted:
        try:
            server = Viewer(converted, port)
        except OSError as error:
            remedy = (
                "Stop the other viewer or trace processor that has it. The Perfetto UI fetches from "
                "no other port."
            )
            raise RocprofError(f"cannot listen on port {port}: {error.strerror}", remedy=remedy) from error
        with server:
            yield server
