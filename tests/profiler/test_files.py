"""Nothing but a profiler's output is ever replaced or removed, and a run is found by its name."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import rocprof_py as rp
from rocprof_py.formats.io import ownership
from rocprof_py.formats.outputs import SUFFIXES
from tests.command import REPOSITORY, script
from tests.profiler.test_mpi import as_rank

SAMPLE = REPOSITORY / "sample_traces" / "app"
EVERYTHING = ["--hip-trace", "--pftrace"]


def names():
    return sorted(path.name for path in Path().iterdir())


def copy_sample(name="results"):
    for path in SAMPLE.iterdir():
        shutil.copy(path, path.name.replace("results", name))


@pytest.mark.parametrize("options", [[], EVERYTHING])
def test_a_counter_file_survives_the_run_that_is_named_after_it(rocprof, options):
    text = json.dumps({"jobs": [{"pmc": ["SQ_WAVES"]}]})
    Path("input.json").write_text(text)

    outcome = rocprof("-i", "input.json", *options, script("launch(); hip.synchronize()"))

    assert Path("input.json").read_text() == text
    assert ("input~rocprof.json is written instead" in outcome.err) == bool(options)
    for name in ("input", ".", *(["input~rocprof.json"] if options else [])):
        assert (len(rp.load(name).kernels), rp.load(name).warnings) == (1, [])


@pytest.mark.parametrize("options", [[], EVERYTHING])
@pytest.mark.parametrize("rank", [None, 1])
def test_the_users_files_of_every_name_are_kept(rocprof, monkeypatch, options, rank):
    if rank:
        as_rank(monkeypatch, rank)
    theirs = {f"model{part}{suffix}": "name,calls\n" for suffix in SUFFIXES for part in ("", ".rank1")}
    for name, text in theirs.items():
        Path(name).write_text(text)

    rocprof(*options, "-o", "model.csv", "true")
    first = names()
    rocprof(*options, "-o", "model.csv", "true")

    assert {name: Path(name).read_text() for name in theirs} == theirs
    assert names() == first, "the second run replaces the files of the first"
    assert "Simulated: yes" in Path("model.sysinfo~rocprof.txt").read_text()


def test_links_directories_and_files_that_only_resemble_ours_are_kept(rocprof):
    copy_sample("old")
    Path("results.stats.csv").symlink_to("old.stats.csv")
    Path("results.copy_stats.csv").symlink_to("nowhere")
    Path("results.pftrace").mkdir()
    os.mkfifo("results.csv")
    shutil.copy("old.hip_stats.csv", "results.hip_stats.csv")
    Path("results.hip_stats.csv").chmod(0o444)
    Path("results.json").write_text('{"traceEvents": [{"ph": "X", "name": "mine", "ts": 0, "dur": 1}]}')
    database = sqlite3.connect("results.db")
    database.execute('CREATE TABLE timings ("Index" INTEGER, "KernelName" TEXT)')
    database.close()
    Path("results.hsa_stats.csv").touch()
    before = {name: (os.lstat(name).st_ino, os.lstat(name).st_mtime_ns) for name in names()}

    rocprof(*EVERYTHING, "true")

    assert {name: (os.lstat(name).st_ino, os.lstat(name).st_mtime_ns) for name in before} == before
    assert not Path("nowhere").exists()


@pytest.mark.parametrize("options", [[], EVERYTHING])
def test_a_profile_that_the_program_reads_or_writes_is_kept(rocprof, options):
    copy_sample()

    rocprof(*options, "true", "results.db")
    rocprof(*options, "sh", "-c", f"cp {SAMPLE}/results.json .", "--data=./results.db")

    for name in ("results.db", "results.json"):
        assert Path(name).read_bytes() == (SAMPLE / name).read_bytes()


def test_a_file_that_standard_output_goes_to_is_kept(rocprof):
    with open("merged.json", "w") as output:
        command = [sys.executable, "-m", "rocprof_py", "merge", "--json", SAMPLE]
        subprocess.run(command, stdout=output, check=True)

    assert "merged~rocprof.json" in json.loads(Path("merged.json").read_text())["files"]


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["merge"], "merged.csv"),
        (["report"], "report.html"),
        (["convert", "-o", "out"], "out.db"),
        (["convert", "-o", "out.pftrace"], "out.pftrace"),
        (["convert", "-o", "out.parquet"], "out.parquet/kernels/all.parquet"),
    ],
)
def test_other_commands_keep_the_users_file_and_replace_their_own(rocprof, words, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("mine")

    outcome = rocprof(*words, SAMPLE)
    written = sorted(Path().rglob("*"))
    rocprof(*words, SAMPLE)

    assert Path(name).read_text() == "mine"
    assert f"{name} is not ours to replace" in outcome.err
    assert sorted(Path().rglob("*")) == written


def test_whatever_we_write_is_recognised_as_ours(rocprof):
    rocprof(
        "-i", "roofline", "--single-pass", "--compat", "5.2", *EVERYTHING, script("launch().copy_to_host()")
    )
    rocprof("convert", "roofline", "-o", "workload", "--to", "workload")
    rocprof("merge", "roofline")
    rocprof("roofline", "roofline")
    rocprof("-o", "empty.csv", "true")
    written = [path for path in Path().rglob("*") if path.is_file()]

    ownership.remove_outputs(written)

    assert len(written) > 20
    assert [path.name for path in written if path.exists()] == ["app.py"]


def test_real_rocprofs_files_are_recognised(corpus, tmp_path):
    copy = shutil.copytree(corpus / "v1/course-sys-trace", tmp_path / "run", copy_function=shutil.copyfile)
    paths = list(copy.glob("result.*"))

    assert len(paths) > 4
    assert [ownership.free_name(path) for path in paths] == paths


def test_merge_does_not_replace_the_rank_that_has_its_name(rocprof, monkeypatch):
    for rank in range(2):
        as_rank(monkeypatch, rank, size=2)
        rocprof("--stats", "-o", "same.csv", "true")
    before = Path("same.db").read_bytes()

    assert "would replace an input" in rocprof("merge", ".", "-o", "same", status=1).err
    assert Path("same.db").read_bytes() == before


@pytest.mark.parametrize("namesake", ["program", "empty directory", "directory of sources"])
def test_a_run_is_found_beside_something_else_of_its_name(rocprof, namesake):
    copy_sample("at")
    if namesake == "program":
        shutil.copy(shutil.which("true"), "at")
    else:
        Path("at").mkdir()
    if namesake == "directory of sources":
        Path("at/CMakeLists.txt").write_text("project(at)")

    assert rp.load("at").kernels.equals(rp.load(SAMPLE).kernels)


@pytest.mark.parametrize(
    "name",
    [
        "roofline",
        "sysinfo",
        "agent_info",
        "timestamps",
        "kernel_trace",
        "a_results",
        "results_a",
        "pmc_perf_0",
    ],
)
@pytest.mark.parametrize("suffixes", [(".csv", ".sysinfo.txt"), SUFFIXES], ids=["counters", "traces"])
def test_a_run_is_found_under_a_name_that_means_something_to_another_profiler(rocprof, name, suffixes):
    for suffix in suffixes:
        if (SAMPLE / f"results{suffix}").exists():
            shutil.copy(SAMPLE / f"results{suffix}", f"{name}{suffix}")

    for trace in (rp.load(name), rp.load(".")):
        assert (len(trace.kernels), trace.warnings, trace.simulated) == (5, [], True)


def test_a_directory_of_profiles_comes_before_a_run_of_its_name(rocprof):
    copy_sample("at")
    shutil.copytree(REPOSITORY / "sample_traces/matmul", "at")

    trace = rp.load("at")

    assert trace.kernels.equals(rp.load(REPOSITORY / "sample_traces/matmul").kernels)
    assert "at is read as a directory" in trace.warnings[0]


def test_a_run_that_has_not_written_its_files_is_named(rocprof):
    copy_sample()
    command = [sys.executable, "-m", "rocprof_py", "sh", "-c", "echo; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as profiler:
        profiler.stdout.readline()
        warnings = [rp.load(name).warnings for name in (".", "results", "results.db", "res*")]

    assert all("results has not written its files" in warning for (warning,) in warnings)
    assert names() == ["results.csv", "results.sysinfo.txt"]
