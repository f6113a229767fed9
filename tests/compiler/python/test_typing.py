"""Result types, against what Numba's own type inference says."""

import itertools
import math
import operator

import pytest

from rocprof_py.compiler.python import library, operators, types
from rocprof_py.compiler.python.values import Value
from rocprof_py.errors import CompileError
from tests.tools import need_package

NAMES = ["boolean", "int8", "uint8", "int32", "uint32", "int64", "uint64", "float32", "float64", "complex64"]


@pytest.fixture(scope="module")
def numba_says():
    need_package("numba")
    import numba
    from numba.core.registry import cpu_target

    context = cpu_target.typing_context
    context.refresh()

    def resolve(function, names):
        try:
            signature = context.resolve_function_type(function, [getattr(numba, name) for name in names], {})
        except numba.TypingError:
            return None
        return signature and str(signature.return_type)

    return resolve


def we_say(function, names):
    try:
        return str(library.FUNCTIONS[function](None, *(Value("x", types.NAMES[name]) for name in names)).type)
    except CompileError:
        return None


def differences(numba_says, function, cases):
    answers = {names: (we_say(function, names), numba_says(function, names)) for names in cases}
    return {names: pair for names, pair in answers.items() if pair[0] != pair[1]}


@pytest.mark.parametrize("symbol", [*operators.BINARY, "<", "=="])
def test_operators_give_numbas_types(numba_says, symbol):
    function = (operators.BINARY | operators.COMPARISONS)[symbol]

    # Numba makes a float32 of a boolean to an int32 power, by an accident of overloading.
    names = NAMES[1:] if symbol == "**" else NAMES

    assert differences(numba_says, function, itertools.product(names, repeat=2)) == {}


@pytest.mark.parametrize(
    "function", [abs, int, float, bool, round, operator.neg, operator.invert, math.sqrt, math.isnan]
)
def test_functions_of_one_number_give_numbas_types(numba_says, function):
    assert differences(numba_says, function, [(name,) for name in NAMES[1:-1]]) == {}


@pytest.mark.parametrize("function", [min, max])
def test_functions_of_two_numbers_give_numbas_types(numba_says, function):
    assert differences(numba_says, function, itertools.product(NAMES[1:-1], repeat=2)) == {}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("void(f4[:], int32[:, ::1], c16)", "(float32[:], int32[:, ::1], complex128) -> None"),
        ("float64(float64[::1, :])", "(float64[::1, :]) -> float64"),
        ("(uint8[:,:,:], UniTuple(i8, 2))", "(uint8[:, :, :], (int64, int64)) -> inferred"),
        ("numba.int32[:]", "(int32[:]) -> inferred"),
    ],
)
def test_signatures_are_read_as_numba_writes_them(text, expected):
    signature = types.as_signature(text)

    assert f"{types.Tuple(signature.args)} -> {signature.return_type or 'inferred'}" == expected


@pytest.mark.parametrize("text", ["void(flot32[:])", "void(", "print('hello')", "int32[3]"])
def test_a_bad_signature_is_refused_and_not_executed(text, capsys):
    with pytest.raises(CompileError, match="cannot read the signature"):
        types.as_signature(text)

    assert capsys.readouterr().out == ""
