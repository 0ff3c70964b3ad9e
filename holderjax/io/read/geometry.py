"""Points that a table holds as one column: GeoParquet's, or text like POINT (1 2)."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holderjax.io.crs import parse_crs
from holderjax.io.output import require
from holderjax.io.read.table import Table

WELL_KNOWN_TEXT = re.compile(r"(MULTI)?(POINT|LINESTRING|POLYGON)( ?Z?M?)? ?\(")


def _described(table: Table) -> tuple[int | None, dict[str, Any]]:
    """The geometry's column, and what GeoParquet says of it."""
    if b"geo" in table.metadata:
        geo = json.loads(table.metadata[b"geo"])
        if (name := geo.get("primary_column")) in table.names:
            return table.names.index(name), geo["columns"][name]
    for k in range(len(table.names)):
        if any(WELL_KNOWN_TEXT.match(cell) for cell in table.sample(k)[:1]):
            return k, {"encoding": "WKT", "crs": None}
    return None, {}


def geometry_column(table: Table) -> int | None:
    return _described(table)[0]


def declared_crs(table: Table) -> str | None:
    """As pyproj takes it. GeoParquet that names none is in longitude and latitude."""
    column, described = _described(table)
    crs = None if column is None else described.get("crs", "OGC:CRS84")
    if isinstance(crs, dict):
        code = crs.get("id")
        return f"{code['authority']}:{code['code']}" if code else json.dumps(crs)
    return crs


def is_geographic_crs(crs: str | None) -> bool:
    return crs in ("OGC:CRS84", "EPSG:4326") or bool(crs and parse_crs(crs).is_geographic)


def with_coordinates(table: Table, column: int) -> Table:
    """With the points of that column as further columns."""
    described, cells = _described(table)[1], table.columns[column]
    if pa.types.is_struct(cells.type):
        axes = [pc.struct_field(cells, field.name) for field in cells.type]
    else:
        require("shapely", "Reading a geometry")
        import shapely

        parse = shapely.from_wkt if described.get("encoding") == "WKT" else shapely.from_wkb
        try:
            shapes = parse([cell or None for cell in cells.to_pylist()])
        except (shapely.errors.ShapelyError, TypeError) as error:
            raise ValueError(f"{table.path}: its geometry is not points ({error}).") from None
        if len(others := np.flatnonzero(shapely.get_type_id(shapes) > 0)):
            raise ValueError(
                f"{table.path}: the geometry is not a point in {table.where(others)}. Export the "
                "vertices or the centres as points, or name other columns with --coords."
            )
        shapes[shapely.is_empty(shapes)] = None
        axes = [pa.array(get(shapes)) for get in (shapely.get_x, shapely.get_y, shapely.get_z)]
    names = ["longitude", "latitude"] if is_geographic_crs(declared_crs(table)) else ["x", "y"]
    names = [*names, "geometry_z"][: len(axes)]
    return replace(table, names=[*table.names, *names], columns=[*table.columns, *axes[:3]])
