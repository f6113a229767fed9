"""Whatever was released is still there. surface.txt is the first release's own listing."""

from pathlib import Path

import pytest

from tests.released.surface import KINDS

LINES = Path(__file__).with_name("surface.txt").read_text().splitlines()


def released(kind):
    return {line.removeprefix(f"{kind} ") for line in LINES if line.startswith(f"{kind} ")}


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_released_is_gone(kind):
    kept = {fact for fact in released(kind) if " requires " not in fact}

    assert len(kept) > 10
    assert sorted(kept - set(KINDS[kind]())) == []


def test_no_released_call_needs_an_argument_that_it_did_not():
    before = released("python")
    required = {fact for fact in KINDS["python"]() if " requires " in fact and fact.split()[0] in before}

    assert sorted(required - before) == []
