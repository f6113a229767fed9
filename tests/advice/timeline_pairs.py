"""Programs with one fault between their kernels."""

from tests.advice.scoring import Case, Fault


def pair(name, program, kind, **more):
    return Case(name, program, (Fault("fix", kind),), **more)


CASES = [
    pair("pageable frames", "transfers.hip frames", "pageable copies", ends_tuned=False),
]
