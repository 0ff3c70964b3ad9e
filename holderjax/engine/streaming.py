"""Host queries of any number, cut into compact batches and shared among all cores."""

import itertools
import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import numpy as np

from holderjax.engine.checks import default_float
from holderjax.engine.precision import working_in
from holderjax.engine.programs import compiled
from holderjax.engine.solver import padded_limbs
from holderjax.kernels import tuning
from holderjax.kernels.arrays import bucket, ceil_div
from holderjax.kernels.cones import Question
from holderjax.kernels.curve import curve_codes, frame_rows

# Gives a batch's rows in the result, and its coordinates. Workers call it, so it may be slow.
Batch = Callable[[], tuple[Any, np.ndarray]]
Order = Callable[[np.ndarray], np.ndarray]  # the permutation that makes queries compact
Progress = Callable[[int], None]
LEAST_SHARE = 2**12  # fewer queries than this are not worth a thread of their own


def worker_count() -> int:
    if not tuning.on_cpu():
        return 2  # one copies while the other computes
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Threads with the caller's precision and device, but outside any trace that it is in."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        settings: Any = jax.config
        self._pool, self._dtype, self._device = pool, default_float(), settings.jax_default_device

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Future[Any]:
        def run() -> Any:
            with working_in(self._dtype), jax.default_device(self._device):
                return task(*arguments)

        return self._pool.submit(run)

    def drain(self, tasks: Iterator[Callable[[], int]], progress: Progress | None) -> None:
        """Run them all, never starting more than a few ahead, so that memory stays bounded."""
        running: deque[Future[int]] = deque()
        ahead = 2 * worker_count()
        while True:
            running.extend(map(self.submit, itertools.islice(tasks, ahead - len(running))))
            if not running:
                return
            done = running.popleft().result()
            if progress:
                progress(done)


@contextmanager
def workers() -> Iterator[Workers]:
    pool = ThreadPoolExecutor(worker_count())
    try:
        yield Workers(pool)
    finally:
        pool.shutdown(cancel_futures=True)


def apart(task: Callable[..., Any], *arguments: Any) -> Any:
    """Run one task outside any trace that the caller is in."""
    with workers() as team:
        return team.submit(task, *arguments).result()


def _shares(count: int, batch: int) -> list[slice]:
    """Equal runs of at most `batch`, a whole number of them for each worker."""
    threads = min(worker_count(), ceil_div(count, min(LEAST_SHARE, batch // 16)))
    size = ceil_div(count, ceil_div(count, batch * threads) * threads)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def curve_order(
    team: Workers,
    question: Question,
    canonical: Callable[[np.ndarray], np.ndarray],
    batch: int,
    queries: np.ndarray,
) -> np.ndarray:
    """The order along the curve. NumPy sorts ten times faster than XLA does on CPU."""
    dtype, sample = question.blur.dtype, canonical(queries[frame_rows(len(queries), np)])
    keys = np.empty(len(queries), np.int64)

    def encode(rows: slice) -> None:
        part = padded_limbs(canonical(queries[rows]), batch, dtype)
        with working_in(dtype):
            codes = compiled(curve_codes, one_core=True)(
                question.space, part, padded_limbs(sample, len(sample), dtype)
            )
        numbers = np.arange(rows.start, rows.stop)
        keys[rows] = np.asarray(codes)[: len(numbers)].astype(np.int64) << 32 | numbers

    for task in [team.submit(encode, rows) for rows in _shares(len(queries), batch)]:
        task.result()
    keys.sort()
    keys &= 2**32 - 1
    return keys


def scattered(queries: np.ndarray, batch: int, order_of: Order | None) -> Iterator[Batch]:
    if not order_of:
        for rows in _shares(len(queries), batch):
            yield partial(lambda rows: (rows, queries[rows]), rows)
        return

    def gather(start: int, part: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # `take` is the faster, but would first copy an array that is not in C order.
        return start + order, part.take(order, axis=0) if part.flags.c_contiguous else part[order]

    size = ceil_div(len(queries), ceil_div(len(queries), tuning.current().window))
    for start in range(0, len(queries), size):
        part = queries[start : start + size]
        order = order_of(part)
        for rows in _shares(len(part), batch):
            yield partial(gather, start, part, order[rows])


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


def gridded(axes: Sequence[np.ndarray], batch: int, order_of: Order | None) -> Iterator[Batch]:
    """Blocks of a grid whose first axis varies fastest. All share one order, so none is sorted."""
    lengths = [len(axis) for axis in axes]
    share = bucket(math.prod(lengths) // (2 * worker_count()), LEAST_SHARE)
    sides = _block_shape(axes, min(batch, share))
    strides = np.cumprod([1, *lengths[:-1]])

    def nodes(corner: Sequence[int], local: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        outside = [
            i >= n - c
            for i, n, c, side in zip(local, lengths, corner, sides, strict=True)
            if c + side > n
        ]
        if outside:
            inside = ~np.logical_or.reduce(outside)
            local = [i[inside] for i in local]
        rows = sum(i * stride for i, stride in zip(local, strides, strict=True)) + np.dot(
            corner, strides
        )
        return rows, np.column_stack(
            [axis[c:].take(i) for axis, c, i in zip(axes, corner, local, strict=True)]
        )

    template = list(np.indices(sides).reshape(len(axes), -1))
    if order_of:
        order = order_of(nodes([0] * len(axes), template)[1])
        template = [i.take(order) for i in template]
    for corner in itertools.product(
        *(range(0, n, side) for n, side in zip(lengths, sides, strict=True))
    ):
        yield partial(nodes, corner, template)
