"""Options that shape the trace and its files."""

import json
import re
import sqlite3
from pathlib import Path

import jsonschema
import pytest

from rocprof_py import resources
from tests import perfetto_processor
from tests.command import REPOSITORY, calls, column, rows, script, slices


def test_the_main_job(rocprof):
    outcome = rocprof("--stats", "--hip-trace", "--pftrace", REPOSITORY / "examples" / "app.py")

    suffixes = {path.name.removeprefix("results") for path in Path().iterdir()}
    assert suffixes == {
        ".csv",
        ".stats.csv",
        ".hip_stats.csv",
        ".copy_stats.csv",
        ".db",
        ".json",
        ".pftrace",
        ".sysinfo.txt",
    }
    assert "simulating" in outcome.err
    assert "warning" not in outcome.err
    for total in rows("results.stats.csv"):
        durations = [int(row["DurationNs"]) for row in rows() if row["KernelName"] == total["Name"]]
        assert (len(durations), sum(durations)) == (int(total["Calls"]), int(total["TotalDurationNs"]))
    operations = len(rows()) + sum(calls("results.copy_stats.csv").values())
    for name in ("results.json", "results.pftrace"):
        loaded = perfetto_processor.load(name)
        assert loaded.errors == []
        assert len(loaded.slices) == operations + sum(calls("results.hip_stats.csv").values())
        assert len(loaded.flows) >= operations


@pytest.mark.parametrize(
    ("options", "real"),
    [(["--stats"], "laplacian/results.csv"), (["--hsa-trace", "--hip-trace"], "course-sys-trace/result.csv")],
)
def test_files_look_like_real_ones(rocprof, corpus, options, real):
    rocprof(*options, script("launch()"))

    def form(path):
        header, row = Path(path).read_text().splitlines()[:2]
        return header, re.sub(r"\d+", "0", re.sub(r'"[^"]*"', '""', row))

    real = corpus / "v1" / real
    assert form("results.csv") == form(real)
    assert form("results.stats.csv") == form(real.with_suffix(".stats.csv"))


def test_a_dispatch_row(rocprof):
    rocprof(
        "--timestamp",
        "on",
        "--gcds",
        "3",
        script("hip.select_device(2); launch(blocks=5); print(os.getpid())"),
    )

    (row,) = rows()
    assert [row[name] for name in ("Index", "KernelName", "gpu-id", "grd", "wgr", "lds")] == [
        "0",
        "add.kd",
        "2",
        "320",
        "64",
        "0",
    ]
    assert int(row["DispatchNs"]) < int(row["BeginNs"]) < int(row["EndNs"]) < int(row["CompleteNs"])
    assert sorted(path.name for path in Path().glob("results*")) == ["results.csv", "results.sysinfo.txt"]


def test_lower_layers_lie_inside_their_hip_calls(rocprof):
    rocprof("--sys-trace", "--kfd-trace", script("launch().copy_to_host()"))

    with sqlite3.connect("results.db") as database:
        for inner, outer in (("HSA", "HIP"), ("KFD", "HSA")):
            inside = "o.BeginNs <= i.BeginNs AND i.EndNs <= o.EndNs"
            query = f"SELECT 0, count(o.Name) FROM {inner} i LEFT JOIN {outer} o ON {inside} GROUP BY i.rowid"
            assert {count for _, count in database.execute(query)} == {1}
        (arguments,) = database.execute("SELECT args FROM HIP WHERE Name = 'hipMalloc'").fetchone()
    assert re.fullmatch(r"\( ptr\(0x[0-9a-f]+\) size\(1024\)\)", arguments)
    assert calls("results.hsa_stats.csv")["hsa_amd_memory_async_copy"] == 2


@pytest.mark.parametrize(
    ("option", "sources"),
    [
        ("--hsa-trace", ["hsa_amd_memory_async_copy", "hsa_dispatch"]),
        ("--sys-trace", ["hipLaunchKernel", "hipMemcpy"]),
    ],
)
def test_arrows_run_from_calls_to_their_work(rocprof, option, sources):
    rocprof(option, script("launch()"))

    assert [flow[0] for flow in perfetto_processor.load("results.json").flows] == sources


def test_ranges_marks_and_renaming(rocprof):
    body = """
        import threading
        roctx.mark('say "hi"')
        first = roctx.start("elsewhere")
        with roctx.range("outer"):
            with roctx.range("inner"):
                launch()
            thread = threading.Thread(target=roctx.stop, args=(first,)); thread.start(); thread.join()
        launch("twice")
        roctx.pop()
        roctx.push("open")
    """
    outcome = rocprof("--hip-trace", "--roctx-trace", "--roctx-rename", script(body))

    spans = {
        event["name"]: (int(event["args"]["BeginNs"]), int(event["args"]["EndNs"]))
        for event in slices()
        if event["pid"] == 0
    }
    assert set(spans) == {'say "hi"', "elsewhere", "outer", "inner", "open"}
    assert (
        spans["outer"][0] < spans["inner"][0] < spans["inner"][1] < spans["elsewhere"][1] < spans["outer"][1]
    )
    assert [event["name"] for event in slices() if event["pid"] == 6] == ["inner", "twice.kd"]
    assert "1 roctx ranges were never closed" in outcome.err
    assert "1 roctx pops or stops had no open range" in outcome.err


def test_tracing_starts_and_stops_on_request(rocprof):
    rocprof(
        "--hip-trace",
        "--trace-start",
        "off",
        script("launch(); roctx.resume(); launch('twice'); roctx.pause(); launch()"),
    )

    assert (column("Index"), calls("results.hip_stats.csv")["hipLaunchKernel"]) == (["1"], 1)


def test_a_trace_period_records_its_windows(rocprof):
    body = "y = launch()\nfor _ in range(1000): kernels['add']((1,), (64,), (y,)); hip.synchronize()"
    rocprof("--host-time", "none", "--timestamp", "on", "--trace-period", "1ms:1ms:4ms", script(body))

    # Without host time, the clock starts at one second.
    phases = [(int(time) - 1_001_000_000) % 4_000_000 for time in column("DispatchNs")]
    assert 200 < len(phases) < 300
    assert max(phases) < 1_002_000


def test_without_host_time_the_timeline_repeats(rocprof):
    timelines = []
    for delay in (0, 0.05):
        rocprof(
            "--host-time", "none", "--sys-trace", script(f"launch(); time.sleep({delay}); launch('twice')")
        )
        timelines.append([(event["name"], event["ts"], event["dur"]) for event in slices()])

    assert timelines[0] == timelines[1]


@pytest.mark.parametrize("host_time", ["real", "none"])
def test_timers_read_the_simulated_clock_and_timeouts_stay_real(rocprof, host_time):
    body = """
        import threading
        from rocprof_py.runtime.api import paused
        y = launch(); hip.synchronize()
        def uptime(): return float(open("/proc/uptime").read().split()[0])
        clocks = (time.perf_counter, time.time, time.monotonic)
        before = [clock() for clock in clocks]
        with paused():
            time.sleep(0.3)
        hip.stream()
        print(*(clock() - start for clock, start in zip(clocks, before)))
        start = uptime(); time.sleep(0.1); threading.Event().wait(0.1); print(uptime() - start)
    """
    *timers, waited = map(float, rocprof("--host-time", host_time, script(body)).out.split())

    # Creating a stream takes 6.8 ms, and a float resolves the time of day to a quarter of a microsecond.
    assert all(0.0068 - 1e-6 <= seconds < 0.25 for seconds in timers), timers
    assert waited >= 0.18


def test_real_timers(rocprof):
    body = """
        from rocprof_py.runtime.api import paused
        start = time.time()
        with paused():
            time.sleep(0.2)
        print(time.time() - start)
    """

    assert float(rocprof("--real-timers", script(body)).out) >= 0.2


def test_migrations_are_traced(rocprof):
    body = """
        from rocprof_py.runtime import api
        for prefetch in (False, True):
            y = hip.managed_array(1 << 16, np.float32)
            if prefetch:
                api.mem_prefetch_async(y.ctypes.data, y.nbytes, 0)
            kernels["add"]((1024,), (64,), (y,))
    """
    rocprof("--hip-trace", script(body))

    moves = {row["Name"]: int(row["TotalDurationNs"]) for row in rows("results.migration_stats.csv")}
    touched, prefetched = map(int, column("DurationNs"))
    assert set(moves) == {"PageFaultHostToDevice", "PrefetchHostToDevice"}
    assert touched - prefetched == pytest.approx(moves["PageFaultHostToDevice"], abs=500)


def test_the_rc_file_gives_defaults_that_options_override(rocprof):
    Path("rpl_rc.xml").write_text("<defaults\n  basenames=on\n  timestamp=on\n></defaults>")
    program = script(
        """hip.RawKernel("namespace n { __global__ void k(int) {} }", "n::k")((1,), (1,), (np.int32(0),))"""
    )

    rocprof(program)
    assert (column("KernelName"), "BeginNs" in rows()[0]) == (["k"], True)
    rocprof("--basenames", "off", "--compat", "5.2", program)
    assert (column("KernelName"), "fbar" in rows()[0]) == (["n::k(int) [clone .kd]"], True)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--stats", "--timestamp", "off"], "stats enabled with disabled timestamps"),
        (["--flush-rate", "10"], "invalid time value format (10)"),
        (["--flush-rate", "0ms"], "cannot be 0"),
        (["--trace-period", "1s:2s:1s"], "the length must be"),
        (["-o", "out.txt"], "file name must have .CSV extension"),
        (["-o", "/proc/none/out.csv"], "cannot write the results here"),
        (["-o", "%env{NOT_SET}%.csv"], "NOT_SET"),
        (["-i", "absent.txt"], "Input file 'absent.txt' not found"),
        (["--device", "mi300"], "mi250x"),
        (["--tool-version", "2"], "version 1"),
        (["--max-dispatches", "0"], "--max-dispatches cannot be 0"),
        (["--kernel-timeout", "nan"], "--kernel-timeout cannot be nan"),
        (["--stat"], "--stats"),
        (["absent.py"], "no such program"),
    ],
)
def test_bad_options_end_before_the_program_starts(rocprof, words, complaint):
    assert complaint in rocprof(*words, "touch", "started", status=1).err
    assert not Path("started").exists()


def test_options_without_effect_are_accepted(rocprof):
    options = "--timestamp off --stats --flush-rate 10ms --ctx-limit 5 --ctx-wait on --obj-tracking off"

    assert "count(0)" in rocprof(*options.split(), "--heartbeat", "1", "sleep", "1.3").err


def test_info(rocprof):
    text, document = (
        rocprof("info", "--device", "mi210", "--gcds", "2").out,
        json.loads(rocprof("info", "--json").out),
    )

    assert re.findall(r"^  Name: +(gfx\w+)", text, re.MULTILINE) == ["gfx90a"] * 2
    assert len(re.findall(r"Compute Unit: +104$", text, re.MULTILINE)) >= 2
    jsonschema.validate(document, json.loads((resources.SCHEMAS / "info.schema.json").read_text()))
