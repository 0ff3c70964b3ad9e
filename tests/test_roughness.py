import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads
from scipy.spatial import KDTree

import holderjax as hj
from bench import reference, workloads
from holderjax.kernels.slopes import averages
from tests.spaces import assert_at_most, distance_matrix, ratios, spaces, weak_mean
from tests.support import TRIANGLE, lattice


@given(spaces())
def test_the_definitions(space):
    values, mass = (
        space.function(),
        space.rng.random(len(space.points)).round(1) + np.eye(len(space.points))[0],
    )
    every = ratios(values, space.distances**space.beta)
    want = every.max(1)
    for weights in (None, mass):
        found = hj.smoothness(space.points, values, **space.options, weights=weights)
        np.testing.assert_allclose(found.pointwise, want, rtol=1e-11)
        np.testing.assert_allclose(every[np.arange(len(want)), found.steepest], want, rtol=1e-11)
        most = want.max() if weights is None else want[mass > 0].max()
        np.testing.assert_allclose(
            found[2:], [np.average(want, weights=weights), weak_mean(want, weights), most]
        )


@given(spaces())
def test_weak_strong_and_worst_are_ordered(space):
    found = hj.smoothness(space.points, space.function(), **space.options)
    assert_at_most(found.weak, found.mean)
    assert_at_most(found.mean, found.max)
    assert_at_most(found.mean, found.weak * (1 / np.arange(1, len(space.points) + 1)).sum())


def test_the_harmonic_factor_is_reached():
    slopes = 1 / np.arange(1.0, 31)
    mean, weak, _ = averages(slopes[:, None], None, np)
    assert mean / weak == pytest.approx(slopes.sum())


@given(spaces(), st.floats(0, 1), st.floats(-9, 9).filter(lambda a: abs(a) > 0.01))
def test_slopes_are_convex_and_scale(space, mix, factor):
    def slopes(values, **more):
        return hj.slopes(space.points, values, **space.options, **more)

    first, second = space.function(), space.function()
    assert_at_most(
        slopes(mix * first + (1 - mix) * second), mix * slopes(first) + (1 - mix) * slopes(second)
    )
    np.testing.assert_allclose(slopes(factor * first + 3), abs(factor) * slopes(first), rtol=1e-8)
    np.testing.assert_allclose(slopes(first, scale=7), 7**-space.beta * slopes(first), rtol=1e-10)


@given(spaces())
def test_a_sample_is_never_steeper_than_its_function(space):
    values, half = space.function(), len(space.points) // 2
    whole = hj.slopes(space.points, values, **space.options)
    assert_at_most(hj.slopes(space.points[:half], values[:half], **space.options), whole[:half])


@pytest.mark.parametrize("kind", workloads.SYNTHETIC)
@pytest.mark.every(6)
def test_every_search_is_right_relative_to_each_slope(search, kind):
    points, values = workloads.synthetic(kind, 3000, 2)
    points[:500] = points[500:1000] + 1e-6 * points[:500]  # rises that float32 would round away
    values[:500] = values[500:1000] + 4e-6 * values[:500]
    betas, weights = [1, 0.3], distance_matrix(points)
    found = hj.smoothness(points + 1e3 * (kind == "cliff"), values, betas)
    for slope, beta in zip(found.pointwise, betas, strict=True):
        np.testing.assert_allclose(slope, ratios(values, weights**beta).max(1), rtol=1e-5)
    points, values = np.float32(points), np.float32(values)
    want = ratios(values.astype(float), distance_matrix(points)).max(1)
    np.testing.assert_allclose(hj.slopes(jnp.asarray(points), values), want, rtol=1e-5)


def test_samples_closer_than_float32_can_tell(search, rng):
    points, values = rng.random((3000, 2)), rng.random(3000)
    points[1], points[3] = np.nextafter(points[0], 2), points[2] + 1e-12
    np.testing.assert_allclose(
        hj.slopes(points, values), ratios(values, distance_matrix(points)).max(1), rtol=1e-5
    )


@pytest.mark.slow
def test_other_shapes_of_problem(rng):
    for points, metric in (
        (lattice(60, 60), "chebyshev"),
        (rng.random((3000, 20)), "euclidean"),
        (rng.uniform(-80, 80, (3000, 2)), "great_circle"),
    ):
        values = np.column_stack([points.sum(1), np.ones(len(points))])
        found = hj.smoothness(points, values, 1, metric)
        np.testing.assert_allclose(
            found.pointwise[:, 0],
            ratios(values[:, 0], distance_matrix(points, metric)).max(1),
            rtol=1e-5,
        )
        assert np.all(found.pointwise[:, 1] == 0) and np.all(found.steepest[:, 1] == -1)


def test_a_million_samples(rng):
    points, values = workloads.synthetic("smooth", 1_000_003, 2)
    rows = np.append(rng.integers(len(points), size=200), len(points) - 1)
    want = reference.pmse(points, values, points[rows])[1]
    np.testing.assert_allclose(hj.slopes(points, values)[rows], want, rtol=1e-5)


def test_the_gpu_layout(gpu_layout):
    points, values = workloads.synthetic("noisy", 3000, 2)
    np.testing.assert_allclose(
        hj.slopes(points, values), ratios(values, distance_matrix(points)).max(1), rtol=1e-5
    )
    centres = KDTree(points[hj.net(points, 0.03)])
    assert centres.query(points)[0].max() <= 0.03 and not centres.query_pairs(0.03)


def test_precomputed_and_custom_metrics(rng):
    points, values = rng.random((40, 2)), rng.random(40)
    between = distance_matrix(points, "manhattan")
    for given_points, metric in (
        (between, "precomputed"),
        (points, lambda a, b: jnp.abs(a - b).sum()),
    ):
        for convert in (np.asarray, jnp.asarray):
            np.testing.assert_allclose(
                hj.slopes(convert(given_points), values, 1, metric),
                ratios(values, between).max(1),
                rtol=1e-5,
            )


def test_samples_that_disagree_at_one_position():
    points, values = [0, 1, 1, 3], [0, 1, 3, 2]
    with pytest.warns(hj.DuplicateWarning):
        np.testing.assert_array_equal(hj.slopes(points, values), [2, 2, 2, 2 / 3])
    for kept in (
        hj.smoothness(points, values, duplicates="keep"),
        hj.smoothness(jnp.array(points), values),
    ):
        np.testing.assert_allclose(kept.pointwise, [3, np.inf, np.inf, 2 / 3])
        assert kept.mean == np.inf


def test_jit_vmap_and_grad(x64, rng):
    points, values = jnp.asarray(rng.random((3, 12, 2))), jnp.asarray(rng.random((3, 12)))
    want = [
        ratios(np.asarray(v), distance_matrix(p)).max(1)
        for p, v in zip(points, values, strict=True)
    ]
    np.testing.assert_allclose(jax.jit(jax.vmap(hj.slopes))(points, values), want, rtol=1e-10)
    check_grads(
        jax.jit(lambda *a: hj.smoothness(*a).mean), (points[0], values[0], 0.6), order=1, eps=1e-6
    )


def test_functions_and_extensions_over_draws(rng):
    draws = np.vstack([rng.uniform(0, 4, (200, 2)), TRIANGLE[0]])  # with the steepest neighbours
    f = hj.extend(*TRIANGLE, beta=0.5)
    exact, sampled = hj.smoothness(draws, f), hj.smoothness(draws, lambda x: f(x), 0.5)
    want = reference.pmse(*TRIANGLE, draws, 0.5)[1]
    np.testing.assert_allclose([exact.mean, exact.weak], [want.mean(), weak_mean(want)])
    np.testing.assert_allclose(sampled.pointwise, exact.pointwise)


@pytest.mark.parametrize("neighbours", [8, 40])
def test_residuals(search, neighbours, rng):
    points, values = rng.random((3000, 2)), rng.random(3000)
    near = KDTree(points).query(points, neighbours + 1)[1][:, 1:]
    np.testing.assert_allclose(
        hj.residuals(points, values, neighbours=neighbours), values - np.median(values[near], 1)
    )


def test_one_sample_and_bad_options():
    assert hj.smoothness([1], [2]).max == hj.residuals([1], [2]) == 0
    for options, message in (
        ({"weights": [1, -1, 1]}, "weights must"),
        ({"beta": [1, 2]}, "beta must"),
    ):
        with pytest.raises(ValueError, match=message):
            hj.smoothness(*TRIANGLE, **options)
    with pytest.raises(ValueError, match="its own beta"):
        hj.smoothness(TRIANGLE[0], hj.extend(*TRIANGLE), 0.5)
