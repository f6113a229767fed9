import csv
import json

import jsonschema
import pandas as pd
import pyarrow.parquet
import pytest

import rocprof_py as rp
from rocprof_py.api.convert import convert
from rocprof_py.formats.io import stamp
from rocprof_py.formats.registry import read_file
from rocprof_py.resources import SCHEMAS
from rocprof_py.trace import schema
from rocprof_py.trace.model import TraceData, concat, make_table
from tests.traces import small_run, table, two_ranks

TABLES = ("kernels", "api", "copies", "ranges", "migrations", "mpi", "messages")
LAUNCH_DETAILS = [
    *("dispatch_id", "queue_index", "dispatch_ns", "complete_ns", "grid_size", "workgroup_size", "grid_x"),
    *(
        "workgroup_x",
        "lds_bytes",
        "scratch_bytes",
        "arch_vgprs",
        "accum_vgprs",
        "sgprs",
        "wave_size",
        "signal",
    ),
    "code_address",
]


def everything():
    place = {"pid": 10, "tid": 11, "device": 0}
    barriers = table("barriers", ("<barrier packet>", 1_013_000, 1_014_000), stream=1, queue=0, **place)
    migrations = table("migrations", ("fault", 1_013_000, 1_013_500), direction="HtoD", bytes=4096, **place)
    return small_run().replace(barriers=barriers, migrations=migrations).with_info(partial=True)


def comparable(frame, suffix):
    """The launch's kernel is added to a call's arguments, and the JSON has no launch sizes."""
    dropped = ["args"] * (suffix in ("db", "json")) + LAUNCH_DETAILS * (suffix == "json")
    frame = frame.drop(columns=dropped, errors="ignore").astype({"name": str})
    return frame.sort_values(["begin_ns", "rank", "name"], ignore_index=True)


@pytest.mark.parametrize("make", [everything, lambda: concat(two_ranks())])
@pytest.mark.parametrize("suffix", ["parquet", "db", "json", "pftrace"])
def test_our_files_give_back_what_was_written(tmp_path, suffix, make):
    original = rp.Trace(make())

    original.save(tmp_path / f"out.{suffix}")
    copy = rp.load(tmp_path / f"out.{suffix}")

    for name in TABLES:
        pd.testing.assert_frame_equal(
            comparable(getattr(copy, name), suffix), comparable(getattr(original, name), suffix)
        )
    assert (copy.simulated, copy.partial, copy.warnings) == (original.simulated, original.partial, [])


def test_a_csv_of_a_simulated_run_is_still_marked(tmp_path):
    rp.Trace(small_run()).save(tmp_path / "out.csv")

    assert rp.load(tmp_path / "out.csv").simulated


def test_parquet_follows_the_schemas_and_opens_in_pandas(tmp_path):
    rp.Trace(concat([everything(), *two_ranks()])).save(tmp_path / "out.parquet")
    tables, run = (json.loads((SCHEMAS / f"{name}.schema.json").read_text()) for name in ("tables", "run"))

    for path in (tmp_path / "out.parquet").glob("*/*.parquet"):
        stored = pyarrow.parquet.read_table(path)
        jsonschema.validate({path.parent.name: stored.to_pylist()}, tables)
        jsonschema.validate(json.loads(stored.schema.metadata[b"rocprof-py"]), run)
    assert len(pd.read_parquet(tmp_path / "out.parquet/mpi")) == 6


def test_the_schema_of_the_tables_is_that_of_the_code():
    assert json.loads((SCHEMAS / "tables.schema.json").read_text()) == schema.json_schema()


@pytest.mark.parametrize("suffix", ["parquet", "db", "json", "pftrace"])
def test_a_newer_version_is_refused(tmp_path, monkeypatch, suffix):
    with monkeypatch.context() as patch:
        patch.setattr(stamp, "VERSION", schema.VERSION + 1)
        rp.Trace(small_run()).save(tmp_path / f"out.{suffix}")

    with pytest.raises(rp.RocprofError, match=f"version {schema.VERSION + 1} of rocprof-py's format"):
        rp.load(tmp_path / f"out.{suffix}")


def test_a_workload_has_what_rocprof_compute_needs_and_reads_back(tmp_path):
    trace = small_run()
    kernels = trace.kernels.append_column("SQ_LEVEL_WAVES", [[0] * 4]).append_column(
        "SQ_ACCUM_PREV_HIRES", [[5, 6, 7, 8]]
    )

    rp.Trace(trace.replace(kernels=kernels)).save(tmp_path / "workload", "workload")

    def rows(name):
        with (tmp_path / "workload" / f"{name}.csv").open() as file:
            return list(csv.DictReader(file))

    assert {"Dispatch_ID", "Kernel_Name", "GPU_ID", "Start_Timestamp", "End_Timestamp", "SQ_WAVES"} < set(
        rows("pmc_perf")[0]
    )
    assert [row["SQ_ACCUM_PREV_HIRES"] for row in rows("SQ_LEVEL_WAVES")] == ["5", "6", "7", "8"]
    assert [rows("sysinfo")[0][key] for key in ("gpu_arch", "cu_per_gpu", "num_xcd", "version")] == [
        "gfx90a",
        "110",
        "1",
        "3",
    ]
    assert float(rows("roofline")[0]["FP64Flops"]) == pytest.approx(23_936)
    again = rp.load(tmp_path / "workload")
    assert again.simulated and again.kernels["SQ_LEVEL_WAVES_ACCUM"].tolist() == [5, 6, 7, 8]


def test_a_workload_describes_its_system_in_the_columns_of_a_real_one(tmp_path, corpus):
    real = corpus / "compute/optiq-csv"

    rp.load(real).save(tmp_path / "workload", "workload")

    theirs, ours = (pd.read_csv(directory / "sysinfo.csv") for directory in (real, tmp_path / "workload"))
    assert set(theirs.columns) - set(ours.columns) == {"chip_id"}
    sizes = [
        "gpu_arch",
        "gpu_l1",
        "gpu_l2",
        "cu_per_gpu",
        "se_per_gpu",
        "max_sclk",
        "total_l2_chan",
        "hbm_bw",
        "num_xcd",
    ]
    assert ours[sizes].equals(theirs[sizes])


def test_hundreds_of_overlapping_kernels_stay_kernels_in_json(tmp_path):
    kernels = table("kernels", *(("k", 1 + n, 1000 + n) for n in range(250)), device=0, stream=0)

    rp.Trace(TraceData(kernels=kernels)).save(tmp_path / "r.json")

    assert len(rp.load(tmp_path / "r.json").kernels) == 250


def test_parquet_keeps_columns_that_are_constant_or_empty_in_only_some_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr("rocprof_py.formats.parquet._ROWS_PER_GROUP", 2)
    cells = {
        "name": ["a", "a", "b", None, "b", "a"],
        "begin_ns": [10, 20, 30, 40, 50, 60],
        "end_ns": [15, 25, None, None, 55, 65],
        "lds_bytes": [7, 7, 7, None, 0, 0],
        "signal": [2**64 - 1, 2**64 - 1, None, None, 1, 2],
    }
    convert(TraceData(kernels=make_table("kernels", cells)), tmp_path / "run.parquet")

    kernels = read_file(tmp_path / "run.parquet" / "kernels" / "all.parquet").kernels

    assert kernels.select(list(cells)).to_pydict() == cells
