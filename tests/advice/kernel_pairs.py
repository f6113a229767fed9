"""Programs with one fault inside a kernel."""

from tests.advice.scoring import TUNED, Case, Fault

_PAIRS = {
    "sum by atomics": ("total", "contended atomics"),
    "global histogram": ("histogram", "contended atomics"),
    "loop of swaps": ("deposit", "contended atomics"),
    "array of structures": ("structures", "wasted bytes"),
    "interleaved parts": ("interleaved", "wasted bytes"),
    "transposed stencil": ("transposed", "uncoalesced access"),
    "private chunks": ("chunks", "uncoalesced access"),
    "rows 64 KiB apart": ("pitch", "crowded channels"),
    "strips of such rows": ("strips", "crowded channels"),
    "unpadded tile": ("tile", "bank conflicts"),
    "loose launch bounds": ("bounds", "spills"),
    "indexed local table": ("table", "spills"),
    "double literals": ("literals", "accidental double"),
    "constant divisor": ("divisor", "division"),
    "varying divisor": ("fraction", "division"),
    "precise sine": ("sine", "slow maths"),
    "precise power": ("power", "slow maths"),
    "branch by lane": ("branches", "divergence"),
    "quarter waves": ("blocks", "divergence"),
    "sixteen workgroups": ("grid", "small grid"),
    "a float a thread": ("floats", "short waves"),
    "one-wave groups": ("singles", "short waves"),
    "ten workgroups over": ("remainder", "idle tail"),
    "uneven workgroups": ("uneven", "idle tail"),
    "all the LDS": ("lds", "low occupancy"),
}

CASES = [
    Case(f"kernel: {name}", f"kernels.hip {argument}", (Fault("fix", kind),), TUNED)
    for name, (argument, kind) in _PAIRS.items()
]
