from itertools import pairwise

import numpy as np
import pytest

import rocprof_py as rp
from rocprof_py.analysis import compare_counters, compare_kernels
from rocprof_py.trace.model import RunInfo, TraceData
from tests.traces import table


def run(simulated=True, shared=None, **durations):
    rows = [
        (name, 10**6 * step, 10**6 * step + int(ns))
        for name, times in durations.items()
        for step, ns in enumerate(times)
    ]
    return rp.Trace(
        TraceData(kernels=table("kernels", *rows, **(shared or {})), info=RunInfo(simulated=simulated))
    )


def statuses(frame):
    return dict(zip(frame["name"], frame["status"], strict=True))


def test_a_change_splits_into_calls_and_speed():
    frame = rp.diff(run(a=[100] * 4, b=[50], gone=[7]), run(a=[150] * 6, b=[50], new=[30]))

    assert frame[["name", "status", "change_ns", "count_part_ns", "speed_part_ns"]].to_numpy().tolist() == [
        ["a", "slower", 500, 200, 300],
        ["new", "added", 30, 30, 0],
        ["gone", "removed", -7, -7, 0],
        ["b", "same", 0, 0, 0],
    ]


def test_spellings_and_a_changed_block_size_still_match():
    before = run(shared={"workgroup_size": 256, "SQ_WAVES": 8}, **{"f(int) [clone .kd]": [100]})
    after = run(shared={"workgroup_size": 64, "SQ_WAVES": 8}, **{"_Z1fi.kd": [50]})

    assert statuses(rp.diff(before, after)) == {"f(int)": "faster"}
    assert rp.diff_counters(before, after).to_numpy().tolist() == [
        ["f(int)", "workgroup_size", 256, 64, 0.25]
    ]


def test_sizes_that_both_runs_have_are_compared_apart():
    def sized(small, large):
        rows = [("k", 0, small, {"grid_size": 64}), ("k", 0, large, {"grid_size": 4096})]
        return rp.Trace(
            TraceData(kernels=table("kernels", *rows, workgroup_size=64), info=RunInfo(simulated=True))
        )

    frame = rp.diff(sized(100, 1000), sized(200, 1000))

    assert frame[["launch", "status"]].to_numpy().tolist() == [["64/64", "slower"], ["4096/64", "same"]]


def test_noise_is_not_a_regression_and_a_shift_is():
    noisy = {"before": [9000, 900, 1400, 1000, 700, 1300], "after": [9000, 1500, 800, 1100, 1350, 750]}
    steady = np.random.default_rng(0).normal(1000, 20, (2, 50))

    frame = rp.diff(
        run(False, a=noisy["before"], b=steady[0]), run(False, a=noisy["after"], b=1.1 * steady[1])
    )

    assert statuses(frame) == {"a": "noise", "b": "slower"}
    assert compare_kernels.failures(frame[frame["name"] == "a"], 0.05) == []


def test_a_slow_warm_up_is_not_a_regression():
    frame = rp.diff(run(False, a=[1000] * 10), run(False, a=[50_000] + [1000] * 9))

    assert statuses(frame) == {"a": "same"} and compare_kernels.failures(frame, 0.05) == []


def test_with_several_runs_the_spread_between_them_counts():
    before, after = (
        [run(False, a=[level] * 30) for level in levels] for levels in ([900, 1000, 1200], [950, 1100, 1150])
    )

    assert statuses(rp.diff(before[1], after[1])) == {"a": "slower"}
    assert statuses(rp.diff(before, after)) == {"a": "noise"}


def test_more_calls_fail_the_gate_though_no_kernel_is_slower():
    assert compare_kernels.failures(rp.diff(run(a=[100] * 10), run(a=[100] * 12)), 0.05) == [
        "total kernel time grew by 20.0%"
    ]


def test_a_simulated_kernel_is_slower_if_only_some_of_its_calls_are():
    even, uneven = run(a=[100] * 5, b=[10**4]), run(a=[100, 300, 100, 300, 100], b=[10**4])

    assert statuses(rp.diff(uneven, even)) == {"a": "faster", "b": "same"}
    assert compare_kernels.failures(rp.diff(even, uneven), 0.05) == [
        "a is 80.0% slower in all, though not in the median"
    ]


def test_a_run_without_durations_cannot_pass():
    untimed = rp.Trace(TraceData(kernels=table("kernels", ("a", None, None))))

    with pytest.raises(rp.RocprofError, match="the second profile has no durations"):
        rp.diff(run(a=[100]), untimed)


def test_one_dispatch_under_other_counters_has_to_change_by_more():
    def counted(ns, counter="SQ_WAVES", **launch):
        return run(False, {counter: 8, "arch_vgprs": 32} | launch, a=[ns])

    def fails(after):
        return bool(compare_kernels.failures(rp.diff(counted(1000), after), 0.05))

    assert not fails(counted(1080, "TCC_HIT_sum"))
    assert fails(counted(1160, "TCC_HIT_sum"))
    assert fails(counted(1080, "TCC_HIT_sum", arch_vgprs=40))
    assert fails(counted(1080))


def test_no_pass_of_one_program_is_slower_than_its_neighbour(corpus):
    passes = [rp.load(corpus / f"v3-csv/course-12-passes/pmc_{number}") for number in range(1, 13)]

    assert [compare_kernels.failures(rp.diff(*pair), 0.05) for pair in pairwise(passes)] == [[]] * 11


def test_what_changed_leaves_out_what_cannot_explain_it():
    usual = {"grid_size": 512, "arch_vgprs": 16, "VALUInsts": 4000.0, "L2CacheHit": 50.0, "SQ_INSTS_LDS": 10}
    changed = {
        "grid_size": 8192,
        "arch_vgprs": 24,
        "VALUInsts": 250.0,
        "L2CacheHit": 52.0,
        "SQ_INSTS_LDS": 20,
    }
    before = run(shared=usual | {"FetchSize": 800.0}, a=[1000])
    after = run(shared=changed | {"FetchSize": 100.0}, a=[200])

    causes = compare_counters.causes(rp.diff(before, after), rp.diff_counters(before, after))

    assert causes["counter"].tolist() == ["arch_vgprs", "grid_size", "FetchSize"]
