"""Running the command line in the test's own process, which spares each run the import of pandas."""

import csv
import json
import os
import subprocess
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from rocprof_py.cli import main
from tests.tools import need_program

REPOSITORY = Path(__file__).parents[1]
PRELUDE = """\
import os, sys, time
import numpy as np
from rocprof_py import hip, roctx

SOURCE = '''
extern "C" __global__ void add(float* y) { y[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
extern "C" __global__ void twice(float* y) { y[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }
'''
kernels = {name: hip.RawKernel(SOURCE, name) for name in ("add", "twice")}

def launch(name="add", blocks=4, stream=None):
    y = hip.to_device(np.zeros(blocks * 64, np.float32))
    kernels[name]((blocks,), (64,), (y,), stream=stream)
    return y
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def rocprof(tmp_path, monkeypatch, capfd):
    """`rocprof-py`, in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        outcome = Outcome(main([str(word) for word in words]), *capfd.readouterr())
        assert outcome.status == status, outcome.out + outcome.err
        return outcome

    return run


def script(body, name="app.py"):
    """Write a program that may call `launch`, whose kernels have a wave in each block."""
    Path(name).write_text(PRELUDE + textwrap.dedent(body))
    return name


def hipcc(source, *flags, target="gfx90a"):
    """Build a program with ROCm's own compiler."""
    command = [need_program("hipcc"), f"--offload-arch={target}", "-std=c++17", "-w", source, "-o", "a.out"]
    subprocess.run([*command, *flags], check=True, env=os.environ | {"HIP_PLATFORM": "amd"})
    return "a.out"


def rows(path="results.csv"):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def column(name, path="results.csv"):
    return [row[name] for row in rows(path)]


def calls(path):
    """A statistics file as the number of calls by name."""
    return {row["Name"]: int(row["Calls"]) for row in rows(path)}


def slices(path="results.json"):
    return [event for event in json.loads(Path(path).read_text())["traceEvents"] if event.get("ph") == "X"]
