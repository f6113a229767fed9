import re
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from perfetto.trace_processor import platform

import rocprof_py as rp
from rocprof_py.api.perfetto import PROCESSOR_VARIABLE
from tests import perfetto_processor
from tests.tools import need_package, need_program
from tests.traces import small_run


def test_query_runs_sql_in_perfettos_trace_processor(tmp_path, monkeypatch):
    need_program("node", "nodejs")
    need_package("viztracer")
    shell = tmp_path / "trace_processor_shell"
    root = Path(__file__).parents[2]
    shell.write_text(
        f'#!/bin/sh\ncd "{root}" && exec "{sys.executable}" -m tests.api.trace_processor_shell "$@"\n'
    )
    shell.chmod(0o755)
    monkeypatch.setenv(PROCESSOR_VARIABLE, str(shell))
    trace = rp.Trace(small_run())

    frame = trace.query(
        "SELECT count(*) AS calls, sum(dur) AS ns FROM slice WHERE category = 'kernel_dispatch'"
    )

    assert frame.to_dict("records") == [{"calls": 4, "ns": 37_000}]
    with pytest.raises(rp.RocprofError, match=r"(?s)the query failed.*no such table"):
        trace.query("SELECT * FROM nowhere")


def test_query_says_how_to_supply_a_processor_when_offline(monkeypatch):
    def offline(*_, **__):
        raise OSError("Network is unreachable")

    monkeypatch.setattr(platform.PlatformDelegate, "get_shell_path", offline)

    with pytest.raises(rp.RocprofError, match=f"(?s)unreachable.*{PROCESSOR_VARIABLE}"):
        rp.Trace(small_run()).query("SELECT 1")


def test_view_serves_one_file_on_loopback_to_the_perfetto_ui(tmp_path):
    rp.Trace(small_run()).save(tmp_path / "r.db")
    command = [sys.executable, "-m", "rocprof_py", "view", tmp_path / "r.db", "--no-browser", "--port", "0"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def with_default_signals():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=with_default_signals
    ) as server:
        try:
            url = re.fullmatch(
                r"Open https://ui.perfetto.dev/#!/\?url=(http://127.0.0.1:.*)\n", server.stdout.readline()
            )[1]
            with direct.open(url) as response:
                (tmp_path / "served").write_bytes(response.read())
            with pytest.raises(urllib.error.HTTPError, match="404"):
                direct.open(url.rsplit("/", 2)[0] + "/trace.pftrace")
        finally:
            server.send_signal(signal.SIGINT)

    assert server.returncode == 0
    assert response.headers["Access-Control-Allow-Origin"] == "https://ui.perfetto.dev"
    assert len(perfetto_processor.load(tmp_path / "served").slices) == 18
