import contextlib
import csv
import json
import sqlite3

import jsonschema
import pytest

from rocprof_py.errors import RocprofError
from rocprof_py.formats.outputs import OutputOptions, write_outputs
from rocprof_py.formats.v1 import trace_json
from rocprof_py.resources import SCHEMAS
from rocprof_py.trace import columns
from rocprof_py.trace.model import TraceData
from tests import perfetto_processor
from tests.traces import AWKWARD, small_run, table

HIP = OutputOptions(database=True, activity="hip", domains=frozenset({"hip", "roctx"}), pftrace=True)
HSA = OutputOptions(database=True, activity="hsa", domains=frozenset({"hsa"}), pftrace=True)
K = "void ns::k<float, 2>(float*, int) [clone .kd]"


def written(tmp_path, options, trace=None):
    paths = write_outputs(trace or small_run(), tmp_path / "results", options)
    return {path.name.removeprefix("results"): path for path in paths}


def without_counters(trace):
    return trace.replace(kernels=trace.kernels.drop_columns(trace.counter_names))


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro&immutable=1", uri=True)) as database:
        return database.execute(statement).fetchall()


def test_plain_mode_has_bare_headers_and_ten_decimals(tmp_path):
    files = written(tmp_path, OutputOptions())

    assert set(files) == {".csv", ".sysinfo.txt"}
    header, first, _, third, fourth = files[".csv"].read_text().splitlines()
    assert header.endswith("wave_size,sig,obj,SQ_WAVES,VALUBusy")
    assert first == f'0,"{K}",0,0,0,10,11,1024,256,0,0,12,4,16,64,0x0,0x7f0000001000,16,16.0000000000'
    assert third.endswith(",16,0.0000123400")
    assert fourth.endswith(",16,")


def test_database_mode_quotes_and_reparses(tmp_path):
    lines = written(tmp_path, OutputOptions(database=True))[".csv"].read_text().splitlines()

    assert lines[1].endswith(',"0x0","0x7f0000001000",16,16,1012300,1013000,1020001,1020301,7001')
    assert [line.split(",")[-6] for line in lines[2:]] == ["1.23456789", "1.234e-05", ""]


def test_statistics_add_up_to_the_dispatch_rows(tmp_path):
    files = written(tmp_path, HIP)

    assert files[".stats.csv"].read_text().splitlines()[1:] == [
        f'"vecCopy.kd",2,19999,9999,{19999 * 100.0 / 37000}',
        f'"{K}",2,17001,8500,{17001 * 100.0 / 37000}',
    ]
    with files[".csv"].open() as file:
        assert sum(int(row["DurationNs"]) for row in csv.DictReader(file)) == 37000
    assert (
        files[".copy_stats.csv"]
        .read_text()
        .splitlines()[1]
        .startswith('"CopyDeviceToHost",1,6000,6000,54.54')
    )
    assert files[".hip_stats.csv"].read_text().splitlines()[2].startswith('"hipMemcpy",2,16000,8000,')


def test_basenames_and_the_columns_of_5_2(tmp_path):
    lines = written(tmp_path, OutputOptions(basenames=True, compat="5.2"))[".csv"].read_text().splitlines()

    assert ",scr,vgpr,sgpr,fbar,sig,obj," in lines[0]
    assert lines[1].startswith('0,"k",0,0,0,10,11,1024,256,0,0,16,16,0,0x0,')
    assert lines[2].startswith('1,"vecCopy.kd",')


def test_the_database_ties_work_to_ranges_and_launches_to_kernels(tmp_path):
    path = written(tmp_path, HIP)[".db"]

    assert sql(path, 'SELECT "roctx-range", "stream-id", "Index", __section FROM OPS') == [
        (AWKWARD, 1, 3, 6),
        ("step", 2, 4, 6),
        ("step", 1, 5, 6),
        ("step", 1, 5, 6),
    ]
    assert sql(path, 'SELECT args FROM HIP WHERE "Index" = 4') == [("( kernel(vecCopy) stream(2))",)]
    assert sql(path, "SELECT KernelName, VALUBusy, sig FROM KERN")[1] == ('"vecCopy.kd"', 1.23456789, "0x0")


def test_filtered_dispatches_are_traced_but_have_no_row(tmp_path):
    trace = small_run()
    filtered = columns.with_columns(trace.kernels, filtered=columns.ints(trace.kernels["dispatch_id"]) != 2)

    files = written(tmp_path, HIP, trace.replace(kernels=filtered))

    assert [line[0] for line in files[".csv"].read_text().splitlines()[1:]] == ["2"]
    assert sql(files[".db"], "SELECT count(*) FROM OPS") == [(4,)]


def test_roctx_rename_keeps_the_real_name(tmp_path):
    options = OutputOptions(database=True, dispatch_csv=False, activity="hip", roctx_rename=True)

    events = json.loads(written(tmp_path, options)[".json"].read_text())["traceEvents"]

    kernels = [
        (event["name"], event["args"]["Name"])
        for event in events[1:]
        if event["ph"] == "X" and event["pid"] == 6
    ]
    assert kernels[:2] == [(AWKWARD, "void ns::k<float, 2>(float*, int)"), ("step", "vecCopy")]


@pytest.mark.parametrize("options", [HIP, HSA])
def test_the_json_follows_its_schema_and_says_what_it_is(tmp_path, options):
    files = written(tmp_path, options, small_run().with_info(partial=True))

    document = json.loads(files[".json"].read_text())

    jsonschema.validate(document, json.loads((SCHEMAS / "results.json.schema.json").read_text()))
    assert document["otherData"]["Agent1.CacheInfo.L1"] == "16KB"
    for mark in ("Simulated", "Partial"):
        assert document["otherData"][mark].startswith("yes")
        assert f"\n{mark}: yes" in files[".sysinfo.txt"].read_text()


@pytest.mark.parametrize("suffix", [".json", ".pftrace"])
@pytest.mark.parametrize(("options", "start"), [(HIP, 1_000_000), (HIP, 2 * 10**15 + 1), (HSA, 1_000_000)])
def test_perfetto_finds_every_slice_and_flow(tmp_path, options, start, suffix):
    trace = small_run(start)

    loaded = perfetto_processor.load(written(tmp_path, options, trace)[suffix])

    assert loaded.errors == []
    sections = {"api": "CPU HIP API", "kernels": "GPU0", "copies": "COPY", "ranges": "Markers and Ranges"}
    expected = [
        (row["begin_ns"], row["end_ns"] - row["begin_ns"], section)
        for name, section in sections.items()
        for row in trace.tables[name].to_pylist()
    ]
    if options is HSA:
        expected += [(time, 0, "CPU HSA API") for time in trace.kernels["dispatch_ns"].to_pylist()]
    assert sorted(found[1:] for found in loaded.slices) == sorted(expected)
    assert AWKWARD in [name for name, *_ in loaded.slices]
    assert sorted((source - start, target - start) for _, source, _, target in loaded.flows) == [
        *((1_000, 3_000), (10_000, 13_000), (12_001, 15_000)),
        *((14_000, 20_001), (14_000, 30_001), (42_000, 43_000)),
    ]


@pytest.mark.parametrize("suffix", [".json", ".pftrace"])
def test_without_hip_calls_the_arrows_start_at_the_dispatch_packets(tmp_path, suffix):
    trace = TraceData(kernels=small_run().kernels)
    trace = trace.replace(
        kernels=columns.with_columns(
            trace.kernels, correlation_id=columns.nulls(4, trace.kernels["tid"].type)
        )
    )

    loaded = perfetto_processor.load(written(tmp_path, HSA, trace)[suffix])

    assert loaded.errors == []
    assert [(name, target - source) for name, source, _, target in loaded.flows] == [
        ("hsa_dispatch", 700)
    ] * 4


def test_the_perfetto_trace_has_counter_tracks_and_arguments(tmp_path):
    counters, arguments = perfetto_processor.query(
        written(tmp_path, HIP)[".pftrace"],
        "SELECT ts, value FROM counter JOIN track ON track.id = track_id WHERE name = 'VALUBusy' ORDER BY ts",
        "SELECT extract_arg(arg_set_id, 'debug.bytes') FROM slice WHERE category = 'memory_copy'",
    )

    assert counters == [(1_013_000, 16.0), (1_015_000, 1.23456789), (1_020_001, 0.00001234), (1_030_001, 0.0)]
    assert arguments == [(4096,), (4096,)]


def test_times_since_the_epoch_keep_their_nanoseconds_in_a_viewer(tmp_path):
    trace = TraceData(
        kernels=table(
            "kernels", ("a", 17 * 10**17 + 1, 17 * 10**17 + 4), ("b", 17 * 10**17 + 4, 17 * 10**17 + 9)
        )
    )

    loaded = perfetto_processor.load(written(tmp_path, HIP, trace)[".json"])

    assert loaded.slices == [("a.kd", 0, 3, "GPU0"), ("b.kd", 3, 5, "GPU0")]


def test_an_empty_run_gives_valid_files_and_removes_stale_ones(tmp_path):
    written(tmp_path, HIP)

    files = written(tmp_path, OutputOptions(database=True), TraceData())

    assert {path.name for path in tmp_path.iterdir()} == {"results.db", "results.json", "results.sysinfo.txt"}
    assert json.loads(files[".json"].read_text())["traceEvents"][1]["args"] == {"name": "COPY"}
    assert sql(files[".db"], "SELECT * FROM KERN") == []
    assert written(tmp_path, OutputOptions(), TraceData())[".csv"].read_text() == "Index,KernelName\n"


def test_a_full_disk_leaves_the_earlier_results(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    before = {path: path.read_bytes() for path in written(tmp_path, HSA).values()}
    monkeypatch.setattr(trace_json, "write", fail)

    with pytest.raises(RocprofError, match=r"results\.json: cannot be written: No space left"):
        written(tmp_path, HIP)

    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("real", "options", "tables"),
    [
        ("course-sys-trace", HSA, ["KERN", "HSA", "HIP", "COPY"]),
        ("course-old-header", OutputOptions(database=True, activity="hsa", compat="5.2"), ["KERN"]),
        (
            "course-hip-only",
            OutputOptions(database=True, dispatch_csv=False, activity="hip"),
            ["KERN", "OPS", "COPY"],
        ),
    ],
)
def test_tables_are_declared_as_in_real_databases(tmp_path, corpus, real, options, tables):
    ours = written(tmp_path, options, without_counters(small_run()))[".db"]

    for name in tables:
        statement = f"SELECT sql FROM sqlite_master WHERE name = '{name}'"
        assert sql(ours, statement) == sql(corpus / "v1" / real / "result.db", statement)


@pytest.mark.parametrize(
    ("real", "options"),
    [
        ("course-sys-trace", HSA),
        ("course-hip-only", OutputOptions(database=True, dispatch_csv=False, activity="hip")),
    ],
)
def test_events_have_the_arguments_of_real_traces(tmp_path, corpus, real, options):
    def shapes(path):
        events = json.loads(path.read_text())["traceEvents"][1:]
        return {(event["ph"], *event.get("args", event)) for event in events}

    ours = written(tmp_path, options, without_counters(small_run().replace(ranges=TraceData().ranges)))

    assert shapes(ours[".json"]) == shapes(corpus / "v1" / real / "result.json")
