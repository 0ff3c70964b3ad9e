"""Every search against float64, on thousands of queries of the kinds that break float32."""

import jax.numpy as jnp
import numpy as np
import pytest

import holderjax as hj
from bench import reference, workloads
from holderjax.engine.host import runner
from holderjax.engine.precision import working_in
from tests.support import assert_exact, assert_within, beside, lattice

SAMPLES = 3000


@pytest.mark.parametrize("beta", [1, 0.5, 0.3])
@pytest.mark.parametrize("kind", workloads.SYNTHETIC)
@pytest.mark.every(7)
def test_workloads(search, kind, beta, rng):
    points, values = workloads.synthetic(kind, SAMPLES, 2)
    found, slope = assert_exact(points, values, rng.uniform(-0.1, 1.1, (2000, 2)), beta)
    np.testing.assert_allclose(found.slope, slope, rtol=2e-4)


@pytest.mark.parametrize("kind", workloads.SYNTHETIC)
def test_ordinary_queries_need_no_float64(search, kind, rng, monkeypatch):
    """Otherwise the float64 pass could hide a broken float32 search from every other test."""
    used, run = set(), runner.run
    monkeypatch.setattr(runner, "run", lambda plan, *rest: used.add(plan.dtype) or run(plan, *rest))
    points, values = workloads.synthetic(kind, SAMPLES, 2)
    hj.extend(points, values)(np.vstack([rng.random((20_000, 2)), points]))
    assert used == {np.float32}


@pytest.mark.parametrize("dim", [1, 3, 4])
@pytest.mark.every(3)
def test_tree_in_other_dimensions(force, dim, rng):
    force("tree")
    for kind in ("smooth", "noisy", "linear"):
        assert_exact(*workloads.synthetic(kind, SAMPLES, dim), rng.random((2000, dim)))


@pytest.mark.parametrize("name", ["dense", "bands"])
@pytest.mark.parametrize("dim", [8, 64])
@pytest.mark.every(4)
def test_many_dimensions(force, name, dim, rng):
    force(name)
    for kind in ("smooth", "noisy", "clustered"):
        assert_exact(*workloads.synthetic(kind, 1000, dim), rng.random((1000, dim)), 0.7)


@pytest.mark.parametrize("beta", [1, 0.05])
@pytest.mark.every(4)
def test_lattice_full_of_ties(search, beta, rng):
    points = lattice(44, 25) / 10
    queries = np.vstack([lattice(88, 50)[::3] / 20, rng.uniform(-1, 5, (500, 2))])
    for values in (points @ [7, 13] * 10 // 1 % 17, points @ [1.0, 2.0], (points[:, 0] > 2) * 1.0):
        assert_exact(points, values, queries, beta)


@pytest.mark.parametrize(("width", "beta"), [(1e-4, 1), (1e-7, 0.3), (1e-13, 0.3)])
@pytest.mark.every(4)
def test_tight_clusters_far_apart(search, width, beta, rng):
    centres = rng.random((5, 2))

    def around(count):
        return centres[rng.integers(5, size=count)] + width * rng.normal(size=(count, 2))

    points = np.unique(around(SAMPLES), axis=0)
    assert_exact(
        points, rng.random(len(points)), np.vstack([around(2000), rng.random((300, 2))]), beta
    )


@pytest.mark.parametrize("beta", [1, 0.3, 0.1])
def test_queries_almost_at_a_sample(search, beta, rng):
    points, values = workloads.synthetic("noisy", SAMPLES, 2)
    points[0] = 0
    queries = np.vstack([beside(points, rng, 2000), [[1e-25, 0], [0, 1e-100]]])
    assert_exact(points, values, queries, beta)


@pytest.mark.parametrize("kind", ["smooth", "noisy", "linear"])
def test_samples_are_reproduced_with_their_own_slopes(search, kind):
    points, values = workloads.synthetic(kind, SAMPLES, 2)
    found, slope = assert_exact(points, values, points)
    np.testing.assert_array_equal(found.value, values)
    np.testing.assert_allclose(found.slope, slope, rtol=5e-3)
    assert np.all((found.low == np.arange(SAMPLES)) | (found.high == np.arange(SAMPLES)))


@pytest.mark.parametrize(
    ("offset", "size", "base", "height"),
    [(7e6, 1e3, 0, 1), (1.7e9, 1, 1e9, 1), (0, 1e-40, 0, 1e-200), (0, 1e100, 0, 1e200)],
)
def test_any_offset_and_scale(search, offset, size, base, height, rng):
    points, values = workloads.synthetic("noisy", SAMPLES, 2)
    queries = np.vstack([rng.random((1000, 2)), beside(points, rng, 500)])
    assert_exact(offset + size * points, base + height * values, offset + size * queries, 0.5)


@pytest.mark.parametrize("kind", ["noisy", "smooth"])
@pytest.mark.slow
def test_a_million_anchors(force, kind, rng):
    points, values = workloads.synthetic(kind, 1_000_003, 2)
    queries = rng.random((2000, 2))
    f, want = hj.extend(points, values), reference.pmse(points, values, queries)[0]
    for name in ("tree", "bands", "dense"):
        force(name)
        assert_within(f(queries), want, values)


def test_64_bit_mode(search, x64, rng):
    for kind in ("smooth", "linear", "noisy"):
        points, values = workloads.synthetic(kind, SAMPLES, 2)
        queries = np.vstack([rng.random((1500, 2)), beside(points, rng, 500)])
        assert_exact(points, values, queries, 0.3, tolerance=1e-10)


@pytest.mark.parametrize("beta", [1, 0.1])
@pytest.mark.every(4)
def test_jax_input(search, beta, rng):
    for kind in workloads.SYNTHETIC:
        points, values = (np.float32(a) for a in workloads.synthetic(kind, SAMPLES, 2))
        queries = np.float32(np.vstack([rng.random((1400, 2)), beside(points, rng, 500, -8)]))
        found = hj.pmse(jnp.asarray(points), jnp.asarray(values), jnp.asarray(queries), beta)
        assert_within(found, reference.pmse(points, values, queries, beta)[0], values)


def test_the_gpu_layout(gpu_layout, force, rng):
    points, values = workloads.synthetic("noisy", SAMPLES, 2)
    queries = rng.random((10_000, 2))  # more than one window
    want = reference.pmse(points, values, queries)[0]
    for name in ("tree", "bands", "dense"):
        force(name)
        assert_within(hj.extend(points, values)(queries), want, values)


@pytest.mark.slow
def test_real_soundings(data, rng):
    points, values = workloads.real("baja")
    queries = np.vstack(
        [workloads.scattered(points.min(0), points.max(0), 1000), beside(points, rng, 1000, -9)]
    )
    for metric in ("euclidean", "great_circle"):
        assert_exact(points, values, queries, metric=metric)


class TestFloat32Traps:
    """Inputs on which simpler float32 searches return a wrong value without a sign."""

    def test_a_near_anchor_does_not_mask_the_steepest(self, search, rng):
        points = np.array([[0.2, 0.8], [0.3, 0.9], [0.9, 0.3]])
        assert_exact(points, points[:, 0], beside(points, rng, 3000, -6, -3))

    @pytest.mark.every(3)
    def test_zero_distance_at_a_tiny_beta(self, search):
        points, values = [0, 0.5, 1], [0, 0.55, 1]
        assert hj.pmse(points, values, 0.5, 0.05) == 0.55
        assert hj.pmse(points, values, jnp.asarray(0.5), 0.05) == np.float32(0.55)

    def test_a_cluster_narrower_than_float32(self, search, rng):
        """On the device, where no float64 pass can help."""
        points = np.float32(
            np.vstack([rng.random((SAMPLES - 500, 2)), rng.random((500, 2)) * 1e-7])
        )
        values = np.float32(rng.random(SAMPLES))
        queries = np.float32(rng.random((2000, 2)) * 10 ** rng.uniform(-8, 0, (2000, 1)))
        found = hj.pmse(points, values, jnp.asarray(queries), 0.3)
        assert_within(found, reference.pmse(points, values, queries, 0.3)[0], values)

    def test_far_queries(self, search, rng):
        points, values = workloads.synthetic("smooth", SAMPLES, 2)
        queries = rng.normal(size=(2000, 2)) * 10 ** rng.choice(
            [0, 2, 6, 12, 19, 30, 60], (2000, 1)
        )
        found, slope = assert_exact(points, values, queries)
        np.testing.assert_allclose(found.slope, slope, rtol=1e-4)

    def test_constant_data(self, search, rng):
        found = hj.extend(rng.random((SAMPLES, 2)), np.full(SAMPLES, 0.1)).evaluate(
            rng.normal(size=(2000, 2))
        )
        assert np.all(found.value == 0.1)
        assert np.all(found.slope == 0)

    @pytest.mark.slow
    def test_two_million_collinear_anchors(self, rng):
        along = np.linspace(0, 1, 2_000_000)
        points = np.column_stack([along, 2 * along])
        queries = points[rng.integers(len(points), size=200)] + rng.normal(0, 0.01, (200, 2))
        assert_exact(points, np.sin(9 * along), queries)

    @pytest.mark.parametrize("name", ["dense", "bands"])
    def test_tabular_features_are_not_centred_in_float32(self, force, name, rng):
        force(name)
        points = np.unique(
            (rng.random((1000, 8)) * [5, 50, 500, 5, 1, 9, 90, 2] + 1000).round(2), axis=0
        )
        assert_exact(points, rng.random(len(points)), beside(points, rng, 1000, -5, 0), 0.7)

    def test_near_duplicates_in_24_dimensions(self, force, rng):
        force("bands")
        points = np.repeat(rng.random((250, 24)), 4, axis=0) + rng.normal(0, 1e-5, (1000, 24))
        assert_exact(points, rng.random(1000), beside(points, rng, 1000, -6, -3))

    def test_the_pair_does_not_cycle_at_a_sample_with_a_close_neighbour(self, search, rng):
        points = np.unique(np.float32(rng.random(SAMPLES) ** 12))
        points = points[points > 1e-9]
        values = np.abs(points - np.float32(0.3))
        np.testing.assert_array_equal(hj.pmse(points, values, jnp.asarray(points)), values)

    def test_a_distance_mostly_below_48_bits(self, search, rng):
        """One coordinate keeps a tiny difference that the other, larger one loses."""
        points = rng.random((SAMPLES, 2)) * [1e-4, 1] + [0, 1]
        queries = np.nextafter(points[:1000], np.inf) + np.array([2e-19, 0])
        assert_exact(points, (points[:, 1] > 1.5) * 1.0, queries, 0.35, scale=[2, 1])

    def test_a_near_tie_at_a_sample(self, search, rng):
        """Slopes that differ by less than the rounding of the value must not swap for ever."""
        points = np.unique(rng.random(SAMPLES) ** 12 - 0.5)
        values = np.abs((points - points.min()) / np.ptp(points) - 0.3)
        with working_in(np.float64):
            np.testing.assert_array_equal(hj.pmse(points, values, points), values)
