"""Collecting counters. The test kernels have one wave in each block, so SQ_WAVES tells dispatches apart."""

import sqlite3
from pathlib import Path

import pytest

import rocprof_py as rp
from rocprof_py.recording import spool
from tests.command import PRELUDE, REPOSITORY, calls, column, rows, script
from tests.released import samples

TWO_PASSES = "pmc: SQ_WAVES\npmc: SQ_ITEMS Wavefronts\n"
SIX_LAUNCHES = "for blocks in range(1, 7): launch('add' if blocks % 2 else 'twice', blocks)"


def counters(text, name="in.txt"):
    Path(name).write_text(text)
    return name


def test_dispatches_that_were_recorded_out_of_order_keep_their_counters(tmp_path):
    (raw,) = (samples.unpack(tmp_path) / "raw/rank0").iterdir()
    for table, suffix in [("dispatches", "rows"), ("counters", "text")]:
        (path,) = raw.rglob(f"{table}.{suffix}")
        size = getattr(spool.read_table(path.parent, table), suffix).nbytes // 2
        data = path.read_bytes()
        path.write_bytes(data[size : 2 * size] + data[:size] + data[2 * size :])

    kernels = rp.load(raw).kernels

    assert kernels[["dispatch_id", "grid_size", "SQ_WAVES"]].to_numpy().tolist() == [[0, 256, 4], [1, 512, 8]]


def test_the_standard_passes_on_jacobi_agree_with_a_single_pass(rocprof):
    program = [REPOSITORY / "examples" / "jacobi.py", "--size", "64", "--iterations", "2"]

    outcome = rocprof("-i", "standard", "-o", "three.csv", *program)
    rocprof("-i", "standard", "--single-pass", "-o", "one.csv", *program)

    three, one = ([list(row.items())[17:] for row in rows(name)] for name in ("three.csv", "one.csv"))
    assert "pass 3 of 3" in outcome.err
    assert three == one
    assert all(len(row) == 20 and all(value for _, value in row) for row in three)


def test_counters_combine_with_traces_and_each_pass_runs_once(rocprof):
    outcome = rocprof(
        "-i", counters(TWO_PASSES + "hip: hipMalloc"), "--hip-trace", script("launch(); print('ran')")
    )

    (row,) = rows("in.csv")
    assert (outcome.out, row["SQ_WAVES"], row["SQ_ITEMS"], row["Wavefronts"]) == (
        "ran\nran\n",
        "4",
        "256",
        "4",
    )
    assert calls("in.hip_stats.csv") == {"hipMalloc": 1}


@pytest.mark.parametrize(
    ("name", "text", "indices"),
    [
        ("in.txt", "pmc: SQ_WAVES\nrange: 1:5\nkernel: wic", ["1", "3"]),
        ("in.txt", "pmc: SQ_WAVES\ngpu: 1", []),
        (
            "in.yml",
            "jobs:\n- pmc: [SQ_WAVES]\n  kernel_exclude_regex: ^tw\n  kernel_iteration_range: 2-3",
            ["2", "4"],
        ),
    ],
)
def test_filters_apply_to_counters_and_never_to_traces(rocprof, name, text, indices):
    outcome = rocprof("-i", counters(text, name), "--hip-trace", script(SIX_LAUNCHES))

    assert column("Index", "in.csv") == indices
    assert column("SQ_WAVES", "in.csv") == [str(int(index) + 1) for index in indices]
    assert calls("in.hip_stats.csv")["hipLaunchKernel"] == 6
    assert ("match none of the 6" in outcome.err) == (not indices)


def test_without_a_trace_the_statistics_are_those_of_the_filtered_rows(rocprof):
    rocprof("-i", counters("pmc: SQ_WAVES\nrange: 3:"), "--stats", script(SIX_LAUNCHES))

    assert calls("in.stats.csv") == {"twice.kd": 2, "add.kd": 1}


def test_hot_spots_cover_the_same_dispatches_as_the_counters(rocprof):
    rocprof("-i", counters("pmc: SQ_INSTS\nrange: 3:"), "--stats", "--hotspots", script(SIX_LAUNCHES))

    with sqlite3.connect("in.db") as database:
        (table,) = database.execute(
            "SELECT name FROM sqlite_master WHERE name LIKE '%instructions'"
        ).fetchone()
        (executed,) = database.execute(f"SELECT sum(executions) FROM {table}").fetchone()
    assert executed == sum(map(int, column("SQ_INSTS", "in.csv")))


def test_passes_that_launch_differently_give_blanks_and_never_mixed_rows(rocprof):
    body = """
        second = os.path.exists("seen"); open("seen", "w").close()
        plans = [("add", 1), ("add", 3), ("twice", 2)], [("twice", 2), ("add", 1), ("add", 9)]
        for name, blocks in plans[second]:
            launch(name, blocks)
    """
    outcome = rocprof("-i", counters(TWO_PASSES), script(body))

    assert [(row["SQ_WAVES"], row["SQ_ITEMS"]) for row in rows("in.csv")] == [
        ("1", "64"),
        ("3", ""),
        ("2", "128"),
    ]
    assert "pass 2 launched differently" in outcome.err


def test_a_failure_in_any_pass_is_the_status(rocprof):
    body = "launch(); first = not os.path.exists('seen'); open('seen', 'w').close(); sys.exit(3 * first)"

    rocprof("-i", counters(TWO_PASSES), script(body), status=3)

    assert column("SQ_ITEMS", "in.csv") == ["256"]


def test_own_metrics_verbose_columns_and_counters_that_are_not_modelled(rocprof):
    Path("m.xml").write_text(
        '#include "gfx_metrics.xml"\n<global><metric name=Lanes expr=SQ_ITEMS/SQ_WAVES ></metric></global>'
    )

    outcome = rocprof("-m", "m.xml", "--verbose", "-i", counters("pmc: Lanes SQ:999"), script("launch()"))

    assert list(rows("in.csv")[0].items())[17:] == [
        ("SQ_ITEMS", "256"),
        ("SQ_WAVES", "4"),
        ("SQ:999", ""),
        ("Lanes", "64.0000000000"),
    ]
    assert "not modelled, so their cells are empty: SQ:999" in outcome.err


@pytest.mark.parametrize(("options", "overlap"), [([], False), (["--parallel-kernels"], True)])
def test_collection_serialises_kernels(rocprof, options, overlap):
    body = """
        source = '__global__ void spin() { for (int i = 0; i < 500000; i++) asm volatile("v_nop"); }'
        spin = hip.RawKernel(source, "spin")
        for stream in [hip.stream(), hip.stream()]:
            spin((1,), (64,), (), stream=stream)
    """
    rocprof(
        "-i", counters("pmc: SQ_WAVES"), "--timestamp", "on", "--host-time", "none", *options, script(body)
    )

    first, second = rows("in.csv")
    assert (int(second["BeginNs"]) < int(first["EndNs"])) == overlap


def test_profiling_a_block_in_this_process():
    program = {}
    exec(PRELUDE, program)
    program["launch"]("twice")

    with rp.profile(counters=["SQ_WAVES", "Wavefronts"]) as run:
        with program["roctx"].range("step"):
            program["launch"](blocks=3)
        with pytest.raises(rp.RocprofError, match="already"), rp.profile():
            pass
    program["launch"]("twice")

    assert run.trace.kernels[["name", "SQ_WAVES", "Wavefronts"]].values.tolist() == [["add", 3, 3.0]]
    assert run.trace.ranges["name"].tolist() == ["step"]
    assert len(run.trace.copies) == 1
