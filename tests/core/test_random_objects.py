"""Random objects score as in their own libraries, or are refused. `benchmarks/referee.py` tries thousands."""

import pytest

from tests.support.verdicts import judge


@pytest.mark.parametrize("seeds", [range(0, 18), range(18, 36)], ids=str)
def test_a_random_object_is_scored_as_at_home_or_refused(seeds):
    verdicts = {seed: judge(seed) for seed in seeds}

    assert {seed: verdict.detail for seed, verdict in verdicts.items() if verdict.outcome == "different"} == {}
    assert sum(verdict.outcome == "equal" for verdict in verdicts.values()) >= len(seeds) / 2
