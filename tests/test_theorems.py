"""What Hanneke, Kontorovich and Kornowski prove of the PMSE, on random finite spaces."""

from typing import NamedTuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import holderjax as hj
from bench import reference
from tests.spaces import assert_at_most


class Finite(NamedTuple):
    """A finite space whose first `len(values)` points are the anchors."""

    points: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    options: dict

    @property
    def anchors(self):
        return len(self.values)

    def extend(self, values=None):
        values = self.values if values is None else values
        rows = np.append(np.arange(self.anchors), [0, 1])  # repeats must change nothing
        return hj.extend(self.points[rows], values[rows], **self.options).evaluate(self.points)

    def ratios(self, function):
        return np.abs(function[:, None] - function) / np.where(
            self.weights > 0, self.weights, np.inf
        )


@st.composite
def spaces(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    metric = draw(st.sampled_from(["euclidean", "manhattan", "chebyshev", "great_circle"]))
    beta, anchors = draw(st.sampled_from([1, 0.5, 0.13, 0.8])), draw(st.integers(2, 20))
    points = rng.uniform(-80, 80, (60, 2))
    if draw(st.booleans()):  # ties
        points = rng.permutation(np.unique((points / 20).round() * 20, axis=0))
    values = rng.random(anchors).round(draw(st.sampled_from([1, 9])))
    weights = np.array(list(reference.distances(points, points, metric))) ** beta
    return Finite(points, values, weights, {"beta": beta, "metric": metric})


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-11)


@given(spaces())
def test_the_pair_brackets_the_value_at_equal_slopes(space):
    found, everywhere = space.extend(), np.arange(len(space.points))
    assert_close(
        found.value - space.values[found.low], found.slope * space.weights[everywhere, found.low]
    )
    assert_close(
        space.values[found.high] - found.value, found.slope * space.weights[everywhere, found.high]
    )


@given(spaces(), st.integers(0, 2**32))
def test_claim_1_no_extension_is_less_steep_towards_the_anchors(space, seed):
    found, n = space.extend(), space.anchors
    assert_close(space.ratios(found.value)[n:, :n].max(1), found.slope[n:])
    rival = found.value + np.random.default_rng(seed).normal(0, 0.01, len(space.points))
    rival[:n] = space.values
    assert_at_most(found.slope, space.ratios(rival)[:, :n].max(1))


@given(spaces())
def test_claim_2_slopes_between_queries(space):
    found, n = space.extend(), space.anchors
    assert_at_most(
        space.ratios(found.value)[n:, n:], np.minimum.outer(found.slope[n:], found.slope[n:])
    )


@given(spaces())
def test_claim_3_anchors_keep_their_slopes(space):
    found, n = space.extend(), space.anchors
    ratios = space.ratios(found.value)
    assert_close(ratios[:n, :n].max(1), found.slope[:n])
    assert_close(ratios.max(1), found.slope)


@given(spaces())
def test_lemma_b4_slopes_vary_slowly(space):
    slope, n = space.extend().slope, space.anchors
    separation = space.weights[:n, :n][~np.eye(n, dtype=bool)].min()
    assert_at_most(slope[:, None], (1 + 2 * space.weights / separation) * slope)


@given(spaces(), st.floats(-5, 5), st.floats(-5, 5))
def test_affine_maps_commute(space, factor, shift):
    assert_close(
        space.extend(factor * space.values + shift).value, factor * space.extend().value + shift
    )


@given(spaces(), st.integers(0, 2**32))
def test_monotone_and_stable_in_the_values(space, seed):
    lift = np.random.default_rng(seed).random(space.anchors)
    moved = space.extend(space.values + lift).value - space.extend().value
    assert_at_most(lift.min(), moved)
    assert_at_most(moved, lift.max())


@given(spaces())
def test_the_unit_of_distance_does_not_matter(space):
    stretched = space._replace(options=space.options | {"scale": 37.0})
    assert_close(stretched.extend().value, space.extend().value)
    assert_close(stretched.extend().slope * 37 ** space.options["beta"], space.extend().slope)
