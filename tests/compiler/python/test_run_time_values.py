"""A number means the same as a literal, as an argument, and in the Python interpreter."""

import runpy

import numpy as np
import pytest

from rocprof_py import hip
from rocprof_py.errors import CompileError, GpuFault

# N is the number, and `row` has 12 elements.
USES = {
    "row.reshape(N).shape[0]": (-1, 12),
    "row.reshape((N, 4)).shape[0] + row.reshape(N, 4)[2, 1]": (-1, -3, 3),
    "row.reshape((3, N)).strides[0]": (-1, 4),
    "row.reshape(2, N, 2)[1, N // 2, 1]": (-1, 3),
    "row[N] + (3, 1, 4)[N] + row.reshape(3, 4)[N, N] + row.reshape(3, 4)[N].sum()": (-3, -1, 0, 2),
    "row[N:].sum() + 100 * row[:N].sum()": (-20, -2, 0, 5, 20),
    "row[::N][1] + 100 * len(row[7:2:N]) + 1000 * row[N::N].sum()": (-3, -1, 1, 2),
    "len(range(9, -4, N)) + 100 * len(range(N))": (-2, -1, 5),
    "7 // N + 100 * (7 % N) + 1000 * (-7 // N) + -7 % N / 8": (-4, -1, 2, 8),
    "N // 4 + 100 * (N % 4) + 1000 * (N >> 1) + abs(N) / 16": (-5, 0, 5),
    "7.5 // N + 7.5 % N": (-2, 4),
    "row[3] ** N + math.ldexp(1.5, N) + round(1234.5678, N)": (-2, 0, 2),
    "row[3] ** N": (-1.0, 0.5, 2.0),
    "3**N + (-1) ** N + (5 << N) + (-50 >> N)": (0, 1, 5),
    "min(N, 2) + 10 * max(N, 2) + 100 * (N in (1, -1)) + 1000 * (not N) + (N and 7) / 8": (-1, 0, 3),
    "int(N) + 10 * round(N) + 100 * math.floor(N)": (-2.5, -0.5, 3.5),
    "np.int8(N * 0 + 100) + np.float32(N) + ~N": (-1, 7),
    "(kept := 1) + (row[1] > N and (kept := 5)) + 10 * kept": (0, 3),
    "(kept := 1) + ((kept := 2.5) if row[1] > N else 0) + 10 * kept": (0, 3),
}


def function_of(lines, folder):
    path = folder / "generated.py"
    path.write_text(
        "import math\nimport numpy as np\ndef function(row, whole, real, out):\n    " + "\n    ".join(lines)
    )
    return runpy.run_path(str(path))["function"]


def test_literals_and_arguments_agree_with_the_interpreter(tmp_path):
    cases = [(use, number) for use, numbers in USES.items() for number in numbers]
    lines = []
    for index, (use, number) in enumerate(cases):
        given = f"{'whole' if isinstance(number, int) else 'real'}[{index}]"
        lines += [
            f"out[{index}, {n}] = {use.replace('N', text)}" for n, text in enumerate((f"({number})", given))
        ]
    function, numbers = function_of(lines, tmp_path), [number for _, number in cases]
    expected, found = np.zeros((2, len(cases), 2))

    function(np.arange(12.0), numbers, numbers, expected)
    hip.jit(function)[1, 1](np.arange(12.0), np.array(numbers, np.int64), np.array(numbers), found)

    assert [
        case for case, a, b in zip(cases, found, expected, strict=True) if not np.allclose(a, b, 1e-13)
    ] == []


@hip.jit
def reshaped(row, rows, columns, out):
    out[0] = row.reshape(rows, columns).size


@pytest.mark.parametrize("shape", [(5, -1), (5, 3), (-1, -1), (0, -1)])
def test_a_shape_that_does_not_fit_stops_the_kernel(shape):
    with pytest.raises(GpuFault, match=r"(?s)trapped.*row\.reshape\(rows, columns\)"):
        reshaped[1, 1](np.zeros(12), *shape, np.zeros(1))


@pytest.mark.parametrize(
    ("line", "words"),
    [("out[0] = row.reshape(-1, -1).size", "only one"), ("out[0] = (1, 2)[::0][0]", "cannot be zero")],
)
def test_literals_that_cannot_work_are_refused(line, words, tmp_path):
    with pytest.raises(CompileError, match=words):
        hip.jit(function_of([line], tmp_path))[1, 1](np.zeros(4), 0, 0, np.zeros(1))
