"""Each stored format of version 1 opens whole.

The expected values follow from inputs/app.py and inputs/device.toml, or were read off the database with
SQLite alone.
"""

import json
import tomllib

import jsonschema
import pytest

import rocprof_py as rp
from rocprof_py.resources import SCHEMAS
from rocprof_py.targets import load_device
from tests.command import rocprof
from tests.released import samples

__all__ = ["rocprof"]
PID = 24863
COUNTERS = {
    **{name: [4, 8] for name in ("SQ_WAVES", "Wavefronts", "TA_FLAT_READ_WAVEFRONTS_sum")},
    "VALUInsts": [7, 7],
}
TIMELINE = {
    "name": "add.kd",
    **{"begin_ns": [1016694720, 1016698080], "end_ns": [1016698080, 1016701440]},
    **{"device": 0, "queue": 0, "pid": PID, "tid": PID},
    **COUNTERS,
}
LINKS = {"stream": 0, "correlation_id": [5, 6], "extrapolated": False}
LAUNCH = {
    **{"dispatch_id": [0, 1], "queue_index": [0, 1], "grid_size": [256, 512], "workgroup_size": 64},
    **{"dispatch_ns": [1016684596, 1016686496], "complete_ns": [1016701080, 1016704440]},
    **{"lds_bytes": 0, "scratch_bytes": 0, "arch_vgprs": 4, "accum_vgprs": 4, "sgprs": 16, "wave_size": 64},
    **{"signal": 0, "code_address": 0x7D0000400580},
}
SHAPE = {
    "grid_x": [256, 512],
    "grid_y": 1,
    "grid_z": 1,
    "workgroup_x": 64,
    "workgroup_y": 1,
    "workgroup_z": 1,
}
LAUNCH_ARGS = (
    "( kernel(add) function_address(0x10010) numBlocks({{z(1) y(1) x({}}}) dimBlocks({{z(1) y(1) x(64}}) "
    "sharedMemBytes(0) stream(0))"
)
CALL_EDGES = [1000000200, 1011010200, 1016333456, 1016683456, 1016683956, 1016685856, 1016687756, 1016712696]
EVENTS = {
    "copies": {
        **{"name": ["CopyHostToDevice", "CopyDeviceToHost"], "direction": ["HtoD", "DtoH"]},
        **{"begin_ns": [1016322200, 1016701440], "end_ns": [1016330456, 1016709696]},
        **{"bytes": 2048, "pageable": True, "device": 0, "stream": 0, "correlation_id": [2, 7], "tid": PID},
    },
    "api": {
        "name": [
            *("hipMalloc", "hipMemcpy", "hipModuleLoadData", "hipModuleGetFunction"),
            *("hipLaunchKernel", "hipLaunchKernel", "hipMemcpy"),
        ],
        "args": [
            "( ptr(0x7d0000200000) size(2048))",
            "( dst(0x7d0000200000) src(0x55cc66f67e60) sizeBytes(2048) kind(1))",
            "( module(0x10000))",
            "( module(0x10000) kname(add))",
            *map(LAUNCH_ARGS.format, (4, 8)),
            "( dst(0x55cc66f3d8e0) src(0x7d0000200000) sizeBytes(2048) kind(2))",
        ],
        **{"begin_ns": CALL_EDGES[:-1], "end_ns": CALL_EDGES[1:], "correlation_id": [1, 2, 3, 4, 5, 6, 7]},
        **{"domain": "hip", "stream": [None, 0, None, None, 0, 0, 0], "tid": PID},
    },
    "ranges": {
        **{"name": ["step", "done"], "kind": ["push", "mark"], "tid": PID},
        **{"begin_ns": [1016333456, 1016712696], "end_ns": [1016687756, 1016712697]},
    },
    "mpi": {
        **{"name": ["MPI_Send", "MPI_Barrier"], "peer": [1, None], "bytes": [2048, 0], "sequence": [None, 0]},
        **{"begin_ns": [1016712696, 1016712896], "end_ns": [1016712896, 1016722777]},
        **{"communicator": 0, "communicator_size": 2, "tid": PID},
    },
    "messages": {
        **{"name": ["send"], "begin_ns": 1016712696, "end_ns": 1016712896},
        **{"peer": 1, "tag": 7, "bytes": 2048, "communicator": 0},
    },
}


def of_memory(load, store, other=0):
    return [other] * 8 + [load, other, other, store, other]


# 12 waves of 64 lanes each load and store 4 bytes a lane.
INSTRUCTIONS = {
    "pc": [5632, 5640, 5648, 5652, 5660, 5664, 5668, 5672, 5676, 5684, 5688, 5692, 5700],
    "unit": ["smem", *["valu"] * 3, "internal", *["valu"] * 3, "flat", "internal", "valu", "flat", "message"],
    **{"name": "add.kd", "file": "/tmp/sample/app.py", "line": 9, "executions": 12, "active_lanes": 768},
    **{"requested_bytes": of_memory(3072, 3072), "lane_stride_bytes": of_memory(4, 4, None)},
    **{"l1_lookups": of_memory(48, 48), "l2_requests": of_memory(48, 48)},
    **{"l2_hits": [10, *of_memory(0, 48)[1:]], "l2_misses": [2, *of_memory(24, 0)[1:]]},
    **{"fabric_read_bytes": [128, *of_memory(3072, 0)[1:]], "fabric_write_bytes": 0},
    **{"lds_cycles": 0, "lds_conflict_cycles": 0},
}
WHOLE = {"kernels": TIMELINE | LINKS | LAUNCH | SHAPE, **EVENTS}
SHORT_ARGS = [args.replace(" kernel(add)", "") for args in EVENTS["api"]["args"]]
CONTENT = {
    "ranks/rank0.db": WHOLE | {"instructions": INSTRUCTIONS},
    "job.parquet": WHOLE | {"instructions": INSTRUCTIONS},
    # This file leaves the kernel's name out of a launch's arguments.
    "ranks/rank0.pftrace": WHOLE | {"api": EVENTS["api"] | {"args": SHORT_ARGS}},
    "ranks/rank0.json": {"kernels": TIMELINE | LINKS, **EVENTS},
    "ranks/rank0.csv": {"kernels": TIMELINE | LAUNCH},
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return samples.unpack(tmp_path_factory.mktemp("version1"))


def check(path, content):
    trace = rp.load(path)
    data = trace._data
    for table, columns in content.items():
        rows = [row for row in data.tables[table].to_pylist() if not row["rank"]]
        assert rows, table
        for name, expected in columns.items():
            values = expected if isinstance(expected, list) else [expected] * len(rows)
            assert [row[name] for row in rows] == values, (table, name)
    gpu = data.info.gpus[0]
    assert (gpu.arch, gpu.product, gpu.compute_units, gpu.clock_mhz) == ("gfx90a", "Sample GPU", 16, 1000)
    assert (data.info.simulated, data.info.partial, data.info.ranks[0].size) == (True, False, 2)
    assert trace.warnings == []
    return data


@pytest.mark.parametrize("name", CONTENT)
def test_outputs(stored, name):
    check(stored / name, CONTENT[name])


def test_a_raw_directory(stored, rocprof):
    rocprof("-o", "again.csv", *(stored / "raw/rank0").iterdir())

    check("again.db", CONTENT["ranks/rank0.db"])
    check(stored / "raw", {"mpi": EVENTS["mpi"], "kernels": LAUNCH | COUNTERS})


def test_a_raw_directory_whose_counter_file_is_gone_keeps_its_counters(tmp_path):
    (raw,) = (samples.unpack(tmp_path) / "raw/rank0").iterdir()
    (raw / ".inputs/counters.txt").unlink()

    trace = rp.load(raw)

    assert trace.kernels[["SQ_WAVES", "SQ_INSTS_VALU"]].to_numpy().tolist() == [[4, 28], [8, 56]]
    assert "counters.txt is gone or has changed" in trace.warnings[0]


@pytest.mark.parametrize("name", ["ranks", "job.parquet"])
def test_the_other_rank_and_the_source(stored, name):
    data = rp.load(stored / name)._data

    (receive,) = (row for row in data.messages.to_pylist() if row["rank"] == 1)
    # 2,048 bytes at 25 GB/s take 81 ns, and the device file's latency is 5,000.
    assert (receive["name"], receive["peer"], receive["end_ns"] - receive["begin_ns"]) == ("receive", 0, 5081)
    lines = (samples.HERE / "inputs/app.py").read_text().splitlines()
    assert data.sources["text"].to_pylist() == lines[6:11] * 2
    load = data.instructions.to_pylist()[8]
    assert load["text"] == "global_load_dword v2, v[0:1], off"
    assert (load["issue_cycles"], load["wait_cycles"]) == pytest.approx((47.9975439165, 8309.5572886154))


def test_statistics(stored):
    stats = rp.load(stored / "ranks/rank0.stats.csv").stats()

    assert stats[["calls", "total_ns"]].to_numpy().tolist() == [[2, 6720]]


def test_a_device_file_with_every_parameter():
    path = samples.HERE / "inputs/device.toml"
    written, device = tomllib.loads(path.read_text()), load_device(path)

    for section in ("chip", "queue", "copy", "api_ns", "hsa_ns", "model"):
        read = getattr(device, section)
        found = {key: read[key] if isinstance(read, dict) else getattr(read, key) for key in written[section]}
        assert found == written[section]


def fields(document, place=""):
    """The path of every key."""
    if isinstance(document, list):
        return {field for item in document for field in fields(item, place)}
    items = document.items() if isinstance(document, dict) else ()
    return {field for key, value in items for field in (f"{place}/{key}", *fields(value, f"{place}/{key}"))}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("analysis", ["summary", "--json", "ranks"]),
        ("info", ["info", "--json"]),
        ("plan", ["plan", "--json", "SQ_WAVES", "FetchSize", "WriteSize"]),
        ("waves", ["waves", "--json", "--break", "idle", "--wave", "1", "halt.py"]),
    ],
)
def test_json_output_is_valid_and_has_lost_no_field(stored, rocprof, tmp_path, name, words):
    (tmp_path / "ranks").symlink_to(stored / "ranks")
    (tmp_path / "halt.py").write_text(
        "from rocprof_py import hip\n"
        "hip.RawKernel('extern \"C\" __global__ void idle() {}', 'idle')((2,), (64,), ())\nhip.synchronize()"
    )
    then, now = json.loads((stored / f"json/{name}.json").read_text()), json.loads(rocprof(*words).out)

    jsonschema.validate(then, json.loads((SCHEMAS / f"{name}.schema.json").read_text()))
    assert sorted(fields(then) - fields(now)) == []
    if name == "analysis":
        assert [(row["calls"], row["total_ns"]) for row in now["tables"]["kernels"]] == [(4, 13440)]
    elif name != "waves":
        assert {key: now[key] for key in then.keys() - {"chip"}} == {
            k: then[k] for k in then.keys() - {"chip"}
        }
