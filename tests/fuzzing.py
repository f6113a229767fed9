"""How long a fuzzer runs: briefly in `make test`, and many times as long in `make fuzz`."""

import pytest
from hypothesis import settings


def _scaled(count):
    return max(count * settings.default.max_examples // 100, 1)


def examples(count):
    """Settings for `@given`. If that is on an inner function, mark its test with `pytest.mark.fuzz`."""
    return settings(max_examples=_scaled(count))


def seeds(count):
    """Runs a test that draws from a generator of its own once for each `seed`."""
    return pytest.mark.parametrize(
        "seed", [pytest.param(seed, marks=pytest.mark.fuzz) for seed in range(_scaled(count))]
    )
