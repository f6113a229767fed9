"""What the analysis commands write and print: nothing is destroyed or left behind, and text stays text."""

import json
import os
import re
from pathlib import Path

import pytest

import rocprof_py as rp
from rocprof_py.formats import parquet
from rocprof_py.trace.model import RunInfo, TraceData
from tests.command import rows
from tests.formats.samples import V1_CSV
from tests.traces import GCD, small_run, table

FORMULAS = ["=1+1", "+x", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1", "''@x"]


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("written", ["out.csv", "out.stats.csv", "out/pmc_perf.csv"])
def test_a_name_is_never_a_formula_and_comes_back_unchanged(tmp_path, written):
    names = [*FORMULAS, "'quoted'", "a=b"]
    kernels = table("kernels", *((name, 1, 2) for name in names), **{"=COUNTER": 5})

    rp.Trace(TraceData(kernels=kernels, info=RunInfo(gpus=(GCD,)))).save(tmp_path / "out", "v1,workload")

    cells = [cell for row in rows(tmp_path / written) for pair in row.items() for cell in pair]
    assert not [cell for cell in cells if re.match(r"\s*[-+=@]", cell)]
    again = rp.load(tmp_path / written)
    assert sorted(again.stats()["name"]) == sorted(names)
    assert "stats" in written or again.kernels["=COUNTER"].tolist() == [5] * len(names)


@pytest.mark.parametrize(
    "words",
    ["summary {}", "summary --json {}", "diff {} {}", "convert {} -o {}.db", "merge {} -o {}m --json"],
)
def test_no_escape_in_a_name_reaches_the_terminal(rocprof, words):
    name = os.fsdecode(b"r\x1b]0;x\x07\xc2\x9b2J\x9b.csv")
    Path(name).write_text(V1_CSV.replace("vecCopy", "\x1b[2J\x9b") + "1,2\n")

    outcome = rocprof(*(word.replace("{}", name) for word in words.split()))
    missing = rocprof("summary", name + "x", status=1)

    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", outcome.out + outcome.err + missing.err)
    assert "--json" not in words or json.loads(outcome.out)["losses"]


def test_a_failed_conversion_leaves_nothing_behind(rocprof):
    Path("r.csv").write_text("Index,KernelName,BeginNs,EndNs\n0,k,1,2\n")
    before = everything()

    outcome = rocprof("convert", "r.csv", "-o", "new/deep/out", "--to", "v1,parquet,workload", status=1)

    assert "needs dispatches with counters" in outcome.err and everything() == before


def test_a_job_whose_last_rank_cannot_be_written_leaves_none_of_the_others(rocprof, monkeypatch):
    for rank in (0, 1):
        Path(f"r.rank{rank}.csv").write_text(V1_CSV)
    before, write = everything(), parquet.write

    def fill_the_disk(trace, directory, stage):
        write(trace, directory, stage)
        if trace.ranks == [1]:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(parquet, "write", fill_the_disk)

    assert "No space left" in rocprof("convert", "r", "-o", "new/job.parquet", status=1).err
    assert everything() == before


@pytest.mark.parametrize(
    "words",
    [
        "convert r.csv -o r",
        "convert r.csv -o link/r.csv",
        "report r.csv -o r.sysinfo.txt",
        "convert w/pmc_perf.csv -o w/sysinfo.csv",
        "convert w/pmc_perf.csv -o w --to workload",
        "convert r.parquet/api/all.parquet -o link/r.parquet",
    ],
)
def test_no_output_replaces_an_input(rocprof, words):
    rp.Trace(small_run()).save("r", "v1,parquet")
    rp.Trace(small_run()).save("w", "workload")
    Path("link").symlink_to(".")
    before = everything()

    assert "would replace" in rocprof(*words.split(), status=1).err and everything() == before


@pytest.mark.parametrize("name", ["r.csv", "r.db", "r.json", "r.parquet"])
def test_a_trace_never_replaces_what_it_was_loaded_from(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    rp.Trace(small_run()).save("in/r", "v1,parquet")
    trace, before = rp.load(f"in/{name}").filter(time="0ns:"), everything()
    monkeypatch.chdir("in")

    with pytest.raises(rp.RocprofError, match="would replace"):
        trace.save(name)
    if Path(name).is_file():
        with pytest.raises(rp.RocprofError, match="would replace"):
            trace.report(name)

    monkeypatch.chdir(tmp_path)
    assert everything() == before and trace.save(f"out/{name}")


@pytest.mark.parametrize(
    ("words", "own"),
    [
        ("convert r.db -o notes", "notes.json"),
        ("convert r.db -o notes.csv", "notes.sysinfo.txt"),
        ("convert r.db -o notes --to workload", "notes/roofline.csv"),
        ("report r.db", "report.html"),
    ],
)
def test_a_users_file_under_a_derived_name_is_kept(rocprof, words, own):
    rp.Trace(small_run()).save("r.db")
    Path(own).parent.mkdir(exist_ok=True)
    Path(own).write_text("mine")

    assert f"{own} is not ours to replace" in rocprof(*words.split()).err
    assert Path(own).read_text() == "mine"
