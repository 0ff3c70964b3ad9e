"""Arguments that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class MetricName(StrEnum):
    euclidean = "euclidean"
    manhattan = "manhattan"
    chebyshev = "chebyshev"
    great_circle = "great_circle"


class MethodName(StrEnum):
    exact = "exact"
    relabel = "relabel"


class LossName(StrEnum):
    squared = "squared"
    absolute = "absolute"


Method = Annotated[
    MethodName,
    Option(
        case_sensitive=False, help="exact passes through every sample; relabel is for noisy ones."
    ),
]
Budget = Annotated[
    float | None, Option(help="For relabel: the average slope allowed. Default: cross-validated.")
]
Loss = Annotated[
    LossName | None,
    Option(case_sensitive=False, help="For relabel. Default: squared; absolute resists blunders."),
]
SamplesFile = Annotated[
    Path, Argument(metavar="SAMPLES", help="Delimited text or .npy, one sample a row.")
]
Outputs = Annotated[
    list[Path],
    Option("--output", "-o", help="A .nc, .csv, .npy or .png file. Repeat it for several."),
]
Coords = Annotated[
    str | None,
    Option(
        metavar="A,B,...", help="The coordinate columns. Default: those named like x,y or lon,lat."
    ),
]
Value = Annotated[
    str | None,
    Option(metavar="NAME", help="The value column. Default: the last other numeric one."),
]
Beta = Annotated[float, Option(help="The Hölder exponent, above 0 and at most 1.")]
Metric = Annotated[
    MetricName | None,
    Option(case_sensitive=False, help="Default: great_circle for lon,lat, else euclidean."),
]
Scale = Annotated[
    str | None,
    Option(metavar="A,B,...|range", help="Multiply each coordinate, or divide it by its range."),
]
Decimal = Annotated[
    str | None, Option(metavar=".|,", help="The decimal mark, if the file leaves it unclear.")
]
Encoding = Annotated[str, Option(help="The encoding of text files.")]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]


def numbers(text: str | None, option: str) -> list[float] | None:
    if text is None:
        return None
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(
            f"{option} takes numbers with commas between them, not {text!r}."
        ) from None
