import math
import random

import pytest

from mcsdrob.bench import estimate
from mcsdrob.bench.estimate import Estimate, Verdict


@pytest.mark.parametrize("rounds", [2, 3, 8, 30, 100])
def test_the_interval_holds_the_truth_95_times_in_100(rounds):
    """Each round has a bias of its own, as an address layout gives it, and some wild slices."""
    noise = random.Random(rounds)

    def one_round():
        layout = noise.gauss(0, 0.02)
        spreads = (0.5 if noise.random() < 0.05 else 0.03 for _ in range(10))
        return [1.05 * math.exp(layout + noise.gauss(0, spread)) for spread in spreads]

    results = [estimate.ratio(one_round() for _ in range(rounds)) for _ in range(500)]
    assert 0.92 < sum(each.low <= 1.05 <= each.high for each in results) / 500 < 0.98


def test_a_textbook_interval():
    result = estimate.mean([[1], [2], [3], [4], [5]])
    assert (result.value, result.low, result.high) == pytest.approx((3, 1.037, 4.963), abs=1e-3)


def test_a_disturbed_slice_does_not_move_the_ratio():
    assert estimate.ratio([[1.01] * 9 + [30]]).value == pytest.approx(1.01)


def test_one_round_decides_nothing():
    result = estimate.ratio([[5.0] * 100])
    assert result.at_most(1) == result.at_least(1) == Verdict.UNRESOLVED
    assert result.text() == "5.000 (one round)"


@pytest.mark.parametrize(
    ("limit", "at_most", "at_least"),
    [
        (1.05, Verdict.MET, Verdict.NOT_MET),
        (1.03, Verdict.UNRESOLVED, Verdict.UNRESOLVED),
        (1.01, Verdict.UNRESOLVED, Verdict.UNRESOLVED),
        (0.99, Verdict.NOT_MET, Verdict.MET),
    ],
)
def test_a_verdict_needs_the_whole_interval(limit, at_most, at_least):
    measured = Estimate(1.02, 1.00, 1.04)
    assert (measured.at_most(limit), measured.at_least(limit)) == (at_most, at_least)
