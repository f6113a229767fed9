import pytest

import rocprof_py as rp
from rocprof_py.analysis import gpus
from rocprof_py.trace.model import Gpu, RunInfo, TraceData
from tests.traces import GCD, table

VCOPY = {
    "GRBM_GUI_ACTIVE": 41_616,
    "SQ_ACTIVE_INST_VALU": 163_840,
    "SQ_THREAD_CYCLES_VALU": 10_485_760,
    "SQ_WAVE_CYCLES": 19_460_332,
    "SQ_INSTS_VMEM": 32_768,
    "TCP_TOTAL_CACHE_ACCESSES_sum": 524_288,
    "TCP_TCC_READ_REQ_sum": 131_072,
    "TCP_TCC_WRITE_REQ_sum": 131_072,
    "TCP_TCC_ATOMIC_WITH_RET_REQ_sum": 0,
    "TCP_TCC_ATOMIC_WITHOUT_RET_REQ_sum": 0,
    "TCC_HIT_sum": 69_652,
    "TCC_MISS_sum": 131_083,
    "TCC_EA_RDREQ_sum": 131_086,
    "TCC_EA_RDREQ_32B_sum": 0,
    "TCC_EA_WRREQ_sum": 91_072,
    "TCC_EA_WRREQ_64B_sum": 91_072,
}
"""A copy of 2^20 doubles in 16,320 ns on an MI210, as AMD measured it for rocprofiler-compute's tests."""


def trace(*kernels, gpu=GCD, **shared):
    return rp.Trace(
        TraceData(kernels=table("kernels", *kernels, **shared), info=RunInfo(gpus=(gpu,) if gpu else ()))
    )


def fp64(fma):
    return {f"SQ_INSTS_VALU_{kind}_F64": 0 for kind in ("ADD", "MUL", "TRANS")} | {
        "SQ_INSTS_VALU_FMA_F64": fma
    }


@pytest.mark.parametrize(
    ("product", "published"),
    [
        (
            "mi100",
            {
                "VALU FP64": 11_500,
                "VALU FP32": 23_100,
                "MFMA FP32": 46_100,
                "MFMA FP16": 184_600,
                "HBM": 1_229,
            },
        ),
        (
            "mi250x",
            {"VALU FP64": 23_936, "MFMA FP64": 47_872, "MFMA FP16": 191_488, "vL1D": 11_968, "L2": 6_963},
        ),
        ("mi300x", {"VALU FP64": 81_700, "MFMA FP64": 163_400, "MFMA FP16": 1_307_400, "HBM": 5_325}),
    ],
)
def test_roofs_are_the_published_peaks(product, published):
    roofs = trace(("k", 0, 1), gpu=gpus.named(product)).roofs().set_index("roof")["rate"]

    assert roofs[list(published)].to_dict() == pytest.approx(published, rel=0.004)


def test_the_lowest_roof_bounds_a_kernel():
    streaming = "stream", 0, 100_000, fp64(10_000) | {"FetchSize": 80_000.0, "WriteSize": 0.0}
    dense = "dense", 0, 10_000, fp64(935_000) | {"FetchSize": 100.0, "WriteSize": 0.0}

    frame = trace(streaming, dense).roofline().set_index("name")

    assert frame["bound"].to_dict() == {"stream": "HBM", "dense": "VALU"}
    assert frame["gflop_per_s"].tolist() == [12.8, 11_968]
    assert frame["hbm_intensity"]["stream"] == 1 / 64
    assert frame["headroom"].tolist() == pytest.approx([2, 2])
    assert frame["l2_intensity"].isna().all()


def test_a_measured_roof_replaces_the_peak():
    gpu = Gpu(arch="gfx90a", compute_units=110, measured_roofs={"HBM": 1228.8})

    frame = trace(("k", 0, 100_000), gpu=gpu, FetchSize=80_000.0, WriteSize=0.0, **fp64(10_000)).roofline()

    assert frame["headroom"].tolist() == pytest.approx([1.5])


def test_speed_of_light_of_a_measured_copy():
    vcopy = trace(("vecCopy", 0, 16_320), gpu=gpus.named("mi210"), **VCOPY)

    values = vcopy.speed_of_light().set_index("metric")["value"]

    assert values.to_dict() == pytest.approx(
        {
            "vL1D bandwidth": 2**25 / 16_320,
            "L2 bandwidth": 2**24 / 16_320,
            "HBM bandwidth": (131_086 + 91_072) * 64 / 16_320,
            "HBM read bandwidth": 131_086 * 64 / 16_320,
            "HBM write bandwidth": 91_072 * 64 / 16_320,
            "VALU utilisation": 100 * 163_840 / 41_616 / 104,
            "Active lanes": 64,
            "Resident waves": 4 * 19_460_332 / 41_616 / 104,
            "vL1D hit rate": 50,
            "L2 hit rate": 100 * 69_652 / 200_735,
        }
    )
    own = vcopy.speed_of_light().set_index("metric")
    assert own["own_value"]["Resident waves"] == pytest.approx(4 * 19_460_332 / (16_320 * 1.7) / 104)
    assert own["own_percent"]["HBM bandwidth"] == vcopy.bottlenecks()["busiest_percent"][0]
    assert vcopy.bottlenecks()[["busiest", "bound"]].to_numpy().tolist() == [["HBM bandwidth", "latency"]]
    traffic = vcopy.memory_traffic(element_bytes=8).iloc[0]
    assert (traffic["lookups_per_access"], traffic["useful_bytes"], traffic["fetched_per_useful"]) == (
        16,
        2**24,
        1,
    )


@pytest.mark.parametrize(
    ("ns", "resident", "returning", "others", "reads", "bound"),
    [
        (230_000, 500, 1024, 0, 9216, "atomics"),  # A compare-and-swap of each wave, one at a time.
        (80_000, 500, 0, 65_536, 4096, "atomics"),  # Every lane adds to one word.
        (2_700, 200, 0, 4096, 0, "latency"),  # Each to its own, which is over at once.
        (230_000, 500, 1024, 0, 400_000, "latency"),  # Pointers are chased, and a ticket drawn.
        (230_000, 500, 0, 256, 9216, "latency"),  # Waves wait at barriers, and each group adds once.
    ],
)
def test_atomics_bound_a_kernel_only_if_nothing_else_explains_its_time(
    ns, resident, returning, others, reads, bound
):
    counted = {
        **dict.fromkeys(("TCP_TCC_WRITE_REQ_sum", "WriteSize"), 0),
        **{"SQ_WAVES": 1024, "SQ_INSTS": 20_000, "SQ_ACTIVE_INST_VALU": 10_000, "FetchSize": 1.0},
        "SQ_WAVE_CYCLES": int(resident * ns * 1.7 / 4),
        "TCP_TCC_READ_REQ_sum": reads,
        "TCP_TCC_ATOMIC_WITH_RET_REQ_sum": returning,
        "TCP_TCC_ATOMIC_WITHOUT_RET_REQ_sum": others,
    }

    assert trace(("k", 0, ns), **counted).bottlenecks()["bound"].tolist() == [bound]


def test_sums_are_divided_and_dispatches_without_a_counter_are_left_out():
    hits = [
        ("k", 0, 1, {"TCC_HIT_sum": 1, "TCC_MISS_sum": 0}),
        ("k", 0, 1, {"TCC_HIT_sum": 0, "TCC_MISS_sum": 9}),
    ]
    others = [("k", 0, 1, {"TCC_MISS_sum": 1000}), ("idle", 0, 1, {"TCC_HIT_sum": 0, "TCC_MISS_sum": 0})]

    rates = trace(*hits, *others).memory_traffic().set_index("name")["l2_hit_percent"]

    assert rates["k"] == 10 and rates.isna()["idle"]


def test_some_of_the_channels_do_not_stand_for_all():
    channels = {f"TCC_{kind}[{channel}]": 1 for kind in ("HIT", "MISS") for channel in range(32)}

    assert trace(("k", 0, 1), **channels).memory_traffic()["l2_hit_percent"].tolist() == [50]
    with pytest.raises(rp.RocprofError, match="no counters of memory traffic"):
        trace(("k", 0, 1), **{name: 1 for name in channels if "[3" in name}).memory_traffic()


LAUNCH = {
    "grid_size": 1 << 24,
    "workgroup_size": 256,
    "lds_bytes": 0,
    "arch_vgprs": 32,
    "accum_vgprs": 0,
    "sgprs": 32,
}


@pytest.mark.parametrize(
    ("launch", "limiter", "waves"),
    [
        ({}, "none", 32),
        ({"arch_vgprs": 68, "accum_vgprs": 4}, "VGPRs", 28),
        ({"arch_vgprs": 124, "accum_vgprs": 4}, "VGPRs", 16),
        ({"arch_vgprs": 64, "accum_vgprs": None, "signal": 0}, "VGPRs", 16),  # ROCm 5.2 reports half.
        ({"sgprs": 112}, "SGPRs", 28),
        ({"lds_bytes": 21_600}, "LDS", 8),
        ({"workgroup_size": 768}, "workgroup", 24),
        ({"grid_size": 256 * 55}, "grid", 2),
    ],
)
def test_what_limits_occupancy(launch, limiter, waves):
    frame = trace(("k", 0, 1), **LAUNCH | launch).occupancy()

    assert frame[["limiter", "waves_per_cu"]].to_numpy().tolist() == [[limiter, waves]]


def test_a_grid_just_over_one_round_has_a_long_tail():
    frame = trace(("k", 0, 1), **LAUNCH | {"grid_size": 256 * 1100}).occupancy()

    assert frame[["rounds", "tail_percent"]].to_numpy().tolist() == [[1.25, 37.5]]


@pytest.mark.parametrize(
    ("gpu", "message"), [(None, "name it with --gpu"), (Gpu(arch="gfx1201"), "gfx1201, are not known")]
)
def test_roofs_are_never_borrowed_from_another_gpu(gpu, message):
    with pytest.raises(rp.RocprofError, match=message):
        trace(("k", 0, 1), gpu=gpu, **fp64(1)).roofline()
