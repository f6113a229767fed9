import gzip
import json

import pandas as pd
import pytest

import rocprof_py as rp
from rocprof_py.formats.io import input_file, json_stream
from tests.formats import samples
from tests.formats.samples import NAME, TEXTS, V1_CSV

TWO_DISPATCHES = [[NAME, 2, 400]]


def totals(trace):
    return trace.stats()[["name", "calls", "total_ns"]].to_numpy().tolist()


@pytest.fixture
def load(tmp_path):
    def load_text(content, name="profile"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return rp.load(path)

    return load_text


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("kind", samples.FORMATS)
def test_every_format_is_told_by_its_content(tmp_path, kind, zipped):
    path = samples.write(tmp_path, kind)
    if zipped:
        path.write_bytes(gzip.compress(path.read_bytes()))
    before = path.read_bytes()

    trace = rp.load(path)

    assert totals(trace) == TWO_DISPATCHES
    assert trace.warnings == []
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, before)]


@pytest.mark.parametrize(
    "kind", ["v1", "v1 results.txt", "v2", "v3 counters", "omniperf", "v3 JSON", "rocpd"]
)
def test_counters_become_columns_and_join_leftovers_do_not(tmp_path, kind):
    trace = rp.load(samples.write(tmp_path, kind))

    assert trace.kernels["SQ_WAVES"].tolist() == [16, 16]
    assert set(trace.counters().columns[3:]) <= {"SQ_WAVES", "VALUBusy", "GRBM_COUNT"}


@pytest.mark.parametrize("kind", ["v3 JSON", "rocpd", "rpd"])
def test_calls_markers_and_copies_are_kept_apart_from_kernels(tmp_path, kind):
    trace = rp.load(samples.write(tmp_path, kind))

    assert trace.api["name"].tolist() == ["hipLaunchKernel"]
    assert trace.copies[["direction", "device", "duration_ns"]].to_numpy().tolist() == [["DtoH", 2, 50]]
    assert trace.time_by_range()[["name", "work_ns"]].to_numpy().tolist() == [["step", 100]]


def test_a_copy_takes_its_size_from_its_call(load):
    assert load(TEXTS["v1 tracer text"]).copies[["direction", "bytes"]].to_numpy().tolist() == [
        ["DtoH", 4096]
    ]


def test_a_kernel_with_copy_in_its_name_stays_a_kernel(load):
    assert totals(load("1000:1100 2:0 vecCopy:1:10\n1200:1300 2:0 FillBuffer:2:10\n")) == [
        ["vecCopy", 1, 100]
    ]


def test_flows_link_the_calls_of_real_json_to_their_kernels(load):
    assert load(TEXTS["v1 JSON"]).launch_latency()["latency_ns"].tolist() == [1900, 4900]


def test_pytorch_times_keep_their_nanoseconds_and_grids_count_work_items(load):
    trace = load(TEXTS["PyTorch"])

    assert trace.kernels["begin_ns"].tolist() == [2241346127369958, 2241346127371001]
    assert trace.kernels["grid_size"].tolist() == [1024, 1024]
    assert trace.copies[["direction", "bytes", "pageable"]].to_numpy().tolist() == [["HtoD", 64, True]]
    assert trace.ranges["name"].tolist() == ["step"]


def test_markers_pair_per_thread_and_strays_are_reported(load):
    trace = load(
        '100 1:1 1:0:"outer"\n110 1:2 1:0:"other thread"\n120 1:1 2:0:""\n130 1:1 2:0:""\n'
        '140 1:1 3:0:"numbered late"\n150 1:2 4:7:""\n160 1:1 0:"old mark"\n'
    )

    assert trace.ranges[["name", "begin_ns", "end_ns", "kind"]].to_numpy().tolist() == [
        ["outer", 100, 120, "push"],
        ["other thread", 110, 160, "push"],
        ["numbered late", 140, 150, "start"],
        ["old mark", 160, 161, "mark"],
    ]
    assert ["had not begun" in trace.warnings[0], "never ended" in trace.warnings[1]] == [True, True]


def test_rocprofv2_markers_pair_up_when_they_balance(load):
    trace = load('Domain,ROCTX_ID,Message,Timestamp\n\nROCTX_DOMAIN,0,"step",100\nROCTX_DOMAIN,0,,180\n')

    assert trace.ranges[["name", "duration_ns"]].to_numpy().tolist() == [["step", 80]]


def german(text):
    header, *rows = text.splitlines()
    cells = [row.replace(NAME, "@").replace(",", ";").replace(".", ",").replace("@", NAME) for row in rows]
    return "\n".join([header.replace(",", ";"), *cells]) + "\n"


RESAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "UTF-16 with tabs": lambda text: (
        text.replace(NAME, "@").replace(",", "\t").replace("@", NAME).encode("utf-16")
    ),
    "semicolons and decimal commas": german,
    "thousands separators": lambda text: (
        german(text).replace("5000001", "5.000.001.").replace("5000002", "5.000.002.")
    ),
    "title rows": lambda text: "Run of Tuesday,,,\n\nsep=,\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n" + "," * 22 + "\n"),
    "trailing commas": lambda text: text.replace("50\n", "50,,\n"),
    "spaces after commas": lambda text: text.replace(NAME, "@").replace(",", ", ").replace("@", NAME),
    "a column of remarks": lambda text: text.replace("Ns\n", "Ns,Remarks\n").replace(
        "50\n", "50,see run 2\n"
    ),
    "full-width digits": lambda text: text.replace("12.5", "１２.５").replace("1024", "１０２４"),
    "no final newline": str.rstrip,
    "an index column": lambda text: "".join(
        f"{number or ''},{line}" for number, line in enumerate(text.splitlines(True))
    ),
}


@pytest.mark.parametrize("change", RESAVED)
def test_a_file_saved_again_reads_the_same(load, change):
    clean, resaved = load(V1_CSV), load(RESAVED[change](V1_CSV))

    pd.testing.assert_frame_equal(resaved.kernels, clean.kernels)
    assert resaved.warnings == []


def test_a_number_that_could_be_read_two_ways_is_refused(load):
    with pytest.raises(rp.RocprofError, match="1,234 may have a decimal mark or a thousands separator"):
        load("Index;KernelName;FetchSize\n0;k;1,234\n")


def test_rounded_timestamps_give_unknown_durations_not_zero(load):
    trace = load("Index,KernelName,BeginNs,EndNs\n0,k,8.1097E+14,8.1097E+14\n")

    assert trace.stats()["total_ns"].isna().all() and trace.stats()["calls"].tolist() == [1]
    assert "rounded to 5 digits" in trace.warnings[0]


def test_a_duration_repairs_timestamps_cut_to_fifteen_digits(load):
    trace = load("Index,KernelName,BeginNs,EndNs,DurationNs\n0,k,3124173049778130,3124173050153170,375043\n")

    assert totals(trace) == [["k", 1, 375043]]


def test_timestamps_beyond_a_doubles_precision_stay_exact(load):
    trace = load("Index,KernelName,BeginNs,EndNs\n0,k,14496916400818857.0,14496916400818858.00\n")

    assert trace.kernels[["begin_ns", "duration_ns"]].to_numpy().tolist() == [[14496916400818857, 1]]


@pytest.mark.parametrize(
    "row",
    [
        "2,k,1",
        "2,k," + "1," * 25 + "1",
        '2,"k cut sho',
        "2,k" + ",0" * 18 + ",soon,9,9",
        "Total" + "," * 22,
        "," * 19 + "ns,ns,ns,ns",
        V1_CSV.split("\n")[0],
    ],
)
def test_a_bad_row_is_skipped_counted_and_located(load, row):
    header, first, second = V1_CSV.splitlines()

    trace = load("\n".join([header, first, row, second]) + "\n")

    assert totals(trace) == TWO_DISPATCHES
    assert any("skipped 1 " in warning and "line 3" in warning for warning in trace.warnings)


def test_bad_utf8_is_replaced_with_a_warning(load):
    for kind in ("v1", "v1 JSON"):
        trace = load(TEXTS[kind].encode().replace(b"void k", b"void \xb5"))
        assert totals(trace) == [[NAME.replace("k", "\ufffd"), 2, 400]]
        assert "not UTF-8" in trace.warnings[0]


def test_impossible_times_are_flagged_and_do_not_set_the_window(load):
    trace = load(
        V1_CSV.replace("5000000900,5000001000", "5000000900,17")
        + V1_CSV.splitlines()[2].replace("2300", "1300")
    )

    assert trace.breakdown()["window_ns"].tolist() == [300]
    assert [
        "end before they begin" in trace.warnings[0],
        "before they were launched" in trace.warnings[1],
    ] == [True, True]


def test_statistics_that_no_kernel_could_have_are_flagged_beside_their_dispatches(load):
    load(V1_CSV.replace("5000000900,5000001000", "5000000900,17"), "r.csv")

    trace = load(TEXTS["v1 stats"].replace("400,200", "661678708864,330839354432"), "r.stats.csv")

    assert "impossible timestamps" in trace.warnings[0]


def test_statistics_of_api_calls_are_not_kernels(load):
    trace = load('"Name","Calls","TotalDurationNs"\n"hipMalloc",2,50\n"hipFree",1,5\n')

    assert totals(trace) == [] and trace.stats("hip")["total_ns"].tolist() == [50, 5]


@pytest.mark.parametrize("block_bytes", [7, 64, 300])
@pytest.mark.parametrize("kind", TEXTS)
def test_the_result_does_not_depend_on_where_blocks_end(tmp_path, monkeypatch, kind, block_bytes):
    path = samples.write(tmp_path, kind)
    whole = rp.load(path)
    monkeypatch.setattr(input_file.Source.blocks, "__defaults__", (block_bytes,))
    monkeypatch.setattr(json_stream, "BLOCK_BYTES", block_bytes)

    pieces = rp.load(path)

    assert totals(pieces) == TWO_DISPATCHES and pieces.warnings == []
    pd.testing.assert_frame_equal(pieces.kernels, whole.kernels)


def test_json_may_be_minified_reordered_or_a_bare_array(load):
    document = json.loads(TEXTS["v1 JSON"])

    for text in (
        json.dumps(document, separators=(",", ":"), sort_keys=True),
        json.dumps(document["traceEvents"]),
    ):
        assert totals(load(text)) == TWO_DISPATCHES


def test_an_event_with_rocprofs_unescaped_quote_is_skipped(load):
    trace = load(TEXTS["v1 JSON"].replace('"hipLaunchKernel"', '"say "hi""', 2))

    assert totals(trace) == TWO_DISPATCHES and len(trace.api) == 1
    assert "skipped 1 damaged" in trace.warnings[0]


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_truncated_json_keeps_its_whole_events_and_is_marked_partial(load, wrap):
    text = TEXTS["v1 JSON"].encode()

    trace = load(wrap(text[: text.index(b'"25300"')]))

    assert totals(trace) == [[NAME, 1, 100]] and trace.partial


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"pmc: SQ_WAVES\n", "not a profile in any format"),
        (b"PK\x03\x04", "zip archive or a spreadsheet"),
        (b'{"args":{"name":"COPY"},"ph":"M","pid":1}', "not a usable trace"),
        (b',{"args":{"name":"COPY"},"ph":"M","pid":1}', "not a usable trace"),
        (b"Index,KernelName,BeginNs\n0,k,1,5\n", "no row can be read.*line 2"),
        (b'{"traceEvents":[{"ph":"X","x":' + b"[" * 100_000, "nest deeper than the limit"),
        (b"SQLite format 3\0" + bytes(600), "database cannot be read"),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_is_refused_with_the_cause(load, content, message):
    with pytest.raises(rp.RocprofError, match=f"profile: .*{message}"):
        load(content)


@pytest.mark.parametrize("start", [b"Index,KernelName\n0,", b'{"traceEvents":[{"ph":"X","name":"'])
def test_a_record_past_the_limit_is_refused(load, monkeypatch, start):
    for module in (input_file, json_stream):
        monkeypatch.setattr(module, "MAX_RECORD_BYTES", 1 << 20)

    with pytest.raises(rp.RocprofError, match="a record is longer than the limit"):
        load(start + b"k" * (5 << 20))


def test_a_file_that_expands_without_end_is_refused(load, monkeypatch):
    monkeypatch.setattr(input_file, "FREE_EXPANSION_BYTES", 1 << 20)

    with pytest.raises(rp.RocprofError, match="expands more than 200 times"):
        load(gzip.compress(b'{"traceEvents":[' + b" " * (20 << 20)))


def test_a_view_that_never_ends_is_refused(tmp_path, monkeypatch):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) AS name FROM n"
    monkeypatch.setitem(
        samples.DATABASES,
        "endless",
        f"CREATE TABLE rocpd_kernel_dispatch (a); CREATE VIEW kernels AS {endless}",
    )

    with pytest.raises(rp.RocprofError, match="far more work than its size explains"):
        rp.load(samples.write(tmp_path, "endless"))


def test_a_file_with_too_many_damaged_records_is_refused(load, monkeypatch):
    monkeypatch.setattr(input_file, "MAX_DAMAGED_RECORDS", 100)

    with pytest.raises(rp.RocprofError, match=":4: more than the limit of 100 records are damaged"):
        load(V1_CSV.encode() + b"1,2,3\n" * 101)


def test_a_record_of_too_many_parts_is_refused(load):
    with pytest.raises(rp.RocprofError, match="limit of 500,000 values"):
        load(b'{"traceEvents":[{"ph":"X","args":[' + b"[]," * 3_000_000 + b"[]]}]}")


@pytest.mark.parametrize(("total_ns", "names"), [(500, ["Total", "b", "a"]), (400, ["b", "a"])])
def test_a_row_named_total_is_a_kernel_unless_it_is_the_sum(load, total_ns, names):
    text = f"Name,Calls,TotalDurationNs\na,1,100\nb,1,300\nTotal,2,{total_ns}\n"

    assert load(text.encode()).stats()["name"].tolist() == names


def test_fractions_of_a_nanosecond_are_kept_in_sums(load):
    lines = [f"{n},{'ab'[n % 2]},{1000 * n}.6,{1000 * n + 100}.{'19'[n % 2]}\n" for n in range(1, 101)]
    events = [{"ph": "X", "cat": "kernel", "name": "k", "ts": n, "dur": 0.1004} for n in range(100)]

    from_csv = load("".join(["Index,KernelName,BeginNs,EndNs\n", *lines]).encode()).stats()
    from_json = load(json.dumps({"traceEvents": events}).encode()).stats()

    assert from_csv["total_ns"].tolist() == [5015, 4975]  # 50 of 100.3 ns, and 50 of 99.5
    assert from_json["total_ns"].tolist() == [10_040]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Index,BeginNs,EndNs\n0,1,2\n", "lacks a column such as 'kernelname'"),
        ("Dispatch_Id,Kernel_Name,Counter_Value\n1,k,5\n1,k,6\n", "lacks a column such as 'countername'"),
        ("Index;KernelName;BeginNs;EndNs\n0;k;1.000;1.100\n", "1.000 may have a decimal mark or a thousands"),
    ],
)
def test_a_table_that_cannot_be_understood_is_refused_with_the_cause(load, text, words):
    with pytest.raises(rp.RocprofError, match=words):
        load(text.encode())


def test_a_row_of_sums_below_activity_is_no_kernel(load):
    text = "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp\nHIP_OPS_DOMAIN,,k,1,3\nTotal,,,1,3\n"

    assert load(text.encode()).stats()["name"].tolist() == ["k"]


def test_a_description_of_the_gpu_survives_a_spreadsheet(load):
    text = "gpu_arch;cu_per_gpu;max_sclk\n;CUs;MHz\ngfx90a;1,10E+02;1.500\n"

    assert load(text.encode()).roofs().set_index("roof")["rate"]["VALU FP32"] == 128 * 110 * 1.5
