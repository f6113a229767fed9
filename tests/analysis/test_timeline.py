"""Timeline analyses on `small_run`, whose times are listed in `tests/traces.py`."""

import pytest

import rocprof_py as rp
from rocprof_py.trace.model import TraceData
from tests.traces import AWKWARD, small_run, table

K = "void ns::k<float, 2>(float*, int)"


def rows(frame, *columns):
    return frame[list(columns)].astype(object).where(frame[list(columns)].notna(), None).to_numpy().tolist()


@pytest.fixture
def trace():
    return rp.Trace(small_run(start=0))


def test_statistics():
    durations = [("a", 0, 10), ("a", 0, 20), ("a", 0, 60), ("b", 0, 10), ("c", None, None)]

    stats = rp.Trace(TraceData(kernels=table("kernels", *durations))).stats()

    assert rows(
        stats, "name", "calls", "total_ns", "mean_ns", "median_ns", "p95_ns", "min_ns", "max_ns", "percent"
    ) == [
        ["a", 3, 90, 30, 20, pytest.approx(56), 10, 60, 90],
        ["b", 1, 10, 10, 10, 10, 10, 10, 10],
        ["c", 1, None, None, None, None, None, None, None],
    ]
    assert rows(stats, "std_ns") == [[pytest.approx(700**0.5)], [None], [None]]


PARTS = ("window_ns", "compute_ns", "exposed_communication_ns", "exposed_copy_ns", "unselected_ns", "idle_ns")


def test_concurrent_work_is_united_and_the_parts_add_up():
    kernels = table(
        "kernels", ("gemm", 0, 40), ("gemm", 20, 50), ("ncclDevKernel_Generic(args)", 30, 70), device=0
    )
    copies = table("copies", ("copy", 45, 80), ("copy", 95, 100), device=0)

    frame = rp.Trace(TraceData(kernels=kernels, copies=copies)).breakdown()

    assert rows(frame, *PARTS) == [[100, 50, 20, 15, 0, 15]]
    assert rows(frame, "communication_overlap_percent", "copy_overlap_percent") == [[50, 12.5]]


def test_work_that_a_filter_leaves_out_is_not_idle_time(trace):
    assert rows(trace.breakdown(), *PARTS) == [[46_000, 27_000, 0, 11_000, 0, 8_000]]
    assert rows(trace.filter(kernel="vecCopy").breakdown(), *PARTS) == [[25_000, 19_999, 0, 0, 5_001, 0]]


def test_a_time_window_clips_the_breakdown(trace):
    window = trace.filter(time="7us:14us")

    assert rows(window.breakdown(), *PARTS) == [[7_000, 1_000, 0, 1_000, 0, 5_000]]
    assert window.stats()["total_ns"].tolist() == [7_001]


def test_a_range_owns_what_was_launched_in_it_wherever_that_ran(trace):
    assert rows(trace.filter(range=AWKWARD).kernels, "name", "begin_ns") == [[K, 13_000]]
    assert rows(trace.time_by_range(), "name", "operations", "work_ns", "busy_ns", "self_ns") == [
        ["second", 5, 43_000, 33_000, 43_000],
        ["step", 4, 37_000, 27_000, 29_999],
        [AWKWARD, 1, 7_001, 7_001, 7_001],
        ["first", 5, 42_000, 32_000, 5_000],
    ]


def test_a_recursive_range_is_counted_once_and_warm_up_is_set_apart():
    thread = {"pid": 1, "tid": 1}
    ranges = table(
        "ranges",
        ("step", 0, 900),
        ("step", 1000, 1100),
        ("step", 1010, 1090),
        ("step", 2000, 2100),
        kind="push",
        **thread,
    )
    launches = [("k", start + 50, start + 60, {"dispatch_ns": start + 20}) for start in (0, 1000, 2000)]
    trace = rp.Trace(TraceData(ranges=ranges, kernels=table("kernels", *launches, **thread)))

    assert rows(trace.time_by_range(), "calls", "host_ns", "work_ns") == [[4, 1100, 30]]
    assert trace.steps("step")["warm_up"].tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"kernel": "gemm"}, "no kernel matches 'gemm'\nIts kernels are ns::k<float, 2>, vecCopy"),
        ({"device": 3}, "nothing of device 3\nIt has 0"),
        ({"time": "1s:"}, "the trace lasts 50.0 µs"),
        ({"time": "5:9"}, "'5' is not a time"),
    ],
)
def test_a_filter_that_selects_nothing_says_what_there_is(trace, filters, message):
    with pytest.raises(rp.RocprofError, match=message):
        trace.filter(**filters)


def test_gaps_have_causes_and_name_the_call_that_covers_them():
    def call(name, begin, end, number=None, **more):
        return name, begin, end, {"correlation_id": number, **more}

    def kernel(begin, end, number, device=0):
        return "k", begin, end, {"correlation_id": number, "device": device, "stream": 1 + device}

    api = [
        call("hipLaunchKernel", 10, 20, 1),
        call("hipLaunchKernel", 20, 30, 2),
        call("hipMalloc", 400, 900),
        call("hipLaunchKernel", 900, 910, 3),
        call("hipLaunchKernel", 910, 920, 4),
        call("hipEventRecord", 920, 930, event=7, stream=2),
        call("hipStreamWaitEvent", 930, 940, event=7, stream=1),
        call("hipLaunchKernel", 940, 950, 5),
        call("hipLaunchKernel", 950, 960, 6),
    ]
    kernels = [
        kernel(100, 200, 1),
        kernel(205, 300, 2),
        kernel(1000, 1100, 3),
        kernel(1000, 5000, 4, device=1),
    ]
    kernels += [kernel(5010, 5100, 5), kernel(45_100, 45_200, 6)]
    trace = rp.Trace(TraceData(api=table("api", *api, domain="hip"), kernels=table("kernels", *kernels)))

    assert rows(trace.idle_gaps(), "duration_ns", "cause", "host_call") == [
        [40_000, "other", "host code"],
        [3_910, "dependency", "host code"],
        [700, "host wait", "hipMalloc"],
        [5, "kernel wait", "host code"],
    ]
    assert trace.idle_causes()["total_ns"].sum() == trace.breakdown()["idle_ns"].sum()
    assert rows(trace.critical_path().query("category == 'kernel'"), "begin_ns") == [[1000], [5010], [45_100]]


def test_a_call_is_charged_only_the_idle_time_that_it_lasts():
    thread = {"pid": 1, "tid": 1}
    calls = [
        ("hipLaunchKernel", 0, 50, {"correlation_id": 1}),
        ("hipModuleLoadData", 500, 800),
        ("hipMalloc", 600, 700),
        ("hipFree", 100, 1100, {"tid": 2}),
        ("hipLaunchKernel", 1000, 1200, {"correlation_id": 2}),
    ]
    kernels = [("k", 50, 100, {"correlation_id": 1}), ("k", 1100, 1300, {"correlation_id": 2})]
    api, kernels = (
        table("api", *calls, domain="hip", **thread),
        table("kernels", *kernels, device=0, **thread),
    )

    causes = rp.Trace(TraceData(api=api, kernels=kernels)).idle_causes()

    assert rows(causes, "host_call", "total_ns", "gaps") == [
        ["host code", 600, 1],
        ["hipModuleLoadData", 300, 0],
        ["hipLaunchKernel", 100, 0],
    ]


def test_launch_latency_leaves_out_the_wait_for_the_stream(trace):
    assert rows(trace.launch_latency(), "call_ns", "queue_delay_ns", "latency_ns", "queue_depth") == [
        [2_001, 999, 3_000, 0],
        [1_999, 1_000, 2_999, 1],
        [1_000, 5_001, 0, 1],
        [1_000, 15_001, 0, 1],
    ]


def test_repeated_sequences_are_counted_with_their_gaps():
    loop = [
        (name, 100 * step + offset, 100 * step + offset + 10)
        for step in range(3)
        for name, offset in (("a", 0), ("b", 15))
    ]

    frame = rp.Trace(TraceData(kernels=table("kernels", *loop))).repeated_sequences()

    assert frame.to_numpy().tolist() == [["a", "b", 3, 60, 15], ["b", "a", 2, 40, 150]]


def test_transfers_give_bandwidth_and_what_kernels_hide():
    copies = table("copies", ("in", 0, 100_000), ("in", 150_000, 250_000), direction="HtoD", bytes=2_000_000)

    frame = rp.Trace(TraceData(copies=copies, kernels=table("kernels", ("k", 50_000, 250_000)))).transfers()

    assert rows(frame, "size", "count", "exposed_ns", "gb_per_s", "hidden_percent") == [
        ["1 MB to 64 MB", 2, 50_000, 20, 75]
    ]


def test_the_critical_path_tiles_the_run_and_skips_work_beside_it(trace):
    assert rows(trace.critical_path(), "category", "begin_ns", "end_ns") == [
        ["host", 0, 1_000],
        ["launch", 1_000, 3_000],
        ["copy", 3_000, 8_000],
        ["host", 8_000, 9_000],
        ["host", 9_000, 10_000],
        ["launch", 10_000, 13_000],
        ["kernel", 13_000, 20_001],
        ["kernel", 20_001, 30_001],
        ["kernel", 30_001, 40_000],
        ["host", 40_000, 41_000],
        ["host", 41_000, 42_000],
        ["launch", 42_000, 43_000],
        ["copy", 43_000, 49_000],
        ["host", 49_000, 50_000],
    ]


@pytest.mark.parametrize(
    ("question", "remedy"),
    [
        ("launch_latency", "--hip-trace"),
        ("critical_path", "--hip-trace"),
        ("time_by_range", "--roctx-trace"),
        ("roofline", "-i roofline"),
        ("memory_traffic", "-i memory"),
        ("occupancy", "--stats"),
        ("ranks", "all the ranks"),
    ],
)
def test_a_question_that_the_data_cannot_answer_says_what_to_collect(question, remedy):
    trace = rp.Trace(TraceData(kernels=table("kernels", ("k", 1, 2))).with_info(simulated=True))

    with pytest.raises(rp.RocprofError, match=remedy):
        getattr(trace, question)()
