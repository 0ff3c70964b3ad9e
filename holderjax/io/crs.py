"""The coordinate reference system of a grid. It labels the coordinates, and never moves them."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from holderjax.engine.names import east_first, is_geographic, meaning
from holderjax.io.output import require
from holderjax.kernels.sphere import EARTH_RADIUS_KM

METRES = {"m": 1.0, "km": 1000.0, "ft": 0.3048, "cm": 0.01, "mm": 0.001, "miles": 1609.344}


class Crs(NamedTuple):
    """What files record of a CRS, in the attributes of the CF conventions."""

    mapping: dict[str, Any]
    axes: list[dict[str, str]]  # x, y, and z if it has one
    y_first: bool  # in the CRS's own order of axes; a grid's first is always x

    @property
    def wkt(self) -> str:
        return self.mapping["crs_wkt"]


# Spelled out, since longitude and latitude need no extra.
WGS84 = Crs(
    {
        "grid_mapping_name": "latitude_longitude",
        "semi_major_axis": 6378137.0,
        "inverse_flattening": 298.257223563,
        "longitude_of_prime_meridian": 0.0,
        "crs_wkt": 'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],'
        'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433],'
        'AXIS["Latitude",NORTH],AXIS["Longitude",EAST],AUTHORITY["EPSG","4326"]]',
    },
    [
        {"standard_name": "longitude", "units": "degrees_east"},
        {"standard_name": "latitude", "units": "degrees_north"},
    ],
    y_first=True,
)


def parse_crs(given: Any) -> Any:
    """A `pyproj.CRS`, or None."""
    if given is None:
        return None
    require("pyproj", "A coordinate reference system")
    import pyproj

    try:
        return pyproj.CRS.from_user_input(given)
    except pyproj.exceptions.CRSError:
        raise ValueError(f"{given!r} is not a known CRS. Give a code such as EPSG:32631.") from None


def in_degrees(crs: Crs | None) -> bool:
    return crs is not None and crs.axes[0]["units"].startswith("degree")


def uses_lengths(layers: Sequence[str], slope: float | None, max_distance: float | None) -> bool:
    """Whether a grid depends on the unit of distance, as its values alone do not."""
    return bool({"slope", "distance"} & set(layers)) or (slope, max_distance) != (None, None)


def crs_of(
    given: Any,
    points: np.ndarray,
    names: Sequence[str],
    geometry: Any,
    *,
    metric_was_chosen: bool = False,
    uses_lengths: bool = False,
) -> Crs | None:
    """The CRS that was given, if the samples and their metric agree with it; or the one implied."""
    roles = [meaning(name).role for name in names[:2]]
    on_sphere = geometry.metric == "great_circle"
    geographic = on_sphere or is_geographic(names[:2])
    if (crs := parse_crs(given)) is None:
        return WGS84 if geographic and could_be_degrees(points) else None
    _check_axis_count(crs, geometry.dim)
    if east_first(names)[0]:
        raise ValueError(
            f"A grid's x runs east, but the first coordinate is {names[0]!r}. Make the model again "
            f"with {names[1]!r} first."
        )
    if crs.is_geographic:
        _check_degrees(crs, points, roles)
    elif geographic:
        raise ValueError(
            "The coordinates are longitude and latitude, but `crs` is projected. It only labels "
            "them: give theirs, such as EPSG:4326, or project the samples first."
        )
    _check_named_units(crs, names)
    if roles not in (["longitude", "latitude"], ["easting", "northing"]):
        _check_axis_order(crs, np.median(points[:, :2], axis=0), roles == ["y", "x"])
    if on_sphere and uses_lengths:
        _check_radius(crs, float(geometry.scale))
    if not (on_sphere or metric_was_chosen or np.ptp(geometry.scale)):
        _check_flat_metric(crs, geometry)
    y_first = crs.axis_info[0].name.lower().endswith(("northing", "latitude"))
    return Crs(_cf_mapping(_with_codes_of_parts(crs)), _cf_axes(crs), y_first)


def could_be_degrees(points: np.ndarray) -> bool:
    return bool((np.abs(points[:, :2]) <= [360, 90]).all())


def _check_axis_count(crs: Any, dim: int) -> None:
    if len(crs.axis_info) < 2:
        raise ValueError("`crs` has one axis. Give a horizontal one, or both: EPSG:32631+5773.")
    if dim < (needed := 3 if crs.is_geocentric else 2):
        raise ValueError(f"`crs` needs {needed} coordinates, but there are {dim}. Leave it out.")


def _check_degrees(crs: Any, points: np.ndarray, roles: list[str | None]) -> None:
    axes = crs.axis_info[:2]
    if not np.allclose([axis.unit_conversion_factor for axis in axes], np.radians(1)) or (
        {axis.direction for axis in axes} != {"east", "north"}
    ):
        counted = " and ".join(f"{axis.unit_name}s {axis.direction}" for axis in axes)
        raise ValueError(
            f"`crs` counts {counted}, but longitude and latitude are taken in degrees east and "
            "north. Convert the samples, and give a CRS in those."
        )
    if not could_be_degrees(points) or roles == ["easting", "northing"]:
        x, y = (f"{axis.min():.10g} to {axis.max():.10g}" for axis in points.T[:2])
        raise ValueError(
            f"`crs` is in degrees, but the coordinates are not longitude and latitude: they run "
            f"from {x} and from {y}. It only labels them, so give the CRS that they are in."
        )


def _horizontal_unit(crs: Any) -> float | None:
    """In metres, or None for degrees."""
    return None if crs.is_geographic else crs.axis_info[0].unit_conversion_factor


def _check_named_units(crs: Any, names: Sequence[str]) -> None:
    metres = _horizontal_unit(crs)
    for name in names[:2]:
        if (unit := meaning(name).unit) not in (*METRES, "degrees"):
            continue
        named = METRES.get(unit or "")
        if not (np.isclose(named, metres, rtol=1e-4) if named and metres else named == metres):
            raise ValueError(
                f"The column {name!r} is not in the unit of `crs`, the "
                f"{crs.axis_info[0].unit_name}. Convert it, or give the CRS that it is in."
            )


def _check_axis_order(crs: Any, middle: np.ndarray, y_given_first: bool) -> None:
    """Where the CRS does not put the easting first as x, a column called x has two readings."""
    import pyproj

    first, plane = crs.axis_info[0], crs.sub_crs_list[0] if crs.is_compound else crs
    usual = first.name == "Easting" and first.abbrev != "Y" and not y_given_first
    if usual or not plane.area_of_use:
        return
    try:
        to_degrees = pyproj.Transformer.from_crs(plane, plane.geodetic_crs, always_xy=True)
    except pyproj.exceptions.ProjError:  # PROJ lacks a few projections
        return
    west, south, east, north = plane.area_of_use.bounds

    def is_in_use(x: float, y: float) -> bool:
        longitude, latitude = to_degrees.transform(x, y)
        width = (east - west) % 360 or 360
        return south <= latitude <= north and (longitude - west) % 360 <= width

    if is_in_use(*middle[::-1]) and not is_in_use(*middle):
        pair = "lon and lat" if crs.is_geographic else "easting and northing"
        raise ValueError(
            "The samples lie outside the area of `crs`, and inside it if their two coordinates "
            f"are swapped. Call the columns {pair}, to say which is which."
        )


def _check_radius(crs: Any, scale: float) -> None:
    ratio = crs.ellipsoid.semi_major_metre / (1000 * EARTH_RADIUS_KM)
    if scale == 1 and abs(ratio - 1) > 0.01:
        raise ValueError(
            "`crs` is of another body than the Earth, on which distances and slopes are measured. "
            f"Fit with a `scale` of {ratio:.4f}."
        )


def _check_flat_metric(crs: Any, geometry: Any) -> None:
    if crs.is_geographic and geometry.dim == 2:
        raise ValueError(
            f"`crs` is in degrees, but the model measures {geometry.metric} distances between "
            "them as if they were lengths. Fit it again with great_circle as its `metric`."
        )
    units = [axis.unit_name for axis in crs.axis_info[: geometry.dim]]
    if crs.is_geographic or len(set(units)) > 1:
        raise ValueError(
            f"The axes of `crs` differ in their units ({', '.join(units)}), but the model weighs "
            "them alike. Fit it with a `scale` for each."
        )


def _with_codes_of_parts(crs: Any) -> Any:
    """A compound CRS's own code hides those of its parts, which are what a GeoTIFF holds."""
    codes = [part.to_epsg(min_confidence=100) for part in crs.sub_crs_list]
    return parse_crs(f"EPSG:{'+'.join(map(str, codes))}") if codes and all(codes) else crs


def _cf_mapping(crs: Any) -> dict[str, Any]:
    """The WKT is always whole. CF's parameters go with it where they can say the same."""
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            return crs.to_cf()
    except (KeyError, UserWarning):
        return {"crs_wkt": crs.to_wkt()}


def _cf_axes(crs: Any) -> list[dict[str, str]]:
    known = crs.cs_to_cf()
    if crs.is_geographic:
        plane = sorted(known[:2], key=lambda axis: axis["axis"])
    else:  # pyproj takes any axis that is not called Easting for a y
        unit = known[0]["units"]
        plane = [{"standard_name": f"projection_{k}_coordinate", "units": unit} for k in "xy"]
    return [*plane, *(axis for axis in known[2:] if axis["axis"] == "Z")]
