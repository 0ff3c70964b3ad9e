import numpy as np

import holderjax as hj
from bench import reference

TRIANGLE = np.array([[0.0, 0.0], [4.0, 0.0], [0.0, 3.0]]), np.array([1.0, 5.0, 2.0])


def assert_within(got, want, values, tolerance=1e-5):
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.ptp(values))


def assert_exact(points, values, queries, beta=1.0, metric="euclidean", scale=None, tolerance=1e-5):
    """The promised accuracy, on host input. Returns the evaluation and the true slopes."""
    found = hj.extend(points, values, beta, metric, scale=scale).evaluate(queries)
    value, slope = reference.pmse(points, values, queries, beta, metric, scale)
    assert_within(found.value, value, values, tolerance)
    assert np.min(values) <= found.value.min()
    assert found.value.max() <= np.max(values)
    return found, slope


def lattice(*sides):
    return np.indices(sides).reshape(len(sides), -1).T.astype(float)


def beside(points, rng, count, smallest=-16, largest=-3):
    """Queries at every small distance from a sample, down to the last bit."""
    near = points[rng.integers(len(points), size=count)]
    moved = near + rng.normal(size=near.shape) * 10 ** rng.uniform(smallest, largest, (count, 1))
    return np.vstack([moved, np.nextafter(near[: count // 10], np.inf), near[: count // 10]])
