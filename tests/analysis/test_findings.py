"""Each finding appears for a simulated program that has its flaw, and not once the flaw is fixed."""

from pathlib import Path

import pytest

import rocprof_py as rp
from rocprof_py.cli import main
from rocprof_py.trace.model import RunInfo, TraceData
from tests.traces import GCD, table

ON_THE_GPU = [
    *("uncoalesced access", "bank conflicts", "divergence", "low occupancy", "spills"),
    *("pageable copies", "exposed copies", "needless synchronisation", "page migration"),
]
ON_THE_HOST = ["launch-bound", "host-bound"]


@pytest.mark.parametrize(
    ("kinds", "options"),
    [
        (ON_THE_GPU, ["--host-time", "none", "-i", "everything", "--single-pass", "--parallel-kernels"]),
        (ON_THE_HOST, []),
    ],
    ids=["GPU", "host"],
)
def test_flawed_programs_are_found_out_and_fixed_ones_are_not(tmp_path, kinds, options):
    program = Path(__file__).with_name("flawed_programs.py")
    assert (
        main(["--hip-trace", "--roctx-trace", *options, "-o", str(tmp_path / "r.csv"), str(program), *kinds])
        == 0
    )
    trace = rp.load(tmp_path / "r")

    found = {
        kind: [
            kind in trace.filter(range=f"{label} {kind}").findings()["kind"].tolist()
            for label in ("flawed", "fixed")
        ]
        for kind in kinds
    }

    assert found == {kind: [True, False] for kind in kinds}


def findings(*kernels, **shared):
    trace = rp.Trace(TraceData(kernels=table("kernels", *kernels, **shared), info=RunInfo(gpus=(GCD,))))
    return trace.findings().query("kind != 'large kernel'")


def test_findings_are_ranked_by_saving_and_trifles_are_left_out():
    """Idle lanes' share of all but the 2 µs that a launch takes."""
    frame = findings(
        ("short", 0, 12_000, {"VALUUtilization": 25.0}),
        ("long", 12_000, 114_000, {"VALUUtilization": 50.0}),
        ("trifle", 114_000, 117_000, {"VALUUtilization": 2.0}),
        ("spilling", 117_000, 300_000, {"scratch_bytes": 64}),
    )

    assert frame[["kind", "name", "saving_ns"]].fillna(-1).to_numpy().tolist() == [
        ["divergence", "long", 50_000],
        ["divergence", "short", 7500],
        ["spills", "spilling", -1],
    ]


def test_collectives_that_nothing_overlaps_are_found():
    exposed = findings(("gemm", 0, 600), ("ncclDevKernel_AllReduce", 600, 1000))
    hidden = findings(("gemm", 0, 600), ("ncclDevKernel_AllReduce", 250, 650))

    assert exposed[["kind", "saving_ns"]].to_numpy().tolist() == [["exposed communication", 400]]
    assert hidden.empty
