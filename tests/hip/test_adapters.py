"""Unmodified Numba and Triton scripts under the profiler."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.command import column, rows
from tests.tools import need_package

SCRIPTS = Path(__file__).parent / "scripts"
KERNELS = {
    "mandelbrot": "fractal",
    "monte_carlo": "compute_pi",
    "ufuncs": "vectorized_gaussian",
    "pipeline": "partial_sum",
    "posing": "sines",
    "heat": "diffuse",
    "particles": "potential",
    "images": "life",
    "hashing": "count",
    "library": "features",
    "differences": "transpose_tiles",
}
RUN_ALL = """
import runpy, sys
{prelude}
for script in sys.argv[1:]:
    runpy.run_path(script)
print("real Numba:", hasattr(sys.modules["numba"], "stencil"))
"""
HIDE_NUMBA = """
import importlib.machinery
find = importlib.machinery.PathFinder.find_spec
importlib.machinery.PathFinder.find_spec = lambda name, *rest: None if name == "numba" else find(name, *rest)
"""


def counted(name):
    return [row for row in rows() if row["KernelName"] == f"{name}.kd"]


@pytest.mark.parametrize("installed", [True, False], ids=["with Numba", "without Numba"])
def test_numba_scripts_run_unchanged(rocprof, installed):
    if installed:
        need_package("numba")
    Path("all.py").write_text(RUN_ALL.format(prelude="" if installed else HIDE_NUMBA))
    Path("in.txt").write_text("pmc: SQ_WAVES\n")

    outcome = rocprof(
        "-i", "in.txt", "-o", "results.csv", "all.py", *(SCRIPTS / f"{name}.py" for name in KERNELS)
    )

    assert f"real Numba: {installed}" in outcome.out
    assert outcome.err.count("numba.cuda and numba.hip run on the simulated GPU") == 1
    assert {f"{kernel}.kd" for kernel in KERNELS.values()} <= set(column("KernelName"))
    assert counted("compute_pi")[0]["SQ_WAVES"] == "16"


def test_a_kernel_and_an_array_go_to_another_process(rocprof):
    need_package("numba")

    assert "[32 11 12 13]" in rocprof("--stats", SCRIPTS / "handing_over.py").out


def test_extensions_that_write_llvm_ir_run_in_kernels(rocprof):
    need_package("numba")

    rocprof("--stats", SCRIPTS / "low_level.py")

    assert column("KernelName") == ["casts.kd", "readings.kd", "intrinsics.kd"]


def test_one_script_mixes_numba_hip_python_and_opencl(rocprof):
    need_package("hip")
    Path("in.txt").write_text("pmc: SQ_WAVES\n")

    rocprof("-i", "in.txt", "-o", "results.csv", SCRIPTS / "mixed.py")

    assert [(row["KernelName"], row["SQ_WAVES"]) for row in rows()[1:]] == [
        ("square.kd", "4"),
        ("halve.kd", "2"),
    ]


def test_a_library_that_only_prefers_numba_is_not_given_the_stand_in(rocprof):
    Path("site-packages").mkdir()
    Path("site-packages/library.py").write_text(
        "try:\n import numba\nexcept ImportError:\n print('fallback')"
    )
    Path("app.py").write_text(f"{HIDE_NUMBA}\nimport sys\nsys.path.append('site-packages')\nimport library")

    assert "fallback" in rocprof("--stats", "app.py").out


def test_results_are_those_of_numbas_simulator(rocprof):
    need_package("numba")
    script = SCRIPTS / "comparable.py"

    rocprof("--stats", script, "ours.npz")
    subprocess.run(
        [sys.executable, script, "theirs.npz"], env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}, check=True
    )

    assert len(column("KernelName")) == 6
    with np.load("ours.npz") as ours, np.load("theirs.npz") as theirs:
        assert ours.files == theirs.files
        for name in ours.files:
            np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-12, atol=1e-14, err_msg=name)


def test_triton_multiplies_8_bit_floats_on_an_mi300x(rocprof):
    need_package("triton")
    Path("in.txt").write_text("pmc: SQ_INSTS_MFMA\n")

    rocprof("--device", "mi300x", "-i", "in.txt", "-o", "results.csv", SCRIPTS / "triton_fp8.py")

    assert counted("product")[0]["SQ_INSTS_MFMA"] == "4"  # 32 x 32 x 64 in steps of 32 x 32 x 16


@pytest.mark.parametrize("device", ["mi250x", "mi300x"])
def test_triton_takes_narrow_floats_and_tensor_descriptors(rocprof, device):
    need_package("triton")
    need_package("ml_dtypes")

    rocprof("--device", device, "--stats", SCRIPTS / "triton_types.py")

    assert len(counted("described")) == 6


def test_triton_kernels_run_and_are_autotuned_by_simulated_time(rocprof):
    need_package("triton")
    Path("in.txt").write_text("pmc: SQ_WAVES SQ_INSTS_MFMA\n")

    rocprof("-i", "in.txt", "-o", "results.csv", SCRIPTS / "triton_kernels.py")

    assert counted("add")[0]["SQ_WAVES"] == "40"  # ten programs of four waves
    assert [row["SQ_WAVES"] for row in counted("matmul")] == ["2", "32", "32"]
    assert int(counted("matmul")[-1]["SQ_INSTS_MFMA"]) > 0
