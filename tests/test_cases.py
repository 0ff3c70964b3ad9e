"""Small inputs that trip up other interpolators, with results worked out in float64."""

import itertools
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import holderjax as hj
from tests.support import TRIANGLE, assert_within, lattice

pytestmark = pytest.mark.quick

POINTS, VALUES = TRIANGLE


def check(f, table):
    np.testing.assert_allclose(f(list(table)), list(table.values()), rtol=0, atol=1e-7)


def with_sample(point, value):
    return np.vstack([POINTS, point]), np.append(VALUES, value)


def modular():
    points = lattice(500, 400)
    return points, points @ [7, 13] % 17


def test_the_triangle():
    check(hj.extend(*TRIANGLE), {(1, 1): 2.23606798, (2, 2): 3})
    check(hj.extend(*TRIANGLE, beta=0.5), {(1, 1): 2.60298233})


def test_outside_the_hull():
    check(hj.extend(*TRIANGLE), {(8, 6): 3.32408121, (-5, 0): 2.42857143, (1e9, 0): 3})


def test_on_the_hull():
    f = hj.extend(*TRIANGLE)
    check(f, {(2.8, 0.9): 3.64897978, (2, 0): 3})
    np.testing.assert_array_equal(f(POINTS), VALUES)


def test_collinear_single_and_constant_samples():
    check(
        hj.extend([[0, 7], [1, 7], [3, 7]], [0, 2, 3]), {(0.5, 7): 1, (2, 7): 2, (2, 8): 1.83772234}
    )
    for f in (hj.extend([[1, 2]], [7]), hj.extend(POINTS, [7, 7, 7])):
        check(f, {(0, 0): 7, (1, 2): 7, (-40, 9): 7})


def test_axis_scales():
    points, values = [[0, 0], [0.002, 0], [0, 5000], [0.002, 5000]], [0, 10, 1, 4]
    with pytest.warns(hj.ScaleWarning, match="set scale"):
        check(hj.extend(points, values), {(0.0005, 1000): 5})
    check(hj.extend(points, values, scale=1 / np.ptp(points, axis=0)), {(0.0005, 1000): 2.92016096})


def test_row_order():
    rows = np.array([[0, 0, 0], [1, 0, 6], [0, 1, 6], [1, 1, 2]])
    for order in itertools.permutations(range(4)):
        f = hj.extend(rows[order, :2], rows[order, 2])
        check(f, {(0.5, 0.5): 3, (0.25, 0.25): 1.85410197, (0.75, 0.5): 3.70330669})


def test_antimeridian():
    f = hj.extend([[179, 10], [-178, 10], [170, -5]], [0, 6, 3], metric="great_circle")
    check(
        f,
        {
            (180, 10): 2.00000153,
            (-180, 10): 2.00000153,
            (181, 12): 3.34267658,
            (-179, 12): 3.34267658,
        },
    )


def test_duplicates():
    check(hj.extend(*with_sample([4, 0], 5), duplicates="error"), {(4, 0): 5, (1, 1): 2.23606798})
    with pytest.warns(hj.DuplicateWarning, match="2 samples .* 1 position "):
        check(hj.extend(*with_sample([4, 0], 9)), {(4, 0): 7, (1, 1): 2.85410197})
    with pytest.warns(hj.DuplicateWarning):
        assert hj.pmse(*with_sample([4, 0], 9), [1, 1]) == pytest.approx(2.85410197)
    with pytest.raises(ValueError, match="rows 1, 3"):
        hj.extend(*with_sample([4, -0.0], 9), duplicates="error")


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_samples_that_are_not_finite(bad):
    for sample in (([2, 2], bad), ([bad, 2], 4)):
        with pytest.raises(ValueError, match="row 3"):
            hj.extend(*with_sample(*sample))


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray])
def test_queries_that_are_not_finite(search, convert, bad):
    found = hj.extend(*TRIANGLE).evaluate(convert([[1, 1], [bad, 1], [2, 2]]))
    assert_within(found.value, [2.23606798, np.nan, 3], VALUES)
    assert np.isnan(found.slope[1])
    assert found.low[1] == found.high[1] == -1


def test_large_offsets(search):
    points = [[512000.1, 7012000.1], [512000.5, 7012000.1], [512000.1, 7012000.4]]
    assert_within(hj.pmse(points, VALUES, [512000.2, 7012000.2]), 2.23606798, VALUES)


def test_no_overshoot():
    f = hj.extend([0, 1, 2, 2.1, 3], [0, 0, 0, 40, 40])
    check(f, {1.99: 3.33333333, 2.05: 20, 0.5: 9.52380952, 1.5: 18.1818182, 2.5: 22.2222222})
    assert f(2) == 0
    line = np.append(np.linspace(-1, 4, 50_001), 2 + np.geomspace(1e-15, 1e-5, 99))
    for found in (f(line), f(jnp.asarray(line))):
        assert (found.min(), found.max()) == (0, 40)


def test_gradient_at_a_sample():
    gradient = jax.vmap(jax.grad(hj.pmse, (1, 2)), (None, None, 0))
    in_values, in_query = gradient(POINTS, jnp.asarray(VALUES), jnp.array([[1.0, 1.0], [4.0, 0.0]]))
    np.testing.assert_allclose(in_query, [[0.683282, 0.341641], [0, 0]], atol=2e-6)
    np.testing.assert_allclose(in_values, [[0.690983, 0.309017, 0], [0, 1, 0]], atol=2e-6)


def working_memory(call):
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak - result.nbytes


@pytest.mark.parametrize("samples", [lambda: TRIANGLE, modular], ids=["triangle", "lattice"])
def test_memory_does_not_grow_with_the_queries(samples, monkeypatch):
    monkeypatch.setattr("holderjax.engine.host.workers.worker_count", lambda: 1)
    f, axis = hj.extend(*samples()), np.linspace(0, 4, 2001)
    f.grid(axis[::4], axis[::4])
    _, few = working_memory(lambda: f.grid(axis[::2], axis[::2]))
    grid, many = working_memory(lambda: f.grid(axis, axis))
    assert grid.shape == (2001, 2001)
    if jax.default_backend() == "cpu":  # a GPU's batches are larger than both grids
        assert many < few + grid.nbytes / 4  # a mesh would add twice the grid
    if samples is not modular:
        assert_within([grid[500, 500], grid[-1, -1]], [2.23606798, 3.34314575], VALUES)


def test_many_samples():
    check(
        hj.extend(*modular()),
        {(100.25, 200.5): 8.5, (33.1, 7.2): 13.8074176, (-10, -10): 7.43810183},
    )


def test_few_compilations_for_many_batch_sizes(compilations):
    f = hj.extend(*TRIANGLE)
    for count in range(1, 301):
        np.testing.assert_allclose(f(np.ones((count, 2))), np.full(count, 2.23606798))
    assert 0 < len(compilations) <= 10


def test_few_compilations_for_many_sample_sizes(compilations, rng):
    for count in range(1, 1000, 7):
        hj.pmse(
            rng.random((count, 3)), rng.random(count), rng.random((count, 3)), rng.uniform(0.6, 0.9)
        )
    assert 0 < len(compilations) <= 10


def test_covariate_shift():
    f, queries = hj.extend(*TRIANGLE), [[1, 1], [40, 30]]
    (lower, upper), value = f.envelope(queries, 1), f(queries)
    np.testing.assert_allclose(
        [lower, upper], [[1.83772234, -41.8614981], [2.41421356, 50.2597140]]
    )
    np.testing.assert_allclose(value, [2.23606798, 3.06480391])
    worst = np.maximum(upper - value, value - lower) ** 2
    np.testing.assert_allclose(worst, [0.159, 2227], rtol=3e-3)
    assert list(worst > 1) == [False, True]
