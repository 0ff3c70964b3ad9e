"""From the pair that a search found to what the caller asked for, in NumPy or JAX alike."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import jax

from holderjax.engine.checks import Array
from holderjax.kernels.arrays import namespace
from holderjax.kernels.cones import crossing
from holderjax.kernels.metrics import STATIC
from holderjax.kernels.search import Answer


class Evaluation(NamedTuple):
    """The extension at some queries. With k value columns, each field ends in an axis of k.

    Attributes:
        value: The extension; NaN where the query is not finite.
        slope: Its pointwise Hölder slope, the least that any interpolant can have there.
        low: The row of the sample that the value is steepest down to; -1 where it is NaN.
        high: The row of the sample that it is steepest up to.
    """

    value: Array
    slope: Array
    low: Array
    high: Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Request:
    """What to make of each pair: fields [k, m] of these kinds."""

    slope: Array | None  # of an envelope
    fields: Callable[..., tuple[Array, ...]] = field(metadata=STATIC)
    kinds: tuple[type, ...] = field(metadata=STATIC)

    def finish(self, values: Array, rows: Array, found: Answer) -> list[Array]:
        """`found` has its weights in the caller's units."""
        xp = namespace(found)
        fields = self.fields(self.slope, *_ends(values, found), rows, found)
        return [
            xp.where(found.settled, a, xp.nan if kind is float else -1)
            for a, kind in zip(fields, self.kinds, strict=True)
        ]


def _ends(values: Array, found: Answer) -> tuple[Array, Array]:
    """The values [k, m] of each pair."""
    xp, columns = namespace(found), values.shape[1]
    table = xp.asarray(values, found.low_weight.dtype)
    if columns == 1:
        return xp.take(table, found.low), xp.take(table, found.high)
    column = xp.arange(columns)[:, None]
    return table[found.low, column], table[found.high, column]


def _value(_: None, low: Array, high: Array, rows: Array, found: Answer) -> tuple[Array, ...]:
    return crossing(low, high, found.low_weight, found.high_weight, namespace(found))[:1]


def _evaluation(_: None, low: Array, high: Array, rows: Array, found: Answer) -> tuple[Array, ...]:
    value, slope = crossing(low, high, found.low_weight, found.high_weight, namespace(found))
    return value, slope, rows.take(found.low), rows.take(found.high)


def _envelope(
    slope: Array, low: Array, high: Array, rows: Array, found: Answer
) -> tuple[Array, ...]:
    slope = slope.reshape(-1, 1)
    return high - slope * found.high_weight, low + slope * found.low_weight


VALUE = Request(None, _value, (float,))
EVALUATION = Request(None, _evaluation, (float, float, int, int))


def envelope(slope: Array) -> Request:
    return Request(slope, _envelope, (float, float))
