"""Threads that share a job among all cores."""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any

from holderjax.engine.checks import default_float
from holderjax.engine.host.devices import chosen_device, using
from holderjax.engine.precision import working_in
from holderjax.kernels import tuning

FEEDERS = 4  # the most threads that copy to and from a GPU, each of which holds a batch there
NAME = "holderjax-worker"


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (cores or 1) if tuning.on_cpu() else min(max(cores or 1, 2), FEEDERS)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """Kept, since to start threads takes longer than a small call."""
    pool, all_started = ThreadPoolExecutor(threads, NAME), threading.Event()

    def start_all() -> None:
        try:
            for _ in range(threads):
                pool.submit(all_started.wait)
        finally:
            all_started.set()

    # Ctrl-C in the main thread while it starts a worker would leave one that the pool does not
    # know of, and the process could then never exit.
    with ThreadPoolExecutor(1) as starter:
        starter.submit(start_all).result()
    return pool


def in_parallel(task: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """task(item) for each in order, with the caller's precision and device.

    Only a few start ahead, so memory stays bounded. A task's own tasks run in its thread, so that
    no worker ever waits for another.
    """
    rest = iter(items)
    first = list(itertools.islice(rest, 2))
    if len(first) < 2 or threading.current_thread().name.startswith(NAME):
        yield from map(task, itertools.chain(first, rest))
        return
    threads, dtype, device = worker_count(), default_float(), chosen_device()

    def run(item: Any) -> Any:
        with working_in(dtype), using(device):
            return task(item)

    running: deque[Future[Any]] = deque()
    try:
        for item in itertools.chain(first, rest):
            running.append(_pool(threads).submit(run, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        wait([future for future in running if not future.cancel()])
