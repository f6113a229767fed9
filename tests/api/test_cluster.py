import json
import os
import pickle
import signal
import threading
from pathlib import Path

import pandas as pd
import pytest

import rocprof_py as rp
from rocprof_py.analysis.job import digest
from rocprof_py.api import cluster
from rocprof_py.api.inputs import find_members
from rocprof_py.loading.jobs import read_member
from rocprof_py.trace import clocks, ranks
from rocprof_py.trace.model import Alignment, Rank
from tests.command import rocprof
from tests.tools import need_package
from tests.traces import two_ranks

__all__ = ["rocprof"]
RANKS, SLOW = 12, 7
SHARED_TABLES = ("imbalance", "ranks", "mpi", "clocks", "breakdown")


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Four ranks to a host, one of them slow, and too many to be held whole."""
    monkeypatch.setattr(cluster, "MAX_WHOLE_RANKS", 4)
    fast, slow = (trace.replace(messages=trace.messages[:0]) for trace in two_ranks())
    for rank in range(RANKS):
        trace = (slow if rank == SLOW else fast).with_info(ranks=(Rank(size=RANKS, host=f"node{rank // 4}"),))
        trace = clocks.applied(ranks.with_rank(trace, rank), Alignment((), "", rank // 4 * 10**9))
        rp.Trace(trace).save(tmp_path / "job" / f"results.rank{rank}.db")
    return tmp_path / "job"


def test_reducing_rank_by_rank_gives_what_holding_them_all_gives(job, rocprof):
    reduced, whole = (
        json.loads(rocprof("summary", "--json", job, *flags).out) for flags in ([], ["--whole"])
    )

    assert reduced["overview"] == whole["overview"] | {"detailed_rank": SLOW}
    assert [reduced["tables"][name] for name in SHARED_TABLES] == [
        whole["tables"][name] for name in SHARED_TABLES
    ]
    assert [(row["calls"], row["total_ns"], row["max_ns"]) for row in reduced["tables"]["kernels"]] == [
        (12, 1800, 700)
    ]
    assert [row["rank"] for row in reduced["tables"]["ranks"] if row["straggler"]] == [SLOW]


def test_a_digest_is_small(job):
    (member, *_) = find_members(job)

    assert len(pickle.dumps(digest(read_member(member)))) < 100_000


def test_a_damaged_rank_does_not_stop_a_reduction(job, rocprof):
    (job / "results.rank2.db").write_bytes(b"SQLite format 3\0")

    result = json.loads(rocprof("summary", "--json", job).out)

    assert result["overview"]["ranks"] == RANKS - 1 and "rank 2 is damaged" in result["warnings"][0]
    rocprof("report", job)
    assert "Rank 7 holds the job up" in Path("report.html").read_text()


def test_parquet_is_written_rank_by_rank_on_one_clock(job, tmp_path):
    rp.to_parquet(job, tmp_path / "job.parquet")

    assert len(list((tmp_path / "job.parquet/kernels").iterdir())) == RANKS
    pd.testing.assert_frame_equal(rp.load(tmp_path / "job.parquet").mpi, rp.load(job).mpi)
    assert rp.load(tmp_path / "job.parquet").clocks().equals(rp.load(job).clocks())


def test_a_dask_cluster_gives_the_same_results_and_survives_losing_a_worker(job, tmp_path, rocprof):
    need_package("distributed")
    import distributed

    class KillOne(distributed.SchedulerPlugin):
        """Kills the worker that finishes the first task, which loses that result with it."""

        def transition(self, key, start, finish, *args, worker=None, **kwargs):
            if finish == "memory" and not killed.is_set():
                killed.set()
                os.kill(pids[worker], signal.SIGKILL)

    killed = threading.Event()
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    options |= {"local_directory": tmp_path / "dask", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        distributed.Client(local) as client,
    ):
        pids = client.run(os.getpid)
        local.scheduler.add_plugin(KillOne())
        on_cluster = rocprof("summary", "--json", job, "--scheduler", local.scheduler_address).out
        rp.to_parquet(job, tmp_path / "cluster", client=client)
        survivors = set(client.run(os.getpid).values()) & set(pids.values())

    assert killed.is_set() and len(survivors) == 1
    assert on_cluster == rocprof("summary", "--json", job).out
    for path in rp.to_parquet(job, tmp_path / "local"):
        assert path.read_bytes() == (tmp_path / "cluster.parquet" / path.parent.name / path.name).read_bytes()
