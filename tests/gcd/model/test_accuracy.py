"""A quick part of `make validate`: the model stays as close to hardware as docs/accuracy.md says."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest

from validation import comparison, refit, report, stated_errors
from validation.comparison import Row

TIME = "duration|event_time|bandwidth|flop_rate|bytes_per_cycle|load_latency"

# Case -> metrics -> the largest error, in percent or points
LIMITS = {
    "vcopy/second": {
        "SQ_WAVES|SQ_INSTS.*|SQ_IFETCH|TCP_(TOTAL.*|TCC_.*_REQ_sum|UTCL1.*(MISS|REQUEST).*)|l1_hit": 0,
        "fetch_bytes|write_bytes|l2_hit": 2,
        "duration|GRBM_GUI_ACTIVE": 20,
    },
    "jacobi-update": {"SQ_INSTS.*|flops|iops|active_.*": 0, "fetch_bytes|write_bytes": 1, "duration": 10},
    "mix/f64/k0": {"duration|SQ_WAVE_CYCLES|SQ_WAIT.*|TA_TA_BUSY_sum|TCC_BUSY_sum": 15, "l2_hit": 1},
    "mix/f32/k512": {"duration|SQ_WAVE_CYCLES|SQ_WAIT_INST_ANY": 6},
    "lap7-ordered/m4": {"fetch_bytes": 5, "l2_hit": 3},
    "transpose|jacobi-halo|fd-x/r1": {"duration|bandwidth": 25},
    "stream-(scale|init)/b(64x1|1024x2)": {TIME: 10},
    "l1-stride/f(32/s[124]|64/s1[0-3])$": {TIME: 3},
    r"chase/(15.5|16.2|6290.6|112377.6)KiB": {TIME: 10},
    "peak-mfma/f16|issue-vmov": {TIME: 5},
    "small-scale/n(4096|38115|177636|383495)/b(64|256|1024)": {TIME: 10},
    "copy-peer/(kernel|sdma/[12])": {TIME: 6},
    "instmix|lds-conflict|fabric-atomic": {".*": 0.01},
}
EXACT = {"SQ_WAVES|SQ_INSTS.*|SQ_ACTIVE.*|SQ_IFETCH|TCP_(TOTAL.*|TCC_.*_REQ_sum)|l1_hit": 0}
VCOPY = EXACT | {"fetch_bytes|write_bytes|l2_hit": 3, "duration": 20}
LIMITS_BY_DEVICE = {
    "MI210|MI250X?|MI200.*": LIMITS,
    "MI300X": {
        "vcopy/second": VCOPY,
        "chase/(32|33.9|3996.9|4166)KiB": {TIME: 2},
        "wrap-read/n2129889/b1024|stream-init/b64x1|atomic-wave/k4|fma-sweep/k250": {TIME: 10},
        "lds-stride/b(32/s8|128/s32)$": {"SQ_LDS_BANK_CONFLICT": 0},
    },
    "MI300A": {"vcopy/second": VCOPY, "relu/n4194304|fir/n1024/t64|swe-stage/n512": {TIME: 20}},
    "MI100": {"vcopy/second": VCOPY, "chase/(15|16.6)KiB|stream-scale/b64x1": {TIME: 10}},
}


@pytest.mark.parametrize(
    ("devices", "cases"),
    [(devices, cases) for devices in LIMITS_BY_DEVICE for cases in LIMITS_BY_DEVICE[devices]],
)
def test_against_hardware(devices, cases):
    runs = comparison.by_run(
        row for row in comparison.measurements(cases) if re.fullmatch(devices, row.device)
    )
    rows = [row for run in runs if run[0].device == runs[0][0].device for row in comparison.compare(run)]
    for metrics, limit in LIMITS_BY_DEVICE[devices][cases].items():
        errors = {(row.case, row.metric): row.error for row in rows if re.fullmatch(metrics, row.metric)}
        assert errors
        assert not {key: error for key, error in errors.items() if not abs(error) <= limit}


def timed(case, measured, simulated):
    return Row(case, "MI210", "duration", "ns", "test", measured, simulated)


def test_families_weigh_the_same_and_a_tie_is_a_wrong_order():
    rows = [timed("a/1", 100, 101), timed("a/2", 200, 101), timed("a/3", 110, 121), timed("b", 100, 70)]
    assert comparison.DURATION.families(rows) == pytest.approx({"a": 10, "b": 30})
    assert comparison.orderings(rows) == (2, [(rows[1], rows[0]), (rows[1], rows[2])])


def test_a_fit_finds_the_change_that_the_other_families_ask_for():
    rows = [timed(case, 1, 1) for case in ("a/1", "a/2", "b", "c", "d")]
    errors, slopes = np.array([0.2, 0.2, 0.2, -0.9, 0.2]), np.array([[1.0, 0]] * 3 + [[1, 5], [1, 0]])
    assert refit.weights(rows, "c").tolist() == [0.5, 0.5, 1, 0, 1]
    # Only the family that is left out depends on the second parameter, which so stays where it starts.
    change = refit.fit(errors, slopes, refit.weights(rows, "c"), np.array([0.0, 0.1]))
    assert change == pytest.approx([-0.2, 0.1], abs=0.003)


def test_every_family_has_been_left_out_of_a_fit():
    families = {row.family for row in comparison.measurements() if row.architecture == refit.ARCHITECTURE}
    with open(refit.REFITS, newline="") as file:
        assert {row["left_out"] for row in csv.DictReader(file)} == families | {refit.ALL}


def test_a_stated_error_covers_its_regime_and_is_checked_without_the_family():
    errors = {"a": 8, "b": 23, "vcopy": 2, "lap7": 4}
    rows = [replace(timed(case, 100, 100 + error), regime="streaming") for case, error in errors.items()]
    assert stated_errors.by_architecture(rows) == {"gfx90a": {"streaming": 25}}
    assert stated_errors.held(rows) == (0.75, 25)


def test_the_page_lists_every_measurement(tmp_path):
    rows = [replace(row, simulated=1.1 * row.measured, regime="tiny") for row in comparison.measurements()]
    for name in ("docs", "counters"):
        (tmp_path / name).mkdir()
    report.write(rows, tmp_path)
    page = (tmp_path / "docs/accuracy.md").read_text()
    listed = []
    for path in (comparison.MEASURED, tmp_path / "docs/accuracy.csv"):
        with open(path, newline="") as file:
            listed.append({(row["case"], row["device"], row["metric"]) for row in csv.DictReader(file)})
    assert listed[0] <= listed[1]
    assert re.search(r"Bytes fetched and written \| 10.0, 10.0, 10.0% \(\d+\)( \| 10.0% \(1\)){3} \|", page)
