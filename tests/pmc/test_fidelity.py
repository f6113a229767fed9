"""The labels of the listings, and the measured errors that they come from."""

import csv
import math
import shutil
from pathlib import Path

import pytest

from rocprof_py.pmc.built_in import built_in
from rocprof_py.pmc.definitions import Block, Counter, Definitions, Metric
from rocprof_py.pmc.fidelity import EXACT, NOT_MODELLED, UNMEASURED, Basis, Fidelity
from rocprof_py.pmc.listing import list_basic, list_derived
from validation import fidelity
from validation.comparison import Row

ROOT = Path(__file__).parents[2]


def measured(percent, kernels):
    return Fidelity(Basis.MEASURED, percent, kernels)


def test_the_labels_are_in_step_with_the_comparison(tmp_path):
    with (ROOT / "docs" / "accuracy.csv").open(newline="") as file:
        rows = [
            Row(
                r["case"],
                r["device"],
                r["metric"],
                r["unit"],
                r["source"],
                float(r["measured"]),
                float(r["simulated"]),
            )
            for r in csv.DictReader(file)
        ]
    written = ("counters/counter_errors.toml", "docs/counters.md")
    for name in ("counters", "docs"):
        (tmp_path / name).mkdir()
    shutil.copy(ROOT / written[1], tmp_path / written[1])

    fidelity.write(rows, tmp_path)

    for name in written:
        assert (tmp_path / name).read_text() == (ROOT / name).read_text(), "Run `make validate`."
    assert "| `SQ_WAIT_ANY` | " in (tmp_path / written[1]).read_text()
    assert built_in().counters["SQ_WAIT_ANY"].fidelity == fidelity.errors(rows)["gfx90a"]["SQ_WAIT_ANY"]


def test_families_weigh_the_same_and_zeros_prove_nothing():
    rows = [
        Row(case, device, metric, "count", "test", hardware, model)
        for case, device, metric, hardware, model in [
            *((f"a/{n}", "MI210", "SQ_WAIT_ANY", 100, n) for n in (90, 110, 300)),
            ("b", "MI250X", "wait_cycles", 100, 30),
            ("c", "MI210", "SQ_WAIT_ANY", 0, 0),
            ("a/1", "MI210", "TCC_ATOMIC_sum", 0, 0),
            ("a/1", "MI210", "SQ_WAVES", 4, 4),
            ("a/1", "MI300X", "TCC_EA0_RDREQ_sum", 100, 103),
            ("a/1", "MI300X", "SQ_ACCUM_PREV_HIRES:SQ_LEVEL_WAVES", 100, 50),
            ("a/1", "MI100", "SPI_RA_RES_STALL_CSN", 0, 7),
        ]
    ]
    assert fidelity.errors(rows) == {
        "gfx90a": {"SQ_WAIT_ANY": measured((10 + 70) / 2, 2)},
        "gfx942": {"TCC_EA_RDREQ": measured(3, 1), "SQ_LEVEL_WAVES": measured(50, 1)},
        "gfx908": {"SPI_RA_RES_STALL_CSN": measured(math.inf, 1)},
    }


INPUTS = {
    "COUNTED": EXACT,
    "CLOSE": measured(15, 3),
    "FAR": measured(70, 1),
    "WRONG": measured(math.inf, 2),
    "UNSEEN": UNMEASURED,
    "EMPTY": NOT_MODELLED,
    "SQ_LEVEL_WAVES": measured(4, 1),
    "SQ_ACCUM_PREV_HIRES": measured(60, 1),
}


@pytest.mark.parametrize(
    ("expression", "ending"),
    [
        ("COUNTED", "[exact]"),
        ("CLOSE", "Against hardware: 15% off on 3 kernels. [modelled, validated]"),
        ("FAR", "Against hardware: 70% off on 1 kernel. [modelled, unvalidated]"),
        ("WRONG", "Against hardware: not 0 where hardware reads 0 on 2 kernels. [modelled, unvalidated]"),
        ("UNSEEN", "Against hardware: no measurement. [modelled, unvalidated]"),
        ("CLOSE/COUNTED", "Weakest input: 15% off on 3 kernels. [modelled, validated]"),
        ("CLOSE/FAR", "Weakest input: 70% off on 1 kernel. [modelled, unvalidated]"),
        ("CLOSE+UNSEEN", "Weakest input: no measurement. [modelled, unvalidated]"),
        ("CLOSE+EMPTY", "[not modelled]"),
        ("SQ_LEVEL_WAVES*0+SQ_ACCUM_PREV_HIRES", "Weakest input: 4% off on 1 kernel. [modelled, validated]"),
    ],
)
def test_a_line_of_the_listings(expression, ending):
    counters = {name: Counter(name, Block("SQ", 8, 1), 0, "Text", each) for name, each in INPUTS.items()}
    definitions = Definitions(counters, {"M": Metric("M", expression, "Text")})
    assert f"\n  gpu-agent0 : M : Text. {ending}" in list_derived(definitions)
    if expression in INPUTS:
        assert f"\n  gpu-agent0 : {expression} : Text. {ending}" in list_basic(definitions)


def test_a_metric_that_was_measured_has_its_own_label():
    known = built_in()
    assert known.request("FetchSize").fidelity == UNMEASURED  # Reads of 32 bytes were always zero.
    line = next(line for line in list_derived(known) if " : FetchSize : " in line)
    assert "Against hardware: " in line and line.endswith("[modelled, validated]")
