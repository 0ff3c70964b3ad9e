"""The bands search, for many dimensions or a metric without boxes.

Anchors are sorted by value and cut into bands. One pass over all of them finds each band's
nearest anchor; after that, only the few bands that could still break a cone are scanned.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from holderjax.kernels import tuning
from holderjax.kernels.arrays import (
    argsort,
    bucket,
    ceil_div,
    compact,
    expand,
    group,
    iota,
    label_of,
    length,
    materialise,
    namespace,
    overwrite,
    repeat,
    row_width,
    score_of,
    tag,
    take,
    window,
)
from holderjax.kernels.cones import NO_CONTACT, Anchors, Cone, Pair, Question
from holderjax.kernels.metrics import Image, Norm, Sites, Space, central, stacked
from holderjax.kernels.pivot import Progress, begin, settle
from holderjax.kernels.scan import Score, replace, strongest

NUMBERS_AT_ONCE = 2**26  # coordinates of anchors in one step of a rescan
ROUNDS = 4  # pivots among the nearest anchors of the bands


def band_width(capacity: int) -> int:
    """Wide bands cost more to rescan, and narrow ones more to test."""
    return min(max(bucket(int(capacity**0.5) // 4), 32), 512)


def _lifted(image: Image) -> tuple[Array, Array, Array]:
    """Points, ones, and squared lengths less the rounding of a product between two such."""
    points = stacked(image.axes)
    squared = (points**2).sum(1, keepdims=True)
    rounding = (points.shape[1] + 4) * jnp.finfo(points.dtype).eps
    return points, namespace(squared).ones_like(squared), squared * (1 - rounding)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class BandsIndex:
    anchors: Anchors
    rows: Array
    count: Array
    origin: Sites
    factor: Image | None  # if Euclidean: its product with a lifted query bounds squared distances

    @staticmethod
    def build(space: Space, anchors: Anchors, count: Array) -> "BandsIndex":
        xp = namespace(anchors)
        position = iota(len(anchors.values), xp)
        rows = argsort(xp.where(position < count, anchors.values, np.inf))
        rows = take(rows, xp.minimum(position, count - 1))
        anchors = take(anchors, rows)
        origin, factor = take(anchors.sites, count // 2), None
        if space.norm == Norm(2):
            origin = central(space, anchors.sites, count)
            image = space.embed(anchors.sites, origin)
            points, ones, squared = _lifted(image)
            slack = group(image.slack, band_width(len(rows))).max(1)
            factor = Image(xp.hstack([-2 * points, squared, ones]), slack)
        return BandsIndex(anchors, rows, count, origin, factor)

    @property
    def block(self) -> int:
        """The most queries in one sweep."""
        sizes, capacity = tuning.current(), len(self.rows)
        return min(sizes.band_block, sizes.band_cells * band_width(capacity) // capacity)

    def sweep(
        self, question: Question, queries: Sites, cone: Cone, count: Array, score: Score, state: Any
    ) -> Any:
        squared = self._nearest(question, queries)[1].T
        return self._rescan(
            question, squared, iota(len(squared)), queries, cone, count, score, state
        )

    def solve(self, question: Question, queries: Sites, count: Array) -> Progress:
        size = length(queries)
        block = min(size, self.block)

        def one_block(number: Array, progress: Progress) -> Progress:
            start = number * block
            live = jnp.minimum(count - start, block)
            return overwrite(
                progress, start, self._solve_block(question, window(queries, start, block), live)
            )

        nothing = begin(Pair(jnp.zeros(size, jnp.int32), jnp.zeros(size, jnp.int32)))
        return repeat(ceil_div(count, block), one_block, nothing)

    def _nearest(self, question: Question, queries: Sites) -> tuple[Array, Array]:
        """[band, query]: the nearest anchor, roughly, and a lower bound on its squared distance."""
        capacity, size, dtype = len(self.rows), length(queries), self.anchors.values.dtype
        width, span = band_width(capacity), tuning.current().band_span
        slack: Array | float = 0.0
        if self.factor is None:
            span = max(span // bucket(row_width(queries)), width)
        else:
            image = question.space.embed(queries, self.origin).clipped()
            lifted = materialise(jnp.hstack(_lifted(image)).T)
            slack = image.slack[None] + self.factor.slack[:, None]
        span = min(span, capacity)

        def one_span(step: Array, keys: Array) -> Array:
            if self.factor is None:
                sites = window(self.anchors.sites, step * span, span)
                squared = question.space.squared(expand(queries, 0), expand(sites, 1))
            else:
                squared = jnp.dot(
                    window(self.factor.axes, step * span, span), lifted, precision="highest"
                )
            key = tag(group(squared, width), iota(width)[:, None], width).min(1)
            return overwrite(keys, step * (span // width), key)

        unseen = tag(jnp.full((capacity // width, size), jnp.inf, dtype), jnp.int32(0), width)
        keys = repeat(ceil_div(self.count, span), one_span, unseen)
        gap = jnp.maximum(jnp.sqrt(jnp.maximum(score_of(keys, width), 0)) - slack, 0)
        return materialise(
            (iota(capacity // width)[:, None] * width + label_of(keys, width), gap**2)
        )

    def _solve_block(self, question: Question, queries: Sites, count: Array) -> Progress:
        size = length(queries)
        nearest, squared = self._nearest(question, queries)
        values = materialise(take(self.anchors.values, nearest))

        def among_nearest(_: Array, pair: Pair) -> Pair:
            cone = materialise(question.cone(self.anchors, queries, pair))
            cone = expand(cone, 0)._replace(contact=jnp.asarray(NO_CONTACT, values.dtype))
            sides = (
                question.excess(cone, sign * (values - cone.apex), squared) for sign in (-1, 1)
            )
            return replace(
                pair, Pair(*(strongest(excess[None], nearest[None])[0] for excess in sides))
            )

        extremes = Pair(jnp.zeros(size, jnp.int32), jnp.full(size, self.count - 1, jnp.int32))
        start = begin(repeat(ROUNDS, among_nearest, extremes))
        sweep = partial(self._rescan, question, materialise(squared.T))
        return settle(sweep, question, self.anchors, queries, start, count, size)

    def _rescan(
        self,
        question: Question,
        squared: Array,
        rows: Array,
        sites: Sites,
        cone: Cone,
        live: Array,
        score: Score,
        state: Any,
    ) -> Any:
        bands = group(self.anchors, band_width(len(self.rows)))
        size, band_count = squared.shape
        wide = expand(cone, 1)
        rise = jnp.maximum(
            bands.values[None, :, -1] - wide.apex, wide.apex - bands.values[None, :, 0]
        )
        clear = question.excess(wide, rise + question.rise_error(cone), take(squared, rows)) <= 0
        items, total = compact(materialise(~clear & (iota(size) < live)[:, None]))
        fitting = max(NUMBERS_AT_ONCE // bucket(row_width(bands.sites)), 1)
        chunk = min(tuning.current().band_chunk, 2 * size, fitting)

        def scan(step: Array, state: Any) -> Any:
            query, band = jnp.divmod(window(items, step * chunk, chunk), band_count)
            in_use = step * chunk + iota(chunk) < total
            return score(question, bands, expand(sites, 1), wide, state, query, band, in_use)

        return repeat(ceil_div(total, chunk), scan, state)
