"""Reading, computing and writing at once, with one item in each."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


def overlapped(
    items: Iterable[Any], compute: Callable[[Any], Any], write: Callable[[Any, Any], None]
) -> None:
    """write(item, compute(item)) in order. `compute` runs in this thread, so Ctrl-C reaches it."""
    source = iter(items)
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        reading = reader.submit(next, source, None)
        writing: Future[None] = writer.submit(lambda: None)
        while (item := reading.result()) is not None:
            reading = reader.submit(next, source, None)
            result = compute(item)
            writing.result()
            writing = writer.submit(write, item, result)
        writing.result()
