"""The host path's shapes, types and errors."""

import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import holderjax as hj
from bench import reference, workloads
from holderjax.kernels import tuning
from tests.support import TRIANGLE, assert_within

POINTS, VALUES = TRIANGLE


@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray])
@pytest.mark.parametrize(
    ("points", "values", "queries", "result"),
    [
        ((5, 2), (5,), (2,), ()),
        ((5, 2), (5,), (3, 4, 2), (3, 4)),
        ((5, 2), (5, 3), (4, 2), (4, 3)),
        ((5, 2), (5, 1), (4, 2), (4, 1)),
        ((5, 2), (5, 3), (0, 2), (0, 3)),
        ((5,), (5,), (), ()),
        ((5,), (5,), (1,), (1,)),
        ((5,), (5,), (4, 1), (4,)),
        ((5,), (5,), (3, 4), (3, 4)),
        ((5, 1), (5,), (4,), (4,)),
    ],
)
def test_shapes(convert, points, values, queries, result, rng):
    queries = convert(rng.random(queries))
    found = hj.extend(rng.random(points), rng.random(values)).evaluate(queries)
    assert [field.shape for field in found] == [result] * 4
    assert all(isinstance(field, type(queries)) for field in found)


def test_results_are_float64_unless_all_input_is_float32():
    single = [np.float32(a) for a in (POINTS, VALUES, POINTS)]
    assert hj.pmse(*single).dtype == np.float32
    for k in range(3):
        for other in (np.float64, np.int16):
            assert (
                hj.pmse(*single[:k], single[k].astype(other), *single[k + 1 :]).dtype == np.float64
            )


def test_columns_are_independent_and_rows_are_the_callers(search, rng):
    points, values = rng.random((3000, 2)), rng.random((3000, 3)) * [1, 1e6, 0]
    queries = rng.random((500, 2))
    repeated = np.repeat(np.arange(3000), 2)
    found = hj.extend(points[repeated], values[repeated]).evaluate(queries)
    for k in range(3):
        value, slope = reference.pmse(points, values[:, k], queries)
        assert_within(found.value[:, k], value, values[:, k])
        low, high = repeated[found.low[:, k]], repeated[found.high[:, k]]
        span = sum(np.linalg.norm(queries - points[end], axis=1) for end in (low, high))
        np.testing.assert_allclose((values[high, k] - values[low, k]) / span, slope, rtol=1e-4)


@pytest.mark.parametrize("shape", [(70_001,), (301, 523), (1, 70_001), (41, 7, 300), (0, 5)])
def test_a_grid_is_its_mesh(force, shape, rng):
    force("tree")
    points, values = workloads.synthetic("noisy", 3000, len(shape))
    axes = [np.linspace(1, 0, side) ** (k + 1) for k, side in enumerate(shape)]
    mesh = np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], -1)
    f, done = hj.extend(points, values), []
    grid = f.grid(*axes, progress=done.append)
    assert grid.shape == shape[::-1]
    assert sum(done) == grid.size
    assert_within(grid, f(mesh), values)


def test_several_windows_give_the_same_bits_each_time(monkeypatch, rng):
    monkeypatch.setattr(tuning, "CPU", tuning.CPU._replace(window=2**16))
    points, values = workloads.synthetic("smooth", 3000, 2)
    queries = np.asfortranarray(rng.random((200_003, 2)))
    queries[::1001] = np.nan
    f = hj.extend(points, values)
    first = f(queries)
    np.testing.assert_array_equal(np.flatnonzero(np.isnan(first)), np.arange(0, len(queries), 1001))
    assert_within(first[1::143], reference.pmse(points, values, queries[1::143])[0], values)
    for again in (f, pickle.loads(pickle.dumps(f)), jax.tree.map(lambda a: a, f)):
        np.testing.assert_array_equal(again(queries), first)


@pytest.mark.parametrize("beta", [1, 0.3])
@pytest.mark.every(4)
def test_envelope(search, beta, rng):
    points, values = workloads.synthetic("smooth", 3000, 2)
    queries = np.float32(np.vstack([rng.uniform(-1, 2, (700, 2)), points[:50], [[1e4, 0]]]))
    weights = np.array(list(reference.distances(points, queries))) ** beta
    f = hj.extend(points, values, beta)
    for slope in (0, 0.5, 3, 400):
        want = (values - slope * weights).max(1), (values + slope * weights).min(1)
        assert_within(f.envelope(queries, slope), want, values)
        np.testing.assert_allclose(
            f.envelope(jnp.asarray(queries), slope), want, rtol=1e-5, atol=1e-5
        )


def test_the_default_envelope_has_the_least_slope_that_fits():
    f, want = hj.extend(*TRIANGLE), [1.83772234, 2.41421356]
    assert f.max_slope == pytest.approx(1)
    np.testing.assert_allclose(f.envelope([1, 1]), want)
    traced = jax.jit(lambda values: hj.extend(POINTS, values).envelope([1, 1]))(VALUES)
    assert_within(traced, want, VALUES)
    lower, upper = hj.extend([0, 4], [[0, 0, 7], [2, 8, 7]], beta=0.5).envelope([0, 5])
    np.testing.assert_allclose(lower, [[0, 0, 7], [1, 4, 7]], atol=1e-9)
    np.testing.assert_allclose(upper, [[0, 0, 7], [5**0.5, 4 * 5**0.5, 7]], atol=1e-9)
    assert (lower <= upper).all()


def test_an_envelope_for_each_column():
    lower, upper = hj.extend([0, 2], [[0, 0], [1, 10]]).envelope([1], [1, 7])
    np.testing.assert_allclose([lower, upper], [[[0, 3]], [[1, 7]]])


def test_the_search_is_chosen_by_size_and_dimension(rng):
    def chosen(samples, dim, queries, metric="euclidean"):
        return hj.extend(rng.random((samples, dim)), rng.random(samples), metric=metric).prepare(
            queries
        )

    assert chosen(100, 8, 100) == chosen(3, 2, 10**8) == "dense"
    assert (
        chosen(100, 2, 100)
        == chosen(3000, 1, 10**6)
        == chosen(3000, 2, 10**6, "great_circle")
        == "tree"
    )
    assert (
        chosen(3000, 8, 10**6) == chosen(3000, 2, 10**6, lambda a, b: abs(a - b).sum()) == "bands"
    )


def test_frames_are_matched_by_name():
    f = hj.extend(pd.DataFrame(POINTS, columns=["x", "y"]), pd.Series(VALUES))
    queries = pd.DataFrame({"id": ["a", "b"], "y": pd.array([6, None]), "x": [8.0, 1.0]})
    np.testing.assert_allclose(f(queries), [3.32408121, np.nan])


def test_later_changes_to_the_callers_arrays_do_not_reach_it():
    points, values = POINTS.copy(), VALUES.copy()
    f = hj.extend(points, values)
    points[:], values[:] = 0, 0
    assert f([1, 1]) == pytest.approx(2.23606798)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hj.extend([], []), "no samples"),
        (lambda: hj.extend(POINTS.T, VALUES), r"values must have shape \[2\]"),
        (lambda: hj.extend(np.ones((3, 2, 2)), VALUES), r"\[n, d\]"),
        (lambda: hj.extend([[0, 0], [1]], [1, 2]), "rows of one length"),
        (lambda: hj.extend(POINTS, ["1", "5", "x"]), "not text"),
        (lambda: hj.extend(POINTS, VALUES * 1j), "real numbers"),
        (lambda: hj.extend(POINTS, [1, None, 2]), "missing.* row 1"),
        (lambda: hj.extend(POINTS, np.ma.masked_equal(VALUES, 5)), "missing.* row 1"),
        (lambda: hj.extend(*TRIANGLE)([1, 2, 3]), r"\[\.\.\., 2\]"),
        (lambda: hj.extend(*TRIANGLE).grid([1, 2]), "2 one-dimensional axes"),
        (lambda: hj.extend(*TRIANGLE).grid(np.ones(10**6), np.ones(10**7)), "cannot fit"),
        (lambda: hj.extend(*TRIANGLE).envelope([1, 1], -1), ">= 0"),
        (lambda: hj.extend([[0]], [1], metric="precomputed").envelope([1]), "give the slope"),
        (lambda: hj.extend([[0]], [1], metric="precomputed").grid([1]), "no grid"),
        (lambda: hj.extend([[1, 0.2], [0.2, 1]], [1, 2], metric="precomputed"), "to itself"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_importing_has_no_side_effects():
    script = """
import sys, jax
before = dict(jax.config.values)
import holderjax
holderjax.extend, holderjax.learn, holderjax.theory, holderjax.save
assert before.items() <= jax.config.values.items()
assert not {"pandas", "xarray", "matplotlib", "sklearn"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 2)  # raises once a backend has started
holderjax.pmse([0, 1], [0, 1], 0.5)
assert not jax.config.jax_enable_x64
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
