"""Measuring a saving: a dispatch is modelled as it is, and then again without each cost that it shows."""

from __future__ import annotations

from rocprof_py.gcd.berths import Berths
from rocprof_py.gcd.engine.layout import Flag
from rocprof_py.gcd.interface import Launch, WhatIf
from rocprof_py.gcd.plan import Plan
from rocprof_py.gcd.warm_infinity_cache import WarmCache
from rocprof_py.gcd.what_ifs import removals
from rocprof_py.gcd.what_ifs.rehearsal import Change, Stage

_FIRST_TRY_S, _LONGEST_S = 0.25, 120.0
"""Real time. The first try also shows which code is worth compiling."""
_LATER_RUNS = 16
"""About how many times as much as in the first try that code is going to run."""


def measure(plan: Plan, launch: Launch, berths: Berths, cache: WarmCache, *, warm: bool) -> list[WhatIf]:
    program = plan.program
    if (program.steps["flags"] & Flag.AWAITS).any() and program.tables.ordered:
        return []
    berth = berths.take()
    try:
        stage = Stage(plan, launch, berth, cache, warm=warm)
        as_it_is = stage.rehearse(Change(), _FIRST_TRY_S)
        if as_it_is and not as_it_is.is_whole:
            if not program.is_settled:
                counts = (as_it_is.blocks[name].astype("int64") for name in ("entries", "lanes"))
                program.observe(*(count * _LATER_RUNS for count in counts))
            as_it_is = stage.rehearse(Change(), _LONGEST_S)
        if not (as_it_is and as_it_is.is_whole):
            return []
        found = [WhatIf("nothing", 0, 1)]
        for removed, amount, change in removals.shown(plan, as_it_is):
            without = stage.rehearse(change, _LONGEST_S)
            if without and without.is_whole:
                found.append(WhatIf(removed, amount, without.time_ns / as_it_is.time_ns))
        return found
    finally:
        berths.give_back(berth)
