"""`python -m tests.advice [WORD…]` prints the scores of the programs whose names have one of the words."""

import os
import sys
import tempfile
from pathlib import Path

from tests.advice import scoring
from tests.advice.cases import CASES

chosen = [case for case in CASES if any(word in case.name for word in sys.argv[1:] or [""])]
with tempfile.TemporaryDirectory() as directory, os.fdopen(os.dup(1), "w") as out:
    os.dup2(2, 1)  # The programs' own output.
    outcomes = [scoring.follow(case, Path(directory, str(number))) for number, case in enumerate(chosen)]
    print(scoring.Scores(outcomes), file=out)
