"""What each ALU opcode computes, written once for scalar and vector code and for every tier.

A function takes the operands that the opcode table lists and returns its results. 16-bit operands arrive
widened to 32 bits, and operand and result modifiers are applied around it.
"""

from rocprof_py.gcd.engine.semantics import (
    compare,
    convert,
    division,
    elementary,
    float8,
    floating,
    integer,
    scalar,
)
from rocprof_py.gcd.engine.semantics.table import Semantics

SEMANTICS: dict[str, Semantics] = {
    name: function
    for family in (scalar, integer, floating, convert, float8, elementary, division, compare)
    for name, function in family.TABLE.items()
}
