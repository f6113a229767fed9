import numpy as np
import pytest

from rocprof_py.trace import columns


@pytest.mark.parametrize(
    ("low", "middle", "high", "kind"),
    [(0, 1, 2, np.int64), (-3, 0, 4, np.int32), (-128, 0, 127, np.int8), (-(2**63), 0, 2**63 - 1, np.int64)],
)
def test_groups_are_numbered_in_the_order_of_their_keys(low, middle, high, kind):
    keys = np.array([high, high, low, middle] * 50, kind)

    ids = columns.group_ids([keys])

    assert ids.tolist() == [2, 2, 0, 1] * 50
    assert columns.first_rows(ids).tolist() == [2, 3, 0]
