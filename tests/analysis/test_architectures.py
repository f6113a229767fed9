"""Each architecture's own counters, sizes and limits. Every kernel here runs for 1 ms."""

import json
from pathlib import Path

import pytest

import rocprof_py as rp
from rocprof_py import targets
from rocprof_py.trace.model import Gpu, RunInfo, TraceData
from tests.traces import table

NO_VALU = {f"SQ_INSTS_VALU_{kind}_F32": 0 for kind in ("ADD", "MUL", "TRANS", "FMA")}
LAUNCH = {"grd": 1 << 20, "wgr": 256, "lds": 0, "arch_vgpr": 8, "accum_vgpr": 0, "sgpr": 16}


@pytest.fixture
def run(tmp_path):
    def load(gpu, **cells):
        row = {"Index": 0, "KernelName": "k", "BeginNs": 10**6, "EndNs": 2 * 10**6} | cells
        (tmp_path / "r.csv").write_text(f"{','.join(row)}\n{','.join(map(str, row.values()))}\n")
        if gpu:
            (tmp_path / "r_agent_info.csv").write_text(f"Agent_Type,Name,Product_Name,Cu_Count\nGPU,{gpu}\n")
        return rp.load(tmp_path / "r.csv")

    return load


@pytest.mark.parametrize(
    ("gpu", "counters", "read_bytes"),
    [
        ("gfx908,,", {"TCC_EA0_RDREQ": 10, "TCC_EA0_RDREQ_32B": 1}, 9 * 64 + 32),
        ("gfx90a,,", {"tcc_ea_rdreq_sum": 10, "tcc_ea_rdreq_32b_sum": 1, "TCC_BUBBLE": 5}, 9 * 64 + 32),
        ("gfx942,,", {"TCC_EA0_RDREQ": 10, "TCC_EA0_RDREQ_32B": 1, "TCC_BUBBLE": 7}, 7 * 128 + 2 * 64 + 32),
        ("gfx942,,", {"TCC_EA0_RDREQ": 10, "TCC_EA0_RDREQ_32B": 1, "FETCH_SIZE": 0.6}, 9 * 128 + 32),
        ("gfx950,,", {"TCC_EA0_RDREQ": 10, "TCC_EA0_RDREQ_32B": 1, "TCC_BUBBLE": 0}, 9 * 128 + 32),
        (
            None,
            {"TCC_EA0_RDREQ_128B": 7, "TCC_EA0_RDREQ_64B": 2, "TCC_EA0_RDREQ_32B": 1},
            7 * 128 + 2 * 64 + 32,
        ),
    ],
)
def test_bytes_read(run, gpu, counters, read_bytes):
    assert run(gpu, **counters).memory_traffic()["hbm_read_bytes"].tolist() == [read_bytes]


@pytest.mark.parametrize(
    ("gpu", "kind", "precision", "peak"),
    [
        ("gfx942,AMD Instinct MI300X,304", "F8", "MFMA FP8", 2_614_900),
        (",AMD Instinct MI300A,", "I8", "MFMA INT8", 1_961_200),
        ("gfx950:sramecc+:xnack-,AMD Instinct MI355X,", "F6F4", "MFMA FP6/FP4", 10_066_300),
    ],
)
def test_matrix_work_of_every_precision_is_on_the_roofline(run, gpu, kind, precision, peak):
    counters = {f"SQ_INSTS_VALU_MFMA_MOPS_{kind}": 10**12 // 512, "FETCH_SIZE": 1000, "WRITE_SIZE": 1000}

    (row,) = run(gpu, **NO_VALU, **counters).roofline().itertuples()

    assert (row.gflop_per_s, row.precision, row.bound) == (10**6, precision, "MFMA")
    assert row.attainable_gflop_per_s == pytest.approx(peak, rel=1e-3)


@pytest.mark.parametrize(
    ("launch", "limiter", "waves"),
    [({"lds": 81_920}, "LDS", 8), ({"lds": 81_921}, "LDS", 4), ({"arch_vgpr": 60}, "VGPRs", 16)],
)
def test_occupancy_on_gfx950(run, launch, limiter, waves):
    """60 is no multiple of its granule, so it is the half of 120 that rocprofv3 reported."""
    (row,) = run("gfx950,,256", **LAUNCH | launch).occupancy().itertuples()

    assert (row.limiter, row.waves_per_cu) == (limiter, waves)


@pytest.mark.parametrize(
    ("gpu", "cells", "words"),
    [
        ("gfx950,,256", {"FETCH_SIZE": 5}, "FETCH_SIZE is half"),
        ("gfx950,,256", LAUNCH | {"arch_vgpr": 64}, "twice the stated VGPRs"),
        (
            "gfx942,,304",
            {"SQ_INSTS_MFMA": 9, "SQ_INSTS_VALU_MFMA_MOPS_F16": 0, "SQ_INSTS_VALU_MFMA_MOPS_F32": 0},
            "FLOP counts are too low",
        ),
    ],
)
def test_figures_that_a_profiler_may_have_got_wrong_are_pointed_out(run, gpu, cells, words):
    (loss,) = run(gpu, **cells).losses.itertuples()

    assert loss.name == "doubtful_counters" and words in loss.message


@pytest.mark.parametrize(
    ("device", "hbm_gb_per_s"),
    [
        ({"name": "", "computeMajor": 9, "computeMinor": 0, "numSms": 120}, 1228.8),
        ({"name": "AMD Radeon Graphics", "computeMajor": 9, "computeMinor": 4, "numSms": 228}, 5324.8),
        ({"name": "AMD Instinct MI325X"}, 6000),
    ],
)
def test_pytorchs_gpu_is_known_by_its_name_or_by_its_version_and_size(tmp_path, device, hbm_gb_per_s):
    (tmp_path / "t.json").write_text(json.dumps({"deviceProperties": [device], "traceEvents": []}))

    roofs = rp.load(tmp_path / "t.json").roofs().set_index("roof")["rate"]

    assert roofs["HBM"] == pytest.approx(hbm_gb_per_s, rel=1e-3)


def test_a_device_file_gives_its_own_limits_to_a_stored_run(tmp_path):
    Path(file := tmp_path / "fast.toml").write_text(
        "version = 1\n[chip]\nmemory_clock_mhz = 3200\nclock_mhz = 1000\nlds_bytes = 131072\n"
    )
    gpu = Gpu.of("gfx90a", targets.load_device(file).chip)
    kernels = table(
        "kernels", ("k", 1, 2), grid_size=1 << 20, workgroup_size=256, lds_bytes=65_536, arch_vgprs=8
    )
    rp.Trace(TraceData(kernels=kernels, info=RunInfo(simulated=True, gpus=(gpu,)))).save(tmp_path / "r.csv")

    trace = rp.load(tmp_path / "r.csv")

    roofs = trace.roofs().set_index("roof")["rate"]
    assert (roofs["HBM"], roofs["VALU FP32"]) == (3276.8, 110 * 128)
    assert trace.occupancy()["waves_per_cu"].tolist() == [8]
    assert rp.load(tmp_path / "r.csv", gpu=str(file)).roofs().equals(trace.roofs())


@pytest.mark.parametrize(("fetched", "known"), [(0, False), (64, True)])
def test_a_hit_rate_of_zero_needs_misses_to_show_for_it(run, fetched, known):
    trace = run("gfx942,,304", L2CacheHit=0, VALUUtilization=0, FetchSize=fetched, WriteSize=0, **LAUNCH)

    assert trace.memory_traffic()["l2_hit_percent"].notna().tolist() == [known]
    assert trace.findings()["saving_ns"].isna().all() and trace.counters()["L2CacheHit"].tolist() == [0]


def test_atomics_on_one_word_do_not_make_a_hit_rate_negative(run):
    requests = {"READ": 4, "WRITE": 0, "ATOMIC_WITH_RET": 0, "ATOMIC_WITHOUT_RET": 64}

    trace = run(
        None, TCP_TOTAL_CACHE_ACCESSES=20, **{f"TCP_TCC_{kind}_REQ": n for kind, n in requests.items()}
    )

    assert trace.memory_traffic()["vl1d_hit_percent"].tolist() == [0]


@pytest.mark.parametrize(
    ("signal", "stated", "true"), [({"sig": "0x0"}, 10.0, 80), ({"sig": "0x0"}, 80.0, 80), ({}, 10.0, 10)]
)
def test_rocprofs_percentages_are_multiplied_by_the_xcds_and_no_others(run, tmp_path, signal, stated, true):
    trace = run("gfx942,,304", VALUBusy=stated, **signal)
    trace.save(tmp_path / "again.parquet")

    for each in (trace, rp.load(tmp_path / "again.parquet")):
        assert each.bottlenecks()["busiest_percent"].tolist() == [true]
        assert each.counters()["VALUBusy"].tolist() == [stated]
        assert ["VALUBusy by 8" in warning for warning in each.warnings] == [True] * (true != stated)


@pytest.mark.parametrize(
    ("signal", "channels", "known"),
    [({"sig": "0x0"}, 16, True), ({"sig": "0x0"}, 32, False), ({}, 16, False), ({}, 128, True)],
)
def test_channels_are_added_only_if_all_xcds_are_among_them(run, signal, channels, known):
    cells = {f"TCC_{kind}[{n}]": count for n in range(channels) for kind, count in (("HIT", 1), ("MISS", 3))}

    hits = run("gfx942,,304", FetchSize=1, **cells, **signal).memory_traffic()["l2_hit_percent"]

    assert hits.dropna().tolist() == [25] * known


def test_the_mi100_has_no_roofline_and_its_unmeasured_matrix_work_is_not_latency(run):
    cells = {"VALUBusy": 5.0, "FetchSize": 1, "WriteSize": 1}

    with pytest.raises(rp.RocprofError, match="gfx908 has no counters of floating-point"):
        run("gfx908,,120", **cells).roofline()
    assert run("gfx908,,120", **cells, SQ_INSTS_MFMA=0).bottlenecks()["bound"].tolist() == ["latency"]
    assert run("gfx908,,120", **cells, SQ_INSTS_MFMA=9).bottlenecks()["bound"].isna().all()


def test_a_partition_can_be_named_as_the_gpu(run, tmp_path):
    run(None, VALUBusy=10.0, sig="0x0")

    trace = rp.load(tmp_path / "r.csv", gpu="mi300x:cpx")

    assert trace.roofs().set_index("roof")["rate"]["VALU FP32"] == pytest.approx(38 * 128 * 2.1)
    assert trace.bottlenecks()["busiest_percent"].tolist() == [10]


@pytest.mark.parametrize(("terabytes_per_s", "warnings"), [(5.2, 0), (5.4, 1)])
def test_a_rate_beyond_the_memorys_peak_is_explained(run, terabytes_per_s, warnings):
    reads = round(terabytes_per_s * 1e9 / 128)
    cells = {"TCC_EA0_RDREQ_sum": reads, "TCC_EA0_RDREQ_32B_sum": 0, "WriteSize": 0}
    trace = run("gfx942,AMD Instinct MI300X,304", **cells)
    assert sum("Infinity Cache" in text for text in trace.warnings) == warnings
