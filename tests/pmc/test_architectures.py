"""Each architecture's own names, instances and expressions."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from rocprof_py.errors import RocprofError
from rocprof_py.pmc import schedule
from rocprof_py.pmc.built_in import built_in
from rocprof_py.pmc.counter_file import READY_MADE, gather, read_counter_file
from rocprof_py.pmc.definitions import Origin
from rocprof_py.pmc.evaluate import evaluate
from rocprof_py.pmc.metric_file import read_metric_file
from rocprof_py.pmc.plan import make_plan
from rocprof_py.targets import load_device

DEVICES = ["mi100", "mi250x", "mi300x"]


def definitions(device):
    return built_in(load_device(device).architecture)


def names(words, device):
    return [request.name for item in gather(words, definitions(device)).passes for request in item.requests]


@pytest.mark.parametrize(
    ("device", "in_rocprof", "channels"),
    [("mi100", (28, 40), 32), ("mi250x", (264, 153), 32), ("mi300x", (261, 146), 16)],
)
def test_rocprofs_own_tables(device, in_rocprof, channels):
    known = definitions(device)
    tables = (known.counters, known.metrics)

    assert (
        tuple(sum(item.origin is Origin.ROCPROF for item in table.values()) for table in tables) == in_rocprof
    )
    assert all(item.description for table in tables for item in table.values())
    assert all(known.request(name).inputs for name in known.metrics)
    assert len(known.request("TCC_HIT_sum").inputs) == channels


def test_an_event_number_means_what_it_does_on_that_gpu():
    found = [definitions(device).request("SQ:56").readings[0].counter.name for device in ("mi250x", "mi300x")]

    assert found == ["SQ_INSTS_SALU", "SQ_INSTS_MFMA"]


def test_metrics_of_a_copy_measured_on_an_mi300x():
    """8 MiB. The window is 28,953 cycles on each of 8 XCDs, and the conflicts are made up."""
    raw = {
        "TCC_EA0_RDREQ": [4096] * 16,
        "TCC_EA0_RDREQ_32B": [0] * 16,
        "TCC_HIT": [4096] * 16,
        "TCC_MISS": [8192] * 16,
        "SQ_ACTIVE_INST_VALU": [98_304],
        "SQ_LDS_BANK_CONFLICT": [304 * 28_953],
        "GRBM_GUI_ACTIVE": [8 * 28_953],
    }
    expected = {
        "FetchSize": 8192,
        "L2CacheHit": 100 / 3,
        "ACTIVE_CYCLES": 28_953,
        "LDSBankConflict": 100,
        "VALUBusy": 100 * 98_304 / 304 / 28_953 / 8,
    }

    requests = [definitions("mi300x").request(name) for name in expected]
    found = evaluate(
        requests, {name: np.array([row], np.uint64) for name, row in raw.items()}, load_device("mi300x")
    )

    assert {name: column.values[0] for name, column in found.items()} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("device", "name", "complaint"),
    [
        ("mi300x", "tcc_ea_rdreq_sum", "On gfx942 it is called TCC_EA0_RDREQ_sum"),
        ("mi300x", "TCC_EA_WRREQ[3]", "it is called TCC_EA0_WRREQ."),
        ("mi250x", "TCC_EA0_WRREQ_sum", "it is called TCC_EA_WRREQ_sum"),
        ("mi300x", "SQ_INSTS_FLAT_LDS_ONLY", "on gfx908 and gfx90a only"),
        ("mi300x", "TCC_HIT[16]", "on gfx942, only 0 to 15"),
        ("mi100", "TOTAL_64_OPS", "on gfx90a and gfx942 only"),
    ],
)
def test_another_gpus_name_is_refused_with_this_ones(device, name, complaint):
    with pytest.raises(RocprofError, match=complaint):
        definitions(device).request(name)


@pytest.mark.parametrize("device", DEVICES)
def test_ready_made_files_adapt_wherever_they_lie(device, tmp_path):
    known = definitions(device)
    for path in READY_MADE.glob("*.txt"):
        passes = read_counter_file(Path(shutil.copy(path, tmp_path)), known).passes
        assert all(item.requests and not schedule.overflow(item.requests) for item in passes)
        assert path.stem == "everything" or all(each.fidelity for item in passes for each in item.requests)

    assert len(names(["standard"], device)) == 20
    assert set(names(["everything"], device)) >= set(known.metrics)
    assert ("SQ_INSTS_VALU_MFMA_MOPS_F8" in names(["roofline"], device)) == (device == "mi300x")
    assert bool(gather(["roofline"], known).warnings) == (device == "mi100")


def test_a_plan_for_real_rocprof_has_none_of_our_own_metrics():
    plan = make_plan(["L2CacheHit,WriteUnitStalled,LDSInsts,VALUInsts"], definitions("mi300x"))

    assert {request.name for line in plan.passes for request in line} == {
        *("TCC_HIT_sum", "TCC_MISS_sum", "TCC_WRREQ_STALL_max", "GRBM_GUI_ACTIVE"),
        *("SQ_INSTS_LDS", "SQ_WAVES", "VALUInsts"),
    }
    assert [warning.rpartition(": ")[2] for warning in plan.warnings] == [
        "L2CacheHit WriteUnitStalled",
        "LDSInsts",
    ]


def test_a_metric_file_applies_the_section_of_the_gpu(tmp_path):
    (path := tmp_path / "m.xml").write_text(
        '#include "metrics.xml"\n'
        "<gfx90a><metric name=Both expr=SQ_WAVES ></metric>"
        "<metric name=Old expr=SQ_WAVES ></metric></gfx90a>\n"
        "<gfx940><metric name=Both expr=TCC_BUBBLE_sum ></metric></gfx940>"
    )

    known = read_metric_file(path, load_device("mi300a").architecture)

    assert known.request("Both").readings[0].counter.name == "TCC_BUBBLE"
    with pytest.raises(RocprofError, match=r"defines it for gfx90a\. Put it in <global> or <gfx942>"):
        known.request("Old")


def test_listings_follow_the_device(rocprof):
    basic, derived = (rocprof("--device", "mi300a", f"--list-{kind}").out for kind in ("basic", "derived"))

    assert "gpu-agent0 : TCC_EA0_RDREQ[0-15] : " in basic and "FLAT_LDS_ONLY" not in basic
    lines = {line.split(" : ")[1]: line for line in derived.splitlines() if " : " in line}
    assert "number of XCDs" in lines["VALUBusy"] and "rocprof lacks it" in lines["L2CacheHit"]
