"""The compiled loops over stages: one fits a band of them, and one evaluates it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax

from holderjax.engine.checks import Array
from holderjax.kernels import nearby, search
from holderjax.kernels.arrays import iota, materialise, take
from holderjax.kernels.cones import Pair, Question, crossing
from holderjax.kernels.metrics import Limbs, Sites
from holderjax.learn.boosting.warp import Pieces, Warp, optimiser, penalty, warped


class Rows(NamedTuple):
    """Distinct positions, padded. Those of weight 0 are predicted, but not learnt from."""

    points: Limbs
    values: Array
    weights: Array
    used: Array


class Draw(NamedTuple):
    """One stage's anchors, the last repeated to the end, and how to use them."""

    anchors: Array
    used: Array
    step: Array
    clip: Array  # in mean absolute residuals. A PMSE would spread a larger one widely.
    pooling: Array | None  # the share of an anchor's value that comes from the rows nearest to it
    warp: Warp | None  # added to the one that is being learnt, if one is


class State(NamedTuple):
    fitted: Array
    warp: Warp | None
    moments: Any


class Stage(NamedTuple):
    """One fitted stage, as it is evaluated."""

    points: Limbs
    values: Array
    used: Array
    warp: Warp | None
    gain: Array  # from its slope to its part of the bound on the model's


def _steepest(
    kind: str, question: Question, anchors: Limbs, values: Array, count: Array, *queries: Any
) -> Pair:
    levels = search.normalised(values[:, None])[0]
    index = jax.tree.map(
        lambda a: a[0], search.build(kind, question.space, *anchors, levels, count)[1]
    )
    return _rows_of(index.rows, index.solve(question, *queries).pair)


def _rows_of(rows: Array, pair: Pair) -> Pair:
    return Pair(take(rows, pair.low), take(rows, pair.high))


def _crossing(
    question: Question, anchors: Limbs, values: Array, queries: Sites, pair: Pair
) -> tuple[Array, Array]:
    sites = question.space.sites(*anchors)
    low, high = (question.weight(queries, take(sites, end)) for end in pair)
    return crossing(take(values, pair.low), take(values, pair.high), low, high)


def _pooled(
    kind: str, question: Question, points: Limbs, rows: Rows, residual: Array, draw: Draw
) -> Array:
    """Each anchor's residual, moved towards the mean of those of the rows nearest to it."""
    own, space = take(residual, draw.anchors), question.space
    if draw.pooling is None:
        return own
    index, _ = search.build_plain(kind, space, take(points[0], draw.anchors), draw.used)
    sites = materialise(space.sites(points[0]))
    cell = take(index.rows, nearby.almost_nearest(index, space, sites, rows.used))
    total, mass = (
        jax.ops.segment_sum(rows.weights * part, cell, len(own)) for part in (residual, 1)
    )
    pooled = own + draw.pooling * (total - mass * own) / jnp.where(mass > 0, mass, 1)
    return take(pooled, jnp.minimum(iota(len(own)), draw.used - 1))


def first_moments(warp: Warp) -> Any:
    return optimiser(1).init(warp)


def fit_band(
    question: Question,
    pieces: Pieces | None,
    rows: Rows,
    state: State,
    draws: Draw,
    kind: str,
    pace: float,
) -> tuple[State, tuple[Array, Warp | None]]:
    """The state after these stages, and each one's values and warp."""

    def stage(state: State, draw: Draw) -> tuple[State, tuple[Array, Warp | None]]:
        residual = rows.values - state.fitted
        mean, square = (jnp.average(jnp.abs(residual) ** p, weights=rows.weights) for p in (1, 2))
        # On a flat background the mean alone would clip the only feature away.
        limit = jnp.maximum(draw.clip * mean, 2 * jnp.sqrt(square))
        points, warp = rows.points, draw.warp
        if pieces is not None:
            warp = warp if state.warp is None else jax.tree.map(jnp.add, state.warp, warp)
            image, pull_back = jax.vjp(lambda w: warped(pieces, w, rows.points[0]), warp)
            points = materialise(image), None
        values = _pooled(kind, question, points, rows, jnp.clip(residual, -limit, limit), draw)
        sites = materialise(question.space.sites(*points))
        anchors = take(points, draw.anchors)
        pair = _steepest(kind, question, anchors, values, draw.used, sites, rows.used)

        def misfit(points: Limbs) -> tuple[Array, Array]:
            sites = question.space.sites(*points)
            height = _crossing(question, take(points, draw.anchors), values, sites, pair)[0]
            squares = rows.weights.at[draw.anchors].set(0) @ (height - residual) ** 2
            return jnp.log(squares + 1e-20) / 2, height

        if state.warp is None:
            height = misfit(points)[1]
        else:
            (by_point, _), height = jax.grad(misfit, has_aux=True)(points)
            used = jnp.count_nonzero(rows.weights).astype(rows.weights.dtype)
            prior = jax.grad(lambda w: penalty(w) / used)(state.warp)
            gradient = jax.tree.map(jnp.add, pull_back(by_point)[0], prior)
            with jax.numpy_dtype_promotion("standard"):  # optax mixes the types of its counters
                updates, moments = optimiser(pace).update(gradient, state.moments)
            learnt: Any = optax.apply_updates(state.warp, updates)
            state = state._replace(warp=learnt, moments=moments)
        return state._replace(fitted=state.fitted + draw.step * height), (values, warp)

    return lax.scan(stage, state, draws)


def evaluate_band(
    question: Question,
    pieces: Pieces | None,
    stages: Stage,
    coarse: Array,
    fine: Array | None,
    count: Array,
    kind: str,
) -> tuple[Array, Array]:
    """The sum of the stages' PMSEs at the first `count` queries, and of their slopes' gains."""

    def add(totals: tuple[Array, Array], stage: Stage) -> tuple[tuple[Array, Array], None]:
        anchors, places = stage.points, (coarse, fine)
        if pieces is not None and stage.warp is not None:
            anchors, places = ((warped(pieces, stage.warp, a[0]), None) for a in (anchors, places))
        located, sites, _ = question.locate(*places)
        sites = materialise(sites)
        pair = _steepest(kind, located, anchors, stage.values, stage.used, sites, count)
        value, slope = _crossing(located, anchors, stage.values, sites, pair)
        return (totals[0] + value, totals[1] + stage.gain * slope), None

    zeros = jnp.zeros(len(coarse), stages.values.dtype)
    return lax.scan(add, (zeros, zeros), stages)[0]
