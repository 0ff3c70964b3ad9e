import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

import holderjax as hj
from holderjax.engine.cloud import Cloud
from tests.spaces import distance_matrix, spaces
from tests.support import lattice

shares = st.floats(0, 0.6)


def greedy(distances, radius, seed=0):
    centres, covered = [], np.zeros(len(distances), bool)
    for row in np.random.default_rng(seed).permutation(len(distances)):
        if not covered[row]:
            centres.append((distances[row] == 0).argmax())  # the first row at that position
            covered |= distances[row] <= radius
    return sorted(centres)


def covering_number(distances, radius):
    rows = range(len(distances))
    return next(
        k
        for k in itertools.count(1)
        if any(
            (distances[list(some)].min(0) <= radius).all()
            for some in itertools.combinations(rows, k)
        )
    )


@given(spaces(), shares)
def test_a_net_covers_and_packs_and_its_cells_are_small(space, share):
    distances = space.distances
    radius = share * distances.max() * 0.999
    centres = hj.net(space.points, radius, space.metric, seed=3)
    assert list(centres) == greedy(distances, radius, 3)
    assert distances[centres].min(0).max() <= radius
    assert np.all(distances[np.ix_(centres, centres)][~np.eye(len(centres), dtype=bool)] > radius)
    cell = hj.voronoi(space.points, centres, space.metric)
    np.testing.assert_allclose(
        distances[centres[cell], np.arange(len(cell))], distances[centres].min(0), rtol=1e-12
    )
    assert distances[cell[:, None] == cell].max() <= 2 * radius


@given(spaces(most=8), shares)
def test_net_sizes_bound_the_covering_number(space, share):
    radius = share * space.distances.max() * 0.999
    _, (lower,), (upper,) = hj.covering_numbers(space.points, [radius], space.metric)
    assert (
        lower
        <= covering_number(space.distances, radius)
        <= upper
        <= covering_number(space.distances, radius / 2)
    )


@pytest.mark.parametrize("radius", [0, 1, 5, 200])
@pytest.mark.every(5)
def test_exact_ties_and_repeats_on_every_search(search, radius):
    points = np.vstack([lattice(70, 43), lattice(9, 9)])
    distances = distance_matrix(points)
    centres = hj.net(points, radius)
    assert list(centres) == greedy(distances, radius)
    np.testing.assert_array_equal(
        hj.voronoi(points, centres[::-1]), distances[centres[::-1]].argmin(0)
    )


def test_precomputed_distances(rng):
    distances = distance_matrix(rng.integers(6, size=(80, 3)), "manhattan")
    centres = hj.net(distances, 3, "precomputed")
    assert list(centres) == greedy(distances, 3)
    np.testing.assert_array_equal(
        hj.voronoi(distances, centres, "precomputed"), distances[centres].argmin(0)
    )


def test_a_million_points(rng):
    points = rng.random((1_000_003, 2)) ** 2
    for radius in (0.002, 0.2):
        centres = KDTree(points[hj.net(points, radius)])
        assert centres.query(points, workers=-1)[0].max() <= radius
        assert not centres.query_pairs(radius)


@given(spaces())
def test_the_diameter(space):
    cloud = Cloud.read(space.points, None, 1, space.metric, None, "quiet")
    diameter, *ends = cloud.farthest_pair
    assert (
        diameter
        == pytest.approx(space.distances.max())
        == space.distances[*cloud.samples.rows[ends]]
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hj.net([0, 1], -1), "radius must be"),
        (lambda: hj.net([], 1), "no samples"),
        (lambda: hj.voronoi([0, 1], [0.5]), "row numbers"),
        (lambda: hj.voronoi([0, 1], [2]), "from 0 to 1"),
        (lambda: jax.jit(lambda x: hj.net(x, 1))(np.ones(3)), "cannot run under jit"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
