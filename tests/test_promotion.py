"""Input of mixed types. The whole suite runs with JAX's implicit promotion switched off."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import holderjax as hj
from tests.support import TRIANGLE, assert_within

POINTS, VALUES = TRIANGLE
SLOPES = [1, 1, 0.6]


def test_the_suite_forbids_implicit_promotion():
    with pytest.raises(ValueError, match="rank_promotion"):
        jnp.ones((2, 2)) + jnp.ones(2)
    with pytest.raises(ValueError, match="dtype_promotion"):
        jnp.ones(2) + jnp.ones(2, int)


@pytest.mark.parametrize("dtype", [jnp.int32, jnp.uint8, jnp.bfloat16, jnp.float32])
@pytest.mark.every(4)
def test_jax_input_of_any_type(dtype):
    points, values, query, one = (jnp.asarray(a, dtype) for a in (POINTS, VALUES, [1, 1], 1))
    for function in (hj.pmse, hj.pairwise_pmse):
        assert_within(function(points, values, query), 2.236068, VALUES)
    assert_within(jax.jit(hj.pmse)(points, values, query, one, scale=query), 2.236068, VALUES)
    f = hj.extend(points, values)
    assert_within(f.grid(query[:1], jnp.ones(1)), [[2.236068]], VALUES)
    assert_within(jax.jit(f.envelope)(query, one), [1.837722, 2.414214], VALUES)
    found = hj.smoothness(points, values, weights=values)
    assert found.mean == pytest.approx(np.average(SLOPES, weights=VALUES))


def test_single_input_in_64_bit_mode(x64):
    points, values, query, beta = (jnp.float32(a) for a in (POINTS, VALUES, [1, 1], 0.5))
    for function in (hj.pmse, hj.pairwise_pmse):
        found = jax.jit(function)(points, values, query, beta, scale=query)
        assert_within(found, 2.602982, VALUES)
    found = jax.jit(lambda *a: hj.extend(*a[:2]).envelope(*a[2:]))(points, values, query, 2 * beta)
    assert_within(found, [1.837722, 2.414214], VALUES)
    assert_within(hj.smoothness(points, values, weights=VALUES).pointwise, SLOPES, VALUES)


@pytest.mark.parametrize(
    ("function", "derivative"),
    [
        (lambda y: hj.extend(*TRIANGLE)([1.0, y]), 0.341641),
        (lambda y: hj.extend(*TRIANGLE)([[2, 2], (np.float64(1), y)])[1], 0.341641),
        (lambda y: hj.extend(*TRIANGLE).grid([1], [0, y])[1, 0], 0.341641),
        (lambda y: hj.pmse(POINTS, [y, 5, 2], [1, 1]), 0.690983),
        (lambda y: hj.pairwise_pmse(POINTS, [1, 4 + y, 2], [1, 1]), 0.309017),
        (lambda y: hj.pmse([[0], [2 * y]], [0, 1], [0.5])[()], -0.25),
        (lambda s: hj.slopes([[0, 0], [3, 4]], [0, 5], scale=[1.0, s])[0], -0.64),
        (lambda s: hj.slopes([[0, 0], [3, 4]], [0, 5], scale=[[1, 0], [0, s]])[0], -0.64),
        (lambda b: hj.smoothness([0, 2], [0, 2], beta=[0.5, b]).max[1], -np.log(2)),
        (lambda w: hj.smoothness(*TRIANGLE, weights=[1, 1, w]).mean, -0.8 / 9),
        (lambda s: hj.extend([0, 2], [[0, 0], [1, 1]]).envelope(3, [1, s])[1][1], 1),
    ],
)
@pytest.mark.every(4)
def test_a_tracer_anywhere_in_a_list(function, derivative):
    assert jax.grad(function)(1.0) == pytest.approx(derivative, rel=1e-5)
