"""The advice is a claim, and these tests apply it. `make advice` prints the scores."""

import pytest

from tests.advice import scoring
from tests.advice.cases import CASES


def test_a_saving_is_close_within_a_quarter_of_the_gain():
    steps = [scoring.Step("", None, "", True, saving, 100) for saving in (74, 75, 125, 126, None)]

    assert [step.is_close for step in steps] == [False, True, True, False, False]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_following_the_advice_gains_what_it_promised(tmp_path):
    """One test, since the bars are shares of the whole suite."""
    scores = scoring.Scores([scoring.follow(case, tmp_path / str(index)) for index, case in enumerate(CASES)])

    assert scores.share("is_first") >= 0.9, str(scores)
    assert scores.share("is_close") >= 0.8, str(scores)
    assert all(step.gain_ns > 0 for step in scores.steps), str(scores)
    assert not any(outcome.false_findings for outcome in scores.outcomes), str(scores)
