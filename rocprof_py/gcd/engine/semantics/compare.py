"""Comparisons, scalar and vector. A `v_cmpx` gives its mask twice: the second goes to EXEC."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable

from rocprof_py.gcd.engine.ir import Value, select
from rocprof_py.gcd.engine.semantics.ieee import FORMATS
from rocprof_py.gcd.engine.semantics.table import Semantics, table

_Test = Callable[[Value, Value], Value]

_INTEGER: dict[str, _Test] = {
    "f": lambda a, _: a.builder.constant(0, "u1"),
    "t": lambda a, _: a.builder.constant(1, "u1"),
    "eq": Value.eq,
    "{ne,lg}": Value.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
_FLOAT_PREDICATES = {
    **{
        "f": "false",
        "tru": "true",
        "o": "ord",
        "u": "uno",
        "eq": "oeq",
        "neq": "une",
        "lg": "one",
        "nlg": "ueq",
    },
    **{
        "lt": "olt",
        "le": "ole",
        "gt": "ogt",
        "ge": "oge",
        "nlt": "uge",
        "nle": "ugt",
        "ngt": "ule",
        "nge": "ult",
    },
}


def _by_predicate(predicate: str, a: Value, b: Value) -> Value:
    return a.compare(predicate, b)


def _in_classes(size: int, word: Value, classes: Value) -> Value:
    """The operand comes as bits. Those of `classes` run: sNaN, qNaN, then from -infinity up to +infinity."""
    layout = FORMATS[size]
    magnitude = word & (1 << size - 1) - 1
    infinity = layout.top_exponent << layout.fraction_bits
    rank = select(magnitude < 1 << layout.fraction_bits, select(magnitude.eq(0), 0, 1), 2)
    rank = select(magnitude.eq(infinity), 3, rank)
    position = select(magnitude.eq(word), rank + 6, 5 - rank)
    quiet = magnitude >= infinity | 1 << layout.fraction_bits - 1
    return (classes >> select(magnitude > infinity, quiet.to("u32"), position) & 1).ne(0)


def _twice(test: _Test) -> Semantics:
    return lambda a, b: (test(a, b),) * 2


_VECTOR: dict[str, _Test] = {
    **{f"{name}_{{i,u}}{{16,32,64}}": test for name, test in _INTEGER.items()},
    **{f"{name}_f{{16,32,64}}": functools.partial(_by_predicate, p) for name, p in _FLOAT_PREDICATES.items()},
    **{f"class_f{size}": functools.partial(_in_classes, size) for size in FORMATS},
}

TABLE = table(
    {
        **{f"s_cmp{{,k}}_{name}_{{i32,u32,u64}}": test for name, test in _INTEGER.items()},
        **{f"v_cmp_{name}": test for name, test in _VECTOR.items()},
        **{f"v_cmpx_{name}": _twice(test) for name, test in _VECTOR.items()},
    }
)
