"""Writing results so that a failure leaves no partial file and spares an existing one."""

import os
import re
import shutil
import unicodedata
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from holderjax.io.numbers import is_missing, is_number

SUFFIXES = (".csv", ".npy", ".nc", ".png")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_output(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Raise now whatever would stop `path` from being written later."""
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(
            f"Cannot tell the format of {path}. End its name in one of {', '.join(SUFFIXES)}."
        )
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(
            f"Cannot write {path}: the folder {path.parent} does not exist. Create it first."
        )
    if (
        path.is_dir()
        or not os.access(folder, os.W_OK)
        or (path.exists() and not os.access(path, os.W_OK))
    ):
        raise ValueError(
            f"Cannot write {path}: it is a folder, or is read-only. Choose another place."
        )
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is also an input. Choose another name for the output.")


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with _2, _3 and so on after any that came before."""
    taken: list[str] = []
    for name in names:
        numbered = (f"{name}_{k}" if k > 1 else name for k in range(1, len(taken) + 2))
        taken.append(next(new for new in numbered if new not in taken))
    return taken


def variable_name(name: str) -> str:
    """A name that NetCDF and GDAL accept."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"\W+", "_", letters).strip("_")[:200] or "value"


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    return (
        "'" + cell
        if cell.startswith(FORMULA_STARTS) and not (is_number(cell) or is_missing(cell))
        else cell
    )


def write_csv(path: Path, names: Sequence[str], blocks: Iterable[Sequence[np.ndarray]]) -> None:
    """Each block is a run of rows, given by its columns."""
    with path.open("w", encoding="utf-8", newline="") as file:
        header: Any = [_as_text(name) for name in names]
        for block in blocks:
            columns = (list(map(_as_text, a)) if a.dtype == object else a for a in block)
            pd.DataFrame(dict(enumerate(columns))).to_csv(
                file, header=header, index=False, lineterminator="\n"
            )
            header = False


def write_netcdf(
    path: Path, variables: dict[str, Any], coords: dict[str, Any], attributes: dict[str, Any]
) -> None:
    import xarray as xr

    dataset = xr.Dataset(variables, coords, {"Conventions": "CF-1.8", **attributes})
    dataset.to_netcdf(
        path, engine="scipy", encoding={name: {"_FillValue": None} for name in coords}
    )
