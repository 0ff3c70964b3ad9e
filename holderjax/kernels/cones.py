"""The one question that every search answers: which anchors break this cone?

A query holds two anchors, `low` and `high`, which fix a double cone with its apex over the
query. An anchor breaks it if `|value - apex| - margin > slope * distance ** beta`. The answer is
final once none does.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from holderjax.kernels.arrays import at_least, at_most, each, take
from holderjax.kernels.metrics import Exponent, Sites, Space

# A cone's `contact` is 0 while an anchor at distance 0 must still be brought into the pair.
# Otherwise it is one of these, which no squared distance ever equals.
NO_CONTACT, ON_LOW, ON_HIGH = -2, -3, -4


class Anchors(NamedTuple):
    """Samples in a search's own order. Values span [-1/2, 1/2], but for those of far samples."""

    sites: Sites
    values: Array


class Pair(NamedTuple):
    """Two anchors for each query."""

    low: Array
    high: Array


class Cone(NamedTuple):
    apex: Array
    slope: Array
    margin: Array
    contact: Array


def tolerances(dtype: Any) -> tuple[float, float]:
    """The margin, and the share by which a cone is steepened. Both exceed their rounding.

    Without them the rounding of a near anchor would hide the anchors that really break the cone.
    Their sum bounds the error of a value, as a share of the range.
    """
    return (2.0**-22, 2.0**-18) if dtype == jnp.float32 else (2.0**-50, 2.0**-42)


def horizon(dtype: Any) -> float:
    """Longer distances count as this one: from so far, the PMSE is the middle of the range."""
    return 2.0**50 if dtype == jnp.float32 else 2.0**450


def crossing(
    low: Any, high: Any, low_weight: Any, high_weight: Any, xp: Any = jnp
) -> tuple[Any, Any]:
    """F_x(u, v) and R_x(u, v), from the values and weights of u and v.

    F starts from the nearer anchor, so it is exact at an anchor and stays between the two.
    """
    span = low_weight + high_weight
    span = xp.where(span == 0, 1, span)
    rise = high - low
    value = xp.where(
        low_weight <= high_weight,
        low + rise * (low_weight / span),
        high - rise * (high_weight / span),
    )
    return value, rise / span


@dataclass(frozen=True)
class Question:
    """What a pair is chosen for. Subclasses say which cone it spans and how anchors rank."""

    space: Space
    exponent: Exponent
    blur: Any  # how far rounding of the coordinates may have moved a distance

    def weight(self, queries: Sites, anchors: Sites) -> Array:
        squared = self.space.squared(queries, anchors)
        return self.exponent.weight(jnp.minimum(squared, horizon(squared.dtype) ** 2))

    def cone(self, anchors: Anchors, queries: Sites, pair: Pair) -> Cone:
        low, high = (take(anchors, end) for end in pair)
        weights = (self.weight(queries, end.sites) for end in (low, high))
        return self.span(queries, low, high, *weights)

    def rise(self, queries: Sites, anchors: Anchors, cone: Cone) -> Array:
        return anchors.values - cone.apex

    def rise_error(self, cone: Cone) -> float:
        """How far `rise` may exceed the difference between an anchor's value and the apex."""
        return 0

    def locate(self, coarse: Array, fine: Array | None) -> tuple[Self, Sites, Array]:
        """The question for these queries, their sites, and which of them are in the space.

        A harmless point stands in for the others, so that no NaN reaches a loop or a gradient.
        """
        valid = self.space.contains(coarse)
        coarse, fine = each(lambda a: jnp.where(valid[:, None], a, 1), (coarse, fine))
        space, sites = self.space.locate(coarse, fine)
        return replace(self, space=space), sites, valid

    def column(self, number: Array) -> Self:
        """The question for one of several value columns."""
        return self

    def squared_weight(self, squared: Array) -> Array:
        """A positive lower bound on distance ** (2 beta)."""
        least = jnp.finfo(squared.dtype).tiny
        bound = at_most(at_least(squared - self.blur**2, least), horizon(squared.dtype) ** 2)
        return self.exponent.power(bound)

    def span(
        self, queries: Sites, low: Anchors, high: Anchors, low_weight: Array, high_weight: Array
    ) -> Cone:
        raise NotImplementedError

    def excess(self, cone: Cone, rise: Array, squared: Array) -> Array:
        """Positive if an anchor breaks the cone; rises with `rise` and falls with distance."""
        raise NotImplementedError


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Steepest(Question):
    """The pair that maximises R_x, which gives the PMSE."""

    def span(
        self, queries: Sites, low: Anchors, high: Anchors, low_weight: Array, high_weight: Array
    ) -> Cone:
        apex, slope = crossing(low.values, high.values, low_weight, high_weight)
        margin, share = tolerances(apex.dtype)
        contact = jnp.where(low_weight == 0, ON_LOW, jnp.where(high_weight == 0, ON_HIGH, 0))
        return Cone(
            apex=apex,
            slope=jnp.maximum(slope * (1 + share), jnp.finfo(apex.dtype).tiny ** 0.5),
            margin=margin * at_least(2 * jnp.abs(apex), 1),
            contact=contact.astype(apex.dtype),
        )

    def excess(self, cone: Cone, rise: Array, squared: Array) -> Array:
        beyond = rise - cone.margin
        ratio = beyond * jnp.abs(beyond) / (cone.slope**2 * self.squared_weight(squared))
        return jnp.where(squared == cone.contact, jnp.inf, ratio - 1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Envelope(Question):
    """`low` minimises f + slope * w and `high` maximises f - slope * w."""

    slope: Any  # one for each value column

    def column(self, number: Array) -> Self:
        return replace(self, slope=self.slope[number])

    def span(
        self, queries: Sites, low: Anchors, high: Anchors, low_weight: Array, high_weight: Array
    ) -> Cone:
        upper = low.values + self.slope * low_weight
        lower = high.values - self.slope * high_weight
        margin, share = tolerances(upper.dtype)
        size = at_least(2 * jnp.maximum(jnp.abs(low.values), jnp.abs(high.values)), 1)
        rounding = margin * size + share * self.slope * jnp.maximum(low_weight, high_weight)
        return Cone(
            apex=(upper + lower) / 2,
            slope=jnp.asarray(self.slope, upper.dtype),
            margin=rounding - (upper - lower) / 2,
            contact=jnp.asarray(NO_CONTACT, upper.dtype),
        )

    def excess(self, cone: Cone, rise: Array, squared: Array) -> Array:
        return rise - cone.margin - cone.slope * jnp.sqrt(self.squared_weight(squared))
