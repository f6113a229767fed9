"""What commonly goes wrong for a profiler's users, where no other test already shows it."""

from pathlib import Path

import pytest

import rocprof_py as rp
from rocprof_py.api import convert
from rocprof_py.trace import columns
from tests.command import rows
from tests.formats.samples import TEXTS, V1_CSV
from tests.traces import AWKWARD, small_run


def test_a_run_that_recorded_nothing_does_not_look_like_a_success(rocprof):
    Path("r.csv").write_text("Index,KernelName\n")

    assert "no kernels were recorded" in rocprof("summary", "r.csv").out


def test_damaged_system_information_is_only_a_warning(tmp_path):
    (tmp_path / "r.csv").write_text(V1_CSV)
    (tmp_path / "r.sysinfo.txt").write_text("CMD: rocminfo\nrocprof-py: {cut sh")

    trace = rp.load(tmp_path / "r.csv")

    assert len(trace.kernels) == 2 and "r.sysinfo.txt was left out" in trace.warnings[0]


def test_a_trace_too_large_for_the_viewer_gets_a_warning(rocprof, monkeypatch):
    monkeypatch.setattr(convert, "VIEWER_SLICES", 10)
    rp.Trace(small_run()).save("r.db")

    assert "cut it with --time" in rocprof("convert", "r.db", "-o", "r.pftrace").err


@pytest.mark.parametrize("suffix", ["csv", "stats.csv", "json", "db"])
def test_names_keep_their_commas_quotes_line_breaks_and_length(tmp_path, suffix):
    name = AWKWARD + "x" * 20_000
    trace = small_run()
    kernels = columns.with_columns(
        trace.kernels, name=columns.map_text(trace.kernels["name"], lambda _: name)
    )

    rp.Trace(trace.replace(kernels=kernels)).save(tmp_path / "r")

    assert rp.load(tmp_path / f"r.{suffix}").stats()["name"].tolist() == [name]
    assert rows(tmp_path / "r.csv")[0]["KernelName"] == name


def test_a_gpu_clock_far_from_the_hosts_is_reported(tmp_path):
    (tmp_path / "trace.txt").write_text(
        TEXTS["v1 tracer text"].replace("00 10:10", "00000000000 10:10").replace("00:", "00000000000:", 3)
    )

    trace = rp.load(tmp_path / "trace.txt")

    assert "may come from different clocks" in trace.warnings[0] and trace.breakdown()[
        "compute_ns"
    ].tolist() == [400]


def test_counters_that_are_zero_everywhere_are_pointed_out(rocprof):
    Path("r.csv").write_text("Index,KernelName,SQ_WAVES,FetchSize,WriteSize\n0,k,0,0,5\n")

    text = rocprof("summary", "r.csv").out

    assert "may not support counters" in text and "SQ_WAVES, FetchSize read zero in every dispatch" in text


def test_a_path_with_spaces_and_other_scripts_works(rocprof):
    directory = Path("my runs/测试 #1?")
    rp.Trace(small_run()).save(directory / "résultat")

    assert "vecCopy" in rocprof("summary", directory / "résultat").out
    assert (
        "cannot be written"
        in rocprof("report", directory, "-o", directory / "résultat.csv/r.html", status=1).err
    )
