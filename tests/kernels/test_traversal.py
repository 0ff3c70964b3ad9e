"""The tree and its walk on their own, with bounds and scores other than the PMSE's."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial import KDTree

from holderjax.kernels.arrays import group, take
from holderjax.kernels.curve import hilbert
from holderjax.kernels.kdtree import KdTree, kd_order
from holderjax.kernels.metrics import Image
from holderjax.kernels.traversal import traverse
from tests.support import lattice

LEAF, TILE = 16, 8


@jax.jit
def within(points, count, queries, radius):
    """For each query, how many points lie within `radius`, and the distance to the nearest."""
    order = kd_order(tuple(points.T), count, LEAF)
    points, nothing = points[order], jnp.zeros(len(points))
    tree = KdTree.build(Image(tuple(points.T), nothing), nothing, count, LEAF)
    lanes, leaves, real = (
        group(queries, TILE),
        *group((points, jnp.arange(len(points)) < count), LEAF),
    )

    def bound(node, box):
        low, high = box
        gaps = (
            jnp.maximum(jnp.maximum(low[..., k] - c, c - high[..., k]) - h, 0)
            for k, (c, h) in enumerate(zip(node.centre, node.half, strict=True))
        )
        return sum(gap**2 for gap in gaps) <= radius**2

    def score(state, tile, leaf, live):
        distance = jnp.linalg.norm(lanes[tile][:, :, None] - leaves[leaf][:, None], axis=-1)
        inside = (distance <= radius) & (take(real, leaf) & live[:, None])[:, None]
        return state[0].at[tile].add(inside.sum(2)), state[1].at[tile].min(
            jnp.where(inside, distance, jnp.inf).min(2)
        )

    start = jnp.zeros(lanes.shape[:2], jnp.int32), jnp.full(lanes.shape[:2], jnp.inf)
    return traverse(
        tree,
        (lanes.min(1), lanes.max(1)),
        (lanes, lanes),
        jnp.int32(len(lanes)),
        bound,
        score,
        start,
        4,
    )


@pytest.mark.parametrize(("count", "radius"), [(1, 0.5), (4097, 0.03), (8192, 0.01), (7000, 2.0)])
def test_radius_and_nearest_queries(count, radius, rng):
    """A radius of 2 opens every node, which fills the stacks as far as they can go."""
    points, queries = np.float32(rng.random((8192, 2))), np.float32(rng.random((256, 2)))
    inside, nearest = within(points, count, queries, radius)
    peer = KDTree(points[:count])
    np.testing.assert_array_equal(
        inside.ravel(), peer.query_ball_point(queries, radius, return_length=True)
    )
    np.testing.assert_allclose(
        nearest.ravel(), peer.query(queries, distance_upper_bound=radius)[0], rtol=1e-5
    )


def test_every_aligned_run_is_split_on_its_widest_axis(rng):
    points = np.float32(rng.random((1024, 3)) * [1, 3, 2])
    order = np.asarray(kd_order(tuple(jnp.asarray(points.T)), jnp.int32(1000), LEAF))
    assert sorted(order[:1000]) == list(range(1000))
    for size in (1024, 256, 32):
        for run in np.split(points[order[:1000]], range(size, 1000 - size // 2, size)):
            run = run[:size]
            along = run[:, np.ptp(run, axis=0).argmax()]
            assert along[: size // 2].max() <= along[size // 2 :].min()


@pytest.mark.parametrize("dim", [1, 2, 3, 4])
def test_the_curve_moves_one_cell_at_a_time(dim):
    cells = lattice(*[8] * dim)
    order = np.argsort(hilbert(tuple(jnp.asarray((cells.T + 0.5) / 8))))
    assert np.all(np.abs(np.diff(cells[order], axis=0)).sum(1) == 1)
