"""Whether memory is used well: bytes and hit rates by level, coalescing and LDS conflicts."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rocprof_py.analysis import counters
from rocprof_py.trace.model import TraceData

COALESCED_LOOKUPS = 16
"""Tag lookups in the vector L1 for a wave's contiguous access to 8 or 16 bytes a lane. Narrower ones take
4.
"""


def memory_traffic(trace: TraceData, element_bytes: int | None = None) -> pd.DataFrame:
    """A row per kernel. Bytes are means per dispatch.

    `lookups_per_access` is 4 or 16 for contiguous accesses and up to 64 for scattered ones. Counters do
    not tell how wide an access is. Given that as `element_bytes`, `useful_bytes` is what the lanes asked
    for, and `fetched_per_useful` compares the traffic between L1 and L2 with it.
    """
    found = counters.required(trace, "memory")
    values = {
        f"{level.lower()}_bytes": found.mean(count) for level, count in found.bytes.items() if level != "HBM"
    }
    values |= {
        "l2_write_bytes": found.mean(found.traffic("l2_write")),
        "hbm_read_bytes": found.mean(found.hbm_read_bytes),
        "hbm_write_bytes": found.mean(found.hbm_write_bytes),
        "hbm_gb_per_s": found.quotient(found.bytes["HBM"], found.time_ns),
        "vl1d_hit_percent": found.l1_hit_percent(),
        "l2_hit_percent": found.l2_hit_percent(),
        "lookups_per_access": found.quotient(found["TCP_TOTAL_CACHE_ACCESSES"], found.memory_instructions),
        "lds_conflicts_per_access": found.conflicts_per_access(),
    }
    if np.isnan(list(values.values())).all():
        raise counters.lacking(trace, "counters of memory traffic", "memory")
    if element_bytes is not None:
        useful = found.memory_instructions * found.architecture.wave_size * element_bytes
        values |= {
            "useful_bytes": found.mean(useful),
            "fetched_per_useful": found.quotient(found.bytes["L2"], useful),
        }
    return found.per_kernel(**values)
