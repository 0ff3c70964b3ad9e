"""Several outputs at once: all appear, or none does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from holderjax.io.atomic import atomically, naming


@contextmanager
def _blamed(path: Path, context: Any) -> Iterator[Callable[..., None]]:
    def write(*arguments: Any) -> None:
        with naming(path):
            inner(*arguments)

    with naming(path), context as inner:
        yield write


@contextmanager
def writing(paths: Sequence[Path], opener: Callable[[Path], Any]) -> Iterator[Callable[..., None]]:
    """`opener(scratch)` is a context that gives one file's `write`. This gives one for them all."""
    with ExitStack() as renames, ExitStack() as files:
        scratches = [renames.enter_context(atomically(path)) for path in paths]
        writers = [
            files.enter_context(_blamed(path, opener(scratch)))
            for path, scratch in zip(paths, scratches, strict=True)
        ]

        def write(*arguments: Any) -> None:
            for writer in writers:
                writer(*arguments)

        yield write


@contextmanager
def figure_file(
    path: Path,
    provenance: dict[str, Any],
    draw: Callable[[Any, list[Any], list[Any]], Any],
    panels: int = 1,
) -> Iterator[Callable[..., None]]:
    """Keeps what is written, then calls draw(the module `plot`, its axes, what was kept)."""
    from holderjax import plot

    kept: list[Any] = []
    yield lambda *arguments: kept.append(arguments)
    figure, axes = plot.new_figure(panels)
    draw(plot, axes, kept)
    plot.save(figure, path, provenance)


def wrote(paths: Sequence[Path]) -> str:
    return f"Wrote {', '.join(map(str, paths))}"
