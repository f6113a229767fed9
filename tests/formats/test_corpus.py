"""Files from real profiler runs, against answers that the profilers or an independent count gave."""

import csv
import json

import pytest

import rocprof_py as rp


def test_every_file_gives_its_expected_dispatches_time_and_names(corpus):
    with (corpus / "expected.csv").open() as file:
        expected = list(csv.DictReader(file))
    found, wanted = {}, {}
    for row in expected:
        path = corpus / row["set"] / row["file"]
        if not row["dispatches"]:
            with pytest.raises(rp.RocprofError, match="not a usable trace"):
                rp.load(path)
            continue
        trace = rp.load(path)
        stats = trace.stats()
        total = "" if stats["total_ns"].isna().any() else str(stats["total_ns"].sum())
        found[path] = str(stats["calls"].sum()), total, row["distinct_kernels"] and str(len(stats))
        wanted[path] = row["dispatches"], row["total_kernel_ns"], row["distinct_kernels"]
        if "with a warning" in row["note"]:
            assert any("impossible timestamps" in warning for warning in trace.warnings), path

    assert len(found) > 80
    assert found == wanted


@pytest.mark.parametrize(
    ("directory", "dispatches", "counters"),
    [
        ("v1/course-sys-trace", 1, 0),
        ("v1/laplacian", 1004, 5),
        ("v1/course-two-ranks", 2, 22),
        ("v3-csv/course-sys-trace", 1, 0),
        ("v3-csv/course-12-passes", 1, 22),
        ("v2/vcopy-mi300a", 3, 21),
        ("compute/empty-filter", 0, 0),
        ("pftrace/julia", 15, 0),
    ],
)
def test_a_directory_counts_each_dispatch_once(corpus, directory, dispatches, counters):
    trace = rp.load(corpus / directory)

    assert len(trace.kernels) == dispatches
    assert (len(trace.counters().columns) - 3 if counters else 0) == counters


@pytest.mark.parametrize(
    "run", ["course-sys-trace/result", "gunrock/results", "llama-rdna4/results", "course-old-header/result"]
)
def test_converting_a_real_database_gives_rocprofs_own_files_byte_for_byte(corpus, tmp_path, run):
    real = corpus / "v1" / run

    paths = rp.load(f"{real}.db").save(tmp_path / "out")

    tables = [
        path
        for path in paths
        if path.suffix == ".csv" and not ("old-header" in run and path.name == "out.csv")
    ]
    assert len(tables) >= 2
    for path in tables:
        assert path.read_text() == real.with_name(real.name + path.name.removeprefix("out")).read_text()


@pytest.mark.parametrize(
    "run", ["course-hip-only/result", "composable-kernel/results", "course-sys-trace/result"]
)
def test_flows_in_real_json_link_what_the_database_links(corpus, run):
    from_json, from_database = (rp.load(corpus / "v1" / f"{run}.{kind}") for kind in ("json", "db"))

    assert from_json.launch_latency().equals(from_database.launch_latency())
    assert from_json.copies["bytes"].tolist() == from_database.copies["bytes"].tolist()


def test_traffic_of_a_real_copy_kernel_is_what_it_moves(corpus):
    """vcopy reads and writes 8 MiB. An MI300 counts the reads in other units than an MI200."""
    for workload in ("vcopy-mi100", "vcopy-mi200", "vcopy-mi300x"):
        (row,) = rp.load(corpus / "compute" / workload).memory_traffic().itertuples()
        assert row.hbm_read_bytes == pytest.approx(2**23, rel=0.01)
        assert row.l2_bytes == pytest.approx(2**24, rel=0.01)


def test_every_set_can_be_summarised_and_its_breakdown_adds_up(corpus, rocprof):
    with (corpus / "expected.csv").open() as file:
        sets = sorted({row["set"] for row in csv.DictReader(file)})
    assert len(sets) > 20
    for name in sets:
        tables = json.loads(rocprof("summary", "--json", corpus / name).out)["tables"]
        for gpu in tables.get("breakdown", []):
            parts = ("compute", "exposed_communication", "exposed_copy", "unselected", "idle")
            assert sum(gpu[f"{part}_ns"] for part in parts) == gpu["window_ns"], name
        idle_ns = sum(gpu["idle_ns"] for gpu in tables.get("breakdown", []))
        assert sum(cause["total_ns"] for cause in tables.get("idle", [])) == idle_ns, name
