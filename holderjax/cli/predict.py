"""`holderjax predict`."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from holderjax.cli import models
from holderjax.cli.options import Predict
from holderjax.cli.outputs import figure_file, writing, wrote
from holderjax.cli.queries import query_options, tally_of_queries
from holderjax.cli.reading import mention_renaming, naming_lines, query_dialect
from holderjax.cli.report import conclude, progress
from holderjax.io.annotated import annotated_file
from holderjax.io.output import TABLES, as_text, check_outputs
from holderjax.io.pipeline import overlapped
from holderjax.io.read.columns import Columns
from holderjax.io.read.reader import read_runs
from holderjax.io.read.table import Table
from holderjax.io.read.text import STANDARD_INPUT

MAP_POINTS = 2**16  # of each run of rows, that are kept for a map


@contextmanager
def _map_file(path: Path, model: models.Model, columns: Columns) -> Iterator[Callable[..., None]]:
    def draw(plot: Any, axes: list[Any], kept: list[Any]) -> None:
        places, values = map(np.concatenate, zip(*kept, strict=True))
        plot.points(axes[0], places, values, model.data.points, **models.map_context(model))

    def thin(run: Table, layers: list[np.ndarray]) -> None:
        step = len(run) // MAP_POINTS + 1
        keep(columns.read(run)[::step].copy(), layers[0][::step].copy())

    with figure_file(path, model.fitted.provenance, draw) as keep:
        yield thin


def run(options: Predict) -> None:
    started, outputs = time.perf_counter(), options.outputs
    check_outputs(outputs, [options.samples, options.queries], TABLES)
    if options.samples == options.queries == STANDARD_INPUT:
        raise ValueError("Only one of SAMPLES and QUERIES can come from standard input.")
    source = models.open_samples(options.samples, options)
    models.check_drawable(source, outputs)
    asking = query_options(options, options, isinstance(source, models.Model))
    runs = read_runs(options.queries, query_dialect(options, asking))
    first = next(runs)
    tally = tally_of_queries(first, asking, source.schema, source.data)

    model = models.fit(source, options, "exact")
    layers = models.layers_of(model, options, always=["slope"])
    added, answered = ["prediction", *layers.names], 0
    provenance = layers.provenance | {"samples_file": as_text(options.samples.name)}

    def opener(path: Path) -> Any:
        if path.suffix == ".png":
            return _map_file(path, model, tally.columns)
        return annotated_file(path, first, tally.columns, added, provenance)

    def compute(item: tuple[Table, np.ndarray]) -> list[np.ndarray]:
        nonlocal answered
        with naming_lines(item[0]):
            found = layers.at(item[1], advance)
        answered += int(np.isfinite(found[0]).sum())
        return found

    search = models.search_name(model, len(first))
    items = ((run, tally.take(run)[0]) for run in itertools.chain([first], runs))
    with writing(outputs, opener) as write, progress("Predicting", None) as advance:
        overlapped(items, compute, lambda item, found: write(item[0], found))
    tally.report("No prediction for")
    mention_renaming(first, added)

    seconds = time.perf_counter() - started
    conclude(
        f"{wrote(outputs)}: {answered:,} predictions, by the {search} search, in {seconds:.1f} s"
        + model.verdict,
        model.summary
        | {
            "queries": tally.rows,
            "predictions": answered,
            "search": search,
            "seconds": seconds,
            "outputs": list(map(str, outputs)),
        },
        options.as_json,
    )
