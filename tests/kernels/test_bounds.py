"""The node bound on its own: it hides no anchor that breaks a cone, and it is tight on planes."""

import jax
import numpy as np
import pytest

from holderjax.kernels.arrays import expand
from holderjax.kernels.bounds import Probe, may_break
from holderjax.kernels.cones import Steepest
from holderjax.kernels.kdtree import point_patch, summarise
from holderjax.kernels.metrics import Exponent, Image, Normed

NODES, SIZE, GRADIENT = 200, 32, np.array([0.48, -0.36])


def opened(points, values, queries, apex, slope, order=2.0, beta=1.0):
    """[node, query], where a node is a run of SIZE points."""

    def image(points):
        return Image(tuple(np.float32(points.T)), np.zeros(len(points), np.float32))

    @jax.jit
    def bound(question, anchors, values, queries, apex, slope):
        probe = expand(Probe(point_patch(queries, apex), slope, 2.0**-22), 0)
        return may_break(question, expand(summarise(anchors, values, SIZE), 1), probe)

    question = Steepest(Normed(np.ones(2), order), Exponent(beta, 1 if beta == 1 else None), 0.0)
    return np.asarray(bound(question, image(points), values, image(queries), apex, slope))


def blobs(rng, thinness=1.0):
    """Nodes at any angle, `thinness` times as wide as they are long."""
    turn = np.exp(2j * np.pi * rng.random((NODES, 1)))
    spread = 0.05 * turn * (rng.uniform(-1, 1, (NODES, SIZE, 2)) @ [1, 1j * thinness])
    places = (rng.uniform(-0.5, 0.5, (NODES, 1, 2)) @ [1, 1j] + spread).ravel()
    return np.float32(np.column_stack([places.real, places.imag])).astype(float)


@pytest.mark.parametrize(("order", "beta"), [(2.0, 1.0), (2.0, 0.6), (1.0, 1.0), (np.inf, 1.0)])
@pytest.mark.every(3)
def test_no_breaker_is_hidden(order, beta, rng):
    queries = np.float32(rng.uniform(-0.5, 0.5, (300, 2)))
    for thinness, noise in [(1, 0), (1, 1e-3), (1e-3, 1e-3), (0, 0), (0, 0.1)]:
        points = blobs(rng, thinness)
        values = rng.normal(points @ GRADIENT, noise)
        apex = rng.normal(queries @ GRADIENT, 1e-3)
        weights = np.linalg.norm(points[:, None] - queries, order, axis=-1) ** beta
        steepest = (abs(values[:, None] - apex) / weights).reshape(NODES, SIZE, -1).max(1)
        # Each cone is broken, only just, by one node of its own.
        own = rng.integers(NODES, size=len(queries)), np.arange(len(queries))
        found = opened(points, values, queries, apex, steepest[own] * (1 - 1e-4), order, beta)
        assert found[steepest >= steepest[own]].all()


def test_on_a_plane_few_nodes_open_but_those_around_a_query(rng):
    points, queries = blobs(rng), np.float32(rng.uniform(-0.5, 0.5, (300, 2)))
    slope = np.full(len(queries), np.linalg.norm(GRADIENT) * (1 + 2.0**-18))
    found = opened(points, points @ GRADIENT, queries, queries @ GRADIENT, slope)
    nodes = points.reshape(NODES, SIZE, 1, 2)
    around = ((nodes.min(1) <= queries) & (queries <= nodes.max(1))).all(-1)
    assert found[around].all()
    assert found.sum() < 2 * around.sum()
