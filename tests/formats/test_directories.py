import pytest

import rocprof_py as rp
from tests.command import script
from tests.formats.samples import NAME, TEXTS, V1_CSV


def write(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def counter_pass(counter, *dispatches):
    rows = [
        f'{n},{n + 100},"{name}",{counter},{value},{n}000,{n}500'
        for n, (name, value) in enumerate(dispatches, 1)
    ]
    return "\n".join(
        [
            "Dispatch_Id,Correlation_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp",
            *rows,
        ]
    )


def test_a_prefix_a_directory_and_a_glob_read_each_event_once(tmp_path):
    write(
        tmp_path,
        {"r.csv": V1_CSV, "r.stats.csv": TEXTS["v1 stats"], "input.txt": "pmc: SQ_WAVES", "notes.json": "{}"},
    )

    for inputs in (
        tmp_path / "r",
        tmp_path,
        f"{tmp_path}/r.*",
        [tmp_path / "r.csv", tmp_path / "r.stats.csv"],
    ):
        trace = rp.load(inputs)
        assert trace.stats()["calls"].tolist() == [2] and trace.warnings == []


def test_passes_join_by_kernel_and_occurrence_and_mismatches_are_left_blank(tmp_path):
    files = {
        "pmc_2/host/71_counter_collection.csv": counter_pass("A", ("x", 1), ("y", 2), ("x", 3)),
        "pmc_10/host/72_counter_collection.csv": counter_pass("B", ("y", 20), ("z", 99), ("x", 10)),
    }

    trace = rp.load(write(tmp_path, files))

    assert trace.kernels[["name", "A", "B"]].fillna({"B": -1}).to_numpy().tolist() == [
        ["x", 1, 10],
        ["y", 2, 20],
        ["x", 3, -1],
    ]
    assert "1 dispatch(es) of the pass with B match none" in trace.warnings[0]


def test_times_come_from_the_pass_without_counters(tmp_path):
    files = {
        "a_counter_collection.csv": counter_pass("A", (NAME, 1), (NAME, 2)),
        "b_kernel_trace.csv": TEXTS["v3"],
    }

    trace = rp.load(write(tmp_path, files))

    assert trace.kernels[["duration_ns", "A"]].to_numpy().tolist() == [[100, 1], [300, 2]]
    assert "times come from the run without counters" in trace.warnings[0]


def test_an_rpl_data_tree_is_not_doubled_by_its_concatenated_files(tmp_path):
    first, second = (f"rpl_data_240101_120000_9/input{number}_results_240101_120000" for number in (0, 1))
    records = TEXTS["v1 results.txt"]
    files = {f"{first}/10_results.txt": records, f"{first}/results.txt": records, f"{first}/log.txt": "hello"}
    files[f"{second}/11_results.txt"] = records.replace("SQ_WAVES (16)", "GRBM_COUNT (7)")

    kernels = rp.load(write(tmp_path, files)).kernels

    assert kernels[["duration_ns", "SQ_WAVES", "GRBM_COUNT"]].to_numpy().tolist() == [
        [100, 16, 7],
        [300, 16, 7],
    ]


def test_a_file_takes_its_gpu_from_the_description_beside_it(tmp_path):
    agents = "Logical_Node_Id,Agent_Type,Cu_Count,Max_Engine_Clk_Fcompute,Name\n"
    agents += "0,CPU,64,0,EPYC\n2,GPU,104,1700,gfx90a\n"
    rocminfo = (
        "CMD: rocminfo\nAgent 2\n  Name: gfx908\n  Max Clock Freq. (MHz):   1502\n  Compute Unit:  120\n"
    )
    write(
        tmp_path,
        {
            "7_kernel_trace.csv": TEXTS["v3"],
            "7_agent_info.csv": agents,
            "r.csv": V1_CSV,
            "r.sysinfo.txt": rocminfo,
        },
    )

    peaks = [
        rp.load(tmp_path / name).roofs().set_index("roof")["rate"]["VALU FP32"]
        for name in ("7_kernel_trace.csv", "r.csv")
    ]

    assert peaks == pytest.approx([128 * 104 * 1.7, 128 * 120 * 1.502])


def test_a_copy_of_a_run_is_left_out_and_another_run_is_announced(tmp_path):
    write(tmp_path, {"a.csv": V1_CSV, "b.csv": V1_CSV, "c.csv": V1_CSV.replace("5000002300", "5000002400")})

    trace = rp.load(tmp_path)

    assert trace.stats()["total_ns"].tolist() == [900]
    assert "b repeats the dispatches of a" in trace.warnings[0] and "added together" in trace.warnings[1]


@pytest.mark.parametrize(
    "names",
    [
        ("results.rank0.csv", "results.rank1.csv"),
        ("results.csv", "results.rank1.csv"),
        ("job-551-0.csv", "job-551-1.csv"),
        ("rank_902_0/run_902_0.csv", "rank_77_1/run_77_1.csv"),
    ],
)
def test_ranks_are_recognised_in_the_usual_names(tmp_path, names):
    write(tmp_path, {names[0]: V1_CSV, names[1]: V1_CSV.replace("5000002300", "5000002400")})

    assert rp.load(tmp_path).kernels.groupby("rank")["duration_ns"].sum().to_dict() == {0: 400, 1: 500}


def test_missing_inputs_say_so(tmp_path):
    with pytest.raises(rp.RocprofError, match="no such file, directory or output prefix"):
        rp.load(tmp_path / "results")
    with pytest.raises(rp.RocprofError, match="holds no profiler's files"):
        rp.load(tmp_path)


def test_raw_data_kept_by_a_run_reads_as_its_outputs_do(rocprof):
    rocprof("--stats", "--hip-trace", "-d", "raw", script("launch(); launch('twice')"))

    from_raw, from_both = rp.load("raw"), rp.load(".")

    assert from_raw.simulated and from_raw.stats()["calls"].tolist() == [1, 1]
    assert from_raw.kernels["begin_ns"].tolist() == from_both.kernels["begin_ns"].tolist()
