"""JAX input: transformations and gradients."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads

import holderjax as hj
from bench import reference
from holderjax.kernels.dense import DenseIndex
from tests.support import TRIANGLE, assert_within

gradients = jax.jit(
    jax.grad(lambda *a, metric: hj.pmse(*a, metric).sum(), (0, 1, 2, 3)), static_argnames="metric"
)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "great_circle"])
@given(seed=st.integers(0, 2**32))
@pytest.mark.every(3)
def test_gradients_match_differences_of_the_reference(x64, metric, seed):
    rng = np.random.default_rng(seed)
    at = [
        rng.uniform(-60, 60, (30, 2)),
        rng.random(30),
        rng.uniform(-60, 60, (5, 2)),
        rng.uniform(0.2, 0.95),
    ]
    for k, gradient in enumerate(gradients(*map(jnp.asarray, at), metric=metric)):
        step = 1e-7 * rng.normal(size=np.shape(at[k]))
        up, down = (
            reference.pmse(*at[:k], at[k] + s, *at[k + 1 :], metric)[0].sum() for s in (step, -step)
        )
        assert np.sum(gradient * step) == pytest.approx((up - down) / 2, rel=1e-4, abs=1e-14)


@pytest.mark.slow
def test_second_derivatives_and_scale(x64, rng):
    at = tuple(
        map(
            jnp.asarray,
            (
                rng.random((9, 2)),
                rng.random(9),
                rng.random((3, 2)),
                0.6,
                rng.random((2, 2)) + np.eye(2),
            ),
        )
    )
    check_grads(jax.jit(lambda *a: hj.pmse(*a[:4], scale=a[4])), at, order=2, eps=1e-6)


@pytest.mark.every(3)
def test_a_field_of_gradients_on_every_search(search, rng):
    points, values, queries = (
        rng.random((3000, 2)),
        rng.random(3000),
        np.float32(rng.random((2000, 2))),
    )
    f = hj.extend(points, values)
    found, step = jax.jit(jax.vmap(jax.grad(f)))(queries), np.array([1e-9, 0])
    up, down = (reference.pmse(points, values, queries + s)[0] for s in (step, -step))
    # Within the tolerance of a crease, the pair on either side of it is right.
    assert np.isclose(found[:, 0], (up - down) / 2e-9, rtol=1e-3, atol=1e-3).mean() > 0.998


def test_a_nan_query_spoils_no_gradient():
    queries = jnp.array([[1.0, 1.0], [jnp.nan, 1.0], [4.0, 0.0]])
    total = jax.grad(lambda *a: jnp.nansum(hj.pmse(*a)), (0, 1, 2, 3))
    found = total(*map(jnp.asarray, TRIANGLE), queries, 0.7)
    chex.assert_tree_all_finite(found)
    assert found[1].sum() == pytest.approx(2)


def test_vmap_over_every_argument(rng):
    arguments = tuple(
        map(
            np.float32,
            (
                rng.random((4, 20, 2)),
                rng.random((4, 20)),
                rng.random((4, 6, 2)),
                [0.2, 0.5, 0.9, 1],
            ),
        )
    )
    want = [reference.pmse(*one)[0] for one in zip(*arguments, strict=True)]
    assert_within(jax.vmap(hj.pmse)(*map(jnp.asarray, arguments)), want, [0, 1])
    points, values, queries, _ = arguments
    nested = jax.vmap(lambda v: jax.vmap(lambda q: hj.pmse(points[0], v, q))(queries[0]))(values)
    assert_within(nested, [reference.pmse(points[0], v, queries[0])[0] for v in values], [0, 1])


def test_anchors_and_metric_can_change_inside_scan(force, rng):
    force("tree")
    steps = tuple(
        map(
            np.float32,
            (rng.random((3, 3000, 2)), rng.random((3, 3000)), rng.uniform(0.5, 2, (3, 2))),
        )
    )
    queries = np.float32(rng.random((500, 2)))
    _, found = jax.lax.scan(
        lambda _, s: (None, hj.pmse(s[0], s[1], queries, scale=s[2])), None, steps
    )
    want = [reference.pmse(p, v, queries, scale=s)[0] for p, v, s in zip(*steps, strict=True)]
    assert_within(found, want, [0, 1])


def test_an_extension_is_an_argument_and_a_result_of_jit(rng):
    @jax.jit
    @chex.assert_max_traces(n=1)
    def apply(f, queries):
        return f.evaluate(queries).value

    queries = np.float32(rng.random((50, 2)))
    for _ in range(2):
        points, values = np.float32(rng.random((40, 2))), np.float32(rng.random(40))
        want = reference.pmse(points, values, queries)[0]
        assert_within(apply(hj.extend(points, values), queries), want, values)
    made = jax.jit(hj.extend)(points, values)
    assert_within(made(queries), want, values)
    assert_within(made(jnp.asarray(queries)), want, values)


def test_host_calls_inside_a_trace_leak_nothing():
    f = hj.extend(*TRIANGLE)
    with jax.checking_leaks():
        assert jax.jit(lambda q: f(q) + f([2, 2]))(jnp.ones(2)) == pytest.approx(5.23606798)
    assert f(jnp.ones(2)) == pytest.approx(2.23606798)


def test_a_trace_gives_nan_where_the_host_would_raise():
    points, values = TRIANGLE
    traced = jax.jit(hj.pmse)
    assert np.isnan(traced(points, values * [1, 1, np.nan], np.ones(2), 1.0))
    assert np.isnan(traced(points * [1, np.nan], values, np.ones(2), 1.0))
    assert np.isnan(traced(points, values, np.ones(2), 1.5))


def test_many_windows_and_grids(gpu_layout, rng):
    f = hj.extend(rng.random((40, 2)), rng.random((40, 2)))
    x, y = np.float32(rng.random(150)), np.float32(rng.random(70))
    found = f.grid(jnp.asarray(x), jnp.asarray(y))
    assert isinstance(found, jax.Array)
    assert_within(found, f.grid(x, y), [0, 1])


def test_eager_calls_of_similar_sizes_share_their_search(monkeypatch, rng):
    jax.clear_caches()
    traces, solve = [], DenseIndex.solve
    monkeypatch.setattr(DenseIndex, "solve", lambda *a: traces.append(1) or solve(*a))
    for count in (40, 41, 57):
        hj.pmse(*(jnp.asarray(rng.random(count)) for _ in range(3)))
    assert len(traces) == 1
