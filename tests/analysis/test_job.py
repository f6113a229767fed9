"""Rank analyses on `two_ranks`, whose times are listed in `tests/traces.py`."""

import pytest

import rocprof_py as rp
from rocprof_py.trace.model import concat
from tests.traces import two_ranks


@pytest.fixture
def job():
    return rp.Trace(concat(two_ranks()))


def test_the_rank_that_works_longest_and_waits_least_is_the_straggler(job):
    assert job.ranks()[
        ["rank", "compute_ns", "mpi_ns", "useful_ns", "wait_ns", "straggler"]
    ].to_numpy().tolist() == [
        [0, 100, 890, 100, 600, False],
        [1, 700, 290, 700, 50, True],
    ]
    assert job.findings().query("kind == 'straggler'")[["finding", "saving_ns"]].to_numpy().tolist() == [
        ["Rank 1 holds the job up.", 300]
    ]


def test_efficiencies_multiply(job):
    """The first launch and wait are start-up. After its 700 ns, rank 1 spends 190 in MPI."""
    assert job.imbalance().iloc[0].to_dict() == pytest.approx(
        {
            "ranks": 2,
            "slowest_rank": 1,
            "imbalance": 700 / 400,
            "recoverable_ns": 300,
            "load_balance_percent": 100 * 400 / 700,
            "communication_efficiency_percent": 100 * 700 / 890,
            "parallel_efficiency_percent": 100 * 400 / 890,
        }
    )


def test_time_in_mpi_splits_into_wait_and_transfer(job):
    frame = job.mpi_time().set_index("name")

    assert frame.loc["MPI_Recv", ["wait_ns", "transfer_ns"]].tolist() == [600, 90]
    assert frame.loc["MPI_Allreduce", ["wait_ns", "transfer_ns", "bus_gb_per_s"]].tolist() == [50, 200, 8]
    assert job.communication_matrix().to_numpy().tolist() == [[1, 0, 1, 64]]


def test_the_critical_path_crosses_to_the_late_sender(job):
    path = job.critical_path()

    assert path.query("category == 'kernel'")[["rank", "duration_ns"]].to_numpy().tolist() == [[1, 700]]
    assert path.query("category == 'communication'")["name"].tolist() == [
        "MPI_Barrier",
        "MPI_Recv",
        "MPI_Allreduce",
    ]
    assert path["duration_ns"].sum() == 1100


def test_the_heat_map_holds_each_ranks_kernel_time(job):
    percent = job.plot_ranks().data[0].z

    assert (percent.mean(axis=1) * 11).tolist() == pytest.approx([100, 700], rel=0.02)


def test_the_map_of_messages_has_a_row_for_each_sender(job):
    (sent,) = job.communication_matrix().itertuples()

    assert (sent.source, sent.destination) == (1, 0)
    assert job.plot_messages().data[0].z.tolist() == [[0, 0], [sent.bytes, 0]]
