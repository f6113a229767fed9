import json
from pathlib import Path

import jsonschema
import pytest

import rocprof_py as rp
from rocprof_py.cli import main
from rocprof_py.resources import SCHEMAS
from rocprof_py.trace.model import RunInfo, TraceData, make_table
from tests.command import REPOSITORY, hipcc
from tests.traces import GCD, table

COUNTERS = {
    "instructions": "SQ_INSTS",
    "l1_lookups": "TCP_TOTAL_CACHE_ACCESSES_sum",
    "l2_hits": "TCC_HIT_sum",
    "l2_misses": "TCC_MISS_sum",
    "lds_cycles": "SQ_LDS_IDX_ACTIVE",
    "lds_conflict_cycles": "SQ_LDS_BANK_CONFLICT",
}


def profiled(directory, example, *arguments):
    counters = directory / "counters.txt"
    counters.write_text("".join(f"pmc: {name}\n" for name in COUNTERS.values()))
    options = ["--hotspots", "--stats", "--single-pass", "-i", str(counters), "-o", str(directory / "r.csv")]
    assert main([*options, str(REPOSITORY / "examples" / example), *arguments]) == 0
    return directory / "r.db"


@pytest.fixture(scope="module")
def transposes(tmp_path_factory):
    return profiled(tmp_path_factory.mktemp("transpose"), "transpose.py", "--size", "1024")


def lines_of(frame, kernel):
    return frame[frame["name"].str.contains(kernel)]


def test_lines_and_instructions_add_up_to_the_counters(transposes):
    trace = rp.load(transposes)
    counted = trace.kernels.groupby("name", observed=True)[list(COUNTERS.values())].sum()

    for frame in (trace.hotspots(), trace.hotspots(isa=True)):
        sums = frame.groupby("name")[list(COUNTERS)].sum().rename(columns=COUNTERS)
        assert sums.to_dict() == counted.to_dict()
        assert frame.groupby("name")["percent"].sum().tolist() == pytest.approx([100] * 3)


def test_the_scattered_store_and_the_conflicting_load_are_the_top_lines(transposes):
    trace = rp.load(transposes)
    naive, tiled, padded = (lines_of(trace.hotspots(), kernel) for kernel in ("naive", "tiled", "padded"))

    assert naive["source"].iloc[0].strip() == "target[x, y] = source[y, x]"
    # A wave stores to 32 rows of 1,024 floats, two floats in each, and each store moves 64 bytes.
    store = "stores with a stride of 4 KiB between lanes and moves 4.5 times the bytes it uses"
    assert (
        f"transpose.py:{naive['line'].iloc[0]}, in transpose_naive, {store}."
        in trace.findings()["finding"].tolist()
    )
    assert tiled["source"].iloc[0].endswith("= tile[tx, ty]") and tiled["lds_conflict_cycles"].iloc[0] > 0
    assert (
        padded["lds_conflict_cycles"].sum() == 0
        and padded["moved_bytes"].sum() == padded["requested_bytes"].sum()
    )
    assert not padded["source"].iloc[0].endswith("= tile[tx, ty]")
    assert tiled[tiled["source"].str.contains("syncthreads")]["waits_for"].tolist() == ["barrier"]


def test_the_divergent_branch_of_a_reduction_is_its_top_line(tmp_path):
    lines = rp.load(profiled(tmp_path, "reduction.py")).hotspots()
    divergent, sequential = (lines_of(lines, kernel) for kernel in ("divergent", "sequential"))

    assert (
        "thread % (2 * step)" in divergent["source"].iloc[0] or "thread + step" in divergent["source"].iloc[0]
    )
    assert "thread < half" not in sequential["source"].iloc[0] and "+=" not in sequential["source"].iloc[0]


def test_the_command_lists_source_and_instructions(transposes, rocprof):
    text = rocprof("hotspots", "--isa", "--kernel", "naive", "-o", "r.html", transposes).out
    document = json.loads(rocprof("hotspots", "--json", "--isa", transposes).out)

    assert (
        text.index("target[x, y] = source[y, x]") < text.index("global_store_dword") and "padded" not in text
    )
    assert "if y &lt; source.shape[0]" in Path("r.html").read_text()
    jsonschema.validate(document, json.loads((SCHEMAS / "analysis.schema.json").read_text()))
    assert len(document["tables"]["instructions"]) > len(document["tables"]["lines"]) > 10


def test_the_command_runs_a_program_and_passes_its_status_on(rocprof):
    Path("app.py").write_text(
        "import sys, numpy as np\nfrom rocprof_py import hip\n\n@hip.jit\ndef fill(y):\n    "
        "y[hip.grid(1) * 32] = 1\n\n"
        "fill[1024, 256](hip.device_array(1 << 23, np.float32))\nsys.exit(3)\n"
    )

    text = " ".join(rocprof("hotspots", "app.py", status=3).out.split())

    assert "app.py:6, in fill, stores with a stride of 128 bytes between lanes, and so uses 6%" in text


def hipcc_binary():
    Path("fill.hip").write_text(
        "#include <hip/hip_runtime.h>\n__global__ void fill(float* y) {\n"
        "  y[(blockIdx.x * 256 + threadIdx.x) * 32] = 1;\n}\n"
        "int main() { float* y; hipMalloc(&y, 1 << 25); fill<<<1024, 256>>>(y); }\n"
    )
    return hipcc("fill.hip", "-g", "-O2"), "fill.hip:3"


def opencl_script():
    Path("fill.py").write_text(
        "from rocprof_py import hip\ncode = '''kernel void fill(global float* y) {\n"
        "  y[get_global_id(0) * 32] = 1;\n}'''\ny = hip.device_array(1 << 23, 'f4')\n"
        "hip.RawKernel(code, 'fill', language='opencl')((1024,), (256,), (y,))\n"
    )
    return "fill.py", "fill.py:3"


@pytest.mark.parametrize("build", [hipcc_binary, opencl_script])
def test_other_languages_have_their_lines_too(rocprof, build):
    program, line = build()

    text = " ".join(rocprof("hotspots", program).out.split())

    assert f"{line}, in fill, stores with a stride of 128 bytes between lanes" in text


def test_code_without_line_tables_is_listed_by_instruction():
    costs = {
        "name": "k",
        "pc": [0x100, 0x108],
        "text": ["global_load_dword v0", "s_endpgm"],
        "unit": ["flat", "message"],
    }
    costs |= {
        "executions": [10, 10],
        "active_lanes": [640, 640],
        "l1_lookups": [640, 0],
        "wait_cycles": [90.0, 10.0],
    }
    data = TraceData(
        kernels=table("kernels", ("k", 0, 1000)),
        instructions=make_table("instructions", costs),
        info=RunInfo(gpus=(GCD,)),
    )
    trace = rp.Trace(data)

    assert trace.hotspots(isa=True)["time_ns"].tolist() == [900, 100]
    assert trace.findings()["finding"].tolist() == [
        "The instruction at 0x100, in k, loads at scattered addresses."
    ]
    assert "0x100  global_load_dword v0" in trace._repr_html_()
