"""Impossible timestamps are flagged, and set neither a total nor the time axis. Times here are in ms."""

import json

import pytest

import rocprof_py as rp
from rocprof_py.trace.model import TraceData
from tests.command import rows
from tests.traces import table

MS = 10**6
START = 5000 * MS
PLACE = {"pid": 1, "tid": 1, "device": 0, "stream": 0, "queue": 0}


def load(tmp_path, third, *, traced=True, suffix="db"):
    """Eight kernels of 9 ms, one every 10 ms, and then a wait. The third has the given times."""
    times = [(START + 10 * n * MS, START + (10 * n + 9) * MS) for n in range(8)]
    calls = [("hipLaunchKernel", at, at + 1, {"correlation_id": n}) for n, (at, _) in enumerate(times)]
    calls.append(("hipDeviceSynchronize", START + 71 * MS, START + 79 * MS, {"correlation_id": 9}))
    times[2] = third
    kernels = [("odd" if n == 2 else "k", *pair, {"correlation_id": n}) for n, pair in enumerate(times)]
    api = table("api", *calls, domain="hip", pid=1, tid=1)
    data = TraceData(kernels=table("kernels", *kernels, **PLACE), api=api if traced else api[:0])
    rp.Trace(data).save(tmp_path / f"r.{suffix}")
    return rp.load(tmp_path / f"r.{suffix}")


FALSE_TIMES = {
    "an end before the begin": (START + 20 * MS, START + 19 * MS),
    "an end long after the next kernels": (START + 20 * MS, START + 900 * MS),
    "a begin before the earlier kernels": (START - 900 * MS, START + 29 * MS),
    "a begin of zero": (0, START + 29 * MS),
    "a negative begin": (-1, START + 29 * MS),
    "the largest end": (START + 20 * MS, 2**62),
    "both a year late": (START + 10**17, START + 10**17 + 9 * MS),
}


@pytest.mark.parametrize("third", FALSE_TIMES.values(), ids=FALSE_TIMES)
@pytest.mark.parametrize("traced", [True, False])
def test_a_false_time_sets_no_total_and_no_window(tmp_path, third, traced):
    trace = load(tmp_path, third, traced=traced)

    assert trace.losses[["name", "count"]].values.tolist() == [["impossible_times", 1]]
    assert trace.stats()[["name", "calls"]].values.tolist() == [["k", 7], ["odd", 1]]
    assert trace.stats()["total_ns"].sum() == 63 * MS
    assert trace.breakdown()["window_ns"].tolist() == [79 * MS]
    assert trace.filter(kernel="odd").kernels["duration_ns"].isna().all()


def test_work_with_one_false_time_still_keeps_the_gpu_busy(tmp_path):
    trace = load(tmp_path, FALSE_TIMES["an end long after the next kernels"])

    assert trace.breakdown()["idle_ns"].tolist() == [6 * MS]


def test_work_on_a_clock_that_is_off_keeps_its_duration(tmp_path):
    trace = load(tmp_path, (START + 15 * MS, START + 24 * MS))

    assert "by up to 5,000,000 ns" in trace.warnings[0]
    assert trace.stats()["total_ns"].sum() == 72 * MS and trace.breakdown()["idle_ns"].tolist() == [7 * MS]


@pytest.mark.parametrize("seen", [{"complete_ns": START + 30 * MS}, {}])
def test_the_last_kernel_cannot_end_after_the_host_saw_it_complete(seen):
    kernels = [
        ("k", START, START + 9 * MS),
        ("odd", START + 20 * MS, START + 900 * MS, seen | {"correlation_id": 1}),
    ]
    calls = [("hipLaunchKernel", START, START + 1), ("hipDeviceSynchronize", START + 2, START + 30 * MS)]
    api = table("api", *calls[: 1 if seen else 2], domain="hip", pid=1, correlation_id=1)

    trace = rp.Trace(TraceData(kernels=table("kernels", *kernels, **PLACE), api=api))

    assert trace.stats()["total_ns"].sum() == 9 * MS and trace.breakdown()["window_ns"].tolist() == [9 * MS]


@pytest.mark.parametrize("apart", [{"stream": 1}, {"queue": 1}, {"device": 1}, {"correlation_id": 1}])
def test_other_streams_and_the_branches_of_a_graph_may_overlap(apart):
    short = [("k", START + n * MS, START + (n + 1) * MS, {"correlation_id": 1}) for n in range(1, 6)]
    kernels = table("kernels", ("long", START, START + 50 * MS, apart), *short, **PLACE, correlation_id=0)

    assert rp.Trace(TraceData(kernels=kernels)).stats()["total_ns"].sum() == 55 * MS


@pytest.mark.parametrize("suffix", ["json", "pftrace", "parquet"])
def test_conversion_keeps_what_the_file_stated(tmp_path, suffix):
    third = FALSE_TIMES["an end long after the next kernels"]

    odd = load(tmp_path, third, suffix=suffix).filter(kernel="odd").kernels

    assert odd[["begin_ns", "end_ns"]].values.tolist() == [list(third)] and odd["duration_ns"].isna().all()


def test_written_statistics_and_timelines_leave_a_false_time_out(tmp_path):
    load(tmp_path, FALSE_TIMES["a begin of zero"]).save(tmp_path / "out")

    events = [
        event for event in json.loads((tmp_path / "out.json").read_text())["traceEvents"] if "ts" in event
    ]
    assert min(event["ts"] for event in events) == START / 1000
    assert [row["Name"] for row in rows(tmp_path / "out.stats.csv")] == ["k"]


def test_another_process_may_have_run_weeks_later():
    kernels = [("k", START + n * MS, START + n * MS + 1) for n in range(9)]
    later = ("k", START + 10**16, START + 10**16 + 1, {"pid": 2})

    assert (
        rp.Trace(TraceData(kernels=table("kernels", *kernels, later, **PLACE))).stats()["total_ns"][0] == 10
    )
