import json

import pandas as pd
import pytest

import rocprof_py as rp
from rocprof_py.trace import clocks, ranks
from rocprof_py.trace.model import Alignment, Rank
from tests import perfetto_processor
from tests.command import REPOSITORY, rows
from tests.formats.samples import KINETO, TEXTS, V1_CSV
from tests.profiler.test_mpi import PROFILER, mpiexec
from tests.traces import small_run, two_ranks

OFFSET_NS = 7 * 10**13


@pytest.fixture
def job(tmp_path):
    """Two ranks with the same pids and correlation ids, on hosts whose clocks are 19 hours apart."""
    for rank, trace in enumerate(two_ranks()):
        trace = clocks.applied(trace, Alignment((rank,), "", rank * OFFSET_NS))
        rp.Trace(trace.with_info(ranks=(Rank(rank, 2, f"node{rank}"),))).save(
            tmp_path / "job" / f"results.rank{rank}"
        )
    return tmp_path / "job"


def test_merged_tables_have_ranks_and_add_up(job):
    merged = rp.merge(job, job / "merged")

    assert [(row["rank"], row["DurationNs"]) for row in rows(job / "merged.csv")] == [
        ("0", "100"),
        ("1", "700"),
    ]
    assert [(row["Calls"], row["TotalDurationNs"]) for row in rows(job / "merged.stats.csv")] == [
        ("2", "800")
    ]
    assert [(row["rank"], row["TotalDurationNs"]) for row in rows(job / "merged.rank_stats.csv")] == [
        ("0", "100"),
        ("1", "700"),
    ]
    clock = merged.clocks().iloc[1]
    assert (
        clock["method"] == "collectives"
        and abs(clock["offset_ns"] + OFFSET_NS) <= clock["uncertainty_ns"] < 200
    )
    assert merged.warnings == []


def test_an_earlier_merge_is_not_taken_for_a_rank(job):
    first = rp.merge(job, job / "merged")

    pd.testing.assert_frame_equal(rp.merge(job, job / "merged").kernels, first.kernels)
    pd.testing.assert_frame_equal(rp.load(job).kernels, first.kernels)


@pytest.mark.parametrize("suffix", ["json", "pftrace"])
def test_perfetto_shows_a_group_per_rank_and_arrows_between_them(job, tmp_path, suffix):
    rp.merge(f"{job}/*.json", tmp_path / f"merged.{suffix}")

    loaded = perfetto_processor.load(tmp_path / f"merged.{suffix}")

    assert loaded.errors == [] and len(loaded.slices) == 13
    assert [(duration, process) for name, _, duration, process in loaded.slices if name == "work"] == [
        (100, "Rank 0 GPU0"),
        (700, "Rank 1 GPU0"),
    ]
    assert [(source, target) for source, _, target, _ in loaded.flows] == [
        ("MPI_Send", "message arrives"),
        *[("hipLaunchKernel", "work")] * 2,
    ]


def test_missing_duplicated_and_damaged_ranks_are_named_and_the_rest_merged(tmp_path):
    for name, rank in {"r.rank0": 0, "r.rank3": 3, "retry": 3}.items():
        rp.Trace(ranks.with_rank(small_run().with_info(ranks=(Rank(size=6, host="a"),)), rank)).save(
            tmp_path / "in" / f"{name}.json"
        )
    (tmp_path / "in/r.rank1.json").write_text("")

    merged = rp.merge(tmp_path / "in", tmp_path / "merged")

    assert sorted(set(merged.kernels["rank"])) == [0, 3] and len(merged.kernels) == 8
    assert [warning[:21] for warning in merged.warnings] == [
        "rank 3 is duplicated:",
        "rank 1 is damaged, an",
        "ranks 2, 4, 5 are mis",
    ]


def test_a_rank_left_over_from_another_attempt_is_not_added_to_the_job(tmp_path):
    for name, end in {"rank_900_0": "2300", "rank_901_1": "2400", "rank_955_1": "2500"}.items():
        (tmp_path / "in" / name).mkdir(parents=True)
        (tmp_path / "in" / name / "r.csv").write_text(V1_CSV.replace("2300", end))

    merged = rp.merge(tmp_path / "in", tmp_path / "merged")

    assert merged.kernels.groupby("rank")["duration_ns"].sum().to_dict() == {0: 400, 1: 500}
    assert merged.warnings[0].startswith("rank 1 is duplicated")


def test_the_one_rank_that_survives_keeps_its_column(job):
    for path in job.glob("results.rank0.*"):
        path.write_bytes(b"")

    rp.merge(job, job / "merged")

    assert [row["rank"] for row in rows(job / "merged.csv")] == ["1"]


def test_real_files_of_any_format_are_numbered_in_order_and_the_alignment_is_confessed(tmp_path):
    (tmp_path / "a.csv").write_text(V1_CSV)
    (tmp_path / "b.json").write_text(TEXTS["v3 JSON"])

    merged = rp.merge([tmp_path / "a.csv", tmp_path / "b.json"], tmp_path / "out/merged")

    assert merged.kernels.groupby("rank")["duration_ns"].sum().to_dict() == {0: 400, 1: 400}
    assert "by first events, which erases skew" in merged.warnings[0]


def test_pytorch_ranks_come_from_their_files_and_align_by_wall_clock(tmp_path):
    for name, rank in {"nodeA_17": 1, "nodeB_5": 0}.items():
        header = {
            "distributedInfo": {"rank": rank, "world_size": 2},
            "baseTimeNanoseconds": 10**18 + 500 * rank,
        }
        (tmp_path / f"{name}.pt.trace.json").write_text(json.dumps(header | KINETO))

    trace = rp.load(tmp_path)

    assert trace.clocks()[["ranks", "method", "offset_ns"]].to_numpy().tolist()[1] == [
        "1",
        "wall clocks",
        500,
    ]


def test_the_slow_rank_of_a_real_mpi_job_is_the_straggler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["--hip-trace", "--mpi-trace", "--host-time", "none"]
    program = [REPOSITORY / "examples" / "jacobi_mpi.py", "--size", 128, "--iterations", 20, "--slow-rank", 2]

    mpiexec("-n", 4, *PROFILER, *options, *program)
    job = rp.load(tmp_path)

    assert job.ranks().query("straggler")["rank"].tolist() == [2]
    assert job.ranks().set_index("rank")["wait_ns"].idxmin() == 2
    on_path = job.critical_path().query("category == 'kernel'").groupby("rank")["duration_ns"].sum()
    assert on_path.idxmax() == 2
    assert sorted(job.communication_matrix().query("source == 1")["destination"]) == [0, 2]
