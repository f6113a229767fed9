"""Each simulated kernel carries its regime and that regime's error, into every file and summary."""

import csv
import tomllib

import pytest

import rocprof_py as rp
from rocprof_py.cli import main
from rocprof_py.targets.regimes import ERRORS

PROGRAM = """
#include <hip/hip_runtime.h>
__global__ void fill(double4* to) { to[blockIdx.x * 256 + threadIdx.x] = {1, 2, 3, 4}; }
__global__ void touch(double4* to) { to->x = 0; }
__global__ void total(double4* to) { if (threadIdx.x == 0) atomicAdd(&to->x, 1.0); }
int main() {
  double4* data;
  hipMalloc(&data, 32 << 20);
  fill<<<4096, 256>>>(data);
  touch<<<1, 1>>>(data);
  total<<<500, 64>>>(data);
  return hipDeviceSynchronize();
}
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    made = tmp_path_factory.mktemp("errors")
    (made / "app.hip").write_text(PROGRAM)
    assert (
        main(["--stats", "--hip-trace", "--pftrace", "-o", str(made / "out.csv"), str(made / "app.hip")]) == 0
    )
    rp.load(made / "out.db").save(made / "out.parquet")
    return made


@pytest.mark.parametrize("suffix", ["db", "json", "pftrace", "parquet"])
def test_every_file_of_ours_keeps_them(directory, suffix):
    stated = tomllib.loads(ERRORS.read_text())["gfx90a"]
    kernels = rp.load(directory / f"out.{suffix}").kernels.sort_values("begin_ns")
    assert kernels["regime"].tolist() == ["streaming", "tiny", "contended swaps"]
    assert kernels["expected_error_percent"].fillna(0).tolist() == [stated["streaming"], stated["tiny"], 0]


def test_rocprofs_own_columns_stay_as_they_are(directory):
    for name in ("out.csv", "out.stats.csv"):
        with open(directory / name, newline="") as file:
            assert not {"regime", "expected_error_percent"} & set(next(csv.reader(file)))


def test_the_summary_shows_them_and_says_what_was_never_measured(directory, capsys):
    stated = tomllib.loads(ERRORS.read_text())["gfx90a"]
    assert main(["summary", str(directory / "out.db")]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert any("fill" in line and f"±{stated['streaming']}%" in line for line in lines)
    (warning,) = (line for line in lines if "unlike any kernel" in line)
    assert "total (contended swaps)" in warning
