"""Files of rows, written a run at a time. Each format is a context that gives its `write`."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holderjax.io.output import distinct, variable_name
from holderjax.io.read.cells import TEXT, flags
from holderjax.io.read.numbers import is_missing, is_number
from holderjax.io.read.table import as_floats, holds_numbers

Write = Callable[[Sequence[Any]], None]  # takes a run's columns, NumPy's or Arrow's
# A spreadsheet would run these as formulas, or a CSV needs them quoted.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NEEDS_CARE = r'^[=+@\t]|^-(\D|.*[^\d.])|[",\n\r]'


def _arrow(column: Any) -> pa.Array:
    if isinstance(column, np.ndarray):
        return pa.array(column, mask=np.isnan(column) if column.dtype.kind == "f" else None)
    return column


def _guarded(cell: str) -> str:
    if cell.startswith(FORMULA_STARTS) and not (is_number(cell) or is_missing(cell)):
        cell = "'" + cell
    return '"' + cell.replace('"', '""') + '"' if any(c in cell for c in '",\n\r') else cell


def _as_text(column: pa.Array) -> pa.Array:
    try:
        return column.cast(TEXT).fill_null("")
    except pa.ArrowException:  # lists, geometries and the like
        cells = (cell.hex() if isinstance(cell, bytes) else cell for cell in column.to_pylist())
        return pa.array(["" if cell is None else str(cell) for cell in cells], TEXT)


def _csv_cells(column: pa.Array) -> pa.Array:
    cells = _as_text(column)
    if pa.types.is_floating(column.type):
        return cells
    marked = pc.match_substring_regex(cells, NEEDS_CARE)
    if not flags(marked).any():
        return cells
    guarded = [_guarded(cell) for cell in cells.filter(marked).to_pylist()]
    return pc.replace_with_mask(cells, marked, pa.array(guarded, TEXT))


@contextmanager
def _csv(path: Path, names: Sequence[str], attributes: dict[str, Any]) -> Iterator[Write]:
    comma, newline = pa.scalar(",", TEXT), pa.scalar("\n", TEXT)

    def write(columns: Sequence[Any]) -> None:
        lines = pc.binary_join_element_wise(*(_csv_cells(_arrow(c)) for c in columns), comma)
        if len(lines):
            text = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), newline)
            file.writelines([text[0].as_buffer(), b"\n"])

    with path.open("wb") as file:
        write([pa.array([name], TEXT) for name in names])
        yield write


@contextmanager
def _parquet(
    path: Path, names: Sequence[str], attributes: dict[str, Any], inherited: dict[bytes, bytes]
) -> Iterator[Write]:
    from pyarrow import parquet

    metadata = inherited | {b"holderjax": json.dumps(attributes).encode()}
    writers: list[Any] = []

    def write(columns: Sequence[Any]) -> None:
        table = pa.table(list(map(_arrow, columns)), list(names), metadata=metadata)
        if not writers:
            writers.append(parquet.ParquetWriter(file, table.schema, use_dictionary=False))
        writers[0].write_table(table)

    with path.open("wb") as file:
        try:
            yield write
        finally:
            for writer in writers:
                writer.close()


def _numbers(column: Any) -> np.ndarray | None:
    column = _arrow(column)
    if not holds_numbers(column):
        return None
    if pa.types.is_decimal(column.type):
        return as_floats(column)
    return column.to_numpy(zero_copy_only=False)


@contextmanager
def array_file(path: Path) -> Iterator[Callable[[np.ndarray], None]]:
    """A float64 .npy that grows along its first axis, for which NumPy's header leaves room."""
    shape: list[int] = []

    def write_header() -> None:
        file.seek(0)
        header = {"descr": "<f8", "fortran_order": False, "shape": tuple(shape)}
        np.lib.format.write_array_header_1_0(file, header)

    def append(block: np.ndarray) -> None:
        if not shape:
            shape.extend([0, *block.shape[1:]])
            write_header()
        shape[0] += len(block)
        file.write(np.ascontiguousarray(block, "<f8").data)

    with path.open("wb") as file:
        yield append
        write_header()


@contextmanager
def _array(path: Path, names: Sequence[str], attributes: dict[str, Any]) -> Iterator[Write]:
    """Leaves out columns of text."""
    with array_file(path) as append:
        yield lambda run: append(np.column_stack([a for a in map(_numbers, run) if a is not None]))


@contextmanager
def _netcdf(path: Path, names: Sequence[str], attributes: dict[str, Any]) -> Iterator[Write]:
    """Held in memory until the end, since the longest text sets the width of its variable."""
    import xarray as xr

    def whole(parts: Sequence[Any]) -> np.ndarray:
        column = pa.concat_arrays(list(map(_arrow, parts)))
        numbers = _numbers(column)
        if numbers is None or (numbers.dtype.kind in "iu" and np.abs(numbers).max() > 2**53):
            return np.array(_as_text(column).to_pylist(), object)
        return numbers.astype(float)

    runs: list[Sequence[Any]] = []
    yield runs.append
    keys = distinct(["row", *map(variable_name, names)])[1:]
    variables = {
        key: ("row", whole(parts), {"long_name": name})
        for key, name, parts in zip(keys, names, zip(*runs, strict=True), strict=True)
    }
    xr.Dataset(variables, {}, {"Conventions": "CF-1.8", **attributes}).to_netcdf(
        path, engine="scipy"
    )


def row_file(
    path: Path,
    names: Sequence[str],
    attributes: dict[str, Any],
    inherited: dict[bytes, bytes] | None = None,
) -> Any:
    """Parquet keeps the metadata that is `inherited` from the file that the rows came from."""
    if path.suffix == ".parquet":
        return _parquet(path, names, attributes, inherited or {})
    return {".csv": _csv, ".npy": _array, ".nc": _netcdf}[path.suffix](path, names, attributes)
