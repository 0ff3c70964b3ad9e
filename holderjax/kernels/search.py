"""The three searches behind one interface: choose one, build its index, and ask it."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels import tuning
from holderjax.kernels.arrays import (
    bucket,
    ceil_div,
    iota,
    materialise,
    overwrite,
    repeat,
    take,
    window,
)
from holderjax.kernels.bands import BandsIndex
from holderjax.kernels.cones import Anchors, Question
from holderjax.kernels.curve import curve_codes, frame_of, frame_rows, order_by
from holderjax.kernels.dense import DenseIndex
from holderjax.kernels.metrics import Sites, Space
from holderjax.kernels.tree import TreeIndex

Index = DenseIndex | TreeIndex | BandsIndex
SEARCHES: dict[str, Any] = {"dense": DenseIndex, "tree": TreeIndex, "bands": BandsIndex}

MAX_ANCHORS = 2**26  # an anchor's number shares 32 bits with its rank
MAX_TREE_DIM = 5
FEW_ANCHORS = 64


class Answer(NamedTuple):
    """For each value column and query: the pair, and its distances to the power beta."""

    low: Array
    high: Array
    low_weight: Array
    high_weight: Array
    settled: Array


def has_tree(box_dim: int | None) -> bool:
    """`box_dim` counts the axes along which the metric can bound a box, if it can."""
    return box_dim is not None and box_dim <= MAX_TREE_DIM


def choose(anchors: int, queries: float, box_dim: int | None, often: bool = False) -> str:
    """The search that answers soonest: compiling included, unless it will run `often`."""
    sizes = tuning.current()
    scanned = sizes.scanned_often if often else sizes.scanned_once
    # With hardly more than a few anchors an index gains little, so it takes longer to pay.
    scanned *= 8 if anchors <= 2 * FEW_ANCHORS else 1
    if anchors <= FEW_ANCHORS or anchors * queries <= scanned:
        return "dense"
    return "tree" if has_tree(box_dim) else "bands"


def choose_on_cpu(anchors: int, queries: int, box_dim: int | None, columns: int, once: bool) -> str:
    """For host input, whose tree needs no compiling, and whose walk compiles sooner than a scan.

    If it is asked only `once`, the building must pay in that one call.
    """
    sizes = tuning.CPU
    one_leaf = anchors <= sizes.leaf and queries > sizes.batches[-1]
    many_builds = anchors <= FEW_ANCHORS and columns > 1
    one_tile = once and queries <= sizes.tile and anchors > FEW_ANCHORS**2
    if has_tree(box_dim) and not (one_leaf or many_builds or one_tile):
        return "tree"
    return choose(anchors, queries, box_dim)


def capacity(search: str, anchors: int) -> int:
    """The padded number of anchors. Small problems share one compiled program."""
    return bucket(anchors, 2**12 if search == "tree" else 2**8)


def normalised(values: Any, xp: Any = jnp, span: Any = None) -> tuple[Any, Any]:
    """Columns moved to span [-1/2, 1/2], and their ranges: 1 for a constant column.

    A `span` gives the least values and the ranges to use instead of their own.
    """
    low, spread = span or (values.min(0), values.max(0) - values.min(0))
    spread = xp.where(spread > 0, spread, 1)
    return (values - low[None]) / spread[None] - 0.5, spread


@partial(jax.jit, static_argnames="search")
def build(
    search: str,
    space: Space,
    coarse: Array,
    fine: Array | None,
    values: Array,
    count: Array,
    order: Array | None = None,
) -> tuple[Sites, Index]:
    """The sites of the anchors, and an index for each column of `values`, stacked.

    Args:
        search: A key of SEARCHES.
        space: The metric.
        coarse: [capacity, d] points, the last real one repeated to the end.
        fine: What rounding took from `coarse`, if anything.
        values: [capacity, k], as `normalised` gives them.
        count: The real anchors. It may change from call to call, as inside `scan`.
        order: For a tree, the rows in the order of an earlier one, if that is known.
    """
    sites = space.sites(coarse, fine)
    space, fixed, values = lax.stop_gradient((space, sites, values))
    count = jnp.asarray(count, jnp.int32)
    known = () if order is None else (lax.stop_gradient(order),)
    return sites, jax.vmap(
        lambda column: SEARCHES[search].build(space, Anchors(fixed, column), count, *known)
    )(values.T)


def build_plain(search: str, space: Space, points: Array, count: Array) -> tuple[Index, Sites]:
    """One index on constant values, for searches by distance alone, and the sites."""
    sites, indexes = build(
        search, space, points, None, jnp.zeros((len(points), 1), points.dtype), count
    )
    return jax.tree.map(lambda a: a[0], indexes), sites


def answer_in_order(
    index: Index, question: Question, coarse: Array, fine: Array | None, count: Array
) -> Answer:
    """Answer the first `count` queries; their number with padding is a power of two."""
    question, sites, valid = question.locate(coarse, fine)
    sites = materialise(sites)

    def one_column(column: tuple[Array, Index]) -> Answer:
        number, own = column
        pair, settled = own.solve(question.column(number), sites, count)
        low, high = (question.weight(sites, take(own.anchors.sites, end)) for end in pair)
        return Answer(
            take(own.rows, pair.low), take(own.rows, pair.high), low, high, settled & valid
        )

    return lax.map(one_column, (iota(len(index.rows)), index))


def _answer_window(
    index: Index, question: Question, coarse: Array, fine: Array | None, count: Array
) -> Answer:
    if not isinstance(index, TreeIndex):
        return answer_in_order(index, question, coarse, fine, count)
    queries, space = (coarse, fine), question.space
    frame = frame_of(space, take(queries, frame_rows(count)))
    order, place = order_by(curve_codes(space, frame, queries), count)
    found = answer_in_order(index, question, *take(queries, order), count)
    return jax.tree.map(lambda a: a[:, place], found)


@jax.jit
def answer(
    index: Index, question: Question, coarse: Array, fine: Array | None, count: Array
) -> Answer:
    """As `answer_in_order`, for queries in any order and number, a window at a time."""
    size, count = min(len(coarse), tuning.current().window), jnp.asarray(count, jnp.int32)
    if size == len(coarse):
        return _answer_window(index, question, coarse, fine, count)

    def one_window(number: Array, found: Answer) -> Answer:
        start = number * size
        part = _answer_window(
            index, question, *window((coarse, fine), start, size), jnp.minimum(count - start, size)
        )
        return overwrite(found, start, part, axis=1)

    dtypes = jnp.int32, jnp.int32, coarse.dtype, coarse.dtype, bool
    nothing = Answer(*(jnp.zeros((len(index.rows), len(coarse)), dtype) for dtype in dtypes))
    return repeat(ceil_div(count, size), one_window, nothing)
