"""Which device a program runs on: the one that was asked for, or one that it has code for."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from rocprof_py.cli import main
from rocprof_py.runtime.abi.root import rocm_path
from tests.command import column, script

SOURCE = r"""
#include <hip/hip_runtime_api.h>
#include <stdio.h>
extern "C" __global__ void which(int* out) {
#if __gfx942__
  *out = 0x942;
#elif __gfx908__
  *out = 0x908;
#else
  *out = 0x90a;
#endif
}
int main() {
  int *out, count;
  hipDeviceProp_t device;
  hipGetDeviceCount(&count), hipGetDeviceProperties(&device, 0), hipMallocManaged(&out, 4);
  which<<<1, 1>>>(out);
  hipDeviceSynchronize();
  printf("%x on %d %s of %d", *out, count, device.name + 13, device.multiProcessorCount);
}
"""
ON_MI300X = "942 on 1 MI300X of 304"
SELECTED = "the program is built for gfx942, so the device is mi300x"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """`new` is for gfx942, as is the library behind `linked`. `all` has relocatable code for several."""
    directory = tmp_path_factory.mktemp("built")
    (directory / "app.hip").write_text(SOURCE)
    (directory / "kernel.hip").write_text("__global__ void k() {}")
    lines = [
        "-c app.hip --offload-arch=gfx942:xnack-:sramecc+ -o new.o",
        "new.o -o new",
        "--genco kernel.hip --offload-arch=gfx9-4-generic -o new.co",
        "-shared new.o -o libnew.so",
        f"-L. -lnew -Wl,-rpath,{directory} libnew.so -o linked",
        "-c app.hip -fgpu-rdc --offload-arch=gfx908,gfx1100,gfx950 --offload-arch=native -o all.o",
        "all.o -fgpu-rdc -o all",
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        assert [main(["cc", *line.split()]) for line in lines] == [0] * len(lines)
    return directory


def sysinfo(name):
    lines = Path("results.sysinfo.txt").read_text().splitlines()
    return [line.partition(":")[2].strip() for line in lines if line.strip().startswith(f"{name}:")][-1]


@pytest.mark.parametrize("command", ["new", "env A=1 linked"])
def test_a_binary_selects_its_device_with_its_counters(rocprof, built, monkeypatch, command):
    monkeypatch.setenv("PATH", f"{built}:{os.environ['PATH']}")
    Path("in.txt").write_text("pmc: SQ_WAVES TCC_EA0_WRREQ_sum")

    outcome = rocprof("-i", "in.txt", "-o", "results.csv", *command.split())

    assert (outcome.out, outcome.err.count(SELECTED), column("SQ_WAVES")) == (ON_MI300X, 1, ["1"])
    assert (sysinfo("Chip ID"), sysinfo("L3")) == ("29857(0x74a1)", "262144(0x40000) KB")


def test_a_binary_selects_its_device_without_the_profiler(built):
    done = subprocess.run([built / "new"], capture_output=True, text=True, check=True)

    assert done.stdout == ON_MI300X
    assert SELECTED in done.stderr


def test_the_results_follow_a_binary_behind_a_script_and_so_do_the_raw_data(rocprof, built):
    Path("run.sh").write_text(str(built / "new"))

    outcome = rocprof("-d", "raw", "-o", "first.csv", "sh", "run.sh")
    rocprof("-o", "results.csv", *Path("raw").iterdir())

    assert (outcome.out, outcome.err.count(SELECTED)) == (ON_MI300X, 1)
    assert Path("first.sysinfo.txt").read_text() == Path("results.sysinfo.txt").read_text()
    assert sysinfo("Marketing Name") == "AMD Instinct MI300X"


def test_results_from_two_devices_carry_a_warning(rocprof, built):
    Path("run.sh").write_text(f"{built / 'new'}; {built / 'all'}")

    assert "simulated different devices (mi250x, mi300x)" in rocprof("sh", "run.sh").err


@pytest.mark.parametrize("options", [["--device", "mi210"], ["-i", "memory"]])
def test_a_device_that_is_fixed_and_has_no_code_is_an_error_with_both_remedies(rocprof, built, options):
    Path("run.sh").write_text(str(built / "new"))

    outcome = rocprof(*options, "--single-pass", "sh", "run.sh", status=1)

    assert (
        "GPU code for gfx942:sramecc+:xnack-, and none for gfx90a\nRun it with --device mi300x" in outcome.err
    )
    assert "--offload-arch=gfx90a" in outcome.err


@pytest.mark.parametrize(
    ("options", "output"), [([], "90a on 1 MI250X of 110"), (["--device", "mi100"], "908 on 1 MI100 of 120")]
)
def test_a_binary_for_several_takes_the_chosen_one(rocprof, built, options, output):
    outcome = rocprof(*options, built / "all")

    assert outcome.out == output
    assert "built for" not in outcome.err


def test_a_source_is_compiled_for_a_partitioned_file_whose_raw_data_outlive_it(rocprof, built):
    Path("mine.toml").write_text('version = 1\nbase = "mi300a"\n[chip]\ncompute_units = 120')

    outcome = rocprof(
        "--device", "mine.toml", "--partition", "cpx", "-d", "raw", shutil.copy(built / "app.hip", ".")
    )
    Path("mine.toml").unlink()
    rocprof(*Path("raw").iterdir())

    assert outcome.out == "942 on 6 MI300A of 20"
    assert "simulating 6 CPX partitions of an AMD Instinct MI300A" in outcome.err
    assert (sysinfo("Compute Unit"), sysinfo("Node")) == ("20", "6")


@pytest.mark.parametrize(("before", "status"), [("", 0), ("hip.hipInit(0)", 209)])
def test_a_module_selects_its_device_only_before_the_first_call(rocprof, built, before, status):
    app = script(f"""
        import ctypes
        hip = ctypes.CDLL("libamdhip64.so")
        {before}
        print(hip.hipModuleLoad(ctypes.byref(ctypes.c_void_p()), b"{built}/new.co"))""")

    outcome = rocprof(app)

    assert int(outcome.out) == status
    assert ("Run it with --device mi300x" if status else SELECTED) in outcome.err


def test_a_script_cannot_swap_the_architecture_whose_counters_are_collected(rocprof):
    app = script('os.environ["ROCPROF_PY_DEVICE"] = "mi100"; launch()')

    assert "Give the profiler --device mi100" in rocprof("-i", "memory", "--single-pass", app, status=1).err


def test_objects_for_different_architectures_do_not_link(rocprof, built):
    Path("more.hip").write_text("__attribute__((used)) __device__ int more;")
    rocprof("cc", "-c", "-fgpu-rdc", "--offload-arch=gfx942", "more.hip")

    outcome = rocprof("cc", "-fgpu-rdc", built / "all.o", "more.o", status=1)

    assert "device code for gfx90a, gfx908 and for gfx942, which cannot be linked" in outcome.err


def test_the_tools_follow_the_environment(rocprof, monkeypatch):
    monkeypatch.setenv("ROCPROF_PY_DEVICE", "mi325x:cpx")
    Path("empty.hip").touch()

    node = json.loads(rocprof("info", "--json").out)

    assert (node["target"], node["gcds"], node["chip"]["memory_bytes"]) == ("gfx942", 8, 32 << 30)
    assert subprocess.check_output([rocm_path() / "bin/rocm_agent_enumerator"], text=True) == "gfx942\n"
    assert "#define __gfx942__ 1" in rocprof("cc", "--cuda-device-only", "-E", "-dM", "empty.hip").out
