import numpy as np
import pytest

from rocprof_py.trace import clocks
from rocprof_py.trace.model import Rank, RunInfo, TraceData, make_table
from tests.traces import table

START_NS = 5 * 10**12


def job(errors, meetings=200):
    """Ranks that meet every 300 ms. Each has a clock that reads `true * (1 + drift) + offset`."""
    random = np.random.default_rng(1)
    entries = (
        START_NS + 300_000_000 * np.arange(meetings) + random.integers(0, 400_000, (len(errors), meetings))
    )
    exits = entries.max(axis=0) + random.integers(2_000, 9_000, entries.shape)
    exits[1, ::17] += 3_000_000  # The operating system holds a rank up now and then.
    for rank, (offset_ns, drift_ppm) in enumerate(errors):
        begin, end = (
            times[rank] + offset_ns + np.rint((times[rank] - START_NS) * drift_ppm / 1e6).astype(int)
            for times in (entries, exits)
        )
        calls = {
            "name": "MPI_Allreduce",
            "rank": rank,
            "communicator": 0,
            "sequence": np.arange(meetings),
            "bytes": 8,
        }
        mpi = make_table("mpi", calls | {"begin_ns": begin, "end_ns": end})
        yield TraceData(mpi=mpi, info=RunInfo(ranks=(Rank(rank, host=f"node{rank}"),))), exits[rank]


@pytest.mark.parametrize("meetings", [1, 3, 200])
def test_injected_offsets_and_drift_are_recovered_within_the_stated_uncertainty(meetings):
    errors = [(0, 0), (7 * 10**14 + 123, 10), (-(10**12), -37.5), (450, 0)]
    traces, true_exits = zip(*job(errors, meetings), strict=True)

    alignments = clocks.align([clocks.evidence(trace) for trace in traces])

    assert [alignment.method for alignment in alignments] == ["reference", *["collectives"] * 3]
    for trace, alignment, true in zip(traces, alignments, true_exits, strict=True):
        error_ns = np.abs(clocks.applied(trace, alignment).mpi["end_ns"].to_numpy() - true).max()
        assert error_ns <= alignment.uncertainty_ns
    if meetings == 200:
        assert max(alignment.uncertainty_ns for alignment in alignments) < 10_000
        assert [alignment.drift_ppm for alignment in alignments] == pytest.approx([0, -10, 37.5, 0], abs=0.1)


def test_a_clock_that_was_stepped_gets_no_uncertainty():
    (reference, _), (other, _) = job([(0, 0), (10**9, 0)])
    step = np.where(np.arange(200) % 100 < 50, 0, 50_000_000)
    times = {key: other.mpi[key].to_numpy() + step for key in ("begin_ns", "end_ns")}
    other = other.replace(
        mpi=make_table("mpi", dict(zip(other.mpi.column_names, other.mpi.columns, strict=True)) | times)
    )

    _, alignment = clocks.align([clocks.evidence(reference), clocks.evidence(other)])

    assert "contradict" in alignment.method and alignment.uncertainty_ns is None


def rank(number, start, marker=None, **known):
    ranges = (
        table("ranges", (marker, start + 30 * number, start + 30 * number + 1), kind="mark")
        if marker
        else TraceData().ranges
    )
    return clocks.evidence(
        TraceData(
            kernels=table("kernels", ("k", start, start + 500)),
            ranges=ranges,
            info=RunInfo(ranks=(Rank(number, **known),)),
        )
    )


@pytest.mark.parametrize(
    ("first", "second", "method", "offset_ns"),
    [
        (rank(0, 1000, host="a"), rank(1, 9000, host="a"), "one host", 0),
        (
            rank(0, 1000, "go", clock_ns=0, wall_ns=10**18),
            rank(1, 9000, "go", clock_ns=8100, wall_ns=10**18),
            "wall clocks",
            -8100,
        ),
        (rank(0, 1000, "go"), rank(1, 9000, "go"), "the marker 'go'", -8030),
        (rank(0, 1000), rank(1, 1200), "none", 0),
        (rank(0, 1000), rank(1, 9000), "first events", -8000),
    ],
)
def test_the_best_evidence_is_used(first, second, method, offset_ns):
    alignment = clocks.align([first, second])[-1]

    assert alignment.method.startswith(method) and alignment.offset_ns == offset_ns
