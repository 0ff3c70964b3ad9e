"""Metric spaces: how positions are stored, and the distance between them.

Every distance starts from differences of the caller's own coordinates, so its relative error is
a few roundings whatever their offset or clustering.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from holderjax.kernels import sphere
from holderjax.kernels.arrays import each, iota, is_jax, like, namespace, take

# One array a coordinate vectorises best; with many coordinates, one array [..., d] does.
Coordinates = Any
MAX_COLUMNS = 8
CANDIDATES = 7  # for an origin, of which three may be far from the rest
STATIC = {"static": True}

Limbs = tuple[Array, Array | None]  # points [n, d], and what rounding took from them


class Sites(NamedTuple):
    """Positions. `coarse + fine` holds 48 bits of a float64 coordinate in two float32."""

    coarse: Coordinates
    fine: Coordinates | None = None
    cosine: Array | None = None  # of the latitude, on the sphere
    payload: Any = None  # whatever a search needs to know of each site


class Image(NamedTuple):
    """Positions in a normed space whose distances, less both slacks, are lower bounds."""

    axes: Coordinates
    slack: Array

    def clipped(self) -> "Image":
        """Drawn in so that no square overflows, which only shortens distances to anchors."""
        edge = 2.0**40 if self.slack.dtype == jnp.float32 else 2.0**440
        return jax.tree.map(lambda a: jnp.clip(a, -edge, edge), self)


def columns(points: Array) -> tuple[Array, ...]:
    return tuple(points[..., k] for k in range(points.shape[-1]))


def stacked(coordinates: Coordinates) -> Array:
    if isinstance(coordinates, tuple):
        return namespace(coordinates).stack(coordinates, -1)
    return coordinates


def _total(function: Callable[[Array], Array], coordinates: Coordinates) -> Array:
    if isinstance(coordinates, tuple):
        return reduce(operator.add, map(function, coordinates))
    return function(coordinates).sum(-1)


def _refine(difference: Coordinates, first: Sites, second: Sites) -> Coordinates:
    """Add the difference of the fine parts to that of the coarse ones."""
    if first.fine is None and second.fine is None:
        return difference
    zero = jax.tree.map(lambda _: 0, difference)
    fine = (zero if sites.fine is None else sites.fine for sites in (first, second))
    return jax.tree.map(lambda d, a, b: d + (a - b), difference, *fine)


def _transform(scale: Array, coordinates: Coordinates) -> Coordinates:
    """Multiply by a number for each axis, or by a matrix."""
    if not isinstance(coordinates, tuple):
        if scale.ndim == 1:
            return coordinates * like(scale, coordinates)
        if not is_jax(coordinates, scale):
            return coordinates @ scale.T
        return jnp.matmul(coordinates, scale.T, precision="highest")
    if scale.ndim == 1:
        return tuple(c * scale[k] for k, c in enumerate(coordinates))
    return tuple(
        sum(c * scale[row, k] for k, c in enumerate(coordinates)) for row in range(len(scale))
    )


@dataclass(frozen=True)
class Norm:
    """The 1-, 2- or maximum norm."""

    order: float

    def squared(self, vector: Coordinates) -> Array:
        if self.order == 2:
            return _total(jnp.square, vector)
        if self.order == 1:
            return _total(jnp.abs, vector) ** 2
        if isinstance(vector, tuple):
            return reduce(jnp.maximum, map(jnp.square, vector))
        return jnp.square(vector).max(-1)

    def support(self, vector: Sequence[Array], length: Array) -> list[Array]:
        """n with n·v <= |v| for every v, and equality at `vector`."""
        if self.order == 2:
            inverse = 1 / (length + jnp.finfo(length.dtype).tiny)
            return [v * inverse for v in vector]
        if self.order == 1:
            return [jnp.sign(v) for v in vector]
        longest = reduce(jnp.maximum, map(jnp.abs, vector))
        signs = [jnp.where(jnp.abs(v) == longest, jnp.sign(v), 0) for v in vector]
        return [sign / jnp.maximum(_total(jnp.abs, tuple(signs)), 1) for sign in signs]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Exponent:
    """Hölder's beta. 1 and 1/2 compile to square roots; all others share one program."""

    beta: Any
    fixed: float | None = field(metadata=STATIC)

    def power(self, base: Array) -> Array:
        if self.fixed == 1:
            return base
        if self.fixed == 0.5:
            return jnp.sqrt(base)
        return jnp.exp(jnp.log(base) * self.beta)

    def weight(self, squared: Array) -> Array:
        """distance ** beta, from the squared distance. At 0, its derivatives are 0."""
        apart = squared != 0
        safe = jnp.where(apart, squared, 1)
        root = self.power(jnp.sqrt(safe)) if self.fixed else jnp.sqrt(self.power(safe))
        return jnp.where(apart, root, 0)


class Space:
    """A metric. Arguments broadcast over their leading axes."""

    @property
    def norm(self) -> Norm | None:
        """The norm of the image, if the space has one."""
        return None

    def sites(self, coarse: Array, fine: Array | None = None) -> Sites:
        """Store points given as [..., d]."""
        return Sites(coarse, fine)

    def canonical(self, points: Any) -> Any:
        """Points [n, d] with one spelling for each place."""
        return points

    def contains(self, points: Array) -> Array:
        return jnp.isfinite(points).all(-1)

    def locate(self, coarse: Array, fine: Array | None) -> tuple["Space", Sites]:
        """The sites of a batch of queries, and the space that measures them."""
        return self, self.sites(coarse, fine)

    def offset(self, sites: Sites, origin: Sites) -> Coordinates:
        origin = jax.tree.map(lambda a: like(a, jax.tree.leaves(sites)[0]), origin)
        return _refine(jax.tree.map(operator.sub, sites.coarse, origin.coarse), sites, origin)

    def squared(self, queries: Sites, anchors: Sites) -> Array:
        """The squared distance."""
        raise NotImplementedError

    def embed(self, sites: Sites, origin: Sites) -> Image:
        raise NotImplementedError

    def stretch(self, length: Array) -> Any:
        """A factor by which distances exceed those of `length` or more in the image."""
        return 1


def central(space: Space, sites: Sites, count: Array) -> Sites:
    """An origin for images, whose rounding grows away from it: the most central of a few sites."""
    xp = namespace(sites)
    few = take(sites, (2 * iota(CANDIDATES, xp) + 1) * count // (2 * CANDIDATES))
    apart = space.offset(each(lambda a: a[:, None], few), each(lambda a: a[None], few))
    return take(few, _total(abs, apart).sum(1).argmin())


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Normed(Space):
    """|scale (x - y)|."""

    scale: Array
    order: float = field(metadata=STATIC)
    most_columns: int = field(default=MAX_COLUMNS, metadata=STATIC)

    @property
    def norm(self) -> Norm:
        return Norm(self.order)

    def sites(self, coarse: Array, fine: Array | None = None) -> Sites:
        if coarse.shape[-1] > self.most_columns:
            return Sites(coarse, fine)
        return Sites(columns(coarse), None if fine is None else columns(fine))

    def offset(self, sites: Sites, origin: Sites) -> Coordinates:
        return _transform(self.scale, super().offset(sites, origin))

    def squared(self, queries: Sites, anchors: Sites) -> Array:
        return self.norm.squared(self.offset(queries, anchors))

    def embed(self, sites: Sites, origin: Sites) -> Image:
        raw = super().offset(sites, origin)
        size = _total(abs, _transform(abs(self.scale), jax.tree.map(abs, raw)))
        terms = 0 if self.scale.ndim == 1 else self.scale.shape[1] / 2
        return Image(_transform(self.scale, raw), (3 + terms) * jnp.finfo(size.dtype).eps * size)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Sphere(Space):
    """The angle in radians between (longitude, latitude) in degrees."""

    # All points lie in a box that is clear of the seam, with a diagonal within `sphere.REGION`.
    regional: bool = field(default=False, metadata=STATIC)

    @property
    def norm(self) -> Norm:
        return Norm(2)

    def canonical(self, points: Any) -> Any:
        return sphere.canonical(points)

    def contains(self, points: Array) -> Array:
        return jnp.isfinite(points[..., 0]) & (jnp.abs(points[..., 1]) <= 90)

    def sites(self, coarse: Array, fine: Array | None = None) -> Sites:
        longitude, latitude = columns(coarse)
        cosine = sphere.latitude_cosine(latitude, 0 if fine is None else fine[..., 1])
        return Sites(
            (sphere.wrap(longitude), latitude), None if fine is None else columns(fine), cosine
        )

    def offset(self, sites: Sites, origin: Sites) -> Coordinates:
        if self.regional:
            return super().offset(sites, origin)
        east = sphere.longitude_difference(sites.coarse[0], origin.coarse[0])
        return _refine((east, sites.coarse[1] - origin.coarse[1]), sites, origin)

    def squared(self, queries: Sites, anchors: Sites) -> Array:
        assert queries.cosine is not None and anchors.cosine is not None
        east, north = self.offset(queries, anchors)
        if self.regional:
            return sphere.squared_short_arc(east, north, queries.cosine * anchors.cosine)
        latitude_sum = queries.coarse[1] + anchors.coarse[1]
        return sphere.squared_arc(east, north, latitude_sum, queries.cosine * anchors.cosine)

    def embed(self, sites: Sites, origin: Sites) -> Image:
        assert sites.cosine is not None and origin.cosine is not None
        east, north = self.offset(sites, origin)
        origin_sine = sphere.half_sine(2 * origin.coarse[1])
        axes = sphere.local_frame(east, north, sites.cosine, origin_sine, origin.cosine)
        return Image(axes, 16 * jnp.finfo(east.dtype).eps * _total(abs, axes))

    def stretch(self, length: Array) -> Any:
        return 1 + length * length / 24  # the start of the series for arc / chord


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Custom(Space):
    """The caller's function of two scaled points."""

    scale: Array
    function: Callable[[Array, Array], Array] = field(metadata=STATIC)

    def squared(self, queries: Sites, anchors: Sites) -> Array:
        between = jnp.vectorize(self.function, signature="(d),(d)->()")
        first, second = (_transform(self.scale, s.coarse) for s in (queries, anchors))
        distance = between(like(first, second), like(second, first))
        distance = distance.astype(self.scale.dtype)
        # A negative square wins every search and then turns to NaN, so a broken metric shows.
        return jnp.where(distance >= 0, distance * distance, -1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Precomputed(Space):
    """A site is a number: a row of `distances` for a query, a column for an anchor."""

    scale: Array
    distances: Array | None = None

    def sites(self, coarse: Array, fine: Array | None = None) -> Sites:
        return Sites(coarse[..., 0].astype(jnp.int32))

    def locate(self, coarse: Array, fine: Array | None) -> tuple[Space, Sites]:
        return Precomputed(self.scale, coarse), Sites(jnp.arange(len(coarse), dtype=jnp.int32))

    def squared(self, queries: Sites, anchors: Sites) -> Array:
        assert self.distances is not None
        return (self.distances[queries.coarse, anchors.coarse] * self.scale) ** 2
