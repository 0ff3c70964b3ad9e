"""An extension as a pytree."""

import pickle

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

import holderjax as hj
from bench import reference
from tests.support import TRIANGLE, assert_within

TIMES = 1.7e9 + np.array([0, 200, 400, 600.001])
TRIPS = {
    "device_put": jax.device_put,
    "device_get": lambda f: jax.device_get(jax.device_put(f)),
    "jit": jax.jit(lambda f: f),
    "tree.map": lambda f: jax.tree.map(jnp.asarray, f),
    "pickle": lambda f: pickle.loads(pickle.dumps(jax.device_put(f))),
    "scan": lambda f: jax.lax.scan(lambda f, _: (f, None), f, length=2)[0],
    "vmap": lambda f: jax.tree.map(lambda a: a[1], jax.vmap(lambda _: f)(jnp.ones(2))),
}
apply = jax.jit(lambda f, queries: f(queries))


def changed(f, name, change):
    def one(path, leaf):
        return change(leaf) if path[-1].name == name else leaf

    return jax.tree_util.tree_map_with_path(one, f)


@pytest.fixture
def problem(rng):
    """Enough samples for a tree."""
    return rng.random((200, 2)), rng.random(200), np.float32(rng.random((50, 2)))


def assert_is(f, points, values, queries):
    want = reference.pmse(points, values, queries)[0]
    for found in (f(queries), f(jnp.asarray(queries)), apply(f, queries)):
        assert_within(found, want, values)


@pytest.mark.parametrize("trip", TRIPS.values(), ids=TRIPS)
@pytest.mark.parametrize("size", [1, 1e-60, 1e200])
def test_a_trip_loses_no_bit_and_keeps_the_report(trip, size):
    points, values = size * TIMES, size * (1e9 + np.arange(4) / 3)
    f = hj.extend(points, values)
    f.report = {"size": size}
    back = trip(f)
    np.testing.assert_array_equal(back(points), values)
    np.testing.assert_array_equal(back(points + 50 * size), f(points + 50 * size))
    assert back.report == {"size": size}


def test_traced_points_keep_their_low_bits():
    queries = np.float32([1.7e9 + 128, 1.7e9 + 384])
    assert_within(apply(hj.extend(TIMES, [0, 1, 2, 3]), queries), [0.64, 1.92], [0, 3])


def test_points_moved_on_the_host_survive_a_later_trip():
    moved = changed(hj.extend(TIMES, [0, 1, 2, 3]), "points", lambda points: points + 7)
    np.testing.assert_array_equal(jax.device_put(moved)(TIMES + 7), [0, 1, 2, 3])


def test_each_extension_keeps_its_own_report_and_rows():
    for repeated in (0, 1):
        f = hj.extend([0, repeated, 1, 2], [0, repeated, 1, 2])
        f.report = np.array([repeated, np.nan])
        back = TRIPS["jit"](f)
        assert back.report[0] == repeated
        assert back.evaluate(1.0).value == 1
        assert back.evaluate(0.5).high == f.evaluate(0.5).high


@pytest.mark.parametrize("place", [lambda f: f, jax.device_put], ids=["host", "device"])
def test_changed_leaves_change_every_answer(problem, place, rng):
    points, values, queries = problem
    f, other = place(hj.extend(points, 1e9 + values)), np.float32(rng.random((200, 3)))
    f = changed(f, "values", lambda _: other[:, :1])
    assert_is(f, points, other[:, 0], queries)
    assert_is(changed(f, "points", lambda _: other[:, 1:]), other[:, 1:], other[:, 0], queries)


def test_writing_into_a_leaf_is_refused():
    f = hj.extend(*TRIANGLE)
    with pytest.raises(ValueError, match="read-only"):
        jax.tree.leaves(f)[1][:] = 0


def test_arithmetic_on_every_leaf(problem):
    points, values, queries = problem
    doubled = jax.tree.map(lambda a: 2 * a, jax.device_put(hj.extend(points, values)))
    assert_is(doubled, 2 * points, 2 * values, queries)


def test_the_gradient_is_in_the_samples_alone(problem):
    points, values, queries = (a[:40] for a in problem)
    found = jax.jit(jax.grad(lambda f: f(queries).sum()))(hj.extend(points, values))
    want = jax.grad(lambda *a: hj.pmse(*a[:2], queries, scale=a[2]).sum(), (0, 1, 2))(
        points, values, np.ones(2)
    )
    own = found.samples
    for got, expected in zip((own.points, own.values[:, 0], own.geometry.scale), want, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(optax.tree.norm(found), optax.tree.norm(want), rtol=1e-3)


def test_optax_fits_the_values():
    f, queries, target = hj.extend(*TRIANGLE), TRIANGLE[0], np.array([3.0, -1.0, 8.0])
    optimiser = optax.sgd(0.25)

    def step(carry, _):
        f, state = carry
        gradient = jax.grad(lambda f: ((f(queries) - target) ** 2).sum())(f)
        updates, state = optimiser.update(gradient, state)
        return (optax.apply_updates(f, updates), state), None

    fitted = jax.lax.scan(step, (f, optimiser.init(f)), length=30)[0][0]
    assert_is(fitted, queries, target, np.float32([[1, 1], [4, 0]]))


def test_a_stack_of_extensions_and_a_flat_vector(rng):
    each = [hj.extend(TRIANGLE[0], rng.random(3)) for _ in range(2)]
    stack, query = jax.tree.map(lambda *a: jnp.stack(a), *each), np.ones(2)
    assert_within(jax.vmap(lambda f: f(query))(stack), [f(query) for f in each], [0, 1])
    with pytest.raises(ValueError, match="under vmap"):
        stack(query)
    vector, unravel = ravel_pytree(each[0])
    assert unravel(vector)(query) == each[0](query)


def test_a_tree_made_in_a_trace_serves_later_calls(problem):
    points, values, queries = map(np.float32, problem)
    made = jax.jit(hj.extend)(points, values)
    chex.assert_trees_all_equal_structs(made, hj.extend(points, values))
    assert sorted(jax.tree.leaves(made)[-1].tolist()) == list(range(200))
    assert_within(made(queries), reference.pmse(points, values, queries)[0], values)


def test_changed_leaves_are_checked_on_the_host():
    f = hj.extend(*TRIANGLE, beta=0.7)
    with pytest.raises(ValueError, match=r"values are missing.* row 1"):
        changed(f, "values", lambda values: values * [[1], [np.nan], [1]])([1, 1])
    with pytest.raises(ValueError, match="beta must be"):
        changed(f, "beta", lambda beta: 2 * beta)([1, 1])
    with pytest.warns(hj.DuplicateWarning):
        assert changed(f, "points", lambda points: points * [1, 0])([0, 0]) == 1.5


@pytest.mark.parametrize("metric", ["great_circle", "precomputed", lambda a, b: abs(a - b).sum()])
def test_other_metrics(metric):
    points = (
        np.array([[0, 4, 3], [4, 0, 5], [3, 5, 0.0]]) if metric == "precomputed" else TRIANGLE[0]
    )
    f, queries = hj.extend(points, TRIANGLE[1], metric=metric), points + 0.5
    np.testing.assert_array_equal(jax.device_put(f)(queries), f(queries))
    assert_within(apply(f, queries), f(queries), TRIANGLE[1])
