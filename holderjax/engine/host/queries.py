"""Host queries of any number, scattered or on a grid, cut into compact parts."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from holderjax.engine.host.workers import worker_count
from holderjax.kernels import tuning
from holderjax.kernels.arrays import bucket, ceil_div
from holderjax.kernels.batches import Nodes
from holderjax.kernels.curve import frame_rows

Order = Callable[[np.ndarray], np.ndarray]  # the permutation that makes points compact
LEAST_SHARE = 2**12  # of a large batch: fewer queries are not worth a thread of their own
LONG_SIDE = 2**12  # of a block. Longer ones have a program of their own.


def shares(count: int, batch: int) -> list[slice]:
    """Equal runs of at most `batch`, a whole number of them for each worker that is worth one."""
    threads = (
        min(worker_count(), ceil_div(count, min(LEAST_SHARE, batch // 2))) if tuning.on_cpu() else 1
    )
    size = ceil_div(count, ceil_div(count, batch * threads) * threads)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def filled(points: np.ndarray, size: int) -> np.ndarray:
    """In a type that a device takes, with a harmless point in the rest of `size` rows."""
    dtype = np.float32 if points.dtype == np.float32 else np.float64
    if len(points) == size:
        return np.ascontiguousarray(points, dtype)
    whole = np.empty((size, points.shape[1]), dtype)
    whole[: len(points)], whole[len(points) :] = points, 1
    return whole


@dataclass(frozen=True)
class Rows:
    """Some of the scattered queries."""

    queries: np.ndarray
    chosen: Any  # a slice, or row numbers

    @property
    def count(self) -> int:
        """The points to be answered."""
        return len(self.queries[self.chosen] if isinstance(self.chosen, slice) else self.chosen)

    @property
    def share(self) -> int:
        """The rows of the result that they give."""
        return self.count

    def rows(self) -> np.ndarray:
        return np.r_[self.chosen]

    def points(self) -> np.ndarray:
        # `take` is the faster, but would first copy an array that is not in C order.
        if isinstance(self.chosen, slice) or not self.queries.flags.c_contiguous:
            return self.queries[self.chosen]
        return self.queries.take(self.chosen, axis=0)

    def sent(self, size: int) -> Any:
        return filled(self.points(), size)

    def write(self, field: np.ndarray, values: np.ndarray) -> None:
        field[self.chosen] = values


@dataclass(frozen=True)
class Block:
    """A box of a grid's nodes. One that juts out of the grid repeats the nodes at its edge."""

    axes: Sequence[np.ndarray]
    corner: Sequence[int]
    sides: Sequence[int]
    order: np.ndarray | None  # in which the nodes are answered, padded to a batch

    @property
    def count(self) -> int:
        return math.prod(self.sides)

    @property
    def share(self) -> int:
        return math.prod(map(len, self._inside))

    @property
    def _inside(self) -> list[np.ndarray]:
        ends = zip(self.axes, self.corner, self.sides, strict=True)
        return [axis[start : start + side] for axis, start, side in ends]

    def points(self) -> np.ndarray:
        size = self.count if self.order is None else len(self.order)
        return self.sent(size).points()[: self.count]

    def sent(self, size: int) -> Nodes:
        width = LONG_SIDE if max(self.sides) <= LONG_SIDE else size
        ticks = np.empty((len(self.axes), width))
        for own, axis in zip(ticks, self._inside, strict=True):
            own[: len(axis)], own[len(axis) :] = axis, axis[-1]
        return Nodes(ticks, np.array(self.sides, np.int32), self.order, size)

    def write(self, field: np.ndarray, values: np.ndarray) -> None:
        if self.order is not None:
            values, ordered = np.empty_like(values), values
            values[self.order[: self.count]] = ordered
        box = tuple(slice(c, c + side) for c, side in zip(self.corner, self.sides, strict=True))
        target = field.reshape([len(axis) for axis in reversed(self.axes)])[box[::-1]]
        target[:] = values.reshape(self.sides[::-1])[tuple(map(slice, target.shape))]


Part = Rows | Block


class Scattered:
    def __init__(self, points: np.ndarray) -> None:
        self.points, self.count = points, len(points)
        self.single, self.columns = points.dtype == np.float32, points.T

    def sample(self) -> np.ndarray:
        return self.points[frame_rows(self.count, np)]

    def parts(self, batch: int, order_of: Order | None) -> Iterator[Rows]:
        if not order_of:
            yield from (Rows(self.points, rows) for rows in shares(self.count, batch))
            return
        size = ceil_div(self.count, ceil_div(self.count, tuning.current().window))
        for start in range(0, self.count, size):
            order = order_of(self.points[start : start + size])
            order += start
            yield from (Rows(self.points, order[rows]) for rows in shares(len(order), batch))


class Gridded:
    """The nodes of 1-D axes, of which the first varies fastest."""

    def __init__(self, axes: Sequence[np.ndarray]) -> None:
        self.columns, self.count = axes, math.prod(map(len, axes))
        self.single = all(axis.dtype == np.float32 for axis in axes)

    def sample(self) -> np.ndarray:
        """Along a diagonal, which spans the same box."""
        return np.column_stack([axis[frame_rows(len(axis), np)] for axis in self.columns])

    def parts(self, batch: int, order_of: Order | None) -> Iterator[Block]:
        """All blocks share one order, so only the first is sorted."""
        axes, order = self.columns, None
        share = (
            bucket(self.count // (2 * worker_count()), LEAST_SHARE) if tuning.on_cpu() else batch
        )
        sides = _block_shape(axes, min(batch, share))
        if order_of:
            found = order_of(Block(axes, [0] * len(axes), sides, None).points())
            order = np.pad(found.astype(np.int32), (0, batch - len(found)))
        starts = (range(0, len(axis), side) for axis, side in zip(axes, sides, strict=True))
        return (Block(axes, corner, sides, order) for corner in itertools.product(*starts))


Queries = Scattered | Gridded


def _block_shape(axes: Sequence[np.ndarray], nodes: int) -> list[int]:
    """Nodes along each axis of a block that is as near a cube as the grid allows."""
    with np.errstate(invalid="ignore"):
        steps = [np.nan_to_num(np.ptp(axis.astype(float)) / len(axis)) for axis in axes]
    sides = [1] * len(axes)
    while math.prod(sides) < nodes and (
        short := [k for k, axis in enumerate(axes) if sides[k] < len(axis)]
    ):
        sides[min(short, key=lambda k: sides[k] * steps[k])] *= 2
    return [
        ceil_div(len(axis), ceil_div(len(axis), side))
        for axis, side in zip(axes, sides, strict=True)
    ]
