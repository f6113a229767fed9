"""Counter definitions, metric expressions, counter files and the scheduling of passes."""
