"""A plain `loop` has 11 × 96 µs of kernels, 11 × 4 of launches and an upload of 40: 1,140 µs."""

import pytest

import rocprof_py as rp
from rocprof_py.analysis import compare_runs, diff_summary
from rocprof_py.trace import columns
from rocprof_py.trace.model import RunInfo, TraceData
from tests.analysis.loops import loop
from tests.traces import table


def failures(before, after):
    return compare_runs.Runs([before], [after], 0.05).failures()


def diff(before, after, of):
    return rp.diff(rp.Trace(before), rp.Trace(after), of=of).set_index("name")


def without(trace, name):
    return trace.replace(**{name: trace.tables[name][:0]})


def test_elapsed_time_is_split_with_start_up_set_apart():
    frame = diff(loop(), loop(load=3000, host=3), "run")

    assert (frame[["before_ns", "after_ns"]] / 1000).T.to_dict("list") == {
        "elapsed": [1651, 7673],
        "start-up and one-time": [501, 6503],
        "kernels": [1056, 1056],
        "exposed copies": [40, 40],
        "idle in calls": [44, 44],
        "idle in host code": [10, 30],
        "GPU window": [1151, 4173],
        "GPU idle": [55, 3077],
        "work and calls": [1140, 1140],
    }
    assert frame["status"][["elapsed", "work and calls"]].tolist() == ["untested", "same"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"extra": [("hipFree", 20)]}, "17.5%, from 1.14 ms to 1.34 ms: hipFree calls 0 → 10 (+200 µs)"),
        ({"extra": [("hipStreamSynchronize", 8)]}, "hipStreamSynchronize waits 0 → 10 (+80.0 µs)"),
        ({"extra": [("hipEventQuery", 2)] * 4}, "hipEventQuery calls 0 → 40 (+80.0 µs)"),
        ({"copy": 10}, "DtoH copies 0 → 11, 0 B → 88 B (+110 µs)"),
    ],
)
def test_added_calls_waits_and_copies_fail_by_name(change, named):
    plain, changed = loop(simulated=False, host=50), loop(simulated=False, **change)

    (failure,) = failures(plain, changed)

    assert named in failure


@pytest.mark.parametrize("simulated", [True, False])
def test_larger_copies_fail(simulated):
    (failure,) = failures(loop(copy=10, simulated=simulated), loop(copy=30, size=24, simulated=simulated))

    assert "DtoH copies 88 B → 264 B (+220 µs)" in failure


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"host": 5000}),
        ({}, {"load": 5000}),
        ({"extra": [("hipFree", 5)]}, {"extra": [("hipFree", 50), ("hipGetDevice", 1)]}),
        ({"copy": 10}, {"copy": 30}),
        ({"extra": [("hipEventQuery", 2)]}, {"extra": [("hipEventQuery", 2)] * 20}),
        ({}, {"extra": [("hipFree", 5)]}),
        ({"copy": 20}, {}),
    ],
    ids=["host code", "start-up", "slow calls", "slow copies", "polls", "under the threshold", "a gain"],
)
def test_noise_passes(before, after):
    assert failures(loop(**before), loop(**after)) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [({}, {"copy": 50, "hidden": True}), ({}, {"copy": 20, "kernel": 70}), ({"host": 5000}, {"copy": 20})],
    ids=["hidden", "shorter kernels", "less host code"],
)
def test_more_copies_pass_if_the_run_is_no_slower(before, after):
    assert failures(loop(**before), loop(**after)) == []


def test_without_host_time_any_growth_counts():
    (failure,) = failures(loop(host=0, copy=50, hidden=True), loop(host=0, copy=50))
    slower = failures(loop(host=0, extra=[("hipFree", 5)]), loop(host=0, extra=[("hipFree", 50)]))

    assert "from 1.14 ms to 1.69 ms" in failure
    assert slower[0].endswith("the same calls overlap less or wait longer")


@pytest.mark.parametrize(
    ("name", "of", "row"), [("api", "calls", "idle in calls"), ("copies",) * 2 + ("GPU idle",)]
)
def test_what_one_side_did_not_trace_is_missing(name, of, row):
    full = loop(simulated=False, copy=50, extra=[("hipFree", 50)])
    bare = without(full, name)

    for side, pair in (("first", (bare, full)), ("second", (full, bare))):
        frame = diff(*pair, "run")
        assert frame["status"][["elapsed", row, "work and calls"]].tolist() == ["missing", "missing", "same"]
        assert failures(*pair) == []
        with pytest.raises(rp.RocprofError, match=f"missing from the {side} profile"):
            diff(*pair, of)


def test_no_copies_is_a_count_where_no_call_asked_for_one():
    full = loop(simulated=False)
    is_copy = columns.among(full.api["name"], "hipMemcpy")
    none = without(full, "copies").replace(api=columns.select(full.api, ~is_copy))

    assert diff(none, full, "copies").loc["HtoD", ["status", "cost_ns"]].tolist() == ["added", 40_000]


@pytest.mark.parametrize(("kind", "of"), [("push", "ranges"), ("operator", "operators")])
def test_ranges_and_operators_have_their_work_and_their_host_time(kind, of):
    row = diff(loop(kind=kind), loop(kind=kind, kernel=196), of).loc["iteration"]

    assert row[["status", "change_ns", "host_before_ns", "host_after_ns"]].tolist() == [
        *("slower", 1_100_000, 1_100_000, 2_200_000)
    ]


def test_idle_time_is_compared_by_cause():
    assert diff(loop(), loop(host=11), "idle").at["host wait", "change_ns"] == 110_000


@pytest.mark.parametrize(("hosts", "status"), [((50, 60, 70), "slower"), ((15, 60, 70), "noise")])
def test_repeated_runs_test_the_hosts_time(hosts, status):
    before, after = ([rp.Trace(loop(host=host)) for host in side] for side in ((10, 20, 30), hosts))

    assert rp.diff(before, after, of="run").set_index("name").at["elapsed", "status"] == status


def test_an_unknown_table_is_refused():
    with pytest.raises(rp.RocprofError, match="'memory' cannot be compared"):
        diff(loop(), loop(), "memory")


def test_what_changed_leads_with_resources_and_a_counter_for_each_cost():
    def run(length, **values):
        kernels = table("kernels", ("k", 0, length), workgroup_size=256, **values)
        return TraceData(kernels=kernels, info=RunInfo(simulated=True))

    old = {"GRBM_COUNT": 1, "SQ_INSTS_SALU": 90, "FetchSize": 10, "TCC_EA_RDREQ_sum": 10, "SQ_INSTS_VALU": 10}
    new = {"GRBM_COUNT": 99, "SQ_INSTS_SALU": 1, "FetchSize": 40, "TCC_EA_RDREQ_sum": 30, "SQ_INSTS_VALU": 20}
    before = run(100, scratch_bytes=60, workgroup_x=16, **old)
    after = run(200, scratch_bytes=64, workgroup_x=64, **new)

    tables = diff_summary.compared(compare_runs.Runs([before], [after], 0.05)).tables

    assert tables["causes"]["counter"].tolist() == [
        "scratch_bytes",
        "workgroup_x",
        "FetchSize",
        "SQ_INSTS_VALU",
    ]
    assert len(tables["counter_changes"]) == 7
