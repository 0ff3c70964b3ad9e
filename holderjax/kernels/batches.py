"""A batch from the host, made ready on its device: nodes, one spelling, two limbs and an order."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from holderjax.kernels.arrays import iota, is_jax, materialise, namespace, take
from holderjax.kernels.curve import Frame, curve_codes, order_by
from holderjax.kernels.metrics import STATIC, Limbs, Space


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Nodes:
    """A box of a grid, as its axes alone. The first axis varies fastest."""

    ticks: Any  # [d, at least the longest side]
    sides: Any
    order: Any  # the numbers of the nodes to make, or None for the first `size`
    size: int = field(metadata=STATIC)

    def points(self) -> Any:
        xp, columns = namespace(self), []
        rest = iota(self.size, xp) if self.order is None else self.order
        for ticks, side in zip(self.ticks, self.sides, strict=True):
            following = jax.lax.div(rest, side) if is_jax(self) else rest // side
            columns.append(take(ticks, rest - following * side))
            rest = following
        return xp.stack(columns, 1)


class Batch(NamedTuple):
    points: Array  # [size, d] in float64
    limbs: Limbs
    live: Array  # the points that are real
    place: Array | None  # of each point that was sent, if they have been put in curve order


def arrive(
    space: Space, frame: Frame | None, sent: Array | Nodes, count: Array, dtype: Any, exact: bool
) -> Batch:
    """With a `frame`, in curve order. Points that are `exact` in `dtype` get no second limb."""
    points = sent.points() if isinstance(sent, Nodes) else sent.astype(jnp.float64)
    points, place = space.canonical(points), None
    if frame is not None:
        order, place = order_by(_codes(space, frame, points), count)
        points = take(points, order)
    coarse = materialise(points.astype(dtype))
    fine = (
        None
        if exact or dtype == jnp.float64
        else (points - coarse.astype(jnp.float64)).astype(dtype)
    )
    return Batch(points, (coarse, fine), count, place)


def codes_of(space: Space, frame: Frame, points: Array) -> Array:
    return _codes(space, frame, space.canonical(points.astype(jnp.float64)))


def _codes(space: Space, frame: Frame, points: Array) -> Array:
    """Of float64 points, whatever the precision of the search."""
    space, frame = jax.tree.map(lambda a: a.astype(jnp.float64), (space, frame))
    return curve_codes(space, frame, (points, None))


def as_sent(results: Any, place: Array) -> Any:
    """Arrays [..., size], back in the order in which their points were sent."""
    return jax.tree.map(lambda a: a.at[..., place].get(mode="promise_in_bounds"), results)
