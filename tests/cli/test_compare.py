"""`compare`: one program on several devices."""

import json
import os
from pathlib import Path

import jsonschema
import pytest

import rocprof_py as rp
from rocprof_py import resources
from tests.command import column, script

PROGRAM = """
    KERNELS = '''
    extern "C" __global__ void copy(float4* to, const float4* from) {
      int i = blockIdx.x * 256 + threadIdx.x;
      to[i] = from[i];
    }
    extern "C" __global__ void hoard(float* y) {
      __shared__ float tile[16384];
      tile[threadIdx.x] = y[0];
      __syncthreads();
      y[1] = tile[63 - threadIdx.x];
    }'''
    copy, hoard = (hip.RawKernel(KERNELS, name) for name in ("copy", "hoard"))
    device = os.path.basename(os.environ["ROCPROF_PY_DEVICE"])
    small, large = ([hip.to_device(np.zeros(n, np.float32)) for _ in range(2)] for n in (1 << 18, 1 << 23))
    if sys.argv[1] == "streams":
        streams = [hip.stream() for _ in range(3)]
        for stream in streams:
            copy((8192,), (256,), tuple(large), stream=stream)
        hip.synchronize()
        sys.exit()
    for round in range(4):
        copy((256,), (256,), tuple(small))
        hip.synchronize()
        if device == "failing.toml" and round == 1:
            sys.exit(3)
    hoard((1024,), (64,), (small[0],))
    if device == "slow.toml":
        launch("twice")
    hip.synchronize()
    print("done")
"""


@pytest.fixture
def app(rocprof):
    Path("slow.toml").write_text("version = 1\n[chip]\nclock_mhz = 170\n")
    Path("failing.toml").write_text("version = 1\n")
    return script(PROGRAM)


def test_kernels_side_by_side_with_the_times_of_an_ordinary_run(rocprof, app):
    before = sorted(os.listdir())

    outcome = rocprof(
        "compare", "--json", "--devices", "mi250x, failing.toml,slow.toml", app, "plain", status=3
    )

    document = json.loads(outcome.out)
    jsonschema.validate(document, json.loads((resources.SCHEMAS / "compare.schema.json").read_text()))
    assert sorted(os.listdir()) == before
    rows = {(row["name"].removesuffix(".kd"), row["device"]): row for row in document["kernels"]}
    usual, failing, slow = document["devices"]
    rocprof("--device", "mi250x", "--stats", app, "plain")
    assert usual["total_ns"] == sum(map(int, column("DurationNs")))
    assert (usual["ratio"], slow["ratio"]) == (1, slow["total_ns"] / usual["total_ns"])
    assert 3 < rows["hoard", "slow.toml"]["ratio"] <= 10
    assert (rows["hoard", "mi250x"]["limiter"], rows["hoard", "mi250x"]["occupancy_percent"]) == (
        "LDS",
        100 / 32,
    )
    assert [
        (rows["twice", name]["calls"], rows["twice", name]["ratio"]) for name in ("mi250x", "slow.toml")
    ] == [
        (0, None),
        (1, None),
    ]
    assert (failing["status"], failing["calls"], failing["ratio"]) == (3, 2, None)
    assert rows["copy", "failing.toml"]["ratio"] is None and "on failing.toml" in document["warnings"][0]


def test_a_filter_may_match_on_one_device_alone(rocprof, app):
    text = rocprof("compare", "--kernel", "twi", "--devices", "mi250x,slow.toml", app, "plain").out

    assert text.count("not launched") == 2 and "twice" in text and "hoard" not in text


def test_kernels_that_share_the_memory_are_bound_by_it(app, monkeypatch):
    monkeypatch.setenv("ROCPROF_PY_HOST_TIME", "none")

    (row,) = rp.compare([app, "streams"], ["mi250x"]).itertuples()

    assert row.mean_ns > 1.5 * (64 << 20) / 1638.4  # which is the time of one alone, at the peak rate
    assert (row.calls, row.bound, row.simulated) == (3, "HBM bandwidth", True)


def test_a_kernel_of_bank_conflicts_is_bound_by_the_lds(tmp_path):
    (tmp_path / "conflicts.hip").write_text("""
        #include <hip/hip_runtime.h>
        __global__ void column() {
          __shared__ volatile float tile[32][32];
          for (int n = 0; n < 500; n++) tile[threadIdx.x % 32][n % 32];
        }
        int main() { column<<<304, 256>>>(); (void)hipDeviceSynchronize(); }
    """)

    (row,) = rp.compare(tmp_path / "conflicts.hip", ["mi300x"]).itertuples()

    assert row.bound == "LDS utilisation"
    assert row.mean_ns == pytest.approx(4 * 500 * 64 / 2.1, rel=0.05)  # Four waves, 64 cycles a read.


def test_a_device_that_the_program_does_not_compile_or_was_not_built_for(rocprof):
    Path("app.hip").write_text("""
        #include <hip/hip_runtime.h>
        #ifdef __gfx908__
        #error too old
        #endif
        __global__ void idle() {}
        int main() { idle<<<1, 64>>>(); (void)hipDeviceSynchronize(); }
    """)
    rocprof("cc", "--offload-arch=gfx90a", "app.hip", "-o", "app")

    source = rocprof("compare", "--devices", "mi100,mi250x", "app.hip", status=1).out
    binary = rocprof("compare", "--devices", "mi250x,mi300x:cpx", "./app", status=1).out

    assert "on mi100, the program does not compile for gfx908" in source and "×\n" not in source
    assert "built for gfx90a only. Add --offload-arch=gfx942" in binary
    for text in (source, binary):
        assert "[simulated]" in text and "under 1%, by grid" in text and text.count("failed") == 2


@pytest.mark.parametrize(
    ("devices", "complaint"),
    [("mi250x,mi3000", "cannot read the device"), ("mi300x,MI300X:spx", "twice"), (",", "no device")],
)
def test_bad_devices_are_refused_before_anything_runs(rocprof, devices, complaint):
    assert complaint in rocprof("compare", "--devices", devices, "touch", "started", status=1).err
    assert not os.path.exists("started")
