"""Tables from opcode names to functions."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Mapping
from typing import Any

from rocprof_py.gcd.engine.ir import Value

Semantics = Callable[..., Value | tuple[Value, ...]]


def table(rows: Mapping[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    """A key lists names, with alternatives in braces as a shell has them: `v_{min,max}_f32 v_mov_b32`."""
    return {
        name: function for key, function in rows.items() for word in key.split() for name in _expand(word)
    }


def _expand(word: str) -> list[str]:
    choices = [piece.split(",") for piece in re.split("[{}]", word)]
    return ["".join(pieces) for pieces in itertools.product(*choices)]
