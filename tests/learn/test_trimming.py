"""Proposition B.3."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import holderjax as hj
from tests.spaces import assert_at_most, distance_matrix, spaces


@given(spaces(), st.floats(0.01, 0.9))
def test_the_guarantees_hold_on_every_sample(space, gamma):
    values = space.function()
    f = hj.learn.realizable(space.points, values, gamma, **space.options)
    slopes, report, at = space.slopes(values), f.report, f.evaluate(space.points)
    width, spread = space.distances.max() ** space.beta, np.ptp(values)

    assert len(report.dropped) == int(gamma * len(values))
    assert_at_most(np.delete(slopes, report.dropped).max(), slopes[report.dropped])
    assert report.average_slope == pytest.approx(slopes.mean())
    assert report.radius**space.beta == pytest.approx(gamma * width)

    assert report.error == pytest.approx(np.abs(at.value - values).mean())
    assert report.error_bound == pytest.approx(gamma * (spread + 2 * slopes.mean() * width))
    assert_at_most(report.error, report.error_bound)  # (a)
    assert_at_most(at.slope, slopes)  # (b)
    assert report.max_slope_bound == pytest.approx(min(slopes.mean(), spread / width) / gamma)
    assert_at_most(at.slope.max(), report.max_slope_bound)  # (c)


@pytest.mark.parametrize("beta", [0.3, 0.6])
def test_the_average_slope_on_fresh_points(beta):
    """(d), where the function's own Hölder constant is infinite."""
    example = hj.theory.strong_example(beta)
    f = hj.learn.realizable(*example.sample(250), beta=beta)
    assert hj.smoothness(example.sample(5000, 1)[0], f).mean <= f.report.average_slope_bound


def test_of_equally_steep_rows_the_last_are_dropped():
    assert list(hj.learn.realizable(np.arange(8), np.arange(8), 0.25).report.dropped) == [6, 7]


@pytest.mark.slow
def test_units_and_precomputed_distances_change_nothing(rng):
    points, queries = rng.random((200, 2)), rng.random((50, 2))
    values = np.sin(5 * points).sum(1)
    want = hj.learn.realizable(points, values)
    assert want.report.gamma == 200**-0.5
    moved = pickle.loads(pickle.dumps(hj.learn.realizable(points / 1e3 + 7, 40 * values - 9)))
    np.testing.assert_allclose(moved(queries / 1e3 + 7), 40 * want(queries) - 9, atol=1e-8)
    assert moved.report.error == pytest.approx(40 * want.report.error)
    between = distance_matrix(np.vstack([points, queries]))[:, :200]
    np.testing.assert_allclose(
        hj.learn.realizable(between[:200], values, metric="precomputed")(between[200:]),
        want(queries),
    )


def test_one_sample_and_bad_input():
    assert hj.learn.realizable([1], [7])(5) == 7
    with pytest.raises(ValueError, match="gamma must be"):
        hj.learn.realizable([0, 1], [0, 1], 1)
    with pytest.raises(ValueError, match=r"shape \[n\]"):
        hj.learn.realizable([0, 1], [[0, 1], [1, 0]])
