"""`tune` models kernels again, which the program must never notice."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import rocprof_py as rp
from rocprof_py.cli import main
from tests.command import PRELUDE

PROGRAM = r"""
#include <hip/hip_runtime.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>

__global__ void tally(int* count) { atomicAdd(count, 1); }
__global__ void tally_shared(int* count) { atomicAdd(count, 1); }
__global__ void greet() { printf("hello\n"); }
__global__ void await(volatile int* flag) { while (!*flag) {} }
__global__ void field(const float4* in, float* out) {
  int i = blockIdx.x * 256 + threadIdx.x;
  out[i] = in[i].x;
}
__global__ void sized(float* y, int steps) {
  for (int i = 0; i < steps; ++i) y[threadIdx.x] = y[threadIdx.x] * y[i % 64];
}

int noticed = 0;

int main(int count, char** words) {
  signal(SIGCHLD, [](int) { noticed++; });
  pthread_atfork([] { noticed++; }, nullptr, nullptr);
  int *device, *pinned, *managed, on_device;
  hipMalloc(&device, 4), hipHostMalloc(&pinned, 8), hipMallocManaged(&managed, 4);
  hipMemset(device, 0, 4), pinned[0] = pinned[1] = *managed = 0;
  int* shared = (int*)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  hipHostRegister(shared, 4096, 0);
  hipDeviceSynchronize(), noticed = 0;  // The simulator may have had to be compiled.
  tally<<<8, 64>>>(device), tally<<<4, 64>>>(pinned), tally<<<2, 64>>>(managed);
  tally_shared<<<1, 64>>>(shared);
  greet<<<1, 1>>>();
  hipMemcpy(&on_device, device, 4, hipMemcpyDeviceToHost);
  await<<<1, 1>>>(pinned + 1);
  pinned[1] = 1;

  float *in, *out;
  hipMalloc(&in, 16 << 20), hipMalloc(&out, 4 << 20);
  for (int i = 0; i < 30; ++i) field<<<4096, 256>>>((float4*)in, out);
  for (int i = 0; i < 30; ++i) sized<<<1, 64>>>(out, i ? 100 : 1);
  for (int i = 2; i < 30; ++i) sized<<<i, 64>>>(out, 100);
  hipDeviceSynchronize();
  noticed += wait(nullptr) > 0;
  printf("counts %d %d %d %d, noticed %d\n", on_device, *pinned, *managed, *shared, noticed);
}
"""
FIELD_LINE = PROGRAM.split("\n").index("  out[i] = in[i].x;") + 1


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    made = tmp_path_factory.mktemp("tune")
    (made / "app.hip").write_text(PROGRAM)
    return made


@pytest.fixture(scope="module")
def printed(directory):
    words = ["tune", "--host-time", "none", "-o", "tuned.csv", "--report", "r.html", "app.hip"]
    command = [sys.executable, "-m", "rocprof_py", *words]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True).stdout


def stored(path, query):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def test_kernels_have_their_effects_once_in_every_kind_of_memory(printed):
    assert "counts 512 256 128 64, noticed 0\n" in printed
    assert printed.count("hello") == 1


def test_findings_are_printed_with_their_lines(printed, directory):
    assert f"Wasted bytes: app.hip:{FIELD_LINE}, in field," in printed
    assert f"app.hip:{FIELD_LINE}  out[i] = in[i].x;" in printed
    assert "uses 25% of what it reads" in (directory / "r.html").read_text()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_times_are_those_of_an_ordinary_run(printed, directory):
    words = [
        "--hip-trace",
        "--host-time",
        "none",
        "-o",
        str(directory / "plain.csv"),
        str(directory / "app.hip"),
    ]
    assert main(words) == 0

    plain, tuned = (rp.load(directory / f"{name}.db").kernels for name in ("plain", "tuned"))

    is_repeatable = ~plain["name"].str.startswith("await")
    assert tuned["duration_ns"][is_repeatable].tolist() == plain["duration_ns"][is_repeatable].tolist()


def test_only_a_few_dispatches_are_modelled_again_and_only_for_costs_that_they_show(printed, directory):
    rows = stored(directory / "tuned.db", "SELECT name, removed, duration_ns FROM rocprof_py_what_ifs")

    def of(kernel, removed):
        return [row[2] for row in rows if row[0].startswith(f"{kernel}(") and row[1] == removed]

    assert {row[1] for row in rows if row[0].startswith("field")} == {"nothing", "strides"}
    assert len(of("field", "nothing")) == 1
    assert len(of("sized", "nothing")) == 6
    assert of("sized", "nothing")[1] > 2 * of("sized", "nothing")[0]  # The warm-up was not typical.
    assert [of(kernel, "nothing") for kernel in ("tally_shared", "await")] == [[], []]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_measured_savings_survive_storage_and_follow_a_selection(printed, directory):
    assert main(["convert", str(directory / "tuned.db"), "-o", str(directory / "t.parquet")]) == 0
    trace = rp.load(directory / "t.parquet")
    third = trace.kernels[trace.kernels["name"].str.startswith("field")].iloc[9]
    until_ns = int(third["end_ns"] - trace.api["begin_ns"].min())

    whole, part = (
        frame[frame["kind"] == "wasted bytes"].iloc[0]
        for frame in (trace.findings(), trace.filter(kernel="field", time=(None, until_ns)).findings())
    )

    assert whole["measured"] and whole["line"] == FIELD_LINE
    # Of 20 bytes for each element, 8 are left.
    assert whole["saving_ns"] / 30 / third["duration_ns"] == pytest.approx(0.6, abs=0.2)
    assert part["saving_ns"] == pytest.approx(whole["saving_ns"] / 3, rel=0.1)


def test_a_program_that_fails_gives_its_status(tmp_path, capfd):
    (tmp_path / "fails.py").write_text("raise SystemExit(3)")

    assert main(["tune", str(tmp_path / "fails.py")]) == 3
    assert "no kernels were seen" in capfd.readouterr().err


def test_an_output_named_html_is_the_report(tmp_path):
    (tmp_path / "app.py").write_text(PRELUDE + "launch()")

    assert main(["tune", "-o", str(tmp_path / "r.html"), str(tmp_path / "app.py")]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["app.py", "r.html"]
