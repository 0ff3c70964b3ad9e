"""The one way that the host runs a kernel on many rows.

It settles the batches, their order, the threads, the devices, the precision and the progress. A
job says only what to compute on a batch, and what to do with each part's results.
"""

import itertools
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from holderjax.engine.host import programs
from holderjax.engine.host.devices import chosen_device, devices_in_use, using
from holderjax.engine.host.queries import Part, Queries, Scattered, filled, shares
from holderjax.engine.host.workers import in_parallel
from holderjax.engine.precision import working_in
from holderjax.kernels import batches, tuning
from holderjax.kernels.batches import Batch
from holderjax.kernels.curve import Frame, frame_of
from holderjax.kernels.metrics import Space

Progress = Callable[[int], None]
View = Callable[[np.ndarray], np.ndarray]
UNSORTED = 2**11  # so few queries gain less from an order than it costs


class Plan(NamedTuple):
    search: str
    dtype: Any
    batch: int  # the one shape that is compiled
    device: Any  # None for all the local ones
    devices: tuple[Any, ...]

    @staticmethod
    def here(search: str, dtype: Any, batch: int) -> "Plan":
        """On the devices that are in use."""
        return Plan(search, dtype, batch, chosen_device(), devices_in_use())


def on_parts(
    plan: Plan,
    parts: Iterable[Any],
    send: Callable[[Any], Any],
    compute: Callable[..., Any],
    collect: Callable[[Any, Any], None],
    progress: Progress | None = None,
) -> None:
    """collect(part, compute(call, send(part), part.count)) for each part, on all cores and devices.

    `compute` only passes arrays among kernels, which it runs as `call(kernel, shared, own)`, in the
    plan's precision unless it enters another. Its results end in an axis for the part's rows.
    """
    devices, rest = plan.devices, iter(parts)

    def one_batch(group: list[Any]) -> list[Any]:
        own = [(send(part), np.int32(part.count)) for part in group]
        own += [(own[0][0], np.int32(0))] * (len(devices) - len(group))
        given = jax.tree.map(lambda *each: np.stack(each), *own) if own[1:] else own[0]
        with working_in(plan.dtype):
            found = jax.device_get(compute(partial(programs.call_on, devices), *given))
        for number, part in enumerate(group):
            used = (number,) * (len(devices) > 1) + (..., slice(part.count))
            collect(part, jax.tree.map(lambda a, used=used: a[used], found))
        return group

    with using(plan.device):
        groups = iter(lambda: list(itertools.islice(rest, len(devices))), [])
        for done in in_parallel(one_batch, groups):
            if progress:
                progress(sum(part.share for part in done))


def run(
    plan: Plan,
    queries: Queries,
    space: Space,
    compute: Callable[[Callable[..., Any], Batch], Any],
    collect: Callable[[Part, Any], None],
    progress: Progress | None = None,
    exact: bool = False,
    view: View | None = None,
) -> None:
    """As `on_parts`, where `compute` gets a batch of the queries, in curve order for a tree.

    Args:
        plan: The precision, the batch and the devices.
        queries: At least one.
        space: The metric, which gives the order.
        compute: (call, batch) -> arrays.
        collect: (part, its arrays), in any thread and any order.
        progress: Gets the number of queries in each finished batch.
        exact: The queries lose nothing in the plan's precision.
        view: From queries to the points that the kernels take, if they differ.
    """
    seen: View = view or np.asarray
    in_order = plan.search == "tree" and queries.count > UNSORTED

    def send(part: Part) -> Any:
        return filled(view(part.points()), plan.batch) if view else part.sent(plan.batch)

    def arrive_and_compute(call: Callable[..., Any], sent: Any, count: Any) -> Any:
        with working_in(np.float64):
            static = {"dtype": np.dtype(plan.dtype), "exact": exact}
            batch = call(batches.arrive, (space, frame), (sent, count), **static)
        found = compute(call, batch)
        with working_in(np.float64):
            return found if frame is None else call(batches.as_sent, (), (found, batch.place))

    with using(plan.device):
        frame, order = None, None
        if in_order and tuning.on_cpu():
            order = partial(curve_order, space, view=seen)
        elif in_order:  # a GPU sorts each batch for itself
            frame = _frame(space, seen(queries.sample()))
        on_parts(
            plan, queries.parts(plan.batch, order), send, arrive_and_compute, collect, progress
        )


def _frame(space: Space, sample: np.ndarray) -> Frame:
    with np.errstate(all="ignore"):
        return frame_of(space, (space.canonical(sample.astype(float)), None))


def curve_order(space: Space, points: np.ndarray, view: View = np.asarray) -> np.ndarray:
    """The order along the curve. NumPy sorts ten times faster than XLA does on a CPU."""
    device, size = (tuning.device_in_use(),), tuning.CPU.batches[-1]
    frame = _frame(space, view(Scattered(points).sample()))
    keys = np.empty(len(points), np.int64)

    def encode(rows: slice) -> None:
        part = filled(view(points[rows]), size)
        with working_in(np.float64):
            codes = programs.call_on(device, batches.codes_of, (space, frame), (part,))
        numbers = np.arange(rows.start, rows.stop)
        keys[rows] = np.asarray(codes)[: len(numbers)].astype(np.int64) << 32 | numbers

    list(in_parallel(encode, shares(len(points), size)))
    keys.sort()
    keys &= 2**32 - 1
    return keys
