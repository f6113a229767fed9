"""Perfetto and Chrome traces of tools that name their categories in their own ways."""

import json

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

import rocprof_py as rp


def pftrace(path, *slices, more_tracks=()):
    """From (category, name, begin, end, annotations), each on a track of its own and all in one flow."""
    tracks = [
        {"uuid": 1, "thread": {"pid": 7, "tid": 70}},
        {"uuid": 2**63 + 64, "process": {"pid": 7}},
        *more_tracks,
    ]
    packets = [{"track_descriptor": track} for track in tracks]
    for track, (category, name, begin, end, notes) in enumerate(slices, 1):
        annotations = [
            {"name": key, "string_value" if isinstance(value, str) else "uint_value": value}
            for key, value in notes.items()
        ]
        opening = {
            "categories": [category],
            "name": name,
            "debug_annotations": annotations,
            "flow_ids": [2**63 + 64 + 5],
        }
        packets += [
            {"timestamp": begin, "track_event": {"type": "TYPE_SLICE_BEGIN", "track_uuid": track, **opening}},
            {"timestamp": end, "track_event": {"type": "TYPE_SLICE_END", "track_uuid": track}},
        ]
    trace = protos.Trace(packet=[packet | {"trusted_packet_sequence_id": 1} for packet in packets])
    path.write_bytes(trace.SerializeToString())
    return path


@pytest.mark.parametrize(
    ("call", "kernel", "copy", "notes"),
    [
        ("HIP_API", "HIP_OPS", "HIP_OPS", {"Agent ID": 2}),
        ("rocm_hip", "device_hip", "device_hip", {"device": 2, "queue": 0x7F00_0000_0000, "tid": 0}),
        ("rocm_hip_api", "rocm_kernel_dispatch", "rocm_memory_copy", {"agent": 2, "grid_size": "(64,2,1)"}),
        ("rocm_hip_api", "rocm_hip_stream", "rocm_hip_stream", {"agent": 2, "stream_id": 1}),
    ],
)
def test_calls_kernels_and_copies_are_found_and_linked(tmp_path, call, kernel, copy, notes):
    path = pftrace(
        tmp_path / "t.proto",
        (call, "hipLaunchKernel", 1000, 2000, {}),
        (kernel, "fill", 3000, 8000, notes),
        (copy, "CopyHostToDevice", 9000, 9500, {}),
    )

    trace = rp.load(path)

    assert trace.kernels[["name", "duration_ns", "device", "tid"]].values.tolist() == [["fill", 5000, 2, 70]]
    assert trace.launch_latency()["latency_ns"].tolist() == [2000] and trace.warnings == []
    assert trace.copies["direction"].tolist() == ["HtoD"]


def test_rocprof_sys_numbers_gpus_and_correlations_in_two_ways(tmp_path):
    path = pftrace(
        tmp_path / "t.proto",
        ("rocm_hip_api", "hipMemcpy", 1000, 2000, {"sizeBytes": "4096"}),
        ("rocm_kernel_dispatch", "fill", 3000, 4000, {"corr_id": 6}),
        ("rocm_memory_copy", "MEMORY_COPY_HOST_TO_DEVICE", 1100, 1900, {"corr_id": 5, "dst_agent": 7}),
        more_tracks=[{"uuid": 2, "name": "GPU Kernel Dispatch [3] Queue 1"}],
    )

    trace = rp.load(path)

    assert trace.breakdown()[["device", "idle_ns"]].values.tolist() == [[3, 1100]]
    assert trace.copies["bytes"].tolist() == [4096]


def test_the_zero_byte_after_each_part_of_an_omnitrace_file_is_no_damage(tmp_path):
    part = pftrace(tmp_path / "t", ("device_hip", "fill", 3000, 8000, {})).read_bytes()
    (tmp_path / "t").write_bytes(part + b"\0" + part + b"\0")

    trace = rp.load(tmp_path / "t")

    assert len(trace.kernels) == 2 and not trace.partial


def test_a_kernel_that_two_tracks_show_counts_once(tmp_path):
    slices = [(category, "fill", 3000, 8000, {}) for category in ("rocm_kernel_dispatch", "rocm_hip_stream")]

    assert len(rp.load(pftrace(tmp_path / "t", *slices)).kernels) == 1


def chrome(path, *slices):
    events = [{"ph": "X", "cat": category, "name": name, "ts": 1, "dur": 1} for category, name, *_ in slices]
    path.write_text(json.dumps({"deviceProperties": [], "traceEvents": events}))
    return path


@pytest.mark.parametrize(("write", "calls"), [(pftrace, "hip_api"), (chrome, "cuda_runtime")])
def test_events_that_were_not_understood_are_never_called_no_kernels(rocprof, tmp_path, write, calls):
    unknown = ("new_gpu_work", "fill", 3000, 8000, {})

    alone = rocprof("summary", write(tmp_path / "a", unknown), status=1).err
    beside = rocprof("summary", write(tmp_path / "b", unknown, (calls, "hipInit", 1, 2, {}))).out

    assert "unknown categories: new_gpu_work" in alone
    assert "1 event(s) of other categories: new_gpu_work" in beside and "were recorded" not in beside
