"""Whole HIP programs, by each route: from source, through their own builds, and built by the real hipcc."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from rocprof_py.runtime.abi.root import rocm_path
from tests.command import column, slices
from tests.tools import need_program

PROGRAMS = Path(__file__).parent / "programs"
# The output, worked out by hand, and a kernel that has to be in the profile.
PORTABLE = {
    "vector_add": (f"sum {10007 * 10006}, hipSuccess\n", "vector_add<float>"),
    "transpose": ("4096 right\n", "transpose("),
    "streams": ("310 310, events in order\n", "add("),
    "math_sweep": ("4096 floats and 4096 doubles close\n", "sweep<double>"),
    "heap": ("2016\n", "use_heap("),
    "printf": (
        "before\nthread 1 says hello\nthread 66 says a longer greeting\n"
        "[  -42] [7    ] [000ff] [-56] [-1099511627776] [z] [%] [   9]\n"
        "[1234.500000] [1.23e+03] [1e-05] [   2.500] [abc] "
        "and enough text to need a second packet of the hostcall\nafter\n",
        "report(",
    ),
}


def run(*words, environment=None):
    done = subprocess.run(words, env=os.environ | (environment or {}), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def build_with_real_hipcc(source):
    # Debian has no roctx, so its header and library are ours. Nothing else of ours is on these paths.
    shutil.copy(rocm_path() / "include/roctracer/roctx.h", ".")
    roctx = ["-I.", "-Wl,--allow-shlib-undefined", f"-Wl,{rocm_path() / 'lib/libroctx64.so'}"]
    flags = ["--offload-arch=gfx90a", "-w", *roctx * (source.stem == "transpose")]
    run(need_program("hipcc"), *flags, source, "-o", "app", environment={"HIP_PLATFORM": "amd"})
    return "./app"


@pytest.mark.parametrize("build", [lambda source: source, build_with_real_hipcc], ids=["source", "hipcc"])
@pytest.mark.parametrize("name", PORTABLE)
def test_a_program_gives_the_same_results_from_source_and_from_hipcc(rocprof, name, build):
    output, kernel = PORTABLE[name]

    outcome = rocprof("--hip-trace", "--roctx-trace", "--stats", build(PROGRAMS / "portable" / f"{name}.cpp"))

    assert output in outcome.out
    assert any(kernel in launched for launched in column("KernelName"))
    assert ("transposing" in {event["name"] for event in slices()}) == (name == "transpose")


@pytest.mark.parametrize("path", sorted((PROGRAMS / "loose").iterdir()), ids=lambda path: path.name)
def test_loosely_written_programs_run_unchanged(rocprof, path):
    assert "PASSED" in rocprof("--stats", path).out
    assert column("KernelName")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Enters a copy of a project, with ROCM_PATH and PATH set as the manual says."""

    def enter(name):
        monkeypatch.chdir(shutil.copytree(PROGRAMS / name, tmp_path / name))
        monkeypatch.setenv("ROCM_PATH", str(rocm_path()))
        monkeypatch.setenv("PATH", f"{rocm_path() / 'bin'}:{os.environ['PATH']}")

    return enter


def test_a_makefile_builds_untouched_and_its_program_runs_without_the_profiler(project):
    make, _ = need_program("make"), need_program("cc")
    project("make_project")

    built = run(make)

    assert "warning" not in built.stderr
    assert "main.cpp" in Path("main.d").read_text()
    assert run("./app").stdout == "energy 14\n"


def test_a_cmake_project_builds_untouched(project):
    cmake, _ = need_program("cmake"), need_program("c++")
    project("cmake_project")

    run(cmake, "-B", "build")
    run(cmake, "--build", "build")

    assert run("build/app").stdout == "e is 2.718\n"
