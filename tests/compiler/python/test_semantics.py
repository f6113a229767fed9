"""Functions give the same results on the GPU as in the Python interpreter."""

import cmath
import enum
import itertools
import math
from collections import namedtuple

import numpy as np
import pytest

from rocprof_py import hip

TABLE = np.array([[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]])
WEIGHTS = (3, 1, 4, 1, 5)
SETTINGS = namedtuple("Settings", "gain offset")(2.0, 7)
CASES = []


class Colour(enum.IntEnum):
    RED = 3


def case(function):
    CASES.append(function)
    return function


def on_both(function):
    """A device function that the interpreter can call too."""
    function.py_func = function
    return function


@on_both
def divide(a, b=3, *, scale=1):
    return a // b * scale, a % b


@on_both
def factorial(n):
    if n <= 1:
        return 1
    return n * factorial(n - 1)


@on_both
def bump(row, amount=None):
    if amount is None:
        amount = 1
    row[0] += amount
    return row[0]


@case
def integer_arithmetic(a, b, row, out):
    out[:8] = a // b, a % b, a // 4, a % 4, a**3, a << 3, a >> 1, ~a & b | a ^ 5
    out[8], out[9] = divmod(a, -7)
    out[10] = math.gcd(a, b) + abs(a) + min(a, b, 2) + max((a, b)) + (a > b) + Colour.RED


@case
def float_arithmetic(a, b, row, out):
    x, y = a / 4, b * 0.75
    out[:7] = x // y, x % y, x**2, y**-2, abs(y) ** x, round(x), round(y / 3, 2)
    out[7:11] = int(x), math.floor(x), math.fmod(x, y), math.log(abs(y), 3)
    out[11], out[12] = math.frexp(y)
    out[13], out[14] = math.modf(y)
    out[15] = math.ldexp(x, 3) + math.degrees(math.atan2(x, y)) + np.maximum(x, y) + np.sign(x) + math.pi


@case
def complex_arithmetic(a, b, row, out):
    z, w = complex(a, b) / 8, 1.5 - 2j
    for i, value in enumerate((z * w, z / w, z**3, z**w, cmath.sqrt(z), cmath.exp(z), z.conjugate() - a)):
        out[2 * i], out[2 * i + 1] = value.real, value.imag
    out[14] = abs(z) + cmath.phase(z) + (z == w)


@case
def complex_functions(a, b, row, out):
    z = complex(a + 0.5, b) / 8
    for i, value in enumerate(
        (cmath.sin(z), cmath.tan(z), cmath.asin(z), cmath.acos(z), cmath.atan(z), cmath.acosh(z))
    ):
        out[2 * i], out[2 * i + 1] = value.real, value.imag


@case
def conditions(a, b, row, out):
    out[:6] = a and b, a or b, not a, -5 < a <= b < 9, a in (0, 7), b not in [2, 3]
    out[6] = a if a > b else 0.5
    out[7] = a > 0 and bump(row) > 0
    out[8] = 0 < a < bump(row, 10)
    out[9] = row[0]
    out[11:14] = row[:1].any(), np.all(row), row.reshape(2, 3).flat[4]
    if (twice := 2 * a) > 4 or (a, b) == (0, 2):
        out[10] = twice


@case
def loops(a, b, row, out):
    for i in range(a, -a, b):
        if i % 3 == 0:
            continue
        out[0] += i
    for i in range(10):
        if i == a:
            break
    else:
        out[1] = 1
    out[2] = i
    while True:
        a += 5
        if a > 20:
            break
    out[3] = a
    for position, (value, weight) in enumerate(zip(row, WEIGHTS), 1):  # noqa: B905
        out[4] += position * value * weight
    for value in reversed(row[1:]):
        out[5] = out[5] * 2 + value


@case
def variables_change_their_type(a, b, row, out):
    total = 0
    for i in range(4):
        if i > 0:
            out[i] = previous  # noqa: F821
        previous = total  # noqa: F841
        total += row[i] / 8
        if total > a:
            total = 1
            break
    out[0] = total
    x = row
    x = x[2]
    x = (x, a)
    out[4] = x[0] + x[1]
    a, b = b, a + b
    out[5], out[6] = a, b


@case
def slices_and_views(a, b, row, out):
    part = row[a:b]
    out[:4] = part.size, part.sum(), len(row[::b]), row[::b][0]
    out[4] = row[a::-1].sum() + row[-1] + row[-2:][0]
    square = row.reshape(2, -1)
    out[5:9] = square[1][2], square.T[2, 0], square[:, 1].max(), square[..., ::2].mean()
    square[0] = a
    square[1, :] += square[0]
    np.sqrt(np.float64(4), out[9:11])
    np.multiply(square[1], 2, out=square[0])
    out[11:] = row[:5]


@case
def constants_and_calls(a, b, row, out):
    quotient, rest = divide(a, scale=b)
    out[:4] = quotient, rest, divide(*(a, b))[1], factorial(abs(b))
    out[4] = TABLE[a % 2, -1] + TABLE.shape[1] + WEIGHTS[a % 5] + sum(WEIGHTS[1:3])
    out[5] = SETTINGS.gain * a + SETTINGS.offset
    out[6:9] = np.uint8(a & 255), np.float32(a / 3), np.float32(a).view(np.int32)
    out[10] = np.clip(a, -2, np.finfo(np.float16).eps) + np.iinfo(np.int8).max
    int = new = linux = py = M_PI = a
    out[9] = int + new + linux + py + M_PI


@on_both
def twice(function, x):
    return function(function(x))


@on_both
def first_above(row, limit):
    for item in row:
        if item > limit:
            return item


@case
def inner_functions(a, b, row, out):
    def affine(x, offset=3):
        return a * x + offset + row[1]

    def squared(x):
        return affine(x) ** 2

    out[:3] = affine(b), affine(b, offset=0), twice(affine, b)
    a += 1
    out[3:6] = squared(b), twice(squared, 1), twice(lambda x: x - b, a)
    for i in range(3):
        out[6 + i] = (lambda: i * b)()


@case
def values_that_may_be_none(a, b, row, out):
    found = first_above(row, a)
    out[0] = -1 if found is None else found + 1
    best = None
    for i in range(b):
        if best is None or row[i % 6] > best:
            best = row[i % 6]
    out[1:5] = best is not None, best == found, best or 9, bump(row, None if a < 0 else a)
    always = 1 if a < 99 else None
    out[5:8] = TABLE[always, 2], max((always, 0)), (a & 255).bit_count()


@case
def loops_over_unlike_items(a, b, row, out):
    at = 0
    for item in (row, TABLE, (a, 0.5), row[::2]):
        at += 1
        if at == b:
            continue
        if at == a:
            break
        out[at] = item[0] + item[1] if isinstance(item, tuple) else item.sum()
    else:
        out[0] = at
    for function in (math.sin, abs):
        out[5] += function(a)
    out[6:9] = isinstance(a, int), isinstance(row[0], (int, complex)), isinstance(row, np.ndarray)


@case
def reductions(a, b, row, out):
    row[b % 6] = a
    out[:6] = row.var(), np.std(row), row.argmin(), np.argmax(row.reshape(2, 3).T), np.count_nonzero(row), 0
    row[a % 6] = np.nan
    out[6:12] = (
        np.nansum(row),
        np.nanprod(row),
        np.nanmin(row),
        np.nanmax(row),
        np.nanmean(row),
        np.nanstd(row),
    )
    out[12:14] = row.argmax(), np.sum(a)


@case
def operands_from_left_to_right(a, b, row, out):
    out[0] = row[0] + divmod(bump(row), 3)[0]
    out[1] = bump(row) * 10 + row.sum()
    out[2] = row[0] < bump(row) < 99
    out[3], out[4] = divide(row[0], b=divmod(bump(row, 5), 99)[1])
    row[0] += divmod(bump(row), 4)[1]
    out[5:7] = row[0], a + (a := b)
    np.float32(bump(row))
    out[11] = row[0]
    out[7:11] = 10**-6 * b, (1 << 64) - 1, 2**70 / 4, -(2**-2)


@case
def shifts_and_indices(a, b, row, out):
    row[1:] = row[:-1]
    row[:-2] = row[2:]
    row[::-1][1:] += row[::-1][:-1]
    out[:6] = row
    for i, j in np.ndindex(2, b % 3):
        out[6 + i] += i - j
    for (i, j), item in np.ndenumerate(TABLE.T):
        out[8 + i] += item * j
    out[11] = row[slice(1, b)].sum() + row[2:3].item()
    out[12:15] = ~np.uint8(b + 5), np.add(a > 0, b > 0), np.reciprocal(b * 1.0) + np.float_power(b, 2)


@case
def nonlocal_variables(a, b, row, out):
    total, calls = 0, 0

    def add(x):
        nonlocal total, calls
        calls += 1
        if x < 0:
            return -1
        total += x / 2
        return total

    def forget():
        nonlocal total
        total = 0

    out[0] = total + add(a) + total
    out[1] = add(add(b))
    out[2] = a > 0 and add(1) > 2
    while calls < 7 and add(row[calls % 6]) < 9:
        out[3] += 1
    out[4:6] = total, calls
    if b > 2:
        forget()
    out[6] = total


@case
def a_variable_that_only_another_path_assigns(a, b, row, out):
    if a < 100:
        c = b
    else:
        c += 1
    out[0] = c


@case
def exact_quotients_and_tuples(a, b, row, out):
    z = complex(a + 0.1, b / 3)
    items = (z / z).imag == 0, a, b
    out[:3] = tuple(items)


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_the_gpu_agrees_with_the_interpreter(function):
    pairs = np.array(list(itertools.product([-13, -4, -1, 0, 1, 3, 7, 12], [-5, -1, 2, 3, 8])))
    rows = np.arange(6.0) + np.arange(len(pairs))[:, None] % 3
    expected = np.zeros((len(pairs), 16))
    for (a, b), row, out in zip(pairs.tolist(), rows.copy(), expected, strict=True):
        function(a, b, row, out)
    on_device = hip.jit(function, device=True)

    @hip.jit
    def kernel(pairs, rows, results):
        i = hip.grid(1)
        a, b = pairs[i]
        on_device(a, b, rows[i], results[i])

    results = np.zeros_like(expected)
    kernel[1, len(pairs)](pairs, rows, results)

    np.testing.assert_allclose(results, expected, rtol=1e-13, atol=1e-14)
