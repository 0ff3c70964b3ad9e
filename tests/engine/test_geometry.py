"""Every metric and scale, on every search that takes it."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import holderjax as hj
from bench import reference, workloads
from holderjax.engine.host import answers
from holderjax.kernels import tuning
from tests.support import TRIANGLE, assert_exact, assert_within, beside

SHEAR = np.array([[2.0, 1.0], [-0.3, 1.0]])
THIN = np.array([[1000.0, 1000.0], [-1.0, 1.0]])


def globe(rng, count):
    return np.column_stack(
        [rng.uniform(-180, 180, count), np.degrees(np.arcsin(rng.uniform(-1, 1, count)))]
    )


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev"])
@pytest.mark.every(4)
def test_other_norms(search, metric, rng):
    for kind in ("smooth", "noisy", "linear"):
        points, values = workloads.synthetic(kind, 3000, 2)
        assert_exact(points, values, rng.uniform(-0.2, 1.2, (1500, 2)), 1, metric, [1.0, 3.0])


@pytest.mark.parametrize("scale", [SHEAR, THIN], ids=["shear", "thin"])
@pytest.mark.every(4)
def test_scale_matrix(search, scale, rng):
    points, values = workloads.synthetic("smooth", 3000, 2)
    found, slope = assert_exact(
        points, values, np.vstack([rng.random((1500, 2)), beside(points, rng, 300)]), scale=scale
    )
    np.testing.assert_allclose(found.slope, slope, rtol=5e-3)


def test_tall_matrix_in_many_dimensions(force, rng):
    force("bands")
    points, values = workloads.synthetic("noisy", 500, 12)
    assert_exact(points, values, rng.random((500, 12)), scale=rng.normal(size=(30, 12)))


@pytest.mark.parametrize("beta", [1, 0.3])
@pytest.mark.every(4)
def test_the_whole_globe(search, beta, rng):
    points = np.vstack([globe(rng, 3000), [[10, 90], [-70, -90], [180, 5], [179.9999999, -8]]])
    values = np.sin(np.radians(2 * points[:, 1])) + np.cos(np.radians(points[:, 0])) * np.cos(
        np.radians(points[:, 1])
    )
    near = beside(np.vstack([points[:8], points[-4:]]), rng, 600)
    queries = np.vstack([globe(rng, 1500) + np.array([360, 0]), near[np.abs(near[:, 1]) <= 90]])
    found, slope = assert_exact(points, values, queries, beta, "great_circle")
    np.testing.assert_allclose(found.slope, slope, rtol=1e-3)


@pytest.mark.parametrize(
    "centre", [(180, 40), (20, 89.98), (-60, -10)], ids=["seam", "pole", "land"]
)
@pytest.mark.parametrize("on_device", [False, True])
@pytest.mark.every(4)
def test_a_small_survey_on_the_sphere(force, centre, on_device, rng):
    force("tree")
    points, values = workloads.synthetic("noisy", 3000, 2)
    points, queries = (np.array(centre) + (a - 0.5) * 0.04 for a in (points, rng.random((1500, 2))))
    queries = np.vstack([queries, queries[:500] * [1, -1] + [180, 0]])  # and from the antipode
    if not on_device:
        assert_exact(points, values, queries, metric="great_circle")
        return
    points, kept = np.unique(np.float32(points[points[:, 1] < 89.9999]), axis=0, return_index=True)
    values, queries = np.float32(values[kept]), np.float32(queries)
    found = hj.pmse(points, values, jnp.asarray(queries), metric="great_circle")
    assert_within(found, reference.pmse(points, values, queries, 1, "great_circle")[0], values)


def test_the_sphere_in_64_bit_mode(force, x64, rng):
    force("tree")
    points, values = globe(rng, 3000), rng.random(3000)
    queries = np.vstack([globe(rng, 1000), beside(points, rng, 500)])
    assert_exact(points, values, queries, 0.3, "great_circle", tolerance=1e-10)


@pytest.mark.parametrize(
    ("west", "east", "south", "north", "regional"),
    [
        (-25, 25.9, -25, 25.9, True),
        (108.1, 179.999999999, -1, 1, True),
        (-30, 30, 51, 90, True),
        (-26, 26, -26, 26, False),
        (170, 190, 0, 10, False),
    ],
)
def test_short_arcs_hold_to_the_edge_of_a_region(
    force, monkeypatch, rng, west, east, south, north, regional
):
    force("tree")
    used, decide = set(), answers.is_regional
    monkeypatch.setattr(answers, "is_regional", lambda *a: used.add(decide(*a)) or decide(*a))
    low, high = np.array([west, south]), np.array([east, north])
    points, queries = (low + rng.beta(0.3, 0.3, (n, 2)) * (high - low) for n in (2000, 1000))
    shortest = np.sort(list(reference.distances(points, queries, "great_circle")))[:, :2].sum(1)
    for values in (points @ [1, 1], rng.random(len(points))):
        found, slope = assert_exact(points, values, queries, metric="great_circle")
        # The documented bound. No pair is shorter than that of the two nearest samples.
        allowed = 1e-5 * slope + 5e-7 * np.ptp(values) / shortest
        assert np.all(np.abs(found.slope - slope) <= allowed)
    assert used == ({regional} if tuning.on_cpu() else set())
    assert_exact(points, values, rng.uniform([-180, -90], [180, 90], (500, 2)), 1, "great_circle")


def test_great_circle_slopes_are_per_kilometre():
    quarter = np.pi / 2 * 6371.0088
    for scale in (1, 1000):
        f = hj.extend([[0, 0], [0, 90]], [0, 1], metric="great_circle", scale=scale)
        assert f.evaluate([0, 30]).slope == pytest.approx(1 / (quarter * scale), rel=1e-12)


def test_one_place_on_the_sphere_has_many_spellings():
    points = [[180, 10], [-180, 10], [0, 90], [77, 90], [350, 0], [-10, 0]]
    with pytest.warns(hj.DuplicateWarning, match="3 positions"):
        f = hj.extend(points, [0, 2, 4, 6, 8, 10], metric="great_circle")
    np.testing.assert_array_equal(f([[540, 10], [-5, 90], [-10, 0]]), [1, 5, 9])


def cubic(first, second):
    return (jnp.abs(first - second) ** 3).sum() ** (1 / 3)


@pytest.mark.parametrize("name", ["dense", "bands"])
@pytest.mark.parametrize("kind", ["function", "precomputed"])
@pytest.mark.every(3)
def test_metrics_without_boxes(force, name, kind, rng):
    force(name)
    points, values = workloads.synthetic("noisy", 700, 3)
    queries = np.vstack([rng.random((1000, 3)), points[:50]])
    between = cdist(queries * 2, points * 2, "minkowski", p=3)
    want = [reference.solve(values, row**0.5)[0] for row in between]
    if kind == "function":
        f = hj.extend(points, values, 0.5, cubic, scale=2)
    else:
        f, queries = hj.extend(cdist(points, points), values, 0.5, "precomputed"), between
    assert_within(f(queries), want, values)
    assert_within(f(jnp.asarray(queries[:1000])), want[:1000], values)


def test_precomputed_repeats_are_merged():
    points = np.vstack([TRIANGLE[0][[1]], TRIANGLE[0]])
    with pytest.warns(hj.DuplicateWarning):
        f = hj.extend(cdist(points, points), [9, 1, 5, 2], metric="precomputed")
    found = f.evaluate(cdist([[1, 1], [4, 0]], points))
    np.testing.assert_allclose(found.value, [2.85410197, 7])
    assert (found.low[0], found.high[0]) == (1, 0)


def test_a_metric_that_gives_nan_is_an_error(rng):
    f = hj.extend(rng.random((20, 2)), rng.random(20), metric=lambda a, b: jnp.sqrt((a - b).sum()))
    with pytest.raises(ValueError, match="metric gave NaN"):
        f(rng.random((20, 2)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beta": 0}, r"beta must be one number in \(0, 1\]"),
        ({"beta": 1.5}, "beta must"),
        ({"beta": np.nan}, "beta must"),
        ({"beta": [0.5, 1]}, "beta must"),
        ({"beta": "1"}, "not text"),
        ({"metric": "cosine"}, "metric must be one of euclidean"),
        ({"metric": "precomputed"}, r"\[n, n\]"),
        ({"scale": [1, 2, 3]}, "2 numbers or a matrix"),
        ({"scale": [1, 0]}, "finite and positive"),
        ({"scale": [[1, 1], [2, 2]]}, "rank 2"),
        ({"metric": "great_circle", "scale": [1, 2]}, "only one number"),
        ({"duplicates": "first"}, "'mean' or 'error'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        hj.extend(*TRIANGLE, **options)


def test_swapped_latitude_and_longitude():
    with pytest.raises(ValueError, match=r"latitude outside .* row 1\."):
        hj.extend([[10, 20], [30, 120]], [0, 1], metric="great_circle")
    f = hj.extend(*TRIANGLE, metric="great_circle")
    with pytest.raises(ValueError, match="queries have a latitude"):
        f([[30, 120]])
    with pytest.raises(ValueError, match="axes have a latitude"):
        f.grid([30], [120])
    assert np.isnan(f(jnp.array([30.0, 120.0])))
