"""Findings about the timeline and about ranks, with savings worked out by hand. Times are in microseconds."""

import pandas as pd
import pytest

import rocprof_py as rp
from rocprof_py.analysis import summary
from rocprof_py.trace.model import concat
from tests.analysis.hosts import Host, looping


def savings(trace):
    found = rp.Trace(trace).findings().query("kind != 'large kernel'")
    return {row.kind: None if pd.isna(row.saving_ns) else row.saving_ns / 1000 for row in found.itertuples()}


def test_a_needless_wait_costs_its_return_and_the_next_launch():
    trace = looping(lambda host, _: (host.launch("step", 20), host.wait()))

    assert savings(trace) == {"needless synchronisation": 9 * (1 + 2)}


def test_removing_waits_saves_no_more_than_the_host_needs_anyway():
    """Without them a launch comes every 30, and the kernel of 20 hides behind it."""
    trace = looping(lambda host, _: (host.launch("step", 20, call=30), host.wait()))

    assert savings(trace)["needless synchronisation"] == 9 * (20 + 1)


def test_a_scalar_that_is_read_back_costs_its_copy_and_the_waits_around_it():
    trace = looping(lambda host, _: (host.launch("step", 100), host.wait(), host.copy("DtoH", 8, 10)))
    found = rp.Trace(trace).findings().iloc[0]

    assert savings(trace) == {"small blocking copies": 9 * (1 + 10 + 1 + 2)}
    assert found["end_ns"] - found["begin_ns"] == 114_000
    assert "on the device" in found["remedy"]


def test_allocation_counts_only_in_a_loop():
    def body(host, _):
        host.call("hipMalloc", 12)
        host.launch("step", 100)
        host.wait("hipFree", 20)

    def set_up(host, iteration):
        for _ in range(30 if iteration == 1 else 0):
            host.call("hipMalloc", 12)
        host.launch("step", 100)

    assert savings(looping(body)) == {"allocation in a loop": 9 * (20 + 12 + 2)}
    assert "allocation in a loop" not in savings(looping(set_up))


@pytest.mark.parametrize("load", [0, 350])
def test_fusing_saves_the_launches_and_not_the_loading_of_code(load):
    def body(host, iteration):
        for name in "abcd":
            if not iteration:
                host.call("hipModuleLoadData", load)
            host.launch(name, 2, call=10)

    assert savings(looping(body)) == {"launch-bound": 10 * 3 * 10}


def test_host_code_is_named_by_its_range():
    trace = looping(lambda host, _: (host.launch("step", 100), host.wait(), host.code(900, "decode")))

    assert savings(trace) == {"host-bound": 9 * 900}
    assert "in the range decode" in rp.Trace(trace).findings()["evidence"][0]


def test_a_slow_call_is_named():
    trace = looping(lambda host, _: (host.call("hipGetDeviceProperties", 500), host.launch("step", 100)))

    assert savings(trace) == {"slow calls": 9 * 400}


def pipeline(copy, kernel, pageable=False):
    """The copies move 26 GB/s after a latency of 8, as pinned ones do, or a third of that."""

    def body(host, _):
        size, length = 26_000 * (copy - 8), 8 + (copy - 8) * (3 if pageable else 1)
        host.copy("HtoD", size, length, pageable)
        host.launch("step", kernel)
        host.copy("DtoH", size, length, pageable)

    return looping(body)


def test_overlap_ends_no_sooner_than_the_busiest_engine():
    """Nine copies each way lie between the first kernel and the last."""
    assert savings(pipeline(copy=100, kernel=300)) == {"exposed copies": 1800}
    assert savings(pipeline(copy=1000, kernel=10)) == {
        "copies dominate": None,
        "exposed copies": 9000 + 100,
    }


@pytest.mark.parametrize(("step", "code", "is_found"), [(0, 0, True), (4096, 0, False), (0, 200, False)])
def test_a_copy_is_needless_if_its_buffers_recur_and_the_host_leaves_them_alone(step, code, is_found):
    def body(host, iteration):
        host.code(code)
        host.copy(
            "HtoD", 2 * 10**6, 85, args=f"( dst(0x7000) src({0x5000 + step * iteration:#x}) sizeBytes(8))"
        )
        host.launch("step", 100)

    assert savings(looping(body)).get("repeated copies") == (9 * (85 + 1 + 2) if is_found else None)


def test_pinning_comes_before_overlap_and_costs_its_allocation():
    assert list(savings(pipeline(copy=208, kernel=900, pageable=True)).items()) == [
        ("pageable copies", 20 * 400 - 158),
        ("exposed copies", 18 * 208),
    ]


def test_a_slow_copy_is_taken_for_pageable_where_the_profile_does_not_say():
    host = Host()
    host.copy("HtoD", 25 * 10**6, 1008)
    host.launch("step", 10)
    host.copy("DtoH", 25 * 10**6, 3008)

    assert savings(host.trace())["pageable copies"] == 2000 - 158


@pytest.mark.parametrize(
    ("call", "is_found"), [("hipLaunchKernel", True), ("hipLaunchCooperativeKernel", False)]
)
def test_a_grid_that_synchronises_cannot_be_cut_into_chunks(call, is_found):
    host = Host()
    host.copy("HtoD", 26 * 10**6, 1008, pageable=False)
    host.launch("solve", 1000, by=call)
    host.wait()

    assert ("exposed copies" in {kind for kind, ns in savings(host.trace()).items() if ns}) == is_found


def test_copies_around_a_loop_are_not_ranked_against_it():
    host = Host()
    host.copy("HtoD", 10**8, 12_000, pageable=True)
    for _ in range(10):
        host.launch("step", 20)
        host.wait()

    assert list(savings(host.trace())) == ["needless synchronisation", "one-time copies"]


def test_a_result_that_is_fetched_word_by_word_is_a_loop_of_its_own():
    host = Host()
    for _ in range(3):
        host.launch("step", 500)
    for _ in range(100):
        host.copy("DtoH", 80, 9)

    assert savings(host.trace()) == {"many small copies": 100 * 9 + 99 - (8 + 1)}


def test_a_run_in_which_nothing_recurs_is_too_short_to_judge():
    trace = looping(lambda host, index: (host.code(500_000), host.launch(f"k{index}", 20)), times=3)

    assert list(savings(trace)) == ["too short to judge"]


def job(kernels, start_up=(0, 0, 0), host_code=(0, 0, 0), **options):
    hosts = [Host(rank, 3) for rank in range(3)]
    for host, length in zip(hosts, start_up, strict=True):
        host.call("hipMalloc", 10 + length)
    for _ in range(10):
        for host, kernel, code in zip(hosts, kernels, host_code, strict=True):
            host.launch("step", kernel)
            host.wait()
            host.code(code)
        last = max(host.now for host in hosts)
        for host in hosts:
            host.barrier(last + 1)
    return concat(host.trace(**options) for host in hosts)


def test_a_straggler_shows_however_long_the_start_up():
    trace = job((100, 100, 400), start_up=(90_000, 50_000, 50_000))

    assert savings(trace) == {"straggler": 10 * (400 - 200)}
    assert rp.Trace(trace).imbalance()["slowest_rank"][0] == rp.Trace(trace).findings()["rank"][0] == 2


def test_equal_ranks_have_no_slowest():
    trace = job((100, 101, 100), start_up=(0, 0, 9000))

    assert savings(trace) == {}
    assert rp.Trace(trace).imbalance()["slowest_rank"].isna().all()


def test_a_rank_that_is_late_on_the_host_is_told_from_one_with_more_work():
    found = rp.Trace(job((100, 100, 100), host_code=(0, 600, 0))).findings().iloc[0]

    assert (found["kind"], found["rank"], found["saving_ns"]) == ("straggler", 1, 9 * 400_000)
    assert "between its kernels" in found["evidence"]


def test_untraced_mpi_is_not_called_host_code():
    trace = job((100, 100, 900), without=["mpi"], simulated=True)
    result = summary.summarise(trace)

    assert savings(trace) == {"straggler": pytest.approx(10 * 1600 / 3), "idle time": None}
    assert "idle in host code" not in set(result.tables["account"]["part"])
    assert "host code" not in set(result.tables["idle"]["host_call"])
    assert "--mpi-trace" in result.unavailable["findings about MPI and late hosts"].remedy


@pytest.mark.parametrize(
    ("info", "words"),
    [
        ({"format": "rocprof v1 database", "simulated": True}, "with --hip-trace"),
        ({"format": "rocprof v1 CSV"}, "rocprof --hip-trace"),
        ({"format": "rocpd database"}, "rocprofv3 --kernel-trace --hip-runtime-trace"),
        ({"format": "PyTorch trace"}, "ProfilerActivity.CPU"),
    ],
)
def test_what_is_missing_is_asked_of_the_tool_that_made_the_file(info, words):
    trace = looping(lambda host, _: host.launch("step", 20), without=["api"], **info)

    missing = summary.summarise(trace).unavailable

    assert words in missing["findings about waits, allocations, copies and host code"].remedy
    assert ("-i" in missing["findings inside kernels"].remedy.split()) == ("simulated" in info)


@pytest.mark.parametrize(
    ("name", "words"), [("PyTorch trace", "rocprofv3 --kernel-trace"), ("rocprof v1 JSON", "rocprof --stats")]
)
def test_launch_sizes_are_asked_of_a_tool_that_records_them(name, words):
    trace = looping(lambda host, _: host.launch("step", 20), format=name)

    assert words in summary.summarise(trace).unavailable["occupancy"].remedy


@pytest.mark.parametrize(
    ("profile", "kind"),
    [
        ("rocpd/llama-rdna4", "launch-bound"),
        ("kineto/bert-mi300", "launch-bound"),
        ("v3-json/tracelens", "exposed communication"),
        ("rpd/matmul", "pageable copies"),
        ("v1-raw/transpose-2020", "host-bound"),
        ("pftrace/julia", "too short to judge"),
        ("v1/course-counters", "no times"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_first_finding_of_real_profiles(corpus, profile, kind):
    assert rp.load(corpus / profile).findings()["kind"][0] == kind
