"""From SAMPLES to the model that is evaluated: fitted by `--method`, or loaded."""

import zipfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from holderjax.cli.options import Fitting, Layering, Method, Querying, words
from holderjax.cli.reading import naming_lines
from holderjax.cli.report import say, working
from holderjax.cli.survey import Survey, load_survey
from holderjax.engine.samples import warn_if_lopsided
from holderjax.extension import Extension
from holderjax.io.models import read_model
from holderjax.io.read.columns import Schema
from holderjax.io.read.reader import FOREIGN, PARQUET
from holderjax.io.read.table import numbered
from holderjax.layers import Layers
from holderjax.learn.dataset import Dataset
from holderjax.learn.fitted import Fitted, fitted_of, names_of
from holderjax.learn.methods import Settings
from holderjax.learn.wild import mention_wild
from holderjax.validation import compare, quick_errors

CLEARLY = 1.05  # a factor between errors that is worth a word
FIXED_BY_FITTING = ("method", "budget", "loss", "value", "beta", "metric", "scale")


class Model(NamedTuple):
    fitted: Fitted
    schema: Schema
    summary: dict[str, Any]

    @property
    def data(self) -> Dataset:
        return self.fitted.data

    @property
    def verdict(self) -> str:
        """The held-out error beside IDW's, as a line to follow a summary."""
        ours, idw = self.summary.get("held_out_rmse"), self.summary.get("idw_rmse")
        if ours is None or idw is None:
            return ""
        text = f"\nRMSE on samples held out at random: {ours:.4g}, against {idw:.4g} for IDW."
        if ours <= CLEARLY * idw:
            return text
        instead = "" if self.summary["method"] == "boosted" else "try --method boosted, or "
        return f"{text}\nIDW is better here: {instead}compare them all with `holderjax validate`."


def is_geographic(source: "Survey | Model") -> bool:
    return source.schema.geographic or source.data.geometry.metric == "great_circle"


def check_drawable(source: "Survey | Model", outputs: Sequence[Path]) -> None:
    if source.data.geometry.dim != 2 and any(path.suffix.lower() == ".png" for path in outputs):
        raise ValueError(
            "A map needs two coordinates. Choose them with --coords, or write another format."
        )


def map_context(source: "Survey | Model") -> dict[str, Any]:
    """The keywords that `holderjax.plot` takes."""
    scale = source.data.geometry.scale
    return {
        "labels": source.schema.labels,
        "geographic": is_geographic(source),
        "scale": scale if scale.ndim == 1 else 1,
    }


def _load(path: Path, options: Fitting) -> Model:
    if given := [k for k in FIXED_BY_FITTING if getattr(options, k) != getattr(Fitting, k)]:
        raise ValueError(f"{path} is a fitted model, so --{given[0]} cannot change. Fit it again.")
    model, notes = read_model(path)
    fitted = fitted_of(model)
    dim, names = fitted.data.geometry.dim, names_of(model)
    if fitted.data.geometry.metric == "precomputed":
        raise ValueError(f"{path} measures by precomputed distances. Use it from Python.")
    turned = getattr(model, "latitude_first_", False) or (
        isinstance(model, Extension) and model.samples.geometry.latitude_first
    )
    positions = [1, 0] if turned else list(range(dim))
    schema = Schema(names or numbered(dim), "value", bool(names), positions, dim)
    schema = Schema(**notes["schema"]) if notes else schema
    if options.coords and len(words(options.coords)) != dim:
        raise ValueError(f"{path} has {dim} coordinates, so --coords must name {dim} columns.")
    if options.coords and not isinstance(options, Querying):  # they label a grid's axes
        schema = schema._replace(coords=words(options.coords), has_header=True)
    say(
        f"Loaded {path}: {fitted.trained.settings.method}, from {len(fitted.data):,} samples of "
        f"{schema.value} over {', '.join(schema.coords)}"
    )
    return Model(fitted, schema, fitted.provenance | notes.get("summary", {}))


def open_samples(path: Path, options: Fitting) -> Survey | Model:
    suffix = path.suffix.lower()
    tabular = suffix in (*FOREIGN, *PARQUET, ".npy") or not path.is_file()
    if suffix == ".npz" or (not tabular and zipfile.is_zipfile(path)):
        return _load(path, options)
    return load_survey(path, options, getattr(options, "crs", None))


def _choose(survey: Survey, settings: Settings) -> Settings:
    with working("Cross-validating the methods in blocks"):
        found = compare(survey.data, settings, thorough=False)
    say(f"  {found.recommendation}")
    return replace(settings, method=found.best)


def _relabelling(fitted: Fitted) -> dict[str, Any]:
    report = fitted.function.report
    gap = report.relabelling.gap / (report.relabelling.objective or 1)
    say(
        f"  Budget {report.budget:.6g}: values moved by {report.error:.4g} on average, within "
        f"{gap:.2%} of the optimum"
    )
    return {"moved": report.error, "relative_gap": gap}


def fit(source: Survey | Model, options: Fitting, default: str, mapping: bool = False) -> Model:
    """For `mapping`, the coordinates count as places whatever their names."""
    if isinstance(source, Model):
        return source
    data, method = source.data, str(options.method or default)
    if method in ("exact", "boosted") and (options.budget is not None or options.loss):
        raise ValueError("--budget and --loss are for relabelling. Add --method relabel.")
    learn = source.has_features and not mapping
    settings = Settings("exact", learn, options.budget, str(options.loss or "squared"))
    with naming_lines(source.table, source.rows):
        settings = (
            _choose(source, settings) if method == Method.auto else replace(settings, method=method)
        )
        if not (learn and settings.method == "boosted"):
            warn_if_lopsided(data.points, data.geometry)
        if settings.method == "exact":
            data.warn_of_conflicts()
        with (
            nullcontext() if settings.method == "exact" else working(f"Fitting: {settings.method}")
        ):
            fitted = Fitted.of(data, settings)
        mention_wild(fitted.trained.wild)
        ours, idw = quick_errors(fitted) or (None, None)
    if merged := len(data) - len(data.positions.rows):
        say(f"  Merged {merged:,} rows into an earlier one at the same position")
    details = _relabelling(fitted) if settings.method == "relabel" else {}
    errors = {"merged": merged, "held_out_rmse": ours, "idw_rmse": idw}
    return Model(fitted, source.schema, fitted.provenance | source.summary | details | errors)


def layers_of(model: Model, options: Layering, always: Sequence[str] = ()) -> Layers:
    wanted = list(dict.fromkeys([*always, *map(str.lower, words(options.layers))]))
    if options.slope is not None and "envelope" not in wanted:
        raise ValueError("--slope is that of the envelope. Add --layers envelope.")
    return Layers(
        model.fitted, wanted, options.slope, options.coverage, options.max_distance, options.hull
    )


def search_name(model: Model, queries: int) -> str:
    prepare = getattr(model.fitted.function, "prepare", None)
    return prepare(queries) if prepare else "boosted"
