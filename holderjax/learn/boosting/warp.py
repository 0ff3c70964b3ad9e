"""The learnt metric: bend each feature, stretch it, and mix the features."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import optax

from holderjax.engine.checks import Array

PIECES = 7
EVENING = 0.55  # 1 would start each feature from its ranks, and 0 from its values
MOST_MIXED = 32  # more features are only bent and stretched


class Pieces(NamedTuple):
    """[piece, feature]: where each linear piece starts and ends, and its first slope."""

    start: Array
    end: Array
    slope: Array


class Warp(NamedTuple):
    """What is learnt. All zeros leave the features as `Pieces` has them."""

    stretch: Array  # [feature], a logarithm
    bend: Array  # [piece, feature], a logarithm
    mix: Array | None  # [feature, feature], added to the identity


def _bent(pieces: Pieces, slopes: Array, points: Array, xp: Any) -> Array:
    each = (a[:, None] for a in (pieces.start, pieces.end, slopes))
    return sum(
        slope * (xp.clip(points, start, end) - xp.clip(0, start, end))
        for start, end, slope in zip(*each, strict=True)
    )


def first_pieces(points: np.ndarray) -> Pieces:
    """Pieces between quantiles, steeper where the points are dense. The two ends are unbounded."""
    breaks = np.quantile(points, np.linspace(0, 1, PIECES + 1), axis=0)
    widths = np.diff(breaks, axis=0)
    breaks[0], breaks[-1] = -np.inf, np.inf
    slope = np.where(widths > 0, np.maximum(widths, 0.01), 1) ** -EVENING
    pieces = Pieces(breaks[:-1], breaks[1:], slope)
    spread = _bent(pieces, slope, points, np).std(0)
    return pieces._replace(slope=slope / np.where(spread > 0, spread, 1))


def no_warp(dim: int) -> Warp:
    mix = np.zeros((dim, dim)) if dim <= MOST_MIXED else None
    return Warp(np.zeros(dim), np.zeros((PIECES, dim)), mix)


def warped(pieces: Pieces, warp: Warp, points: Array, xp: Any = jnp) -> Array:
    bent = _bent(pieces, pieces.slope * xp.exp(warp.bend + warp.stretch[None]), points, xp)
    if warp.mix is None:
        return bent
    return bent + (bent @ warp.mix if xp is np else jnp.dot(bent, warp.mix, precision="highest"))


def greatest_stretch(pieces: Pieces, warp: Warp, order: float) -> float:
    """The Lipschitz constant of `warped` in that norm, or a little more."""
    steepest = (pieces.slope * np.exp(warp.bend + warp.stretch)).max(0)
    if warp.mix is None:
        return steepest.max()
    return float(np.linalg.norm((np.eye(len(steepest)) + warp.mix).T * steepest, order))


def penalty(warp: Warp) -> Array:
    """Minus the logarithm of a Gaussian prior."""
    mixing = 0 if warp.mix is None else 3 * len(warp.mix) * jnp.sum(warp.mix**2)
    return (0.7 * jnp.sum(warp.stretch**2) + 0.3 * jnp.sum(warp.bend**2) + mixing) / 2


def optimiser(pace: float) -> optax.GradientTransformation:
    rates = {"stretch": 0.09, "bend": 0.03, "mix": 0.012}
    return optax.partition(
        {name: optax.adam(pace * rate, b2=0.99) for name, rate in rates.items()},
        lambda warp: Warp("stretch", "bend", None if warp.mix is None else "mix"),
    )
