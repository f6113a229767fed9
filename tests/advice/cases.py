"""Every program of the suite."""

from tests.advice import timeline_pairs

CASES = [*timeline_pairs.CASES]
