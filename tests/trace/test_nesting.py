"""The vectorised interval routines, against their definitions worked out one interval at a time."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocprof_py.analysis import intervals
from rocprof_py.trace import nesting
from tests.fuzzing import examples

SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 15)), min_size=1, max_size=12).map(
    lambda pairs: np.array([(begin, begin + length) for begin, length in sorted(pairs)]).T
)
QUICK = examples(100)


@QUICK
@given(SPANS)
def test_the_innermost_interval_is_the_last_to_begin_and_first_to_end(spans):
    begin, end = spans

    for time, found in enumerate(nesting.innermost(begin, end, np.arange(46))):
        around = [(-first, last) for first, last in zip(begin, end, strict=True) if first <= time < last]
        assert ((-begin[found], end[found]) if found >= 0 else None) == min(around, default=None)


@QUICK
@given(SPANS, st.booleans())
def test_no_two_slices_of_a_lane_cross(spans, nested):
    lanes = nesting.spill_lanes(np.zeros(spans.shape[1], int), *spans, nested=nested)

    for lane in set(lanes):
        for (a, b), (c, d) in combinations(spans.T[lanes == lane].tolist(), 2):
            assert b <= c or d <= a or (nested and (a <= c <= d <= b or c <= a <= b <= d))


@QUICK
@given(SPANS)
def test_unions_count_each_nanosecond_once(spans):
    covered = {time for begin, end in spans.T for time in range(begin, end)}

    assert intervals.union_ns(*spans) == len(covered)
    assert intervals.Union(*spans).before(np.arange(47)).tolist() == [
        sum(t < edge for t in covered) for edge in range(47)
    ]


@pytest.mark.parametrize("nested", [True, False])
def test_intervals_that_all_cross_get_a_lane_each_and_freed_lanes_are_used_again(nested):
    begin = np.array([*range(300), 1000])

    lanes = nesting.spill_lanes(np.zeros(301, int), begin, begin + 500, nested=nested)

    assert lanes.tolist() == [*range(300), 0]
