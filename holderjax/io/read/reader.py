"""The one reader of users' tables: delimited text, Parquet and .npy, whole or a run at a time."""

import csv
import gzip
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from holderjax.io.read.table import Dialect, Table, numbered
from holderjax.io.read.text import text_runs

RUN_BYTES = 2**23  # of text or numbers, in a run of rows
PARQUET = (".parquet", ".pq", ".parq", ".geoparquet")
POINTS = "Export its points as CSV or GeoParquet."
CELLS = "Export its cells as a table of x, y and z."
FOREIGN = {
    suffix: what
    for suffixes, what in {
        ".xlsx .xlsm .xls .ods .numbers": "a workbook. Save its sheet as CSV in UTF-8.",
        ".gpkg": f"a GeoPackage. {POINTS}",
        ".shp .shx .dbf": f"part of a shapefile. {POINTS}",
        ".geojson .json .jsonl .ndjson": f"JSON or GeoJSON. {POINTS}",
        ".kml .kmz .gpx .gml .xml .fgb .gdb .sqlite": f"a GIS file, not a table. {POINTS}",
        ".las .laz": f"a LAS file. {POINTS}",
        ".tif .tiff": f"a GeoTIFF. {CELLS}",
        ".nc .nc4 .cdf .h5 .hdf5": f"a NetCDF or HDF5 file. {CELLS}",
        ".grd .zarr .img": f"a raster. {CELLS}",
        ".zip .7z .bz2 .xz .zst": "an archive. Unpack it first.",
    }.items()
    for suffix in suffixes.split()
}


def read_table(path: Path, dialect: Dialect) -> Table:
    [table] = read_runs(path, dialect, sys.maxsize)
    return table


def read_runs(path: Path, dialect: Dialect, size: int | None = None) -> Iterator[Table]:
    """The rows in order, about `size` bytes at a time. The first run settles the layout."""
    suffix, runs = path.suffix.lower(), text_runs
    if suffix in FOREIGN:
        raise ValueError(f"{path} is {FOREIGN[suffix]}")
    if suffix == ".npy":
        runs = _array_runs
    elif suffix in PARQUET:
        from holderjax.io.read.parquet import parquet_runs

        runs = parquet_runs
    try:
        yield from runs(path, dialect, size or RUN_BYTES)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {dialect.encoding} text ({error}). Save it as CSV in UTF-8, or name "
            "its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (ValueError, EOFError, csv.Error, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from None


def _array_runs(path: Path, dialect: Dialect, size: int) -> Iterator[Table]:
    array = np.lib.format.open_memmap(path, "r")
    fields = array.dtype.names if array.ndim == 1 else None
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            f"The array must have shape [rows, columns], but has shape {list(array.shape)}."
        )
    step = max(size // array[0].nbytes, 1)
    for start in range(0, len(array), step):
        # Mapped anew, so that the pages of earlier runs do not stay in memory.
        rows = np.lib.format.open_memmap(path, "r")[start : start + step]
        columns = [rows[name] for name in fields] if fields else list(rows.reshape(len(rows), -1).T)
        if any(column.dtype.kind not in "fiub" or column.ndim > 1 for column in columns):
            raise ValueError(f"The array must hold real numbers, but holds {array.dtype}.")
        cells = [pa.array(np.array(a, a.dtype.newbyteorder("="))) for a in columns]
        names = list(fields or numbered(len(cells)))
        yield Table(path, names, cells, start + np.arange(len(rows)), "row", bool(fields), dialect)
