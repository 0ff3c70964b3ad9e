import jax
import jax.numpy as jnp
import numpy as np
import pytest

import holderjax as hj
from bench import reference
from tests.support import TRIANGLE, assert_within


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "great_circle"])
def test_the_tensors_are_the_formulas(metric, rng):
    points, values, queries = (
        rng.uniform(-80, 80, (9, 2)),
        rng.random(9),
        rng.uniform(-80, 80, (7, 2)),
    )
    w = np.array(list(reference.distances(points, queries, metric))) ** 0.7
    w_u, w_v, f_u, f_v = w[:, :, None], w[:, None], values[:, None], values
    arguments = points, values, queries, 0.7, metric
    np.testing.assert_allclose(
        hj.pairwise_ratios(*arguments), (f_v - f_u) / (w_u + w_v), rtol=1e-12
    )
    crossings = hj.pairwise_values(*arguments)
    np.testing.assert_allclose(crossings, (w_v * f_u + w_u * f_v) / (w_u + w_v), rtol=1e-12)
    np.testing.assert_allclose(hj.pairwise_pmse(*arguments), crossings.min(1).max(1), rtol=1e-12)


def test_every_search_and_the_reference_agree_with_the_definition(search, rng):
    points, values = rng.random((150, 2)), rng.random(150)
    queries = np.vstack([rng.random((1000, 2)), points])
    want = hj.pairwise_pmse(points, values, queries)
    assert_within(hj.pmse(points, values, queries), want, values)
    assert_within(reference.pmse(points, values, queries)[0], want, values, 1e-13)


def test_samples_nan_and_columns():
    points, values = TRIANGLE
    ratios = hj.pairwise_ratios(points, np.column_stack([values, -values]), [[4, 0], [np.nan, 0]])
    assert ratios.shape == (2, 3, 3, 2)
    np.testing.assert_allclose(ratios[0, :, 1], [[1, -1], [0, 0], [0.6, -0.6]])
    assert np.isnan(ratios[1]).all()
    assert hj.pairwise_ratios(points, values, np.zeros((0, 2))).shape == (0, 3, 3)
    assert hj.pairwise_pmse(points, values, np.zeros((0, 2))).shape == (0,)


def test_under_jit_and_grad():
    query = jnp.ones(2)
    literal, searched = (
        jax.jit(jax.grad(f, 2))(*TRIANGLE, query) for f in (hj.pairwise_pmse, hj.pmse)
    )
    np.testing.assert_allclose(literal, searched, rtol=1e-5)


def test_a_tensor_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match=r"GB, which cannot fit.*fewer"):
        hj.pairwise_ratios(np.arange(1e5), np.zeros(100_000), np.zeros(1000))
