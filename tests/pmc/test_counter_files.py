"""Counter files, and fitting them into passes."""

import itertools
import json
import random

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocprof_py import resources
from rocprof_py.errors import RocprofError
from rocprof_py.pmc import schedule
from rocprof_py.pmc.built_in import built_in
from rocprof_py.pmc.counter_file import READY_MADE, read_counter_file
from rocprof_py.pmc.metric_file import read_metric_file
from rocprof_py.pmc.passes import Filters, check_fits
from tests.fuzzing import examples

TEXT = """# two passes
pmc : Wavefronts VALUInsts, TCC_HIT[0]
pmc: FetchSize
range: 1 : 4
gpu: 0 1
kernel: saxpy gemm"""


def read(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_counter_file(path, built_in())


def names(passes):
    return [[request.name for request in getattr(item, "requests", item)] for item in passes]


def requests(text):
    return [built_in().request(name) for name in text.split()]


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\ufeff" + TEXT,
        TEXT.encode("utf-16"),
        TEXT.replace("pmc", "PMC").replace("Wavefronts", "wavefronts").replace("range", "Range"),
        TEXT.replace("\n", ",,\n\n  ").replace("VALUInsts", ", VALUInsts;"),
        TEXT.replace(" ", "\u00a0"),
        "```text\n" + TEXT.replace("pmc", "\x1b[1mpmc\x1b[0m") + "\n```",
    ],
)
def test_text_as_people_save_it(tmp_path, content):
    passes = read(tmp_path / "input.txt", content).passes

    assert names(passes) == [["Wavefronts", "VALUInsts", "TCC_HIT[0]"], ["FetchSize"]]
    assert {item.filters for item in passes} == {Filters(range(1, 4), (0, 1), ("saxpy", "gemm"))}


@pytest.mark.parametrize(
    ("name", "text", "gpus"),
    [
        ("a.txt", "pmc: SQ_WAVES\ngpu:0:4", (0,)),
        ("a.txt", "pmc: SQ_WAVES\ngpu: 1-3, 5", (1, 5)),
        ("a.xml", '\n<metric name=SQ_WAVES gpu_index="2:4"></metric>', (2,)),
    ],
)
def test_a_range_of_gpus_means_its_first_as_in_rocprof(tmp_path, name, text, gpus):
    content = read(tmp_path / name, text)

    assert content.passes[0].filters.gpus == gpus
    assert f"{name}:2: " in content.warnings[0]
    assert f"means GPU {gpus[0]} alone" in content.warnings[0]


def test_xml(tmp_path):
    content = read(
        tmp_path / "input.xml",
        '<metric name=SQ_ITEMS ></metric>\n<metric\n # note\n range="3" kernel="a b, c"></metric>\n'
        '<metric name=SQ:4,VALUInsts></metric><trace name="HSA"><parameters api="hsa_init, x"/></trace>',
    )

    assert names(content.passes) == [["SQ:4", "VALUInsts"]]
    assert content.passes[0].filters == Filters(range(3, 4), (), ("a b", "c"))
    assert (content.functions, content.switches) == ({"hsa": ["hsa_init", "x"]}, {"hsa_trace"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.json",
            '{"jobs": [{"pmc": ["TCC_HIT"],\t"kernel_iteration_range": "[1, [8-12]]", "stats": true}]}',
        ),
        ("a.yml", "jobs:\n- pmc: [TCC_HIT]\n  kernel_iteration_range: [1, '[8 - 12]']\n  stats: True"),
    ],
)
def test_jobs_of_rocprofv3(tmp_path, name, text):
    content = read(tmp_path / name, text)

    (job,) = content.passes
    assert len(job.requests[0].inputs) == 32
    assert (job.filters.iterations, content.switches) == ((range(1, 2), range(8, 13)), {"stats"})


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("a.txt", "\npmc: SQ_WAVE", r":2: .*\nDid you mean SQ_WAVES"),
        ("a.txt", "pmc: SQ_WAVES SQ_WAVES", ":1: .*more than once"),
        ("a.txt", "pmc:\nkernal: f", ":2: .*\nDid you mean `kernel"),
        ("a.txt", "pmc: SQ_WAVES\n  FetchSize", ":2: .*keyword"),
        ("a.txt", "pmc: sq_waves\n  fetchsize, writesize", ":2: .*keyword"),
        ("a.txt", "pmc:\n1. pmc: sq_waves", ":2: .*keyword"),
        ("a.txt", "pmc:\nrange: :9", ":2: Bad range format"),
        ("a.txt", "pmc:\ngpu: first", ":2: bad GPU list"),
        ("a.txt", "# nothing", "asks for nothing"),
        ("a.xml", "\n<metric name=SQ_WAVES >", ":2: <metric> is never closed"),
        ("a.xml", "<metric names=SQ_WAVES ></metric>", ":1: unknown attribute"),
        ("a.json", '{"jobs": [\n{"pmc": ["SQ_WAVES",\n"Nope"]}]}', ":3: input metric 'Nope'"),
        ("a.json", '{"jobs": [{', "not valid JSON"),
        ("a.yaml", "jobs:\n- kernel_include_regex: '('", ":2: .*regular expression"),
        ("a.csv", "pmc: SQ_WAVES", "Bad input file type"),
    ],
)
def test_an_error_names_the_line_and_the_cause(tmp_path, name, text, complaint):
    with pytest.raises(RocprofError, match=complaint):
        read(tmp_path / name, text)


WORDS = [
    *'<>/="#:\n []{},-&*!\\²',
    "pmc",
    "range",
    "metric",
    "name",
    "jobs",
    "SQ_WAVES",
    "9" * 30,
    "gfx90a",
    "expr",
]


@examples(150)
@given(st.lists(st.sampled_from(WORDS), max_size=25))
def test_any_text_is_read_or_refused(tmp_path_factory, words):
    directory = tmp_path_factory.getbasetemp()
    for name in ("fuzz.txt", "fuzz.yaml", "fuzz.xml"):
        try:
            assert read(directory / name, "".join(words)).passes
            read_metric_file(directory / name)
        except RocprofError as error:
            assert error.path


def test_real_files_are_accepted_or_refused_for_a_reason(corpus):
    refused = {}
    for path in (corpus / "inputs").rglob("*.*"):
        try:
            for item in read_counter_file(path, built_in()).passes:
                check_fits(item, str(path))
        except RocprofError as error:
            refused[path.parent.name] = (error.line, error.message.split()[0])

    assert refused == {"accelpy": (2, "Metrics"), "MI3": (6, "input"), "list_metrics": (4, "list_metrics")}


@pytest.mark.parametrize("name", ["standard", "roofline", "memory"])
def test_all_that_the_main_files_need_is_modelled(name):
    passes = read_counter_file(READY_MADE / f"{name}.txt", built_in()).passes

    assert not [request.name for item in passes for request in item.requests if not request.fidelity]


@pytest.mark.parametrize("path", sorted(READY_MADE.glob("*.txt")), ids=lambda path: path.stem)
def test_ready_made_files_fit_real_hardware(path):
    assert not any(schedule.overflow(item.requests) for item in read_counter_file(path, built_in()).passes)


def test_an_overfull_line_gets_rocprofs_proposal_before_the_program_starts(rocprof, tmp_path):
    (tmp_path / "in.txt").write_text("pmc: FetchSize WriteSize L2CacheHit\n")

    outcome = rocprof("-i", "in.txt", "touch", "started", status=1)

    assert "in.txt:1: Metrics list exceeds HW limits" in outcome.err
    assert "Proposed metrics group set:\n pmc :  FetchSize WriteSize\n pmc :  L2CacheHit\n" in outcome.err
    assert not (tmp_path / "started").exists()


def test_rocprofs_proposal_for_the_standard_metrics():
    standard = [
        item
        for line in read_counter_file(READY_MADE / "standard.txt", built_in()).passes
        for item in line.requests
    ]

    assert [" ".join(line) for line in names(schedule.propose(standard))] == [
        "WriteSize FetchSize VFetchInsts VWriteInsts MemUnitStalled LDSInsts ALUStalledByLDS "
        "VALUInsts VALUBusy FlatLDSInsts Wavefronts",
        "WriteUnitStalled L2CacheHit MemUnitBusy VALUUtilization SALUInsts SFetchInsts GDSInsts SALUBusy "
        "LDSBankConflict",
    ]


def test_slots_are_per_instance():
    spread = requests("TCC_HIT[0] TCC_MISS[1] TCC_REQ[2] TCC_READ[3] TCC_WRITE[4]")

    assert not schedule.overflow(spread)
    assert schedule.overflow(requests("TCC_HIT[0] TCC_MISS_sum TCC_REQ_sum TCC_READ_sum TCC_WRITE_sum"))


@pytest.mark.parametrize("seed", range(10))
def test_a_plan_is_as_short_as_any_found_by_trying_all(seed):
    pool = (
        "FetchSize WriteSize L2CacheHit TCC_REQ_sum TCC_READ_sum TOTAL_32_OPS TOTAL_64_OPS VALUBusy LDSInsts"
    )
    wanted = random.Random(seed).sample(requests(pool), 6)

    plan = schedule.plan(wanted)

    assert sorted(itertools.chain(*names(plan))) == sorted(request.name for request in wanted)
    assert not any(map(schedule.overflow, plan))
    for places in itertools.product(range(len(plan) - 1), repeat=len(wanted)):
        lines = [
            [item for item, at in zip(wanted, places, strict=True) if at == line] for line in set(places)
        ]
        assert any(map(schedule.overflow, lines))


def test_a_plan_keeps_each_level_with_its_accumulator():
    plan = schedule.plan(
        requests("SQ_WAVES SQ_INST_LEVEL_LDS SQ_ACCUM_PREV_HIRES SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES")
    )

    assert [line[:2] for line in names(plan)] == [
        ["SQ_INST_LEVEL_LDS", "SQ_ACCUM_PREV_HIRES"],
        ["SQ_LEVEL_WAVES", "SQ_ACCUM_PREV_HIRES"],
    ]


def test_plan_prints_a_file_that_reads_back(rocprof, tmp_path):
    (tmp_path / "in.txt").write_text(TEXT)

    text, document = rocprof("plan", "in.txt", "WriteSize").out, rocprof("plan", "--json", "standard").out

    passes = read(tmp_path / "out.txt", text).passes
    assert len(passes) == 2  # the L2 has four slots, and channel 0 is asked for five counters
    assert passes[0].filters == Filters(range(1, 4), (0, 1), ("saxpy", "gemm"))
    jsonschema.validate(
        json.loads(document), json.loads((resources.SCHEMAS / "plan.schema.json").read_text())
    )
