"""Findings from counters alone, as a real GPU's files have them. Each kernel takes 1 ms on 110 CUs."""

import pytest

from rocprof_py.analysis.findings import inside_kernels
from rocprof_py.trace.model import RunInfo, TraceData
from tests.traces import GCD, table

MS = 10**6
CU_CYCLES = 110 * 1700 * 1000
HBM_KIB = 1638.4 * MS / 1024
LAUNCH = {"grid_size": 1 << 22, "workgroup_size": 256, "lds_bytes": 0, "arch_vgprs": 32, "accum_vgprs": 0}
ACCESSES = 10**6


def trace(valu=0.05, hbm=0.05, **more):
    """With those shares of the two peaks."""
    values = LAUNCH | {"SQ_ACTIVE_INST_VALU": round(valu * CU_CYCLES), "FetchSize": hbm * HBM_KIB}
    values |= {"WriteSize": 0.0} | more
    return TraceData(kernels=table("kernels", ("k", 0, MS), **values), info=RunInfo(gpus=(GCD,)))


def found(**values):
    """Each kind with its saving, as a share of the time."""
    each = inside_kernels.find(trace(**values))
    return {one.kind: one.saving_ns and pytest.approx(one.saving_ns / MS, abs=0.02) for one in each}


def mix(**percents):
    """Of 100 vector instructions. The rest are in no class."""
    kinds = [f"{kind}_F{bits}" for kind in ("ADD", "MUL", "FMA", "TRANS") for bits in (32, 64)]
    counts = dict.fromkeys([*kinds, "CVT", "INT32", "INT64"], 0) | percents
    return {f"SQ_INSTS_VALU_{kind}": count for kind, count in counts.items()} | {"SQ_INSTS_VALU": 100}


def accesses(lookups, narrow=0, stalls=0):
    each = {"TA_TOTAL_WAVEFRONTS": 1, "TCP_TOTAL_CACHE_ACCESSES": lookups, "TD_COALESCABLE_WAVEFRONT": narrow}
    return {key: n * ACCESSES for key, n in (each | {"TCP_READ_TAGCONFLICT_STALL_CYCLES": stalls}).items()}


def test_a_large_kernel_without_a_fault_is_told_its_limit():
    (streaming,) = inside_kernels.find(trace(hbm=0.92))

    assert (streaming.finding, streaming.saving_ns) == ("k runs at 92% of HBM's peak.", None)
    assert streaming.remedy.startswith("Move fewer bytes")
    assert (streaming.begin_ns, streaming.end_ns) == (0, MS)
    assert found(valu=0.9) == {"compute-bound": None}
    assert found() == {"latency-bound": None}


def test_one_field_of_four_wastes_three_quarters_and_a_wide_load_nothing():
    hbm = 1024 * ACCESSES / 1024 / HBM_KIB

    assert found(hbm=hbm, **accesses(16, stalls=48)) == {"wasted bytes": 0.75}
    assert found(hbm=hbm, **accesses(16)) == {"memory-bound": None}


def test_scattered_accesses_save_no_more_than_the_alus_leave():
    assert found(**accesses(64)) == {"uncoalesced access": 0.75}
    assert found(valu=0.51, **accesses(64)) == {"uncoalesced access": 1 - 0.51 / 0.85}
    assert found(valu=0.85, **accesses(64)) == {"compute-bound": None}


def test_double_is_an_accident_only_on_narrow_data():
    instructions = mix(MUL_F64=40, ADD_F64=20, CVT=40)

    assert found(valu=1, **instructions, **accesses(4, narrow=1)) == {"accidental double": 0.4}
    assert found(valu=1, **instructions, **accesses(16)) == {"compute-bound": None}


def test_divisions_are_told_from_plain_reciprocals_and_cost_nothing_behind_memory():
    divisions, reciprocals = mix(TRANS_F32=9, FMA_F32=54, MUL_F32=9), mix(TRANS_F32=9, FMA_F32=54, MUL_F32=36)

    assert found(valu=1, **divisions) == {"division": 9 * 9 / (100 + 3 * 9)}
    assert found(valu=1, **reciprocals) == {"compute-bound": None}
    assert found(valu=0.5, hbm=0.85, **divisions) == {"memory-bound": None}


def test_atomics_that_return_get_the_compiler_flag():
    def remedy(returning, others):
        requests = {"TCP_TCC_ATOMIC_WITH_RET_REQ": returning, "TCP_TCC_ATOMIC_WITHOUT_RET_REQ": others}
        requests |= {"TCP_TCC_READ_REQ": 0, "TCP_TCC_WRITE_REQ": 0, "SQ_WAVE_CYCLES": 8 * CU_CYCLES}
        (finding,) = inside_kernels.find(trace(**requests))
        assert finding.kind == "contended atomics"
        return finding.remedy

    assert "-munsafe-fp-atomics" in remedy(10**6, 0)
    assert remedy(0, 10**7).startswith("Reduce first")


def test_a_small_grid_saves_the_share_of_the_empty_cus():
    assert found(grid_size=11 * 256) == {"small grid": 0.94}  # Four waves each use 5% of the GPU.
    assert found(grid_size=55 * 1024, workgroup_size=1024, valu=0.01) == {"small grid": 0.5}


def test_a_tail_is_no_loss_while_memory_is_at_its_peak():
    idle = {"SQ_BUSY_CU_CYCLES": round(0.505 * CU_CYCLES), "grid_size": 111 * 1024, "workgroup_size": 1024}

    (tail,) = inside_kernels.find(trace(valu=0.4, **idle))

    assert (tail.kind, tail.saving_ns) == ("idle tail", pytest.approx(0.495 * MS, rel=0.02))
    assert "leave 1 over" in tail.evidence
    assert found(hbm=0.85, **idle) == {"memory-bound": None}


@pytest.mark.parametrize(
    ("values", "is_advised"),
    [
        ({"lds_bytes": 65_536}, True),
        ({"lds_bytes": 65_536, "valu": 0.9}, False),
        ({"arch_vgprs": 256}, True),
        ({"arch_vgprs": 256, "valu": 0.45}, False),
        ({"arch_vgprs": 256, "scratch_bytes": 64}, False),
        ({"arch_vgprs": 256, "grid_size": 256 * 256}, False),
        ({"arch_vgprs": 256, "SQ_WAIT_ANY": 2, "SQ_WAVE_CYCLES": 10}, False),
    ],
)
def test_more_waves_are_advised_only_to_a_kernel_that_waits(values, is_advised):
    assert ("low occupancy" in found(**values)) == is_advised


def test_four_busy_channels_are_crowded_and_four_nearly_idle_ones_are_not():
    def channels(used):
        return {f"TCC_EA_RDREQ[{index}]": 1000 * (index < used) for index in range(32)}

    assert found(hbm=0.1, **channels(4)) == {"crowded channels": 1 - 4 / 32}
    assert found(hbm=0.01, **channels(4)) == found(hbm=0.1, **channels(32)) == {"latency-bound": None}


def test_waits_that_no_memory_explains_point_to_page_faults():
    (finding,) = inside_kernels.find(
        trace(valu=0.001, hbm=0.001, SQ_WAIT_ANY=10**4 * ACCESSES, **accesses(4))
    )

    assert "40,000 cycles" in finding.evidence
    assert "page faults" in finding.remedy


@pytest.mark.parametrize(
    ("hbm", "local", "kind"),
    [(0.17, 1, "crowded channels"), (0.85, 1, "memory-bound"), (0.17, 0, "latency-bound")],
)
def test_long_queues_mean_crowding_unless_hbm_is_full_or_the_data_is_remote(hbm, local, kind):
    reads = {"TCC_EA_RDREQ": 1000, "TCC_EA_RDREQ_DRAM": 1000 * local, "TCC_EA_RDREQ_LEVEL": 5000 * 1000}

    assert list(found(hbm=hbm, **reads)) == [kind]


def test_few_waves_are_not_blamed_for_what_spills_cost():
    few = {"grid_size": 110 * 256, "scratch_bytes": 256, "TA_BUFFER_WAVEFRONTS": 0.9 * ACCESSES}

    assert found(**few, **accesses(4)) == {"spills": 0.9}


@pytest.mark.parametrize(
    ("loads", "stores", "saving"),
    [(100, 100, 128 / 200), (1000, 1000, None), (100, 10, None)],
    ids=["a large floor", "a floor that says nothing", "most words are never stored"],
)
def test_without_a_counter_for_scratch_each_word_is_stored_and_loaded_once(loads, stores, saving):
    waves = LAUNCH["grid_size"] // 64
    counted = {"SQ_INSTS_VMEM_RD": loads * waves, "SQ_INSTS_VMEM_WR": stores * waves}

    assert found(scratch_bytes=256, **counted) == {"spills": saving}
