"""The options of each command. Nothing slow is imported here, so that --help answers at once."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar, dataclass_transform

from typer import Argument, Option

T = TypeVar("T")
Metric = StrEnum("Metric", "euclidean manhattan chebyshev great_circle")
Method = StrEnum("Method", "exact relabel boosted auto")
Loss = StrEnum("Loss", "squared absolute")
Model = StrEnum("Model", "holder exact linear quadratic")
Registration = StrEnum("Registration", "node pixel")

SAMPLES = "A table: delimited text (.gz too, or - for standard input), .parquet or .npy."
SEPARATORS = "a character, or comma, semicolon, tab, bar, space, or gaps for two spaces or more."
Samples = Annotated[Path, Argument(metavar="SAMPLES", help=SAMPLES)]
SamplesOrModel = Annotated[Path, Argument(metavar="SAMPLES", help=f"{SAMPLES} Or a saved model.")]


@dataclass_transform(kw_only_default=True, frozen_default=True)
def options(kind: type[T]) -> type[T]:
    return dataclass(frozen=True, kw_only=True)(kind)


def option(help: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help, metavar=metavar, case_sensitive=False)


def output(formats: str) -> Any:
    return option(f"{formats} Repeat it for several.", "--output", "-o")


def numbers(text: str | None, name: str) -> list[float] | None:
    if text is None:
        return None
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{name} takes numbers with commas between them, not {text!r}.") from None


def words(given: str | list[str] | None) -> list[str]:
    """Those between commas, in an option or in all its repeats."""
    text = ",".join(given) if isinstance(given, list) else given
    return [word.strip() for word in text.split(",")] if text else []


@options
class Summarised:
    as_json: Annotated[bool, option("Print the summary as JSON.", "--json")] = False


@options
class Reading(Summarised):
    coords: Annotated[
        list[str] | None,
        option(
            "The coordinate columns. Default: those named like x,y or lon,lat.", metavar="A,B,..."
        ),
    ] = None
    value: Annotated[
        list[str] | None,
        option("The value column. Default: the last other numeric one.", metavar="NAME"),
    ] = None
    beta: Annotated[float, option("The Hölder exponent, above 0 and at most 1.")] = 1.0
    metric: Annotated[
        Metric | None, option("Default: great_circle for lon,lat, else euclidean.")
    ] = None
    scale: Annotated[
        str | None,
        option("Multiply each coordinate, or divide it by its range.", metavar="A,B,...|range"),
    ] = None
    nodata: Annotated[
        list[str] | None,
        option(
            "A cell that stands for no value, such as -9999. Repeat it for several. "
            "With none, every number is data."
        ),
    ] = None
    decimal: Annotated[
        str | None, option("The decimal mark, if the file leaves it unclear.", metavar=".|,")
    ] = None
    encoding: Annotated[str, option("The encoding of text files.")] = "utf-8"
    separator: Annotated[str | None, option(f"What parts the samples' cells: {SEPARATORS}")] = None
    header: Annotated[
        str | None, option("The line that names the samples' columns.", metavar="LINE|none")
    ] = None
    skip: Annotated[int, Option(min=0, help="Lines to pass over at the top of the samples.")] = 0


@options
class Querying:
    query_coords: Annotated[
        str | None,
        option("The queries' columns for the samples' coordinates.", metavar="A,B,..."),
    ] = None
    query_separator: Annotated[str | None, option("As --separator, for the queries.")] = None
    query_header: Annotated[
        str | None, option("As --header, for the queries.", metavar="LINE|none")
    ] = None
    query_skip: Annotated[int, Option(min=0, help="As --skip, for the queries.")] = 0


@options
class Fitting(Reading):
    method: Annotated[
        Method | None,
        option(
            "exact passes through every sample; relabel smooths noise; boosted predicts best; "
            "auto cross-validates the three. Default: exact, or boosted for fit."
        ),
    ] = None
    budget: Annotated[
        float | None, option("For relabel: the average slope allowed. Default: cross-validated.")
    ] = None
    loss: Annotated[
        Loss | None, option("For relabel. Default: squared; absolute resists blunders.")
    ] = None


@options
class Layering(Fitting):
    layers: Annotated[
        str | None, option("Add any of slope, distance, envelope, interval.", metavar="A,B,...")
    ] = None
    slope: Annotated[
        float | None, option("Of the envelope. Default: the least that the samples allow.")
    ] = None
    coverage: Annotated[float, option("Of the interval.")] = 0.9
    max_distance: Annotated[
        float | None, option("Leave empty what is farther from every sample (km on the sphere).")
    ] = None
    hull: Annotated[bool, option("Leave empty what is outside the samples' hull.", "--hull")] = (
        False
    )


@options
class Demo(Summarised):
    """Rebuild real terrain from scattered samples, on five million points. Needs no file."""

    folder: Annotated[
        Path, option("The folder for the picture.", "--output", "-o", metavar="DIR")
    ] = Path("holderjax-demo")


@options
class Grid(Layering):
    """Extend samples to a regular grid."""

    samples: SamplesOrModel
    outputs: Annotated[list[Path], output("A .nc, .tif, .zarr, .npy, .csv, .parquet or .png.")]
    region: Annotated[str | None, option("Default: the box of the samples.", metavar="W,E,S,N")] = (
        None
    )
    spacing: Annotated[str | None, option("Between nodes; or SX,SY.", metavar="S")] = None
    shape: Annotated[
        str | None, option("Values along each axis. Default: 501 on the longest.", metavar="NX,NY")
    ] = None
    registration: Annotated[
        Registration, option("Values on nodes, or at the centres of cells.")
    ] = Registration.node
    crs: Annotated[str | None, option("Labels the coordinates, as in EPSG:32631.")] = None
    coordinator: Annotated[
        str | None,
        option(
            "To share a .zarr grid among processes: where process 0 listens.", metavar="HOST:PORT"
        ),
    ] = None
    processes: Annotated[int | None, option("How many share it. Default: as the cluster says.")] = (
        None
    )
    process: Annotated[int | None, option("Which this one is, from 0.")] = None


@options
class Predict(Layering, Querying):
    """Add a prediction and its slope to each row of a table."""

    samples: SamplesOrModel
    queries: Annotated[
        Path, Argument(metavar="QUERIES", help="A table with the samples' coordinate columns.")
    ]
    outputs: Annotated[list[Path], output("A .csv, .parquet, .npy, .nc or .png.")]


@options
class Slopes(Reading):
    """Measure how rough the samples are and where, and list those that look wrong."""

    samples: Samples
    outputs: Annotated[list[Path] | None, output("A .csv, .parquet, .npy, .nc or .png.")] = None
    top: Annotated[int, Option(min=1, help="How many steep samples and suspects to list.")] = 20


@options
class Fit(Fitting):
    """Fit a model and save it, for grid, predict and Python."""

    samples: Samples
    output: Annotated[Path, option("The model, usually .npz.", "--output", "-o", metavar="MODEL")]


@options
class Validate(Reading):
    """Cross-validate the methods beside the mean, the nearest sample and IDW."""

    samples: Samples
    outputs: Annotated[list[Path] | None, output("The scores as .csv, or a figure as .png.")] = None
    methods: Annotated[str, option("Those to try.", metavar="A,B,...")] = "exact,relabel,boosted"
    blocks: Annotated[
        int | None, option("How many. Default: twice the square root of the samples.")
    ] = None


@options
class Abstain(Reading, Querying):
    """Predict a test set that may come from elsewhere, and choose the rows to decline."""

    train: Annotated[Path, Argument(metavar="TRAIN", help=SAMPLES)]
    test: Annotated[
        Path, Argument(metavar="TEST", help="A table with the same coordinate columns.")
    ]
    outputs: Annotated[
        list[Path], output("A .csv, .parquet, .npy or .nc; or a .png of loss against cost.")
    ]
    cost: Annotated[
        float | None,
        option(
            "The error, in the value's units, at which declining is as good as answering. "
            "Default: twice the cross-validated RMSE."
        ),
    ] = None
    model: Annotated[
        Model,
        option(
            "holder suits noisy data; exact assumes no noise; linear and quadratic assume that "
            "form."
        ),
    ] = Model.holder


COMMANDS = Demo, Grid, Predict, Slopes, Fit, Validate, Abstain
