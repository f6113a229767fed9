"""Rows that share a dispatch's number: passes count once, and instances are added."""

import gzip
import json

import pytest

import rocprof_py as rp
from rocprof_py.formats.io import input_file

LONG = "Dispatch_Id,Process_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n"
SYSINFO = "workload_path,gpu_model,gpu_arch,cu_per_gpu,max_sclk\nw,MI300X_A1,gfx942,304,2100\n"


def long(*rows):
    """From (dispatch, pid, counter, value, begin) rows of 1 µs each. A begin of 0 is no time at all."""
    lines = (f"{n},{pid},k,{name},{value},{at},{at and at + 1000}\n" for n, pid, name, value, at in rows)
    return LONG + "".join(lines)


def waves_and_time(trace):
    return trace.kernels["SQ_WAVES"].tolist(), trace.stats()["total_ns"].sum()


@pytest.mark.parametrize(
    ("rows", "waves", "total_ns"),
    [
        pytest.param([(1, 7, "SQ_WAVES", 25, 5000)] * 4, [100], 1000, id="instances"),
        pytest.param(
            [(1, 7, "SQ_WAVES", 50, 5000), (1, 7, "SQ_INSTS", 1, 5000)] * 2, [100], 1000, id="by die"
        ),
        pytest.param(
            [(1, 7, "SQ_WAVES", 50, at) for at in (5000, 5000, 9000, 9000)], [100], 1000, id="both at once"
        ),
        pytest.param(
            [(1, 7, name, 100, 0) for name in ("SQ_WAVES", "SQ_INSTS", "SQ_WAVES", "SQ_CYCLES")],
            [100],
            0,
            id="passes without times",
        ),
        pytest.param(
            [(n, 7, "SQ_WAVES", 100 * n, 0) for n in (1, 2, 1, 2)], [100, 200], 0, id="files end to end"
        ),
        pytest.param(
            [(1, 7, "SQ_WAVES", 100, 5000), (1, 8, "SQ_WAVES", 100, 9000), (1, 8, "SQ_INSTS", 1, 9000)],
            [100],
            1000,
            id="a process for each pass",
        ),
        pytest.param(
            [(1, pid, "SQ_WAVES", 100, 5000) for pid in (7, 8)], [100, 100], 2000, id="two processes"
        ),
    ],
)
@pytest.mark.parametrize("block_bytes", [40, 1 << 20])
def test_a_row_per_value(tmp_path, monkeypatch, rows, waves, total_ns, block_bytes):
    monkeypatch.setattr(input_file.Source.blocks, "__defaults__", (block_bytes,))
    (tmp_path / "r.csv").write_text(long(*rows))

    assert waves_and_time(rp.load(tmp_path / "r.csv")) == (waves, total_ns)


def test_a_replayed_dispatch_counts_once_though_the_tracer_saw_it_twice(tmp_path):
    (tmp_path / "7_counter_collection.csv").write_text(
        long(*((1, 7, "SQ_WAVES", 100, at) for at in (5000, 9000)))
    )
    (tmp_path / "7_kernel_trace.csv").write_text(
        "Kind,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp\nK,1,k,5000,6000\nK,1,k,9000,10000\n"
    )

    trace = rp.load(tmp_path)

    assert waves_and_time(trace) == ([100], 1000)
    assert trace.losses[["name", "count"]].values.tolist() == [["joined_passes", 1]]


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        ("XCC_Index,SQ_WAVES,VALUBusy", ["0,60,10,5000,6000", "1,40,30,5000,6000"]),
        ("SQ_WAVES,SQ_INSTS,VALUBusy", ["100,1,,5000,6000", "100,,20,9000,10000"]),
    ],
)
def test_a_column_per_counter(tmp_path, columns, rows):
    header = f"Dispatch_ID,Kernel_Name,{columns},Start_Timestamp,End_Timestamp"
    (tmp_path / "r.csv").write_text("\n".join([header, *(f"0,k,{row}" for row in rows)]))

    trace = rp.load(tmp_path / "r.csv")

    assert waves_and_time(trace) == ([100], 1000) and trace.kernels["VALUBusy"].tolist() == [20]


def test_records_of_json_are_passes_and_their_values_instances(tmp_path):
    record = {
        "dispatch_data": {"dispatch_info": {"kernel_id": 1, "dispatch_id": 1}},
        "records": [{"counter_id": {"handle": 3}, "value": 50}] * 2,
    }
    process = {
        "metadata": {"pid": 7},
        "counters": [{"id": {"handle": 3}, "name": "SQ_WAVES"}],
        "callback_records": {"counter_collection": [record, record]},
    }
    (tmp_path / "r.json").write_text(json.dumps({"rocprofiler-sdk-tool": [process]}))

    assert rp.load(tmp_path / "r.json").kernels["SQ_WAVES"].tolist() == [100]


@pytest.mark.parametrize("zipped", [False, True])
def test_a_workload_with_a_file_per_pass_is_one_run(tmp_path, zipped):
    (tmp_path / "sysinfo.csv").write_text(SYSINFO)
    passes = {"0": "SQ_WAVES", "1": "SQ_INSTS", "SQ_LEVEL_WAVES_ACCUM": "SQ_LEVEL_WAVES_ACCUM"}
    for number, (name, counter) in enumerate(passes.items(), 1):
        text = long(*((n, "", counter, 100, 10**6 * number + 5000 * n) for n in (0, 1))).encode()
        path = tmp_path / f"results_pmc_perf_{name}.csv{'.gz' * zipped}"
        path.write_bytes(gzip.compress(text) if zipped else text)

    trace = rp.load(tmp_path)

    assert waves_and_time(trace) == ([100, 100], 2000) and trace.warnings == []
    assert list(trace.counters().columns[3:]) == list(passes.values()) and "MI300X" in repr(trace)


def test_csv_files_converted_from_a_database_link_each_process_to_its_own_calls(tmp_path):
    (tmp_path / "out_regions_trace.csv").write_text(
        "Guid,Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
        "a,HIP_RUNTIME_API_EXT,hipLaunchKernel,7,70,1,1000,1100\n"
        "b,HIP_RUNTIME_API_EXT,hipLaunchKernel,8,80,1,2000,2100\n"
    )
    (tmp_path / "out_kernel_trace.csv").write_text(
        "Guid,Kind,Graph_Exec_Id,Thread_Id,Dispatch_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n"
        "a,KERNEL_DISPATCH,0,70,1,k,1,1300,1400\nb,KERNEL_DISPATCH,0,80,1,k,1,2500,2600\n"
    )

    trace = rp.load(tmp_path)

    assert (
        trace.launch_latency()["latency_ns"].tolist() == [300, 500] and "Graph_Exec_Id" not in trace.kernels
    )
