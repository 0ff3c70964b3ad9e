"""Files of grids, written a slab at a time. Each format is a context that gives its `write`."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from holderjax.io.crs import WGS84, Crs
from holderjax.io.labels import Labels
from holderjax.io.rows import array_file, row_file
from holderjax.regions import mesh

# Takes a slab's range along the slowest axis, and its layers. Slabs come in order.
Write = Callable[[slice, list[np.ndarray]], None]
GDAL_CACHE_MB = 64
ROWS_AT_ONCE = 2**19


@contextmanager
def _array(path: Path, labels: Labels) -> Iterator[Write]:
    with array_file(path) as append:
        yield lambda _, layers: append(np.stack(layers, -1) if layers[1:] else layers[0])


@contextmanager
def _rows(path: Path, labels: Labels) -> Iterator[Write]:
    def write(slab: slice, layers: list[np.ndarray]) -> None:
        columns = [*mesh(labels.grid.axes_of(slab)).T, *(layer.ravel() for layer in layers)]
        for start in range(0, layers[0].size, ROWS_AT_ONCE):
            write_rows([column[start : start + ROWS_AT_ONCE] for column in columns])

    attributes = labels.attributes | ({"crs_wkt": labels.crs.wkt} if labels.crs else {})
    with row_file(path, labels.column_names, attributes) as write_rows:
        yield write


class _Unclosing(io.BytesIO):
    def close(self) -> None:
        """Stay readable after SciPy has written."""


@contextmanager
def _netcdf(path: Path, labels: Labels) -> Iterator[Write]:
    """The slowest axis is the record dimension, so slabs are appended and there is no size limit.

    SciPy writes the header with one record, since it would hold all of them in memory.
    """
    from scipy.io import netcdf_file

    def describe(target: Any, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            number = np.asarray(value, np.int32 if isinstance(value, int) else None)
            setattr(target, name, value.encode() if isinstance(value, str) else number)

    dims, coordinates, fields = labels.dims, labels.coordinates, labels.fields
    slowest, plane = coordinates[dims[0]][0], labels.grid.shape[-2::-1]

    def write_header(file: Any, ranges: list[Any]) -> None:
        with netcdf_file(file, "w", version=2) as header:
            describe(header, labels.attributes)
            for dim in dims:
                header.createDimension(dim, None if dim == dims[0] else len(coordinates[dim][0]))
            if labels.crs:
                variable = header.createVariable("crs", "i", ())
                variable.data[()] = 0
                vars(variable)["_shape"] = (1,)  # or SciPy would put it among the records
                describe(variable, labels.crs.mapping)
            for dim, (axis, attributes) in coordinates.items():
                variable = header.createVariable(dim, "d", (dim,))
                variable[:] = axis[:1] if dim == dims[0] else axis
                describe(variable, attributes)
            for (name, attributes), ends in zip(fields.items(), ranges, strict=True):
                variable = header.createVariable(name, "d", dims)
                variable[0] = np.zeros(plane)
                describe(variable, attributes | labels.links)
                describe(variable, {"_FillValue": np.nan, "actual_range": ends})
        header.mode = "r"  # or it would write once more when collected

    def header_bytes() -> bytes:
        write_header(memory := _Unclosing(), ranges)
        content = memory.getvalue()[: -record.itemsize]
        return content[:4] + len(slowest).to_bytes(4, "big") + content[8:]

    def write(slab: slice, layers: list[np.ndarray]) -> None:
        records = np.empty(len(layers[0]), record)
        records[dims[0]] = slowest[slab]
        for k, (name, layer) in enumerate(zip(fields, layers, strict=True)):
            records[name], ranges[k] = layer, widen(ranges[k], layer)
        file.write(records.data)

    record = np.dtype([(dims[0], ">f8"), *((name, ">f8", plane) for name in fields)])
    ranges = [np.full(2, np.nan) for _ in fields]
    with path.open("wb") as file:
        file.write(header_bytes())
        yield write
        file.seek(0)
        file.write(header_bytes())


def widen(ends: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The least and greatest of both, or NaN if there are none."""
    flat = values.ravel()
    low, high = np.fmin.reduce(flat, initial=ends[0]), np.fmax.reduce(flat, initial=ends[1])
    return np.array([low, high])


def geotiff_holds(crs: Crs) -> bool:
    """GDAL drops or changes a CRS that GeoTIFF's keys cannot express, without a word."""
    if crs is WGS84:
        return True
    import pyproj
    import rasterio

    with rasterio.Env(GDAL_PAM_ENABLED="NO"), rasterio.MemoryFile() as memory:
        placed = {"crs": crs.wkt, "transform": rasterio.Affine.scale(2, -2)}
        memory.open("GTiff", 1, 1, 1, dtype="uint8", **placed).close()
        with memory.open() as file:
            kept = file.crs and file.crs.to_wkt(version="WKT2_2019")
    return bool(kept) and pyproj.CRS(crs.wkt).equals(kept, ignore_axis_order=True)


@contextmanager
def _geotiff(path: Path, labels: Labels) -> Iterator[Write]:
    import rasterio

    grid, bands = labels.grid, len(labels.fields)
    (width, height), (dx, dy), (x, y) = grid.shape, grid.spacing, grid.axes
    crs = labels.crs.wkt if labels.crs else None
    transform = rasterio.Affine(dx, 0, x[0] - dx / 2, 0, -dy, y[-1] + dy / 2)
    profile = {"crs": crs, "transform": transform, "dtype": "float64", "nodata": np.nan}
    incomplete = OSError("GDAL could not write all of it; the disk may be full")

    def write(slab: slice, layers: list[np.ndarray]) -> None:
        north_first = (height - slab.stop, height - slab.start), (0, width)
        try:
            file.write(np.stack(layers)[:, ::-1], window=north_first)
        except rasterio.RasterioIOError:
            raise incomplete from None

    with (
        rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_MB * 2**20, GDAL_PAM_ENABLED="NO"),
        rasterio.open(
            path, "w", "GTiff", width, height, bands, BIGTIFF="IF_SAFER", **profile
        ) as file,
    ):
        tags = {k: v if isinstance(v, str) else json.dumps(v) for k, v in labels.attributes.items()}
        file.update_tags(AREA_OR_POINT="Area" if grid.pixel else "Point", **tags)
        file.descriptions = labels.column_names[2:]
        yield write
    # GDAL only logs a failure to flush its last blocks.
    if path.stat().st_size < 8 * bands * grid.size:
        raise incomplete
    rasterio.open(path).close()


def _write_gdal_notes(store: Path, labels: Labels, crs: Crs) -> None:
    """Older GDAL finds a store's CRS only here, or in an attribute that NetCDF cannot hold."""
    notes = ElementTree.Element("PAMDataset")
    x, y = len(labels.dims), len(labels.dims) - 1  # counted from 1 among an array's dimensions
    order = f"{y},{x}" if crs.y_first else f"{x},{y}"
    for name in labels.folders:
        array = ElementTree.SubElement(notes, "Array", name=f"/{name}")
        ElementTree.SubElement(array, "SRS", dataAxisToSRSAxisMapping=order).text = crs.wkt
    ElementTree.ElementTree(notes).write(store / "pam.aux.xml")


def create_store(path: Path, labels: Labels) -> None:
    """An empty Zarr grid, whose chunks no two slabs share."""
    import zarr

    group, grid = zarr.create_group(path, zarr_format=2, attributes=labels.attributes), labels.grid
    for dim, (axis, attributes) in labels.coordinates.items():
        attributes = attributes | {"_ARRAY_DIMENSIONS": [dim]}
        group.create_array(dim, data=axis, fill_value=None, attributes=attributes)
    if labels.crs:
        attributes = labels.crs.mapping | {"_ARRAY_DIMENSIONS": []}
        group.create_array(
            "crs", data=np.array(0, np.int32), fill_value=None, attributes=attributes
        )
    chunks = [grid.slab_height, *(min(n, 2**11) for n in grid.shape[-2::-1])]
    for name, attributes in labels.folders.items():
        group.create_array(
            name,
            shape=grid.shape[::-1],
            chunks=tuple(chunks),
            dtype=float,
            fill_value=np.nan,
            attributes=attributes | labels.links | {"_ARRAY_DIMENSIONS": list(labels.dims)},
        )


def store_writer(path: Path, labels: Labels) -> Write:
    import zarr

    group: Any = zarr.open_group(path, mode="r+")
    with zarr.config.set({"array.write_empty_chunks": True}):
        arrays = [group[name] for name in labels.folders]

    def write(slab: slice, layers: list[np.ndarray]) -> None:
        for array, layer in zip(arrays, layers, strict=True):
            array[slab] = layer

    return write


def finish_store(path: Path, labels: Labels) -> None:
    """A chunk that was never written would read as nodata, so count them."""
    import zarr

    group: Any = zarr.open_group(path, mode="r")
    if any(group[name].nchunks_initialized < group[name].nchunks for name in labels.folders):
        raise OSError("parts of the grid are missing; every process must see the same folder")
    zarr.consolidate_metadata(path)
    if labels.crs:
        _write_gdal_notes(path, labels, labels.crs)


@contextmanager
def _zarr(path: Path, labels: Labels) -> Iterator[Write]:
    create_store(path, labels)
    yield store_writer(path, labels)
    finish_store(path, labels)


def raster_file(path: Path, labels: Labels) -> Any:
    formats = {".npy": _array, ".nc": _netcdf, ".tif": _geotiff, ".tiff": _geotiff, ".zarr": _zarr}
    return formats.get(path.suffix, _rows)(path, labels)
