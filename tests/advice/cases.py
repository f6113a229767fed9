"""Every program of the suite."""

from tests.advice import applications, kernel_pairs, timeline_pairs

CASES = [*timeline_pairs.CASES, *kernel_pairs.CASES, *applications.CASES]
