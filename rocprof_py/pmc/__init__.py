"""Counter definitions, metric expressions, counter files and the scheduling of passes."""

ABSENT = (1 << 64) - 1
"""The raw value of a counter that is not modelled."""
