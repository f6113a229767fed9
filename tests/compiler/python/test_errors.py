"""Unsupported Python gets an error that shows the user's line."""

import math
import random

import numpy as np
import pytest

from rocprof_py import hip
from rocprof_py.compiler.python import program, types
from rocprof_py.errors import CompileError

TABLE = np.zeros(3)


def plain(x):
    return x


def translate(tmp_path, body):
    path = tmp_path / "user.py"
    path.write_text("def kernel(a, n):\n    i = hip.grid(1)\n    " + body.replace("\n", "\n    ") + "\n")
    scope = {"hip": hip, "np": np, "math": math, "random": random, "TABLE": TABLE, "plain": plain}
    exec(compile(path.read_text(), path, "exec"), scope)
    return program.translate(scope["kernel"], [types.float32[::1], types.int64])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x = [1, 2]", "lists are not supported"),
        ("x = np.zeros(3)", "cannot allocate"),
        ("a[i] = random.random()", "hip.random"),
        ("a[i] = plain(1)", "device=True"),
        ("a[i / 2] = 1", "an index has to be an integer, not float64"),
        ("a[i, i] = 1", "2 indices for an array of 1"),
        ("a[i] = a + 1", "one element at a time"),
        ("a[i] = missing", "missing is not defined"),
        ("a[i] = 1j", "cannot convert complex128 to float32"),
        ("s = hip.shared.array(n, np.float32)", "has to be known when the kernel is compiled"),
        ("s = hip.shared.array(4)", "missing a required argument: 'dtype'"),
        ("s = hip.local.array(4, 'wrong')", "not a type"),
        ("a[i] = hip.threadIdx.w", "x, y and z"),
        ("a[i] = math.sine(1)", "no attribute 'sine'"),
        ("a[i] = math.sin(1, 2)", "wrong arguments for math.sin"),
        ("TABLE[0] = 1", "is a constant"),
        ("print(f'{i}')", "f-strings"),
        ("return 1", "cannot return a value"),
        ("x, y = hip.grid(3)", "cannot unpack"),
        ("a[i] = a.shape[1]", "out of range for a tuple of 1"),
        ("a[i] = 1.5 << 2", "not defined for float64 and int64"),
        ("a[i] = 1 << 10**30 + 100000000000000000000", "does not fit in 64 bits"),
        ("hip.atomic.and_(a, i, 1)", "does not work on float32"),
        ("for x in n: pass", "cannot loop over int64"),
        ("try:\n    pass\nfinally:\n    pass", "try statements"),
        ("for j in range(n): a[j] = late\nlate = 1", "late is used before it is assigned"),
    ],
)
def test_an_error_shows_the_line_and_the_reason(tmp_path, body, message):
    with pytest.raises(CompileError) as caught:
        translate(tmp_path, body)

    assert str(caught.value).startswith(f"{tmp_path / 'user.py'}:3: ")
    assert message in str(caught.value)
    assert body.splitlines()[0] in str(caught.value)


def test_a_variable_of_two_types_is_an_error_only_where_it_is_read(tmp_path):
    body = "x = a\nif n: x = 1"
    translate(tmp_path, body)

    with pytest.raises(CompileError, match=r":5: x is float32\[::1\] or int64 here"):
        translate(tmp_path, body + "\na[0] = x")


def test_an_error_in_a_device_function_names_its_caller():
    @hip.jit(device=True)
    def inner(x):
        return x.missing

    @hip.jit
    def outer(a):
        a[0] = inner(a[0])

    with pytest.raises(
        CompileError, match=r"(?s)return x.missing.*in inner\(float64\), called at .*test_errors"
    ):
        outer[1, 1](np.zeros(1))


def test_a_function_without_source_says_so():
    with pytest.raises(CompileError, match="cannot find the source"):
        program.translate(eval(compile("lambda: None", "<made up>", "eval")), [])


def test_the_translation_is_readable_and_cites_python_lines(tmp_path):
    source = translate(tmp_path, "if i < n:\n    a[i] += 2").source

    assert f'#line 1 "{tmp_path / "user.py"}"' in source
    assert "  if (i < n) {\n    a(i) = f32(f64(a(i)) + 2.0);\n" in source
