"""The node bound: whether a box of anchors can break the cones of a box of queries."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from holderjax.kernels.arrays import at_least, at_most, each, group, sign
from holderjax.kernels.cones import Cone, Question
from holderjax.kernels.kdtree import Patch, point_patch, summarise
from holderjax.kernels.metrics import Image


class Probe(NamedTuple):
    """The cones of one query or of a tile: their apexes, and their least slope and margin."""

    patch: Patch
    slope: Array
    margin: Array


def probes(question: Question, image: Image, cone: Cone, lanes: int) -> tuple[Probe, Probe]:
    """Of each tile of so many queries as a whole, and of each query as [tile, lane]."""
    limits = group((cone.slope, cone.margin - question.rise_error(cone)), lanes)
    tiles = Probe(summarise(image, cone.apex, lanes), *each(lambda a: a.min(1), limits))
    return tiles, Probe(group(point_patch(image, cone.apex), lanes), *limits)


def _dot(first: Sequence[Array], second: Sequence[Array]) -> Any:
    return sum(a * b for a, b in zip(first, second, strict=True))


def _speck(like: Array) -> float:
    """Shorter than any distance that matters, yet with a finite square and inverse."""
    return 1e-18 if like.dtype == jnp.float32 else 1e-148


def _towards_rim(node: Patch, offset: Sequence[Array]) -> list[Array]:
    """Where a node's plane comes nearest to breaking a cone: beside the query's line of ascent.

    If that line meets the box at all, it does so on the diagonal that lies across it.
    """
    speck = _speck(node.slack)
    across = [sign(g) / (h + speck) for g, h in zip(node.gradient, node.half, strict=True)]
    along = _dot(across, offset) * (1 / (_dot(across, node.gradient) + speck))
    return [
        at_most(at_least(along * g, e - h), e + h)
        for g, e, h in zip(node.gradient, offset, node.half, strict=True)
    ]


def may_break(question: Question, node: Patch, probe: Probe) -> Array:
    """False only if no anchor of `node` lies on a query of `probe` or breaks its cone."""
    space, power, apex = question.space, question.exponent.power, probe.patch
    norm = space.norm
    assert norm is not None

    def length(vector: Any) -> Array:
        return jnp.sqrt(norm.squared(tuple(vector)))

    offset = [a - q for a, q in zip(node.centre, apex.centre, strict=True)]
    span = [a + q for a, q in zip(node.half, apex.half, strict=True)] if apex.half else node.half
    slack = node.slack + apex.slack + question.blur
    gap = length(at_least(jnp.abs(e) - s, 0) for e, s in zip(offset, span, strict=True))
    near = at_least(gap - slack, 0)
    slope = probe.slope * power(space.stretch(near))
    cone_near = slope * power(near)

    # A plane under the cone: any tangent will do, through a chord when beta < 1.
    rate = slope
    if question.exponent.fixed != 1:
        far = length(jnp.abs(e) + s for e, s in zip(offset, span, strict=True))
        far = far * (1 + 2.0**-10) + slack + _speck(far)  # the chord's ends never meet
        rate = (slope * power(far) - cone_near) / (far - near)
    aim = offset if apex.half else _towards_rim(node, offset)
    normal = norm.support(aim, length(aim))
    cone_centre = cone_near + rate * (_dot(normal, offset) - slack - near)
    cone_gradient = [rate * n for n in normal]

    def tilt(side: int) -> Any:
        return sum(
            jnp.abs(g - side * c) * h
            for patch in (node, apex)
            for g, c, h in zip(patch.gradient, cone_gradient, patch.half, strict=False)
        )

    def clear(side: int, upper: Patch, lower: Patch) -> Array:
        by_box = upper.value_max - lower.value_min - cone_near
        by_plane = upper.residual_max - lower.residual_min - cone_centre + tilt(side)
        return (by_box <= probe.margin) | (by_plane <= probe.margin)

    return ~(clear(1, node, apex) & clear(-1, apex, node) & (near > 0))
