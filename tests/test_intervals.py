import numpy as np
import pytest

from numlens.core.intervals import over_seeds, paired_difference, share


def test_a_paired_difference_has_a_width_where_nothing_flips():
    hits = np.arange(30) < 20
    found = paired_difference(hits, hits)
    assert (found.value, found.n) == (0, 30)
    assert found.high == -found.low == pytest.approx(1.96 * 2**0.5 / 32, abs=1e-4)


@pytest.mark.parametrize(("n", "gain", "loss"), [(12, 0.05, 0.0), (30, 0.02, 0.01), (60, 0.3, 0.1), (10, 0.9, 0.0)])
def test_a_paired_difference_covers_the_truth(n, gain, loss):
    changes = np.random.default_rng(0).choice([1, -1, 0], (1000, n), p=[gain, loss, 1 - gain - loss])
    found = [paired_difference(row > 0, row < 0) for row in changes]
    assert np.mean([one.low <= gain - loss <= one.high for one in found]) > 0.92
    assert all(-1 <= one.low <= one.value <= one.high <= 1 for one in found)


def test_perfect_seeds_are_not_certain():
    assert over_seeds(np.ones((1, 30), bool)).low < 0.9


def test_a_share_covers_the_truth_and_is_none_of_nothing():
    rng = np.random.default_rng(0)
    wholes = rng.normal(3, 2, (1000, 12))
    found = [one for row in wholes if (one := share(0.4 * row + rng.normal(0, 1, 12), row))]
    assert 0.93 < np.mean([one.low <= 0.4 <= one.high for one in found]) < 0.98
    assert share(np.ones(4), np.array([1.0, -1, 2, -1])) is None
