"""A few samples far from the rest change neither the accuracy nor the work near the others."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import holderjax as hj
from bench import reference
from holderjax.engine.host import answers
from tests.support import TRIANGLE, assert_within, beside

COUNT = 300
FAR = [1e3, 1e6, 1e10, 1e20, 1e100, 1e200]
# Each search has programs of its own to compile, and the tree is the one that far points mislead.
SEARCHES = ["tree", *(pytest.param(name, marks=pytest.mark.slow) for name in ("dense", "bands"))]


def distances(first, second):
    """No square is taken, so they hold at any size."""
    return np.hypot.reduce(np.abs(first[:, None] - second[None]), axis=-1)


def literal(points, values, queries, beta=1.0):
    return np.array([reference.solve(values, row**beta)[0] for row in distances(queries, points)])


def literal_slopes(points, values, beta=1.0):
    weights = distances(points, points) ** beta
    np.fill_diagonal(weights, np.inf)
    return (np.abs(values[:, None] - values) / weights).max(1)


def strayed(rng, far, dim=2, count=COUNT):
    """With far points in the first, the middle and the last row, and a mask of the others."""
    points = rng.random((count, dim))
    values = np.sin(5 * points).sum(1) + 0.1 * rng.random(count)
    points[count // 2] = far
    points[0, 0], points[-1, -1] = -far / 3, far / 7
    return points, values, np.abs(points).max(1) <= 1


def queries_for(points, near, rng):
    """Among the near samples, beside them, on the way to the far ones, and beside those."""
    far, dim = points[~near], points.shape[1]
    shares = np.array([1e-9, 0.3, 0.6, 1 - 1e-6, 1, 2])[:, None, None]
    close = np.vstack([rng.random((60, dim)), beside(points[near], rng, 20)])
    return close, (shares * far).reshape(-1, dim)


def check_extension(points, values, near, rng, beta):
    f, (close, distant) = hj.extend(points, values, beta), queries_for(points, near, rng)
    want = literal(points, values, close, beta)
    assert_within(f(close), want, [*values[near], *want])
    assert_within(f(distant), literal(points, values, distant, beta), values)
    np.testing.assert_array_equal(f(points), values)
    want = literal_slopes(points, values, beta)
    np.testing.assert_allclose(hj.slopes(points, values, beta), want, rtol=1e-5)
    cones = want.max() * distances(close, points) ** beta
    ends = (values - cones).max(1), (values + cones).min(1)
    assert_within(f.envelope(close), ends, [*values[near], *np.ravel(ends)])


def check_neighbourhoods(points, values, near):
    apart = distances(points, points)
    nearest = np.argsort(apart, axis=1)[:, 1:9]
    want = values - np.median(values[nearest], axis=1)
    np.testing.assert_allclose(hj.residuals(points, values)[near], want[near])
    centres = []
    for row in np.random.default_rng(0).permutation(len(points)):
        if (apart[row, centres] > 0.2).all():
            centres.append(row)
    np.testing.assert_array_equal(hj.net(points, 0.2), np.sort(centres))
    np.testing.assert_array_equal(hj.voronoi(points, centres), apart[:, centres].argmin(1))


@pytest.mark.parametrize("far", FAR)
@pytest.mark.parametrize("search", SEARCHES, indirect=True)
def test_values_slopes_and_envelopes(search, far, rng):
    check_extension(*strayed(rng, far), rng, 1.0)


@pytest.mark.parametrize("far", FAR[:-1])
def test_far_values_at_the_far_points(far, rng):
    points, values, near = strayed(rng, far)
    values[~near] = points[~near].sum(1)
    check_extension(points, values, near, rng, 1.0)


@pytest.mark.parametrize("far", FAR)
@pytest.mark.parametrize("search", SEARCHES, indirect=True)
def test_residuals_nets_and_cells(search, far, rng):
    check_neighbourhoods(*strayed(rng, far))


@pytest.mark.slow
@pytest.mark.parametrize("dim", [1, 2, 3, 5, 12])
@pytest.mark.parametrize("beta", [1, 0.3])
def test_every_dimension_and_beta(dim, beta, rng):
    for far in FAR:
        points, values, near = strayed(rng, far, dim, 1000)
        check_extension(points, values, near, rng, beta)
        check_neighbourhoods(points, values, near)


@pytest.mark.parametrize("far", [1e10, 1e200])
def test_a_scan_ranks_the_neighbours_of_the_far_point_too(far, rng):
    points, values = np.vstack([rng.random((COUNT, 2)), [far, 0]]), rng.random(COUNT + 1)
    nearest = np.argsort(distances(points, points), axis=1, kind="stable")[:, 1:9]
    np.testing.assert_allclose(hj.residuals(points, values), values - np.median(values[nearest], 1))


@pytest.mark.parametrize("far", [1e3, 1e10, 1e20])
@pytest.mark.parametrize(
    "search",
    ["dense", *(pytest.param(name, marks=pytest.mark.slow) for name in ("tree", "bands"))],
    indirect=True,
)
def test_jax_input(search, far, rng):
    points, values, near = strayed(rng, far)
    queries = np.vstack(queries_for(points, near, rng))
    single = [jnp.asarray(a) for a in (points, values, queries)]
    points, values, queries = (np.asarray(a, float) for a in single)
    want = literal(points, values, queries)
    assert_within(hj.pmse(*single), want, values)
    assert_within(hj.extend(points, values)(single[2]), want, values)
    np.testing.assert_allclose(hj.slopes(*single[:2]), literal_slopes(points, values), rtol=1e-5)


def test_a_grid_with_far_ticks(rng):
    points, values, _ = strayed(rng, 1e200)
    x, y = np.array([0.2, 0.7, 5e199]), np.array([0.4, 1e200])
    want = literal(points, values, np.stack(np.meshgrid(x, y), -1).reshape(-1, 2))
    assert_within(hj.extend(points, values).grid(x, y).ravel(), want, values)


@pytest.mark.parametrize("far", [1e3, 1e10, 1e200])
def test_the_tree_stays_as_tight_and_no_query_is_asked_twice(far, rng, monkeypatch):
    points, values, _ = strayed(rng, far, count=4000)
    f, fills, fill = hj.extend(points, values), [], answers._fill
    monkeypatch.setattr(answers, "_fill", lambda *a: fills.append(a[1]) or fill(*a))
    monkeypatch.setattr("holderjax.engine.host.solver.SMALL_JOB", 0)
    f(rng.random((1000, 2)))
    [plan] = fills
    assert f._solver.indexes(plan).crowded_leaves == 0


def test_past_the_limits_the_cause_is_named(rng):
    points, values, _ = strayed(rng, 1e300)
    for function in (hj.extend, hj.slopes, hj.residuals):
        with pytest.raises(ValueError, match=r"rows 0, 150, 299 lie over 1e250 times farther"):
            function(points, values)
    with pytest.raises(ValueError, match="rows 0, 1 differ by too little"):
        hj.extend([0, 1, 1e200, 2e200, 3e200, 4e200], np.arange(6))
    points, values, _ = strayed(rng, 1e30)
    with pytest.raises(ValueError, match="jax_enable_x64"):
        hj.extend(points, values)(jnp.ones(2))
    assert np.isnan(jax.jit(hj.pmse)(points, values, jnp.ones(2)))


def test_samples_that_are_all_far_apart_or_all_close():
    points, values = TRIANGLE
    for size in (1e-290, 1e299):
        assert hj.pmse(points * size, values, [size, size]) == pytest.approx(2.23606798)


def test_a_far_point_neither_draws_nor_hides_the_warning_about_scale(rng):
    points, values = rng.random((50, 2)), rng.random(50)
    with warnings.catch_warnings(action="error"):
        hj.extend(np.vstack([points[1:], [1e6, 0]]), values)
    with pytest.warns(hj.ScaleWarning, match=r"span 9\d{3} along one axis and 0\.9"):
        hj.extend(np.vstack([points[1:] * [1, 1e4], [1e9, 1e9]]), values)
