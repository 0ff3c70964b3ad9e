"""What the commands tell people, on standard error, and programs, on standard output."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import Progress

LOG_SECONDS = 3


def say(message: str) -> None:
    print(message, file=sys.stderr)


def conclude(message: str, summary: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(summary) if as_json else message)


@contextmanager
def working(what: str) -> Iterator[None]:
    """For work of unknown length: a spinner on a terminal, and one line in a log."""
    console = Console(stderr=True)
    if not console.is_terminal:
        say(what)
    with console.status(what, spinner="line" if console.options.ascii_only else "dots"):
        yield


@contextmanager
def progress(what: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and a line every few seconds in a log."""
    console = Console(stderr=True)
    if console.is_terminal:
        with Progress(console=console, transient=True) as bar:
            task = bar.add_task(what, total=total)
            yield lambda count: bar.advance(task, count)
        return
    done, last = 0, time.monotonic()

    def log(count: int) -> None:
        nonlocal done, last
        done += count
        if time.monotonic() - last > LOG_SECONDS:
            last = time.monotonic()
            say(f"{what}: {done / total:.0%}" if total else f"{what}: {done:,} so far")

    yield log
