"""Definitions, expressions and their values."""

import collections

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocprof_py.errors import RocprofError
from rocprof_py.pmc import ABSENT
from rocprof_py.pmc.built_in import built_in
from rocprof_py.pmc.definitions import Definitions, Metric
from rocprof_py.pmc.evaluate import evaluate, raw_counters
from rocprof_py.pmc.metric_file import read_metric_file
from rocprof_py.targets import load_device
from tests.fuzzing import examples


def columns(names, raw, definitions=None, device="mi250x"):
    requests = [(definitions or built_in()).request(name) for name in names]
    arrays = {name: np.array([values], np.uint64) for name, values in raw.items()}
    return evaluate(requests, arrays, load_device(device))


def with_metric(text):
    return Definitions(built_in().counters, {"M": Metric("M", text)})


def test_every_name_is_defined_and_described():
    definitions = built_in()
    blocks = collections.Counter(counter.block.name for counter in definitions.counters.values())

    assert (len(definitions.counters), len(definitions.metrics)) == (264, 153)
    assert (blocks["SQ"], blocks["TCP"], blocks["TCC"]) == (107, 41, 41)
    assert all(item.description for item in (*definitions.counters.values(), *definitions.metrics.values()))
    assert all(definitions.request(name).inputs for name in definitions.metrics)


def test_metrics_of_a_measured_copy():
    """Raw counters of an 8 MiB copy on an MI210, and the metrics by hand."""
    raw = {
        "TCC_EA_RDREQ": [4096] * 31 + [4110],
        "TCC_EA_RDREQ_32B": [0] * 32,
        "SQ_THREAD_CYCLES_VALU": [10_485_760],
        "SQ_ACTIVE_INST_VALU": [163_840],
        "GRBM_GUI_ACTIVE": [41_616],
        "TCC_HIT": [1] * 16 + [100] * 16,
        "TCC_MISS": [3] * 32,
    }
    found = columns(
        ["FetchSize", "VALUUtilization", "VALUBusy", "L2CacheHit", "TCC_HIT[20]"], raw, device="mi210"
    )

    assert {name: column.values[0] for name, column in found.items()} == {
        "FetchSize": 8192.875,
        "VALUUtilization": 100,
        "VALUBusy": pytest.approx(3.7855, abs=1e-4),
        "L2CacheHit": 25,  # only the first 16 channels
        "TCC_HIT[20]": 100,
    }


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("SQ_WAVES-3-2", 5),
        ("SQ_WAVES-3+2", 9),
        ("SQ_WAVES/5/2", 1),
        ("-SQ_WAVES + 2*(3+1)", -2),
        ("SQ_WAVES*0.5*CU_NUM", 550),
        ("max(TA_TA_BUSY,4)+min(TA_TA_BUSY,16)+avr(TA_TA_BUSY,2)+TA_TA_BUSY[15]", 18.5),
    ],
)
def test_arithmetic(text, value):
    raw = {"SQ_WAVES": [10], "TA_TA_BUSY": list(range(16))}

    assert columns(["M"], raw, with_metric(text))["M"].values[0] == value


def test_a_division_by_zero_makes_the_whole_metric_zero():
    column = columns(["M"], {"SQ_WAVES": [0]}, with_metric("7+1/(1/SQ_WAVES)"))["M"]

    assert (column.values[0], column.undefined[0]) == (0, True)


def test_a_counter_that_is_not_modelled_gives_no_number():
    assert columns(["VALUInsts"], {"SQ_WAVES": [4], "SQ_INSTS_VALU": [ABSENT]})["VALUInsts"].missing[0]


def test_an_accumulator_integrates_the_counter_before_it():
    names = ["SQ_INST_LEVEL_LDS", "GRBM_COUNT", "SQ_ACCUM_PREV_HIRES", "MeanOccupancyPerCU"]

    needed = raw_counters([built_in().request(name) for name in names])

    assert [name for name in needed if ":" in name] == [
        "SQ_ACCUM_PREV_HIRES:SQ_INST_LEVEL_LDS",
        "SQ_ACCUM_PREV_HIRES:SQ_LEVEL_WAVES",
    ]


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("VALUBussy", "Did you mean VALUBusy"),
        ("TCC_HIT", "TCC_HIT_sum"),
        ("TCC_HIT[32]", "only 0 to 31"),
        ("FetchSize[1]", "no instances"),
        ("XYZ:4", "no counter block"),
    ],
)
def test_a_bad_name_says_why(name, complaint):
    with pytest.raises(RocprofError, match=complaint):
        built_in().request(name)


@pytest.mark.parametrize("text", ["__import__('os')", "M+1", "SQ_WAVES+", "(SQ_WAVES", "2*3", "(" * 5000])
def test_a_bad_expression_is_refused(text):
    with pytest.raises(RocprofError):
        with_metric(text).request("M")


@examples(200)
@given(
    st.lists(st.sampled_from([*"+-*/()[],. 09²", "SQ_WAVES", "TCC_HIT", "sum", "M", "1e999"]), max_size=12)
)
def test_any_expression_resolves_or_is_refused(tokens):
    try:
        value = columns(["M"], {"SQ_WAVES": [3], "TCC_HIT": [1] * 32}, with_metric("".join(tokens)))[
            "M"
        ].values
    except RocprofError:
        return
    assert np.isfinite(value).all()


METRIC_FILE = """\
<shared>
  <metric name="HITS" expr=sum(MY_HIT,32) descr="all \\"32\\" channels"></metric>
  <metric name=Broken expr=NOWHERE ></metric>
</shared>
<gfx90a base="shared">
  <metric name=MY_WAVES block=SQ event=4 ></metric>  # renamed
  <metric name=MY_HIT block=TCC event=17></metric>
</gfx90a>
<global><metric name="HitsPerWave" expr=HITS/MY_WAVES ></metric></global>
"""


def test_a_metric_file_replaces_the_definitions(tmp_path):
    (tmp_path / "m.xml").write_text(METRIC_FILE)

    definitions = read_metric_file(tmp_path / "m.xml")

    assert columns(["HitsPerWave"], {"SQ_WAVES": [8], "TCC_HIT": [2] * 32}, definitions)[
        "HitsPerWave"
    ].values == [8]
    with pytest.raises(RocprofError, match="VALUBusy"):
        definitions.request("VALUBusy")
    with pytest.raises(RocprofError, match=r"m\.xml:3: in the metric Broken.*NOWHERE"):
        definitions.request("Broken")


def test_an_expression_may_spell_names_in_any_letter_case(tmp_path):
    metric = '<metric name="Mine" expr="SUM(tcc_hit,32)*se_num/sq_Waves"></metric>'
    (tmp_path / "m.xml").write_text(f'#include "gfx_metrics.xml"\n<global>{metric}</global>')

    found = columns(["mine"], {"SQ_WAVES": [4], "TCC_HIT": [2] * 32}, read_metric_file(tmp_path / "m.xml"))

    assert found["Mine"].values == [64 * 8 / 4]


def test_listings_finish_despite_a_broken_metric(rocprof, tmp_path):
    (tmp_path / "m.xml").write_text(METRIC_FILE)

    basic, derived = rocprof("--list-basic").out, rocprof("-m", "m.xml", "--list-derived").out

    assert basic.startswith("Basic HW counters:\n\n  gpu-agent0 : GRBM_COUNT : ")
    assert "gpu-agent0 : TCC_HIT[0-31] : " in basic
    assert basic.count("      block TCC has 4 counters") == 41
    assert "[unavailable: " in derived
    assert derived.endswith("      HitsPerWave = HITS/MY_WAVES\n")


def test_metric_files_for_another_gpu_are_refused(corpus):
    paths = list((corpus / "metrics").rglob("*.xml"))

    assert paths
    for path in paths:
        with pytest.raises(RocprofError, match=r"\.xml:\d+: .*only for .*gfx908"):
            read_metric_file(path)
