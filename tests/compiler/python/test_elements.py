"""Elements other than plain numbers, and the functions on them, against NumPy, ml_dtypes and cmath."""

import cmath
import enum
import itertools
import math

import numpy as np
import pytest

from rocprof_py import hip
from rocprof_py.compiler.python import bfloat16, float8, types
from rocprof_py.errors import CompileError
from tests.tools import need_package


def test_dates_and_durations_follow_numpy():
    def compute(day, hours, step):
        later = day + hours
        return later, (later - day) * 3 // 2 - step, hours / step, hours // step, later > day, later != later

    on_device = hip.jit(compute, device=True)

    @hip.jit
    def kernel(days, hours, step, a, b, c, d, e, f):
        i = hip.grid(1)
        a[i], b[i], c[i], d[i], e[i], f[i] = on_device(days[i], hours[i], step)

    days = np.array(["2024-02-28", "1969-12-31", "NaT", "2000-01-01"], "M8[D]")
    hours = np.array([49, -7, 1, "NaT"], "m8[h]")
    for step in np.timedelta64(90, "m"), np.timedelta64(90, "s"):
        with np.errstate(invalid="ignore"):
            expected = compute(days, hours, step)
        results = [np.zeros_like(each) for each in expected]
        kernel[1, 4](days, hours, step, *results)

        for result, each in zip(results, expected, strict=True):
            np.testing.assert_array_equal(result, each)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2fnuz"])
def test_narrow_floats_are_rounded_after_each_operation(name):
    need_package("ml_dtypes")
    import ml_dtypes

    @hip.jit
    def kernel(wide, scale, out, back):
        i = hip.grid(1)
        out[i] = wide[i]
        out[i] = math.sqrt(abs(-out[i] * scale + out[i]))
        back[i] = out[i]

    kind = getattr(ml_dtypes, name)
    wide = np.random.default_rng(0).normal(size=64).astype(np.float32) * 20
    out, back = np.zeros(64, kind), np.zeros(64)
    kernel[1, 64](wide, kind(1.75), out, back)

    expected = np.sqrt(abs(-wide.astype(kind) * kind(1.75) + wide.astype(kind)))
    assert out.tobytes() == expected.tobytes()
    assert back.tolist() == expected.astype(float).tolist()


def test_conversions_to_bfloat16_round_once_and_in_their_direction():
    up, down, zero, near = (bfloat16.FUNCTIONS[f"int64_to_bfloat16_r{way}"] for way in "udzn")
    fma, floor = bfloat16.FUNCTIONS["hfma"], bfloat16.FUNCTIONS["bfloat16_to_int16_rd"]

    @hip.jit
    def kernel(n, x, out):
        out[:] = up(n), down(n), zero(n), near(n), types.bfloat16(x), fma(3, 5, -1), floor(-x)

    out = np.zeros(7)
    kernel[1, 1](-(2**40 + 2**32 + 1), 1 + 2.0**-8 + 2.0**-40, out)

    low, high = 2**40, 2**40 + 2**33  # bfloat16 has 8 significant bits
    assert out.tolist() == [-low, -high, -low, -high, 1 + 2.0**-7, 14, -2]


def test_nvidias_8_bit_floats_saturate_and_round_exponents_up():
    e4m3, e5m2, e8m0 = (float8.NAMES[f"fp8_{name}"] for name in ("e4m3", "e5m2", "e8m0"))
    bits = float8.NAMES["cvt_double_to_fp8"]

    @hip.jit
    def kernel(x, out):
        i = hip.grid(1)
        out[i] = e4m3(x[i]), e5m2(x[i]), e8m0(x[i]), bits(x[i], 0, 1)

    out = np.zeros((3, 4))
    kernel[1, 3](np.array([4.3, -1e6, np.inf]), out)

    assert out.tolist() == [[4.5, 4, 8, 0x44], [-448, -57344, 2**20, 0xFC], [448, 57344, 2**127, 0x7C]]


def test_fields_of_a_packed_record_and_strings():
    @hip.jit
    def kernel(records, out):
        out[0] = records[1].wide + records[1][0]
        records[0].wide += 1
        records[0].name = "été"

    records = np.array([(1, 2.5, "abcd"), (3, 4.25, "")], [("small", "i1"), ("wide", "f8"), ("name", "U4")])
    out = np.zeros(1)
    kernel[1, 1](records, out)

    assert (records.tolist(), out[0]) == ([(1, 3.5, "été"), (3, 4.25, "")], 7.25)


def test_members_of_an_enum_may_be_tuples():
    Size = enum.Enum("Size", {"SMALL": (1, 2.5), "LARGE": (1, 4.0)})

    @hip.jit
    def kernel(size, out):
        out[:] = size is Size.SMALL, size == Size.LARGE, size != Size.LARGE

    out = np.zeros(3)
    kernel[1, 1](Size.SMALL, out)

    assert out.tolist() == [1, 0, 1]


Suit = enum.Enum("Suit", {"CLUBS": 0, "HEARTS": 1})
Wind = enum.Enum("Wind", {"NORTH": 0, "EAST": 1})
Rank = enum.IntEnum("Rank", {"NONE": 0, "ACE": 1})
Floor = enum.IntEnum("Floor", {"GROUND": 0, "FIRST": 1})


@pytest.mark.parametrize(
    "pair",
    [(Suit.CLUBS, Wind.NORTH), (Suit.CLUBS, Suit.CLUBS), (Rank.NONE, Floor.GROUND), (Suit.HEARTS, Rank.ACE)],
)
def test_members_of_enums_compare_as_in_python(pair):
    def compare(a, b, out):
        out[:6] = a == b, a != b, a is b, a is not b, a.value == b.value, not a
        out[6:] = a in (Wind.NORTH, Suit.HEARTS), (Suit.HEARTS if out[0] else Suit.CLUBS) == b

    got, expected = np.zeros((2, 8), bool)
    hip.jit(compare)[1, 1](*pair, got)
    compare(*pair, expected)

    assert got.tolist() == expected.tolist()


def test_a_value_that_has_lost_its_enum_is_an_error_where_that_matters():
    for body, message in [
        (lambda n: Suit.CLUBS if n else Wind.NORTH, "no type holds both Suit and Wind"),
        (lambda n: (Rank.ACE if n else Floor.FIRST) is Rank.ACE, "'is' cannot compare int64 with Rank"),
    ]:
        with pytest.raises(CompileError, match=message):
            hip.jit(body)[1, 1](1)


def test_a_frozen_array_is_copied_and_an_array_of_no_dimensions_is_an_index():
    table = np.arange(6).reshape(2, 3)[:, ::-1]

    @hip.jit
    def kernel(out, at):
        own = table.copy()
        own[1, at] += 10 + hip.grid(1)
        out[hip.grid(1)] = own[1, at], table[1, at], own[0, 0]

    out = np.zeros((2, 3), int)
    kernel[1, 2](out, np.array(2))

    assert out.tolist() == [[13, 3, 2], [14, 3, 2]]
    with pytest.raises(CompileError, match="an index has to be an integer"):
        kernel[1, 2](out, np.array([2]))
    with pytest.raises(CompileError, match=r"hip\.local\.array"):
        hip.jit(lambda a: a.copy())[1, 1](out)


def test_records_that_differ_only_in_alignment_have_their_own_types_and_are_assigned():
    @hip.jit
    def kernel(target, source):
        target[0] = source[0]

    packed, aligned = (np.zeros(1, np.dtype("i2,i2", align=align)) for align in (False, True))
    packed[0] = 3, 4
    kernel[1, 1](aligned, packed)
    kernel[1, 1](packed, aligned)

    assert aligned.tolist() == packed.tolist() == [(3, 4)]
    assert len(kernel.signatures) == 2


def test_a_string_element_is_not_silently_unequal():
    @hip.jit
    def kernel(names, out):
        out[0] = names[0] == "a"

    with pytest.raises(CompileError, match="cannot compare"):
        kernel[1, 1](np.array(["a"]), np.zeros(1))


def test_a_complex_logarithm_is_accurate_near_the_unit_circle():
    @hip.jit
    def kernel(z, out):
        out[:] = cmath.log(z).real, cmath.log10(z).real

    out = np.zeros(2)
    kernel[1, 1](1 + 1e-10j, out)

    np.testing.assert_allclose(out, [5e-21, 5e-21 / math.log(10)], rtol=1e-15)


def test_cmath_takes_infinities_and_nans():
    names = "exp log log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split()  # noqa: SIM905
    functions = tuple(getattr(cmath, name) for name in names)

    @hip.jit
    def kernel(z, out):
        i = hip.grid(1)
        for column, function in enumerate(functions):
            out[i, column] = function(z[i])

    parts = [0.0, 0.5, -2.0, math.inf, -math.inf, math.nan]
    z = np.array([complex(*pair) for pair in itertools.product(parts, parts)])
    out = np.zeros((len(z), len(names)), complex)
    kernel[1, len(z)](z, out)

    for (row, value), (column, function) in itertools.product(enumerate(z), enumerate(functions)):
        try:
            expected = function(value)
        except ValueError:
            continue
        got = np.array([out[row, column].real, out[row, column].imag])
        wanted = np.array([expected.real, expected.imag])
        np.testing.assert_allclose(got, wanted, rtol=1e-14, err_msg=f"{function.__name__}({value})")


def test_only_the_nan_forms_of_atomic_extremes_replace_a_nan():
    @hip.jit
    def kernel(a, h):
        hip.atomic.max(a, 0, 1), hip.atomic.min(a, 1, 1), hip.atomic.nanmax(a, 2, 1)
        hip.atomic.max(a, 3, math.nan), hip.atomic.min(a, 3, hip.grid(1))
        hip.atomic.add(h, hip.grid(1) % 2, 0.5)

    a, h = np.array([np.nan, np.nan, np.nan, 5]), np.zeros(2, np.float16)
    kernel[1, 7](a, h)

    np.testing.assert_array_equal([*a, *h], [np.nan, np.nan, 1, 0, 2, 1.5])


def test_numpy_orders_complex_numbers():
    functions = np.greater, np.less_equal, np.maximum, np.minimum, np.fmax, np.fmin

    @hip.jit
    def kernel(a, b, out):
        for row, function in enumerate(functions):
            function(a, b, out[row])

    a, b = np.array(list(itertools.product([1 + 2j, 1 - 1j, 2 - 5j, complex(3, math.nan)], repeat=2))).T
    out = np.zeros((6, 16), complex)
    kernel[1, 1](a, b, out)

    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(out, [function(a, b) for function in functions])


def test_every_function_of_libdevice_compiles_and_some_are_checked(tmp_path):
    from rocprof_py.compiler.python.libdevice import _DEFINITIONS

    calls = [f"d.{name}({'n, ' * signature.index('>')})" for name, (signature, _) in _DEFINITIONS.items()]
    body = "".join(f"    {call}\n" for call in calls)
    checked = (
        "d.sincos(0) + d.frexp(12) + d.remquo(7, 2) + (d.sad(n, 9, 1), d.umax(-1, n), d.float2int_ru(1.25))"
    )
    path = tmp_path / "all.py"
    path.write_text(f"def kernel(n, out):\n{body}    out[:] = {checked}\n")
    scope, out = {"d": hip.libdevice}, np.zeros(9)
    exec(compile(path.read_text(), path, "exec"), scope)

    hip.jit(scope["kernel"])[1, 1](3, out)

    assert out.tolist() == [0, 1, 0.75, 4, -1, 4, 7, -1, 2]
