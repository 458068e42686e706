import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab import intervals


def test_intervals_agree_with_known_values():
    wilson = intervals.rate([1] * 8 + [0] * 2)
    assert (wilson.low, wilson.high) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert [intervals.student(n) for n in (1, 2, 7, 100)] == pytest.approx([12.706, 4.303, 2.365, 1.984], abs=1e-3)


def test_pairs_that_all_agree_claim_no_certainty():
    same = intervals.rate_difference([0] * 8)
    assert same.low < -0.25 and same.high > 0.25
    assert [intervals.rate_difference([1] * n).excludes_zero for n in (1, 5, 6)] == [False, False, True]
    assert intervals.average([2, 2, 2]).low is None


def test_more_seeds_of_the_same_outcome_do_not_narrow_an_interval():
    few, many = (intervals.observations({"a": [1] * seeds, "b": [0] * seeds}) for seeds in (1, 50))
    assert intervals.rate(few) == intervals.rate(many)


@pytest.mark.parametrize("scenarios", [2, 4, 8, 24])
@pytest.mark.parametrize(("wins", "losses"), [(0.5, 0.5), (0.1, 0), (0.4, 0.1), (0.9, 0)])
def test_the_interval_of_a_difference_covers_the_truth(scenarios, wins, losses):
    draw, weights = random.Random(1), [wins, losses, 1 - wins - losses]
    found = [intervals.rate_difference(draw.choices([1, -1, 0], weights, k=scenarios)) for _ in range(500)]
    assert sum(it.low <= wins - losses <= it.high for it in found) / len(found) > 0.91


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=30))
def test_an_interval_holds_its_estimate_and_has_a_width(values):
    for estimate in (intervals.rate_difference(values), intervals.rate([abs(value) for value in values])):
        assert -1 <= estimate.low <= estimate.mean <= estimate.high <= 1 and estimate.low < estimate.high
